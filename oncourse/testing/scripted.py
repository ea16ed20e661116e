"""A chat model that follows a script for each role, and fails loudly when it cannot."""

import asyncio
import inspect
import json
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, ToolCall, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult, LLMResult
from langchain_core.runnables import Runnable
from langchain_core.utils.function_calling import convert_to_openai_tool
from pydantic import PrivateAttr

from oncourse.records.case import Verdict
from oncourse.records.setup import OPTIONAL_CALLS
from oncourse.records.subgoal import Plan, Subgoal
from oncourse.system.threads import block_on

_ROLES = {
    "Proposal": "planner",
    "Rulings": "judge",
    "Prose": "writer",
    "Notes": "notes",
    "Shortlist": "shortlist",
    "WorkingQuestions": "scope",
    "OutlineDraft": "outline",
    "OutlineReview": "review",
    "Repairs": "repair",
    "Translations": "translate",
    "OutputDraft": "output",
}
_ids = count(1)


class ScriptError(BaseException):
    """The run went off its script. It is no `Exception`, so no retry or pause can hide it."""


class _CarriedError(Exception):
    """Wraps a `BaseException` to pass it through LangChain, which would treat it as a result."""


@dataclass(frozen=True)
class Request:
    """One request to a `ScriptedModel`.

    Attributes:
        role: The name of the script that answers it.
        messages: Its LangChain messages.
        tools: The JSON description of each tool or schema.

    Example:
        ```python
        from oncourse.testing import Request, call, finish

        def executor(request: Request):
            if request.turn == 1:
                return call("search", query="alumina")
            return finish((request.passages[1], [1]))
        ```
    """

    role: str
    messages: list[BaseMessage]
    tools: list[dict[str, Any]]

    @property
    def text(self) -> str:
        """All that the model was shown, besides `tools`."""
        calls = (c for m in self.messages for c in getattr(m, "tool_calls", ()))
        arguments = (json.dumps(c["args"], ensure_ascii=False) for c in calls)
        return "\n".join([*(message.text for message in self.messages), *arguments])

    @property
    def turn(self) -> int:
        """From 1, within this conversation."""
        return 1 + sum(isinstance(message, AIMessage) for message in self.messages)

    @property
    def passages(self) -> dict[int, str]:
        """The numbered passages, or for a writer the numbered findings, that it was shown."""
        numbered = r"(?ms)^\[(\d+)\] (.*?)(?=\n\[\d+\] |\n  \[q\d|\nSource \"|\n</result>|\Z)"
        shown = (re.findall(numbered, message.text) for message in self.messages[1:])
        passages: dict[int, str] = {}
        for number, text in (each for found in shown for each in found):
            if pointer := re.fullmatch(r"\((?:shown above|(?:same as|part of) \[(\d+)\])\)", text):
                text = passages.get(int(pointer[1] or number), text)
            passages[int(number)] = text
        return passages

    @property
    def cases(self) -> list[dict[str, Any]]:
        """A judge's cases, each with its `kind` and `text`, and with what they share filled in."""
        text = self.messages[1].text
        shared = [json.loads(each) for each in re.findall(r"(?m)^Shared \d+: (.*)$", text)]
        cases = [json.loads(each) for each in re.findall(r"(?m)^Case \d+: (.*)$", text)]
        claims = {f"the text of case {n}": case.get("text") for n, case in enumerate(cases, 1)}

        def whole(part: Any) -> Any:
            if isinstance(part, int):
                return whole(shared[part - 1])
            if isinstance(part, list):
                return [whole(item) for item in part]
            if isinstance(part, dict):
                return {name: whole(value) for name, value in part.items()}
            return claims.get(part, part)

        return [_with_plain_evidence(whole(case)) for case in cases]


def _with_plain_evidence(case: dict[str, Any]) -> dict[str, Any]:
    """Simplify a case for scripts: evidence is a list of texts, except for a finding's."""
    if case["kind"] == "finding" or "evidence" not in case:
        return case
    texts = [item["text"] if isinstance(item, dict) else item for item in case["evidence"]]
    return case | {"evidence": texts}


def call(tool: str, /, **arguments: Any) -> ToolCall:
    """An executor's reply that calls `tool` with `arguments`. A list of these is one turn.

    Example:
        ```python
        from oncourse.testing import ScriptedModel, call

        model = ScriptedModel(executor=[[call("read", uri="a.md"), call("read", uri="b.md")]])
        ```
    """
    return ToolCall(name=tool, args=arguments, id=None, type="tool_call")


