"""What differs between providers' APIs: settings, effort, caching and replies to a schema."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from langchain_core.exceptions import IncompleteStreamError
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage

from oncourse.adapters.private_names import model_name, model_type
from oncourse.models.cache_lifetime import Lifetime
from oncourse.models.conversation import Conversation
from oncourse.models.wrapped import Bindings, Chat
from oncourse.prompts import prompt
from oncourse.records.record import Json

TIMEOUT = 600

_GPT_VERSION = re.compile(r"gpt-(\d+)(?:\.(\d+))?(?:-|$)")
# From this version on, Chat Completions refuses tools together with reasoning.
_RESPONSES_FROM = (5, 4)


@dataclass
class ChatRequest:
    """What to invoke, with which messages and which further arguments."""

    runnable: Chat
    messages: list[BaseMessage]
    options: dict[str, Any] = field(default_factory=dict)


class ProviderAPI:
    """Any LangChain chat model. A subclass knows more of one API."""

    # LangChain hands OpenAI's `response_format` on to this API in its own form.
    takes_schema = False
    # How long Claude can be asked to cache something, by this route.
    cache_lifetimes: tuple[Lifetime, ...] = ("5m",)

    def __init__(self, chat: BaseChatModel) -> None:
        self.chat, self.fields = chat, vars(chat)

    @property
    def model_id(self) -> str:
        return model_name(self.chat).partition(":")[2]

    @property
    def is_claude(self) -> bool:
        return "claude" in self.model_id.lower()

    def configured(self) -> BaseChatModel:
        """The model with a timeout and no retries of its own, where those can be set."""
        return self.chat

    def effort_settings(self, effort: str) -> dict[str, Any]:
        """The fields that set this level of reasoning, if it has any."""
        return {"reasoning_effort": effort} if "reasoning_effort" in self.fields else {}

    def context_settings(self, tokens: int) -> dict[str, Any]:
        """The fields that tell its server how much context to allow."""
        return {}

    def request(self, conversation: Conversation, bindings: Bindings) -> ChatRequest:
        request = ChatRequest(self.chat, list(conversation.messages))
        if conversation.tools:
            request.runnable = self.chat.bind_tools(conversation.tools)
        elif conversation.schema:
            self._ask_for(conversation.schema, request, bindings)
        if self.is_claude:
            self._cache(request, conversation)
        return request

    def check_whole(self, reply: AIMessage) -> None:
        """Raise if the connection ended in the middle of a reply, and LangChain did not notice."""

    def _ask_for(self, schema: Json, request: ChatRequest, bindings: Bindings) -> None:
        chat = self.chat
        if self.takes_schema:
            form = {"name": schema["title"], "schema": schema}
            request.options["response_format"] = {"type": "json_schema", "json_schema": form}
        elif not defines(chat, "bind_tools"):
            return
        elif self.is_claude or (chat.profile or {}).get("tool_choice") is False:
            # Current Claude models refuse a forced tool, and on Bedrock they refuse a schema too.
            asked = prompt("reply_by_tool", tool=schema["title"])
            request.messages[0] = SystemMessage(f"{request.messages[0].text}\n\n{asked}")
            request.runnable = chat.bind_tools([schema])
        elif not defines(chat, "with_structured_output"):
            # The same request as LangChain's default, whose parser costs several times the CPU.
            request.runnable = chat.bind_tools([schema], tool_choice="any")
        else:
            # This chain does not hand its arguments to the model, so they are set on the model.
            bound = {n: value for n, value in bindings.arguments.items() if n in self.fields}
            chat = chat.model_copy(update=bound)
            request.runnable = chat.with_structured_output(schema, include_raw=True)

    def _cache(self, request: ChatRequest, conversation: Conversation) -> None:
        """Claude caches only what is marked: here the system prompt, and any shared prefix."""
        *shared, rest = conversation.opening_pieces
        lifetime: Lifetime = "5m"
        if (shared or conversation.tools) and conversation.lifetime in self.cache_lifetimes:
            # The system prompt gets it too, since no mark may outlive one before it.
            lifetime = conversation.lifetime
            if shared:
                blocks = [*_text_blocks(shared[:-1]), *self._marked(shared[-1], lifetime)]
                request.messages[1] = HumanMessage([*blocks, *_text_blocks([rest])])
        request.messages[0] = SystemMessage([*self._marked(request.messages[0].text, lifetime)])

    def _marked(self, text: str, lifetime: Lifetime) -> list[Json]:
        """Blocks with this text, at whose end the prompt is cached."""
        return [{"type": "text", "text": text, **_mark(lifetime)}]


class AnthropicAPI(ProviderAPI):
    """Anthropic's own, which by default sleeps through any retry-after and never times out."""

    takes_schema = True
    cache_lifetimes: tuple[Lifetime, ...] = ("5m", "1h")

    @property
    def is_claude(self) -> bool:
        return True

    def configured(self) -> BaseChatModel:
        settings: dict[str, Any] = {
            "max_retries": 0,
            "streaming": True,
            "stream_usage": True,
            "require_finish_signal": True,
            "default_request_timeout": self.fields["default_request_timeout"] or TIMEOUT,
        }
        if (client := self.fields["async_client"]) is not None:
            settings["async_client"] = client.with_options(max_retries=0)
        chat = self.chat.model_copy(update=settings)
        # The copy has any clients that were made and cached under the old settings.
        for name in self.fields:
            if isinstance(getattr(type(chat), name, None), cached_property):
                vars(chat).pop(name, None)
        return chat

    def _cache(self, request: ChatRequest, conversation: Conversation) -> None:
        super()._cache(request, conversation)
        # Only a multi-turn conversation will read back all that is cached for it.
        if conversation.tools and conversation.lifetime:
            request.options |= _mark(conversation.lifetime)


