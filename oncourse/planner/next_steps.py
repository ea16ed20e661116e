"""Writes the next step of a small model's plan, from what the step before it found."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice

from pydantic import BaseModel, Field, create_model

from oncourse.journal.journal import Journal
from oncourse.ledger.plan_state import PlanState
from oncourse.ledger.subgoal_record import SubgoalRecord
from oncourse.models.chat_model import Model
from oncourse.planner.proposals import Proposed
from oncourse.prompts import prompt
from oncourse.prompts.goal_prompt import goal_prompt
from oncourse.records.artifact import stated
from oncourse.text.bounded import line, paragraphs, section

_CLAIMS = 6
_LINE_BYTES = 400


class _NextTask(BaseModel):
    task: str


class _NextPlan(BaseModel):
    add: list[_NextTask] = Field(json_schema_extra={"minItems": 1, "maxItems": 1})


# It has the name of the planner's usual reply, by which `ScriptedModel` knows the role.
_SHAPE = create_model("Proposal", __base__=_NextPlan)


@dataclass(frozen=True)
class NextSteps:
    """`problems` are those of the last plan, which was not used."""

    model: Model
    journal: Journal
    problems: Sequence[str]

    async def after(self, name: str, drafts: Mapping[str, list[str]]) -> list[Proposed]:
        """The next step after each of these subgoals that is done, and has findings to build on."""
        plan = self.journal.ledger.state.plan
        steps = []
        for subgoal, later in drafts.items():
            entry = plan.entries.get(subgoal)
            if entry and entry.status == "done" and plan.findings_of(entry):
                steps += await self._next(f"{name}.after{entry.number}", entry, later)
        return steps

    async def _next(self, name: str, entry: SubgoalRecord, later: list[str]) -> list[Proposed]:
        plan = self.journal.ledger.state.plan
        system = paragraphs(prompt("planner_next"), goal_prompt(plan.goal, self.journal.today()))
        share = self.model.room_after(system, _SHAPE) // 4
        # Each is cut so that all fit, since the last matters most.
        longest = min(_LINE_BYTES, 3 * share // 2 // _CLAIMS)
        claims = [f"- {line(claim, longest)}" for claim in _claims(plan, entry)]
        problems = [f"- {line(problem, _LINE_BYTES)}" for problem in self.problems]
        known = paragraphs(
            section("Findings", claims, len(claims), 2 * share),
            section("Your last plan was not used", problems, len(problems), share),
        )
        serves = plan.subgoal(entry).serves or []
        # The run may have been resumed with other executors.
        executor = entry.spec.executor if entry.spec.executor in plan.setup.executors else ""

        def step_of(rest: list[str], reply: _NextPlan) -> Proposed:
            """ValueError if it is no valid subgoal, so that the model is asked again."""
            task = reply.add[0].task if reply.add else ""
            step = Proposed(serves=serves, task=task, steps=[task, *rest], executor=executor)
            step.subgoal(plan.setup.executors)
            return step

        for number, draft in enumerate(later, 1):
            message = f"{known}\n\nThe step: {line(draft, _LINE_BYTES)}"
            read = partial(step_of, later[number:])
            reply = await self.model.structured(
                self.journal, f"{name}.{number}", system, message, _SHAPE, read
            )
            # A step that repeats a subgoal is passed over, so that the rest are still taken.
            if (step := read(reply)).name not in plan.entries:
                return [step]
        return []


def _claims(plan: PlanState, entry: SubgoalRecord) -> list[str]:
    """The latest claims for the subgoal's criterion, ending with its first, which is its answer."""
    own = [finding.id for finding in plan.findings_of(entry)][:_CLAIMS]
    serving = plan.serving.get(entry.criteria[0] if entry.criteria else None, {})
    earlier = islice((name for name in reversed(serving) if name not in own), _CLAIMS - len(own))
    return [stated(plan.findings[name]) for name in reversed([*own, *earlier])]
