"""Checks that the names in a claim are in its evidence, and have not been swapped."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher

import regex

from oncourse.handoff.claims.statement import Doubt, Grade, Statement
from oncourse.text.figures import without_dates
from oncourse.text.words import words

_NAME = regex.compile(r"(?<![\w'’])\p{Lu}[\w'’]*(?:(?:\.? |-|\.)\p{Lu}[\w'’]*)*")
_OPENS = re.compile(r"""(?:^|[:;|—–]|\s-)[\s"'“‘(\[*_#>•-]*$""")
_TOKEN = re.compile(r"\w+")
_ARTICLES = frozenset(["the", "a", "an", "this", "that", "its", "their", "these"])
# Aligning is quadratic, and no sentence of prose is longer.
_ALIGNED = 300
_SLOT = 6


def names(text: str) -> list[str]:
    """Runs of capitalised words. One that only opens a sentence or a clause is not counted."""
    text = without_dates(text)
    found = []
    for match in _NAME.finditer(text):
        name, before = match[0], text[max(match.start() - 20, 0) : match.start()]
        if _OPENS.search(before) and _TOKEN.findall(name)[0].istitle():
            name = name.partition(" ")[2]
        if len(name) > 1 and words(name):
            found.append(name)
    return found


def doubts(statement: Statement) -> Iterator[Doubt]:
    swaps = [_swap(statement, sentence) for sentence in statement.closest]
    if swaps and all(swaps):
        yield min(filter(None, swaps))
    for name in names(statement.text) if statement.said - statement.evidence.known else ():
        if not _is_known(name, statement):
            yield Doubt(Grade.UNFOUND, f"the name {name} is not in the evidence")


def _is_known(name: str, statement: Statement) -> bool:
    """Whether the evidence has the name, or a form of it.

    A surname matches the whole name, "Swedish" matches "Sweden", and "UK" matches its words.
    """
    parts = [word for word in words(name) if len(word) > 1]
    found = [statement.knows(p) or is_akin(p, statement.evidence.known) for p in parts]
    if not parts or 2 * sum(found) >= len(parts):
        return True
    return _abbreviates(name, statement.evidence.text)


def is_akin(word: str, known: set[str]) -> bool:
    """Whether a known word differs from it only in its ending."""
    return len(word) > 4 and any(
        other.startswith(word[: max(4, min(len(word), len(other)) - 2)]) for other in known
    )


def _abbreviates(name: str, text: str) -> bool:
    """Whether the name is the initials of words in `text`, or they are its initials."""
    capitals = [char for char in name if char.isupper()]
    if not 2 <= len(capitals) <= 8:
        return False
    joint = r"\w*[ .-]+(?:(?:of|and|for|the) ){0,2}" if name.isupper() else r"\.?"
    flags = re.IGNORECASE if name.isupper() and len(capitals) > 2 else 0
    return bool(re.search(rf"\b{joint.join(capitals)}", text, flags))


def _swap(statement: Statement, sentence: str) -> Doubt | None:
    """A doubt if the statement is `sentence` with a name or a number replaced."""
    has = statement.evidence.labelled(sentence)
    new = {word for word in statement.said - has if not word[0].isdigit()}
    if not new or len(statement.said) - len(new) < 2:
        return None
    ours, theirs = _TOKEN.findall(statement.text), _TOKEN.findall(sentence)
    if len(ours) + len(theirs) > 2 * _ALIGNED:
        return None
    one, other = ([token.casefold() for token in each] for each in (ours, theirs))
    steps = SequenceMatcher(None, one, other, autojunk=False).get_opcodes()
    for tag, start, end, its_start, its_end in steps:
        put, taken = ours[start:end], theirs[its_start:its_end]
        # A claim may start or stop part of the way through the sentence.
        if not start:
            taken = taken[-len(put) - 1 :]
        elif end == len(ours):
            taken = taken[: len(put) + 1]
        # Any other change makes it a paraphrase, whose words cannot be aligned.
        only = tag == "replace" and len(put) <= _SLOT and new <= set(words(" ".join(put)))
        if only and (doubt := _replaced(statement, " ".join(put), " ".join(taken), sentence)):
            return doubt
    return None


def _replaced(statement: Statement, put: str, taken: str, sentence: str) -> Doubt | None:
    lost = [token for token in taken.split() if not token.islower() and words(token)]
    gained = set(words(put)).difference(words(sentence))
    if not (gained and lost) or 2 * len(lost) < len(words(taken)) or _abbreviates(put, taken):
        return None
    if any(is_akin(word, set(words(taken))) for word in gained):
        return None
    why = f"the claim has {put} where the quote has {taken}"
    named = gained.intersection(words(" ".join(names(statement.text))))
    if named and not all(token[0].isdigit() for token in lost):
        # "The Company" may well be the name that the source gave earlier.
        referred = taken.split()[0].casefold() in _ARTICLES and named <= statement.evidence.known
        return None if referred else Doubt(Grade.SWAPPED, why)
    # "The coating" may stand for any name, and "three" for "3".
    described = put.split()[0].casefold() in _ARTICLES or any(t[0].isdigit() for t in lost)
    # A verb in place of a name and a verb is only a shorter way to say it.
    described = described or len(lost) < len(words(taken))
    return None if described else Doubt(Grade.UNFOUND, why)
