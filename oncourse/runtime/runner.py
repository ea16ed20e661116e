"""The runner: one process driving a run on either database, until it ends or must wait."""

import asyncio
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any

from langgraph.types import interrupt

from oncourse.executors.model.loop import ModelLoop, Toolbox
from oncourse.graphs.context import Decision, RunContext
from oncourse.journal.journal import Journal
from oncourse.ledger.database import retry_transaction
from oncourse.ledger.state import PendingEvents
from oncourse.memory.consolidation import consolidate
from oncourse.memory.membership import enrol, leave
from oncourse.models.chat_model import Model
from oncourse.planner.resources import Resources, tool_lines
from oncourse.records import events as ev
from oncourse.records.goal import Goal
from oncourse.runtime.attempt_runner import AttemptRunner
from oncourse.runtime.batch_cancelling import cancel_batches
from oncourse.runtime.goal_file import GoalFile
from oncourse.runtime.graph_threads import run_planner
from oncourse.runtime.mirror import catch_up, has_files, publish
from oncourse.runtime.pause_watch import OnPause, PauseNotifier, end_due_pauses, open_pauses
from oncourse.runtime.pool import AttemptPool, LocalPool
from oncourse.runtime.step_guard import counting_deaths
from oncourse.system.threads import in_thread
from oncourse.tools.sources.library import Library

if TYPE_CHECKING:
    from oncourse.runtime.batch_sender import BatchSender

POLL_SECONDS = 0.2
_PROGRESS_SECONDS = 2.0


