"""Checks that each quote is in a source that the attempt read, and each cited finding is valid."""

import unicodedata
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from urllib.parse import parse_qsl

from oncourse.journal.outputs import Reading, call_text
from oncourse.records.artifact import MAX_TEXT, Accepted, Citation, Finding, Quote, Source
from oncourse.records.case import Evidence
from oncourse.records.record import strings_in
from oncourse.text.bounded import clip, line
from oncourse.text.header import header_line
from oncourse.text.quotes import find
from oncourse.text.sections import Sections
from oncourse.text.table_context import TableContext

CONTEXT = 300
_PHRASE_WORDS = 5
_CALL_BYTES = 4_500
_ECHO = (
    "the quote only echoes what the executor itself gave to {tool}, which is no evidence; look for "
    "it in other words"
)


@dataclass
class Located:
    """The valid part of a finding's evidence: `cited` as stored, `shown` as a judge sees it.

    `problem` is the first thing wrong with the finding or the rest of its evidence.
    """

    cited: list[Citation | str]
    shown: list[Evidence]
    problem: str = ""


class EvidenceIndex:
    """The sources and findings that one attempt may cite."""

    def __init__(
        self, readings: Sequence[Reading], standing: Mapping[str, Accepted], own: Collection[str]
    ) -> None:
        self._standing, self._own = standing, own
        self._sections = cache(Sections)
        self._tables = cache(TableContext)
        self._by_name: dict[str, list[Reading]] = {}
        for reading in readings:
            names = [reading.source.uri, reading.source.requested or reading.source.uri]
            if reading.plain:
                # Plain text has no uri of its own, so the tool or what it was asked for will do.
                names += [reading.call.tool, *strings_in(reading.call.input)]
            for name in dict.fromkeys(map(_one_form, names)):
                self._by_name.setdefault(name, []).append(reading)

    def trace(self, finding: Finding) -> Located:
        traced = Located([], [])
        if not finding.claim.strip():
            traced.problem = "it makes no claim"
        elif not finding.evidence:
            traced.problem = "it cites nothing"
        for item in dict.fromkeys(finding.evidence):
            # The search is slow, and only table cells can still use what it finds.
            if traced.problem and not finding.fields:
                break
            if isinstance(item, str) and item in self._standing:
                traced.cited.append(item)
                traced.shown.append(Evidence.of(self._standing[item]))
                continue
            located = self._locate(item) if isinstance(item, Quote) else self._why_not(item)
            if isinstance(located, str):
                traced.problem = traced.problem or located
            else:
                traced.cited.append(located[0])
                traced.shown.append(located[1])
        return traced

    def _why_not(self, item: Quote | str) -> str:
        if isinstance(item, str):
            return f"{line(item, 80)} is not an accepted finding"
        uri = line(item.uri, 200)
        if _one_form(item.uri) in self._by_name:
            return f"the quote is not in {uri}"
        if item.uri in self._own:
            return f"{uri} is the executor's own work, which is no evidence; quote a source"
        return f"this attempt did not read {uri}"

    def _locate(self, quote: Quote) -> tuple[Citation, Evidence] | str:
        """The quote as it is stored and as it is shown, or what is wrong with it."""
        # An exact copy first: a loose search of each other passage from this source is slow.
        # A fetched page comes before even that, since its search snippet has no context.
        readings = sorted(
            self._by_name.get(_one_form(quote.uri), []),
            key=lambda r: (
                not r.source.fetched,
                quote.text not in r.source.text,
                # One result may be a part of another, which answers a different call.
                r.is_result and quote.text.strip() != r.source.text.strip(),
            ),
        )
        echoed = ""
        for reading in readings:
            source = reading.source
            if not (span := find(quote.text, source.text)):
                continue
            start, end = span
            text = source.text[start:end]
            if _echoes(text, reading):
                echoed = _ECHO.format(tool=reading.call.tool)
                continue
            if len(text) > MAX_TEXT:
                return (
                    f"in its source, and with whole words, the quote is over {MAX_TEXT:,} "
                    "characters; quote less"
                )
            header, call, section = header_line(source.fields), "", ""
            if reading.is_result:
                # A quote cannot say which of the calls with this very result it means.
                calls = (call_text(each.call) for each in readings if each.stored == reading.stored)
                call = clip("; ".join(dict.fromkeys(calls)), _CALL_BYTES)
            else:
                section = self._sections(source.text, source.uri, source.section).at(end - 1)
            tables = self._tables(source.text, source.uri, source.table_head, source.line)
            if place := tables.at(start) or tables.at(end - 1):
                header = "; ".join(filter(None, [header, place.header_line()]))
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
                section=section,
                header=header,
                call=call,
                ocr=_is_from_ocr(source, start, end),
                cell_breaks=tables.breaks(start, end),
            )
            context = tables.around(start, end, CONTEXT)
            return citation, Evidence(
                text=citation.cells_apart,
                uri=source.uri,
                title=source.title,
                context=context,
                header=header,
                call=call,
            )
        return echoed or self._why_not(quote)


def _one_form(name: str) -> str:
    return unicodedata.normalize("NFC", name)


def _is_from_ocr(source: Source, start: int, end: int) -> bool:
    if not source.ocr_pages:
        return False
    first, last = ((source.page or 1) + source.text.count("\f", 0, at) for at in (start, end))
    return any(first <= page <= last for page in source.ocr_pages)


def _echoes(quoted: str, reading: Reading) -> bool:
    """Whether `quoted` is mostly the executor's own words, echoed by a tool."""
    source, arguments = reading.source, list(strings_in(reading.call.input))
    if reading.plain or source.uri == f"tool:{reading.call.tool}":
        return any(_repeats(quoted, each, short=True, framed=True) for each in arguments)
    if source.fetched:
        # A site's search page prints the words in its URL.
        typed = (value for url in arguments for _, value in parse_qsl(url.partition("?")[2]))
        if any(_repeats(quoted, each, short=False, framed=True) for each in typed):
            return True
    return any(_repeats(source.text, each, short=False, framed=False) for each in arguments)


def _repeats(text: str, argument: str, *, short: bool, framed: bool) -> bool:
    """Whether `text` repeats a tool's argument.

    With `short`, an argument of a few words counts too. With `framed`, so does one with other words
    around it.
    """
    if len(text) > 2 * len(argument) + 20:
        return False
    said, given = (" ".join(each.casefold().split()) for each in (text, argument))
    is_phrase = len(given.split()) >= _PHRASE_WORDS
    return (said in given and (short or is_phrase)) or (framed and is_phrase and given in said)
