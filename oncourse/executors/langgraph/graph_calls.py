"""Watching a graph's own calls: its tool results become sources, and its model calls are spend."""

import asyncio
import time
from collections.abc import Sequence
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.documents import Document
from langchain_core.messages import AIMessage
from langchain_core.outputs import LLMResult
from langgraph.errors import GraphBubbleUp
from langgraph.types import Command

from oncourse.adapters.langchain_tools import changes_things, value_of
from oncourse.journal import authorship, outputs, traces
from oncourse.journal.attempt import WITHIN, Attempt
from oncourse.journal.enclosing import ENCLOSING, EnclosingCall, enclosing
from oncourse.journal.messages import encode
from oncourse.ledger.database import retry_transaction
from oncourse.models import prices
from oncourse.models.chat_model import BYTES_PER_TOKEN, unpriced
from oncourse.records.errors import describe
from oncourse.records.events import ModelCalled, Paused, ToolCalled
from oncourse.records.usage import Usage
from oncourse.text.bounded import size


class Observer(BaseCallbackHandler):
    """Records calls once they are made. It answers none: that is the graph's checkpoints' job."""

    # In the caller's own context, so that it can set a variable there and can stop a call.
    run_inline = True
    raise_error = True

    def __init__(self, attempt: Attempt) -> None:
        self._attempt, self._loop = attempt, asyncio.get_running_loop()
        self._tools: dict[UUID, tuple[EnclosingCall, bool, int]] = {}
        self._models: dict[UUID, tuple[str, int, int]] = {}

    def on_tool_start(
        self, serialized: dict[str, Any], input_str: str, *, run_id: UUID, **about: Any
    ) -> None:
        if WITHIN.get():
            return  # The journal is recording the call that this is part of.
        name, arguments = serialized["name"], about.get("inputs")
        effect = changes_things(about.get("metadata")) or self._needed_approval(name)
        arguments = {"input": input_str} if arguments is None else outputs.jsonable(arguments)
        ENCLOSING.set(call := EnclosingCall(name, arguments, enclosing(), self._loop))
        if effect:
            call.disown()
        self._tools[run_id] = call, effect, time.time_ns()

    def _needed_approval(self, tool: str) -> bool:
        with self._attempt.ledger.store.lock:
            raised: list[Paused] = list(self._attempt.ledger.state.raised.values())
        return any(each.pause.tool == tool for each in raised)

    def on_tool_end(self, output: Any, *, run_id: UUID, **_: Any) -> None:
        if isinstance(output, Command):
            update = output.update if isinstance(output.update, dict) else {}
            output = next(reversed(update.get("messages", ())), None)
        if getattr(output, "status", None) == "error":
            self._finish(run_id, None, str(value_of(output))[:2_000])
        else:
            self._finish(run_id, value_of(output))

    def on_tool_error(self, error: BaseException, *, run_id: UUID, **_: Any) -> None:
        if isinstance(error, Exception) and not isinstance(error, GraphBubbleUp):
            self._finish(run_id, None, describe(error))
        elif run_id in self._tools:
            self._tools.pop(run_id)[0].open = False

    def on_retriever_start(self, serialized: Any, query: str, *, run_id: UUID, **_: Any) -> None:
        if not WITHIN.get():
            call = EnclosingCall("retriever", {"query": query}, enclosing(), self._loop)
            self._tools[run_id] = call, False, time.time_ns()

    def on_retriever_end(self, documents: Sequence[Document], *, run_id: UUID, **_: Any) -> None:
        if around := enclosing():
            around.disown()
        self._finish(run_id, list(documents))

    def _finish(self, run_id: UUID, value: Any, failure: str | None = None) -> None:
        if run_id not in self._tools:
            return
        call, effect, began = self._tools.pop(run_id)
        call.open = False
        if call.journaled:
            return
        attempt, ledger = self._attempt, self._attempt.ledger

        @retry_transaction
        @ledger.transaction()
        def record() -> ToolCalled:
            called = ToolCalled(
                key=f"tool:{attempt.name}:seen/{run_id}",
                subgoal=attempt.subgoal,
                attempt=attempt.attempt,
                tool=call.name,
                input=call.arguments,
                output=None if failure else outputs.store(ledger, value, call.name, call.quotable),
                status="failed" if failure else "ok",
                failure=failure,
                effect=effect,
            )
            ledger.append(called)
            authorship.note(attempt, called)
            return called

        with traces.tool_call(attempt, call.name, began) as span:
            span.returned(record())

    def on_llm_start(
        self, serialized: Any, prompts: list[str], *, run_id: UUID, **about: Any
    ) -> None:
        if around := enclosing():
            around.disown()
        traced, attempt = about.get("metadata") or {}, self._attempt
        name = ":".join(filter(None, (traced.get("ls_provider"), traced.get("ls_model_name"))))
        with attempt.ledger.store.lock:
            attempt.proceed(name)
            state = attempt.ledger.state
            if state.budget.dollars and prices.cost(name, state.plan.setup.prices) is None:
                raise attempt.hold_run("user", unpriced(name), "run")
            # Its worst case is not ours to know, so the call needs only that something is left.
            if shortfall := attempt.meter.shortfall(Usage(calls=1), closing=False):
                raise attempt.hold_run("budget", holds="calls", **shortfall)
        self._models[run_id] = name, sum(map(size, prompts)), time.time_ns()

    def on_llm_error(self, error: BaseException, *, run_id: UUID, **_: Any) -> None:
        if run_id in self._models:
            name, _sent, began = self._models.pop(run_id)
            with traces.model_call(self._attempt, name, "executor", began) as span:
                span.raised(error)

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **_: Any) -> None:
        (name, sent, began), attempt = self._models.pop(run_id), self._attempt
        reply = response.generations[0][0]
        message = getattr(reply, "message", None) or AIMessage(reply.text)
        text = encode(message)
        tokens = getattr(message, "usage_metadata", None) or {
            "input_tokens": sent // BYTES_PER_TOKEN,
            "output_tokens": size(text) // BYTES_PER_TOKEN,
        }

        @retry_transaction
        @attempt.ledger.transaction()
        def record() -> ModelCalled:
            called = ModelCalled(
                subgoal=attempt.subgoal,
                attempt=attempt.attempt,
                role="executor",
                model=name,
                input=[],
                output=attempt.ledger.put(text),
                status="ok",
                usage=prices.settled(name, attempt.ledger.state.plan.setup.prices, tokens),
                reservation=0,
                worked=attempt.meter.worked(),
            )
            attempt.ledger.append(called)
            return called

        called = record()
        with traces.model_call(attempt, name, "executor", began) as span:
            span.replied(called)
