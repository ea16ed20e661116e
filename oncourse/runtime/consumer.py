"""Takes one run's attempts from their queue, and runs each under its own lease."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress

from oncourse.ledger.database import DroppedError, LeaseLostError
from oncourse.ledger.ledger import Ledger
from oncourse.ledger.subgoal_record import SubgoalRecord
from oncourse.runtime.attempt_runner import AttemptRunner
from oncourse.runtime.queues import Claim, Queue

POLL_SECONDS = 0.2

_log = logging.getLogger("oncourse")


class QueueConsumer:
    """Runs queued attempts as tasks of this process.

    `share` says how many more jobs to take, given the waiting jobs and the number taken.

    `changed` is set whenever a leg is over.
    """

    def __init__(
        self,
        attempts: AttemptRunner,
        share: Callable[[list[int], int], int],
        changed: asyncio.Event,
    ) -> None:
        self._attempts, self._share, self._changed = attempts, share, changed
        self._ledger = attempts.ledger
        self._queue = Queue(self._ledger, "attempt")
        self._tasks: dict[asyncio.Task[None], Claim] = {}
        self.wake = asyncio.Event()

    @property
    def busy(self) -> bool:
        return bool(self._tasks)

    async def run(self) -> None:
        """Run until cancelled or until an internal error. Unfinished jobs are requeued."""
        try:
            while True:
                self.wake.clear()
                for task in [task for task in self._tasks if task.done()]:
                    self._release(task)
                    if not task.cancelled():
                        task.result()
                waiting = self._queue.waiting()
                self._ledger.refresh()
                self._drop_unwanted()
                for _ in range(self._share(waiting, len(self._tasks)) if waiting else 0):
                    if not self._take():
                        break
                with suppress(TimeoutError):
                    async with asyncio.timeout(POLL_SECONDS):
                        await self.wake.wait()
        finally:
            await self._stop()

    def _take(self) -> bool:
        if claim := self._queue.take():
            task = asyncio.create_task(self._run_job(claim))
            task.add_done_callback(lambda _: self.wake.set())
            self._tasks[task] = claim
        return claim is not None

    def _due(self, claim: Claim) -> SubgoalRecord | None:
        """The job's subgoal, unless the plan has moved on."""
        state = self._ledger.state
        entry = state.plan.running.get(claim.subgoal)
        return entry if entry and entry.leg == claim.leg and not state.ending else None

    def _is_unwanted(self, claim: Claim) -> bool:
        state = self._ledger.state
        entry = state.plan.entries.get(claim.subgoal)
        return bool(entry and (state.closed or entry.status == "cancelled"))

    async def _run_job(self, claim: Claim) -> None:
        self._ledger.refresh()
        try:
            while entry := self._due(claim):
                with suppress(DroppedError):
                    return await self._work(entry, self._ledger.fenced(claim.fence))
        except LeaseLostError:
            self._lost(claim)

    async def _work(self, entry: SubgoalRecord, ledger: Ledger) -> None:
        await self._attempts.sources.index(recorded=False)
        context = self._attempts.context(entry, ledger)
        while not (context.is_over() or ledger.state.ending):
            await self._attempts.run(context, taken=True)
            self._changed.set()

    def _drop_unwanted(self) -> None:
        live = False
        for task, claim in self._tasks.items():
            if task.cancelling():
                continue
            if self._is_unwanted(claim):
                task.cancel()
            elif not live:
                # A process loses all its leases at once, so checking the oldest is enough.
                try:
                    self._ledger.store.db.check_fence(claim.fence)
                    live = True
                except LeaseLostError:
                    self._lost(claim)
                    task.cancel()

    def _lost(self, claim: Claim) -> None:
        about = self._ledger.run_id, claim.subgoal
        _log.warning("%s: this process stalled, and subgoal %r was handed on.", *about)

    def _release(self, task: asyncio.Task[None]) -> None:
        claim = self._tasks.pop(task)
        failed = task.cancelled() or task.exception() is not None
        self._queue.release(claim, done=not (failed and self._due(claim)))

    async def _stop(self) -> None:
        for task, claim in self._tasks.items():
            # The others have ended, and are only clearing up.
            if self._due(claim) or self._is_unwanted(claim):
                task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        for task in list(self._tasks):
            self._release(task)