class AnthropicOnBedrockAPI(AnthropicAPI):
    """Anthropic's SDK against Bedrock. LangChain moves the cache's mark to the last block."""

    takes_schema = False
    cache_lifetimes = ("5m",)


class BedrockAPI(ProviderAPI):
    """Bedrock's Converse."""

    def request(self, conversation: Conversation, bindings: Bindings) -> ChatRequest:
        request = super().request(conversation, bindings)
        # LangChain reads the field only when the model is made, and an argument at any time.
        if effort := self.fields["reasoning_effort"]:
            request.options["reasoning_effort"] = effort
        return request

    def _cache(self, request: ChatRequest, conversation: Conversation) -> None:
        if conversation.tools:
            request.options |= _mark("5m")
        else:
            super()._cache(request, conversation)

    def _marked(self, text: str, lifetime: Lifetime) -> list[Json]:
        return [*_text_blocks([text]), {"cachePoint": {"type": "default"}}]


class OpenAIAPI(ProviderAPI):
    """OpenAI's, Azure's, and any server that copies Chat Completions."""

    takes_schema = True

    @property
    def host(self) -> str:
        return str(self.fields["root_async_client"].base_url.host)

    @property
    def url(self) -> str:
        return str(self.fields["root_async_client"].base_url)

    def configured(self) -> BaseChatModel:
        fields = self.fields
        timeout = fields["request_timeout"] or TIMEOUT
        client = fields["root_async_client"].with_options(max_retries=0, timeout=timeout)
        settings = {"root_async_client": client, "async_client": client.chat.completions}
        if fields["stream_usage"] is None and not fields["streaming"]:
            # A reader of tokens makes it stream, and the budget still needs the usage.
            settings["stream_usage"] = True
        if fields["use_responses_api"] is None and self._needs_responses():
            settings["use_responses_api"] = True
            if fields["store"] is None and not fields["use_previous_response_id"]:
                # The ledger then holds the reasoning, so a run outlasts what the provider keeps.
                wanted = {*(fields["include"] or ()), "reasoning.encrypted_content"}
                settings |= {"store": False, "include": sorted(wanted)}
        return self.chat.model_copy(update=settings)

    def _needs_responses(self) -> bool:
        version = _GPT_VERSION.match(self.model_id)
        # Azure writes GPT-3.5 as gpt-35.
        if not version or version[1] == "35":
            return False
        return (int(version[1]), int(version[2] or 0)) >= _RESPONSES_FROM

    def effort_settings(self, effort: str) -> dict[str, Any]:
        if reasoning := self.fields["reasoning"]:
            return {"reasoning": reasoning | {"effort": effort}}
        return super().effort_settings(effort)

    def _ask_for(self, schema: Json, request: ChatRequest, bindings: Bindings) -> None:
        super()._ask_for(schema, request, bindings)
        # Without this the schema is only advice. With it, one that is not closed is refused.
        if _is_closed(schema):
            request.options["response_format"]["json_schema"]["strict"] = True


class GeminiAPI(ProviderAPI):
    takes_schema = True

    def configured(self) -> BaseChatModel:
        # Its `max_retries` counts the first try too.
        settings = {"max_retries": 1, "timeout": self.fields["timeout"] or TIMEOUT}
        return self.chat.model_copy(update=settings)


class OllamaAPI(ProviderAPI):
    takes_schema = True

    def check_whole(self, reply: AIMessage) -> None:
        # LangChain joins Ollama's stream without looking for its end.
        if not reply.response_metadata.get("done"):
            raise IncompleteStreamError("Ollama's reply ended before it was done.")

    def effort_settings(self, effort: str) -> dict[str, Any]:
        return {"reasoning": False if effort == "none" else effort}

    def context_settings(self, tokens: int) -> dict[str, Any]:
        # Otherwise Ollama allows about 4,096 tokens, and drops the rest without a word.
        return {"num_ctx": tokens}


_APIS: dict[str, type[ProviderAPI]] = {
    "anthropic-chat": AnthropicAPI,
    "anthropic-bedrock-chat": AnthropicOnBedrockAPI,
    "anthropic-mantle-chat": AnthropicOnBedrockAPI,
    "amazon_bedrock_converse_chat": BedrockAPI,
    "openai-chat": OpenAIAPI,
    "azure-openai-chat": OpenAIAPI,
    "chat-google-generative-ai": GeminiAPI,
    "chat-ollama": OllamaAPI,
}


def api_of(chat: BaseChatModel) -> ProviderAPI:
    return _APIS.get(model_type(chat), ProviderAPI)(chat)


def defines(chat: BaseChatModel, method: str) -> bool:
    return getattr(type(chat), method) is not getattr(BaseChatModel, method)


def _mark(lifetime: Lifetime) -> Json:
    longer = {} if lifetime == "5m" else {"ttl": lifetime}
    return {"cache_control": {"type": "ephemeral", **longer}}


def _text_blocks(texts: list[str]) -> list[Json]:
    return [{"type": "text", "text": text} for text in texts]


def _is_closed(node: Json) -> bool:
    """Whether every part has a type, and every object requires all its fields and no others."""
    if "anyOf" in node:
        return all(map(_is_closed, node["anyOf"]))
    if node.get("type") == "array":
        return isinstance(node.get("items"), dict) and _is_closed(node["items"])
    if node.get("type") != "object":
        return "type" in node and "default" not in node
    fields = node.get("properties", {})
    return (
        node.get("additionalProperties") is False
        and fields.keys() == set(node.get("required", ()))
        and all(map(_is_closed, fields.values()))
    )