def finish(*findings: tuple[str, Sequence[int]], **rest: Any) -> ToolCall:
    """An executor's last reply.

    Args:
        *findings: Each a claim, and the numbers of the passages that it cites.
        **rest: Other fields of `Artifact`.

    Example:
        ```python
        from oncourse.testing import finish

        reply = finish(("Alumina lasted 800 cycles.", [1]), follow_ups=["Study ceria"])
        ```
    """
    found = [{"claim": claim, "passages": list(passages)} for claim, passages in findings]
    return call("finish", **{"findings": found, **rest})


def accept_all(request: Request) -> list[Verdict]:
    """A judge's script that accepts every case of a `request`.

    Example:
        ```python
        from oncourse.testing import ScriptedModel, accept_all

        model = ScriptedModel(judge=accept_all)
        ```
    """
    return [Verdict(True) for _ in request.cases]


class ScriptedModel(BaseChatModel):
    """A model with a script for each role: a list of replies, or a function of `Request`.

    A reply is an `AIMessage`, a string, a dict (as JSON), an exception to raise, a function of the
    request, or in the role's own terms, below. It raises `ScriptError` if a script runs out, a tool
    call lacks its result, or a request is over `context`.

    Attributes:
        planner: Replies with subgoals or a `Plan`.
        executor: Replies with `call` or `finish`.
        judge: Replies with a `Verdict` for each of `request.cases`. With a list, it is asked up to
            12 cases at once, whatever its context. Prefer a function, which is asked as a real
            model is.
        writer: Replies with a part of the report: its `markdown`, or its `sentences`.
        notes: Answers an executor's request for notes, when its context is full.
        shortlist: Answers a request to sift many findings.
        scope: Replies with working `questions`, and what is `unclear`. Like the next four, it is
            asked only if it has a script.
        outline: Replies with the report's `sections`, each a `heading` and its `findings`.
        review: Replies with `notes` for the writer, and with further `work`.
        repair: Replies with `repairs`, each a refused `statement`'s number and its `markdown`.
        translate: Replies with `translations` of the headings that code writes.
        output: Replies with the typed result's `value`, and its `support`: each a `path` and its
            `findings`. If a value is refused, it is asked once more.
        context: Its size in tokens, at four characters each.
        native_tools: Whether it makes tool calls itself.

    Example:
        ```python
        from oncourse import Agent, Goal, Subgoal
        from oncourse.testing import ScriptedModel, accept_all, call, finish

        model = ScriptedModel(
            planner=[[Subgoal(id="a", task="Read about alumina")], []],
            executor=[call("read", uri="alumina.md"), finish(("They reached 1,200 cycles.", [1]))],
            judge=accept_all,
            writer=[{"sentences": [{"text": "For 1,200 cycles.", "findings": [1]}]}],
        )
        run = Agent(model).run(Goal(objective="How long did it last?", sources="examples/coatings"))
        model.assert_finished()
        assert "For 1,200 cycles. [1]" in run.report
        ```
    """

    planner: Any = ()
    executor: Any = ()
    judge: Any = ()
    writer: Any = ()
    notes: Any = ()
    shortlist: Any = ()
    scope: Any = ()
    outline: Any = ()
    review: Any = ()
    repair: Any = ()
    translate: Any = ()
    context: int = 200_000
    native_tools: bool = True
    output: Any = ()
    _requests: list[Request] = PrivateAttr(default_factory=list)
    _used: Counter[str] = PrivateAttr(default_factory=Counter)

    def model_post_init(self, context: Any, /) -> None:
        self.profile = {"max_input_tokens": self.context, "tool_calling": self.native_tools}
        unscripted = [call for call in OPTIONAL_CALLS if not getattr(self, call)]
        listed = any(each and not callable(each) for each in (self.judge, self.shortlist))
        told = {"oncourse_unscripted": unscripted, "oncourse_listed_verdicts": listed}
        self.metadata = (self.metadata or {}) | told

    @property
    def requests(self) -> list[Request]:
        """Every request so far."""
        return self._requests

    def assert_finished(self) -> None:
        """Raise `ScriptError` if a list still has replies that were never asked for."""
        for role in ("executor", *_ROLES.values()):
            script = getattr(self, role)
            if not callable(script) and (left := len(script) - self._used[role]) > 0:
                raise ScriptError(f"The {role}'s script has {left} left unused.")

    @property
    def _llm_type(self) -> str:
        return "scripted"

    def bind_tools(self, tools: Sequence[Any], **_: Any) -> Runnable[Any, AIMessage]:
        return self.bind(tools=[convert_to_openai_tool(tool)["function"] for tool in tools])

    def _generate(self, messages: list[BaseMessage], *_: Any, **options: Any) -> ChatResult:
        return block_on(self._reply(messages, options.get("tools", [])))

    async def agenerate(self, *args: Any, **options: Any) -> LLMResult:
        try:
            return await super().agenerate(*args, **options)
        except _CarriedError as carried:
            raise carried.args[0] from None

    async def _agenerate(self, messages: list[BaseMessage], *_: Any, **options: Any) -> ChatResult:
        try:
            return await self._reply(messages, options.get("tools", []))
        except AssertionError as error:
            raise _CarriedError(ScriptError(f"The script's assertion failed: {error}")) from error
        except (Exception, asyncio.CancelledError):
            raise
        except BaseException as error:
            raise _CarriedError(error) from None

    async def _reply(self, messages: list[BaseMessage], tools: list[dict[str, Any]]) -> ChatResult:
        shape = tools[0]["name"] if len(tools) == 1 else ""
        request = Request(_ROLES.get(shape, "executor"), list(messages), tools)
        tokens = self._check(request)
        self._requests.append(request)
        reply = self._next(request)
        if callable(reply):
            reply = reply(request)
        if inspect.isawaitable(reply):
            reply = await reply
        if isinstance(reply, BaseException):
            raise reply
        message = _as_message(reply, request.role, shape)
        if not message.usage_metadata:
            written = len(message.text + json.dumps(message.tool_calls)) // 4
            usage = {"input_tokens": tokens, "output_tokens": written}
            total = {"usage_metadata": usage | {"total_tokens": tokens + written}}
            message = message.model_copy(update=total)
        return ChatResult(generations=[ChatGeneration(message=message)])

    def _check(self, request: Request) -> int:
        tokens = (len(request.text) + len(json.dumps(request.tools))) // 4
        if tokens > self.context:
            raise ScriptError(
                f"A request of {tokens} tokens is over the context of {self.context}."
            )
        asked = [c["id"] for m in request.messages for c in getattr(m, "tool_calls", ())]
        answered = [m.tool_call_id for m in request.messages if isinstance(m, ToolMessage)]
        if Counter(asked) != Counter(answered):
            raise ScriptError(f"The tool calls {asked} have the results {answered}.")
        return tokens

    def _next(self, request: Request) -> Any:
        script = getattr(self, request.role)
        if callable(script):
            return script
        self._used[request.role] += 1
        if self._used[request.role] > len(script):
            last = request.messages[-1].text[-500:]
            raise ScriptError(f"The {request.role}'s script has no reply for: {last}")
        return script[self._used[request.role] - 1]


