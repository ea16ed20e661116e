"""`Agent`: holds a planner, executors and a judge, and starts, resumes and forks runs."""

import os
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import timedelta
from functools import cached_property, partial
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.graph.state import CompiledStateGraph
from pydantic import BaseModel

from oncourse.adapters.caller_config import caller_of, checked_metadata
from oncourse.agent import recipes
from oncourse.agent.background_drive import Drive
from oncourse.agent.goal_input import GoalLike
from oncourse.agent.graph_node import as_graph
from oncourse.agent.launcher import Launcher
from oncourse.agent.nested_agent import AgentExecutor
from oncourse.agent.roles import ModelChoice
from oncourse.agent.run import Run
from oncourse.agent.series import Series
from oncourse.agent.settings import CONCURRENCY, MAX_ATTEMPTS, TIMEOUT
from oncourse.agent.stored_agent import remembered
from oncourse.graphs.attempt_graph import attempt_graph
from oncourse.graphs.planner_graph import planner_graph
from oncourse.graphs.step import Step
from oncourse.journal.caller import Caller, called_by
from oncourse.ledger.ledger import Ledger, NoSuchRunError
from oncourse.records.brief import View
from oncourse.records.budget import Budget
from oncourse.records.case import Case
from oncourse.records.clock import Clock
from oncourse.records.errors import InputError
from oncourse.records.events import Event
from oncourse.records.record import Json
from oncourse.records.subgoal import Subgoal
from oncourse.records.usage import Price
from oncourse.report.follow_up import RunAnswer
from oncourse.runtime.pause_watch import OnPause
from oncourse.runtime.replay import Replay
from oncourse.system.blocking import run_sync
from oncourse.system.threads import running_loop


