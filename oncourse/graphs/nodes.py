"""What makes a step a node that is safe to run twice."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypedDict

from langgraph.graph import END
from langgraph.runtime import Runtime
from langgraph.types import Command

from oncourse.graphs.context import Decision, RunContext
from oncourse.journal.journal import Journal, Parked, Stopped
from oncourse.ledger.plan_state import PlanState
from oncourse.ledger.state import PendingEvents
from oncourse.planner.scheduler import next_step
from oncourse.records.case import Case, Verdict

# After so many steps the graph's thread is deleted and begun again, so checkpoints do not pile up.
LAP = 50


class Position(TypedDict, total=False):
    """All that a planner checkpoint holds. The rest is in the ledger."""

    next: str
    goal_version: int
    ledger: int
    steps: int


# Does a step's work, if that is due.
Work = Callable[[RunContext], Awaitable[None]]


@dataclass(frozen=True)
class StepContext:
    """What one step works with."""

    stage: RunContext
    plan: PlanState
    news: PendingEvents
    journal: Journal

    async def rule(self, name: str, cases: Sequence[Case]) -> list[Verdict]:
        return await self.stage.roles.judges.rule(self.journal, name, cases)


def scope_of(name: str, plan: PlanState) -> str:
    """What the keys of a step's journal start with."""
    # Not by the step's number: merges may come between a pause and the second try.
    return f"{name}.{plan.version}.{len(plan.notes)}.{plan.plans}"


def if_due(name: str, step: Callable[[StepContext], Awaitable[Decision]]) -> Work:
    """Takes `step` only if the ledger says that it is due."""

    async def work(stage: RunContext) -> None:
        news, plan = await stage.news(), stage.ledger.state.plan
        if next_step(plan, news) == name:
            scope = scope_of(name, plan)
            turn = StepContext(stage, plan, news, Journal(stage.ledger, stage.meter, scope))
            try:
                await stage.commit(name, news, await step(turn))
            except Parked:
                await stage.wait(lambda: stage.ledger.state.last_input > news.position)
            except Stopped:
                pass  # The run was closed meanwhile, so the next step is its end.

    return work


async def wait(stage: RunContext) -> None:
    """Return when any attempt ends, a person steers, or a pause is over."""
    run = stage.ledger.state
    await stage.wait(lambda: next_step(run.plan, run.news()) != "wait")


def then(work: Work, name: str, following: Work) -> Work:
    """For a step that the one called `name` nearly always follows: they share a checkpoint."""

    async def both(stage: RunContext) -> None:
        await work(stage)
        if next_step(stage.ledger.state.plan, await stage.news()) == name:
            await following(stage)

    return both


def node(work: Work, targets: Sequence[str]) -> Any:
    """A node that does `work`, then goes to what is due if that is a target, or else to the anchor.

    It routes by itself, because a conditional edge is one more runnable to call at every step.
    """

    async def run(state: Position, runtime: Runtime[RunContext]) -> Command[str]:
        stage = runtime.context
        await work(stage)
        news, plan = await stage.news(), stage.ledger.state.plan
        due: str = END if (step := next_step(plan, news)) == "end" else step
        steps = state.get("steps", 0) + 1
        at = Position(next=due, goal_version=plan.version, ledger=news.position, steps=steps)
        wanted = END if steps >= LAP else due
        return Command(update=at, goto=wanted if wanted in targets else "anchor")

    return run
