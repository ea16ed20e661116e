"""What makes a step a node that is safe to run twice."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypedDict

from langgraph.graph import END
from langgraph.runtime import Runtime

from oncourse.calls.journal import Journal, Parked, Stopped
from oncourse.graphs.stage import Decision, Stage
from oncourse.ledger.board import Board
from oncourse.ledger.state import News
from oncourse.planner.schedule import next_step
from oncourse.records.case import Case, Verdict


class Position(TypedDict, total=False):
    """All that a planner checkpoint holds. The rest is in the ledger."""

    next: str
    goal_version: int
    ledger: int


@dataclass(frozen=True)
class Turn:
    """What one step works with."""

    stage: Stage
    board: Board
    news: News
    journal: Journal

    async def rule(self, name: str, cases: Sequence[Case]) -> list[Verdict]:
        return await self.stage.parts.panel.rule(self.journal, name, cases)


def scope_of(name: str, board: Board) -> str:
    """What the keys of a step's journal start with."""
    # Not by the step's number: merges may come between a pause and the second try.
    return f"{name}.{board.version}.{len(board.notes)}.{board.plans}"


def node(name: str, step: Callable[[Turn], Awaitable[Decision]]) -> Any:
    """A node that takes `step` only if the ledger says that it is due."""

    async def run(state: Position, runtime: Runtime[Stage]) -> Position:
        stage = runtime.context
        news, board = await stage.news(), stage.ledger.state.board
        if next_step(board, news) == name:
            scope = scope_of(name, board)
            turn = Turn(stage, board, news, Journal(stage.ledger, stage.meter, scope))
            try:
                await stage.commit(name, news, await step(turn))
            except Parked:
                await stage.wait(lambda: stage.ledger.state.last_news > news.position)
            except Stopped:
                pass  # The run was closed meanwhile, so the next step is its end.
        return await _position(stage)

    return run


async def wait(state: Position, runtime: Runtime[Stage]) -> Position:
    """Return when any attempt ends, a person steers, or a pause is over."""
    stage = runtime.context
    run = stage.ledger.state
    await stage.wait(lambda: next_step(run.board, run.news()) != "wait")
    return await _position(stage)


async def _position(stage: Stage) -> Position:
    news, board = await stage.news(), stage.ledger.state.board
    due = next_step(board, news)
    return Position(
        next=END if due == "end" else due, goal_version=board.version, ledger=news.position
    )


def route(targets: list[str]) -> Callable[[Position], Awaitable[str]]:
    async def choose(state: Position) -> str:
        return state["next"] if state["next"] in targets else "anchor"

    return choose
