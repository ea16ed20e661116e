"""Provider-specific code for LangChain's chat models: creation, limits and requests."""

import os
from functools import cached_property
from typing import Any, Literal

from langchain_core.exceptions import ContextOverflowError, ModelRefusalError
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, UsageMetadata
from langchain_core.runnables import ensure_config
from pydantic import SecretStr

from oncourse.adapters.private_names import model_type
from oncourse.models.cache_marks import mark, marked_opening
from oncourse.models.conversation import Conversation
from oncourse.models.profiles import UNKNOWN_WINDOW
from oncourse.models.wrapped import Bindings, Chat
from oncourse.records.errors import InputError, describe
from oncourse.system.secrets import guard

Status = Literal["ok", "cut_off", "refused", "paused", "overflow"]

LONGEST_REPLY = 16_000
LOCAL_TEMPERATURE = 0.2
_HERE = ("127.0.0.1", "localhost", "::1")
_TIMEOUT = 600
_UNBOUND = Bindings()

_KEYS = {
    "anthropic": ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
    "openai": ("OPENAI_API_KEY",),
}
_REPLY_LIMITS = ("max_tokens", "max_output_tokens", "num_predict")
# llama.cpp's and OpenAI's codes, which LangChain looks for only in the message, or not at all.
_TOO_LONG = ("exceed_context_size", "context_length_exceeded")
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
    if all(model.partition(":")):
        return model
    if model.startswith("claude"):
        return f"anthropic:{model}"
    raise InputError(
        f"{model!r} names no model. Use provider:name, such as anthropic:claude-sonnet-5-6, "
        "or offline."
    )


def keys_for(model: str) -> dict[str, str]:
    """The keys now in the environment for `provider:name`, by their variables."""
    names = _KEYS.get(model.partition(":")[0], ())
    return {name: key for name in names if (key := os.environ.get(name, "").strip())}


def connect(model: str | BaseChatModel) -> BaseChatModel:
    """A chat model with a reply limit and no retries of its own. A model object is copied."""
    chat = _make(model) if isinstance(model, str) else model
    fields = vars(chat)
    guard(*(v.get_secret_value() for v in fields.values() if isinstance(v, SecretStr)))
    # Without a limit on the reply, no worst case could be reserved for it.
    limit = reply_tokens(window_of(chat))
    limit = min(limit, (chat.profile or {}).get("max_output_tokens") or limit)
    settings: dict[str, Any] = {
        name: limit for name in _REPLY_LIMITS if fields.get(name, 0) is None
    }
    if _is_claude(chat):
        return _claude(chat, limit)
    if _is_openai(chat):
        timeout = fields["request_timeout"] or _TIMEOUT
        client = fields["root_async_client"].with_options(max_retries=0, timeout=timeout)
        settings |= {"root_async_client": client, "async_client": client.chat.completions}
        if fields["stream_usage"] is None and not fields["streaming"]:
            # A reader of tokens makes it stream, and the budget still needs the usage.
            settings["stream_usage"] = True
    return chat.model_copy(update=settings) if settings else chat


def _claude(chat: BaseChatModel, limit: int) -> BaseChatModel:
    """Configure a Claude model.

    By default it sleeps through any retry-after, asks for 128,000 tokens and never times out.
    """
    fields = vars(chat)
    settings: dict[str, Any] = {
        "max_retries": 0,
        "streaming": True,
        "stream_usage": True,
        "require_finish_signal": True,
        "default_request_timeout": fields["default_request_timeout"] or _TIMEOUT,
    }
    if fields["max_tokens"] == (chat.profile or {}).get("max_output_tokens"):
        settings["max_tokens"] = limit
    if fields["async_client"] is not None:
        settings["async_client"] = fields["async_client"].with_options(max_retries=0)
    chat = chat.model_copy(update=settings)
    # The copy has any clients that were made and cached under the old settings.
    for name in fields:
        if isinstance(getattr(type(chat), name, None), cached_property):
            vars(chat).pop(name, None)
    return chat


def _make(model: str) -> BaseChatModel:
    from langchain.chat_models import init_chat_model

    provider, keys = model.partition(":")[0], keys_for(model)
    if provider in _KEYS and not keys:
        raise InputError(
            f"{model} needs an API key: set {_KEYS[provider][0]}. To run with no key, use "
            '--model offline (model="offline" in Python).'
        )
    for name, key in keys.items():
        if not (key.isascii() and key.isprintable()):
            raise InputError(f"{name} has a character that no key has. Copy the key again, whole.")
    try:
        chat: BaseChatModel = init_chat_model(model)
    except (ImportError, ValueError) as error:
        extra = provider == "openai" and isinstance(error, ImportError)
        why = "it needs an extra: pip install 'oncourse[openai]'" if extra else describe(error, 300)
        raise InputError(f"Cannot use the model {model}: {why}") from error
    if _is_openai(chat) and vars(chat)["root_client"].base_url.host in _HERE:
        # Local servers sample as for a chat, at about 0.8, and a small model then garbles facts.
        return chat if chat.profile else chat.model_copy(update={"temperature": LOCAL_TEMPERATURE})
    return chat


