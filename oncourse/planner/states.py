"""Builds the `SubgoalState` and `CriterionState` records that `Run` and `View` show."""

from oncourse.ledger.batch_state import REPLIES
from oncourse.ledger.state import RunState
from oncourse.ledger.subgoal_record import SubgoalRecord
from oncourse.records.result import CriterionState
from oncourse.records.subgoal import SubgoalState
from oncourse.text.bounded import line


def criterion_states(state: RunState) -> list[CriterionState]:
    plan = state.plan
    assessed = {each.criterion: {"met": each.met, "why": each.why} for each in plan.assessment}
    criteria = zip(plan.criteria, plan.goal.criteria, strict=True)
    return [
        CriterionState.model_validate({"number": number, "text": text, **assessed.get(name, {})})
        for number, (name, text) in enumerate(criteria, 1)
    ]


def subgoal_states(state: RunState) -> list[SubgoalState]:
    return [subgoal_state(state, entry) for entry in state.plan.entries.values()]


def subgoal_state(state: RunState, entry: SubgoalRecord) -> SubgoalState:
    failed = next((result for result in reversed(entry.results) if result.failure), None)
    failure = failed and line(f"{failed.failure}: {failed.why}".rstrip(": "), 500)
    closed = state.closed and entry.id in state.plan.unfinished
    return SubgoalState.model_construct(
        **vars(state.plan.subgoal(entry)),
        status="cancelled" if closed else entry.status,
        attempts=entry.attempt,
        failure="the run was closed" if closed else failure or entry.why or None,
        next=None if state.ending else _next(state, entry),
        traceback=(entry.results[-1].traceback or None) if entry.merges else None,
    )


def _next(state: RunState, entry: SubgoalRecord) -> str | None:
    plan = state.plan
    if entry.id not in plan.unfinished:
        return None
    if entry.children:
        return f"finish {entry.waits_for} more of its {len(entry.children)} items"
    if entry.status == "running":
        return f"finish attempt {entry.attempt}"
    if (replies := state.batches.pauses.get(REPLIES)) and replies.id in entry.pauses:
        return "wait for a batch's replies"
    if entry.pauses and all(name in state.pauses for name in entry.pauses):
        return f"wait for pause {', '.join(entry.pauses)}"
    if entry.resuming:
        return f"go on with attempt {entry.attempt}"
    if entry.waits_for:
        needed = (name for name in entry.spec.after if name in plan.unfinished)
        return f"wait for {line(', '.join(needed), 100)}"
    return f"start attempt {entry.attempt + 1}"
