"""What every record has in common."""

import hashlib
import json
from typing import Any

from pydantic import BaseModel, ConfigDict

Json = dict[str, Any]

_CANONICAL = json.JSONEncoder(sort_keys=True, ensure_ascii=False, separators=(",", ":")).encode


class Record(BaseModel):
    """An immutable value. A misspelt field is an error, never ignored."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


def digest(content: str | bytes) -> str:
    """The name under which a text is stored."""
    data = content.encode(errors="replace") if isinstance(content, str) else content
    return hashlib.sha256(data).hexdigest()[:32]


def canonical(value: Any) -> str:
    """JSON that is the same for equal values, whatever the order of their keys."""
    return _CANONICAL(value)
