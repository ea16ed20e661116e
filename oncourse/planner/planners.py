"""The kinds of planner: a model, a function, a fixed list, and the offline one."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

from pydantic import BaseModel, create_model

from oncourse.journal.journal import Journal, StuckError
from oncourse.journal.role_calls import call_role
from oncourse.ledger.plan_state import PlanState
from oncourse.models.cache_lifetime import lifetime_for
from oncourse.models.chat_model import Model
from oncourse.models.shared_prefix import NOTHING_SHARED, SharedPrefix
from oncourse.planner.findings_digest import ShownFindings, shown_findings
from oncourse.planner.resources import FindResources, resources_prompt
from oncourse.planner.view import VIEW_BYTES
from oncourse.prompts import prompt
from oncourse.prompts.goal_prompt import goal_prompt
from oncourse.records.artifact import MAX_TEXT
from oncourse.records.brief import View
from oncourse.records.errors import InputError
from oncourse.records.record import digest
from oncourse.records.subgoal import Plan, Subgoal
from oncourse.text.bounded import paragraphs
from oncourse.text.questions import topic
from oncourse.text.words import words

# How many subgoals a small model may add at once, beyond one for each criterion.
_SPARE = 2


@dataclass(frozen=True)
class Look:
    """What a planner may ask to see. Each part is built only on request.

    Attributes:
        view: Makes the view, given the `limit` and `findings` of `build_view`.
    """

    view: Callable[[int, ShownFindings | None], View]
    resources: FindResources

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


class Proposed(BaseModel):
    """A subgoal as a model writes it. It has no `verify`: only people set a command."""

    # This field is first: after writing the task, a small model just repeats the last number.
    serves: list[int]
    id: str = ""
    task: str
    done_when: str = ""
    after: list[str] = []
    executor: str = ""
    each_source: str = ""
    each_item: list[str] = []

    def subgoal(self, executors: Mapping[str, str]) -> Subgoal:
        each = self.each_item or self.each_source or None
        if each and "{item}" not in self.task:
            raise ValueError(f"{self.id} is for each item, but its task has no {{item}}")
        return Subgoal(
            **self.model_dump(exclude={"id", "each_source", "each_item", "executor"}),
            id=self.id or f"s-{digest(repr([self.task, self.serves]))[:6]}",
            executor=self.executor or next(iter(executors)),
            each=each,
        )


class Proposal(BaseModel):
    add: list[Proposed]
    cancel: list[str] = []
    form_criteria: list[int] = []
    why: str = ""


class ModelPlan(Plan):
    """`form_criteria` has the numbers of the criteria that are only about the report's form."""

    form_criteria: list[int] = []


@cache
def _shape(
    criteria: tuple[int, ...], executors: tuple[str, ...], flat: bool, least: int, most: int
) -> type[Proposal]:
    """A `Proposal` type whose schema offers only valid values, though it parses any."""

    def narrow(schema: dict[str, Any]) -> None:
        fields = schema["properties"]
        fields["serves"] |= {"minItems": 1, "maxItems": 1 if flat else len(criteria)}
        fields["serves"]["items"]["enum"] = list(criteria)
        fields["executor"]["enum"] = list(executors)
        if len(executors) == 1:
            del fields["executor"]
        if flat:
            for name in ("id", "done_when", "after", "each_source", "each_item"):
                del fields[name]

    def only_add(schema: dict[str, Any]) -> None:
        del schema["properties"]["cancel"], schema["properties"]["form_criteria"]
        schema["properties"]["add"] |= {"minItems": least, "maxItems": most}

    narrowed: Any = create_model(
        "Proposed", __base__=Proposed, __cls_kwargs__={"json_schema_extra": narrow}
    )
    return create_model(
        "Proposal",
        __base__=Proposal,
        __cls_kwargs__={"json_schema_extra": only_add if flat else None},
        add=(list[narrowed], ...),
    )


def _shape_for(plan: PlanState, flat: bool) -> type[Proposal]:
    """The reply schema. A small model must plan for unmet criteria, or it stops too early."""
    every = tuple(range(1, len(plan.criteria) + 1))
    states = enumerate(plan.assessment if plan.assessed else (), 1)
    unmet = tuple(n for n, state in states if not state.met) if plan.has_planned else every
    owed = unmet if flat else ()
    # Asked what else is needed, a small model always adds something, so assess first.
    resting = plan.has_planned and not (plan.unfinished or plan.assessed or plan.notes)
    most = 0 if resting else len(owed or every) + _SPARE
    return _shape(owed or every, tuple(plan.setup.executors), flat, len(owed), most)


@dataclass(frozen=True)
class ModelPlanner(Planner):
    model: Model
    pauses_on = Exception
    untrusted = True

    async def plan(self, journal: Journal, name: str, look: Look) -> Plan:
        plan = journal.ledger.state.plan
        executors = plan.setup.executors
        flat = self.model.profile.flat_plans
        shape = _shape_for(plan, flat)
        listed = "\n".join(f"- {key}: {about}".rstrip(": ") for key, about in executors.items())
        depth = prompt(f"depth_{plan.goal.depth}")
        system = paragraphs(
            prompt("planner_flat") if flat else prompt("planner", depth=depth),
            prompt("planner_executors", executors=listed) if len(executors) > 1 else "",
            goal_prompt(plan.goal, journal.today()),
            # In the system prompt, which is the part that a provider caches.
            "" if flat else await resources_prompt(journal, look.resources, self.model.room),
        )
        room = self.model.room_after(system, shape)
        if flat:
            view, shared = look.short_view(room), NOTHING_SHARED
        else:
            third, rest = room // 3, min(room // 2, max(room // 10, VIEW_BYTES))
            findings = shown_findings(plan, third, min(third, room - third - rest))
            view = look.view(rest, findings)
            # The next round of work is taken to be as long as the last.
            interval = journal.ledger.clock.now() - plan.planned_at
            shared = SharedPrefix(findings.parts, lifetime_for(interval, plan.plans))

        def proposed(reply: Proposal) -> Plan:
            add = [each.subgoal(executors) for each in reply.add]
            return ModelPlan.model_construct(add=add, **reply.model_dump(exclude={"add"}))

        reply = await self.model.structured(
            journal, name, system, view.standing, shape, proposed, shared
        )
        return proposed(reply)
