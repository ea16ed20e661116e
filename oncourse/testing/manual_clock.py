"""A clock that tests move."""

import asyncio
from datetime import UTC, datetime, timedelta

from oncourse.records.clock import Clock


class ManualClock(Clock):
    """A clock for `Agent(clock=)`, which stands still until it is advanced.

    Args:
        start: Its first time.

    Example:
        ```python
        from oncourse.testing import ManualClock

        clock = ManualClock()
        clock.advance(days=1)
        assert f"{clock.now():%Y-%m-%d}" == "2030-01-02"
        ```
    """

    def __init__(self, start: datetime = datetime(2030, 1, 1, tzinfo=UTC)) -> None:
        self._now = start.astimezone(UTC)

    def advance(self, **length: float) -> None:
        """Move on by a `length`, given as the arguments of `timedelta`."""
        self._now += timedelta(**length)

    def now(self) -> datetime:
        return self._now

    def ticks(self) -> float:
        return self._now.timestamp()

    async def sleep(self, seconds: float) -> None:
        self.advance(seconds=seconds)
        await asyncio.sleep(0)
