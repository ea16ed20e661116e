"""`Clock`: the source of time, which tests can replace."""

import asyncio
import time
from datetime import UTC, datetime


class Clock:
    """The real time. `oncourse.testing.ManualClock` is one that tests move."""

    def now(self) -> datetime:
        """The date and time, for events and timers."""
        return datetime.now(UTC)

    def ticks(self) -> float:
        """Seconds that never jump, for measuring work."""
        return time.monotonic()

    async def sleep(self, seconds: float) -> None:
        """Wait briefly between two tries of a call."""
        await asyncio.sleep(seconds)
