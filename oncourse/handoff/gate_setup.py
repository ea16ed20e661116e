"""Setting up the gate for an attempt from the ledger alone, so that a replay can do the same."""

from collections.abc import Sequence

from oncourse.handoff.checks.gate_state import GateState
from oncourse.handoff.checks.subgoal_checks import done_case, follow_up_cases
from oncourse.handoff.judges.batched_judge import BatchedJudge
from oncourse.handoff.judges.judge_chain import JudgeChain
from oncourse.handoff.judges.model_judge import ModelJudge
from oncourse.journal.attempt import Attempt
from oncourse.journal.effects import receipts
from oncourse.journal.journal import Journal
from oncourse.journal.outputs import Reading
from oncourse.ledger.nested import nested_receipts
from oncourse.memory.run_memory import with_quotes
from oncourse.records.events import Delivered
from oncourse.records.result import Delivery, Result


def delivered_key(name: str) -> str:
    return f"delivered:{name}"


def gate_for(
    judges: JudgeChain,
    journal: Journal,
    read: tuple[list[Reading], set[str]],
    version: int | None = None,
    standing: Sequence[str] | None = None,
) -> GateState:
    """The gate's state for an attempt: current, or as of the given `version` and `standing`.

    `read` is what `quotable` gives for the attempt.
    """
    ledger, name, plan = journal.ledger, journal.name, journal.ledger.state.plan
    entry = plan.entries[journal.subgoal or ""]
    delivered = ledger.get(delivered_key(name), Delivered)
    assert delivered, "the gate runs only after a delivery"
    delivery = Delivery.model_validate_json(ledger.text(delivered.output))
    artifact, remembered = with_quotes(ledger, name, delivery.artifact)
    if standing is None:
        cited = [i for f in artifact.findings for i in f.evidence if isinstance(i, str)]
        standing = [each for each in (*entry.findings, *cited) if each in plan.findings]
    version = version or plan.version
    readings, own = read
    attempt = Attempt(journal, judges.allows)
    effects = [*receipts(attempt), *nested_receipts(ledger, attempt.owner)]
    state = GateState(
        judges=judges,
        journal=journal,
        goal=plan.goals[version - 1],
        subgoal=plan.subgoal(entry, plan.criteria_ids[version - 1]),
        delivery=delivery.model_copy(update={"artifact": artifact}),
        readings=[*readings, *remembered],
        result=Result(goal_version=version),
        standing={each: plan.findings.get(each) or plan.withdrawn[each] for each in standing},
        # Another version of the goal may have withdrawn the rest.
        earlier_gaps=[gap for r in entry.results if r.goal_version == version for gap in r.gaps],
        numbered=int(entry.findings[-1].rpartition("#")[2]) if entry.findings else 0,
        own=own | delivery.files.keys(),
        receipts=[each for each in effects if each.id < delivered.id],
    )
    files = delivery.files or delivery.missing_files or delivery.changes
    only_findings = not (files or artifact.blocker) and delivery.verified is None
    if only_findings and isinstance(judges.judge, ModelJudge):
        # The user's checks rule before the judge, and a scripted list has a call for follow-ups.
        follow_ups = [] if judges.checks or plan.setup.listed_judge else follow_up_cases(state)
        judge = BatchedJudge(judges.judge.model, done_case(state), follow_ups)
        state.judges = JudgeChain(judge, judges.checks)
    return state
