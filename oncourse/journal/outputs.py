"""Stores and loads tool results, and finds the parts of them that findings may quote."""

import dataclasses
import json
import sys
from base64 import b64decode, b64encode
from collections.abc import Iterator, Mapping, Sequence
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from functools import reduce
from pathlib import PurePath
from typing import TYPE_CHECKING, Any
from uuid import UUID

from pydantic import BaseModel, TypeAdapter
from pydantic_core import to_jsonable_python

from oncourse.ledger.ledger import Ledger
from oncourse.ledger.store import PreparedText
from oncourse.records.artifact import RESULT, Source
from oncourse.records.errors import ToolError
from oncourse.records.events import ToolCalled
from oncourse.records.record import canonical
from oncourse.system.secrets import mask

if TYPE_CHECKING:
    from langchain_core.documents import Document

MAX_RESULT = 100_000_000
MAX_DEPTH = 100
_TAG = "$oncourse"
_COLLECTIONS: dict[str, Any] = {"tuple": tuple, "set": set, "frozenset": frozenset, "dict": dict}


@dataclasses.dataclass(frozen=True)
class Reading:
    """A text that an attempt read, with its hash and the call that returned it.

    It is `plain` if it is a third-party tool's raw text rather than a `Source`.
    """

    source: Source
    stored: str
    call: ToolCalled
    plain: bool

    @property
    def is_result(self) -> bool:
        """Whether it is no document's own text, and so means something only beside its call."""
        return self.source.uri.startswith(RESULT)


def drained(value: Any) -> Any:
    """A result, as a list if it is an iterator."""
    return list(value) if isinstance(value, Iterator) else value


def prepare(value: Any, tool: str, quotable: bool) -> list[PreparedText]:
    """A result, ready to store. Its texts come separately, to deduplicate them, and it is last."""
    packer = _Packer(tool)
    value = drained(value)
    if type(value) is str:
        packed = {_TAG: "text", "stored": packer.put(value)}
    else:
        packed = packer.pack(value, 0)
    saved = {"value": packed, "quotable": quotable}
    if quotable and value is not None and not packer.has_sources:
        saved["text"] = packed["stored"] if type(value) is str else packer.put(as_text(value))
    return [*packer.texts, PreparedText.of_json(packer.bounded(json.dumps(saved)))]


class _Packer:
    """Converts a value to JSON, tagging each part whose type JSON would lose."""

    def __init__(self, tool: str) -> None:
        self._tool = tool
        self.texts: list[PreparedText] = []
        self.has_sources = False

    def put(self, text: str) -> str:
        self.texts.append(prepared := PreparedText.of(self.bounded(text)))
        return prepared.name

    def bounded(self, text: str) -> str:
        if len(text) > MAX_RESULT:
            raise ToolError(f"{self._tool} returned over {MAX_RESULT:,} characters. Return less.")
        return text

    def pack(self, part: Any, depth: int) -> Any:
        if depth > MAX_DEPTH:
            raise ToolError(f"{self._tool} returned a value nested over {MAX_DEPTH} deep.")
        if part is None or type(part) in (str, int, float, bool):
            return part
        if isinstance(part, Source):
            self.has_sources = True
            fields = part.model_dump(include=Source.model_fields.keys() - {"text"})
            return {_TAG: "source", "stored": self.put(part.text), **fields}
        if isinstance(part, _document()):
            self.has_sources = True
            fields = {"id": part.id, "metadata": self.pack(part.metadata, depth + 1)}
            return {_TAG: "document", "stored": self.put(part.page_content), **fields}
        if isinstance(part, bytes):
            return {_TAG: "bytes", "value": b64encode(mask(part)).decode()}
        kind = f"{type(part).__module__}:{type(part).__qualname__}"
        if (held := _fields(part)) is not None:
            return {_TAG: "object", "kind": kind, "value": self.pack(held, depth + 1)}
        if isinstance(part, Enum | date | time | timedelta | Decimal | UUID | PurePath):
            return {_TAG: "scalar", "kind": kind, "value": jsonable(part)}
        if isinstance(part, Mapping):
            # With the tag as a key, a result could pass itself off as a source.
            if all(type(key) is str and key != _TAG for key in part):
                return {key: self.pack(each, depth + 1) for key, each in part.items()}
            return {_TAG: "dict", "value": self.pack([[*each] for each in part.items()], depth)}
        if isinstance(part, list | tuple | set | frozenset):
            items = [self.pack(each, depth + 1) for each in part]
            tag = next((tag for tag, kind in _COLLECTIONS.items() if isinstance(part, kind)), None)
            return {_TAG: tag, "value": items} if tag else items
        return self.pack(jsonable(part), depth + 1)


def _fields(part: Any) -> dict[str, Any] | None:
    if isinstance(part, BaseModel):
        return dict(part)
    if dataclasses.is_dataclass(part) and not isinstance(part, type):
        return {field.name: getattr(part, field.name) for field in dataclasses.fields(part)}
    return part._asdict() if isinstance(part, tuple) and hasattr(part, "_asdict") else None


