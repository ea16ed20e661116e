"""Calls a planner, judge or check that is a function, and stops waiting for one that hangs."""

import asyncio
from collections.abc import Callable
from typing import Any

from oncourse.journal.journal import Journal, Parked, Stopped, StuckError
from oncourse.system.threads import call_user

LOOK_SECONDS = 1.0
# A call gets this long to finish, even if the run is paused or its time is used up.
GRACE_SECONDS = 10.0


async def call_role(journal: Journal, function: Callable[[Any], Any], argument: Any) -> Any:
    """Raises `StuckError` at the run's timeout, and unwinds if the run is paused or closed."""
    deadline = asyncio.timeout(None)
    reason: BaseException | None = None

    async def watch() -> None:
        nonlocal reason
        try:
            await _raise_when_overdue(journal)
        except (Exception, Parked, Stopped) as error:
            reason = error
            deadline.reschedule(0)

    watcher = asyncio.create_task(watch())
    try:
        async with deadline:
            value = await call_user(function, argument)
    except Exception:
        if reason is None:
            raise
    finally:
        watcher.cancel()
    if reason is not None:
        raise reason
    return value


async def _raise_when_overdue(journal: Journal) -> None:
    ledger = journal.ledger
    seconds = ledger.state.plan.setup.timeout
    # Count the looks, not the time, so that a machine's sleep is not held against the function.
    waited = 0.0
    while waited < seconds:
        await asyncio.sleep(LOOK_SECONDS)
        waited += LOOK_SECONDS
        if ledger.refresh().closed or waited >= GRACE_SECONDS:
            journal.proceed()
    raise StuckError(f"it ran past the timeout of {seconds:g} s")
