"""Describes drift for the planner, the report and the re-entry brief.

It uses only reason codes, never the refused text.
"""

from collections import Counter
from collections.abc import Iterator
from datetime import UTC

from oncourse.ledger.drift import RETHINK_AFTER
from oncourse.ledger.plan_state import PlanState
from oncourse.text.bounded import count, line


def streak(plan: PlanState) -> str:
    """A sentence on the current streak of refusals, if it is long enough to matter."""
    drift = plan.drift
    if drift.streak < RETHINK_AFTER:
        return ""
    return (
        f"The gate has refused all the work of {drift.streak:,} attempts in a row "
        f"({_reasons(drift.streak_reasons)})."
    )


def drift_lines(plan: PlanState) -> Iterator[str]:
    """Refusals by reason over time, then neglected criteria. Nothing for a run with neither."""
    periods = plan.drift.periods
    for period in periods if any(period.refused for period in periods) else ():
        said = f"kept {count(period.kept, 'finding')}, refused {period.refused.total():,}"
        said += f" ({_reasons(period.refused)})" if period.refused else ""
        if len(periods) == 1:
            yield f"In {count(period.last, 'attempt')} the gate {said}."
        else:
            span = " to ".join(f"{n:,}" for n in dict.fromkeys((period.first, period.last)))
            noun = "Attempt" if period.first == period.last else "Attempts"
            yield f"{noun} {span}, from {period.start.astimezone(UTC):%Y-%m-%d %H:%M} UTC: {said}."
    if told := streak(plan):
        yield told
    met = {each.criterion for each in plan.assessment if each.met}
    for number, (name, text) in enumerate(zip(plan.criteria, plan.goal.criteria, strict=True), 1):
        if name not in met and (idle := plan.drift.neglect(name)):
            which = f"criterion {number}: {line(text, 120)}"
            yield f"No accepted work in the last {idle:,} attempts for {which}"


def _reasons(reasons: Counter[str]) -> str:
    ranked = sorted(reasons.items(), key=lambda pair: (-pair[1], pair[0]))
    return ", ".join(f"{number:,} {reason}" for reason, number in ranked)
