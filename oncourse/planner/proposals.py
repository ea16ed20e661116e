"""A plan as a model writes it, and the schemas that hold it to valid values."""

from collections.abc import Mapping
from functools import cache
from typing import Any

from pydantic import BaseModel, create_model, model_validator

from oncourse.ledger.plan_state import PlanState
from oncourse.records.record import digest
from oncourse.records.subgoal import Plan, Subgoal

_STEPS = 4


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
    # A small model gives these in place of `task`. Only the first becomes a subgoal now.
    steps: list[str] = []

    @model_validator(mode="before")
    @classmethod
    def _task_from_steps(cls, given: Any) -> Any:
        steps = given.get("steps") if isinstance(given, dict) else None
        return given | {"task": steps[0]} if steps and isinstance(steps, list) else given

    @property
    def name(self) -> str:
        return self.id or f"s-{digest(repr([self.task, self.serves]))[:6]}"

    def subgoal(self, executors: Mapping[str, str]) -> Subgoal:
        if not self.task.strip():
            raise ValueError("a task is blank")
        each = self.each_item or self.each_source or None
        if each and "{item}" not in self.task:
            raise ValueError(f"{self.id} is for each item, but its task has no {{item}}")
        return Subgoal(
            **self.model_dump(exclude={"id", "each_source", "each_item", "executor", "steps"}),
            id=self.name,
            executor=self.executor or next(iter(executors)),
            each=each,
        )


class Proposal(BaseModel):
    add: list[Proposed]
    cancel: list[str] = []
    form_criteria: list[int] = []
    why: str = ""

    @property
    def later_steps(self) -> dict[str, list[str]]:
        return {each.name: each.steps[1:_STEPS] for each in self.add if each.steps[1:]}


class ModelPlan(Plan):
    """Its own fields are as in `Planned`, but with criteria by their numbers."""

    form_criteria: list[int] = []
    later_steps: dict[str, list[str]] = {}


def plan_of(reply: Proposal, executors: Mapping[str, str]) -> Plan:
    """ValueError if a subgoal is not valid."""
    return ModelPlan.model_construct(
        add=[each.subgoal(executors) for each in reply.add],
        later_steps=reply.later_steps,
        **reply.model_dump(exclude={"add"}),
    )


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
            for name in ("id", "task", "done_when", "after", "each_source", "each_item"):
                del fields[name]
            fields["steps"] |= {"minItems": 1, "maxItems": _STEPS}
        else:
            del fields["steps"]

    def only_add(schema: dict[str, Any]) -> None:
        for name in ("cancel", "form_criteria", "why"):
            del schema["properties"][name]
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


def first_shape(flat: bool) -> type[Proposal]:
    """The reply's schema in the first round of a run with one criterion and one executor."""
    return _shape((1,), ("default",), flat, least=1, most=1)


def owed_criteria(plan: PlanState) -> tuple[int, ...]:
    """The criteria that a small model must plan for. Left to choose, it stops too early."""
    if not plan.has_planned:
        return tuple(range(1, len(plan.criteria) + 1))
    states = enumerate(plan.assessment if plan.assessed else (), 1)
    return tuple(number for number, state in states if not state.met)


def shape_for(plan: PlanState, flat: bool) -> type[Proposal]:
    """The reply's schema."""
    owed = owed_criteria(plan) if flat else ()
    criteria = owed or tuple(range(1, len(plan.criteria) + 1))
    # Asked what else is needed, a small model always adds something, so assess first.
    resting = plan.has_planned and not (plan.unfinished or plan.assessed or plan.has_new_note)
    most = 0 if resting else len(criteria)
    return _shape(criteria, tuple(plan.setup.executors), flat, len(owed), most)
