"""What the planner graph does next, and which subgoals start."""

from itertools import chain, islice
from typing import Literal

from oncourse.ledger.plan_state import Board, Entry
from oncourse.ledger.state import News

Step = Literal["anchor", "plan", "dispatch", "wait", "merge", "assess", "report", "end"]

# Rounds of planning with no new accepted work, after which the run ends.
MAX_STALLS = 3


def next_step(board: Board, news: News) -> Step:
    """The one step that is due. It depends on nothing but the record, so a resume agrees."""
    if board.ending or news.closed:
        return "end"
    if news.steering:
        return "anchor"
    if news.held:
        return "merge" if news.attempts else "wait"
    # Before merging, so that a plan cut short by a crash sees the same view and reuses its calls.
    if board.wants_plan and (board.progressed or board.stalls < MAX_STALLS):
        return "plan"
    if news.attempts:
        return "merge"
    if board.ready and len(board.running) < board.setup.concurrency:
        return "dispatch"
    if board.unfinished:
        return "wait"
    return "report" if board.assessed else "assess"


def to_start(board: Board) -> list[Entry]:
    """Ready subgoals for the free slots. Those under way go first, so they do not starve."""
    free = board.setup.concurrency - len(board.running)
    fresh = (entry for entry in board.ready.values() if entry.id not in board.begun)
    return list(islice(chain(board.begun.values(), fresh), max(free, 0)))
