"""A sitting: one process driving a run, until it ends or nothing can go on."""

import asyncio
import time
from collections.abc import Callable
from typing import Any

from langgraph.types import interrupt

from oncourse.executors.langgraph.graph_executor import Threads
from oncourse.executors.model.loop import Toolbox
from oncourse.graphs.attempt_graph import AttemptContext
from oncourse.graphs.context import Decision, Roles, RunContext
from oncourse.graphs.planner_graph import run_planner
from oncourse.journal.journal import Stopped
from oncourse.ledger.database import retry_transaction
from oncourse.ledger.ledger import Ledger
from oncourse.ledger.plan_state import SubgoalRecord
from oncourse.ledger.state import PendingEvents
from oncourse.memory.consolidation import consolidate
from oncourse.memory.membership import enrol, leave
from oncourse.memory.run_memory import snapshot_key
from oncourse.memory.source_snapshots import store_snapshot
from oncourse.records import events as ev
from oncourse.records.goal import Goal
from oncourse.report.table import table_csv
from oncourse.runtime.checkpointer import Checkpointer
from oncourse.runtime.folder import RunFolder
from oncourse.runtime.goal_file import GoalFile, library_for
from oncourse.runtime.pause_watch import OnPause, PauseNotifier, end_due_pauses, open_pauses
from oncourse.runtime.pool import AttemptPool
from oncourse.system.threads import in_thread
from oncourse.tools.file_tools import read_file, write_file
from oncourse.tools.source_tools import NewText, search_new
from oncourse.tools.sources.library import Library
from oncourse.tools.supply import supplied

POLL_SECONDS = 0.2
_PROGRESS_SECONDS = 2.0


