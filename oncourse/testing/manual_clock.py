"""A clock that tests move."""

import asyncio
from datetime import UTC, datetime, timedelta

from oncourse.records.clock import Clock


class ManualClock(Clock):
    """Stands still until it is advanced. Give it to `Agent(clock=)`."""

    def __init__(self, start: datetime = datetime(2030, 1, 1, tzinfo=UTC)) -> None:
        self._now = start.astimezone(UTC)

    def advance(self, **length: float) -> None:
        """Move on by `seconds`, `hours`, `days`, or any other argument of `timedelta`."""
        self._now += timedelta(**length)

    def now(self) -> datetime:
        return self._now

    def ticks(self) -> float:
        return self._now.timestamp()

    async def sleep(self, seconds: float) -> None:
        self.advance(seconds=seconds)
        await asyncio.sleep(0)
