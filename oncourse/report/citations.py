"""The report's citations: numbering its quotes, and the references that lead to them."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import UTC

from oncourse.ledger.plan_state import PlanState
from oncourse.readers.formats import CONVERTED
from oncourse.records.artifact import Citation
from oncourse.records.draft import Element, Mark, Sentence
from oncourse.report.labels import Labels
from oncourse.report.narrowing import best_quotes, narrowed, nearest_quotes
from oncourse.report.parsing import MOST_MARKS
from oncourse.report.rendering import markdown_of
from oncourse.report.tagging import TaggedMark, TaggedText, with_analysis_tagged, without_references
from oncourse.text.bounded import line
from oncourse.text.caveats import BY_OCR
from oncourse.text.markdown import code_span, inline, link
from oncourse.text.passages import headings
from oncourse.text.sections import UNDER

_OPENING = 50
_CALL_BYTES = 1_000
# A quote is compared with so many of its document's, and may be so many characters shorter.
_COMPARED, _SPARE = 100, 200


def place(quote: Citation, *, by_line: bool = False) -> str:
    """Such as ", page 3", to follow a source's name. It is safe in Markdown and in HTML."""
    where = f", page {quote.page}" if quote.page else f", line {quote.line}" if quote.line else ""
    if quote.line and quote.uri.lower().endswith(CONVERTED) and not by_line:
        heading = line(
            re.sub(r"[^\w.,:()%\u0300-\u1fff-]|_", " ", quote.section.rpartition(UNDER)[2]), 80
        )
        where = heading and f", {heading}"
    when = quote.fetched and f", fetched {quote.fetched.astimezone(UTC):%Y-%m-%d %H:%M} UTC"
    return where + (when or "") + (f", {BY_OCR}" if quote.ocr else "")


class Citations:
    """Numbers each quote when it is first cited.

    Args:
        tags: Whether to write what `tagged` reads, and not what a person does.

    Attributes:
        quotes: What the marks stand for, from [1] on.
        findings: The ids of the findings that are cited.
    """

    by_document = False

    def __init__(self, plan: PlanState, labels: Labels, tags: bool = False) -> None:
        self._plan, self._say = plan, labels
        self._tags: dict[TaggedMark, int] | None = {} if tags else None
        self._numbers: dict[tuple[object, ...], list[int]] = {}
        self.quotes: list[Citation] = []
        self.findings: set[str] = set()

    def marks(self, evidence: Sequence[Citation | str], said: str) -> str:
        """Such as "[1][2]": the few places under this evidence that best bear out what is said."""
        self.findings.update(item for item in evidence if isinstance(item, str))
        quotes = best_quotes(nearest_quotes(self._plan, evidence), said, MOST_MARKS)
        return self._shown(narrowed(quote, said) for quote in quotes)

    def marker(self, sentence: Sentence, marks: Sequence[Mark]) -> str:
        """The same for some marks of a writer's statement."""
        self.findings.update(name for mark in marks for name in mark.findings)
        return self._shown(self._quote(mark, sentence.plain) for mark in marks)

    def markdown(self, elements: Sequence[Element]) -> str:
        """A writer's checked text, with its marks."""
        given = elements if self._tags is None else list(with_analysis_tagged(elements))
        return markdown_of(self._with_fewer_marks(given), self.marker)

    def tagged(self, markdown: str) -> TaggedText:
        """A whole text that was written with `tags`."""
        return TaggedText(
            markdown=without_references(markdown) if self.quotes else markdown,
            marks=list(self._tags or ()),
            by_document=self.by_document,
        )

    def labelled(self) -> Iterable[tuple[str, Citation]]:
        """Each quote, with the mark that leads to it."""
        return ((f"[{number}]", quote) for number, quote in enumerate(self.quotes, 1))

    def references(self) -> Iterator[str]:
        """A line for each document, with the place of each quote, and one for each call."""
        documents: dict[tuple[str, str], dict[int, Citation]] = {}
        for number, quote in enumerate(self.quotes, 1):
            documents.setdefault((quote.uri, quote.call), {})[number] = quote
        for quotes in documents.values():
            yield f"- {self._name(next(iter(quotes.values())))}: {'; '.join(self._places(quotes))}"

    def _name(self, quote: Citation) -> str:
        """A copy is named as one, so that nobody takes it for a second source."""
        original = self._plan.copies.get(quote.uri)
        copy = f", {self._say('a copy of')} {inline(original)}" if original else ""
        return name_of(quote) + copy

    def _quote(self, mark: Mark, said: str) -> Citation:
        """A quote that the writer chose was narrowed before it was judged."""
        if not mark.rests_on:
            return mark.quote
        return narrowed(mark.quote, f"{said}\n{self._plan.findings[mark.finding].claim}")

    def _with_fewer_marks(self, elements: Sequence[Element]) -> Iterable[Element]:
        return elements

    def _shown(self, quotes: Iterable[Citation]) -> str:
        given = list(quotes)
        widest = [
            quote
            for quote in given
            if not any(len(other.text) > len(quote.text) and _has(other, quote) for other in given)
        ]
        numbers = sorted(set(map(self._number, widest)))
        return "".join(map(self._written, self._marks(given, numbers)))

    def _marks(self, given: Sequence[Citation], numbers: Sequence[int]) -> Iterator[TaggedMark]:
        """The marks for the quotes that are `given`, which have these `numbers`."""
        return (TaggedMark(label=str(n), quotes=(self.quotes[n - 1],)) for n in numbers)

    def _written(self, mark: TaggedMark) -> str:
        if self._tags is None:
            return f"[{mark.label}]"
        return f"[{self._tags.setdefault(mark, len(self._tags) + 1)}]"

    def _number(self, quote: Citation) -> int:
        """A quote shares the number of an earlier one that has it, and little else."""
        earlier = self._numbers.setdefault((quote.uri, quote.call, quote.page), [])
        for number in earlier[-_COMPARED:]:
            other = self.quotes[number - 1]
            if _has(other, quote) and len(other.text) - len(quote.text) <= _SPARE:
                return number
        self.quotes.append(quote)
        earlier.append(len(self.quotes))
        return len(self.quotes)

    def _places(self, quotes: Mapping[int, Citation]) -> Iterator[str]:
        """Each quote's lines. Failing those, its opening words, under its page or section."""
        parts: dict[str, list[str]] = {}
        for number, quote in quotes.items():
            if quote.call:
                yield f"[{number}]"
            elif lines := lines_of(quote):
                yield f"[{number}] {self._say('lines' if lines[1:] else 'line')} {spelt(lines)}"
            else:
                section = inline(line(quote.section.rpartition(UNDER)[2], 80))
                part = f"{self._say('page')} {quote.page}" if quote.page else section
                part += f" ({self._say(BY_OCR)})" if quote.ocr else ""
                parts.setdefault(part, []).append(f"[{number}] “{inline(_opening(quote))}”")
        for part, openings in parts.items():
            yield ", ".join(filter(None, [part, *openings]))


