"""Choosing the quotes that bear a statement out, and the sentences of each that do."""

import re
from collections.abc import Iterable, Mapping, Sequence

from oncourse.ledger.plan_state import PlanState
from oncourse.records.artifact import Citation
from oncourse.text.passages import headings, sentences
from oncourse.text.words import words

# With fewer words in common, code cannot tell which sentences matter, and keeps them all.
_LEAST_SHARED = 3
_CANDIDATES = 1_000
_LEVELS = 10
_REFERS_BACK = re.compile(r"(?:It|Its|They|Their|This|These|That|Those|Such)\b")
# Quotes with less than this share of a statement's words translate it, or paraphrase it freely.
_OWN_WORDS = 0.6


def nearest_quotes(plan: PlanState, evidence: Sequence[Citation | str]) -> list[Citation]:
    """The quotes behind this evidence, down to the tenth level of cited findings that has any.

    With no such limit, a chain of findings would be read again from its start for each of them.
    """
    near: set[str] = set()
    level, left = evidence, _LEVELS
    while left and (cited := {item for item in level if isinstance(item, str)} - near):
        near |= cited
        findings = (plan.findings.get(name) or plan.withdrawn[name] for name in cited)
        level = [item for finding in findings for item in finding.evidence]
        left -= not all(isinstance(item, str) for item in level)
    return plan.quotes_under(evidence, near)


def best_quotes(quotes: Sequence[Citation], said: str, most: int) -> list[Citation]:
    """Up to `most` quotes, in their order, that between them have the most of these words."""
    if len(quotes) <= most:
        return list(quotes)
    wanted = set(words(said))
    shared = [wanted.intersection(words(quote.text)) for quote in quotes[:_CANDIDATES]]
    chosen: list[int] = []
    for _ in range(most):
        rest = (n for n in range(len(shared)) if n not in chosen)
        chosen.append(best := max(rest, key=lambda n: (len(shared[n] & wanted), len(shared[n]))))
        wanted -= shared[best]
    return [quotes[n] for n in sorted(chosen)]


def in_own_words(quotes: Iterable[Citation], said: str) -> bool:
    """Whether the quotes have enough of a statement's words to be narrowed by them."""
    wanted = set(words(said))
    shared = wanted.intersection(words(" ".join(quote.text for quote in quotes)))
    return len(shared) >= _OWN_WORDS * len(wanted)


def narrowed(quote: Citation, said: str) -> Citation:
    """The quote, cut to the run of its sentences that has the words of `said`."""
    # A heading has the words of all that is under it, and states nothing.
    titles = {heading.start: heading.text for heading in headings(quote.text)}
    wanted = set(words(said))
    spans = [span for span in sentences(quote.text) if span[0] not in titles]
    shared = [wanted.intersection(words(quote.text[start:end])) for start, end in spans]
    left = set[str]().union(*shared)
    if quote.call or len(left) < _LEAST_SHARED:
        return quote
    chosen: list[int] = []
    while left:
        chosen.append(best := max(range(len(spans)), key=lambda n: len(shared[n] & left)))
        left -= shared[best]
    # Code cannot choose between sentences that match about as well, as the rows of a list do.
    nearly = max(max(map(len, shared)) // 2, _LEAST_SHARED)
    chosen += [n for n, found in enumerate(shared) if len(found) >= nearly]
    first, last = min(chosen), max(chosen)
    while first and _REFERS_BACK.match(quote.text, spans[first][0]):
        first -= 1
    if quote.text[: spans[last][1]].endswith(":"):  # It opens a list.
        last = len(spans) - 1
    start, end = spans[first][0], spans[last][1]
    return quote.model_copy(
        update={
            "text": quote.text[start:end],
            "start": quote.start + start,
            "line": quote.line and quote.line + quote.text.count("\n", 0, start),
            "page": quote.page and quote.page + quote.text.count("\f", 0, start),
            "section": _section_at(quote, titles, end),
        }
    )


def _section_at(quote: Citation, titles: Mapping[int, str], end: int) -> str:
    """A quote's section is the one that it ends in, so a part of it may be in an earlier one."""
    if not quote.section or all(start < end for start in titles):
        return quote.section
    return next((titles[start] for start in reversed([*titles]) if start < end), "")
