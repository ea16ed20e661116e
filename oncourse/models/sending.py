"""Sends one request to a chat model, and tells how its reply ended."""

from typing import Any, Literal

from langchain_core.exceptions import ContextOverflowError, ModelRefusalError
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, UsageMetadata
from langchain_core.runnables import ensure_config

from oncourse.journal.provider_errors import status_of, words_of
from oncourse.models.conversation import Conversation
from oncourse.models.provider_apis import api_of
from oncourse.models.wrapped import Bindings

Status = Literal["ok", "cut_off", "refused", "filtered", "paused", "overflow"]

_UNBOUND = Bindings()
# llama.cpp's, OpenAI's and vLLM's, which LangChain looks for only in the message, or not at all.
_TOO_LONG = ("exceed_context_size", "context_length_exceeded", "maximum context length")
_STOPS: dict[str, Status] = {
    "max_tokens": "cut_off",
    "length": "cut_off",
    "schema_enforcement_failed": "cut_off",
    "refusal": "refused",
    "content_filter": "filtered",
    "pause_turn": "paused",
    "model_context_window_exceeded": "overflow",
    "context_exceeded": "overflow",
}
# With a schema, OpenAI's SDK raises these where it would otherwise give a finish reason.
_RAISED: dict[str, Status] = {
    "LengthFinishReasonError": "cut_off",
    "ContentFilterFinishReasonError": "filtered",
}


async def send(
    chat: BaseChatModel, conversation: Conversation, bindings: Bindings = _UNBOUND, role: str = ""
) -> tuple[AIMessage, Status]:
    """One request, and how its reply ended. Callbacks are told the `role` that makes it."""
    api = api_of(chat)
    try:
        request = api.request(conversation, bindings)
        metadata = ensure_config()["metadata"] | {"oncourse_role": role}
        given = await bindings.around(request.runnable).ainvoke(
            request.messages, {"metadata": metadata}, **request.options
        )
    except ModelRefusalError as error:
        return refusal(words_of(error)), "refused"
    except Exception as error:
        said = f"{error} {getattr(error, 'body', '')}"
        too_long = status_of(error) == 413 or any(sign in said for sign in _TOO_LONG)
        if too_long or isinstance(error, ContextOverflowError):
            return overflow(), "overflow"
        if status := _RAISED.get(type(error).__name__):
            return AIMessage(""), status
        raise
    reply: AIMessage = given["raw"] if isinstance(given, dict) else given
    api.check_whole(reply)
    return ending_of(reply)


def ending_of(reply: AIMessage) -> tuple[AIMessage, Status]:
    """The reply with how it ended. A refusal is given its reason, which the ledger then keeps."""
    fields = ("stop_reason", "normalized_finish_reason", "finish_reason", "done_reason")
    reasons = (str(reply.response_metadata.get(field)).lower() for field in fields)
    status: Status = next((_STOPS[reason] for reason in reasons if reason in _STOPS), "ok")
    if why := _why_refused(reply):
        reply.additional_kwargs["refusal"] = why
        return reply, "refused"
    # A paused reply is sent back to be continued, which a tool call with no result would spoil.
    if status == "paused" and (reply.tool_calls or reply.invalid_tool_calls):
        return reply, "cut_off"
    return reply, status


def overflow() -> AIMessage:
    """What stands for the reply to a request that was too long. It is not billed."""
    unbilled = UsageMetadata(input_tokens=0, output_tokens=0, total_tokens=0)
    return AIMessage("", usage_metadata=unbilled)


def refusal(why: str) -> AIMessage:
    return AIMessage("", additional_kwargs={"refusal": why})


def _why_refused(reply: AIMessage) -> str:
    """The provider's reason, wherever Anthropic, OpenAI or Gemini puts one."""
    about = reply.response_metadata
    details, feedback = about.get("stop_details") or {}, about.get("prompt_feedback") or {}
    reasons: list[Any] = [reply.additional_kwargs.get("refusal")]
    reasons += [block.get("refusal") for block in reply.content if isinstance(block, dict)]
    if details.get("type") == "refusal":
        reasons += [details.get("category"), details.get("explanation")]
    if blocked := feedback.get("block_reason"):
        reasons += [getattr(blocked, "value", blocked), feedback.get("block_reason_message")]
    if about.get("normalized_finish_reason") == "refusal" and not any(reasons):
        reasons += [about.get("finish_reason"), about.get("finish_message")]
    return ": ".join(str(each) for each in reasons if each and each != "refusal")
