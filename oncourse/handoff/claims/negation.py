"""Checks that a claim negates what its evidence negates, and nothing else."""

import re
from collections.abc import Iterator

from oncourse.handoff.claims.statement import Doubt, Grade, Statement
from oncourse.text.bounded import line
from oncourse.text.words import words

_NEGATION = re.compile(
    r"\b(?:not(?! (?:only|just|until)\b)|no(?![.-]| \d)|never|cannot|neither|nor|without"
    r"|none(?= of\b)|\w{1,9}n['’]t|не|nicht|kein\w{0,2}|pas)\b|没有|不",
    re.IGNORECASE,
)
# These negate too, but so loosely that they only count as matching a "not" in the other text.
_IMPLIED = re.compile(
    r"\b(?:fail|lack|unable|refus|declin|reject|den[iy]|absen|prevent|avoid|stop|ceas|forb|prohib"
    r"|disallow|exclu|rarely|hardly|seldom|instead|rather|except|unlike|false|zero|nothing|nobody"
    r"|non-?|un(?!i|der|til)\w{4}|im(?:possible|mutable)|in(?:valid|compatible|effective|sufficient)"
    r"|\w{3,20}(?:less|-free)\b)",
    re.IGNORECASE,
)
_DENIED_CLAUSE = re.compile(
    r"\b(?:not true|not the case|untrue|false|a myth|no (?:\w+ )?(?:evidence|proof|sign)) that\b",
    re.IGNORECASE,
)
_CONTRAST = re.compile(r"; |\b(?:but|whereas|while)\b")
_PRONOUN = re.compile(r"\s*(?:it|they|he|she|we)\b")
# Embeddings put these pairs close together, so only a list can tell them apart.
_OPPOSED = """
    increase raise rise rose grow grew gain improve extend boost / decrease reduce lower fall fell
    drop decline lose lost loss worsen shorten shrink, accept approve adopt / reject refuse,
    pass succeed / fail, win won / lose lost, add / remove, allow permit / forbid prohibit ban,
    enable / disable, support / oppose, best / worst, highest largest maximum / lowest smallest
    minimum, longest / shortest, safe / unsafe dangerous, stable / unstable, possible / impossible,
    effective / ineffective, true / false, positive / negative
"""
_OPPOSITES = [[set(words(side)) for side in pair.split("/")] for pair in _OPPOSED.split(",")]


def doubts(statement: Statement) -> Iterator[Doubt]:
    if not (closest := statement.closest):
        return
    labels = statement.evidence.label_words
    opposed = [_opposed(statement, sentence) for sentence in closest]
    if all(opposed):
        same = statement.said - opposed[0] <= labels.union(words(closest[0]))
        why = f"the claim says the opposite of “{line(closest[0], 80)}”"
        yield Doubt(Grade.SWAPPED if same else Grade.UNFOUND, why)
    said = _affirmed(statement.text)
    parts = [part for sentence in closest for part in _sides(said, sentence) or [sentence]]
    flipped = [_flipped(statement.text, part) for part in parts]
    if not all(flipped) and not (flipped := _moved(statement)):
        return
    # A "not" added to the evidence's words is an alteration. Among new words, it may be reasoning.
    same = all(said <= labels.union(words(sentence)) for sentence in closest)
    why = f"the claim and its evidence differ by a negation, at “{flipped[0]}”"
    yield Doubt(Grade.ALTERED if same else Grade.UNFOUND, why)


def _affirmed(text: str) -> set[str]:
    return set(words(_NEGATION.sub(" ", text)))


def _sides(said: set[str], sentence: str) -> list[str]:
    """The clauses of a contrast that have all these words. "But it" inherits the subject."""
    first, *rest = _CONTRAST.split(sentence)
    subject = words(_NEGATION.split(first)[0]) if denies(first) else []
    sides = [first] if said.issubset(words(first)) else []
    for side in rest:
        if said.issubset(words(side) + (subject if _PRONOUN.match(side) else [])):
            sides.append(side)
    return sides


def _moved(statement: Statement) -> list[str]:
    """Negations moved to the other clause of a contrast, which a count of negations would miss."""
    ours = _CONTRAST.split(statement.text)
    for side in ours if len(ours) > 1 else ():
        said = _affirmed(side)
        theirs = [
            each
            for sentence in statement.closest
            if _CONTRAST.search(sentence)
            for each in _sides(said, sentence)
        ]
        if len(said) > 1 and theirs and all(flipped := [_flipped(side, each) for each in theirs]):
            return flipped
    return []


def _opposed(statement: Statement, sentence: str) -> set[str]:
    """The statement's words whose opposite the sentence has instead."""
    said, stated = statement.said, statement.evidence.words_of[sentence]
    if len(said & stated) < 2:
        return set()
    for pair in _OPPOSITES:
        for ours, theirs in (pair, pair[::-1]):
            if said & ours and stated & theirs and not (said & theirs or stated & ours):
                return set() if denies(statement.text) or denies(sentence) else said & ours
    return set()


def denies(text: str) -> bool:
    return bool(_NEGATION.search(text))


def _flipped(one: str, other: str) -> str:
    """The phrase in either sentence that negates something that the other only affirms."""
    clause = _DENIED_CLAUSE.search(other)
    if clause and not (_NEGATION.search(one) or _IMPLIED.search(one)):
        said = set(words(one))
        if said.intersection(words(other[clause.end() :])) > said.intersection(
            words(other[: clause.start()])
        ):
            return clause[0]
    if not (excess := len(_NEGATION.findall(one)) - len(_NEGATION.findall(other))):
        return ""
    fewer, more = (other, one) if excess > 0 else (one, other)
    implied = [{word.casefold() for word in _IMPLIED.findall(text)} for text in (fewer, more)]
    if implied[0] - implied[1]:
        return ""
    uses, stated, denials = words(fewer), words(more), _denials(more)
    for word, (count, phrase) in denials.items():
        affirmed = uses.count(word) > _denials(fewer).get(word, (0, ""))[0]
        # "Alumina did not crack and zirconia cracked" supports a claim that one of them did.
        if affirmed and not (more is other and stated.count(word) > count):
            return phrase
    return ""


def _denials(sentence: str) -> dict[str, tuple[int, str]]:
    """Each word that follows a negation: how often, and the phrase."""
    found: dict[str, tuple[int, str]] = {}
    for match in _NEGATION.finditer(sentence):
        rest = re.split(r"[,;:] |\b(?:but|and)\b", sentence[match.end() : match.end() + 80])[0]
        for word in words(rest)[:1]:
            phrase = " ".join([match[0], *rest.split()[:2]]).rstrip(".")
            found[word] = found.get(word, (0, ""))[0] + 1, phrase
    return found
