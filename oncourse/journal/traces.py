"""OpenTelemetry spans, by the GenAI conventions. With no tracer provider, none is made."""

import os
from collections import Counter
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import Any

from langchain_core.messages import BaseMessage, ToolMessage
from opentelemetry import trace
from opentelemetry.trace import SpanKind, StatusCode

from oncourse.journal import outputs
from oncourse.journal.journal import Journal, Parked
from oncourse.journal.messages import decode
from oncourse.journal.readable import whole_messages
from oncourse.journal.trace_export import has_provider
from oncourse.ledger.ledger import Ledger
from oncourse.records.errors import describe
from oncourse.records.events import AttemptEnded, ModelCalled, ToolCalled
from oncourse.records.record import Json, canonical
from oncourse.records.result import Result
from oncourse.system.secrets import scrub_ids_too
from oncourse.text.bounded import clip

_CAPTURE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
# Bytes of a tool's arguments or result. A prompt has a cap of its own.
_LONGEST = 100_000
_ROLES = {"system": "system", "human": "user", "ai": "assistant", "tool": "tool"}
_FINISHES = {"ok": "stop", "cut_off": "length", "overflow": "length", "refused": "content_filter"}
_FINISHES["filtered"] = "content_filter"
# Where the conventions' name for a provider is not LangChain's.
_PROVIDER_NAMES = {
    **dict.fromkeys(("azure", "azure_openai"), "azure.ai.openai"),
    **dict.fromkeys(("bedrock", "bedrock_converse", "amazon_bedrock"), "aws.bedrock"),
    **dict.fromkeys(("anthropic_bedrock", "anthropic-bedrock"), "aws.bedrock"),
    **dict.fromkeys(("google_vertexai", "google_anthropic_vertex"), "gcp.vertex_ai"),
    **dict.fromkeys(("mistral", "mistralai"), "mistral_ai"),
    "azure_ai": "azure.ai.inference",
    "google_genai": "gcp.gemini",
    "ibm": "ibm.watsonx.ai",
    "xai": "x_ai",
}


@dataclass(frozen=True)
class Traced:
    """An open span, with methods that record the outcome of its work."""

    _span: trace.Span
    _ledger: Ledger

    def replied(self, call: ModelCalled) -> None:
        finish = _FINISHES.get(call.status, call.status)
        self._outcome(call.status)
        self._set(
            {
                "gen_ai.response.finish_reasons": [finish],
                "gen_ai.usage.input_tokens": call.usage.input_tokens,
                "gen_ai.usage.output_tokens": call.usage.output_tokens,
                "gen_ai.usage.cache_read.input_tokens": call.usage.cached_tokens,
                "oncourse.usage.dollars": None if call.usage.unpriced_calls else call.usage.dollars,
            }
        )
        if _captures():
            # The first input is the tools and the schema.
            texts = whole_messages(map(self._ledger.text, (*call.input[1:], call.output)))
            *sent, reply = (_message(decode(text)) for text in texts)
            self._set(
                {
                    "gen_ai.input.messages": canonical(sent) if sent else None,
                    "gen_ai.output.messages": canonical([reply | {"finish_reason": finish}]),
                }
            )

    def returned(self, call: ToolCalled) -> None:
        self._outcome(call.status)
        self._set({"oncourse.tool.effect": call.effect})
        if call.status == "failed":
            self._fail((call.error_type or "_OTHER").rpartition(":")[2], call.failure or "")
        if _captures():
            result = outputs.as_text(outputs.load(self._ledger, call)[0])
            self._set(
                {
                    "gen_ai.tool.call.arguments": clip(canonical(call.input), _LONGEST),
                    "gen_ai.tool.call.result": call.output and clip(result, _LONGEST),
                }
            )

    def ruled(self, result: Result) -> None:
        """Record the gate's result. An exception or a timeout is an error, but a refusal is not."""
        reasons = Counter(each.reason for each in result.rejected)
        self._outcome(result.failure or "done")
        self._set(
            {
                "oncourse.goal.version": result.goal_version,
                "oncourse.findings.accepted": len(result.accepted),
                **{f"oncourse.findings.refused.{reason}": n for reason, n in reasons.items()},
            }
        )
        if result.failure in ("error", "timeout"):
            self._fail(result.failure, result.why)

    def attempt_stopped(self, ended: AttemptEnded | None) -> None:
        """Record that an attempt's graph stopped: it `ended`, or if that is None, it paused."""
        if ended:
            self.ruled(Result.model_validate_json(self._ledger.text(ended.output)))
        else:
            self._outcome("paused")

    def run_stopped(self) -> None:
        """Record that the runner stopped, because the run has ended or must wait."""
        self._outcome(self._ledger.state.ending or "paused")
        self._span.set_attribute("oncourse.goal.version", self._ledger.state.plan.version)

    def raised(self, error: BaseException) -> None:
        if isinstance(error, Exception):
            self._outcome("failed")
            self._fail(type(error).__qualname__, describe(error))
        else:
            self._outcome("paused" if isinstance(error, Parked) else "stopped")

    def _outcome(self, outcome: str) -> None:
        self._span.set_attribute("oncourse.outcome", outcome)

    def _fail(self, kind: str, why: str) -> None:
        self._set({"error.type": kind})
        # An error's message may quote a prompt.
        self._span.set_status(StatusCode.ERROR, scrub_ids_too(why) if _captures() else None)

    def _set(self, attributes: dict[str, Any]) -> None:
        self._span.set_attributes(_clean(attributes))


