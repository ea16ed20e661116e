"""How far a run met its goal, in a few words that claim no more than its roles can know."""

from collections.abc import Sequence

from oncourse.ledger.plan_state import PlanState
from oncourse.records.result import Assessment
from oncourse.text.bounded import count


def only_finds_passages(plan: PlanState) -> bool:
    """Whether no role of the run could tell an answer from a passage on the same subject."""
    roles = plan.setup.roles
    return roles.get("executor") == "offline" and roles.get("judge") in ("offline", "embedding")


def tally(plan: PlanState, assessment: Sequence[Assessment]) -> str:
    """Such as "2 of 3 criteria met"."""
    total, met = len(assessment) or len(plan.criteria), sum(each.met for each in assessment)
    if only_finds_passages(plan):
        return f"passages were found that closely match {met} of {count(total, 'question')}"
    return f"{met} of {total} {'criterion' if total == 1 else 'criteria'} met"
