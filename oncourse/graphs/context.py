"""What the planner graph runs on: a live sitting, or a replay."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from oncourse.executors.executor import Executor
from oncourse.handoff.judges.judge_chain import JudgeChain
from oncourse.journal.meter import Meter
from oncourse.journal.tool import Tool
from oncourse.ledger.ledger import Ledger
from oncourse.ledger.state import PendingEvents
from oncourse.memory.source_snapshots import Difference
from oncourse.models.chat_model import Model
from oncourse.planner.planners import Planner
from oncourse.records.events import Event
from oncourse.records.memory import Review


@dataclass(frozen=True)
class Roles:
    """An agent's roles, filled. With no `writer`, code lays out the report."""

    planner: Planner
    executors: Mapping[str, Executor]
    judges: JudgeChain
    writer: Model | None
    tools: Sequence[Tool[..., Any]]


@dataclass(frozen=True)
class Decision:
    """What one planner step changes. A series' run ends with a `review`, which becomes memory."""

    events: Sequence[Event]
    summary: str
    review: Review | None = None


@dataclass(eq=False)
class RunContext(ABC):
    roles: Roles
    ledger: Ledger

    def __post_init__(self) -> None:
        self.meter = Meter(self.ledger)
        self.differences: dict[str, Difference] = {}

    @abstractmethod
    async def news(self) -> PendingEvents:
        """The input of the next step."""

    @abstractmethod
    async def commit(self, node: str, news: PendingEvents, decision: Decision) -> None:
        """Make a step's changes, all or none."""

    @abstractmethod
    async def wait(self, until: Callable[[], bool]) -> None:
        """Keep attempts going until something holds. Parks the graph if nothing can go on."""

    @abstractmethod
    async def match(self, glob: str) -> list[str]:
        """The sources that a glob matches."""

    @abstractmethod
    async def edition(self) -> str:
        """Store the sources as they are now, and return the name of that edition."""