def run(ledger: Ledger) -> AbstractContextManager[Traced]:
    """The span of one runner, from a run's start or resume until it ends or must wait."""
    return _span(ledger, "invoke_workflow", "oncourse", {"gen_ai.workflow.name": "oncourse"})


def attempt(journal: Journal, executor: str) -> AbstractContextManager[Traced]:
    """An attempt, from its start or its resume until it ends or pauses."""
    return _span(journal, "invoke_agent", executor, {"gen_ai.agent.name": executor})


def gate(journal: Journal) -> AbstractContextManager[Traced]:
    return _span(journal, None, "gate", {})


def model_call(
    journal: Journal, model: str, role: str, began: int | None = None
) -> AbstractContextManager[Traced]:
    """One request. `began` is in nanoseconds, for one that is traced only once it is over."""
    provider, _, name = model.partition(":")
    about = {
        "gen_ai.provider.name": _PROVIDER_NAMES.get(provider, provider),
        "gen_ai.request.model": name or None,
        "oncourse.role": role,
    }
    return _span(journal, "chat", name, about, start_time=began, kind=SpanKind.CLIENT)


def tool_call(
    journal: Journal, tool: str, began: int | None = None
) -> AbstractContextManager[Traced]:
    about = {"gen_ai.tool.name": tool, "gen_ai.tool.type": "function"}
    return _span(journal, "execute_tool", tool, about, start_time=began)


@contextmanager
def _span(
    of: Ledger | Journal, operation: str | None, subject: str, about: Json, **options: Any
) -> Iterator[Traced]:
    ledger = of.ledger if isinstance(of, Journal) else of
    if not has_provider():
        yield Traced(trace.INVALID_SPAN, ledger)
        return
    about |= {
        "gen_ai.operation.name": operation,
        "gen_ai.conversation.id": ledger.run_id,
        "oncourse.goal.version": ledger.state.plan.version,
    }
    if isinstance(of, Journal):
        about |= {"oncourse.subgoal.id": of.subgoal, "oncourse.attempt": of.attempt}
    with trace.get_tracer("oncourse").start_as_current_span(
        scrub_ids_too(" ".join(filter(None, (operation, subject)))),
        attributes=_clean(about),
        # Either would store an error's message as it is.
        record_exception=False,
        set_status_on_exception=False,
        **options,
    ) as span:
        traced = Traced(span, ledger)
        try:
            yield traced
        except BaseException as error:
            traced.raised(error)
            raise


def _captures() -> bool:
    return os.environ.get(_CAPTURE, "").strip().lower() in ("true", "span_only", "span_and_event")


def _clean(attributes: dict[str, Any]) -> dict[str, Any]:
    """Remove API keys, and lone surrogates, which would make an exporter drop its batch."""
    return {
        name: scrub_ids_too(value).encode(errors="replace").decode()
        if isinstance(value, str)
        else value
        for name, value in attributes.items()
        if value is not None
    }


def _message(message: BaseMessage) -> dict[str, Any]:
    parts: list[Json] = [{"type": "text", "content": message.text}] if message.text else []
    if isinstance(message, ToolMessage):
        answer = {"id": message.tool_call_id, "response": message.text}
        parts = [{"type": "tool_call_response", **answer}]
    parts += [
        {"type": "tool_call", "id": call["id"], "name": call["name"], "arguments": call["args"]}
        for call in getattr(message, "tool_calls", ())
    ]
    return {"role": _ROLES[message.type], "parts": parts}