def quoted(quote: Citation, *, by_line: bool = False) -> str:
    """A quote under its source and place. Reports of format 1 are read back by it, `by_line`."""
    if quote.call:
        return f"{code_span(quote.call)}\n> {inline(quote.text)}"
    name = link(quote.uri, quote.link or quote.uri)
    return f"{name}{place(quote, by_line=by_line)}{_title(quote)}\n> {inline(quote.text)}"


def _has(whole: Citation, part: Citation) -> bool:
    """Whether `part` is some of the same words, in the same place."""
    if (whole.uri, whole.call, whole.page) != (part.uri, part.call, part.page):
        return False
    at = whole.text.find(part.text)
    return at >= 0 and part.line == (whole.line and whole.line + whole.text.count("\n", 0, at))


def _opening(quote: Citation) -> str:
    """Its first words, after any heading or bullet, by which a reader can search for it."""
    first = next(iter(headings(quote.text)), None)
    body = quote.text[first.end :] if first and not first.start else ""
    return line((body.strip() or quote.text).lstrip("*+•:` \n"), _OPENING)


def lines_of(quote: Citation) -> range:
    """Empty for a converted file, since the lines of its text are not those of the file."""
    if not quote.line or quote.call or quote.fetched or quote.uri.lower().endswith(CONVERTED):
        return range(0)
    return range(quote.line, quote.line + quote.text.count("\n") + 1)


def spelt(lines: range) -> str:
    return f"{lines[0]}–{lines[-1]}" if lines[1:] else str(lines[0])


def name_of(quote: Citation) -> str:
    """A file is not linked, since its path means nothing to whoever is sent the report."""
    if quote.call:
        return code_span(line(quote.call, _CALL_BYTES))
    target = quote.link or quote.uri
    name = inline(quote.uri) if target.startswith("file:") else link(quote.uri, target)
    fetched = f", {quote.fetched.astimezone(UTC):%Y-%m-%d}" if quote.fetched else ""
    return f"{name}{_title(quote)}{fetched}"


def _title(quote: Citation) -> str:
    named = quote.title and quote.title != quote.uri.rpartition("/")[2]
    return f" ({inline(line(quote.title, 200))})" if named else ""
