"""Checks each sentence of a claim against its evidence, by code and with no model."""

import re
from collections.abc import Iterator

from oncourse.handoff.claims import names, negation
from oncourse.handoff.claims.languages import language_for
from oncourse.handoff.claims.numbers import Figures
from oncourse.handoff.claims.statement import Doubt, Grade, Statement, share, statements
from oncourse.records.case import SUPPORT_CHECKED, Case
from oncourse.text.bounded import line
from oncourse.text.figures import without_figures
from oncourse.text.questions import echoes
from oncourse.text.stemming import in_language
from oncourse.text.words import words

_SAME_WORDS = 0.5
_CLAUSE = re.compile(r"[;,:] | (?:and|but|so|because|which) ")


def needs_support(case: Case) -> bool:
    return case.kind in ("finding", "sentence") and case.note != SUPPORT_CHECKED


def doubts(case: Case) -> list[Doubt]:
    """What code cannot verify in a finding or a sentence of the report, most serious first."""
    if not needs_support(case):
        return []
    with in_language(language_for(case)):
        return sorted(dict.fromkeys(_doubts(case)), key=lambda doubt: -doubt.grade)


def _doubts(case: Case) -> Iterator[Doubt]:
    figures = None
    for statement in statements(case):
        if statement.said and statement.is_whole_sentence:
            continue
        if _only_asks(statement, case):
            yield Doubt(Grade.UNFOUND, "it repeats the question, and gives no answer")
        figures = figures or Figures(statement.evidence, statement.claim)
        gravest = Grade.UNFOUND if statement.builds_on else Grade.ALTERED
        for check in (figures.doubts, names.doubts, negation.doubts):
            yield from (Doubt(min(grade, gravest), why) for grade, why in check(statement))
        if part := unworded(statement, statement.evidence.known, _SAME_WORDS):
            yield Doubt(Grade.REWORDED, f"the words of “{line(part, 80)}” are not the evidence's")


def _only_asks(statement: Statement, case: Case) -> bool:
    evidence = statement.evidence
    if statement.text.endswith("?"):
        return statement.said <= evidence.asked_words
    return any(echoes(question, case.text) for question in evidence.asked.splitlines())


def unworded(statement: Statement, known: set[str], least: float) -> str:
    """The part of a statement with under the share `least` of its words in `known`, or ""."""
    if statement.said <= known:
        return ""
    # Its figures have a check of their own.
    wording, known = without_figures(statement.text), known | {"0"}
    if len(said := set(words(wording))) > 1 and share(said, known) < least:
        return statement.text
    # A long quotation must not let an unsupported addition pass with it.
    for sentence in statement.closest:
        quoted = without_figures(sentence).rstrip(".!? ")
        added = wording[len(quoted) :] if wording.startswith(quoted) else ""
        if len(own := set(words(added))) > 2 and share(own, known) < least:
            return added.strip(" .,;:")
    clauses = _CLAUSE.split(wording)
    for clause in clauses if len(clauses) > 1 else ():
        if len(own := set(words(clause))) > 1 and own.isdisjoint(known):
            return clause.strip(" .")
    return ""
