"""`Window`: the part of a list that a request asks for."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from pydantic import Field

from oncourse.records.record import Json
from oncourse.text.bounded import clip
from oncourse.web.actions import Sent

T = TypeVar("T")

_TEXT = 2_000


class Window(Sent, extra="ignore"):
    """Which items of a list. With no `offset`, the first; with a negative one, the last."""

    offset: int = Field(default=0, ge=-(10**9), le=10**9)
    limit: int = Field(default=50, ge=1, le=200)
    id: str | None = None
    subgoal: str | None = None
    attempt: int | None = None
    status: str | None = None
    kind: str | None = None
    sort: int | None = Field(default=None, ge=0)
    descending: bool = False
    search: str = Field(default="", max_length=200)

    def of(self, items: Sequence[T], shown: Callable[[T], Any]) -> Json:
        start = max(len(items) + self.offset, 0) if self.offset < 0 else self.offset
        chosen = [shown(item) for item in items[start : start + self.limit]]
        return {"items": chosen, "offset": start, "total": len(items)}

    def finds(self, *texts: str) -> bool:
        """Whether any text has the words searched for, in any case and across line breaks."""
        wanted = _folded(self.search)
        return not wanted or any(wanted in _folded(text) for text in texts)

    def text(self, text: str) -> str:
        """Cut short in a list, and whole for an item that is asked for by its id."""
        return clip(text, _TEXT) if self.id is None else text


def _folded(text: str) -> str:
    return " ".join(text.casefold().split())
