"""The interface of attempt pools, and the pool that runs attempts as tasks of this process."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Coroutine
from contextvars import copy_context
from typing import Any

from oncourse.runtime.attempt_runner import AttemptRunner


class AttemptPool(ABC):
    """Runs dispatched attempts.

    `changed` is set when there may be new events. `crashed` gets any error in the pool's own code.
    """

    def __init__(self, attempts: AttemptRunner) -> None:
        self._attempts, self._ledger = attempts, attempts.ledger
        self.changed = asyncio.Event()
        self.crashed: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        # Copied outside any node: an attempt with the planner's config would interrupt the planner.
        self._context = copy_context()
        self._tasks: dict[str, asyncio.Task[None]] = {}

    @property
    @abstractmethod
    def busy(self) -> bool:
        """Whether any attempt is running."""

    @abstractmethod
    def sync(self) -> None:
        """Start what is dispatched and has not ended or paused, and stop what was cancelled."""

    async def stop(self) -> None:
        """Cancel this process's work. What it recorded is there for the next runner."""
        for name, task in self._tasks.items():
            entry = self._ledger.state.plan.entries.get(name)
            # The others have ended, and are only clearing up.
            if entry is None or entry.status in ("running", "cancelled"):
                task.cancel()
        await asyncio.gather(*self._tasks.values(), return_exceptions=True)
        # Retrieve any exception, or asyncio would print it. The runner no longer needs it.
        if not self.crashed.cancel():
            self.crashed.exception()

    def _start(self, name: str, work: Coroutine[Any, Any, None]) -> None:
        def done(task: asyncio.Task[None]) -> None:
            del self._tasks[name]
            self.changed.set()
            if not task.cancelled() and (error := task.exception()) and not self.crashed.done():
                self.crashed.set_exception(error)

        self._tasks[name] = asyncio.create_task(work, context=self._context.copy())
        self._tasks[name].add_done_callback(done)


class LocalPool(AttemptPool):
    """One task in this process for each running subgoal."""

    def __init__(self, attempts: AttemptRunner) -> None:
        super().__init__(attempts)
        running = self._ledger.state.plan.running
        self._inherited = {(name, entry.leg) for name, entry in running.items()}

    @property
    def busy(self) -> bool:
        return bool(self._tasks)

    def sync(self) -> None:
        if self.crashed.done():
            return
        plan = self._ledger.state.plan
        for name, task in self._tasks.items():
            if plan.entries[name].status == "cancelled" and not task.cancelling():
                task.cancel()
        for entry in [each for name, each in plan.running.items() if name not in self._tasks]:
            context = self._attempts.context(entry, self._ledger)
            if not context.is_over():
                taken = (entry.id, entry.leg) in self._inherited
                self._start(entry.id, self._attempts.run(context, taken))