class Runner(RunContext):
    """`sleeps`: wait out timers. `on_progress` is called now and then while things change."""

    def __init__(
        self,
        roles: Roles,
        ledger: Ledger,
        folder: RunFolder,
        saver: Checkpointer,
        *,
        sleeps: bool,
        on_pause: OnPause | None,
        on_progress: Callable[[], None],
    ) -> None:
        super().__init__(roles, ledger)
        ledger.driven = True
        self._folder, self._saver, self._sleeps = folder, saver, sleeps
        self._on_progress = on_progress
        # A user's saver may serve several homes, which may have runs of the same id.
        self._thread = f"{ledger.run_id}@{ledger.state.started.timestamp()}"
        self._crew = AttemptPool(ledger.state.plan, saver, self._thread, self._job)
        self._goal_file = GoalFile(folder, ledger)
        self._notifier = PauseNotifier(ledger, on_pause)
        self._sources: list[str] | None = None
        self._library = library_for(ledger.state.plan.goal, ledger.store.home)
        self._over = False

    async def drive(self) -> None:
        """Run the planner graph. A failure in any attempt's machinery or chore ends the sitting."""
        await self._goal_file.settle()
        end_due_pauses(self.ledger)
        tasks = [asyncio.create_task(work) for work in (self._plan(), self._tend(), self._tell())]
        try:
            done, _ = await asyncio.wait(
                [*tasks, self._crew.crashed], return_when=asyncio.FIRST_COMPLETED
            )
            for each in done:
                each.result()
        finally:
            self._over = True
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
            await self._crew.stop()

    async def _plan(self) -> None:
        await self._index()
        await run_planner(self._saver, self._thread, self)

    async def _tend(self) -> None:
        shown, shown_at = 0, 0.0
        while True:
            self._goal_file.sync()
            end_due_pauses(self.ledger)
            position = self.ledger.state.position
            if position != shown and time.monotonic() - shown_at > _PROGRESS_SECONDS:
                self._on_progress()
                shown, shown_at = position, time.monotonic()
            self._crew.changed.set()
            await asyncio.sleep(POLL_SECONDS)

    async def _tell(self) -> None:
        while True:
            await self._notifier.tell()
            await asyncio.sleep(POLL_SECONDS)

    async def news(self) -> PendingEvents:
        with self.ledger.store.lock:
            return self.ledger.refresh().news()

    async def commit(self, node: str, news: PendingEvents, decision: Decision) -> None:
        if node == "report":
            await self._goal_file.settle()
        if self._write(node, news, decision):
            if node == "anchor":
                await self._index()
            self._follow()

    @retry_transaction
    def _write(self, node: str, news: PendingEvents, decision: Decision) -> bool:
        ledger = self.ledger
        with ledger.transaction() as state:
            # A run does not end over a person's last-minute edit.
            if state.closed or (node == "report" and state.steering):
                return False
            for event in decision.events:
                self._publish(event)
            self._tell_series(decision)
            stepped = ev.Stepped(
                step=state.step + 1,
                node=node,
                position=news.position,
                summary=decision.summary,
                worked=self.meter.worked(),
            )
            ledger.append(*decision.events, stepped)
        return True

    def _publish(self, event: ev.Event) -> None:
        """Write files before their event, so that a crash cannot leave them unwritten."""
        if isinstance(event, ev.Merged):
            for name, stored in event.result.files.items():
                self._folder.publish(name, self.ledger.store.data(stored))
        elif isinstance(event, ev.Ended):
            self._folder.write("report.md", self.ledger.store.data(event.output))
            if (plan := self.ledger.state.plan).goal.columns:
                self._folder.write("table.csv", table_csv(plan))

    def _tell_series(self, decision: Decision) -> None:
        """In the step's own transaction, so that a crash leaves neither without the other."""
        ledger = self.ledger
        store, run, goal = ledger.store, ledger.run_id, ledger.state.plan.goal
        versions = [event.goal for event in decision.events if isinstance(event, ev.GoalVersioned)]
        if versions:
            enrol(store, run, versions[-1], ledger.clock.now(), before=goal)
        if decision.review:
            consolidate(store, run, goal, decision.review, ledger.clock.now())
        if any(isinstance(event, ev.Ended) for event in decision.events):
            leave(store, run)

    def _follow(self) -> None:
        # An attempt that starts must get the goal that is about to be current.
        if not (self.ledger.state.steering or self.ledger.state.closed):
            self._crew.follow()

    async def wait(self, until: Callable[[], bool]) -> None:
        ledger = self.ledger
        while True:
            self._crew.changed.clear()
            with ledger.store.lock:
                ledger.refresh()
                self._follow()
                if until():
                    break
            if not self._crew.busy:
                await self._goal_file.settle()
                await self._notifier.tell()
                end_due_pauses(ledger)
                if self._rest(until):
                    continue
            await self._crew.changed.wait()
        if ledger.state.idle:
            self.meter.work()
            ledger.append(ev.Woke())

    @retry_transaction
    def _rest(self, until: Callable[[], bool]) -> bool:
        """With no attempt at work: park, or go idle if there is a timer. True if neither is due."""
        ledger = self.ledger
        # Another process must not slip an answer in between the look and the record of it.
        with ledger.store.lock if ledger.state.idle else ledger.transaction():
            pauses = open_pauses(ledger)
            if until():
                return True
            if not ledger.state.idle:
                self.meter.rest()
                ledger.append(ev.Idled(worked=self.meter.worked()))
            # No timer gets a run past a pause that needs a resume.
            stopped = any(paused.holds == "run" for paused in ledger.state.holds())
        if stopped or not (self._sleeps and any(pause.until for pause in pauses)):
            interrupt([pause.id for pause in pauses])
        return False

    async def match(self, glob: str) -> list[str]:
        return await in_thread(self._library.match, glob) if self._sources else []

    async def edition(self) -> str:
        def store(library: Library) -> str:
            return store_snapshot(self.ledger, library.documents(), library.unread(), library.links)

        return await in_thread(store, self._library) if self._sources else ""

    async def _index(self) -> None:
        """Bring the index up to date, once in a sitting for each set of sources."""
        ledger, goal = self.ledger, self.ledger.state.latest_goal
        if goal.sources == self._sources:
            return
        library, told_at = library_for(goal, ledger.store.home), time.monotonic()

        def progress(done: int, total: int) -> None:
            nonlocal told_at
            if self._over:
                raise Stopped
            if time.monotonic() - told_at > 1:
                ledger.append(ev.Indexing(done=done, total=total))
                told_at = time.monotonic()

        documents, skipped = await in_thread(library.refresh, progress) if goal.sources else (0, {})
        self._sources, self._library = goal.sources, library
        plan = ledger.state.plan
        if (documents, skipped) != (plan.documents, plan.skipped):
            ledger.append(ev.Indexed(documents=documents, skipped=skipped))

    def _job(self, entry: SubgoalRecord) -> AttemptContext:
        directory = self._folder.attempt(entry.id, entry.attempt)
        return AttemptContext(self, entry, entry.attempt, entry.leg, directory, self._deps)

    def _deps(self, goal: Goal) -> dict[type, Any]:
        own, new = supplied(goal), NewText()
        if (files := self.differences.get(snapshot_key(goal))) and files.changed:
            own, new = [*own, search_new], NewText(lambda: files.passages)
        tools = {tool.name: tool for tool in (*own, *self.roles.tools)}
        threads = Threads(self._saver, self._thread)
        toolbox = Toolbox(list(tools.values()), spare=[write_file, read_file])
        return {Library: self._library, Toolbox: toolbox, Threads: threads, NewText: new}