def _is_claude(chat: BaseChatModel) -> bool:
    return model_type(chat) == "anthropic-chat"


def _is_openai(chat: BaseChatModel) -> bool:
    return model_type(chat) in ("openai-chat", "azure-openai-chat")


def window_of(chat: BaseChatModel) -> int:
    """Its context window, in tokens."""
    stated = (chat.profile or {}).get("max_input_tokens") or vars(chat).get("num_ctx")
    return stated or (200_000 if _is_claude(chat) else UNKNOWN_WINDOW)


def reply_tokens(window: int) -> int:
    """The part of a context that is kept for the reply."""
    return min(LONGEST_REPLY, window // 8)


def longest_reply(chat: BaseChatModel, bindings: Bindings = _UNBOUND) -> int:
    """The most tokens that it can write in one reply."""
    bound = map(bindings.arguments.get, (*_REPLY_LIMITS, "max_completion_tokens"))
    settings = (*bound, *map(vars(chat).get, _REPLY_LIMITS))
    stated = next((limit for limit in settings if isinstance(limit, int) and limit > 0), None)
    return stated or (chat.profile or {}).get("max_output_tokens") or reply_tokens(window_of(chat))


def calls_tools(chat: BaseChatModel) -> bool:
    """Whether it makes native tool calls."""
    if (stated := (chat.profile or {}).get("tool_calling")) is not None:
        return stated
    # An unknown model behind an OpenAI-style endpoint may take tools and never call them.
    return not _is_openai(chat) and _defines(chat, "bind_tools")


def _defines(chat: BaseChatModel, method: str) -> bool:
    return getattr(type(chat), method) is not getattr(BaseChatModel, method)


async def send(
    chat: BaseChatModel, conversation: Conversation, bindings: Bindings = _UNBOUND, role: str = ""
) -> tuple[AIMessage, Status]:
    """One request, and how its reply ended. Callbacks are told the `role` that makes it."""
    try:
        runnable, messages, options = _request(chat, conversation, bindings)
        metadata = ensure_config()["metadata"] | {"oncourse_role": role}
        given = await bindings.around(runnable).ainvoke(messages, {"metadata": metadata}, **options)
        reply: AIMessage = given["raw"] if isinstance(given, dict) else given
    except ModelRefusalError:
        return AIMessage(""), "refused"
    except Exception as error:
        said = f"{error} {getattr(error, 'body', '')}"
        if isinstance(error, ContextOverflowError) or any(sign in said for sign in _TOO_LONG):
            unbilled = UsageMetadata(input_tokens=0, output_tokens=0, total_tokens=0)
            return AIMessage("", usage_metadata=unbilled), "overflow"
        # With a schema, OpenAI's SDK raises these where it would otherwise give a finish reason.
        stop = {"LengthFinishReasonError": "length", "ContentFilterFinishReasonError": "refusal"}
        if type(error).__name__ in stop:
            return AIMessage(""), _STOPS[stop[type(error).__name__]]
        raise
    if reply.additional_kwargs.get("refusal"):
        return reply, "refused"
    fields = ("stop_reason", "normalized_finish_reason", "finish_reason", "done_reason")
    reasons = (str(reply.response_metadata.get(field)).lower() for field in fields)
    status: Status = next((_STOPS[reason] for reason in reasons if reason in _STOPS), "ok")
    # A paused reply is sent back to be continued, which a tool call with no result would spoil.
    if status == "paused" and (reply.tool_calls or reply.invalid_tool_calls):
        return reply, "cut_off"
    return reply, status


def _request(
    chat: BaseChatModel, conversation: Conversation, bindings: Bindings
) -> tuple[Chat, list[BaseMessage], dict[str, Any]]:
    """What to invoke, with which messages and which further arguments."""
    messages, schema = list(conversation.messages), conversation.schema
    options: dict[str, Any] = {}
    if _is_claude(chat):
        messages[:2] = marked_opening(conversation)
        # Only a multi-turn conversation will read back what is cached for it.
        if conversation.tools:
            options |= mark("5m")
    if conversation.tools:
        return chat.bind_tools(conversation.tools), messages, options
    if schema and (_is_claude(chat) or _is_openai(chat)):
        # A forced tool call, LangChain's default, is refused by current Claude models.
        form = {"name": schema["title"], "schema": schema}
        options["response_format"] = {"type": "json_schema", "json_schema": form}
    elif schema and _defines(chat, "bind_tools"):
        if not _defines(chat, "with_structured_output"):
            # The same request as LangChain's default, whose parser costs several times the CPU.
            return chat.bind_tools([schema], tool_choice="any"), messages, options
        # This chain does not hand its arguments to the model, so they are set on the model.
        settings = {n: value for n, value in bindings.arguments.items() if n in vars(chat)}
        chat = chat.model_copy(update=settings)
        return chat.with_structured_output(schema, include_raw=True), messages, options
    return chat, messages, options
