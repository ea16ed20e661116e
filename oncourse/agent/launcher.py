"""Checks and resolves an agent's arguments, and starts, resumes and forks its runs."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from copy import copy
from functools import partial
from typing import Any

from langgraph.checkpoint.base import BaseCheckpointSaver

from oncourse.adapters.caller_config import callers_runtime
from oncourse.agent import recipes
from oncourse.agent.compatibility import check_agent, checked_retry
from oncourse.agent.driver import Driver
from oncourse.agent.goal_input import GoalLike, read_goal, ready
from oncourse.agent.roles import OFFLINE, RoleResolver
from oncourse.agent.run import Run, checked_text
from oncourse.agent.settings import Settings
from oncourse.agent.toolset import connected
from oncourse.graphs.context import Roles
from oncourse.journal.caller import Caller
from oncourse.ledger.ledger import Ledger
from oncourse.ledger.state import RunState
from oncourse.models.batch_calls import check_batch
from oncourse.models.chat_model import Model
from oncourse.models.prices import check_priced
from oncourse.models.profiles import SMALL_WINDOW
from oncourse.planner import plan_checks
from oncourse.planner.planners import FixedPlanner
from oncourse.prompts import prompts_hash
from oncourse.records.budget import Budget
from oncourse.records.errors import InputError, RunBusyError
from oncourse.records.events import RewriteAsked
from oncourse.records.goal import Goal
from oncourse.records.setup import Recipe, Setup
from oncourse.records.subgoal import Plan
from oncourse.report.citations import Citations
from oncourse.report.follow_up import RunAnswer, follow_up
from oncourse.report.writer import Writer
from oncourse.runtime import pause_watch
from oncourse.runtime.folder import RunFolder
from oncourse.runtime.fork import find_checkpoint, fork
from oncourse.runtime.goal_file import GoalFile, library_for
from oncourse.runtime.home import Home
from oncourse.runtime.limits import dropped_by, goal_edit
from oncourse.runtime.replay import Replay, replay
from oncourse.runtime.scratch import scratch_journal
from oncourse.system.secrets import guard
from oncourse.tools.web_tools import check_web


class Launcher:
    """What `Agent`, the CLI and the server all start runs with.

    Args:
        arguments: Those of `Agent`'s arguments that were given.
        recipe: How a run can make this launcher again. By default it is the arguments themselves,
            if none is code.
    """

    def __init__(self, arguments: Mapping[str, Any], recipe: Recipe | None = None) -> None:
        self.arguments, self.recipe = arguments, recipe or recipes.recipe_of(arguments)
        self.checkpointer = arguments.get("checkpointer")
        if not isinstance(self.checkpointer, BaseCheckpointSaver | None):
            raise InputError(
                f"The checkpointer cannot be {type(self.checkpointer).__name__}. Give a LangGraph "
                "saver; one from `from_conn_string` must be entered with `with` first."
            )
        self._on_pause = on_pause = arguments.get("on_pause")
        if not (on_pause is None or isinstance(on_pause, str) or callable(on_pause)):
            raise InputError("`on_pause` is a shell command as text, or a function of a pause.")
        self.home = Home(arguments.get("home"), arguments.get("clock"))
        self.settings = Settings.checked(arguments)
        self.resolver = RoleResolver(arguments.get("model"))
        self.roles = self.resolver.roles(arguments)
        for model in self.resolver.models:
            self.settings.apply_to(model)
        self.steps: dict[str, str] = {name: each.before for name, each in self.roles.steps.items()}
        self.caller = Caller()

    def serving(self, caller: Caller) -> "Launcher":
        """A copy whose runs get this caller's context, config and metadata."""
        launcher = copy(self)
        launcher.caller = caller
        return launcher

    @property
    def _driver(self) -> Driver:
        models = self.resolver.models
        return Driver(self.roles, models, self.checkpointer, self._on_pause, self.caller)

    def make(self, goal: GoalLike, run_id: str) -> Ledger:
        """Make a run for another process to drive."""
        goal, setup = self._prepare(goal)
        self.home.new_folder(run_id)
        return self.home.create(run_id, goal, setup)

    async def start(self, goal: GoalLike, run_id: str | None, wait: bool) -> Run:
        goal, setup = self._prepare(goal)
        return await self._begin(
            run_id, partial(self.home.create, goal=goal, setup=setup), setup, wait
        )

    async def fork(
        self, parent: Ledger, checkpoint: Any, goal: GoalLike | None, run_id: str | None, wait: bool
    ) -> Run:
        cut = find_checkpoint(parent, checkpoint, default=-1)
        before = parent.state.latest_goal
        edited = None if goal is None else ready(read_goal(goal), self.home.path, before)
        then, why = parent.state_at(cut.id), f"forked from {parent.run_id}"
        edits = [goal_edit(then, edited, why, then.latest_goal.budget)] if edited else []
        for edit in edits:
            then.apply(edit)
        setup = self.setup(then.own_budget, parent)
        self._check_going_on(parent.run_id, then)
        return await self._begin(run_id, partial(fork, parent, cut, edits), setup, wait)

    async def resume(
        self, ledger: Ledger, wait: bool, unattended: bool = False, consumes: bool = True
    ) -> Run:
        """Go on with a run.

        If no person asked for that, it is `unattended`, and ends no pause that waits for a resume.
        `consumes` is `Runner`'s.
        """
        RunFolder(self.home.path, ledger.run_id).make()
        with ledger.store.lease(ledger.run_id).held() as fence:
            if ledger.refresh().ending:
                return Run(ledger, self.ask, self.roles.output)
            # First, since an edit may drop a limit that this agent cannot keep.
            await GoalFile(ledger).settle()
            unlimited = dropped_by(ledger.state, self.settings.budget)
            setup = self.setup(None if unlimited else ledger.state.own_budget, ledger)
            self._check_going_on(ledger.run_id, ledger.state)
            async with connected(self.resolver.toolsets):
                await self._driver.drive(ledger.fenced(fence), setup, wait, unattended, consumes)
        return await self._finish(ledger, wait, unattended, consumes)

    async def rewrite(self, parent: Ledger, how: str, run_id: str | None, wait: bool) -> Run:
        """Fork an ended run at its end, with instructions for its writer. No research is redone."""
        asked = RewriteAsked(text=checked_text(how, "request to rewrite"))
        if not parent.refresh().plan.ending:
            raise InputError(f"Run {parent.run_id} has no report to write again. Resume it first.")
        if not self.roles.writer or self.roles.own_writer:
            raise InputError("Only a model can write a report again. Give one, as with --model.")
        cut = find_checkpoint(parent, None, default=-1)
        setup = self.setup(parent.state.own_budget, parent)
        return await self._begin(run_id, partial(fork, parent, cut, [asked]), setup, wait)

    async def retry(
        self, parent: Ledger, subgoals: Sequence[str] | None, run_id: str | None, wait: bool
    ) -> Run:
        """Fork an ended run at its end, with its failed subgoals open again."""
        cut = find_checkpoint(parent, None, default=-1)
        reopened = checked_retry(parent, subgoals, self.roles)
        setup = self.setup(parent.state.own_budget, parent)
        self._check_sources(parent.state.latest_goal)
        return await self._begin(run_id, partial(fork, parent, cut, [reopened]), setup, wait)

    async def ask(
        self, ledger: Ledger, question: str, citations: Citations | None = None
    ) -> RunAnswer:
        plan, model = ledger.state.plan, self.roles.writer
        if not model:
            return await follow_up(plan, question, None, citations)
        with scratch_journal(plan.goal, self.setup(plan.goal.budget), ledger.clock) as journal:
            writer = Writer(model, ledger, journal, plan, partial(self.roles.judges.rule, journal))
            with callers_runtime():
                return await follow_up(plan, question, writer, citations)

    async def replay(self, ledger: Ledger, checkpoint: Any) -> Replay:
        def roles(recorded: Callable[[str], Model]) -> Roles:
            resolver = RoleResolver(self.arguments.get("model"), lambda _, role: recorded(role))
            return resolver.roles(self.arguments)

        return await replay(roles, ledger, find_checkpoint(ledger, checkpoint, default=0))

    async def work_on(self, ledger: Ledger, slots: int) -> None:
        """Take a run's jobs from their queues, as `oncourse worker` does."""
        from oncourse.runtime.worker import work_on

        # Check before taking a job, so that a machine without a key or a source wastes no attempt.
        self.setup(ledger.state.own_budget, ledger)
        self._check_going_on(ledger.run_id, ledger.state)
        resume = partial(self.resume, ledger, wait=False, unattended=True, consumes=False)
        async with connected(self.resolver.toolsets):
            with self._driver.attempt_runner(ledger) as attempts:
                await work_on(attempts, self.recipe, resume, slots)

    def setup(self, budget: Budget | None, earlier: Ledger | None = None) -> Setup:
        """Connect each model, which fails now rather than hours in if a key is missing."""
        guard()
        if self.settings.batch:
            check_batch([model.name for model in self.resolver.models])
        windows = self.resolver.connect(earlier.state.plan.setup if earlier else None)
        models = sorted({each.name for model in self.resolver.models for each in model.in_order})
        if any(each and each.dollars for each in (budget, self.settings.budget)):
            check_priced(models, self.settings.prices)
        for executor in self.roles.executors.values():
            executor.connect(self.settings.prices, budget, self.settings.budget)
        return Setup(
            roles=self.resolver.names,
            windows=windows,
            abilities=self.resolver.abilities(),
            models=models,
            executors={name: each.description for name, each in self.roles.executors.items()},
            recipe=self.recipe,
            steps=self.steps,
            calls=self.resolver.optional_calls(),
            listed_judge=self.resolver.listed_judge(),
            own_writer=self.roles.own_writer is not None,
            output=self.roles.output.__name__ if self.roles.output else "",
            prompts=prompts_hash(),
            retrievers=self.roles.retrievers.names,
            needs_context=self.caller.context is not None,
            metadata=self.caller.metadata,
            **vars(self.settings),
        )

    def _prepare(self, given: GoalLike) -> tuple[Goal, Setup]:
        goal = ready(read_goal(given), self.home.path)
        setup = self.setup(goal.budget)
        if setup.clarify and "scope" not in setup.calls:
            raise InputError(
                "Only a planner that is a model with a context of over "
                f"{SMALL_WINDOW:,} tokens can ask what is unclear. Give one, or drop `clarify`."
            )
        self._check_start(goal)
        return goal, setup

    def _check_sources(self, goal: Goal) -> None:
        offline = self.resolver.names["executor"] == OFFLINE
        check_web(goal, self.roles.tools, offline and not self.roles.retrievers.given)
        library_for(goal, self.home.path).check()

    def _check_going_on(self, run_id: str, state: RunState) -> None:
        self._check_sources(state.latest_goal)
        check_agent(run_id, state.plan, self.roles)

    def _check_start(self, goal: Goal) -> None:
        self._check_sources(goal)
        can_search = goal.sources or self.roles.retrievers.given
        if self.resolver.names["executor"] == OFFLINE and not can_search:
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

    async def _begin(
        self, run_id: str | None, make: Callable[[str], Ledger], setup: Setup, wait: bool
    ) -> Run:
        """Make a run under its lease, and drive it."""
        run_id = self.home.new_id() if run_id is None else run_id
        async with connected(self.resolver.toolsets):
            self.home.new_folder(run_id)
            with self.home.store.lease(run_id).held() as fence:
                ledger = make(run_id)
                await self._driver.drive(ledger.fenced(fence), setup, wait)
        return await self._finish(ledger, wait)

    async def _finish(self, ledger: Ledger, *options: bool) -> Run:
        """Resume if input arrived while we held the lease, since its sender relies on us to."""
        needs_resume = any(pause.kind == "user" for pause in pause_watch.open_pauses(ledger))
        if ledger.state.has_new_input and not needs_resume:
            with suppress(RunBusyError):
                return await self.resume(ledger, *options)
        return Run(ledger, self.ask, self.roles.output)
