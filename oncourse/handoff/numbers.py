"""The second check: a claim's numbers are its evidence's numbers."""

import re
import unicodedata
from collections.abc import Iterator
from decimal import Decimal
from typing import NamedTuple

from oncourse.records.case import Case

_NUMBER = re.compile(
    r"(?<![\d.])(\d{1,3}(?:,\d{3})+(?!\d)|\d+)(\.\d+)?(?:\s?(thousand|million|billion|trillion))?"
    r"(?=(?:\s?([^\W\d]+|%|°))?)",
    re.IGNORECASE,
)
_SCALES = {"thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12}
_WORDS = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen twenty"
)
_SPELT = {word: Decimal(value) for value, word in enumerate(_WORDS.split())}
_JOINING = {"and", "or", "in", "is", "to", "of", "the", "a", "as", "at", "by", "for", "was", "on"}
_LIST_MARK = re.compile(r"(?m)^\s*\(?\d{1,2}[.)]\s")


class Number(NamedTuple):
    written: str
    value: Decimal
    unit: str


class Doubt(NamedTuple):
    """A number with no source. If the quote has another in its place, it is `altered`."""

    why: str
    altered: bool


def doubt(case: Case) -> Doubt | None:
    """The first number of a claim that its evidence does not bear out."""
    claimed = list(_numbers(_LIST_MARK.sub("", case.text)))
    if not claimed:
        return None
    quotes = "\n".join(item.text for item in case.evidence)
    quoted = list(_numbers(quotes))
    around = [part for item in case.evidence for part in (item.context, item.title, item.uri)]
    if case.subgoal:
        around += [case.subgoal.task, case.subgoal.id]
    around += [case.goal.objective, *case.goal.done_when]
    exact, nearby = _values(quotes), _values("\n".join(around))
    kept = {number.value for number in claimed}
    found: Doubt | None = None
    for number in claimed:
        if number.value in exact:
            continue
        for other in quoted:
            if number.unit and other.unit == number.unit and other.value not in kept:
                why = f"the claim has {number.written} where the quote has {other.written}"
                return Doubt(why, altered=True)
        if number.value not in nearby:
            found = found or Doubt(f"{number.written} is not in the evidence", altered=False)
    return found


def _numbers(text: str) -> Iterator[Number]:
    for match in _NUMBER.finditer(unicodedata.normalize("NFKC", text)):
        whole, fraction, scale, unit = (part or "" for part in match.groups())
        value = Decimal(whole.replace(",", "") + fraction) * _SCALES.get(scale.lower(), 1)
        yield Number(match.group(), value, "" if unit.lower() in _JOINING else unit.lower())


def _values(text: str) -> set[Decimal]:
    spelt = {_SPELT[word] for word in re.findall(r"[a-z]+", text.lower()) if word in _SPELT}
    return spelt | {number.value for number in _numbers(text)}
