"""Splits a text into passages and sentences, and ranks those that match a query."""

import heapq
import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from oncourse.text.scorer import Scorer
from oncourse.text.words import words

Span = tuple[int, int]

_RULE = r"""(?:={3,}|-{3,}|~{3,}|\^{3,}|"{4,}|'{4,}|\*{3,}|\+{3,}|\#{3,})[ \t\r]*"""
_OVERLINE = re.compile(_RULE)
_MARK = re.compile(rf"\n(?:\#{{1,6}}[ \t]+(?P<text>\S.{{0,200}}+)|{_RULE})(?=\n|\Z)")
_NON_SPACE = re.compile(r"\S")
_PARAGRAPH = re.compile(r"\n[ \t\r]*\n|\f")
_SENTENCE = re.compile(
    # It opens with one set of characters, because `re` can then skip all the text between.
    r"[.!?。！？।؟](?:(?<![.!?])[”」]?|"
    r"(?<!(?<!°)\b[A-Z]\.)(?<!\be\.g\.)(?<!\bi\.e\.)(?<!\bal\.)(?<!\bvs\.)(?<!\bcf\.)"
    r"(?<!\b[DM]r\.)(?<!\bMrs\.)(?<!\bSt\.)(?<!\bFig\.)(?<!\bNo\.)(?<!^\d\.)"
    r"""["'”’)\]*]{0,3}(?=\s)(?!\s{1,9}[a-z]))""",
    re.MULTILINE,
)
SENTENCE_END = re.compile(r"""[.!?。！？।؟]["'”’)\]*`」]*$""")
_LINE = re.compile(r"\n")
_SPACE = re.compile(r"\s")
_ITEM = re.compile(r"\n(?=[ \t]{0,12}(?:[-*•]|\d{1,2}[.)])[ \t])")


class Heading(NamedTuple):
    """A Markdown or reStructuredText heading. The offsets include its marks."""

    start: int
    end: int
    text: str


def headings(text: str) -> list[Heading]:
    """The headings of `text`, in order."""
    found = []
    # With a newline in front, an offset in the match is that of its line in `text`.
    for mark in _MARK.finditer(f"\n{text}"):
        start, end = mark.start(), mark.end() - 1
        if mark["text"]:
            found.append(Heading(start, end, mark["text"].strip("# \t\r")))
            continue
        window = text[max(0, start - 500) : start].split("\n")
        above, line = ["", "", *window][-3:-1]
        start -= len(line.lstrip()) + 1
        if _OVERLINE.fullmatch(above):
            start -= len(line) - len(line.lstrip()) + len(above) + 1
        elif above.strip():
            continue  # The last line of a block above a rule, as in front matter.
        if line.strip() and len(line) <= 200 and (not found or found[-1].end < start):
            found.append(Heading(start, end, line.strip()))
    return found


def split(text: str, size: int = 700) -> list[Span]:
    """The offsets of passages, of at most `size` characters, that cover all the non-blank text.

    A section or a page starts a new passage. Within one, a cut falls at the end of a paragraph, or
    else of a sentence, a line or a word. A heading stays with what follows it.
    """
    if size < 1:
        raise ValueError(f"A passage's size must be at least 1, not {size}.")
    found = headings(text)
    starts = [heading.start for heading in found]
    spans: list[Span] = []
    end = 0
    while visible := _NON_SPACE.search(text, end):
        start = body = visible.start()
        limit = min(start + size, len(text))
        at = bisect_left(starts, start)
        while at < len(found) and starts[at] == body and body < limit:
            after = _NON_SPACE.search(text, found[at].end)
            body = after.start() if after else len(text)
            at += 1
        if body >= limit:
            body = start
        at = bisect_right(starts, body)
        section = starts[at] if at < len(starts) else len(text)
        page = text.find("\f", start, min(limit, section) + 1)
        if page >= 0:
            end = page
        elif section <= limit:
            end = section
        else:
            end = _cut(text, body, limit)
        spans.append((start, start + len(text[start:end].rstrip())))
    return spans


def paragraphs(text: str) -> list[Span]:
    """Start and end offsets of the paragraphs of `text`. A heading is one of its own."""
    return _between(text, _paragraph_cuts(text))


def sentences(text: str) -> list[Span]:
    """Start and end offsets of the sentences of `text`. A heading or a list item ends one too."""
    cuts = [match.end() for pattern in (_SENTENCE, _ITEM) for match in pattern.finditer(text)]
    return _between(text, cuts + _paragraph_cuts(text))


def best(query: str, texts: Sequence[str], limit: int) -> list[int]:
    """Indexes of at most `limit` texts that share words with `query`, best first, by BM25."""
    wanted = set(words(query))
    matches: dict[int, tuple[Counter[str], int]] = {}
    total = 0
    for index, text in enumerate(texts):
        found = words(text)
        total += len(found)
        if not wanted.isdisjoint(found):
            matches[index] = Counter(filter(wanted.__contains__, found)), len(found)
    having = Counter(word for counts, _ in matches.values() for word in counts)
    scorer = Scorer.by_rarity(having, len(texts))

    def score(index: int) -> float:
        counts, length = matches[index]
        return scorer.bm25(counts, damping=0.6 + 0.6 * length * len(texts) / total)

    return heapq.nlargest(limit, matches, key=score)


def _cut(text: str, start: int, limit: int) -> int:
    """The last boundary of the best kind after `start`, up to `limit`."""
    # A boundary is known by what follows it, so look a little past the limit.
    for pattern in (_PARAGRAPH, _SENTENCE, _LINE, _SPACE):
        ends = [
            match.end() if pattern is _SENTENCE else match.start()
            for match in pattern.finditer(text, start, limit + 12)
        ]
        if fitting := [end for end in ends if start < end <= limit]:
            return fitting[-1]
    return limit


def _paragraph_cuts(text: str) -> list[int]:
    cuts = [match.end() for match in _PARAGRAPH.finditer(text)]
    return cuts + [at for heading in headings(text) for at in heading[:2]]


def _between(text: str, cuts: list[int]) -> list[Span]:
    spans = []
    for start, end in pairwise(sorted({0, *cuts, len(text)})):
        if visible := _NON_SPACE.search(text, start, end):
            spans.append((visible.start(), start + len(text[start:end].rstrip())))
    return spans
