"""Judging earlier work again, under a new version of the goal."""

from collections.abc import Mapping, Sequence

from oncourse.ledger.plan_state import PlanState
from oncourse.records.artifact import Accepted, Citation, Quote, Rejected, stated
from oncourse.records.case import SUPPORT_CHECKED, Case, Evidence, Rule, Verdict, gap_case
from oncourse.records.goal import Goal
from oncourse.records.subgoal import Subgoal

_SEARCH_CHECKED = "Its search was checked before. Rule on whether it fits the goal as it is now."


def narrows(old: Goal, new: Goal) -> bool:
    """Whether work that fitted `old` might not fit `new`.

    More criteria rule nothing out, nor do fewer constraints or exclusions. One letter of the
    background can, as in "county" for "country".
    """
    return not (
        old.objective.split() == new.objective.split()
        and old.background.split() == new.background.split()
        and set(old.criteria) <= set(new.criteria)
        and set(new.constraints) <= set(old.constraints)
        and set(new.out_of_scope) <= set(old.out_of_scope)
    )


async def unfit(
    rule: Rule, name: str, plan: PlanState, goal: Goal, findings: Sequence[Accepted]
) -> dict[str, Rejected]:
    """Those of `findings`, oldest first, that `goal` refuses or that cite a withdrawn one."""
    fresh = {each.id: each for each in findings}
    cases = [
        Case(
            kind="finding",
            goal=goal,
            subgoal=_spec(plan, finding.subgoal),
            text=stated(finding),
            evidence=[_shown(item, fresh, plan) for item in finding.evidence],
            note=SUPPORT_CHECKED,
        )
        for finding in findings
    ]
    refused: dict[str, Rejected] = {}
    for finding, verdict in zip(findings, await rule(name, cases), strict=True):
        cited = (item for item in finding.evidence if isinstance(item, str))
        if gone := next((i for i in cited if i in refused or i in plan.withdrawn), None):
            verdict = Verdict(False, "no_evidence", f"it rests on {gone}, which was withdrawn")
        if not verdict.ok:
            refused[finding.id] = Rejected(
                claim=stated(finding),
                reason=verdict.reason or "off_goal",
                why=verdict.why,
                subgoal=finding.subgoal,
                kind="withdrawn",
                evidence=[
                    item if isinstance(item, str) else Quote(text=item.text, uri=item.uri)
                    for item in finding.evidence
                ],
            )
    return refused


async def unfit_gaps(
    rule: Rule, name: str, plan: PlanState, goal: Goal, gaps: Mapping[str, str]
) -> dict[str, Rejected]:
    """Those of `gaps`, each given with its subgoal's id, that `goal` refuses."""
    cases = [gap_case(goal, _spec(plan, each), gap, _SEARCH_CHECKED) for gap, each in gaps.items()]
    if plan.setup.listed_judge:
        # A scripted verdict list has no entries for gaps, and unjudged text cannot be kept.
        verdicts = [Verdict(False, why="the goal changed")] * len(cases)
    else:
        verdicts = await rule(name, cases)
    return {
        gap: Rejected(
            claim=gap,
            reason=verdict.reason or "off_goal",
            why=verdict.why,
            subgoal=subgoal,
            kind="withdrawn",
        )
        for (gap, subgoal), verdict in zip(gaps.items(), verdicts, strict=True)
        if not verdict.ok
    }


def _spec(plan: PlanState, subgoal: str) -> Subgoal:
    # The criteria may have been renumbered, so the subgoal is judged against all of them.
    return plan.entries[subgoal].spec.model_copy(update={"serves": None})


def _shown(item: Citation | str, fresh: Mapping[str, Accepted], plan: PlanState) -> Evidence:
    if isinstance(item, str):
        return Evidence.of(fresh.get(item) or plan.findings.get(item) or plan.withdrawn[item])
    about = item.model_dump(include={"uri", "title", "header", "call"})
    return Evidence(text=item.cells_apart, context=item.cells_apart, **about)
