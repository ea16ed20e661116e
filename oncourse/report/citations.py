"""The report's citations: numbering the quotes, listing them, and reading that list back."""

import re
from collections.abc import Iterable, Iterator
from datetime import UTC
from itertools import groupby

from oncourse.ledger.plan_state import PlanState
from oncourse.records.artifact import Citation
from oncourse.text.bounded import line
from oncourse.text.markdown import inline, link

HEADING = "## Sources"
_ENTRY = re.compile(r"^\[(\d+)\] (.*\n> .*)$", re.MULTILINE)
_LONGEST_RUN = 3


def place(quote: Citation) -> str:
    """Such as ", page 3", to follow a source's name."""
    where = f", page {quote.page}" if quote.page else f", line {quote.line}" if quote.line else ""
    when = quote.fetched and f", fetched {quote.fetched.astimezone(UTC):%Y-%m-%d %H:%M} UTC"
    return where + (when or "")


class Citations:
    """Numbers each quote when it is first cited."""

    def __init__(self, plan: PlanState) -> None:
        self._plan = plan
        self._numbers: dict[str, int] = {}

    def marks(self, evidence: Iterable[Citation | str]) -> str:
        """Such as "[1][2]", or "[3]–[400]" for a long run."""
        entries = map(_entry, self._plan.quotes_under(evidence))
        numbers = sorted({self._numbers.setdefault(e, len(self._numbers) + 1) for e in entries})
        marks = ""
        for _, pairs in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0]):
            run = [f"[{number}]" for _, number in pairs]
            marks += f"{run[0]}–{run[-1]}" if len(run) > _LONGEST_RUN else "".join(run)
        return marks

    def listed(self) -> Iterator[str]:
        if self._numbers:
            yield HEADING
        yield from (f"[{number}] {entry}" for entry, number in self._numbers.items())


def split_sources(plan: PlanState, report: str) -> tuple[str, dict[int, Citation]]:
    """A report without its list of sources, and the quote that each number stands for."""
    body, _, listed = report.partition(f"\n{HEADING}\n")
    evidence = (item for finding in plan.findings.values() for item in finding.evidence)
    known = {_entry(quote): quote for quote in plan.quotes_under(evidence)}
    entries = _ENTRY.findall(listed)
    # One that another version of oncourse wrote may read otherwise, and is then left whole.
    if not all(entry in known for _, entry in entries):
        return report, {}
    return body, {int(number): known[entry] for number, entry in entries}


def _entry(quote: Citation) -> str:
    named = quote.title and quote.title != quote.uri.rpartition("/")[2]
    title = f" ({inline(line(quote.title, 200))})" if named else ""
    name = link(quote.uri, quote.link or quote.uri)
    return f"{name}{place(quote)}{title}\n> {inline(quote.text)}"
