"""What the graphs' steps are given, and what they return."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel

from oncourse.executors.executor import Executor
from oncourse.graphs.step import Step
from oncourse.handoff.judges.judge_chain import JudgeChain
from oncourse.journal.journal import Journal
from oncourse.journal.meter import Meter
from oncourse.journal.tool import Tool
from oncourse.ledger.ledger import Ledger
from oncourse.ledger.plan_state import PlanState
from oncourse.ledger.state import PendingEvents
from oncourse.memory.run_memory import RunMemory
from oncourse.models.chat_model import Model
from oncourse.planner.planners import Planner
from oncourse.planner.resources import Resources
from oncourse.planner.scheduler import next_step
from oncourse.records.brief import View
from oncourse.records.case import Case, Verdict
from oncourse.records.events import Event
from oncourse.records.goal import Goal
from oncourse.records.memory import Review
from oncourse.tools.sources.retrievers import Retrievers


@dataclass(frozen=True)
class Roles:
    """An agent's resolved roles. With no `writer` or `own_writer`, code lays out the report."""

    planner: Planner
    executors: Mapping[str, Executor]
    judges: JudgeChain
    writer: Model | None
    tools: Sequence[Tool[..., Any]]
    steps: Mapping[str, Step]
    retrievers: Retrievers
    own_writer: Callable[[View], Any] | None = None
    output: type[BaseModel] | None = None
    # The user's instructions for every executor, as a prompt has them.
    executor_instructions: str = ""


@dataclass(frozen=True)
class Decision:
    """What one planner step changes. A series' run ends with a `review`, which becomes memory."""

    events: Sequence[Event]
    summary: str
    review: Review | None = None


@dataclass(eq=False)
class RunContext(ABC):
    """What the planner graph runs against: a live runner, or a replay."""

    roles: Roles
    ledger: Ledger
    meter: Meter
    memory: RunMemory

    @abstractmethod
    def pending(self) -> PendingEvents:
        """The input of the next step."""

    @abstractmethod
    async def commit(self, node: str, pending: PendingEvents, decision: Decision) -> None:
        """Store a step's changes, all or none."""

    @abstractmethod
    async def wait(self, until: Callable[[], bool]) -> None:
        """Run attempts until a condition holds. Interrupts the graph if no attempt can continue."""

    @abstractmethod
    async def match(self, glob: str) -> list[str]:
        """The sources that a glob matches."""

    @abstractmethod
    async def resources(self, limit: int) -> Resources:
        """The run's tools, budget and catalogue of sources, the last in at most `limit` bytes."""

    @abstractmethod
    def deps(self, goal: Goal) -> dict[type, Any]:
        """The dependencies that the tools of a user's step look up by type."""

    def guard(self, node: str, journal: Journal) -> AbstractContextManager[None]:
        """Entered around each step's work."""
        return nullcontext()

    def due(self) -> str:
        """The name of the step that is due."""
        return next_step(self.ledger.state.plan, self.pending())


@dataclass(frozen=True)
class StepContext:
    """What one step of the planner graph works with."""

    run: RunContext
    plan: PlanState
    pending: PendingEvents
    journal: Journal

    async def rule(self, name: str, cases: Sequence[Case]) -> list[Verdict]:
        return await self.run.roles.judges.rule(self.journal, name, cases)


def scope_of(name: str, plan: PlanState) -> str:
    """The prefix of a step's journal keys."""
    if name in plan.setup.steps:
        return f"step.{name}.{plan.step_runs[name]}"
    # Do not use the step's number: merges may come between a pause and the step's second try.
    return f"{name}.{plan.version}.{len(plan.notes)}.{plan.plans}"
