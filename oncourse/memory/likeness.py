"""Decides by word overlap whether two findings say the same, or one updates the other."""

import re

from oncourse.records.memory import StoredMemory
from oncourse.records.record import canonical, digest
from oncourse.text.cells import spelling
from oncourse.text.figures import MEASURES, YEAR, Number, dates, numbers, without_dates
from oncourse.text.words import words

# With fewer content words a claim, like "Status: Final", means nothing apart from its source.
_SELF_CONTAINED = 4
_PARAPHRASE = 0.6
_EDITED = 0.5
_LABEL = re.compile(r"[^:.]{1,40}: ")
_UNITS = {*MEASURES.values(), "£", "¥"}


def key_of(entry: StoredMemory) -> str:
    """A key that is equal for duplicates, whatever their case, spacing and punctuation."""
    alone = _names_its_subject(entry) and len(set(words(entry.claim))) >= _SELF_CONTAINED
    sources = sorted({quote.link or quote.uri for quote in entry.evidence})
    about = entry.item or ([] if alone and not entry.fields else sources)
    return digest(canonical([about, spelling(entry.claim), _cells(entry)]))


def restates(new: StoredMemory, old: StoredMemory) -> float:
    """Above 0 if `new` paraphrases `old`: it rests on the same sentences and adds no figure."""
    under = {(each.source, each.text) for each in old.grounds}
    if not under.issuperset((each.source, each.text) for each in new.grounds):
        return 0
    if _figures(new) - _figures(old) or _cells(new).items() - _cells(old).items():
        return 0
    # Only the source's own words count, since the rest is the paraphrase.
    known = set(words(" ".join(each.text for each in old.grounds)))
    one, other = (known.intersection(words(each.text)) for each in (new, old))
    shared = len(one & other) / max(min(len(one), len(other)), 1)
    return shared + _dice(one, other) if shared >= _PARAPHRASE else 0


def edits(new: StoredMemory, old: StoredMemory, lost: list[str]) -> float:
    """Above 0 if `new` rests on sentences that replaced the `lost` sentences of `old`."""
    ours = {each.text for each in old.grounds}
    arrived = [each.text for each in new.grounds if each.text not in ours]
    best = max((_alike(one, other) for one in arrived for other in lost), default=0.0)
    # If they still share a sentence, it is the same passage with a part cut or rewritten.
    return best + 0.1 if len(arrived) < len(new.grounds) else best


def refills(new: StoredMemory, old: StoredMemory) -> bool:
    """Whether `new` gives another value for a cell of the same row."""
    before = _cells(old)
    return any(before.get(name, value) != value for name, value in _cells(new).items())


def reconcludes(new: StoredMemory, old: StoredMemory) -> bool:
    """Whether `new` is a conclusion on the same question as `old`."""
    both = new.concludes and old.concludes and new.item == old.item
    return both and _dice(_wording(new.claim), _wording(old.claim)) >= _EDITED


def patterns(entry: StoredMemory) -> set[str]:
    """Its claim with one quantity blanked, for each quantity.

    Two claims that share a pattern differ only in that quantity.
    """
    if entry.fields or not _names_its_subject(entry):
        return set()
    text, days = without_dates(entry.claim), [date.written for date in dates(entry.claim)]
    found = set()
    for number in filter(lambda each: _is_quantity(text, each), numbers(text)):
        rest = text[number.start :].replace(number.written, " ", 1)
        found.add(canonical([entry.item, days, spelling(text[: number.start]), spelling(rest)]))
    return found


def _names_its_subject(entry: StoredMemory) -> bool:
    """Whether the claim names its subject. The excerpt "The cells reached 610 cycles" does not."""
    first, *rest = entry.claim.split() or [""]
    excerpt = " ".join(each.text for each in entry.grounds) == entry.claim
    named = words(first) or any(word[0].isupper() and len(word) > 2 for word in rest)
    labelled = excerpt and _LABEL.match(entry.claim)
    return bool(entry.item or not excerpt or (named and not labelled))


def _is_quantity(text: str, number: Number) -> bool:
    """Whether a number is a quantity ("is 12", "800 cycles") and not a name ("batch 7")."""
    before, after = text[: number.start].split()[-1:], text[number.start :].split()[1:2]
    if number.unit == YEAR or number.spelt or not before:
        return False
    counts = bool(after) and after[0].rstrip(".,;").endswith("s") and bool(words(after[0]))
    return number.unit in _UNITS or not words(before[0]) or (counts and before[0].islower())


def _alike(new: str, old: str) -> float:
    labels = _LABEL.match(new), _LABEL.match(old)
    one, other = words(new), words(old)
    if labels[0] and labels[1] and labels[0][0] == labels[1][0]:
        return 1 + _dice(set(one), set(other))
    # "Titania lasted 430 cycles at 45 °C" is no edit of "Alumina lasted 800 cycles at 45 °C".
    if not (one and other and (one[0] in other or other[0] in one)):
        return 0
    likeness = max(_dice(set(one), set(other)), _dice(_wording(new), _wording(old)))
    return likeness + 0.1 * _dice(set(one), set(other)) if likeness >= _EDITED else 0


def _wording(text: str) -> set[str]:
    return {word for word in words(text) if not word[0].isdigit()}


def _figures(entry: StoredMemory) -> set[object]:
    return {number.value for number in numbers(entry.claim) if number.is_figure}


def _cells(entry: StoredMemory) -> dict[str, str]:
    return {spelling(name): spelling(value) for name, value in entry.fields.items()}


def _dice(one: set[str], other: set[str]) -> float:
    return 2 * len(one & other) / max(len(one) + len(other), 1)
