"""`Caller`: what the code that drives a run gives it, found through a context variable."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

from langchain_core.runnables import RunnableConfig

from oncourse.ledger.ledger import Ledger
from oncourse.records.live_events import Custom, LiveEvent
from oncourse.records.record import Json


class Listener(Protocol):
    """Hears of a run from any thread. It must neither block nor raise."""

    def opened(self, ledger: Ledger) -> None:
        """The run exists, and this process has its lease."""

    def put(self, event: LiveEvent) -> None:
        """Something happened that is not stored."""


@dataclass(frozen=True)
class Caller:
    """What one `run`, `resume` or `fork` was given. Of these, only `metadata` is stored.

    `config` has no part of a parent graph but its callbacks, tags, metadata and `configurable`.
    A `nested` run's calls and events go by the outer run's id and subgoal, which its reader knows.
    """

    context: Any = None
    config: RunnableConfig = field(default_factory=RunnableConfig)
    metadata: Json = field(default_factory=dict)
    listener: Listener | None = None
    nested: bool = False

    def in_attempt(self, subgoal: str, attempt: int) -> "Caller":
        """The same, with the attempt named in the metadata that callbacks get."""
        names = {"oncourse_subgoal": subgoal, "oncourse_attempt": attempt}
        if self.nested:
            names = {"oncourse_nested_subgoal": subgoal}
        metadata = self.config.get("metadata", {}) | names
        return replace(self, config=self.config | {"metadata": metadata})

    def on_thread(self, thread: str) -> RunnableConfig:
        """The config for a graph that has this thread of its own. It inherits the callbacks."""
        configurable = self.config.get("configurable", {}) | {"thread_id": thread}
        return {"configurable": configurable, "metadata": dict(self.config.get("metadata", {}))}

    def stream_writer(self) -> Callable[[Any], None]:
        """A function that sends a custom event to the listener, if there is one."""
        metadata = self.config.get("metadata", {})
        subgoal, attempt = metadata.get("oncourse_subgoal"), metadata.get("oncourse_attempt")

        def write(data: Any) -> None:
            if self.listener:
                self.listener.put(Custom(data=data, subgoal=subgoal, attempt=attempt))

        return write


_CALLER: ContextVar[Caller | None] = ContextVar("caller", default=None)


def current_caller() -> Caller:
    """The caller of the run that this code works for. Outside a run, it has given nothing."""
    return _CALLER.get() or Caller()


@contextmanager
def called_by(caller: Caller) -> Iterator[None]:
    token = _CALLER.set(caller)
    try:
        yield
    finally:
        _CALLER.reset(token)
