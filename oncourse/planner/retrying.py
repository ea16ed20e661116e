"""Chooses what a retry redoes: failed subgoals, and those that were cancelled for want of them."""

from collections.abc import Iterator, Sequence
from graphlib import TopologicalSorter

from oncourse.ledger.plan_state import PlanState
from oncourse.ledger.subgoal_record import SubgoalRecord
from oncourse.planner.assessment import gaps
from oncourse.records.errors import InputError
from oncourse.records.events import Reopened
from oncourse.records.subgoal import Subgoal
from oncourse.text.bounded import line

# The rest of a subgoal is its place in the plan, which finished work has relied on.
_EDITABLE = ("task", "done_when", "verify", "executor")


def open_failures(plan: PlanState) -> list[SubgoalRecord]:
    """The failed subgoals that still leave a gap. Of several tries at one task, only the last."""
    if not plan.failed:
        return []
    runnable = [entry for entry in plan.entries.values() if not entry.children]
    lost = {
        entry
        for criterion in plan.criteria
        for entry in gaps([each for each in runnable if each.serves(criterion)])
    }
    failed = [entry for entry in runnable if entry in lost and entry.status == "failed"]
    last = {entry.spec.task: entry.number for entry in failed}
    return [entry for entry in failed if last[entry.spec.task] < (entry.lost_at or 0)]


def reopening(plan: PlanState, names: Sequence[str] | None, fixed: Sequence[Subgoal]) -> Reopened:
    """The event that starts a retry of `names`, or of all. `fixed` is the agent's list, if any."""
    if names is None:
        failed = open_failures(plan)
    else:
        failed = [each for name in names for each in _failures_of(plan, name)]
    if not failed:
        raise InputError(_nothing_to_retry(plan, names))
    chosen = _with_dependants(plan, failed)
    ids = [name for name in plan.entries if name in chosen]
    return Reopened(subgoals=ids, edited=list(_edited(plan, chosen, fixed)))


def built_on_less(plan: PlanState, reopened: Reopened) -> list[str]:
    """The done subgoals that came after an `each` which now gets more items."""
    ids = set(reopened.subgoals)
    return [
        entry.id
        for entry in plan.entries.values()
        if entry.status == "done" and not entry.parent and ids.intersection(entry.spec.after)
    ]


def _failures_of(plan: PlanState, name: str) -> list[SubgoalRecord]:
    if not (isinstance(name, str) and (entry := plan.entries.get(name))):
        raise InputError(f"The run has no subgoal {line(repr(name), 200)}. {_failed_ids(plan)}")
    if failed := [each for each in entry.children or [entry] if each.status == "failed"]:
        return failed
    why = f" ({entry.why})" if entry.why else ""
    raise InputError(f"{name} did not fail: it is {entry.status}{why}. {_failed_ids(plan)}")


def _failed_ids(plan: PlanState) -> str:
    ids = ", ".join(entry.id for entry in plan.failed if not entry.children)
    return f"These failed: {line(ids, 300)}." if ids else "No subgoal failed."


def _nothing_to_retry(plan: PlanState, names: Sequence[str] | None) -> str:
    if not plan.failed:
        return "No subgoal failed, so there is nothing to retry. To redo accepted work, fork."
    if names is not None:
        return f"No subgoal was named. {_failed_ids(plan)}"
    return (
        "Later work, or a change of the goal, made up for each failure. Name a subgoal to retry "
        f"it anyway. {_failed_ids(plan)}"
    )


def _with_dependants(plan: PlanState, failed: Sequence[SubgoalRecord]) -> set[str]:
    """Their ids, their parents', and those of the cancelled subgoals that could then run."""
    chosen = {each.id for entry in failed for each in (entry, entry.parent) if each}
    order = {entry.id: entry.spec.after for entry in plan.entries.values() if not entry.parent}
    for entry in map(plan.entries.__getitem__, TopologicalSorter(order).static_order()):
        lost = {n for n in entry.spec.after if plan.entries[n].status in ("failed", "cancelled")}
        fell = [
            each.id
            for each in entry.children or [entry]
            if each.status == "cancelled" and each.lost_at is not None
        ]
        if fell and lost and lost <= chosen:
            chosen.update([entry.id, *fell])
    return chosen


def _edited(plan: PlanState, chosen: set[str], fixed: Sequence[Subgoal]) -> Iterator[Subgoal]:
    for given in fixed:
        if given.id in chosen:
            old = plan.entries[given.id].spec
            new = old.model_copy(update={name: getattr(given, name) for name in _EDITABLE})
            if new != old:
                yield new
