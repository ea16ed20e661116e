"""The kinds of planner: a function, a fixed list and the offline one. A model has its own file."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel

from oncourse.journal.journal import Journal, StuckError
from oncourse.journal.role_calls import call_role
from oncourse.planner.findings_digest import ShownFindings
from oncourse.planner.resources import FindResources
from oncourse.planner.view import VIEW_BYTES
from oncourse.records.artifact import MAX_TEXT
from oncourse.records.brief import View
from oncourse.records.errors import InputError
from oncourse.records.record import digest
from oncourse.records.subgoal import Plan, Subgoal
from oncourse.text.questions import topic
from oncourse.text.words import words


@dataclass(frozen=True)
class Look:
    """What a planner may ask to see. Each part is built only on request.

    Attributes:
        view: Makes the view, given the `limit` and `findings` of `build_view`.
        problems: Why the last plan was not used. The view has them too.
    """

    view: Callable[[int, ShownFindings | None], View]
    resources: FindResources
    problems: Sequence[str]

    def short_view(self, limit: int = VIEW_BYTES) -> View:
        return self.view(min(limit, VIEW_BYTES), None)


class Planner(ABC):
    # How a pause's message names it.
    title = "planner"
    # The errors that pause the run. Any other is raised to the caller.
    pauses_on: type[Exception] = StuckError
    # Whether its text may be a model's or a tool's, so that the judge must rule on it.
    untrusted = False
    # How many times it is asked for one state of the plan, if its answers cannot be used.
    tries = 3

    def judged_text(self, subgoal: Subgoal) -> str:
        return subgoal.task

    @abstractmethod
    async def plan(self, journal: Journal, name: str, look: Look) -> Plan: ...


@dataclass(frozen=True)
class FunctionPlanner(Planner):
    """A function of `View` that returns subgoals to add, or a `Plan`."""

    function: Callable[[View], Any]

    async def plan(self, journal: Journal, name: str, look: Look) -> Plan:
        return as_plan(await call_role(journal, self.function, look.short_view()))


@dataclass(frozen=True)
class FixedPlanner(Planner):
    """A list of subgoals, given once."""

    subgoals: list[Subgoal]

    async def plan(self, journal: Journal, name: str, look: Look) -> Plan:
        return Plan() if journal.ledger.state.plan.has_planned else Plan(self.subgoals)


def as_plan(answer: Any) -> Plan:
    """What a user's function returned: a `Plan`, subgoals or None."""
    return (
        answer if isinstance(answer, Plan) else Plan(as_subgoals([] if answer is None else answer))
    )


def as_subgoals(given: Any) -> list[Subgoal]:
    """What a person's planner gave, as a list."""
    several = isinstance(given, Iterable) and not isinstance(given, BaseModel | str | Mapping)
    subgoals = list(given) if several else [given]
    for each in subgoals:
        if not isinstance(each, Subgoal):
            raise InputError(f"A plan is made of Subgoal objects, not {type(each).__name__}.")
    return subgoals


def offline_plan(view: View, executor: str) -> list[Subgoal]:
    """One subgoal for each criterion, or for a table's rows. A reworded one gets a new subgoal."""
    goal, rows = view.goal, []
    # A criterion such as "Every finding is cited" gives nothing to search for.
    tasks = {n: text if topic(text) else goal.objective for n, text in enumerate(goal.criteria, 1)}
    if goal.columns and goal.sources:
        tabular = set(words(" ".join(["table row", *goal.columns])))
        serves = [n for n, text in enumerate(goal.criteria, 1) if tabular.intersection(words(text))]
        task = f"Record {', '.join(goal.columns)} for {{item}}"
        name = f"rows-{digest(repr([task, serves]))[:4]}"
        rows = [Subgoal(id=name, task=task, serves=serves or None, each="*", executor=executor)]
        tasks = {n: text for n, text in tasks.items() if n not in serves}
    return rows + [
        Subgoal(id=f"q{n}-{digest(task)[:4]}", task=task[:MAX_TEXT], serves=[n], executor=executor)
        for n, task in tasks.items()
    ]
