"""Awaits a user's code, and stops waiting for code that hangs in a paused or closed run."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from oncourse.journal.attempt import Attempt
from oncourse.journal.journal import Journal, Parked, Stopped, StuckError
from oncourse.records.awake import awake_seconds, awake_timeout
from oncourse.system.threads import call_user

T = TypeVar("T")

LOOK_SECONDS = 1.0
# A user's code gets this long to finish, even if the run is paused or its time is used up.
GRACE_SECONDS = 10.0


async def call_role(journal: Journal, function: Callable[[Any], Any], argument: Any) -> Any:
    """Call a planner, judge or check that is a function. Raises `StuckError` at the timeout."""
    seconds = journal.ledger.state.plan.setup.timeout
    try:
        async with awake_timeout(seconds) as deadline:
            return await interruptible(journal, call_user(function, argument))
    except TimeoutError:
        if deadline.expired():
            raise StuckError(f"it ran past the timeout of {seconds:g} s") from None
        raise


async def interruptible(journal: Journal, work: Awaitable[T]) -> T:
    """Await a user's code. It is cancelled, and this unwinds, if the run is paused or closed."""
    deadline = asyncio.timeout(None)
    reason: BaseException | None = None

    async def watch() -> None:
        nonlocal reason
        try:
            await _raise_when_stopped(journal)
        except (Exception, Parked, Stopped) as error:
            reason = error
            deadline.reschedule(0)

    watcher = asyncio.create_task(watch())
    try:
        async with deadline:
            value = await work
    except Exception:
        if reason is None:
            raise
    finally:
        watcher.cancel()
    if reason is not None:
        raise reason
    return value


async def _raise_when_stopped(journal: Journal) -> None:
    attempt = journal if isinstance(journal, Attempt) else None
    since = awake_seconds()
    while True:
        await asyncio.sleep(LOOK_SECONDS)
        # A call may be paid for or change the world, so a pause lets it finish.
        if attempt and (attempt.calling or attempt.graph_is_calling()):
            since = awake_seconds()
        if journal.ledger.refresh().closed or awake_seconds() - since >= GRACE_SECONDS:
            # The time budget stops an executor or a step only at its next call.
            journal.proceed(closing=attempt is not None)
