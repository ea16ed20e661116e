"""`poll`: checks on something at intervals, with no replay of the earlier checks."""

import inspect
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any, TypeVar, cast

from oncourse.journal.attempt import WITHIN, current
from oncourse.records.errors import InputError

T = TypeVar("T")

_LONGEST = timedelta(days=365)
_WAITING = "A timer is running until the next check."


def poll(check: Callable[[], T], every: timedelta) -> T:
    """Call a function until it gives a true value, and return that. The subgoal pauses in between.

    A loop around `wait_until` replays all its earlier rounds at each wake. This replays none.

    Args:
        check: A tool, or a function that calls tools, with no arguments. Its calls are made afresh
            in each round. If it is async, await the result.
        every: How long to wait after a false value: over zero, and up to a year.

    Example:
        ```python
        from datetime import timedelta
        from pathlib import Path

        from oncourse import poll, tool

        @tool
        def results() -> list[str]:
            '''List the job's output files.'''
            return [str(path) for path in Path("out").glob("*.csv")]

        def executor(brief):
            files = poll(results, every=timedelta(minutes=5))
        ```
    """
    attempt = current("poll")
    if not callable(check):
        raise InputError(f"poll takes a function, not {type(check).__name__}. Leave off the ().")
    if not (isinstance(every, timedelta) and timedelta(0) < every <= _LONGEST):
        raise InputError("poll's `every` is a timedelta of over zero, and up to a year.")
    name = attempt.claim("poll")
    subject = f"{attempt.name}:{name}"
    # Each timer that has ended was one round, so only the latest round is run.
    number = attempt.ledger.refresh().rounds["until", subject]
    scope = f"{name}.{number}/"

    def settle(value: Any) -> Any:
        if value:
            return value
        until = attempt.ledger.clock.now() + every
        ended = attempt.pause(f"{subject}:{number}", "until", _WAITING, subject, until=until)
        # This round's timer ended during the check. Parking on it starts the next round at once.
        raise attempt.park(ended.pause)

    async def awaited(result: Awaitable[Any]) -> Any:
        with _within(scope):
            return settle(await result)

    with _within(scope):
        result = check()
    return cast(T, awaited(result) if inspect.isawaitable(result) else settle(result))


@contextmanager
def _within(scope: str) -> Iterator[None]:
    token = WITHIN.set(scope)
    try:
        yield
    finally:
        WITHIN.reset(token)
