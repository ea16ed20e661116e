"""Tracks which LangChain tool call of a user's graph the current code runs inside."""

import asyncio
from contextvars import ContextVar
from dataclasses import dataclass

from oncourse.records.record import Json


@dataclass
class EnclosingCall:
    """A LangChain tool call in a user's graph, as the code inside it sees it."""

    name: str
    arguments: Json
    outer: "EnclosingCall | None"
    # The graph's event loop, to which an async tool's client may be bound.
    loop: asyncio.AbstractEventLoop
    quotable: bool = True
    open: bool = True
    # It is an oncourse tool, so the journal has the call already.
    journaled: bool = False
    # The `files` of the state that it gave a subagent.
    files: Json | None = None

    def disown(self) -> None:
        """Mark it and its callers as not quotable: it returns model text or journaled results."""
        self.quotable = False
        if self.outer:
            self.outer.disown()


ENCLOSING: ContextVar[EnclosingCall | None] = ContextVar("enclosing", default=None)


def enclosing() -> EnclosingCall | None:
    """The innermost LangChain tool call under way around the calling code."""
    call = ENCLOSING.get()
    while call and not call.open:
        call = call.outer
    return call
