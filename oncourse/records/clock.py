"""`Clock`: the source of time, which tests can replace."""

import asyncio
from datetime import UTC, datetime

from oncourse.records.awake import awake_seconds


class Clock:
    """The real time. `oncourse.testing.ManualClock` is one that tests move."""

    def now(self) -> datetime:
        """The date and time, for events and timers."""
        return datetime.now(UTC)

    def ticks(self) -> float:
        """Seconds for measuring work. They never jump, and leave out suspensions."""
        return awake_seconds()

    async def sleep(self, seconds: float) -> None:
        """Wait briefly between two tries of a call."""
        await asyncio.sleep(seconds)