def load(
    ledger: Ledger, call: ToolCalled, at_hand: Sequence[PreparedText] = ()
) -> tuple[Any, list[Reading]]:
    """A stored result, and what may be quoted from it. Texts `at_hand` are not read back."""
    if call.output is None:
        return None, []
    readings: list[Reading] = []
    known = {each.name: each.data for each in at_hand}

    def text_of(name: str) -> str:
        return known[name].decode() if name in known else ledger.text(name)

    def unpack(part: dict[str, Any]) -> Any:
        if (tag := part.pop(_TAG, None)) is None:
            return part
        if tag in _COLLECTIONS:
            return _COLLECTIONS[tag](part["value"])
        if tag == "bytes":
            return b64decode(part["value"])
        if tag in ("object", "scalar"):
            return _rebuilt(part["kind"], part["value"], whole=tag == "scalar")
        text = text_of(stored := part.pop("stored"))
        if tag == "text":
            return text
        value = Source(text=text, **part) if tag == "source" else _document()(text, **part)
        readings.append(Reading(as_source(value, call.tool), stored, call, plain=False))
        return value

    saved = json.loads(text_of(call.output), object_hook=unpack)
    if stored := saved.get("text"):
        source = Source(uri=f"tool:{call.tool}", text=text_of(stored))
        return saved["value"], [Reading(source, stored, call, plain=True)]
    return saved["value"], readings if saved["quotable"] else []


def may_quote(ledger: Ledger, call: ToolCalled) -> bool:
    """Whether the call's result may be quoted. The file tools' and the shell's may not."""
    return call.output is None or bool(json.loads(ledger.text(call.output))["quotable"])


def _rebuilt(name: str, value: Any, whole: bool) -> Any:
    """Rebuild a value as its original class, if that is loaded. It imports nothing."""
    module, _, path = name.partition(":")
    kind: Any = reduce(lambda at, n: getattr(at, n, None), path.split("."), sys.modules.get(module))
    if not isinstance(kind, type):
        return value
    if whole:
        return TypeAdapter(kind).validate_python(value)
    if issubclass(kind, BaseModel):
        # Its validators have run once, and may not be safe to run twice.
        return kind.model_construct(**value)
    if issubclass(kind, tuple):
        return kind(**value)
    instance = object.__new__(kind)
    for field, each in value.items():
        object.__setattr__(instance, field, each)
    return instance


def readings_of(ledger: Ledger, attempt_name: str) -> list[Reading]:
    """All that an attempt has read, over all its passes."""
    calls = ledger.under(f"tool:{attempt_name}:", ToolCalled)
    return [reading for call in calls for reading in load(ledger, call)[1]]


def call_text(call: ToolCalled) -> str:
    """A call as a model or a person reads it, such as `search(query="alumina")`."""
    given = (f"{name}={json.dumps(each, ensure_ascii=False)}" for name, each in call.input.items())
    return f"{call.tool}({', '.join(given)})"


def as_text(value: Any) -> str:
    """A result as a model or a person reads it."""
    if isinstance(value, str):
        return value
    if isinstance(value, list | tuple) and all(isinstance(each, str) for each in value):
        return "\n\n".join(value)
    return json.dumps(jsonable(value), ensure_ascii=False)


def jsonable(value: Any) -> Any:
    """A value as JSON that is the same in every process."""
    if isinstance(value, str):
        return value.encode(errors="replace").decode()
    if isinstance(value, dict):
        return {str(jsonable(key)): jsonable(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [*map(jsonable, value)]
    if isinstance(value, set | frozenset):
        return sorted(map(jsonable, value), key=canonical)
    return to_jsonable_python(value, fallback=_described, bytes_mode="base64")


def _described(value: object) -> str:
    # The default text of an object holds its address, which would differ after a restart.
    bare = type(value).__str__ is object.__str__ and type(value).__repr__ is object.__repr__
    return f"<{type(value).__qualname__}>" if bare else str(value)


def _document() -> "type[Document]":
    from langchain_core.documents import Document  # Late, so that reading a run needs no LangChain.

    return Document


def as_source(value: "Source | Document", tool: str) -> Source:
    if isinstance(value, Source):
        return value
    about = value.metadata
    uri = about.get("source") or about.get("url") or about.get("uri") or value.id or f"tool:{tool}"
    title = str(about.get("title") or "")
    return Source(uri=str(uri), text=value.page_content, title=title, page=_page(about))


def _page(about: Mapping[str, Any]) -> int | None:
    """LangChain's PDF loaders, which also give `total_pages`, count pages from 0."""
    page = str(about.get("page", about.get("page_number"))).removesuffix(".0")
    if not page.isdecimal():
        return None
    return int(page) + 1 if "page" in about and "total_pages" in about else int(page) or None
