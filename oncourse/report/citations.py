"""The report's citations: numbering its quotes, and the references that lead to them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import UTC

from oncourse.ledger.plan_state import PlanState
from oncourse.records.artifact import Citation
from oncourse.records.draft import Mark, Sentence
from oncourse.report.labels import Labels
from oncourse.report.narrowing import best_quotes, narrowed
from oncourse.report.parsing import MOST_MARKS
from oncourse.text.bounded import line
from oncourse.text.markdown import code_span, inline, link
from oncourse.text.passages import headings
from oncourse.text.sections import UNDER

_CONVERTED = (".html", ".htm", ".xhtml", ".docx")
_OPENING = 40
_CALL_LENGTH = 160
_LONG_CALLS = "Worked out from the sources by queries, which evidence.md gives with their results:"
# A quote is compared with so many of its document's, and may be so many characters shorter.
_COMPARED, _SPARE = 100, 200


def place(quote: Citation) -> str:
    """Such as ", page 3", to follow a source's name."""
    where = f", page {quote.page}" if quote.page else f", line {quote.line}" if quote.line else ""
    when = quote.fetched and f", fetched {quote.fetched.astimezone(UTC):%Y-%m-%d %H:%M} UTC"
    return where + (when or "")


class Citations:
    """Numbers each quote when it is first cited.

    Args:
        renumbered: What `by_document` gave when the same text was laid out before.
    """

    def __init__(self, plan: PlanState, labels: Labels, renumbered: Sequence[int] = ()) -> None:
        self._plan, self._say, self._renumbered = plan, labels, renumbered
        self._numbers: dict[tuple[object, ...], list[int]] = {}
        self._quotes: list[Citation] = []
        # The ids of the findings that are cited.
        self.findings: set[str] = set()

    def marks(self, evidence: Sequence[Citation | str], said: str) -> str:
        """Such as "[1][2]": the few places under this evidence that best bear out what is said."""
        self.findings.update(item for item in evidence if isinstance(item, str))
        quotes = best_quotes(self._plan.quotes_under(evidence), said, MOST_MARKS)
        return self._numbered(narrowed(quote, said) for quote in quotes)

    def marker(self, sentence: Sentence, marks: Sequence[Mark]) -> str:
        """The same for some marks of a writer's statement."""
        self.findings.update(name for mark in marks for name in mark.findings)
        return self._numbered(self._quote(mark, sentence.plain) for mark in marks)

    def by_document(self) -> list[int]:
        """Other numbers for the quotes, by which each document's follow one another."""
        grouped = (number for numbers in self._documents().values() for number in numbers)
        places = {number: place for place, number in enumerate(grouped, 1)}
        return [places[number] for number in sorted(places)]

    def in_order(self) -> list[Citation]:
        """What the marks stand for, from [1] on."""
        return [quote for _, quote in sorted(enumerate(self._quotes, 1), key=self._by_number)]

    def references(self) -> Iterator[str]:
        """A line for each document, with the place of each quote, and one for each call."""
        long_calls = []
        for (_, call), numbers in self._documents().items():
            quotes = {self._shown(number): self._quotes[number - 1] for number in numbers}
            first = self._quotes[numbers[0] - 1]
            if len(call) > _CALL_LENGTH:
                long_calls += [f"[{number}]" for number in quotes]
            elif len(quotes) > 1 and all(map(_lines, quotes.values())):
                places = "; ".join(f"[{n}] {_lines(quote)}" for n, quote in quotes.items())
                yield f"- {_name(first)}, {self._say('lines')}: {places}"
            else:
                yield f"- {_name(first)}: {'; '.join(self._places(quotes))}"
        if long_calls:
            yield f"- {self._say(_LONG_CALLS)} {'; '.join(long_calls)}"

    def _documents(self) -> dict[tuple[str, str], list[int]]:
        """The numbers of each document's quotes, and then those of each call's."""
        numbers: dict[tuple[str, str], list[int]] = {}
        for number, quote in enumerate(self._quotes, 1):
            numbers.setdefault((quote.uri, quote.call), []).append(number)
        return dict(sorted(numbers.items(), key=lambda item: len(item[0][1]) > _CALL_LENGTH))

    def _shown(self, number: int) -> int:
        return self._renumbered[number - 1] if self._renumbered else number

    def _by_number(self, pair: tuple[int, Citation]) -> int:
        return self._shown(pair[0])

    def _quote(self, mark: Mark, said: str) -> Citation:
        """A quote that the writer chose was narrowed before it was judged."""
        if not mark.rests_on:
            return mark.quote
        return narrowed(mark.quote, f"{said}\n{self._plan.findings[mark.finding].claim}")

    def _numbered(self, quotes: Iterable[Citation]) -> str:
        given = list(quotes)
        wanted = [
            quote
            for quote in given
            if not any(len(other.text) > len(quote.text) and _has(other, quote) for other in given)
        ]
        numbers = {self._shown(self._number(quote)) for quote in wanted}
        return "".join(f"[{number}]" for number in sorted(numbers))

    def _number(self, quote: Citation) -> int:
        """A quote shares the number of an earlier one that has it, and little else."""
        earlier = self._numbers.setdefault((quote.uri, quote.call, quote.page), [])
        for number in earlier[-_COMPARED:]:
            other = self._quotes[number - 1]
            if _has(other, quote) and len(other.text) - len(quote.text) <= _SPARE:
                return number
        self._quotes.append(quote)
        earlier.append(len(self._quotes))
        return len(self._quotes)

    def _places(self, quotes: Mapping[int, Citation]) -> Iterator[str]:
        """Each quote's lines. Failing those, its opening words, under its page or section."""
        parts: dict[str, list[str]] = {}
        for number, quote in quotes.items():
            if quote.call:
                yield f"[{number}]"
            elif lines := _lines(quote):
                yield f"[{number}] {self._say('lines' if '–' in lines else 'line')} {lines}"
            else:
                section = inline(line(quote.section.rpartition(UNDER)[2], 80))
                part = f"{self._say('page')} {quote.page}" if quote.page else section
                parts.setdefault(part, []).append(f"[{number}] “{inline(_opening(quote))}”")
        for part, openings in parts.items():
            yield ", ".join(filter(None, [part, *openings]))


def quoted(quote: Citation) -> str:
    """A quote under its source and place. Reports of format 1 are read back by this form."""
    if quote.call:
        return f"{code_span(quote.call)}\n> {inline(quote.text)}"
    name = link(quote.uri, quote.link or quote.uri)
    return f"{name}{place(quote)}{_title(quote)}\n> {inline(quote.text)}"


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


def _lines(quote: Citation) -> str:
    """Such as "12–14". The lines of a converted file's text are not those of the file."""
    if not quote.line or quote.call or quote.fetched or quote.uri.lower().endswith(_CONVERTED):
        return ""
    last = quote.line + quote.text.count("\n")
    return f"{quote.line}–{last}" if last > quote.line else str(last)


def _name(quote: Citation) -> str:
    """A file is not linked, since its path means nothing to whoever is sent the report."""
    if quote.call:
        return code_span(quote.call)
    target = quote.link or quote.uri
    name = inline(quote.uri) if target.startswith("file:") else link(quote.uri, target)
    fetched = f", {quote.fetched.astimezone(UTC):%Y-%m-%d}" if quote.fetched else ""
    return f"{name}{_title(quote)}{fetched}"


def _title(quote: Citation) -> str:
    named = quote.title and quote.title != quote.uri.rpartition("/")[2]
    return f" ({inline(line(quote.title, 200))})" if named else ""
