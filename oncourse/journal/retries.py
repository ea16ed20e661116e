"""Handles provider errors: a few quick retries, then a pause that uses up no attempt."""

from collections.abc import Awaitable, Callable
from datetime import datetime, timedelta
from typing import TypeVar

from tenacity import AsyncRetrying, RetryCallState, retry_if_exception, stop_after_attempt

from oncourse.journal.journal import Journal
from oncourse.journal.provider_errors import (
    from_sdk,
    is_transient,
    needs_person,
    retry_after,
    status_of,
    words_of,
)
from oncourse.journal.rate_limits import LONGEST_IN_ALL, RateLimit, UnavailableError

T = TypeVar("T")

TRIES = 3
LONGEST_SLEEP = 10.0
FIRST_COOLDOWN, LONGEST_COOLDOWN = 30.0, 900.0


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
        asked = retry_after(error, clock.now()) or 0
        return (
            (is_model or _from_provider(error)) and is_transient(error) and asked <= LONGEST_SLEEP
        )

    def wait(state: RetryCallState) -> float:
        error = state.outcome and state.outcome.exception()
        asked = retry_after(error, clock.now()) if error else None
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
    except UnavailableError as error:
        limit = RateLimit(journal, subject, "down or turning requests away")
        limit.wait(_cooldown(error, journal.ledger.clock.now(), limit.waits), str(error))
    except Exception as error:
        if not (is_model or _from_provider(error)):
            raise
        said, now = words_of(error), journal.ledger.clock.now()
        if problem := needs_person(error):
            message = f"{subject}: {problem}, then resume. ({said})"
            raise journal.hold_run("user", message, "run") from error
        if not is_transient(error):
            raise
        if not (is_model or from_sdk(error)):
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
    asked = retry_after(error, now) or 0
    if asked > LONGEST_SLEEP:
        return asked
    return min(FIRST_COOLDOWN * 2.0 ** min(earlier, 10), LONGEST_COOLDOWN)


def _from_provider(error: BaseException) -> bool:
    return from_sdk(error) or status_of(error) == 429
