"""Makes a LangChain chat model ready for a run: its key, abilities and limit on a reply."""

import os
from dataclasses import dataclass
from typing import Any

from langchain_core.language_models import BaseChatModel
from pydantic import SecretStr

from oncourse.adapters.private_names import has_default_max_tokens
from oncourse.models import prices
from oncourse.models.abilities import abilities_of
from oncourse.models.profiles import SMALL_WINDOW
from oncourse.models.provider_apis import TIMEOUT, AnthropicAPI, OpenAIAPI, ProviderAPI, api_of
from oncourse.models.wrapped import Bindings
from oncourse.records.errors import InputError, describe
from oncourse.records.setup import Abilities
from oncourse.system.secrets import guard

USUAL_REPLY = 16_000
# For a model that does not state its longest reply: what nearly all allow, and what large ones do.
SAFE_REPLY, LARGE_REPLY = 8_000, 64_000
REPLY_GROWTH = 4
LOCAL_TEMPERATURE = 0.2

_HERE = ("127.0.0.1", "localhost", "::1")
_REPLY_LIMITS = ("max_tokens", "max_output_tokens", "num_predict")
_AWS_KEYS = (
    "AWS_ACCESS_KEY_ID",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SESSION_TOKEN",
    "AWS_BEARER_TOKEN_BEDROCK",
)


@dataclass(frozen=True)
class _Provider:
    """`keys` are environment variables. Some providers have other ways to sign in."""

    extra: str = ""
    keys: tuple[str, ...] = ()
    needs_key: bool = False


_PROVIDERS = {
    "anthropic": _Provider("", ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"), needs_key=True),
    "openai": _Provider("openai", ("OPENAI_API_KEY",), needs_key=True),
    "azure_openai": _Provider("openai", ("AZURE_OPENAI_API_KEY", "AZURE_OPENAI_AD_TOKEN")),
    "google_genai": _Provider("gemini", ("GOOGLE_API_KEY", "GEMINI_API_KEY")),
    "bedrock": _Provider("bedrock", _AWS_KEYS),
    "bedrock_converse": _Provider("bedrock", _AWS_KEYS),
    "anthropic_bedrock": _Provider("bedrock", _AWS_KEYS),
    "ollama": _Provider("ollama"),
}


@dataclass(frozen=True)
class Connected:
    """A chat model that is ready. `limit_field` has the limit on a reply, if that was set here."""

    chat: BaseChatModel
    abilities: Abilities
    limit_field: str | None

    def reply_limit(self, bindings: Bindings, cut_offs: int = 0, prompt_tokens: int = 0) -> int:
        """The most tokens for a reply. Thinking counts, so a limit set here grows when hit."""
        able = self.abilities
        bound = map(bindings.arguments.get, (*_REPLY_LIMITS, "max_completion_tokens"))
        if limit := next(filter(_is_limit, bound), None):
            return int(limit)
        limit = next(filter(_is_limit, map(vars(self.chat).get, _REPLY_LIMITS)), None)
        if not limit:
            return able.longest_reply or reply_tokens(able.context)
        # A small model is cut off because it repeats itself.
        if not self.limit_field or able.context <= SMALL_WINDOW:
            return int(limit)
        most = min(able.longest_reply or LARGE_REPLY, able.context - prompt_tokens)
        return int(max(limit, min(limit * REPLY_GROWTH**cut_offs, most)))

    def limited_to(self, tokens: int) -> BaseChatModel:
        if not self.limit_field or vars(self.chat)[self.limit_field] == tokens:
            return self.chat
        return self.chat.model_copy(update={self.limit_field: tokens})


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
    names = _PROVIDERS.get(model.partition(":")[0], _Provider()).keys
    return {name: key for name in names if (key := os.environ.get(name, "").strip())}


def connect(
    model: str | BaseChatModel,
    context: int | None = None,
    effort: str | None = None,
    before: Abilities | None = None,
) -> Connected:
    """Give a model a limit on its reply, and no retries of its own. A model object is copied."""
    api = api_of(_make(model) if isinstance(model, str) else model)
    guard(*(v.get_secret_value() for v in api.fields.values() if isinstance(v, SecretStr)))
    able = abilities_of(api, context, effort, before)
    settings = api.context_settings(able.context)
    if able.effort:
        settings |= api.effort_settings(able.effort)
    elif isinstance(model, str) and _is_unknown_and_local(api):
        # Local servers sample as for a chat, at about 0.8, and a small model then garbles facts.
        settings["temperature"] = LOCAL_TEMPERATURE
    # Without a limit on the reply, no worst case could be reserved for it.
    if limit_field := _unset_limit(api):
        usual = USUAL_REPLY if prices.is_proprietary(api.model_id) else SAFE_REPLY
        settings[limit_field] = min(reply_tokens(able.context), able.longest_reply or usual)
    chat = api.configured()
    return Connected(chat.model_copy(update=settings) if settings else chat, able, limit_field)


def reply_tokens(window: int) -> int:
    """The part of a context that is kept for the reply."""
    return min(USUAL_REPLY, window // 8)


def _make(model: str) -> BaseChatModel:
    from langchain.chat_models import init_chat_model

    (name, _, model_id), keys = model.partition(":"), keys_for(model)
    provider = _PROVIDERS.get(name, _Provider())
    if provider.needs_key and not keys:
        raise InputError(
            f"{model} needs an API key: set {provider.keys[0]}. To run with no key, use "
            '--model offline (model="offline" in Python).'
        )
    for variable, key in keys.items():
        if not (key.isascii() and key.isprintable()):
            raise InputError(
                f"{variable} has a character that no key has. Copy the key again, whole."
            )
    # These SDKs read their settings only when the client is made.
    settings: dict[str, Any] = {}
    if name in ("bedrock", "bedrock_converse"):
        name, settings = "bedrock_converse", {"timeout": TIMEOUT, "max_retries": 0}
    elif name == "ollama":
        settings = {"client_kwargs": {"timeout": TIMEOUT}}
    elif name == "google_genai" and keys:
        settings = {"api_key": next(iter(keys.values()))}
    try:
        chat: BaseChatModel = init_chat_model(f"{name}:{model_id}", **settings)
    except Exception as error:  # Each SDK has its own error for a missing setting.
        why = describe(error, 300)
        if provider.extra and isinstance(error, ImportError):
            why = f"it needs an extra: pip install 'oncourse[{provider.extra}]'"
        raise InputError(f"Cannot use the model {model}: {why}") from error
    return chat


def _is_unknown_and_local(api: ProviderAPI) -> bool:
    """Not so a large maker's model behind a local proxy, which may refuse a temperature."""
    is_local = isinstance(api, OpenAIAPI) and api.host in _HERE
    return is_local and not (api.chat.profile or prices.is_proprietary(api.model_id))


def _unset_limit(api: ProviderAPI) -> str | None:
    """The field for the limit on a reply, if the user has not set it."""
    if isinstance(api, AnthropicAPI):
        return "max_tokens" if has_default_max_tokens(api.chat) else None
    return next((name for name in _REPLY_LIMITS if api.fields.get(name, 0) is None), None)


def _is_limit(value: Any) -> bool:
    return isinstance(value, int) and value > 0
