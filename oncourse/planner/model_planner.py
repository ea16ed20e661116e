"""A language model as planner."""

from dataclasses import dataclass
from functools import partial

from oncourse.journal.journal import Journal
from oncourse.ledger.plan_state import PlanState
from oncourse.models.cache_lifetime import lifetime_for
from oncourse.models.chat_model import Model
from oncourse.models.shared_prefix import NOTHING_SHARED, SharedPrefix
from oncourse.planner.findings_digest import shown_findings
from oncourse.planner.next_steps import NextSteps
from oncourse.planner.planners import Look, Planner
from oncourse.planner.proposals import Proposal, owed_criteria, plan_of, shape_for
from oncourse.planner.resources import resources_prompt
from oncourse.planner.view import VIEW_BYTES
from oncourse.prompts import prompt
from oncourse.prompts.goal_prompt import goal_prompt
from oncourse.records.subgoal import Plan
from oncourse.text.bounded import line, paragraphs, section, size

_CRITERION_BYTES = 400


@dataclass(frozen=True)
class ModelPlanner(Planner):
    model: Model
    pauses_on = Exception
    untrusted = True

    async def plan(self, journal: Journal, name: str, look: Look) -> Plan:
        plan = journal.ledger.state.plan
        executors = plan.setup.executors
        next_steps = NextSteps(self.model, journal, look.problems)
        steps = await next_steps.after(name, plan.later_steps)
        # Unless a person has spoken, what else is needed can wait for those steps.
        if steps and not plan.has_new_note:
            return plan_of(Proposal(add=steps), executors)
        reply = await self._proposal(journal, name, look)
        # A new draft often starts with a step that is done, and then goes on from its findings.
        steps += await next_steps.after(f"{name}.again", reply.later_steps)
        return plan_of(reply.model_copy(update={"add": [*steps, *reply.add]}), executors)

    async def _proposal(self, journal: Journal, name: str, look: Look) -> Proposal:
        plan = journal.ledger.state.plan
        executors = plan.setup.executors
        flat = self.model.profile.flat_plans
        shape = shape_for(plan, flat)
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
            # These come last, since a small model answers what it read last.
            owed = _owed(plan, room // 4)
            message = paragraphs(look.short_view(room - size(owed)).standing, owed)
            shared = NOTHING_SHARED
        else:
            third, rest = room // 3, min(room // 2, max(room // 10, VIEW_BYTES))
            findings = shown_findings(plan, third, min(third, room - third - rest))
            message = look.view(rest, findings).standing
            # The next round of work is taken to be as long as the last.
            interval = journal.ledger.clock.now() - plan.planned_at
            shared = SharedPrefix(findings.parts, lifetime_for(interval, plan.plans))
        check = partial(plan_of, executors=executors)
        return await self.model.structured(journal, name, system, message, shape, check, shared)


def _owed(plan: PlanState, limit: int) -> str:
    owed = owed_criteria(plan)
    lines = (f"Criterion {n}: {line(plan.goal.criteria[n - 1], _CRITERION_BYTES)}" for n in owed)
    return section("Plan for", lines, len(owed), limit)
