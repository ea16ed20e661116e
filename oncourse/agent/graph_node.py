"""Wraps an agent as a node for the user's own LangGraph graph."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from langchain_core.callbacks import adispatch_custom_event
from langchain_core.runnables import RunnableConfig, RunnableLambda
from langgraph.errors import GraphInterrupt
from langgraph.graph import END, START, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.runtime import get_runtime
from langgraph.types import Command, Interrupt, interrupt

from oncourse.adapters.caller_config import caller_of
from oncourse.adapters.private_names import (
    checkpointer_in,
    mark_as_own_thread,
    resume_eraser,
    task_path,
)
from oncourse.adapters.token_handlers import relaying_messages
from oncourse.agent.background_drive import Drive
from oncourse.agent.goal_input import GoalLike, read_goal
from oncourse.agent.graph_state import (
    NodeInput,
    NodeOutput,
    NodeState,
    goal_in,
    output_of,
    question_in,
)
from oncourse.agent.run import Run
from oncourse.journal.caller import Caller
from oncourse.records.errors import InputError
from oncourse.records.events import Recorded
from oncourse.records.live_events import Custom
from oncourse.records.record import digest
from oncourse.runtime.checkpointer import Checkpointer
from oncourse.runtime.home import Home
from oncourse.system.blocking import on_own_loop, run_sync
from oncourse.system.threads import on_calls_loop

# From a goal or None, a run's id, `wait` and a caller.
MakeDrive = Callable[[GoalLike | None, str, bool, Caller], Drive]

_NODE = "research"
_MADE = "graph-"


@dataclass(frozen=True)
class _Pending:
    """The run has a pause, which this interrupt shows."""

    interrupt: Interrupt[Any]


def as_graph(home: Home, make_drive: MakeDrive) -> CompiledStateGraph[Any, Any, Any, Any]:
    """A graph of one node, which takes a step for each pause of a run, until the run ends."""

    async def visit(state: NodeState, config: RunnableConfig) -> Command[str] | _Pending:
        return await _Visit(home, state, config).take(make_drive)

    async def off_server(state: NodeState, config: RunnableConfig) -> Command[str] | _Pending:
        await _mark_loop()
        await on_calls_loop(_mark_loop())
        return await visit(state, config)

    async def research(state: NodeState, config: RunnableConfig) -> Command[str]:
        # A run reads files and its database, which must not hold up a server's other requests.
        served = get_runtime().server_info is not None
        outcome = await (on_own_loop(off_server(state, config)) if served else visit(state, config))
        if isinstance(outcome, _Pending):
            await _forget_resume(config)
            raise GraphInterrupt([outcome.interrupt])
        return outcome

    def blocking(state: NodeState, config: RunnableConfig) -> Command[str]:
        return run_sync(research(state, config))

    graph = StateGraph(NodeState, input_schema=NodeInput, output_schema=NodeOutput)
    graph.add_node(_NODE, RunnableLambda(blocking, research), destinations=(_NODE, END))
    return graph.add_edge(START, _NODE).compile(name="oncourse")


class _Visit:
    """One task of the graph. LangGraph reruns it from the start on each resume or retry."""

    def __init__(self, home: Home, state: NodeState, config: RunnableConfig) -> None:
        self._home, self._state, self._config = home, state, config
        path, goal = task_path(config), goal_in(state, config)
        self._goal = goal
        # A retry keeps the id of the parent's task, but not ours, and adds a count between them.
        tasks = [part for part in path if not part.isdigit()]
        self._visit = digest(f"{tasks[:-1] or tasks}:{getattr(goal, 'markdown', goal)}")[:16]
        self._prefix = f"node:{self._visit}:{digest('|'.join(path))[:16]}:"
        self._id = self._choose(state.get("run_id"), goal)

    def _choose(self, given: str | None, goal: Any) -> str:
        """The run's id, which is the same each time that the parent's task runs."""
        if not given:
            return _MADE + self._visit
        if given not in self._home.ids() or goal is None:
            return given
        ledger = self._home.ledger(given)
        if ledger.under(f"node:{self._visit}:", Recorded):
            return given
        if read_goal(goal).text in (each.text for each in ledger.state.plan.goals):
            return given
        if given.startswith(_MADE):
            # An earlier visit left it in the parent's state.
            return _MADE + self._visit
        raise InputError(f"The id {given!r} is in use by a run with another goal. Pick another id.")

    async def take(self, make_drive: MakeDrive) -> Command[str] | _Pending:
        question = question_in(self._state)
        try:
            value = interrupt(None)
        except GraphInterrupt as unanswered:
            blank = unanswered.args[0][0]
        else:
            update = {"run_id": self._id, "refused": self._answer(value), "question": question}
            return Command(goto=_NODE, update=update)
        # What to ask, if anything, is known only once the run has gone as far as it can.
        run = await self._drive(make_drive)
        if not (pauses := run.pauses):
            return Command(update=output_of(run, self._state))
        pause = min(pauses, key=lambda each: each.until is not None)
        shown = {"run_id": run.id, **pause.model_dump(mode="json", exclude_none=True)}
        if why := self._state.get("refused", {}).get(pause.id):
            shown["error"] = why
        ledger = self._home.ledger(self._id)
        ledger.append(Recorded(key=self._prefix + pause.id, output=ledger.put(pause.id)))
        return _Pending(replace(blank, value=shown))

    async def _drive(self, make_drive: MakeDrive) -> Run:
        """Start or resume the run, and pass its events to the streams of the graphs around it."""
        exists = self._id in self._home.ids()
        if not exists and self._goal is None:
            raise InputError("`agent.graph` needs a `goal` in its state, or a human's message.")
        runtime = get_runtime()
        # A server gives an empty context to a request that has none.
        context = (
            None if isinstance(runtime.context, dict) and not runtime.context else runtime.context
        )
        caller = caller_of(context, relaying_messages(self._config), None)
        drive = make_drive(None if exists else self._goal, self._id, False, caller).on_this_loop()
        try:
            async for event in drive.aevents():
                if isinstance(event, Custom):
                    runtime.stream_writer(event.data)
                else:
                    step = {"run_id": self._id, **event.model_dump(mode="json")}
                    runtime.stream_writer(step)
                    await adispatch_custom_event("oncourse", step, config=self._config)
        finally:
            await drive.stop()
        return drive.outcome.result()

    def _answer(self, value: Any) -> dict[str, str]:
        """Answer the pause last shown, and return any error by the pause's id.

        Raising would leave the parent graph stuck, since it keeps the resume value.
        """
        if self._id in self._home.ids():
            ledger = self._home.ledger(self._id)
            for shown in ledger.under(self._prefix, Recorded)[-1:]:
                try:
                    Run(ledger).answer(pause := ledger.text(shown.output), value)
                except InputError as error:
                    return {pause: str(error)}
        return {}


async def _forget_resume(config: RunnableConfig) -> None:
    """Erase a used `Command(resume=)`, which LangGraph would replay on `invoke(None)`.

    Otherwise one approval would also approve the next action.
    """
    if (saver := checkpointer_in(config)) and (erase := resume_eraser(config)):
        await Checkpointer(saver, "the checkpointer").aput_writes(*erase)


async def _mark_loop() -> None:
    mark_as_own_thread()
