"""Merges two edits that were made from the same version of a goal."""

from typing import Any

from oncourse.records.errors import InputError
from oncourse.records.goal import Goal


def merged(base: Goal, mine: Goal, theirs: Goal) -> Goal:
    """`mine`, with what `theirs` changed in `base`. Limits are left, as edits of them add up."""
    changes: dict[str, Any] = {}
    for name in Goal.model_fields:
        old, own, other = (getattr(goal, name) for goal in (base, mine, theirs))
        if name == "budget" or other in (old, own):
            continue
        if own == old:
            changes[name] = other
        elif isinstance(own, list):
            kept = [item for item in other if item in own or item not in old]
            changes[name] = kept + [item for item in own if item not in old and item not in other]
        else:
            raise InputError(
                f"This file changes `{name}`, and so did a later edit that it does not show. Keep "
                "a copy of your text, and delete the file: it is written again with that edit."
            )
    return Goal.parse(mine.model_copy(update=changes).markdown) if changes else mine
