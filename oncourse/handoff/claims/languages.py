"""The language of each part of a case, and that part with its numbers as English writes them."""

import re
import unicodedata
from collections.abc import Sequence

from oncourse.records.case import Case, Evidence
from oncourse.text.csv_text import CSV_ENDINGS
from oncourse.text.language import ENGLISH, language_of
from oncourse.text.number_formats import DECIMAL_COMMA, WITH_COMMAS, as_english, decimal_marks
from oncourse.text.raised_marks import powers_written_out, with_carets, without_notes
from oncourse.text.table_context import table_header_in

_BY_PROGRAMS = (".xlsx", ".xlsm", ".json", ".jsonl", ".ipynb", ".yaml", ".yml", ".toml")
_LABEL = re.compile(r"\A[^\n:]{1,60}: ")


def language_for(case: Case) -> str:
    """The language to compare a case's words in: its goal's, or failing that its evidence's."""
    asked = "\n".join([case.goal.objective, *case.goal.done_when])
    return language_of(asked) or language_of_all(case.evidence)


def language_of_all(evidence: Sequence[Evidence]) -> str:
    return language_of("\n".join(item.context or item.text for item in evidence))


def with_english_numbers(item: Evidence) -> Evidence:
    """A quote is in the language of the text around it. A finding's claim may be in another."""
    context = _in_english(item.context, _number_language(item))
    return item.model_copy(update={"text": as_claimed(item.text, [item]), "context": context})


def as_claimed(text: str, evidence: Sequence[Evidence]) -> str:
    """A claim or a cell, with its numbers as English writes them.

    Copied words, and those too few to tell by, are in the language of their evidence.
    """
    if text.isascii() and not any(map(str.isdigit, text)):
        return text
    said = " ".join(_LABEL.sub("", text).split())
    for item in evidence:
        if said in " ".join((item.context or item.text).split()):
            return _in_english(text, _number_language(item))
    return _in_english(text, language_of(said) or language_of_all(evidence))


def _number_language(item: Evidence) -> str:
    """A program writes numbers with a decimal point, whatever the language of its words."""
    text, name = item.context or item.text, item.uri.lower()
    if item.call or name.endswith(_BY_PROGRAMS):
        return ENGLISH
    header = table_header_in(item.header)
    if header or name.endswith(CSV_ENDINGS):
        return _table_language(text, header, name.endswith(".csv"))
    return language_of(text)


def _table_language(rows: str, header: str, is_csv: bool) -> str:
    """Rows have few words to tell by, so other cells show how 1,250 is meant."""
    language = language_of(f"{header}\n{rows}")
    marks = decimal_marks(rows)
    if marks == {","}:
        return language if language in DECIMAL_COMMA else WITH_COMMAS
    if marks == {"."} or (is_csv and ";" not in rows and '"' not in rows):
        return ENGLISH
    # Programs part cells with semicolons where the comma is taken.
    return language or (WITH_COMMAS if is_csv and ";" in rows else "")


def _in_english(text: str, language: str) -> str:
    # Normalising makes a full-width digit plain, and a narrow space between thousands a space.
    plain = unicodedata.normalize("NFKC", with_carets(without_notes(text)))
    return powers_written_out(as_english(plain, language))
