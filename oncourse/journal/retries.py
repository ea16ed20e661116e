"""Handles provider errors: a few quick retries, then a pause that uses up no attempt."""

from collections.abc import Awaitable, Callable
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from typing import TypeVar

from langchain_core.exceptions import (
    ModelAuthenticationError,
    ModelError,
    ModelNotFoundError,
    ModelPermissionDeniedError,
)
from tenacity import AsyncRetrying, RetryCallState, retry_if_exception, stop_after_attempt

from oncourse.journal.journal import Journal
from oncourse.journal.rate_limits import LONGEST_IN_ALL, RateLimit
from oncourse.records.errors import describe

T = TypeVar("T")

TRIES = 3
LONGEST_SLEEP = 10.0
FIRST_COOLDOWN, LONGEST_COOLDOWN = 30.0, 900.0
LONGEST_RETRY_AFTER = 35 * 86_400.0

_NO_CREDIT = (
    "spend_limit_reached",
    "billing_required",
    "credit balance is too low",
    "insufficient_quota",
)
_NO_KEY = "no API key or authorization credentials were provided"
_TRANSIENT = ("overloaded_error", "api_error", "rate_limit_error", "timeout_error")
# By name, because each SDK brings its own copy of httpx.
_DROPPED = {"TransportError", "APIConnectionError", "ConnectionError", "TimeoutError"}
_UNSENT = {"ConnectError", "ConnectTimeout", "ProxyError", "ConnectionRefusedError"}


async def with_retries(
    journal: Journal,
    subject: str,
    call: Callable[[], Awaitable[T]],
    *,
    is_model: bool,
    tries: int = TRIES,
) -> T:
    """Retry a call on transient provider errors, and then fall back to `pause_on_outage`."""
    clock = journal.ledger.clock
    if not is_model:
        RateLimit(journal, subject).keep_waiting()

    def is_retried(error: BaseException) -> bool:
        asked = _retry_after(error, clock.now()) or 0
        return (
            (is_model or _from_provider(error)) and is_transient(error) and asked <= LONGEST_SLEEP
        )

    def wait(state: RetryCallState) -> float:
        error = state.outcome and state.outcome.exception()
        asked = _retry_after(error, clock.now()) if error else None
        return 0.25 * 2.0**state.attempt_number if asked is None else asked

    async def once() -> T:  # tenacity awaits only what is declared async.
        return await call()

    retry, stop = retry_if_exception(is_retried), stop_after_attempt(tries)
    retrying = AsyncRetrying(retry=retry, stop=stop, wait=wait, sleep=clock.sleep, reraise=True)
    return await pause_on_outage(journal, subject, retrying(once), is_model=is_model)


async def pause_on_outage(
    journal: Journal, subject: str, call: Awaitable[T], *, is_model: bool = False
) -> T:
    """Await a model call, or user code that may make one, and pause the run on an outage.

    In user code only a rate limit or a model SDK's error counts: one dead link must fail its call,
    not block the run for ever. A rate limit that is not a model's pauses only its own subgoal.
    """
    try:
        return await call
    except Exception as error:
        if not (is_model or _from_provider(error)):
            raise
        said, now = describe(error, 300), journal.ledger.clock.now()
        if problem := needs_person(error):
            message = f"{subject}: {problem}, then resume. ({said})"
            raise journal.hold_run("user", message, "run") from error
        if not is_transient(error):
            raise
        if not (is_model or _from_sdk(error)):
            limit = RateLimit(journal, subject)
            limit.wait(_cooldown(error, now, limit.waits), said)
        if journal.ledger.state.outage_seconds[subject] >= LONGEST_IN_ALL.total_seconds():
            message = (
                f"{subject} has been rate-limited or unreachable for a day. ({said}) Check the "
                f"provider's status and your connection. `oncourse resume {journal.ledger.run_id}` "
                "tries for another day, and can be given another --model."
            )
            raise journal.hold_run("user", message, "run") from error
        seconds = _cooldown(error, now, journal.ledger.state.outages[subject])
        message = f"{subject} is rate-limited or unreachable. ({said})"
        until = now + timedelta(seconds=seconds)
        raise journal.hold_run("cooldown", message, "calls", subject, until=until) from error


def _cooldown(error: BaseException, now: datetime, earlier: int) -> float:
    """Seconds to wait, after `earlier` cooldowns in a row."""
    asked = _retry_after(error, now) or 0
    if asked > LONGEST_SLEEP:
        return asked
    return min(FIRST_COOLDOWN * 2.0 ** min(earlier, 10), LONGEST_COOLDOWN)


def may_be_billed(error: BaseException) -> bool:
    """Whether a failed request may have cost money: it was sent, and was not rejected."""
    if (_status_of(error) or 0) >= 400 or needs_person(error):
        return False
    cause: BaseException | None = error
    while cause is not None and type(cause).__name__ not in _UNSENT:
        cause = cause.__cause__
    return cause is None


def _status_of(error: BaseException) -> int | None:
    """The HTTP status behind an error of an SDK, httpx, requests, aiohttp or urllib."""
    for holder in (error, getattr(error, "response", None)):
        for name in ("status_code", "status"):
            if isinstance(status := getattr(holder, name, None), int):
                return status
    return None


def _from_sdk(error: BaseException) -> bool:
    package = type(error).__module__.partition(".")[0]
    return isinstance(error, ModelError) or package in ("anthropic", "openai")


def _from_provider(error: BaseException) -> bool:
    return _from_sdk(error) or _status_of(error) == 429


def needs_person(error: BaseException) -> str | None:
    status, said = _status_of(error), f"{error} {getattr(error, 'body', '')}"
    if status == 402 or any(sign in said for sign in _NO_CREDIT):
        return "the account is out of credit or at its spend limit. Add credit or raise the limit"
    if _NO_KEY in said:
        return "the model was given no API key. Give it one"
    if status == 401 or isinstance(error, ModelAuthenticationError):
        return "the provider refused the API key. Set a valid key"
    if status == 403 or isinstance(error, ModelPermissionDeniedError):
        return "the provider denied access. Check that the key may use this model"
    if status == 404 or isinstance(error, ModelNotFoundError):
        return "the provider has no such model. Choose another"
    return None


def is_transient(error: BaseException) -> bool:
    if not isinstance(error, Exception) or needs_person(error):
        return False
    status = _status_of(error) or 0
    return (
        getattr(error, "is_retryable", False) is True
        or status in (408, 429)
        or status >= 500
        # An error in mid-stream comes with the stream's own status, 200.
        or (status == 200 and any(sign in str(error) for sign in _TRANSIENT))
        or any(kind.__name__ in _DROPPED for kind in type(error).__mro__)
    )


def _retry_after(error: BaseException, now: datetime) -> float | None:
    headers = getattr(getattr(error, "response", error), "headers", None) or {}
    value = str(headers.get("retry-after", "")).strip()
    try:
        if value[:1].isdigit():
            seconds = float(value)
        else:
            when = parsedate_to_datetime(value)
            seconds = (when.replace(tzinfo=when.tzinfo or UTC) - now).total_seconds()
    except ValueError:
        return None
    return min(max(seconds, 0.0), LONGEST_RETRY_AFTER)
