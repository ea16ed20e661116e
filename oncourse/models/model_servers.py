"""Asks a model's own server for its context and abilities."""

import re
from typing import Any

from langchain_core.language_models import ModelProfile

from oncourse.models.profiles import SMALL_PARAMETERS, SMALL_WINDOW
from oncourse.models.provider_apis import OllamaAPI, OpenAIAPI, ProviderAPI

# Ollama sets aside memory for all the context that it is asked for, so a model's whole one is not.
OLLAMA_CONTEXT = 32_768

_TIMEOUT = 5
# As llama.cpp, vLLM, OpenRouter and Groq name it.
_CONTEXT_KEYS = ("n_ctx", "max_model_len", "context_length", "context_window")
_NUM_CTX = re.compile(r"(?m)^num_ctx\s+(\d+)")


def ask_server(api: ProviderAPI) -> ModelProfile:
    """What the server says. Nothing, if it is down: a call will then report that."""
    if isinstance(api, OllamaAPI):
        return _ask_ollama(api)
    if isinstance(api, OpenAIAPI) and not is_openais_own(api):
        return _ask_openai_style(api)
    return {}


def is_openais_own(api: ProviderAPI) -> bool:
    """Whether OpenAI or Azure serves it. Their lists of models state no context."""
    if not isinstance(api, OpenAIAPI):
        return False
    return "azure_endpoint" in api.fields or api.host.endswith((".openai.com", ".azure.com"))


def _ask_openai_style(api: OpenAIAPI) -> ModelProfile:
    import openai

    if (client := api.fields["root_client"]) is None:
        return {}
    try:
        listed = client.with_options(max_retries=0, timeout=_TIMEOUT).get("models", cast_to=object)
    except (openai.APIError, ValueError):
        return {}
    models = listed.get("data") if isinstance(listed, dict) else listed
    models = [each for each in models if isinstance(each, dict)] if isinstance(models, list) else []
    named = [each for each in models if each.get("id") == api.model_id]
    # llama.cpp serves its one model under any name.
    if not (found := named or [each for each in models if len(models) == 1 and "meta" in each]):
        return {}
    about = found[0] | _part(found[0], "meta")
    profile: ModelProfile = {}
    if context := next(filter(None, (_count(about.get(key)) for key in _CONTEXT_KEYS)), None):
        profile["max_input_tokens"] = _usable(context, about.get("n_params"))
    if longest := _count(_part(about, "top_provider").get("max_completion_tokens")):
        profile["max_output_tokens"] = longest
    if isinstance(parameters := about.get("supported_parameters"), list):
        profile["tool_calling"] = "tools" in parameters
    return profile


def _ask_ollama(api: OllamaAPI) -> ModelProfile:
    import httpx
    import ollama

    settings = (api.fields["client_kwargs"] or {}) | (api.fields["sync_client_kwargs"] or {})
    try:
        client = ollama.Client(api.fields["base_url"], **settings | {"timeout": _TIMEOUT})
        shown = client.show(api.model_id)
    except (ollama.ResponseError, ConnectionError, httpx.HTTPError, ValueError):
        return {}
    profile: ModelProfile = {}
    info = shown.modelinfo or {}
    trained = _count(info.get(f"{info.get('general.architecture')}.context_length"))
    chosen = _NUM_CTX.search(shown.parameters or "")
    if trained or chosen:
        usual = _usable(OLLAMA_CONTEXT, info.get("general.parameter_count"))
        wanted = int(chosen[1]) if chosen else usual
        profile["max_input_tokens"] = min(wanted, trained or wanted)
    if shown.capabilities is not None:
        profile["tool_calling"] = "tools" in shown.capabilities
        profile["reasoning_output"] = "thinking" in shown.capabilities
    return profile


def _usable(context: int, parameters: Any) -> int:
    """A model of few parameters needs a small model's prompts, whatever its server allows."""
    is_small = (count := _count(parameters)) is not None and count < SMALL_PARAMETERS
    return min(context, SMALL_WINDOW) if is_small else context


def _part(about: dict[str, Any], key: str) -> dict[str, Any]:
    return part if isinstance(part := about.get(key), dict) else {}


def _count(value: Any) -> int | None:
    return value if isinstance(value, int) and value > 0 else None
