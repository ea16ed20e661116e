"""The findings and quotes that one of the writer's calls is shown, and may cite by number."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from oncourse.ledger.plan_state import PlanState
from oncourse.records.artifact import Accepted, Citation, stated
from oncourse.records.draft import Mark, Sentence
from oncourse.report.narrowing import best_quotes, nearest_quotes
from oncourse.report.parsing import MOST_MARKS, Parser
from oncourse.report.placing import Places
from oncourse.text.bounded import clip, line, paragraphs, size
from oncourse.text.caveats import caveats

CLAIM_BYTES = 1_500
_QUOTE_BYTES = 1_500
_QUOTES_SHOWN = 6


def claim_of(finding: Accepted, limit: int = CLAIM_BYTES) -> str:
    return line(stated(finding), limit)


def bytes_with_quotes(finding: Accepted) -> int:
    """The most that a finding adds to a prompt that shows its quotes."""
    quotes = [each for each in finding.evidence if isinstance(each, Citation)]
    sizes = sorted(min(size(each.text), _QUOTE_BYTES) + size(_about(each)) + 40 for each in quotes)
    return size(claim_of(finding)) + 24 + sum(sizes[-_QUOTES_SHOWN:])


class Material:
    """Findings are numbered from 1, and their quotes from q1. `read` gives a stored text."""

    def __init__(
        self, plan: PlanState, findings: Sequence[Accepted], read: Callable[[str], str]
    ) -> None:
        self._plan, self.findings = plan, findings
        self._numbers = {finding.id: number for number, finding in enumerate(findings, 1)}
        self._names: dict[Citation, str] = {}
        self._marks: dict[str, Mark] = {}
        self.places = Places(read)
        self.parser = Parser(self.cite, len(findings))

    def listed(self, claim_bytes: int = CLAIM_BYTES, quotes: bool = False) -> str:
        """Each finding on a line, with its own `quotes` under it if they are wanted."""
        lines = []
        shown: set[Citation] = set()
        for number, finding in enumerate(self.findings, 1):
            lines.append(f"[{number}] {claim_of(finding, claim_bytes)}")
            if quotes:
                lines += self._quote_lines(finding, shown)
        return "\n".join(lines)

    def with_quotes(self) -> str:
        """Its sources, then its findings with their quotes."""
        listed = self.listed(quotes=True)
        quoted = (quote for quote in self._names if not quote.call)
        sources = dict.fromkeys(f"- {_with_notes(quote, self._plan)}" for quote in quoted)
        heading = "\n".join(["## Sources", *sources]) if sources else ""
        return paragraphs(heading, f"## Findings, each with its quotes\n{listed}")

    def cite(self, references: Sequence[str], said: str) -> list[Mark]:
        """The marks for a statement's references. For a finding, code chooses the quotes."""
        marks = [self._marks[name] for name in references if name in self._marks]
        numbers = (int(name) for name in references if name.isdigit())
        cited = [
            self.findings[n - 1] for n in dict.fromkeys(numbers) if 0 < n <= len(self.findings)
        ]
        return marks + marks_of(self._plan, cited, said)

    def marker(self, sentence: Sentence, marks: Sequence[Mark]) -> str:
        """Marks of text that is already written, as this call would cite them."""
        given = (each for mark in marks for each in self.places.given(mark))
        names = [self._name(mark) for mark in given if not mark.rests_on]
        cited = (name for mark in marks for name in mark.rests_on if name in self._numbers)
        names += [str(self._numbers[name]) for name in cited]
        return "".join(f"[{name}]" for name in dict.fromkeys(names))

    def _name(self, mark: Mark) -> str:
        name = self._names.setdefault(mark.quote, f"q{len(self._names) + 1}")
        self._marks.setdefault(name, mark)
        return name

    def _quote_lines(self, finding: Accepted, shown: set[Citation]) -> Iterator[str]:
        """`shown` has the quotes that this prompt has given, and gains these."""
        own = [each for each in finding.evidence if isinstance(each, Citation)]
        for quote in best_quotes(own, stated(finding), _QUOTES_SHOWN):
            is_new = quote not in shown
            shown.add(quote)
            name = self._name(Mark(finding=finding.id, quote=quote))
            where = line(quote.call, 600) or ", ".join(filter(None, (quote.uri, quote.section)))
            text = clip(" ".join(quote.cells_apart.split()), _QUOTE_BYTES)
            yield f"  [{name}] {line(where, 600)}: {text}" if is_new else f"  [{name}] as above"


def marks_of(plan: PlanState, findings: Iterable[Accepted], said: str) -> list[Mark]:
    """Marks for the few quotes under these findings that best bear out what is `said`."""
    owners: dict[Citation, str] = {}
    cited = [finding.id for finding in findings]
    for name in cited:
        for quote in nearest_quotes(plan, [name]):
            owners.setdefault(quote, name)
    chosen = best_quotes(list(owners), said, MOST_MARKS)
    return [Mark(finding=owners[quote], quote=quote, rests_on=cited) for quote in chosen]


def _about(quote: Citation) -> str:
    return line(f"{quote.uri}: {quote.title}. {quote.header}".rstrip(":. "), 500)


def _with_notes(quote: Citation, plan: PlanState) -> str:
    notes = caveats(plan.unread.get(quote.uri, ()), (), "", plan.copies.get(quote.uri, ""))
    return "; ".join([_about(quote), *notes])
