"""Running one run's attempts in this process, whichever pool or queue they come from."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from oncourse.executors.langgraph.graph_executor import Threads
from oncourse.executors.model.loop import Toolbox
from oncourse.graphs.attempt_graph import attempt_graph
from oncourse.graphs.attempt_steps import AttemptContext
from oncourse.graphs.context import Roles
from oncourse.journal import traces
from oncourse.journal.authorship import IndexedCopies
from oncourse.journal.caller import called_by, current_caller
from oncourse.journal.journal import Stopped
from oncourse.journal.meter import Meter
from oncourse.ledger.ledger import Ledger
from oncourse.ledger.subgoal_record import SubgoalRecord
from oncourse.memory.run_memory import RunMemory
from oncourse.records.goal import Goal
from oncourse.runtime.checkpointer import Checkpointer
from oncourse.runtime.crash_guard import CrashGuard
from oncourse.runtime.folder import RunFolder
from oncourse.runtime.graph_threads import run_thread
from oncourse.runtime.run_sources import RunSources
from oncourse.tools.source_tools import NewText, search_new
from oncourse.tools.sources.library import Library
from oncourse.tools.sources.retrievers import Retrievers
from oncourse.tools.supply import catalogue_for, spare, supplied

_GRAPH = attempt_graph().compile(name="attempt")


class AttemptRunner:
    """Runs the attempt graph, and holds what a run's attempts share."""

    def __init__(
        self, roles: Roles, ledger: Ledger, checkpointer: Callable[[Ledger], Checkpointer]
    ) -> None:
        self.roles, self.ledger, self.checkpointer = roles, ledger, checkpointer
        self.folder = RunFolder(ledger.store.home, ledger.run_id)
        self.meter = Meter(ledger)
        self.sources = RunSources(ledger)
        self.memory = RunMemory(roles.judges.rule, self.sources.snapshot)
        self._guard = CrashGuard()
        # A user's saver may serve several homes, which may have runs of the same id.
        self.thread = f"{ledger.run_id}@{ledger.state.started.timestamp()}"

    def context(self, entry: SubgoalRecord, ledger: Ledger) -> AttemptContext:
        """The context for running a subgoal's attempt until it ends or pauses.

        It writes only through `ledger`.
        """
        directory = self.folder.attempt(entry.id, entry.attempt)
        shared = self.roles, ledger, self.meter, self.memory
        deps = partial(self.deps, ledger)
        return AttemptContext(*shared, entry, entry.attempt, entry.leg, directory, deps)

    def deps(self, ledger: Ledger, goal: Goal) -> dict[type, Any]:
        """The dependencies that tools and executors look up by type."""
        own, new = supplied(goal, self.roles.retrievers), NewText()
        if (files := self.memory.difference(goal)) and files.changed:
            own, new = [*own, search_new], NewText(lambda: files.passages)
        tools = {tool.name: tool for tool in (*own, *self.roles.tools)}
        catalogue = partial(catalogue_for, self.sources.library)
        return {
            Goal: goal,
            Library: self.sources.library,
            IndexedCopies: IndexedCopies(self.sources.library.copy_of),
            NewText: new,
            Retrievers: self.roles.retrievers,
            Threads: Threads(self.checkpointer(ledger), self.thread),
            Toolbox: Toolbox(list(tools.values()), spare(goal), catalogue),
        }

    async def run(self, context: AttemptContext, taken: bool) -> None:
        """Run the attempt until it ends or pauses.

        It is `taken` if it comes from a queue, or from an earlier process.
        """
        with called_by(current_caller().in_attempt(context.entry.id, context.attempt)):
            await self._guard.run(context, partial(self._run, context), taken)

    async def _run(self, context: AttemptContext) -> None:
        thread, entry = f"{self.thread}:{context.name}", context.entry
        saver = self.checkpointer(context.ledger)
        graph = _GRAPH.copy({"checkpointer": saver})
        traced = traces.attempt(context.journal(), entry.spec.executor)
        with suppress(Stopped), traced as span:
            # The ledger wins over a checkpoint that is newer than a restored backup.
            await run_thread(graph, thread, context, afresh=not context.has_delivered())
            span.attempt_stopped(context.ending())
        if context.ending():
            for each in (thread, Threads(saver, self.thread).of(context.name)):
                await saver.adelete_thread(each)
            with suppress(OSError):  # The directory is kept if the executor left files in it.
                context.directory.rmdir()
