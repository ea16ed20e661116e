"""Keeps each criterion's id from one version of the goal to the next."""

from collections.abc import Sequence
from difflib import SequenceMatcher
from itertools import count


def carried_ids(old: Sequence[str], ids: Sequence[int], new: Sequence[str], last: int) -> list[int]:
    """The id of each of `new`: its own if it was only moved or reworded, else one after `last`."""
    free = dict(zip(ids, old, strict=True))
    carried: dict[int, int] = {}
    for place, text in enumerate(new):
        if same := next((name for name, was in free.items() if was == text), None):
            carried[place] = same
            del free[same]
    likeness = [
        (SequenceMatcher(None, was.casefold().split(), text.casefold().split()).ratio(), -p, name)
        for p, text in enumerate(new)
        if p not in carried
        for name, was in free.items()
    ]
    for ratio, place, name in sorted(likeness, reverse=True):
        # A goal's only criterion keeps its id, however it is reworded.
        alike = ratio >= 0.5 or len(old) == len(new) == 1
        if alike and name in free and -place not in carried:
            carried[-place] = name
            del free[name]
    fresh = count(last + 1)
    return [carried.get(place) or next(fresh) for place in range(len(new))]
