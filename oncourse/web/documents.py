"""Serves a quote in its whole document: a PDF's page, a part of a text, or a call's result.

The ledger has only what the run read, which after a search is one passage. The rest comes from the
file, and is shown only if that still has the quote.
"""

import json
import re
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import unquote_to_bytes, urlsplit

from oncourse.ledger.ledger import Ledger
from oncourse.readers.document import UnreadableError
from oncourse.readers.formats import MAX_BYTES, read_document
from oncourse.readers.isolation import call_isolated
from oncourse.records.artifact import Citation
from oncourse.records.errors import InputError
from oncourse.records.record import Json
from oncourse.text.quotes import find
from oncourse.web.article import cited_quote
from oncourse.web.quote_addresses import quoted

_PART = 30_000
_LEAD = 8_000
_ANCHOR = 200
# With a smaller share of a quote's words marked, the reader is told.
_FOUND = 0.8
_DRAW_SECONDS = 60
_SQL = re.compile(r'query\(sql=("(?:[^"\\]|\\.)*")\)')

_AS_READ = "This is the text that the run read."
_GONE = f"The file has gone, or is on another machine. {_AS_READ}"
_CHANGED = f"The file has changed since, and the quote was not found in it. {_AS_READ}"
_TOUCHED = "The file has been saved since the run read it. The quote is still in it."
_UNMARKED = "Not all of the quote's words could be marked on this page."


@dataclass(frozen=True)
class _StoredQuote:
    """A quote, the stored text that it is in, and a time by which the run had read that."""

    quote: Citation
    text: str
    read_by: datetime

    @property
    def span(self) -> tuple[int, int]:
        return self.quote.start, self.quote.start + len(self.quote.text)


def in_document(ledger: Ledger, address: str, part: int | None) -> Json:
    """One part of the document, counted from 0: by default, the one with the quote.

    It holds the store's lock only for the ledger, since a file may be slow to read.
    """
    with ledger.store.lock:
        if not (quote := cited_quote(ledger, address)):
            raise InputError("This run cites no such quote.")
        reading = _StoredQuote(quote, ledger.text(quote.stored), _read_by(ledger, quote))
    if quote.call:
        shown = _text_part(reading.text, reading.span, part) | _query(reading)
    elif quote.link.startswith("file:"):
        shown = _in_file(reading, part)
    else:
        shown = _text_part(reading.text, reading.span, part)
    return shown | {"quote": quoted(quote)}


def _read_by(ledger: Ledger, quote: Citation) -> datetime:
    for finding in ledger.state.plan.findings.values():
        if any((each.stored, each.uri) == (quote.stored, quote.uri) for each in finding.quotes):
            for end in ledger.store.events(
                ledger.run_id, kinds=["merged"], subgoal=finding.subgoal
            ):
                return end.at
    return ledger.state.updated


def _in_file(reading: _StoredQuote, part: int | None) -> Json:
    path = Path(
        unquote_to_bytes(urlsplit(reading.quote.link).path).decode(errors="surrogateescape")
    )
    try:
        status = path.stat()
        is_newer = status.st_mtime > reading.read_by.timestamp()
        if path.suffix.lower() == ".pdf":
            shown = _pdf_page(reading, path, part, is_newer)
        else:
            shown = _in_text(reading, _text_of(path, status.st_ctime_ns), part, is_newer)
        why = _CHANGED
    except (FileNotFoundError, NotADirectoryError):
        shown, why = None, _GONE
    except (OSError, UnreadableError) as error:
        reason = error.strerror if isinstance(error, OSError) else error
        shown, why = None, f"The file cannot be shown ({reason}). {_AS_READ}"
    return shown or _text_part(reading.text, reading.span, part) | {"notice": why}


@lru_cache(maxsize=2)
def _text_of(path: Path, changed_at: int) -> str:
    return read_document(path).text


def _in_text(reading: _StoredQuote, whole: str, part: int | None, is_newer: bool) -> Json | None:
    quote, (start, end) = reading.quote, reading.span
    # The same passage may be there twice, so the search starts at its own line.
    first_line = (quote.line or 1) - reading.text.count("\n", 0, start)
    skipped = len(whole) - len(whole.split("\n", max(first_line - 1, 0))[-1])
    found = (whole.find(reading.text, skipped), whole.find(reading.text))
    at = next((each for each in found if each >= 0), None)
    # An earlier release may have read the same file a little differently.
    span = find(quote.text, whole) if at is None else (at + start, at + end)
    if not span:
        return None
    return _text_part(whole, span, part) | {
        "notice": is_newer and whole != reading.text and _TOUCHED
    }


def _text_part(text: str, span: tuple[int, int], part: int | None) -> Json:
    """Parts are cut so that the quote is in one, with some text before it."""
    start, end = span
    first, last = max(start - _LEAD, 0), max(start - _LEAD + _PART, end + _LEAD)
    cuts = [0, *reversed(range(first, _LEAD, -_PART)), *range(last, len(text) - _LEAD, _PART)]
    own = sum(cut <= start for cut in cuts) - 1
    part = own if part is None else min(part, len(cuts) - 1)
    begins, stops = cuts[part], [*cuts, len(text)][part + 1]
    pieces = [text[begins:start], text[start:end], text[end:stops]]
    shown = pieces if part == own else [text[begins:stops], "", ""]
    return {"text": shown, "offset": part, "total": len(cuts), "own": own}


def _pdf_page(reading: _StoredQuote, path: Path, part: int | None, is_newer: bool) -> Json | None:
    quote, (start, end) = reading.quote, reading.span
    if not (find_spec("pypdfium2") and find_spec("PIL")):
        raise UnreadableError("it needs pip install 'oncourse[documents]'")
    if not path.is_file() or path.stat().st_size > MAX_BYTES:
        return None
    own = (quote.page or 1) - 1
    part = own if part is None else part
    # A quote may run on to the next page.
    words = dict(enumerate(quote.text.split("\f"), own)).get(part, "")
    before = (
        reading.text[max(start - _ANCHOR, 0) : start].rpartition("\f")[2] if part == own else ""
    )
    after = reading.text[end : end + _ANCHOR].partition("\f")[0] if "\f" not in quote.text else ""
    work = "oncourse.readers.pdf.page_picture:draw_page"
    page = call_isolated(work, [part + 1, before, words, after], path.read_bytes(), _DRAW_SECONDS)
    notice = ""
    if words.strip() and is_newer:
        # Every word, since the one that was changed may be the figure.
        if page["found"] < 1:
            return None
        notice = _TOUCHED
    elif words.strip() and page["found"] < _FOUND:
        notice = _UNMARKED
    return {"page": page, "offset": part, "total": page["pages"], "own": own, "notice": notice}


def _query(reading: _StoredQuote) -> Json:
    """The SQL of a call of `query`, and its result as a table if each row is on one line."""
    if not (call := _SQL.match(reading.quote.call)):
        return {}
    (start, end), notes, names = reading.span, [], set()
    rows: list[Json] = []
    for found in re.finditer(r".+", reading.text):
        cells = [cell.partition(": ") for cell in found[0].split(" | ")]
        if not rows and (found[0].startswith("(") or not cells[0][1]):
            notes.append(found[0])
            continue
        names.add(tuple(name for name, _, _ in cells))
        is_quoted = found.start() < end and start < found.end()
        rows.append({"cells": [value for _, _, value in cells], "quoted": is_quoted})
    result = len(names) == 1 and {"notes": notes, "headings": names.pop(), "rows": rows}
    return {"sql": json.loads(call[1]), "result": result}
