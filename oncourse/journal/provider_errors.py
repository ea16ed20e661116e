"""Reads an error of a provider's SDK: whether it will pass, needs a person, or may be billed."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any

from langchain_core.exceptions import (
    ModelAuthenticationError,
    ModelError,
    ModelInvalidRequestError,
    ModelNotFoundError,
    ModelPermissionDeniedError,
)

from oncourse.records.errors import describe

LONGEST_RETRY_AFTER = 35 * 86_400.0

_NO_CREDIT = "the account is out of credit or at its spend limit. Add credit or raise the limit"
_BAD_KEY = "the provider refused the API key. Set a valid key"
# What time will not cure, by the providers' own words. Many of these come as a 400 or a 429.
_SIGNS = {
    _NO_CREDIT: (
        *("spend_limit_reached", "billing_required", "credit balance is too low"),
        *("API usage limits", "insufficient_quota", "billing_hard_limit_reached"),
        *("credits are depleted", "spending cap", "_requests, limit: 0"),
    ),
    "the model was given no API key. Give it one": (
        *("no API key or authorization credentials were provided", "Unable to locate credentials"),
    ),
    _BAD_KEY: ("API_KEY_INVALID", "API key not valid", "security token included in the request"),
    "the model does not fit in memory. Choose a smaller model or --context": (
        "requires more system memory",
    ),
}
_SDKS = ("anthropic", "openai", "ollama", "google.genai", "langchain_google_genai")
_BEDROCK_CALLS = ("Converse", "InvokeModel")
# Bedrock's errors in mid-stream have a code and no status.
_AWS_STATUSES = {
    "throttlingexception": 429,
    "internalserverexception": 500,
    "modelerrorexception": 500,
    "modelstreamerrorexception": 500,
    "serviceunavailableexception": 503,
    "validationexception": 400,
}
_MID_STREAM = ("overloaded_error", "api_error", "rate_limit_error", "timeout_error")
# By name, because each SDK brings its own HTTP library.
_DROPPED = {"TransportError", "APIConnectionError", "ConnectionError", "TimeoutError"}
_DROPPED |= {"HTTPClientError", "ClientConnectionError", "ProtocolError"}
_UNSENT = {"ConnectError", "ConnectTimeout", "ProxyError", "ConnectionRefusedError"}
_UNSENT |= {"EndpointConnectionError", "ConnectTimeoutError", "ParamValidationError"}
_GEMINI_DELAY = re.compile(r"'retryDelay': '([\d.]+)s'")


def words_of(error: BaseException) -> str:
    """The provider's own message on one line, without the JSON around it."""
    error = _original(error)
    body: Any = getattr(error, "body", None) or getattr(error, "details", None)
    while isinstance(body, dict):
        body = body.get("error") or body.get("message")
    if isinstance(body, str) and (status := status_of(error)):
        return f"HTTP {status}: {' '.join(body.split())[:500]}"
    return describe(error, 500)


def status_of(error: BaseException) -> int | None:
    """The HTTP status behind an error of an SDK, httpx, requests, aiohttp or urllib."""
    error = _original(error)
    response = getattr(error, "response", None)
    if isinstance(response, dict):
        code = str(response.get("Error", {}).get("Code")).lower()
        status = _AWS_STATUSES.get(code) or response.get("ResponseMetadata", {}).get(
            "HTTPStatusCode"
        )
        return status if isinstance(status, int) else None
    for holder in (error, response):
        for name in ("status_code", "status"):
            if isinstance(status := getattr(holder, name, None), int):
                # Ollama gives -1 for an error in mid-stream, when its runner has failed.
                return 500 if status == -1 else status
    return None


def from_sdk(error: BaseException) -> bool:
    """Whether a model's SDK raised it. boto's errors count only if they are Bedrock's."""
    module = f"{type(error).__module__}."
    return (
        isinstance(error, ModelError)
        or module.startswith(tuple(f"{name}." for name in _SDKS))
        or str(getattr(error, "operation_name", "")).startswith(_BEDROCK_CALLS)
    )


def needs_person(error: BaseException) -> str | None:
    """What is wrong and how to mend it, if it is an error of the whole account or model."""
    status, said = status_of(error), f"{error} {getattr(error, 'body', '')}"
    for problem, signs in _SIGNS.items():
        if any(sign in said for sign in signs):
            return problem
    if status == 402:
        return _NO_CREDIT
    if status == 401 or isinstance(error, ModelAuthenticationError):
        return _BAD_KEY
    if status == 403 or isinstance(error, ModelPermissionDeniedError):
        return "the provider denied access. Check that the key may use this model"
    if status == 404 or isinstance(error, ModelNotFoundError):
        return "the provider has no such model. Choose another"
    return None


def is_transient(error: BaseException) -> bool:
    if not isinstance(error, Exception) or needs_person(error):
        return False
    status = status_of(error) or 0
    return (
        getattr(error, "is_retryable", False) is True
        or status in (408, 409, 429)
        or status >= 500
        # An error in mid-stream comes with the stream's own status, 200.
        or (status == 200 and any(sign in str(error) for sign in _MID_STREAM))
        or any(kind.__name__ in _DROPPED for kind in type(error).__mro__)
    )


def is_rejection(error: BaseException) -> bool:
    """Whether the provider found the request invalid, for no reason that is known here."""
    invalid = isinstance(error, ModelInvalidRequestError) or 400 <= (status_of(error) or 0) < 500
    return invalid and not (needs_person(error) or is_transient(error))


def may_be_billed(error: BaseException) -> bool:
    """Whether a failed request may have cost money: it was sent, and was not turned away."""
    mid_stream = type(error).__name__ == "EventStreamError"
    if ((status_of(error) or 0) >= 400 and not mid_stream) or needs_person(error):
        return False
    cause: BaseException | None = error
    while cause is not None and type(cause).__name__ not in _UNSENT:
        cause = cause.__cause__
    return cause is None


def retry_after(error: BaseException, now: datetime) -> float | None:
    """The seconds that the provider asks to be left alone for."""
    value = str(_headers(_original(error)).get("retry-after", "")).strip()
    if not value and (delay := _GEMINI_DELAY.search(str(error))):
        value = delay[1]
    try:
        if value[:1].isdigit():
            seconds = float(value)
        else:
            when = parsedate_to_datetime(value)
            seconds = (when.replace(tzinfo=when.tzinfo or UTC) - now).total_seconds()
    except ValueError:
        return None
    return min(max(seconds, 0.0), LONGEST_RETRY_AFTER)


def _headers(error: BaseException) -> Mapping[str, Any]:
    response = getattr(error, "response", error)
    if isinstance(response, dict):
        return response.get("ResponseMetadata", {}).get("HTTPHeaders") or {}
    return getattr(response, "headers", None) or {}


def _original(error: BaseException) -> BaseException:
    """LangChain's errors for Gemini keep the response only in their cause."""
    wrapped = type(error).__module__.startswith("langchain_google_genai.")
    return (wrapped and error.__cause__) or error
