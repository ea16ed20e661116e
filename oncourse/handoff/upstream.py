"""Gathers the accepted work that a subgoal builds on, once for all the children of an `each`."""

from dataclasses import dataclass
from weakref import WeakKeyDictionary

from oncourse.handoff.inheritance import inherited
from oncourse.ledger.plan_state import PlanState
from oncourse.ledger.subgoal_record import SubgoalRecord
from oncourse.records.artifact import Accepted


@dataclass(frozen=True)
class Upstream:
    """Accepted findings, and stored files by name."""

    findings: list[Accepted]
    files: dict[str, str]


_latest: WeakKeyDictionary[PlanState, tuple[object, Upstream]] = WeakKeyDictionary()


def upstream(plan: PlanState, entry: SubgoalRecord) -> Upstream:
    """The work of the subgoals in `after`. It is shared, so do not change it."""
    if not entry.spec.after:
        return Upstream([], {})
    # Those subgoals are done, so only a withdrawal can change their work.
    key = entry.spec.after, len(plan.withdrawn)
    if plan not in _latest or _latest[plan][0] != key:
        _latest[plan] = key, _gathered(plan, entry)
    return _latest[plan][1]


def _gathered(plan: PlanState, entry: SubgoalRecord) -> Upstream:
    needed = [plan.entries[name] for name in dict.fromkeys(entry.spec.after)]
    findings = [finding for each in needed for finding in plan.findings_of(each)]
    return Upstream(findings, inherited(plan, entry))
