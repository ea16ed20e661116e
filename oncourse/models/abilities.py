"""Finds out a model's context and abilities, and where each came from."""

from langchain_core.language_models import ModelProfile

from oncourse.adapters.private_names import model_name
from oncourse.models import prices
from oncourse.models.model_servers import ask_server, is_openais_own
from oncourse.models.profiles import UNKNOWN_WINDOW
from oncourse.models.provider_apis import (
    BedrockAPI,
    GeminiAPI,
    OllamaAPI,
    OpenAIAPI,
    ProviderAPI,
    defines,
)
from oncourse.records.errors import InputError
from oncourse.records.setup import Abilities, ContextSource

# No current model of these makers has less.
CLAUDE_WINDOW, HOSTED_WINDOW = 200_000, 128_000


def abilities_of(
    api: ProviderAPI, context: int | None, effort: str | None, before: Abilities | None
) -> Abilities:
    """`context` and `effort` are the user's. `before` stands in for a server that is down."""
    stated: ModelProfile = api.chat.profile or {}
    served = {} if "max_input_tokens" in stated else ask_server(api)
    if not served and before and before.context_from == "server":
        served = {"max_input_tokens": before.context, "tool_calling": before.native_tools}
        served["max_output_tokens"] = before.longest_reply or 0
    profile = served | stated
    tokens, source = _context(api, context, stated, served)
    native = profile.get("tool_calling")
    if native is None:
        # An unknown model behind an OpenAI-style endpoint may take tools and never call them.
        doubted = isinstance(api, OpenAIAPI) and not _is_hosted(api)
        native = defines(api.chat, "bind_tools") and not doubted
    return Abilities(
        model=model_name(api.chat),
        context=tokens,
        context_from=source,
        native_tools=native,
        longest_reply=profile.get("max_output_tokens") or None,
        effort=effort if effort and _takes(effort, api, profile) else None,
    )


def _context(
    api: ProviderAPI, given: int | None, stated: ModelProfile, served: ModelProfile
) -> tuple[int, ContextSource]:
    if tokens := given or api.fields.get("num_ctx"):
        return tokens, "given"
    if tokens := stated.get("max_input_tokens"):
        return tokens, "profile"
    if tokens := served.get("max_input_tokens"):
        return tokens, "server"
    # An open model's listed context says nothing of what your own server allows it.
    own_server = isinstance(api, OpenAIAPI | OllamaAPI) and not _is_hosted(api)
    if not own_server and (tokens := prices.listed_context(model_name(api.chat))):
        return tokens, "genai-prices"
    if isinstance(api, OpenAIAPI) and (tokens := prices.context_at(api.url, api.model_id)):
        return tokens, "genai-prices"
    if api.is_claude:
        return CLAUDE_WINDOW, "assumed"
    return HOSTED_WINDOW if _is_hosted(api) else UNKNOWN_WINDOW, "assumed"


def _is_hosted(api: ProviderAPI) -> bool:
    """Whether it is one of the large makers' models, whatever proxy it is behind."""
    return (
        isinstance(api, GeminiAPI | BedrockAPI)
        or is_openais_own(api)
        or (not isinstance(api, OllamaAPI) and prices.is_proprietary(api.model_id))
    )


def _takes(effort: str, api: ProviderAPI, profile: ModelProfile) -> bool:
    """Whether it has levels of effort. Raises if it has, and this is none of them."""
    if levels := profile.get("reasoning_effort_levels"):
        if effort not in levels:
            raise InputError(
                f"{model_name(api.chat)} has no effort {effort!r}. Give one of {', '.join(levels)}."
            )
    elif profile.get("reasoning_output") is False or isinstance(api, BedrockAPI):
        return False
    elif api.is_claude and "reasoning_output" in profile:
        return False  # An older Claude, which thinks but takes no level.
    return bool(api.effort_settings(effort))
