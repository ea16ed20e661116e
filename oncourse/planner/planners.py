"""The kinds of planner: a model, a function, a fixed list, and the offline one."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

from pydantic import BaseModel

from oncourse.calls.charter import charter
from oncourse.calls.journal import Journal
from oncourse.calls.models import Model
from oncourse.calls.threads import call_user
from oncourse.planner.view import VIEW_BYTES
from oncourse.prompts import prompt
from oncourse.records.artifact import MAX_TEXT
from oncourse.records.asking import topic
from oncourse.records.bounded import paragraphs
from oncourse.records.brief import View
from oncourse.records.errors import InputError
from oncourse.records.record import digest
from oncourse.records.subgoal import Plan, Subgoal

# Makes the view, within so many bytes.
Look = Callable[[int], View]


class Planner(Protocol):
    async def plan(self, journal: Journal, name: str, look: Look) -> Plan: ...


@dataclass(frozen=True)
class FunctionPlanner:
    """A function of `View` that returns subgoals to add, or a `Plan`."""

    function: Callable[[View], Any]

    async def plan(self, journal: Journal, name: str, look: Look) -> Plan:
        answer = await call_user(self.function, look(VIEW_BYTES))
        if isinstance(answer, Plan):
            return answer
        return Plan(as_subgoals([] if answer is None else answer))


@dataclass(frozen=True)
class FixedPlanner:
    """A list of subgoals, given once."""

    subgoals: list[Subgoal]

    async def plan(self, journal: Journal, name: str, look: Look) -> Plan:
        return Plan() if journal.ledger.state.board.entries else Plan(self.subgoals)


def as_subgoals(given: Any) -> list[Subgoal]:
    """What a person's planner gave, as a list."""
    several = isinstance(given, Iterable) and not isinstance(given, Subgoal | str | Mapping)
    subgoals = list(given) if several else [given]
    for each in subgoals:
        if not isinstance(each, Subgoal):
            raise InputError(f"A planner gives Subgoal objects, not {type(each).__name__}.")
    return subgoals


def offline_plan(view: View) -> list[Subgoal]:
    """One subgoal for each criterion. A criterion that is reworded gets a new one."""
    # A criterion such as "Every finding is cited" gives nothing to search for.
    tasks = [text if topic(text) else view.goal.objective for text in view.goal.criteria]
    return [
        Subgoal(id=f"q{number}-{digest(task)[:4]}", task=task[:MAX_TEXT], serves=[number])
        for number, task in enumerate(tasks, 1)
    ]


class Proposed(BaseModel):
    """A subgoal as a model writes it. It has no `verify`: only people set a command."""

    id: str
    task: str
    done_when: str = ""
    serves: list[int]
    after: list[str] = []
    executor: str = "default"
    each_source: str = ""
    each_item: list[str] = []

    def subgoal(self, executors: Mapping[str, str]) -> Subgoal:
        return Subgoal(
            **self.model_dump(exclude={"each_source", "each_item", "executor"}),
            executor=self.executor or next(iter(executors)),
            each=self.each_item or self.each_source or None,
        )


class Proposal(BaseModel):
    add: list[Proposed]
    cancel: list[str] = []
    why: str = ""


@dataclass(frozen=True)
class ModelPlanner:
    model: Model

    async def plan(self, journal: Journal, name: str, look: Look) -> Plan:
        board = journal.ledger.state.board
        executors = board.setup.executors
        listed = "\n".join(f"- {key}: {about}".rstrip(": ") for key, about in executors.items())
        system = paragraphs(prompt("planner", executors=listed), charter(board.goal))
        view = look(self.model.room_after(system, Proposal))

        def as_plan(reply: Proposal) -> Plan:
            return Plan([each.subgoal(executors) for each in reply.add], reply.cancel, reply.why)

        def check(reply: Proposal) -> None:
            as_plan(reply)

        return as_plan(
            await self.model.structured(journal, name, system, view.standing, Proposal, check)
        )
