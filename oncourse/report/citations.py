"""The report's citations: numbering its quotes, and the references that lead to them."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC

from oncourse.ledger.plan_state import PlanState
from oncourse.records.artifact import Citation
from oncourse.records.draft import Mark, Sentence
from oncourse.report.labels import Labels
from oncourse.report.narrowing import best_quotes, narrowed
from oncourse.report.parsing import MOST_MARKS
from oncourse.text.bounded import line
from oncourse.text.markdown import code_span, inline, link
from oncourse.text.words import words

_CONVERTED = (".html", ".htm", ".xhtml", ".docx")
_OPENING = 50
_CALL_BYTES = 400
# The share of a statement's words that its quotes have, if it is in their language.
_OWN_WORDS = 0.4


def place(quote: Citation) -> str:
    """Such as ", page 3", to follow a source's name."""
    where = f", page {quote.page}" if quote.page else f", line {quote.line}" if quote.line else ""
    when = quote.fetched and f", fetched {quote.fetched.astimezone(UTC):%Y-%m-%d %H:%M} UTC"
    return where + (when or "")


class Citations:
    """Numbers each quote when it is first cited."""

    def __init__(self, plan: PlanState, labels: Labels) -> None:
        self._plan, self._say = plan, labels
        self._numbers: dict[tuple[object, ...], int] = {}
        self.quotes: list[Citation] = []
        # The ids of the findings that are cited.
        self.findings: set[str] = set()

    def marks(self, evidence: Sequence[Citation | str], said: str) -> str:
        """Such as "[1][2]": the few places under this evidence that best bear out what is said."""
        self.findings.update(item for item in evidence if isinstance(item, str))
        quotes = best_quotes(self._plan.quotes_under(evidence), said, MOST_MARKS)
        return self._numbered(narrowed(quote, said) for quote in quotes)

    def marker(self, sentence: Sentence, marks: Sequence[Mark]) -> str:
        """The same for some marks of a writer's statement."""
        said = sentence.plain
        self.findings.update(name for mark in marks for name in [mark.finding, *mark.rests_on])
        quoted_words = words(" ".join(mark.quote.text for mark in sentence.marks))
        if len(set(words(said)).intersection(quoted_words)) < _OWN_WORDS * len(set(words(said))):
            # It is a translation or a free paraphrase. Its findings are nearer the source's words.
            said = "\n".join([said, *(self._plan.findings[mark.finding].claim for mark in marks)])
        return self._numbered(narrowed(mark.quote, said) for mark in marks)

    def references(self) -> Iterator[str]:
        """A line for each document, with the place of each quote, and one for each query."""
        places: dict[tuple[str, str], list[str]] = {}
        names: dict[tuple[str, str], str] = {}
        for number, quote in enumerate(self.quotes, 1):
            names.setdefault(key := (quote.uri, quote.call), _name(quote))
            places.setdefault(key, []).append(f"[{number}] {self._where(quote)}".rstrip())
        return (f"- {names[key]}: {'; '.join(places[key])}" for key in names)

    def _numbered(self, quotes: Iterable[Citation]) -> str:
        numbers = set()
        for quote in quotes:
            key = quote.uri, quote.call, quote.page, quote.line, quote.text
            if key not in self._numbers:
                self.quotes.append(quote)
                self._numbers[key] = len(self.quotes)
            numbers.add(self._numbers[key])
        return "".join(f"[{number}]" for number in sorted(numbers))

    def _where(self, quote: Citation) -> str:
        if quote.call:
            return ""
        # The lines of a converted file's text are not those of the file.
        if quote.line and not (quote.fetched or quote.uri.lower().endswith(_CONVERTED)):
            last = quote.line + quote.text.count("\n")
            if last == quote.line:
                return f"{self._say('line')} {last}"
            return f"{self._say('lines')} {quote.line}–{last}"
        starts = f"“{inline(line(quote.text, _OPENING))}”"
        part = (
            f"{self._say('page')} {quote.page}" if quote.page else inline(line(quote.section, 80))
        )
        return f"{part}, {starts}" if part else starts


def quoted(quote: Citation) -> str:
    """A quote under its source and place. Reports of format 1 are read back by this form."""
    if quote.call:
        return f"{code_span(quote.call)}\n> {inline(quote.text)}"
    name = link(quote.uri, quote.link or quote.uri)
    return f"{name}{place(quote)}{_title(quote)}\n> {inline(quote.text)}"


def _name(quote: Citation) -> str:
    if quote.call:
        return code_span(line(quote.call, _CALL_BYTES))
    fetched = f", {quote.fetched.astimezone(UTC):%Y-%m-%d}" if quote.fetched else ""
    return f"{link(quote.uri, quote.link or quote.uri)}{_title(quote)}{fetched}"


def _title(quote: Citation) -> str:
    named = quote.title and quote.title != quote.uri.rpartition("/")[2]
    return f" ({inline(line(quote.title, 200))})" if named else ""
