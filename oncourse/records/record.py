"""The base class of all records, and helpers for hashing and canonical JSON."""

import hashlib
import json
from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel, ConfigDict

Json = dict[str, Any]


class Record(BaseModel):
    """An immutable value. A misspelt field is an error, never ignored."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


def digest(content: str | bytes) -> str:
    """The hash under which a text is stored."""
    data = content.encode(errors="replace") if isinstance(content, str) else content
    return hashlib.sha256(data).hexdigest()[:32]


def canonical(value: Any) -> str:
    """JSON that is the same for equal values, whatever the order of their keys."""
    return json.dumps(value, sort_keys=True, ensure_ascii=False, separators=(",", ":"))


def strings_in(value: Any) -> Iterator[str]:
    """The strings in a JSON value, at any depth, except its keys."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for part in value.values() if isinstance(value, dict) else value:
            yield from strings_in(part)
