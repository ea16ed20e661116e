"""The attempts in flight in this process."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from contextvars import copy_context
from functools import partial

from oncourse.executors.langgraph.graph_executor import graph_thread
from oncourse.graphs.attempt_graph import AttemptContext, attempt_graph
from oncourse.handoff.gate_setup import delivered_key
from oncourse.journal import traces
from oncourse.journal.journal import Stopped
from oncourse.ledger.plan_state import PlanState, SubgoalRecord
from oncourse.records.events import Delivered
from oncourse.runtime.checkpointer import Checkpointer, run_thread


class AttemptPool:
    """Keeps one task going for each subgoal that the board says is running."""

    def __init__(
        self,
        plan: PlanState,
        saver: Checkpointer,
        thread: str,
        job_for: Callable[[SubgoalRecord], AttemptContext],
    ) -> None:
        self._plan, self._saver, self._thread, self._job_for = plan, saver, thread, job_for
        self._graph = attempt_graph().compile(saver, name="attempt")
        # From outside any node: an attempt that took the planner's config would pause it.
        self._context = copy_context()
        self._tasks: dict[str, tuple[AttemptContext, asyncio.Task[None]]] = {}
        self.changed = asyncio.Event()
        self.crashed: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    @property
    def busy(self) -> bool:
        return bool(self._tasks)

    def follow(self) -> None:
        """Start what is dispatched and has not ended or parked; stop what was cancelled."""
        if self.crashed.done():
            return
        for job, task in self._tasks.values():
            if job.entry.status == "cancelled" and not task.cancelling():
                task.cancel()
        for entry in [e for name, e in self._plan.running.items() if name not in self._tasks]:
            job = self._job_for(entry)
            if not (job.ending() or job.has_parked()):
                task = asyncio.create_task(self.work(job), context=self._context.copy())
                task.add_done_callback(partial(self._done, entry.id))
                self._tasks[entry.id] = job, task

    async def work(self, job: AttemptContext) -> None:
        """See one leg of an attempt through, to its ending or to a pause."""
        thread, ledger = f"{self._thread}:{job.name}", job.stage.ledger
        # The ledger has the last word, even over a checkpoint that is newer than a restored backup.
        delivered = ledger.get(delivered_key(job.name), Delivered)
        traced = traces.attempt(ledger, job.entry.id, job.attempt, job.entry.spec.executor)
        with suppress(Stopped), traced as span:
            await run_thread(self._graph, thread, job, afresh=not delivered)
            span.left(job.ending)
        if job.ending():
            for each in (thread, graph_thread(thread)):
                await self._saver.adelete_thread(each)
            with suppress(OSError):  # It stays if the executor left files in it.
                job.directory.rmdir()

    def _done(self, name: str, task: asyncio.Task[None]) -> None:
        del self._tasks[name]
        self.changed.set()
        if not task.cancelled() and (error := task.exception()) and not self.crashed.done():
            self.crashed.set_exception(error)

    async def stop(self) -> None:
        """Cancel what is still at work. What it had recorded is there for the next sitting."""
        for job, task in self._tasks.values():
            if job.entry.status in ("running", "cancelled"):
                task.cancel()
        await asyncio.gather(*(task for _, task in self._tasks.values()), return_exceptions=True)
        # The sitting has an error to tell by now, or no use for one; asyncio would print this.
        if not self.crashed.cancel():
            self.crashed.exception()
