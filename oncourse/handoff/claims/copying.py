"""Checks that a claim is copied whole, in a language whose negations code cannot read."""

import re

from oncourse.handoff.claims.claim_checks import needs_support
from oncourse.handoff.claims.statement import Statement, statements
from oncourse.records.case import Case, Verdict, is_uncited
from oncourse.text.bounded import line
from oncourse.text.language import ENGLISH, language_of
from oncourse.text.passages import SENTENCE_END, sentences
from oncourse.text.quotes import find

_NEAR = 40
# What a copy may start after, and end before. "Sie riss" is no copy of "Sie riss nicht."
_OPENS = re.compile(
    r"""(?:\A|[.!?。।؟:|\t\f]|\n[ \t]*\n|(?P<line>\n))[\s"'“„«「»”)*_#>•-]*(?:\d{1,2}[.)]\s+)?\Z"""
)
_CLOSES = re.compile(r"""[ "'”“»」*_]*(?:\Z|[.!?。।؟|\t\f]|\n[ \t]*\n|(?P<line>\n))""")
_FIELD = re.compile(r"[^\n:]{1,40}: ")


def uncopied(case: Case) -> Verdict | None:
    """Refuse a claim in another language than English, unless it copies its evidence."""
    if not needs_support(case) or (is_uncited(case) and not SENTENCE_END.search(case.text)):
        return None
    for statement in statements(case):
        if statement.said and not statement.is_cell and _is_foreign(statement):
            if _is_copied(statement):
                continue
            why = (
                f"“{line(statement.text, 80)}” is not a whole sentence of its evidence. Only a "
                "model can judge other wording in this language, so copy the sentence."
            )
            return Verdict(False, "unsupported", why)
    return None


def _is_foreign(statement: Statement) -> bool:
    own = language_of(statement.text)
    if statement.evidence.language != ENGLISH:
        return (statement.evidence.language or own) not in ("", ENGLISH)
    # A few English words, mostly names, are easily taken for another language.
    return not statement.text.isascii() and own not in ("", ENGLISH)


def _is_copied(statement: Statement) -> bool:
    evidence = statement.evidence
    if statement.is_whole_sentence:
        return True
    for text in (evidence.context, evidence.quotes):
        if span := find(statement.text.rstrip(".。"), text):
            start, end = span
            opens = _OPENS.search(text[max(start - _NEAR, 0) : start])
            closes = SENTENCE_END.search(text[start:end]) or _CLOSES.match(text, end)
            if not (opens and closes):
                return False
            # The end of a line ends a row or a list's item, but not a sentence that is wrapped.
            return not (opens["line"] or closes.lastgroup) or not _is_wrapped(text, start, end)
    return False


def _is_wrapped(text: str, start: int, end: int) -> bool:
    """Whether this span is only some of a sentence of prose, and not lines that stand alone."""
    first, last = next((a, b) for a, b in sentences(text) if start < b)
    rest = f"{text[first:start]} {text[end:last]}"
    is_prose = SENTENCE_END.search(text[first:last]) and not _FIELD.match(text, start)
    return bool(is_prose) and any(map(str.isalpha, rest))
