"""One round of planning: ask, check, and send a bad plan back with the reasons."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from operator import attrgetter

from oncourse.journal.journal import Journal, StuckError
from oncourse.ledger.plan_state import PlanState
from oncourse.planner import plan_checks
from oncourse.planner.findings_digest import ShownFindings
from oncourse.planner.planners import Look, Planner
from oncourse.planner.proposals import ModelPlan
from oncourse.planner.resources import FindResources
from oncourse.planner.view import build_view, details_of
from oncourse.records.artifact import Rejected
from oncourse.records.brief import View, with_details
from oncourse.records.case import Case, Rule
from oncourse.records.events import Cancelled, Planned
from oncourse.records.goal import Goal
from oncourse.records.memory import Recalled
from oncourse.records.record import digest
from oncourse.records.subgoal import Plan, Subgoal
from oncourse.text.bounded import line


@dataclass(frozen=True)
class PlanningRound:
    """`match` lists the sources that a glob matches."""

    planner: Planner
    plan: PlanState
    journal: Journal
    rule: Rule
    match: Callable[[str], Awaitable[list[str]]]
    resources: FindResources
    recalled: Recalled | None = None

    async def events(self) -> tuple[Planned, list[Cancelled]]:
        """The changes to the plan. A bug in a person's own planner is raised to them."""
        planner = self.planner
        return await self.journal.pause_on_failure(
            planner.title, "plan", self._ask, planner.pauses_on
        )

    async def _ask(self, name: str) -> tuple[Planned, list[Cancelled]]:
        plan, tries = self.plan, self.planner.tries
        problems: list[str] = []
        rejected: list[Rejected] = []

        def view(limit: int, findings: ShownFindings | None) -> View:
            built = build_view(plan, problems, limit, self.recalled, findings)
            return with_details(built, details_of(self.journal.ledger))

        for number in range(1, tries + 1):
            look = Look(view, self.resources, problems)
            proposed = await self.planner.plan(self.journal, f"{name}.{number}", look)
            new = plan_checks.unseen(proposed, plan.entries)
            items = {each.id: await self._items(each) for each in new if each.each is not None}
            if problems := self._problems(proposed, new, items):
                continue
            refused = await self._refused(f"{name}.{number}.judge", new)
            rejected += refused.values()
            if refused and number < tries:
                problems = [
                    f"{name} serves no criterion within the goal's limits ({each.reason})"
                    for name, each in refused.items()
                ]
                continue
            new = _without(new, set(refused))
            added = {subgoal.id for subgoal in new}
            items = {name: each for name, each in items.items() if name in added}
            cancelled = [
                Cancelled(
                    subgoal=name, why=f"the {self.planner.title} cancelled it", keeps_gaps=True
                )
                for name in dict.fromkeys(proposed.cancel)
                if name in added or name in plan.unfinished
            ]
            planned = Planned(
                add=new,
                items=items,
                why=line(proposed.why, 500),
                rejected=rejected,
                form_criteria=self._form_criteria(proposed),
                later_steps=_later_steps(proposed, added),
            )
            return planned, cancelled
        what = f"{tries} plans in a row" if tries > 1 else "its plan"
        raise StuckError(f"{what} could not be used: {'; '.join(problems[:3])}")

    def _form_criteria(self, proposed: Plan) -> list[int]:
        numbers = proposed.form_criteria if isinstance(proposed, ModelPlan) else []
        return [name for number, name in enumerate(self.plan.criteria, 1) if number in numbers]

    def _problems(
        self, proposed: Plan, new: list[Subgoal], items: dict[str, list[str]]
    ) -> list[str]:
        plan = self.plan
        found = list(
            plan_checks.problems(
                new, proposed.cancel, plan.entries, len(plan.criteria), plan.setup.executors
            )
        )
        found += [
            f"{each.id} has no items: {line(str(each.each), 80)} matches no source"
            for each in new
            if each.each != [] and items.get(each.id) == []
        ]
        for each in new:
            if isinstance(each.each, str):
                found += plan_checks.overlong(each, items[each.id])
        if len(plan.entries) + len(new) + sum(map(len, items.values())) > plan_checks.MAX_SUBGOALS:
            found.append(f"a run may have at most {plan_checks.MAX_SUBGOALS:,} subgoals")
        return found

    async def _items(self, subgoal: Subgoal) -> list[str]:
        glob = subgoal.each
        if not isinstance(glob, str):
            return list(dict.fromkeys(glob or ()))
        matched: list[str] = await self.journal.once(digest(glob), lambda: self.match(glob))
        return matched

    async def _refused(self, name: str, new: list[Subgoal]) -> dict[str, Rejected]:
        if not self.planner.untrusted:
            return {}
        return await off_goal(self.rule, name, self.plan.goal, new, self.planner.judged_text)


async def off_goal(
    rule: Rule,
    name: str,
    goal: Goal,
    subgoals: list[Subgoal],
    text: Callable[[Subgoal], str] = attrgetter("task"),
) -> dict[str, Rejected]:
    """Those of `subgoals` that the judge says do not serve `goal`."""
    cases = [Case(kind="proposal", goal=goal, subgoal=each, text=text(each)) for each in subgoals]
    return {
        subgoal.id: Rejected(
            claim=subgoal.task,
            reason=verdict.reason or "off_goal",
            why=verdict.why,
            subgoal=subgoal.id,
            kind="proposal",
        )
        for subgoal, verdict in zip(subgoals, await rule(name, cases), strict=True)
        if not verdict.ok
    }


def _later_steps(proposed: Plan, added: set[str]) -> dict[str, list[str]]:
    steps = proposed.later_steps if isinstance(proposed, ModelPlan) else {}
    return {name: later for name, later in steps.items() if name in added}


def _without(subgoals: list[Subgoal], dropped: set[str]) -> list[Subgoal]:
    """The subgoals that are not dropped, and do not depend on a dropped one."""
    while more := {s.id for s in subgoals if dropped.intersection(s.after)} - dropped:
        dropped |= more
    return [subgoal for subgoal in subgoals if subgoal.id not in dropped]
