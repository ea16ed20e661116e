"""Serves a run's long texts to the web page: a quote in context, and an event."""

from oncourse.ledger.ledger import Ledger
from oncourse.records.errors import InputError, StorageError
from oncourse.records.events import ModelCalled, ModelFailed
from oncourse.records.record import Json
from oncourse.views.report_page import around
from oncourse.views.transcript import event_at, parts_of
from oncourse.web.event_list import event_line

_CONTEXT = 3_000
_PART = 1_200_000


def in_source(ledger: Ledger, stored: str, start: int, length: int) -> Json:
    """A quote with the text around it, as the run read it."""
    try:
        source = ledger.store.data(stored).decode(errors="replace")
    except StorageError as error:
        raise InputError(f"The home has no readable text {stored[:40]!r}.") from error
    end = start + length
    before, after = around(source, start, end, _CONTEXT)
    return {"before": before, "quote": source[start:end], "after": after}


def whole_event(ledger: Ledger, number: str) -> Json:
    event = event_at(ledger, number)
    parts = parts_of(ledger, event)
    prompt = parts.get("prompt", "") if isinstance(event, ModelCalled | ModelFailed) else ""
    if prompt.startswith(("[tools] ", "[schema] ")):
        # Pages of JSON, which would hide the prompt's words.
        parts["tools and schema"], _, parts["prompt"] = prompt.partition("\n\n")
    return event_line(event) | {
        "parts": {title: text[:_PART] for title, text in parts.items()},
        "cut": any(len(text) > _PART for text in parts.values()),
    }
