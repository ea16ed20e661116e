"""Citations for a long report: a number for each document, and the place in the mark itself.

With a number for each quote, such a report has near a hundred, and a list of sources that is a
third as long as its text.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from oncourse.ledger.plan_state import PlanState
from oncourse.records.artifact import Citation
from oncourse.records.draft import Element, Mark, Sentence
from oncourse.report.citations import Citations, lines_of, spelt
from oncourse.report.labels import Labels
from oncourse.report.tagging import TaggedMark
from oncourse.text.bounded import line
from oncourse.text.markdown import inline
from oncourse.text.sections import UNDER

_KEY = "A mark has the source's number, then the line, page or section where the passage starts."
_CALLS = "Worked out from the sources by queries. evidence.md has each, with its result."
_SECTION_NUMBER = re.compile(r"((?:[A-Z]|\d+)(?:\.\d+)+)\.?\s")
_SECTION_BYTES = 50
# More documents than this, in a list of over this share of the text, go without their titles.
_FEW_DOCUMENTS, _LIST_SHARE = 15, 0.2
_WITHIN = "\n"
# A place of up to so many lines is given by its first alone, which is lighter to read.
_SHORT_LINES = 10
# Quotes so many lines apart are one place. So many sentences in a row may share its mark.
_NEAR_LINES, _POOLED = 6, 3


class Pinpoints(Citations):
    """Gives marks such as [2:40] for a line, [2, p. 7] and [2, §3.1]."""

    by_document = True

    def __init__(self, plan: PlanState, labels: Labels, tags: bool = False) -> None:
        super().__init__(plan, labels, tags)
        # By uri, with "" for the results of all calls: its number, and its first quote.
        self._documents: dict[str, tuple[int, Citation]] = {}
        self._length = 0

    def markdown(self, elements: Sequence[Element]) -> str:
        text = super().markdown(elements)
        self._length += len(text)
        return text

    def labelled(self) -> Iterable[tuple[str, Citation]]:
        in_order = sorted(self.quotes, key=lambda q: (self._document(q), q.page or 0, q.line or 0))
        return ((f"[{self._label([quote])}]", quote) for quote in in_order)

    def references(self) -> Iterator[str]:
        if any(_part(quote) or lines_of(quote) for quote in self.quotes):
            yield f"{self._say(_KEY)}\n"
        listed = [f"{number}. {self._name(quote)}" for number, quote in self._documents.values()]
        if len(listed) <= _FEW_DOCUMENTS or sum(map(len, listed)) <= self._length * _LIST_SHARE:
            yield from listed
        else:
            untitled = (
                (n, q.model_copy(update={"title": ""})) for n, q in self._documents.values()
            )
            yield " · ".join(f"[{number}] {self._name(quote)}" for number, quote in untitled)

    def _name(self, quote: Citation) -> str:
        return self._say(_CALLS) if quote.call else super()._name(quote)

    def _quote(self, mark: Mark, said: str) -> Citation:
        """A section can be long, so the item or the term within it is named too."""
        quote = super()._quote(mark, said)
        within = f"{quote.section}{_WITHIN}{mark.entry}"
        return quote.model_copy(update={"section": within}) if mark.entry else quote

    def _with_fewer_marks(self, elements: Sequence[Element]) -> Iterator[Element]:
        for is_row, group in groupby(elements, lambda element: element.kind == "row"):
            run = list(group)
            yield from self._rows(run) if is_row else map(_pooled, run)

    def _marks(self, given: Sequence[Citation], numbers: Sequence[int]) -> Iterator[TaggedMark]:
        for _, group in groupby(sorted(given, key=self._document), self._document):
            own = tuple(dict.fromkeys(group))
            yield TaggedMark(label=self._label(own), quotes=own)

    def _label(self, quotes: Sequence[Citation]) -> str:
        """For some quotes of one document."""
        return f"{self._document(quotes[0])}{_places(quotes)}"

    def _document(self, quote: Citation) -> int:
        name = "" if quote.call else quote.uri
        return self._documents.setdefault(name, (len(self._documents) + 1, quote))[0]

    def _rows(self, rows: Sequence[Element]) -> Sequence[Element]:
        """A table whose every row comes from one place has its mark once, below it."""
        cited = [row.sentences[0].marks for row in rows]
        marks = [mark for own in cited for mark in own]
        if len(rows) < 2 or not all(cited) or len({(_key(m.quote), m.entry) for m in marks}) > 1:
            return [row.model_copy(update={"sentences": [_once(row.sentences[0])]}) for row in rows]
        said = "\n".join(row.sentences[0].plain for row in rows)
        below = Sentence(parts=[self._say("Source:"), *marks], plain=said)
        bare = (row.model_copy(update={"sentences": [_bare(row.sentences[0])]}) for row in rows)
        return [*bare, Element(kind="paragraph", sentences=[below], depth=rows[0].depth)]


def _pooled(element: Element) -> Element:
    """Sentences in a row that cite one place have their marks once, after the last."""
    sentences: list[Sentence] = []
    in_a_row = 0
    for sentence in element.sentences:
        before = sentences[-1].marks if sentences else []
        if (
            before
            and sentence.marks
            and in_a_row < _POOLED
            and _is_one_place(before + sentence.marks)
        ):
            at = sentence.parts.index(sentence.marks[-1])
            parts = [
                *_bare(sentence, at).parts,
                *before,
                *sentence.marks,
                *sentence.parts[at + 1 :],
            ]
            sentences[-1:] = [_bare(sentences[-1]), sentence.model_copy(update={"parts": parts})]
            in_a_row += 1
        else:
            sentences.append(sentence)
            in_a_row = 1
    return element.model_copy(update={"sentences": sentences})


def _once(row: Sentence) -> Sentence:
    """A mark that several cells of a row have is shown in the last of them."""
    parts = [
        part
        for place, part in enumerate(row.parts, 1)
        if isinstance(part, str) or part not in row.parts[place:]
    ]
    return row.model_copy(update={"parts": parts})


def _bare(sentence: Sentence, end: int | None = None) -> Sentence:
    parts = [part for part in sentence.parts[:end] if isinstance(part, str)]
    return sentence.model_copy(update={"parts": parts})


def _is_one_place(marks: Sequence[Mark]) -> bool:
    quotes = [mark.quote for mark in marks]
    # The quotes of a finding that is cited whole are narrowed later, by their own sentence.
    are_final = all(mark.quote.call or not mark.rests_on for mark in marks)
    # A mark that gives lines has no use for the entry.
    parts = {(*_key(m.quote)[:2], "" if lines_of(m.quote) else m.entry) for m in marks}
    one_part = len(parts) == 1
    return are_final and one_part and len(_ranges(quotes)) <= 1


def _key(quote: Citation) -> tuple[str, str, range]:
    return "" if quote.call else quote.uri, _part(quote), lines_of(quote)


def _places(quotes: Sequence[Citation]) -> str:
    """What follows a document's number in a mark."""
    if ranges := _ranges(quotes):
        starts = (spelt(each if len(each) > _SHORT_LINES else each[:1]) for each in ranges)
        return f":{', '.join(starts)}"
    return "".join(f", {part}" for part in dict.fromkeys(map(_part, quotes)) if part)


def _ranges(quotes: Sequence[Citation]) -> list[range]:
    ranges: list[range] = []
    for lines in sorted(filter(None, map(lines_of, quotes)), key=lambda each: each.start):
        if ranges and lines.start - ranges[-1].stop < _NEAR_LINES:
            ranges[-1] = range(ranges[-1].start, max(ranges[-1].stop, lines.stop))
        else:
            ranges.append(lines)
    return ranges


def _part(quote: Citation) -> str:
    """Its page or section, if it has no lines to go by."""
    if quote.call or lines_of(quote):
        return ""
    if quote.page:
        return f"p. {quote.page} (OCR)" if quote.ocr else f"p. {quote.page}"
    section, _, entry = quote.section.partition(_WITHIN)
    heading = section.rpartition(UNDER)[2]
    numbered = _SECTION_NUMBER.match(heading)
    name = f"§{numbered[1]}" if numbered else line(heading, _SECTION_BYTES)
    return inline(f"{name} {entry}".strip())
