"""Validates a plan before any of it is applied."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter

from oncourse.ledger.plan_state import FINISHED, child_of
from oncourse.ledger.subgoal_record import SubgoalRecord
from oncourse.records.artifact import MAX_TEXT
from oncourse.records.subgoal import Plan, Subgoal
from oncourse.text.shell_words import can_fill

MAX_SUBGOALS = 100_000


def unseen(plan: Plan, entries: Mapping[str, SubgoalRecord]) -> list[Subgoal]:
    """The plan's subgoals, less exact repeats."""
    new: dict[str, list[Subgoal]] = {}
    for subgoal in plan.add:
        known = entries.get(subgoal.id)
        if not (known and known.spec == subgoal) and subgoal not in new.get(subgoal.id, ()):
            new.setdefault(subgoal.id, []).append(subgoal)
    return [subgoal for same_id in new.values() for subgoal in same_id]


def overlong(subgoal: Subgoal, items: Sequence[str]) -> Iterator[str]:
    """The problem, if an item would take its child past the limit of a task."""
    # An item that is too long even alone is cut first, since a task may repeat it many times.
    child = child_of(subgoal, 1, max(items, key=len, default="")[: MAX_TEXT + 1])
    if max(len(child.task), len(child.done_when)) > MAX_TEXT:
        yield (
            f"an item of {subgoal.id} makes a task of over {MAX_TEXT:,} characters; "
            "put the text in a source, and give its name as the item"
        )


def unfillable(subgoal: Subgoal) -> Iterator[str]:
    """The problem, if an item could be taken for code in its `verify`."""
    if subgoal.each and subgoal.verify and not can_fill(subgoal.verify):
        yield (
            f"{{item}} cannot be quoted safely in the `verify` of {subgoal.id}, which has a "
            "backtick, a here-document or the like; put that in a script, and pass it {item}"
        )


def problems(
    new: Sequence[Subgoal],
    cancel: Sequence[str],
    entries: Mapping[str, SubgoalRecord],
    criteria: int,
    executors: Collection[str],
) -> Iterator[str]:
    """Each reason that these changes cannot be made."""
    ids: set[str] = set()
    for subgoal in new:
        name = subgoal.id
        if name in ids or name in entries:
            yield f"the id {name} is taken by a different subgoal; choose a new id"
        if "[" in name or not name.isprintable():
            yield f"the id {name!r} has a bracket or a control character; choose a plain id"
        ids.add(name)
        if subgoal.executor not in executors:
            yield (
                f"{name} names the unknown executor {subgoal.executor}; "
                f"use one of {', '.join(executors)}"
            )
        if subgoal.each == []:
            yield f"{name} has no items; give `each` at least one"
        if isinstance(subgoal.each, list):
            yield from overlong(subgoal, subgoal.each)
        yield from unfillable(subgoal)
        serves = subgoal.serves
        if serves is not None and not (serves and all(1 <= n <= criteria for n in serves)):
            yield f"{name} serves no criterion; `serves` takes numbers from 1 to {criteria}"
    for subgoal in new:
        for needed in subgoal.after:
            if needed not in ids and needed not in entries:
                yield f"{subgoal.id} comes after the unknown subgoal {needed}"
            elif needed in entries and entries[needed].status in FINISHED[1:]:
                yield f"{subgoal.id} comes after {needed}, which is {entries[needed].status}"
    for name in cancel:
        if name not in ids and name not in entries:
            yield f"there is no subgoal {name} to cancel"
    try:
        TopologicalSorter({subgoal.id: subgoal.after for subgoal in new}).prepare()
    except CycleError as error:
        yield f"these subgoals wait for each other in a cycle: {' → '.join(error.args[1])}"
