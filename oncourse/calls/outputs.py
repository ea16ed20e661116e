"""A tool's result as the ledger stores it, and the parts of it that findings may quote."""

import json
from dataclasses import dataclass
from typing import Any

from langchain_core.documents import Document
from pydantic_core import to_jsonable_python

from oncourse.ledger.ledger import Ledger
from oncourse.records.artifact import Source
from oncourse.records.errors import ToolError
from oncourse.records.events import ToolCalled
from oncourse.records.record import digest

MAX_RESULT = 100_000_000
_TAG = "$oncourse"


@dataclass(frozen=True)
class Reading:
    """A text that an attempt read, with its hash and the call that returned it.

    A `plain` one is an outside tool's own text rather than a `Source`.
    """

    source: Source
    stored: str
    call: ToolCalled
    plain: bool


def store(ledger: Ledger, value: Any, tool: str, quotable: bool) -> str:
    """Store a result, with each text in it apart so that it is kept once, and return its hash."""
    has_sources = False

    def put(text: str) -> str:
        if len(text) > MAX_RESULT:
            raise ToolError(f"{tool} returned over {MAX_RESULT:,} characters. Return less.")
        return ledger.put(text)

    def pack(part: Any) -> Any:
        nonlocal has_sources
        if isinstance(part, Source):
            has_sources = True
            fields = part.model_dump(exclude={"text"}, exclude_defaults=True)
            return {_TAG: "source", "stored": put(part.text), **fields}
        if isinstance(part, Document):
            has_sources = True
            fields = {"id": part.id, "metadata": jsonable(part.metadata)}
            return {_TAG: "document", "stored": put(part.page_content), **fields}
        if isinstance(part, list | tuple):
            return [pack(each) for each in part]
        if isinstance(part, dict):
            # A result must not be able to pass itself off as a source.
            return {f"{k}_" if k == _TAG else str(k): pack(each) for k, each in part.items()}
        plain = jsonable(part)
        return pack(plain) if isinstance(plain, list | dict) else plain

    packed = {_TAG: "text", "stored": put(value)} if isinstance(value, str) else pack(value)
    quote = ("sources" if has_sources else "text") if quotable and value is not None else None
    if quote == "text" and not isinstance(value, str):
        put(as_text(packed))
    return put(json.dumps({"value": packed, "quote": quote}))


def load(ledger: Ledger, call: ToolCalled) -> tuple[Any, list[Reading]]:
    """A stored result, and what may be quoted from it."""
    if call.output is None:
        return None, []
    readings: list[Reading] = []

    def unpack(part: dict[str, Any]) -> Any:
        if (tag := part.pop(_TAG, None)) is None:
            return part
        text = ledger.text(stored := part.pop("stored"))
        if tag == "text":
            return text
        value = Source(text=text, **part) if tag == "source" else Document(text, **part)
        readings.append(Reading(_as_source(value, call.tool), stored, call, plain=False))
        return value

    saved = json.loads(ledger.text(call.output), object_hook=unpack)
    value = saved["value"]
    if saved["quote"] == "text":
        source = Source(uri=f"tool:{call.tool}", text=as_text(value))
        return value, [Reading(source, digest(source.text), call, plain=True)]
    return value, readings if saved["quote"] else []


def readings_of(ledger: Ledger, attempt_name: str) -> list[Reading]:
    """All that an attempt has read, over all its passes."""
    calls = ledger.under(f"tool:{attempt_name}:", ToolCalled)
    return [reading for call in calls for reading in load(ledger, call)[1]]


def as_text(value: Any) -> str:
    """A result as a model or a person reads it."""
    if isinstance(value, str):
        return value
    if isinstance(value, list) and all(isinstance(each, str) for each in value):
        return "\n\n".join(value)
    return json.dumps(jsonable(value), ensure_ascii=False)


def jsonable(value: Any) -> Any:
    return to_jsonable_python(value, fallback=str, bytes_mode="base64")


def _as_source(value: Source | Document, tool: str) -> Source:
    if isinstance(value, Source):
        return value
    about = value.metadata
    uri = about.get("source") or about.get("url") or about.get("uri") or value.id or f"tool:{tool}"
    return Source(uri=str(uri), text=value.page_content, title=str(about.get("title") or ""))
