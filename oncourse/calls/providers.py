"""What differs between LangChain's chat models: making one, its limits, and sending to it."""

import os
from typing import Any, Literal

from langchain_core.exceptions import ContextOverflowError, ModelRefusalError
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, SystemMessage
from pydantic import SecretStr

from oncourse.calls.conversation import Conversation
from oncourse.ledger.secrets import guard
from oncourse.records.errors import InputError, describe

Status = Literal["ok", "cut_off", "refused", "paused", "overflow"]

# A model that does not state its context is taken to be a small one.
UNKNOWN_WINDOW = 8_000
LONGEST_REPLY = 16_000
_TIMEOUT = 600

_KEYS = {
    "anthropic": ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
    "openai": ("OPENAI_API_KEY",),
}
_STOPS: dict[str, Status] = {
    "max_tokens": "cut_off",
    "length": "cut_off",
    "schema_enforcement_failed": "cut_off",
    "refusal": "refused",
    "content_filter": "refused",
    "pause_turn": "paused",
    "model_context_window_exceeded": "overflow",
    "context_exceeded": "overflow",
}


def full_name(model: str) -> str:
    """`provider:name`. Claude's names need no provider."""
    if ":" in model:
        return model
    if model.startswith("claude"):
        return f"anthropic:{model}"
    raise InputError(
        f"{model!r} names no model. Use provider:name, such as anthropic:claude-sonnet-5-6, "
        "or offline."
    )


def name_of(chat: BaseChatModel) -> str:
    """`provider:name`, or the model's type if it has no name."""
    traced = chat._get_ls_params()
    name = traced.get("ls_model_name")
    return f"{traced.get('ls_provider')}:{name}" if name else chat._llm_type


def connect(model: str | BaseChatModel) -> BaseChatModel:
    """A chat model that is ready to call and leaves retrying to oncourse."""
    chat = _make(model) if isinstance(model, str) else model
    guard(*(v.get_secret_value() for v in vars(chat).values() if isinstance(v, SecretStr)))
    if not _is_claude(chat):
        return chat
    # Left alone it sleeps through any retry-after, asks for 128,000 tokens and never times out.
    settings: dict[str, Any] = {"max_retries": 0, "streaming": True, "require_finish_signal": True}
    if vars(chat)["default_request_timeout"] is None:
        settings["default_request_timeout"] = _TIMEOUT
    if vars(chat)["max_tokens"] == (chat.profile or {}).get("max_output_tokens"):
        settings["max_tokens"] = reply_tokens(window_of(chat))
    chat = chat.model_copy(update=settings)
    for client in ("_client", "_async_client", "_client_params"):
        vars(chat).pop(client, None)
    return chat


def _make(model: str) -> BaseChatModel:
    from langchain.chat_models import init_chat_model

    provider = model.partition(":")[0]
    keys = _KEYS.get(provider, ())
    if keys and not any(os.environ.get(key, "").strip() for key in keys):
        raise InputError(
            f"{model} needs an API key: set {keys[0]}. To run with no key, use --model offline "
            '(model="offline" in Python).'
        )
    settings: dict[str, Any] = {"max_retries": 0, "timeout": _TIMEOUT} if keys else {}
    try:
        chat: BaseChatModel = init_chat_model(model, **settings)
    except (ImportError, ValueError) as error:
        raise InputError(f"Cannot use the model {model}: {describe(error, 300)}") from error
    for field in ("max_tokens", "max_output_tokens", "num_predict"):
        if vars(chat).get(field, 0) is None:
            setattr(chat, field, reply_tokens(window_of(chat)))
    return chat


def _is_claude(chat: BaseChatModel) -> bool:
    return chat._llm_type == "anthropic-chat"


def _is_openai(chat: BaseChatModel) -> bool:
    return chat._llm_type in ("openai-chat", "azure-openai-chat")


def window_of(chat: BaseChatModel) -> int:
    """Its context, in tokens."""
    stated = (chat.profile or {}).get("max_input_tokens") or vars(chat).get("num_ctx")
    return stated or (200_000 if _is_claude(chat) else UNKNOWN_WINDOW)


def reply_tokens(window: int) -> int:
    """The part of a context that is kept for the reply."""
    return min(LONGEST_REPLY, window // 8)


def longest_reply(chat: BaseChatModel) -> int:
    """The most tokens that it can write in one reply."""
    settings = (vars(chat).get(f) for f in ("max_tokens", "max_output_tokens", "num_predict"))
    stated = next((limit for limit in settings if isinstance(limit, int) and limit > 0), None)
    return stated or (chat.profile or {}).get("max_output_tokens") or reply_tokens(window_of(chat))


def calls_tools(chat: BaseChatModel) -> bool:
    """Whether it makes native tool calls."""
    if (stated := (chat.profile or {}).get("tool_calling")) is not None:
        return stated
    # An unknown model behind an OpenAI-style endpoint may take tools and never call them.
    return not _is_openai(chat) and type(chat).bind_tools is not BaseChatModel.bind_tools


async def send(chat: BaseChatModel, conversation: Conversation) -> tuple[AIMessage, Status]:
    """One request, and how its reply ended."""
    try:
        reply = await _invoke(chat, conversation)
    except ContextOverflowError:
        return AIMessage(""), "overflow"
    except ModelRefusalError:
        return AIMessage(""), "refused"
    except Exception as error:
        # With a schema, OpenAI's SDK raises these where it would otherwise give a finish reason.
        stop = {"LengthFinishReasonError": "length", "ContentFilterFinishReasonError": "refusal"}
        if type(error).__name__ in stop:
            return AIMessage(""), _STOPS[stop[type(error).__name__]]
        # llama.cpp's word for it, which LangChain does not know.
        if "exceed_context_size" in str(error):
            return AIMessage(""), "overflow"
        raise
    if reply.additional_kwargs.get("refusal"):
        return reply, "refused"
    fields = ("stop_reason", "normalized_finish_reason", "finish_reason", "done_reason")
    reasons = (str(reply.response_metadata.get(field)).lower() for field in fields)
    return reply, next((_STOPS[reason] for reason in reasons if reason in _STOPS), "ok")


async def _invoke(chat: BaseChatModel, conversation: Conversation) -> AIMessage:
    messages, schema = list(conversation.messages), conversation.schema
    options: dict[str, Any] = {}
    if _is_claude(chat):
        mark = {"cache_control": {"type": "ephemeral"}}
        messages[0] = SystemMessage([{"type": "text", "text": messages[0].text, **mark}])
        # Only a conversation that goes on will read back what is written to the cache for it.
        if conversation.tools:
            options |= mark
    if conversation.tools:
        return await chat.bind_tools(conversation.tools).ainvoke(messages, **options)
    if schema and (_is_claude(chat) or _is_openai(chat)):
        # A forced tool call, LangChain's default, is refused by current Claude models.
        form = {"name": schema["title"], "schema": schema}
        options["response_format"] = {"type": "json_schema", "json_schema": form}
    elif schema and type(chat).bind_tools is not BaseChatModel.bind_tools:
        both: Any = await chat.with_structured_output(schema, include_raw=True).ainvoke(messages)
        raw: AIMessage = both["raw"]
        return raw
    return await chat.ainvoke(messages, **options)
