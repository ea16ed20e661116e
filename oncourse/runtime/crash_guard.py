"""Keeps an attempt that kills its process from doing so for ever, or to other attempts."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress

from oncourse.graphs.attempt_steps import AttemptContext, end_as_crashed
from oncourse.ledger.lease import this_process
from oncourse.records.errors import StorageError
from oncourse.records.events import HandedBack, Taken


class CrashGuard:
    """Starts one run's attempts in this process."""

    def __init__(self) -> None:
        self._starting = asyncio.Lock()
        self._running = 0
        self._idle = asyncio.Event()

    async def run(
        self, context: AttemptContext, work: Callable[[], Awaitable[None]], taken: bool
    ) -> None:
        """Run `work`, unless the attempt has died too often. If it is `taken`, a death counts."""
        ledger, subgoal = context.ledger, context.entry.id
        if deaths := ledger.state.deaths.too_many(subgoal):
            return end_as_crashed(context, deaths)
        async with self._turn(alone=ledger.state.deaths.suspects(subgoal)):
            if not taken:
                return await work()
            ledger.append(Taken(subgoal=subgoal, attempt=context.attempt, by=this_process()))
            try:
                await work()
            except BaseException:
                with suppress(StorageError):  # Report only the first error.
                    if not (ledger.state.ending or context.is_over()):
                        ledger.append(HandedBack(subgoal=subgoal, attempt=context.attempt))
                raise

    @asynccontextmanager
    async def _turn(self, alone: bool) -> AsyncIterator[None]:
        """One that runs `alone` waits for the others to end, and lets no more start."""
        async with self._starting:
            if alone:
                if self._running:
                    self._idle.clear()
                    await self._idle.wait()
                yield
                return
            self._running += 1
        try:
            yield
        finally:
            self._running -= 1
            if not self._running:
                self._idle.set()
