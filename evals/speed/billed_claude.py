"""LangChain's Claude model with a script in place of the API, which counts what each request costs.

It imports nothing of oncourse, because the peer runs in an environment of its own.
"""

import json
import threading
from collections import Counter, defaultdict
from collections.abc import Callable
from typing import Any

from langchain_anthropic import ChatAnthropic
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.outputs import ChatGeneration, ChatResult

from evals.speed import work
from evals.speed.prompt_cache import CHARACTERS_PER_TOKEN, PromptCache

CALL_SECONDS = 10
_WORKERS = ("executor", "subagent")


class Bill:
    """Tokens by role, and the simulated time by which the cache expires.

    `batch` subtasks run at once and take `seconds` together. Any other call takes `CALL_SECONDS`.
    """

    def __init__(self, batch: int, seconds: float, shortest: int) -> None:
        self.roles: dict[str, Counter[str]] = defaultdict(Counter)
        self.now = 0.0
        self.on_time_passed: Callable[[float], None] = lambda seconds: None
        self._worker_seconds = seconds / (work.LOOKUPS + 1) / batch
        self._cache, self._lock = PromptCache(shortest), threading.Lock()

    def add(self, role: str, body: dict[str, Any], reply: AIMessage) -> Counter[str]:
        calls = (
            call["name"] + json.dumps(call["args"], ensure_ascii=False) for call in reply.tool_calls
        )
        with self._lock:
            tokens = self._cache.serve(body, self.now)
            tokens["output"] = len(reply.text + "".join(calls)) // CHARACTERS_PER_TOKEN
            self.roles[role].update(tokens, calls=1)
            seconds = self._worker_seconds if role in _WORKERS else CALL_SECONDS
            self.now += seconds
            self.on_time_passed(seconds)
        return tokens


class BilledClaude(ChatAnthropic):
    """Each side sees a real `ChatAnthropic`, and so marks its prompts as it would for the API."""

    script: Callable[[list[BaseMessage], tuple[str, ...]], work.Turn]
    bill: Any = None

    def _generate(self, messages: list[BaseMessage], *_: Any, **options: Any) -> ChatResult:
        options.pop("run_manager", None)
        form = options.get("response_format")
        body = self._get_request_payload(messages, **options)
        tools = tuple(tool["name"] for tool in body.get("tools", ()))
        role, reply, _ = self.script(messages, (form["json_schema"]["name"],) if form else tools)
        if form:
            reply = AIMessage(json.dumps(reply.tool_calls[0]["args"], ensure_ascii=False))
        tokens = self.bill.add(role, body, reply)
        total, output = tokens.total(), tokens["output"]
        usage = {"input_tokens": total - output, "output_tokens": output, "total_tokens": total}
        reply.usage_metadata = usage
        return ChatResult(generations=[ChatGeneration(message=reply)])

    async def _agenerate(self, messages: list[BaseMessage], *_: Any, **options: Any) -> ChatResult:
        return self._generate(messages, **options)


def billed_claude(
    script: Callable[..., work.Turn], batch: int, seconds: float, context: int | None = None
) -> BilledClaude:
    """`context` is in tokens, and is the model's own by default."""
    model = BilledClaude(
        model=work.MODEL, api_key="never-sent", disable_streaming=True, script=script
    )
    model.bill = Bill(batch, seconds, model.profile["cache"]["explicit"]["min_tokens"])
    if context:
        model.profile = model.profile | {"max_input_tokens": context}
    return model