class Runner(RunContext):
    """Runs the planner graph, and stores what its steps decide.

    Args:
        attempts: The run's roles and ledger, and what its attempts share.
        models: The roles' models, whose accounts get any batches.
        sleeps: Whether to wait out timers, rather than return.
        consumes: On Postgres, whether to run the attempts that no worker takes.
        on_pause: The command or function to call for each pause.
        on_progress: Called now and then while things change.
    """

    def __init__(
        self,
        attempts: AttemptRunner,
        *,
        models: Sequence[Model],
        sleeps: bool,
        consumes: bool,
        on_pause: OnPause | None,
        on_progress: Callable[[], None],
    ) -> None:
        super().__init__(attempts.roles, ledger := attempts.ledger, attempts.meter, attempts.memory)
        ledger.driven = True
        self._attempts, self._sleeps, self._on_progress = attempts, sleeps, on_progress
        self._models = models
        self._goal_file = GoalFile(ledger)
        self._notifier = PauseNotifier(ledger, on_pause)
        # Cached, since it reads the whole index, which changes only when a new library is opened.
        self._catalogue = lru_cache(maxsize=1)(Library.catalogue)
        self._pool: AttemptPool
        if ledger.store.shared:
            from oncourse.runtime.queued_pool import QueuedPool

            self._pool = QueuedPool(attempts, consumes)
        else:
            self._pool = LocalPool(attempts)

    async def drive(self) -> None:
        """Run the planner graph. An error in the pool or a background task stops it."""
        self._mirror()
        await self._goal_file.settle()
        end_due_pauses(self.ledger)
        tasks = [asyncio.create_task(work) for work in (self._plan(), self._poll(), self._notify())]
        try:
            done, _ = await asyncio.wait(
                [*tasks, self._pool.crashed], return_when=asyncio.FIRST_COMPLETED
            )
            for each in done:
                each.result()
        finally:
            self._attempts.sources.stopped = True
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
            await self._pool.stop()

    async def _plan(self) -> None:
        await self._attempts.sources.index(recorded=True)
        saver = self._attempts.checkpointer(self.ledger)
        await run_planner(saver, self._attempts.thread, self)
        if self.ledger.state.ending:
            await in_thread(cancel_batches, self.ledger)

    @cached_property
    def _batch_sender(self) -> "BatchSender":
        from oncourse.runtime.batch_sender import BatchSender  # It imports Anthropic's SDK.

        return BatchSender(self.ledger, self.meter, self._models)

    async def _poll(self) -> None:
        shown, shown_at = 0, 0.0
        while True:
            self._goal_file.sync()
            end_due_pauses(self.ledger)
            position = self.ledger.state.position
            if position != shown and time.monotonic() - shown_at > _PROGRESS_SECONDS:
                self._on_progress()
                shown, shown_at = position, time.monotonic()
            self._pool.changed.set()
            await asyncio.sleep(POLL_SECONDS)

    async def _notify(self) -> None:
        while True:
            await self._notifier.tell()
            await asyncio.sleep(POLL_SECONDS)

    def pending(self) -> PendingEvents:
        with self.ledger.store.lock:
            return self.ledger.refresh().pending()

    def guard(self, node: str, journal: Journal) -> AbstractContextManager[None]:
        return counting_deaths(node, journal)

    async def commit(self, node: str, pending: PendingEvents, decision: Decision) -> None:
        if node == "report":
            await self._goal_file.settle()
        if self._write(node, pending, decision):
            # A pause may end with no `wait`, but a merge always releases the work that it held.
            if node in ("anchor", "merge"):
                await self._attempts.sources.index(recorded=True)
            self._sync_pool()
        if any(map(has_files, decision.events)):
            self._mirror()

    def _mirror(self) -> None:
        """Copy files from the ledger: on Postgres the next runner may be on another machine."""
        if self.ledger.store.shared:
            catch_up(self.ledger, self._attempts.folder)

    def deps(self, goal: Goal) -> dict[type, Any]:
        return self._attempts.deps(self.ledger, goal)

    async def match(self, glob: str) -> list[str]:
        return await self._attempts.sources.match(glob)

    async def resources(self, limit: int) -> Resources:
        state, executors = self.ledger.state, self.roles.executors
        toolbox: Toolbox = self.deps(state.plan.goal)[Toolbox]
        offered = {
            name: toolbox.offer(each.model.profile) if each.tools is None else each.tools
            for name, each in executors.items()
            if isinstance(each, ModelLoop)
        }
        library = self._attempts.sources.library
        return Resources(
            tools=list(tool_lines(offered, len(executors))),
            budget=str(state.own_budget) if state.own_budget else "",
            catalogue=await in_thread(self._catalogue, library, limit)
            if state.plan.documents
            else "",
        )

    @retry_transaction
    def _write(self, node: str, pending: PendingEvents, decision: Decision) -> bool:
        ledger = self.ledger
        with ledger.transaction() as state:
            # Do not end the run while a person's last-minute edit is pending.
            if state.closed or (node == "report" and state.steering):
                return False
            if not ledger.store.shared:
                # Write the files before their event, so that a crash cannot leave them unwritten.
                for event in decision.events:
                    publish(ledger, self._attempts.folder, event)
            self._update_series(decision)
            stepped = ev.Stepped(
                step=state.step + 1,
                node=node,
                position=pending.position,
                summary=decision.summary,
                worked=self.meter.worked(),
            )
            ledger.append(*decision.events, stepped)
        return True

    def _update_series(self, decision: Decision) -> None:
        """Update the series in the step's own transaction, so that both are stored or neither."""
        ledger = self.ledger
        store, run, goal = ledger.store, ledger.run_id, ledger.state.plan.goal
        versions = [event.goal for event in decision.events if isinstance(event, ev.GoalVersioned)]
        if versions:
            enrol(store, run, versions[-1], ledger.clock.now(), before=goal)
        if decision.review:
            consolidate(store, run, goal, decision.review, ledger.clock.now())
        if any(isinstance(event, ev.Ended) for event in decision.events):
            leave(store, run)

    def _sync_pool(self) -> None:
        # An attempt that starts must get the goal that is about to be current.
        if not (self.ledger.state.steering or self.ledger.state.closed):
            self._pool.sync()

    async def wait(self, until: Callable[[], bool]) -> None:
        ledger = self.ledger
        while True:
            self._pool.changed.clear()
            with ledger.store.lock:
                ledger.refresh()
                self._sync_pool()
                if until():
                    break
            if not self._pool.busy:
                await self._goal_file.settle()
                if ledger.state.batches.calls or ledger.state.batches.pauses:
                    await self._batch_sender.advance()
                await self._notifier.tell()
                end_due_pauses(ledger)
                if self._go_idle(until):
                    continue
            await self._pool.changed.wait()
        if ledger.state.idle:
            self.meter.work()
            ledger.append(ev.Woke())
        if not (ledger.state.steering or ledger.state.closed):
            await self._attempts.sources.index(recorded=True)

    @retry_transaction
    def _go_idle(self, until: Callable[[], bool]) -> bool:
        """With no attempt running, pause or wait for a timer. Returns True if neither is needed."""
        ledger = self.ledger
        # Another process must not add an answer between this check and the event that records it.
        with ledger.store.lock if ledger.state.idle else ledger.transaction():
            pauses = open_pauses(ledger)
            if until():
                return True
            if not ledger.state.idle:
                self.meter.rest()
                ledger.append(ev.Idled(worked=self.meter.worked()))
            # A timer cannot end a pause that needs a resume.
            stopped = any(paused.holds == "run" for paused in ledger.state.holds())
        if stopped or not (self._sleeps and any(pause.until for pause in pauses)):
            interrupt([pause.id for pause in pauses])
        return False