def _as_message(reply: Any, role: str, shape: str) -> AIMessage:
    if isinstance(reply, AIMessage):
        return reply
    if isinstance(reply, str):
        return AIMessage(reply)
    if role == "executor":
        calls = reply if isinstance(reply, list) else [reply]
        if shape != "Action":
            return AIMessage("", tool_calls=[each | {"id": f"call_{next(_ids)}"} for each in calls])
        if len(calls) != 1:
            raise ScriptError("A model with no native tools makes one call at a time.")
        reply = {"action": {"tool": calls[0]["name"], "arguments": calls[0]["args"]}}
    elif role == "planner" and not isinstance(reply, dict):
        plan = reply if isinstance(reply, Plan) else Plan(list(reply))
        reply = {"add": [*map(_proposed, plan.add)], "cancel": plan.cancel, "why": plan.why}
    elif role == "judge" and not isinstance(reply, dict):
        reply = {
            "verdicts": [
                {"case": n, "ruling": "accept" if v.ok else v.reason or "off_goal", "why": v.why}
                for n, v in enumerate(reply, 1)
            ]
        }
    return AIMessage(json.dumps(reply))


def _proposed(subgoal: Subgoal) -> dict[str, Any]:
    fields = subgoal.model_dump(include={"id", "task", "done_when", "after", "executor"})
    each = {"each_source" if isinstance(subgoal.each, str) else "each_item": subgoal.each or []}
    return fields | each | {"serves": [1] if subgoal.serves is None else subgoal.serves}
