"""Getting a run under way: what is checked first, the lease, and the sitting."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import copy_context
from dataclasses import dataclass
from typing import Any

from langchain_core.runnables.config import var_child_runnable_config
from langgraph.checkpoint.base import BaseCheckpointSaver

from oncourse.agent.roles import OFFLINE, RoleResolver
from oncourse.agent.run import Run
from oncourse.agent.settings import Settings
from oncourse.agent.toolset import connected
from oncourse.graphs.context import Roles
from oncourse.journal import traces
from oncourse.ledger.lease import this_process
from oncourse.ledger.ledger import Ledger
from oncourse.models.chat_model import unpriced
from oncourse.models.prices import cost
from oncourse.planner import plan_checks
from oncourse.planner.planners import FixedPlanner
from oncourse.records.budget import Budget
from oncourse.records.errors import InputError, RunBusyError, StorageError
from oncourse.records.events import Opened, Stepped
from oncourse.records.goal import Goal
from oncourse.records.setup import Recipe, Setup
from oncourse.records.subgoal import Plan
from oncourse.runtime import pause_watch
from oncourse.runtime.checkpointer import open_checkpointer
from oncourse.runtime.folder import RunFolder
from oncourse.runtime.fork import fork, goal_at
from oncourse.runtime.goal_file import GoalFile, library_for
from oncourse.runtime.home import Home
from oncourse.runtime.runner import Runner
from oncourse.system.secrets import guard
from oncourse.tools.web_tools import check_web
from oncourse.views.reentry import reentry_brief


@dataclass(frozen=True)
class Launcher:
    home: Home
    roles: Roles
    resolver: RoleResolver
    settings: Settings
    recipe: Recipe | None
    checkpointer: BaseCheckpointSaver[Any] | None
    on_pause: pause_watch.OnPause | None
    # No person asked for this sitting, so it ends no pause that waits for one to resume.
    unattended: bool = False
    # On a shared home, it takes the attempts that no worker does.
    stands_in: bool = True

    def make(self, goal: Goal, run_id: str) -> Ledger:
        """A run for another process to drive."""
        setup = self._setup(goal.budget)
        self._check_start(goal)
        self.home.new_folder(run_id)
        return self.home.create(run_id, goal, setup)

    def check(self, ledger: Ledger) -> None:
        """Raise if this machine lacks a key or a source that the run needs."""
        self._setup(ledger.state.own_budget)
        self._check_sources(ledger.state.latest_goal)

    async def start(self, goal: Goal, run_id: str | None, wait: bool) -> Run:
        setup = self._setup(goal.budget)
        self._check_start(goal)
        run_id = self.home.new_id() if run_id is None else run_id
        async with connected(self.resolver.toolsets):
            folder = self.home.new_folder(run_id)
            with self.home.store.lease(run_id).held() as fence:
                ledger = self.home.create(run_id, goal, setup)
                await self._sit(ledger.fenced(fence), folder, setup, wait)
        return await self._leave(ledger, wait)

    async def resume(self, ledger: Ledger, wait: bool) -> Run:
        folder = RunFolder(self.home.path, ledger.run_id)
        folder.make()
        with ledger.store.lease(ledger.run_id).held() as fence:
            if ledger.refresh().ending:
                return Run(ledger)
            setup = self._setup(ledger.state.own_budget)
            await GoalFile(folder, ledger).settle()
            self._check_sources(ledger.state.latest_goal)
            async with connected(self.resolver.toolsets):
                await self._sit(ledger.fenced(fence), folder, setup, wait)
        return await self._leave(ledger, wait)

    async def fork(
        self, parent: Ledger, cut: Stepped, goal: Goal | None, run_id: str | None, wait: bool
    ) -> Run:
        chosen = goal or goal_at(parent, cut)
        setup = self._setup(chosen.budget)
        self._check_sources(chosen)
        run_id = self.home.new_id() if run_id is None else run_id
        async with connected(self.resolver.toolsets):
            folder = self.home.new_folder(run_id)
            with self.home.store.lease(run_id).held() as fence:
                ledger = fork(parent, cut, folder, run_id, goal)
                await self._sit(ledger.fenced(fence), folder, setup, wait)
        return await self._leave(ledger, wait)

    async def _leave(self, ledger: Ledger, wait: bool) -> Run:
        """Whoever answered while the lease was still held counts on its holder to go on."""
        needs_resume = any(pause.kind == "user" for pause in pause_watch.open_pauses(ledger))
        if ledger.state.has_new_input and not needs_resume:
            with suppress(RunBusyError):
                return await self.resume(ledger, wait)
        return Run(ledger)

    def _setup(self, budget: Budget | None) -> Setup:
        """Connect each model, which fails now rather than hours in if a key is missing."""
        guard()
        windows = self.resolver.connect()
        if any(each and each.dollars for each in (budget, self.settings.budget)):
            for model in self.resolver.models:
                if cost(model.name, self.settings.prices) is None:
                    raise InputError(unpriced(model.name))
        executors = {name: each.description for name, each in self.roles.executors.items()}
        return Setup(
            roles=self.resolver.names,
            windows=windows,
            executors=executors,
            recipe=self.recipe,
            **vars(self.settings),
        )

    def _check_sources(self, goal: Goal) -> None:
        check_web(goal, self.roles.tools, self.resolver.names["executor"] == OFFLINE)
        library_for(goal, self.home.path).check()

    def _check_start(self, goal: Goal) -> None:
        self._check_sources(goal)
        if self.resolver.names["executor"] == OFFLINE and not goal.sources:
            raise InputError(
                "An offline run reads a folder, and the goal names none. Pass --sources DIR, or "
                "add `sources: [DIR]` to the goal's front matter."
            )
        if isinstance(planner := self.roles.planner, FixedPlanner):
            new = plan_checks.unseen(Plan(planner.subgoals), {})
            for problem in plan_checks.problems(
                new, [], {}, len(goal.criteria), self.roles.executors
            ):
                raise InputError(f"The plan cannot run: {problem}.")

    @contextmanager
    def _sitting(self, ledger: Ledger, folder: RunFolder, **options: Any) -> Iterator[Runner]:
        if ledger.store.shared:
            from oncourse.runtime.queued_pool import SharedSitting

            options["stands_in"] = self.stands_in
            yield SharedSitting(self.roles, ledger, folder, self.checkpointer, **options)
        else:
            with open_checkpointer(self.checkpointer, folder.checkpoints) as saver:
                yield Runner(self.roles, ledger, folder, saver, **options)

    async def _sit(self, ledger: Ledger, folder: RunFolder, setup: Setup, wait: bool) -> None:
        # The cooldown of a model that has been swapped out holds nothing any more.
        dropped = {*ledger.state.plan.setup.roles.values()} - {m.name for m in self.resolver.models}
        ledger.append(Opened(setup=setup, shared=ledger.store.shared))
        for pause in pause_watch.open_pauses(ledger):
            lifted = pause.kind == "user" and not self.unattended
            if lifted or ledger.state.raised[pause.id].subject in dropped:
                pause_watch.answer(ledger, pause, "resume")

        def show(holder: str | None) -> None:
            folder.write("progress.md", reentry_brief(ledger, holder))

        async def sit() -> None:
            with (
                traces.run(ledger) as span,
                self._sitting(
                    ledger,
                    folder,
                    sleeps=wait,
                    on_pause=self.on_pause,
                    on_progress=lambda: show(this_process()),
                ) as sitting,
            ):
                await sitting.drive()
                span.rested()

        # Called from a node of the user's graph, it must not inherit that graph's config.
        context = copy_context()
        context.run(var_child_runnable_config.set, None)
        try:
            await asyncio.create_task(sit(), context=context)
        except BaseException:
            with suppress(StorageError):  # The first error is the one to tell.
                show(None)
            raise
        ledger.driven = False
        show(None)


def find_checkpoint(ledger: Ledger, checkpoint: Any, default: int) -> Stepped:
    """The checkpoint with this id, or with none given the one at the index `default`."""
    events = ledger.store.events(ledger.run_id, kinds=["checkpoint"])
    steps = {str(event.step): event for event in events if isinstance(event, Stepped)}
    if checkpoint is None:
        return list(steps.values())[default]
    if found := steps.get(str(getattr(checkpoint, "id", checkpoint))):
        return found
    raise InputError(
        f"Run {ledger.run_id} has no checkpoint {checkpoint!r}; it has 0 to {len(steps) - 1}. "
        f"`oncourse checkpoints {ledger.run_id}` lists them."
    )
