"""Where a run and its subgoals stand, as `Run` shows it."""

from datetime import datetime
from typing import Literal, cast

from oncourse.ledger.plan_state import SubgoalRecord
from oncourse.ledger.state import RunState
from oncourse.records.record import Record
from oncourse.records.subgoal import Subgoal, SubgoalStatus
from oncourse.text.bounded import line

RunStatus = Literal[
    "running", "interrupted", "paused", "completed", "incomplete", "abandoned", "superseded"
]


class Checkpoint(Record):
    """The moment after one planner step."""

    id: str
    at: datetime
    summary: str


class SubgoalState(Subgoal):
    """A subgoal with its `status`, the `attempts` begun, its last `failure` and its `next` step."""

    status: SubgoalStatus
    attempts: int
    failure: str | None
    next: str | None


def status_of(state: RunState, driven: bool) -> RunStatus:
    if state.ending:
        return cast(RunStatus, state.ending)
    if state.idle or (not driven and any(each.holds == "run" for each in state.holds())):
        return "paused"
    return "running" if driven else "interrupted"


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
    )


def _next(state: RunState, entry: SubgoalRecord) -> str | None:
    plan = state.plan
    if entry.id not in plan.unfinished:
        return None
    if entry.children:
        return f"finish {entry.waits_for} more of its {len(entry.children)} items"
    if entry.status == "running":
        return f"finish attempt {entry.attempt}"
    if entry.pauses and all(name in state.pauses for name in entry.pauses):
        return f"wait for pause {', '.join(entry.pauses)}"
    if entry.resuming:
        return f"go on with attempt {entry.attempt}"
    if entry.waits_for:
        needed = (name for name in entry.spec.after if name in plan.unfinished)
        return f"wait for {line(', '.join(needed), 100)}"
    return f"start attempt {entry.attempt + 1}"
