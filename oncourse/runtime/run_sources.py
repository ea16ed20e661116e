"""Indexes a run's source folders on this machine, and again after each wait or change of them."""

import asyncio
import time
from collections.abc import Callable

from oncourse.journal.journal import Stopped
from oncourse.ledger.ledger import Ledger
from oncourse.memory.source_snapshots import store_snapshot
from oncourse.records.awake import suspensions
from oncourse.records.events import Indexed, Indexing
from oncourse.runtime.goal_file import library_for
from oncourse.system.threads import in_thread


class RunSources:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self.library = library_for(ledger.state.plan.goal, ledger.store.home)
        self._indexed: list[str] | None = None
        self._waits = 0
        self._found: tuple[int, dict[str, str]] = (0, {})
        self._lock = asyncio.Lock()
        self.stopped = False

    async def index(self, *, recorded: bool) -> None:
        """Update this machine's index. If `recorded`, as for the planner, log it in the ledger."""
        async with self._lock:
            ledger, goal = self._ledger, self._ledger.state.latest_goal
            waits = len(ledger.state.answers) + suspensions()
            is_new = goal.sources != self._indexed
            if is_new or (goal.sources and waits != self._waits):
                library = library_for(goal, ledger.store.home)
                if is_new and not recorded:
                    library.check()
                progress = self._progress(recorded)
                self._found = (
                    await in_thread(library.refresh, progress) if goal.sources else (0, {})
                )
                self._indexed, self.library = goal.sources, library
                self._waits = waits
            found = self._found
            if recorded and found != (ledger.state.plan.documents, ledger.state.plan.skipped):
                ledger.append(Indexed(documents=found[0], skipped=found[1]))

    def _progress(self, recorded: bool) -> Callable[[int, int], None]:
        told_at = time.monotonic()

        def progress(done: int, total: int) -> None:
            nonlocal told_at
            if self.stopped:
                raise Stopped
            if recorded and time.monotonic() - told_at > 1:
                self._ledger.append(Indexing(done=done, total=total))
                told_at = time.monotonic()

        return progress

    async def match(self, glob: str) -> list[str]:
        return await in_thread(self.library.match, glob) if self._indexed else []

    async def snapshot(self, ledger: Ledger) -> str:
        """Store the sources as they are now, and return that snapshot's hash."""
        library = self.library

        def store() -> str:
            return store_snapshot(ledger, library.documents(), library.unread(), library.links)

        return await in_thread(store) if self._indexed else ""
