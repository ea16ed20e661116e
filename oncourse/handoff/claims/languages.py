"""The language of each part of a case, and that part with its numbers as English writes them."""

import re
import unicodedata
from collections.abc import Sequence

from oncourse.records.case import Case, Evidence
from oncourse.text.language import language_of
from oncourse.text.number_formats import as_english

_LABEL = re.compile(r"\A[^\n:]{1,60}: ")


def language_for(case: Case) -> str:
    """The language to compare a case's words in: its goal's, or failing that its evidence's."""
    asked = "\n".join([case.goal.objective, *case.goal.done_when])
    return language_of(asked) or language_of_all(case.evidence)


def language_of_all(evidence: Sequence[Evidence]) -> str:
    return language_of("\n".join(item.context or item.text for item in evidence))


def with_english_numbers(item: Evidence) -> Evidence:
    """A quote is in the language of the text around it. A finding's claim may be in another."""
    context = _in_english(item.context, language_of(item.context))
    return item.model_copy(update={"text": as_claimed(item.text, [item]), "context": context})


def as_claimed(text: str, evidence: Sequence[Evidence]) -> str:
    """A claim or a cell, with its numbers as English writes them.

    Copied words, and those too few to tell by, are in the language of their evidence.
    """
    if text.isascii() and not any(map(str.isdigit, text)):
        return text
    said = " ".join(_LABEL.sub("", text).split())
    for item in evidence:
        source = item.context or item.text
        if said in " ".join(source.split()):
            return _in_english(text, language_of(source))
    return _in_english(text, language_of(said) or language_of_all(evidence))


def _in_english(text: str, language: str) -> str:
    # Normalising makes a full-width digit plain, and a narrow space between thousands a space.
    return as_english(unicodedata.normalize("NFKC", text), language)