class Agent:
    """A planner, executors and a judge, and the home that keeps their runs.

    Making an agent needs no key and touches no file. Your functions may be sync or async. The
    planner's model writes the report, or else `model`. With all three roles given and no model,
    code lays it out.

    Args:
        model: Fills each role that is not given: "provider:name", a LangChain chat model or
            "offline". Claude by default. A chat model may be one made with `bind`, `with_config`,
            `with_fallbacks` or `with_retry`.
        planner: A model, a list of `Subgoal`, or a function of `View` that returns subgoals or a
            `Plan`. An error in the function is raised to you, and the run can be resumed.
        executors: By name, each a model, a `ModelExecutor`, a `Command`, a compiled graph, another
            `Agent`, or a function of `Brief` that returns an `Artifact`. An error in one fails its
            attempt.
        judge: A model, "embedding", "offline", or a function of `Case` that returns a `Verdict`.
            An error in it pauses the work.
        checks: More such functions. They see every kind of case, before the judge.
        tools: For model executors: `@tool`s, plain functions, LangChain tools and `MCPServer`s.
            One with the name of a supplied tool replaces it.
        steps: Your own nodes of the planner graph, each a `Step`.
        checkpointer: Any LangGraph saver, in place of the home's own. The home is still needed.
        budget: A `Budget`, or text such as "$20, 8h", whose limits override the goal's.
        prices: A `Price` for each model's name.
        home: A folder or a Postgres URL. By default `$ONCOURSE_HOME`, or else `.oncourse`.
        concurrency: Attempts at once.
        max_attempts: Attempts for each subgoal.
        timeout: For each attempt, step, or call of a planner or judge that is a function, afresh
            after a pause: seconds, a `timedelta` or text such as "20m".
            Python cannot kill a sync function, so one that hangs is left behind,
            and can start no more calls.
        review_plan: Pause for approval of the first plan.
        on_pause: A function of `Pause`, or a shell command, to call once for each pause.
        clock: A `ManualClock`, for tests.
        clarify: Before planning, pause to ask you what is unclear in the goal, if anything is. The
            planner must be a model, and not a small one.
        sources: LangChain retrievers and vector stores, which `search` asks beside the goal's
            folders. A document is cited by the `source`, `title` and `page` in its metadata.
        output: A pydantic model, which the writer's model fills from the accepted findings, for
            `Run.output`. Each value is checked.
        instructions: Text to add to the prompts of "planner", "executor", "judge" or "writer".
        writer: A model, or a function of `View` that returns the report as Markdown, and cites a
            finding by its id in brackets. Each statement is checked.
        context_window: The models' context in tokens, such as 32768 or "200k", in place of what
            their profiles or servers say. A mapping gives it by role, as `instructions` does.
        effort: How much the models reason, such as "low" or "high". A mapping gives it by role.
        batch: Send Claude's calls through the Message Batches API, at half the price. The run
            pauses for each batch, which may take a day, and a resume collects the replies.

    Example:
        ```python
        from oncourse import Agent, Goal

        goal = Goal(objective="How many cycles did alumina reach?", sources=["examples/coatings"])
        run = Agent("offline").run(goal)
        assert "1,200 cycles" in run.report
        ```
    """

    def __init__(
        self,
        model: ModelChoice | None = None,
        *,
        planner: ModelChoice | Sequence[Subgoal] | Callable[[View], Any] | None = None,
        executors: Mapping[str, Any] | None = None,
        judge: ModelChoice | Callable[[Case], Any] | None = None,
        checks: Sequence[Callable[[Case], Any]] = (),
        tools: Sequence[Any] = (),
        steps: Sequence[Step] = (),
        checkpointer: BaseCheckpointSaver[Any] | None = None,
        budget: Budget | str | float | None = None,
        prices: Mapping[str, Price] | None = None,
        home: str | os.PathLike[str] | None = None,
        concurrency: int = CONCURRENCY,
        max_attempts: int = MAX_ATTEMPTS,
        timeout: float | timedelta | str = TIMEOUT,
        review_plan: bool = False,
        on_pause: OnPause | None = None,
        clock: Clock | None = None,
        clarify: bool = False,
        sources: Sequence[Any] = (),
        output: type[BaseModel] | None = None,
        instructions: Mapping[str, str] | None = None,
        writer: ModelChoice | Callable[[View], Any] | None = None,
        context_window: int | str | Mapping[str, int | str] | None = None,
        effort: str | Mapping[str, str] | None = None,
        batch: bool = False,
    ) -> None:
        arguments = {
            "model": model,
            "planner": planner,
            "executors": _with_agents_wrapped(executors),
            "judge": judge,
            "checks": checks,
            "tools": tools,
            "steps": steps,
            "checkpointer": checkpointer,
            "budget": budget,
            "prices": prices,
            "home": home,
            "concurrency": concurrency,
            "max_attempts": max_attempts,
            "timeout": timeout,
            "review_plan": review_plan,
            "on_pause": on_pause,
            "clock": clock,
            "clarify": clarify,
            "sources": sources,
            "output": output,
            "instructions": instructions,
            "writer": writer,
            "context_window": context_window,
            "effort": effort,
            "batch": batch,
        }
        # Keep only the arguments that were given: on a resume, the run's stored ones fill the rest.
        defaults = Agent.__init__.__kwdefaults__ or {}
        self._launcher = Launcher({n: v for n, v in arguments.items() if v is not defaults.get(n)})
        self._home = self._launcher.home

    def run(
        self,
        goal: GoalLike,
        run_id: str | None = None,
        *,
        wait: bool = False,
        context: Any = None,
        config: RunnableConfig | None = None,
        metadata: Json | None = None,
    ) -> Run:
        """Start a run, and return its `Run` when it has ended or nothing can go on.

        Args:
            goal: A `Goal` or a dict of its fields, a goal file's path or a sentence.
            run_id: By default, the time and six random characters.
            wait: Sleep through timers, rather than return.
            context: Any object, for `brief.context` and for LangGraph's `runtime.context`. It is
                not stored, so a run that has had one pauses if it is resumed without one.
            config: LangChain's. Its callbacks, tags, metadata and `configurable` reach every call.
                It is not stored.
            metadata: Up to 100,000 characters of JSON to store with the run, as `Run.metadata`.
        """
        return self._finish(
            self.arun, goal, run_id, wait=wait, context=context, config=config, metadata=metadata
        )

    def start(
        self,
        goal: GoalLike | None,
        run_id: str | None = None,
        *,
        wait: bool = False,
        context: Any = None,
        config: RunnableConfig | None = None,
        metadata: Json | None = None,
    ) -> Run:
        """Start a run in a background thread, and return its `Run` as soon as it has begun.

        If the program exits first, the run is interrupted, and can be resumed.

        Args:
            goal: As for `run`, or None to resume the run `run_id`.
            run_id: As for `run`.
            wait: As for `run`.
            context: As for `run`.
            config: As for `run`.
            metadata: As for `run`.
        """
        self._check_loop("astart")
        drive = self._drive(goal, run_id, wait, caller_of(context, config, metadata)).in_thread()
        return self._run(self._home.ledger(drive.opened()), drive)

    def stream(
        self,
        goal: GoalLike | None,
        run_id: str | None = None,
        *,
        tokens: bool = False,
        wait: bool = False,
        context: Any = None,
        config: RunnableConfig | None = None,
        metadata: Json | None = None,
    ) -> Iterator[Event]:
        """Start a run as `start` does, and yield each `Event` until it ends or must wait.

        The run does not wait for the reader, and goes on if the reader leaves.

        Args:
            goal: As for `start`.
            run_id: As for `run`.
            tokens: Also yield what models write, as events of kind "token".
            wait: As for `run`.
            context: As for `run`.
            config: As for `run`.
            metadata: As for `run`.
        """
        self._check_loop("astream")
        caller = caller_of(context, config, metadata)
        yield from self._drive(goal, run_id, wait, caller, tokens).in_thread().events()

    def resume(
        self,
        run_id: str,
        *,
        wait: bool = False,
        context: Any = None,
        config: RunnableConfig | None = None,
        metadata: Json | None = None,
    ) -> Run:
        """Go on with a run from where it stopped. One that has ended is returned unchanged.

        Args:
            run_id: The run. An agent with no roles or code of its own uses those of the run.
            wait: As for `run`.
            context: As for `run`.
            config: As for `run`.
            metadata: As for `run`.
        """
        return self._finish(
            self.aresume, run_id, wait=wait, context=context, config=config, metadata=metadata
        )

    def fork(
        self,
        run_id: str,
        checkpoint: str | int | None = None,
        goal: GoalLike | None = None,
        new_id: str | None = None,
        *,
        wait: bool = False,
        context: Any = None,
        config: RunnableConfig | None = None,
        metadata: Json | None = None,
    ) -> Run:
        """Start a new run whose past is another's up to a checkpoint, and drive it.

        Args:
            run_id: The parent, which is not changed.
            checkpoint: A `Checkpoint`'s id. The last by default.
            goal: Another goal, as for `run`.
            new_id: The new run's id.
            wait: As for `run`.
            context: As for `run`.
            config: As for `run`.
            metadata: As for `run`.
        """
        given = run_id, checkpoint, goal, new_id
        return self._finish(
            self.afork, *given, wait=wait, context=context, config=config, metadata=metadata
        )

    def rewrite(
        self,
        run_id: str,
        how: str,
        new_id: str | None = None,
        *,
        wait: bool = False,
        context: Any = None,
        config: RunnableConfig | None = None,
        metadata: Json | None = None,
    ) -> Run:
        """Write an ended run's report again, in a fork, with no new research.

        Args:
            run_id: The run, which is left as it is.
            how: What to tell the writer, such as "as a one-page memo".
            new_id: The fork's id. By default one is made.
            wait: As for `run`.
            context: As for `run`.
            config: As for `run`.
            metadata: As for `run`.
        """
        given = run_id, how, new_id
        return self._finish(
            self.arewrite, *given, wait=wait, context=context, config=config, metadata=metadata
        )

    def retry(
        self,
        run_id: str,
        subgoals: Sequence[str] | None = None,
        new_id: str | None = None,
        *,
        wait: bool = False,
        context: Any = None,
        config: RunnableConfig | None = None,
        metadata: Json | None = None,
    ) -> Run:
        """Redo what failed in an ended run, and what that cancelled, in a fork, and drive it.

        Accepted work and receipts are kept. Each subgoal gets `max_attempts` more attempts.

        Args:
            run_id: The run, which is left as it is.
            subgoals: The ids of failed subgoals. One with `each` stands for its failed children.
                By default, every failure that no later work made up for.
            new_id: The new run's id.
            wait: As for `run`.
            context: As for `run`.
            config: As for `run`.
            metadata: As for `run`.
        """
        given = run_id, subgoals, new_id
        return self._finish(
            self.aretry, *given, wait=wait, context=context, config=config, metadata=metadata
        )

    def replay(
        self, run_id: str, checkpoint: str | int | None = None, *, context: Any = None
    ) -> Replay:
        """Run the planner and the gate again on the record, and return a `Replay`.

        Args:
            run_id: The run, which is not changed.
            checkpoint: A `Checkpoint`'s id. The first by default.
            context: For a planner or a judge that reads one.
        """
        return run_sync(self.areplay(run_id, checkpoint, context=context))

    def get(self, run_id: str) -> Run:
        """The `Run` with the id `run_id`, without driving it."""
        return self._run(self._home.ledger(run_id))

    def runs(self, *, metadata: Json | None = None) -> list[Run]:
        """Every `Run` of the home, oldest first.

        Args:
            metadata: Only those whose metadata has each of these keys with this value.
        """
        wanted, found = checked_metadata(metadata).items(), []
        for run_id in self._home.ids():
            with suppress(NoSuchRunError):  # It was deleted meanwhile.
                if wanted <= (run := self.get(run_id)).metadata.items():
                    found.append(run)
        return found

    def series(self, name: str) -> Series:
        """The `Series` called `name`: its memory and its schedule."""
        return Series(self._home, name)

    async def arun(
        self,
        goal: GoalLike,
        run_id: str | None = None,
        *,
        wait: bool = False,
        context: Any = None,
        config: RunnableConfig | None = None,
        metadata: Json | None = None,
    ) -> Run:
        """`run`, for async code."""
        return await self._start(goal, run_id, wait, caller_of(context, config, metadata))

    async def astart(
        self,
        goal: GoalLike | None,
        run_id: str | None = None,
        *,
        wait: bool = False,
        context: Any = None,
        config: RunnableConfig | None = None,
        metadata: Json | None = None,
    ) -> Run:
        """`start`, for async code. The run is a task of this event loop."""
        drive = self._drive(goal, run_id, wait, caller_of(context, config, metadata)).on_this_loop()
        return self._run(self._home.ledger(await drive.aopened()), drive)

    async def astream(
        self,
        goal: GoalLike | None,
        run_id: str | None = None,
        *,
        tokens: bool = False,
        wait: bool = False,
        context: Any = None,
        config: RunnableConfig | None = None,
        metadata: Json | None = None,
    ) -> AsyncIterator[Event]:
        """`stream`, for async code. The run is a task of this event loop."""
        caller = caller_of(context, config, metadata)
        async for event in self._drive(goal, run_id, wait, caller, tokens).on_this_loop().aevents():
            yield event

    async def aresume(
        self,
        run_id: str,
        *,
        wait: bool = False,
        context: Any = None,
        config: RunnableConfig | None = None,
        metadata: Json | None = None,
    ) -> Run:
        """`resume`, for async code."""
        return await self._resume(run_id, wait, caller_of(context, config, metadata))

    async def afork(
        self,
        run_id: str,
        checkpoint: str | int | None = None,
        goal: GoalLike | None = None,
        new_id: str | None = None,
        *,
        wait: bool = False,
        context: Any = None,
        config: RunnableConfig | None = None,
        metadata: Json | None = None,
    ) -> Run:
        """`fork`, for async code."""
        parent, caller = self._home.ledger(run_id), caller_of(context, config, metadata)
        return await self._for(parent).serving(caller).fork(parent, checkpoint, goal, new_id, wait)

    async def arewrite(
        self,
        run_id: str,
        how: str,
        new_id: str | None = None,
        *,
        wait: bool = False,
        context: Any = None,
        config: RunnableConfig | None = None,
        metadata: Json | None = None,
    ) -> Run:
        """`rewrite`, for async code."""
        parent, caller = self._home.ledger(run_id), caller_of(context, config, metadata)
        return await self._for(parent).serving(caller).rewrite(parent, how, new_id, wait)

    async def aretry(
        self,
        run_id: str,
        subgoals: Sequence[str] | None = None,
        new_id: str | None = None,
        *,
        wait: bool = False,
        context: Any = None,
        config: RunnableConfig | None = None,
        metadata: Json | None = None,
    ) -> Run:
        """`retry`, for async code."""
        parent, caller = self._home.ledger(run_id), caller_of(context, config, metadata)
        return await self._for(parent).serving(caller).retry(parent, subgoals, new_id, wait)

    async def areplay(
        self, run_id: str, checkpoint: str | int | None = None, *, context: Any = None
    ) -> Replay:
        """`replay`, for async code."""
        ledger = self._home.ledger(run_id)
        with called_by(Caller(context)):
            return await self._for(ledger).replay(ledger, checkpoint)

    async def aget(self, run_id: str) -> Run:
        """`get`, for async code."""
        return self.get(run_id)

    @cached_property
    def graph(self) -> CompiledStateGraph[Any, Any, Any, Any]:
        """A graph to serve, or a node for your own: from a `goal` or `messages` to a `report`.

        Each pause is an interrupt, and the value that you resume with answers it. The run gets
        the graph's context and config.
        """
        return as_graph(self._home, self._drive)

    def draw(self) -> str:
        """The planner graph and the attempt graph, as Mermaid diagrams in Markdown."""
        planner = planner_graph(
            self._launcher.steps, [each.role for each in self._launcher.resolver.models]
        )
        graphs: dict[str, Any] = {"Planner": planner, "Attempt": attempt_graph()}
        return "\n".join(
            f"## {name}\n\n```mermaid\n{graph.compile().get_graph().draw_mermaid()}```\n"
            for name, graph in graphs.items()
        )

    def _finish(
        self, twin: Callable[..., Coroutine[Any, Any, Run]], *args: Any, **options: Any
    ) -> Run:
        self._check_loop(twin.__name__)
        return run_sync(twin(*args, **options))

    def _check_loop(self, twin: str) -> None:
        if (loop := running_loop()) and getattr(self._launcher.checkpointer, "loop", 0) is loop:
            raise InputError(
                "The checkpointer needs the event loop that this call would block. Use "
                f"`await agent.{twin}(...)`."
            )

    async def _start(self, goal: GoalLike, run_id: str | None, wait: bool, caller: Caller) -> Run:
        return await self._launcher.serving(caller).start(goal, run_id, wait)

    async def _resume(self, run_id: str, wait: bool, caller: Caller) -> Run:
        ledger = self._home.ledger(run_id)
        if ledger.state.ending:
            return self._run(ledger)
        return await self._for(ledger).serving(caller).resume(ledger, wait)

    def _drive(
        self,
        goal: GoalLike | None,
        run_id: str | None,
        wait: bool,
        caller: Caller,
        tokens: bool = False,
    ) -> Drive:
        """A drive, not yet begun, that starts a run or, with no goal, resumes one."""
        if goal is not None:
            return Drive(partial(self._start, goal, run_id, wait), caller, tokens)
        if run_id is None:
            raise InputError("Give a goal to start a run, or None and a run's id to resume it.")
        after = self._home.ledger(run_id).state.position
        return Drive(partial(self._resume, run_id, wait), caller, tokens, after)

    def _run(self, ledger: Ledger, drive: Drive | None = None) -> Run:
        outcome = drive.outcome if drive else None
        return Run(ledger, self._ask, self._launcher.roles.output, outcome)

    async def _ask(self, ledger: Ledger, question: str) -> RunAnswer:
        return await self._for(ledger).ask(ledger, question)

    def _for(self, ledger: Ledger) -> Launcher:
        """This agent or, if it was given no role and no code, the agent stored with the run."""
        own = self._launcher
        if own.recipe is None or any(role in own.arguments for role in recipes.ROLES):
            return own
        return remembered(ledger, own.recipe)


def _with_agents_wrapped(executors: Any) -> Any:
    if not isinstance(executors, Mapping):
        return executors
    return {
        name: AgentExecutor(each._launcher.arguments) if isinstance(each, Agent) else each
        for name, each in executors.items()
    }
