"""The first check: each quote is in a source that the attempt read, each cited finding stands."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import parse_qsl

from oncourse.journal.outputs import Reading
from oncourse.records.artifact import Accepted, Citation, Finding, Quote
from oncourse.records.case import Evidence
from oncourse.text.bounded import line
from oncourse.text.quotes import find

CONTEXT = 300
_PHRASE_WORDS = 5


@dataclass(frozen=True)
class Located:
    """A finding's evidence: `cited` as it is stored, and `shown` as a judge sees it."""

    cited: list[Citation | str]
    shown: list[Evidence]


@dataclass(frozen=True)
class NotLocated:
    why: str


class EvidenceIndex:
    """What one attempt may cite."""

    def __init__(
        self, readings: Sequence[Reading], standing: Mapping[str, Accepted], own: Collection[str]
    ) -> None:
        self._standing, self._own = standing, own
        self._by_name: dict[str, list[Reading]] = {}
        for reading in readings:
            names = [reading.source.uri, reading.source.requested or reading.source.uri]
            if reading.plain:
                # Plain text has no uri of its own, so the tool or what it was asked for will do.
                names += [reading.call.tool, *_strings(reading.call.input)]
            for name in dict.fromkeys(names):
                self._by_name.setdefault(name, []).append(reading)

    def trace(self, finding: Finding) -> Located | NotLocated:
        if not finding.claim.strip():
            return NotLocated("it makes no claim")
        if not finding.evidence:
            return NotLocated("it cites nothing")
        traced = Located([], [])
        for item in dict.fromkeys(finding.evidence):
            if isinstance(item, str):
                if item not in self._standing:
                    return NotLocated(f"{line(item, 80)} is not an accepted finding")
                traced.cited.append(item)
                traced.shown.append(Evidence.of(self._standing[item]))
            elif located := self._locate(item):
                traced.cited.append(located[0])
                traced.shown.append(located[1])
            elif item.uri in self._own and item.uri not in self._by_name:
                why = "is the executor's own work, which is no evidence; quote a source"
                return NotLocated(f"{line(item.uri, 200)} {why}")
            elif item.uri not in self._by_name:
                return NotLocated(f"this attempt did not read {line(item.uri, 200)}")
            else:
                return NotLocated(f"the quote is not in {line(item.uri, 200)}")
        return traced

    def _locate(self, quote: Quote) -> tuple[Citation, Evidence] | None:
        # An exact copy first: a loose search of each other passage from this source is slow.
        # A fetched page goes before even that, since its snippet in a search has no context.
        readings = sorted(
            self._by_name.get(quote.uri, []),
            key=lambda r: (not r.source.fetched, quote.text not in r.source.text),
        )
        for reading in readings:
            source = reading.source
            if not (span := find(quote.text, source.text)):
                continue
            start, end = span
            text = source.text[start:end]
            if _echoes(text, reading):
                continue
            citation = Citation(
                text=text,
                uri=source.uri,
                stored=reading.stored,
                start=start,
                title=source.title,
                link=source.link,
                line=source.line and source.line + source.text.count("\n", 0, start),
                page=source.page and source.page + source.text.count("\f", 0, start),
                fetched=source.fetched,
            )
            context = source.text[max(start - CONTEXT, 0) : end + CONTEXT]
            return citation, Evidence(
                text=text, uri=source.uri, title=source.title, context=context
            )
        return None


def _echoes(quoted: str, reading: Reading) -> bool:
    """Whether `quoted` is mostly the executor's own words, handed back by a tool."""
    source, arguments = reading.source, list(_strings(reading.call.input))
    if reading.plain or source.uri == f"tool:{reading.call.tool}":
        return any(_repeats(quoted, each, short=True, framed=True) for each in arguments)
    if source.fetched:
        # A site's search page prints the words in its URL.
        typed = (value for url in arguments for _, value in parse_qsl(url.partition("?")[2]))
        if any(_repeats(quoted, each, short=False, framed=True) for each in typed):
            return True
    return any(_repeats(source.text, each, short=False, framed=False) for each in arguments)


def _repeats(text: str, argument: str, *, short: bool, framed: bool) -> bool:
    """`short` counts an argument of a few words too; `framed`, one with words put round it."""
    if len(text) > 2 * len(argument) + 20:
        return False
    said, given = (" ".join(each.casefold().split()) for each in (text, argument))
    is_phrase = len(given.split()) >= _PHRASE_WORDS
    return (said in given and (short or is_phrase)) or (framed and is_phrase and given in said)


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _strings(part)
