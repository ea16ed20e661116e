"""A sitting on a shared home: the same graphs, with a queue between the planner and attempts."""

import asyncio
import time
from collections.abc import Callable
from copy import copy
from typing import Any

from langgraph.checkpoint.base import BaseCheckpointSaver

from oncourse.graphs.attempt_graph import AttemptContext
from oncourse.graphs.context import Decision, Roles
from oncourse.ledger.lease import this_process
from oncourse.ledger.ledger import Ledger
from oncourse.ledger.plan_state import SubgoalRecord
from oncourse.ledger.postgres.members import heartbeat
from oncourse.ledger.postgres.queues import Queue
from oncourse.ledger.state import PendingEvents
from oncourse.records import events as ev
from oncourse.runtime.checkpointer import Checkpointer
from oncourse.runtime.consumer import QueueConsumer
from oncourse.runtime.folder import RunFolder
from oncourse.runtime.goal_file import library_for
from oncourse.runtime.mirror import catch_up
from oncourse.runtime.pool import AttemptPool
from oncourse.runtime.postgres_saver import FencedPostgresSaver
from oncourse.runtime.runner import Runner
from oncourse.system.threads import in_thread


class SharedSitting(Runner):
    """`stands_in`: this process also takes the attempts that no worker does."""

    def __init__(
        self,
        roles: Roles,
        ledger: Ledger,
        folder: RunFolder,
        checkpointer: BaseCheckpointSaver[Any] | None,
        *,
        stands_in: bool,
        **options: Any,
    ) -> None:
        self._checkpointer = checkpointer
        if checkpointer is None:
            FencedPostgresSaver(ledger).set_up()
        super().__init__(roles, ledger, folder, self._saver_for(ledger), **options)
        self._queue = Queue(ledger, "attempt")
        self._seen: dict[int, float] = {}
        self._indexing = asyncio.Lock()
        hand = QueueConsumer(ledger, self.attempt, self._left_over) if stands_in else None
        self._crew = _Dispatcher(ledger, hand, self._saver, self._thread, self._job)

    def _saver_for(self, ledger: Ledger) -> Checkpointer:
        given = self._checkpointer
        return Checkpointer(
            FencedPostgresSaver(ledger) if given is None else given, "the checkpointer"
        )

    async def drive(self) -> None:
        catch_up(self.ledger, self._folder)
        await super().drive()
        if self.ledger.state.ending:
            self._queue.clear()

    def _publish(self, event: ev.Event) -> None:
        """Nothing: the next planner may be on another machine, so `commit` copies afterwards."""

    async def commit(self, node: str, news: PendingEvents, decision: Decision) -> None:
        await super().commit(node, news, decision)
        merged = (event for event in decision.events if isinstance(event, ev.Merged))
        if self.ledger.state.ending or any(event.result.files for event in merged):
            catch_up(self.ledger, self._folder)

    async def attempt(self, entry: SubgoalRecord, ledger: Ledger) -> None:
        """Work on a subgoal's attempt, writing only through `ledger`, which its lease fences."""
        await self.read_sources()
        mine = copy(self)
        mine.ledger, mine._saver = ledger, self._saver_for(ledger)
        job = mine._job(entry)
        while not (job.ending() or job.has_parked() or ledger.state.ending):
            ledger.append(ev.Taken(subgoal=entry.id, attempt=job.attempt, by=this_process()))
            await AttemptPool(ledger.state.plan, mine._saver, self._thread, mine._job).work(job)
            self._crew.changed.set()

    async def read_sources(self) -> None:
        """Each machine has an index of its own. The ledger tells only of the planner's."""
        async with self._indexing:
            goal = self.ledger.state.latest_goal
            if goal.sources != self._sources:
                library = library_for(goal, self.ledger.store.home)
                if goal.sources:
                    library.check()
                    await in_thread(library.refresh)
                self._sources, self._library = goal.sources, library

    async def _index(self) -> None:
        async with self._indexing:
            await super()._index()

    def _left_over(self, waiting: list[int], in_hand: int) -> int:
        """All the jobs if there is no worker, and otherwise those that have waited a heartbeat."""
        if not self.ledger.store.db.has_workers(self.ledger.state.plan.setup.recipe is None):
            return len(waiting)
        now = time.monotonic()
        self._seen = {job: self._seen.get(job, now) for job in waiting}
        return sum(now - since > heartbeat() for since in self._seen.values())


def tidy(ledger: Ledger) -> None:
    """Delete from the database what only a run that goes on has a use for."""
    FencedPostgresSaver(ledger).delete_run()
    Queue(ledger, "attempt").clear()
    Queue(ledger, "planner").clear()


class _Dispatcher(AttemptPool):
    """Keeps a job in the queue for each subgoal that the board says is running."""

    def __init__(
        self,
        ledger: Ledger,
        hand: QueueConsumer | None,
        saver: Checkpointer,
        thread: str,
        job_for: Callable[[SubgoalRecord], AttemptContext],
    ) -> None:
        super().__init__(ledger.state.plan, saver, thread, job_for)
        self._ledger, self._hand, self._queue = ledger, hand, Queue(ledger, "attempt")
        self._offered: dict[str, int] = {}
        self._taking: asyncio.Task[None] | None = None

    def _legs(self) -> dict[str, int]:
        """Those that are running, and have not ended or parked."""
        state = self._ledger.state
        back = {each.subgoal for each in state.attempts if not isinstance(each, ev.Answered)}
        return {name: each.leg for name, each in state.plan.running.items() if name not in back}

    @property
    def busy(self) -> bool:
        return bool(self._legs().items() & self._offered.items())

    def follow(self) -> None:
        self._ledger.check_lease()
        legs = self._legs()
        if new := {name: leg for name, leg in legs.items() if self._offered.get(name) != leg}:
            self._queue.offer(new)
        self._offered = legs
        if self._hand and new:
            self._hand.wake.set()
            if not self._taking:
                self._taking = asyncio.create_task(self._hand.run(), context=self._context.copy())
                self._taking.add_done_callback(self._failed)

    def _failed(self, task: asyncio.Task[None]) -> None:
        if not task.cancelled() and (error := task.exception()) and not self.crashed.done():
            self.crashed.set_exception(error)

    async def stop(self) -> None:
        """What workers have in hand goes on, and the next planner takes in their results."""
        if self._taking:
            self._taking.cancel()
            await asyncio.gather(self._taking, return_exceptions=True)
        await super().stop()
