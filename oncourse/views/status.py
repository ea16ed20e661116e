"""Computes a run's status and its subgoal counts, as `Run` shows them."""

from datetime import datetime
from typing import Literal, cast

from oncourse.ledger.state import RunState
from oncourse.records.record import Record

RunStatus = Literal[
    "running", "interrupted", "paused", "completed", "incomplete", "abandoned", "superseded"
]


class Checkpoint(Record):
    """The moment after one planner step, as the ledger has it.

    Attributes:
        id: For `Agent.replay` and `fork`.
        at: When the step ended.
        summary: What it did.
    """

    id: str
    at: datetime
    summary: str


def status_of(state: RunState, driven: bool) -> RunStatus:
    if state.ending:
        return cast(RunStatus, state.ending)
    if state.idle or (not driven and any(each.holds == "run" for each in state.holds())):
        return "paused"
    return "running" if driven else "interrupted"


def subgoal_counts(state: RunState) -> dict[str, int]:
    """The number of subgoals in each status that has any. Closing a run cancels the unfinished."""
    counts = state.plan.counts.copy()
    if state.closed:
        counts["cancelled"] += sum(counts.pop(each, 0) for each in ("paused", "running", "open"))
    return dict(+counts)
