"""Events that only a stream has. They are never stored."""

from typing import Any, Literal

from oncourse.records.events import Event


class LiveEvent(Event):
    """Its `id` is that of the last stored event before it."""


class Token(LiveEvent):
    """A piece of a model's reply, which the gate has not checked.

    `call` is the same for each piece of one reply. `role` is whose model wrote it.
    """

    kind: Literal["token"] = "token"
    text: str
    role: str
    call: str


class Custom(LiveEvent):
    """What a node or a tool of yours gave to LangGraph's stream writer."""

    kind: Literal["custom"] = "custom"
    data: Any


class Skipped(LiveEvent):
    """The reader fell behind, and `count` tokens and custom events were dropped."""

    kind: Literal["skipped"] = "skipped"
    count: int
