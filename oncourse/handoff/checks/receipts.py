"""The evidence that a job which only acts is done: the receipts of its effects."""

from collections.abc import Iterator

from oncourse.handoff.checks.gate_state import GateState
from oncourse.handoff.judges.batched_judge import BatchedJudge
from oncourse.handoff.judges.lexical_judge import is_bare
from oncourse.handoff.judges.model_judge import ModelJudge
from oncourse.journal import outputs
from oncourse.records.case import Evidence
from oncourse.text.bounded import clip
from oncourse.text.questions import asks_for_facts

RECEIPTS_NOTE = (
    "It has no accepted findings or files, only these receipts of its actions. Accept it only if "
    "the task is to act, and they show that it did so."
)
_SHOWN = 20
_PART_BYTES = 300


def only_acted(state: GateState) -> bool:
    """Whether the subgoal has receipts, and no other work or account of a search."""
    delivery, artifact = state.delivery, state.delivery.artifact
    made = state.accepted or delivery.files or delivery.changes or delivery.verified
    searched = (artifact.nothing_found or "").strip() or artifact.gaps
    if made or searched or not state.receipts or _is_research(state):
        return False
    has_read = any(not each.call.effect for each in state.readings)
    if not any(finding.evidence or has_read for finding in artifact.findings):
        return True
    # Its findings were all refused. Only a model can tell failed research from "I sent it", and
    # research gets a second attempt first. A scripted list of verdicts has no entry for this case.
    setup = state.journal.ledger.state.plan.setup
    may_retry = (state.journal.attempt or 1) < min(2, setup.max_attempts)
    return _has_model_judge(state) and not (may_retry or setup.listed_judge)


def _is_research(state: GateState) -> bool:
    """Whether it was to find something out for a goal that asks for that."""
    goal, task = state.goal, state.subgoal.done_when or state.subgoal.task
    wants_facts = any(map(asks_for_facts, [goal.objective, *goal.criteria]))
    return wants_facts and (asks_for_facts(task) or is_bare(task))


def also_acted(state: GateState) -> bool:
    """Whether a model judge is shown receipts beside other work, as for "find and order"."""
    delivery = state.delivery
    has_work = (state.accepted or delivery.files) and not delivery.changes
    return bool(state.receipts and has_work) and _has_model_judge(state)


def _has_model_judge(state: GateState) -> bool:
    return isinstance(state.judges.judge, ModelJudge | BatchedJudge)


def receipt_evidence(state: GateState) -> Iterator[Evidence]:
    for receipt in state.receipts[:_SHOWN]:
        call = clip(outputs.call_text(receipt), _PART_BYTES)
        value = clip(outputs.as_text(outputs.load(state.journal.ledger, receipt)[0]), _PART_BYTES)
        yield Evidence(text=f"It called {call}, which gave: {value}", uri=f"tool:{receipt.tool}")
    if hidden := state.receipts[_SHOWN:]:
        yield Evidence(text=f"({len(hidden):,} more calls are not shown)", uri="receipts")
