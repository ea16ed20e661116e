"""LangChain callback handlers that pass on models' tokens."""

from collections.abc import Callable
from typing import Any, TypeVar
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler, BaseCallbackManager
from langchain_core.outputs import LLMResult
from langchain_core.runnables import RunnableConfig

from oncourse.adapters.private_names import position_in_graph, streams_messages
from oncourse.records.live_events import Token
from oncourse.records.record import Json

T = TypeVar("T")


class _StreamingHandler(BaseCallbackHandler):
    """A model streams its reply if a handler has these two methods."""

    run_inline = True

    def tap_output_iter(self, run_id: UUID, output: T) -> T:
        return output

    def tap_output_aiter(self, run_id: UUID, output: T) -> T:
        return output


class TokenHandler(_StreamingHandler):
    """Gives `put` each piece of a reply's text. A model that cannot stream gives one piece."""

    def __init__(self, put: Callable[[Token], None]) -> None:
        self._put = put
        self._calls: dict[UUID, Json] = {}
        self._streamed: set[UUID] = set()

    def on_chat_model_start(self, *_: Any, run_id: UUID, **about: Any) -> None:
        metadata = about.get("metadata") or {}
        subgoal = metadata.get("oncourse_subgoal")
        self._calls[run_id] = {
            "call": str(run_id),
            "role": metadata.get("oncourse_role") or ("executor" if subgoal else "step"),
            "subgoal": subgoal,
            "attempt": metadata.get("oncourse_attempt"),
        }

    def on_llm_new_token(self, token: Any, *, run_id: UUID, **about: Any) -> None:
        if run_id in self._calls and (text := getattr(about.get("chunk"), "text", token)):
            self._streamed.add(run_id)
            self._put(Token(text=str(text), **self._calls[run_id]))

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **_: Any) -> None:
        if run_id not in self._streamed:
            self.on_llm_new_token(response.generations[0][0].text, run_id=run_id)
        self._forget(run_id)

    def on_llm_error(self, error: BaseException, *, run_id: UUID, **_: Any) -> None:
        self._forget(run_id)

    def _forget(self, call: UUID) -> None:
        self._calls.pop(call, None)
        self._streamed.discard(call)


class _MessagesRelay(_StreamingHandler):
    """Shows executors' replies to a graph's `stream_mode="messages"`, as those of one node.

    LangGraph would leave them out, since the run's graphs are not that graph's subgraphs.
    """

    def __init__(self, handler: BaseCallbackHandler, position: Json) -> None:
        self._handler, self._position = handler, position

    def on_chat_model_start(self, *args: Any, **about: Any) -> None:
        metadata = about.pop("metadata", None) or {}
        # The other roles reply in JSON, which is not for a chat window.
        if metadata.get("oncourse_role", "executor") == "executor":
            self._handler.on_chat_model_start(*args, metadata=metadata | self._position, **about)

    def on_llm_new_token(self, *args: Any, **about: Any) -> None:
        self._handler.on_llm_new_token(*args, **about)

    def on_llm_end(self, *args: Any, **about: Any) -> None:
        self._handler.on_llm_end(*args, **about)

    def on_llm_error(self, *args: Any, **about: Any) -> None:
        self._handler.on_llm_error(*args, **about)


def with_handler(config: RunnableConfig, handler: BaseCallbackHandler) -> RunnableConfig:
    callbacks = config.get("callbacks") or []
    if isinstance(callbacks, list):
        return config | {"callbacks": [*callbacks, handler]}
    callbacks = callbacks.copy()
    callbacks.add_handler(handler)
    return config | {"callbacks": callbacks}


def relaying_messages(config: RunnableConfig) -> RunnableConfig:
    """A node's config, with which a run's tokens reach the streams of the graphs around it."""
    if not isinstance(callbacks := config.get("callbacks"), BaseCallbackManager):
        return config
    callbacks = callbacks.copy()
    for handler in list(filter(streams_messages, callbacks.inheritable_handlers)):
        callbacks.remove_handler(handler)
        callbacks.add_handler(_MessagesRelay(handler, position_in_graph(config)))
    return config | {"callbacks": callbacks}
