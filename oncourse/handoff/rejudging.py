"""Judging earlier work again, under a new version of the goal."""

from collections.abc import Mapping, Sequence

from oncourse.ledger.plan_state import PlanState
from oncourse.records.artifact import Accepted, Citation, Quote, Rejected, stated
from oncourse.records.case import SUPPORT_CHECKED, Case, Evidence, Rule, Verdict
from oncourse.records.goal import Goal


def narrows(old: Goal, new: Goal) -> bool:
    """Whether work that fitted `old` might not fit `new`. More criteria alone rule nothing out."""
    same = ("objective", "background", "constraints", "out_of_scope")
    changed = any(getattr(old, name) != getattr(new, name) for name in same)
    return changed or not set(old.criteria) <= set(new.criteria)


async def unfit(
    rule: Rule, name: str, plan: PlanState, goal: Goal, findings: Sequence[Accepted]
) -> dict[str, Rejected]:
    """Those of `findings`, oldest first, that `goal` refuses or that rest on one that is gone."""
    fresh = {each.id: each for each in findings}
    cases = [
        Case(
            kind="finding",
            goal=goal,
            # Its criteria may be numbered otherwise now, so it is held to all of them.
            subgoal=plan.entries[finding.subgoal].spec.model_copy(update={"serves": None}),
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


def _shown(item: Citation | str, fresh: Mapping[str, Accepted], plan: PlanState) -> Evidence:
    if isinstance(item, str):
        return Evidence.of(fresh.get(item) or plan.findings.get(item) or plan.withdrawn[item])
    about = item.model_dump(include={"uri", "title", "header", "call"})
    return Evidence(text=item.text, context=item.text, **about)
