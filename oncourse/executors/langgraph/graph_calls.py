"""Records a graph's own calls: tool results as sources, and model calls as usage."""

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
from oncourse.executors.langgraph.deep_tools import DeepTools, is_deep
from oncourse.journal import outputs, traces
from oncourse.journal.attempt import WITHIN, Attempt
from oncourse.journal.enclosing import ENCLOSING, EnclosingCall, enclosing
from oncourse.journal.messages import encode
from oncourse.journal.tool_calls import record_result
from oncourse.models.call_budget import admit, usage_of
from oncourse.records.errors import describe
from oncourse.records.events import ModelCalled, Paused, ToolCalled
from oncourse.records.record import Json
from oncourse.records.usage import Usage
from oncourse.text.bounded import size


class Observer(BaseCallbackHandler):
    """Records calls after they are made. It replays none, since the graph's checkpoints do that."""

    # Run in the caller's context, so that it can set a context variable and abort a call.
    run_inline = True
    raise_error = True

    def __init__(self, attempt: Attempt) -> None:
        self._attempt, self._loop = attempt, asyncio.get_running_loop()
        self._tools: dict[UUID, tuple[EnclosingCall, bool, int]] = {}
        self._deep = DeepTools(attempt)
        self._models: dict[UUID, tuple[str, int, int]] = {}
        attempt.graph_is_calling = lambda: bool(self._tools or self._models)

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
        self._deep.starting(call, str(run_id), is_deep(about.get("metadata")))
        self._tools[run_id] = call, effect, time.time_ns()

    def on_chain_start(self, serialized: Any, inputs: Any, **_: Any) -> None:
        call = enclosing()
        if call and call.files is None and isinstance(inputs, dict) and "messages" in inputs:
            files = inputs.get("files")
            call.files = dict(files) if isinstance(files, dict) else {}

    def _needed_approval(self, tool: str) -> bool:
        with self._attempt.ledger.store.lock:
            raised: list[Paused] = list(self._attempt.ledger.state.raised.values())
        return any(each.pause.tool == tool for each in raised)

    def on_tool_end(self, output: Any, *, run_id: UUID, **_: Any) -> None:
        if run_id not in self._tools:
            return
        call = self._tools[run_id][0]
        if isinstance(output, Command):
            update = output.update if isinstance(output.update, dict) else {}
            self._deep.updated(call, str(run_id), update.get("files"))
            output = next(reversed(update.get("messages", ())), None)
        if getattr(output, "status", None) == "error":
            self._deep.refused(call, str(run_id))
            self._finish(run_id, None, str(value_of(output))[:2_000])
        else:
            self._finish(run_id, self._deep.result(call, value_of(output)))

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
        attempt = self._attempt
        key = f"tool:{attempt.name}:seen/{run_id}"
        about: Json = {"key": key, "tool": call.name, "input": call.arguments, "effect": effect}
        with traces.tool_call(attempt, call.name, began) as span:
            if failure:
                span.returned(attempt.record(ToolCalled, status="failed", failure=failure, **about))
            else:
                texts = outputs.prepare(value, call.name, call.quotable)
                span.returned(record_result(attempt, texts, **about))

    def on_llm_start(
        self, serialized: Any, prompts: list[str], *, run_id: UUID, **about: Any
    ) -> None:
        if around := enclosing():
            around.disown()
        traced = about.get("metadata") or {}
        name = ":".join(filter(None, (traced.get("ls_provider"), traced.get("ls_model_name"))))
        # Its maximum cost is unknown here, so only check that some budget is left.
        admit(self._attempt, name, Usage(calls=1), closing=False)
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
        called = attempt.record_text(
            ModelCalled,
            encode(message),
            role="executor",
            model=name,
            input=[],
            status="ok",
            usage=usage_of(attempt.ledger.state.plan.setup.prices, name, message, sent),
            reservation=0,
            worked=attempt.meter.worked(),
        )
        with traces.model_call(attempt, name, "executor", began) as span:
            span.replied(called)
