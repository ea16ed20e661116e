"""Wraps an agent as a node for the user's own LangGraph graph."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any, NotRequired, TypedDict

from langchain_core.runnables import RunnableConfig, RunnableLambda
from langgraph.errors import GraphInterrupt
from langgraph.graph import END, START, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.types import Command, interrupt

from oncourse.adapters.private_names import checkpointer_in, resume_eraser, task_path
from oncourse.agent.goal_input import read_goal
from oncourse.agent.run import Run
from oncourse.records.errors import InputError
from oncourse.records.events import Recorded
from oncourse.records.record import digest
from oncourse.runtime.checkpointer import Checkpointer
from oncourse.runtime.home import Home
from oncourse.system.blocking import run_sync

Start = Callable[[Any, str], Awaitable[Run]]
Resume = Callable[[str], Awaitable[Run]]

_NODE = "research"
_MADE = "graph-"


class NodeInput(TypedDict):
    goal: Any
    run_id: NotRequired[str | None]


class NodeState(NodeInput):
    """`refused` maps a pause's id to the reason that its last answer was rejected."""

    refused: NotRequired[dict[str, str]]


class NodeOutput(TypedDict):
    run_id: str | None
    status: str
    report: str


def as_graph(home: Home, start: Start, resume: Resume) -> CompiledStateGraph[Any, Any, Any, Any]:
    """A graph of one node, which takes a step for each pause of a run, until the run ends."""

    async def research(state: NodeState, config: RunnableConfig) -> Command[str]:
        return await _Visit(home, state, config).take(start, resume)

    def blocking(state: NodeState, config: RunnableConfig) -> Command[str]:
        return run_sync(research(state, config))

    graph = StateGraph(NodeState, input_schema=NodeInput, output_schema=NodeOutput)
    graph.add_node(_NODE, RunnableLambda(blocking, research), destinations=(_NODE, END))
    return graph.add_edge(START, _NODE).compile(name="oncourse")


class _Visit:
    """One task of the graph. LangGraph reruns it from the start on each resume or retry."""

    def __init__(self, home: Home, state: NodeState, config: RunnableConfig) -> None:
        self._home, self._state, self._config = home, state, config
        path, goal = task_path(config), state.get("goal")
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

    async def take(self, start: Start, resume: Resume) -> Command[str]:
        try:
            value = interrupt(None)
        except GraphInterrupt as unanswered:
            blank = unanswered.args[0][0]
        else:
            return Command(goto=_NODE, update={"run_id": self._id, "refused": self._answer(value)})
        # What to ask, if anything, is known only once the run has gone as far as it can.
        if self._id in self._home.ids():
            run = await resume(self._id)
        elif (goal := self._state.get("goal")) is not None:
            run = await start(goal, self._id)
        else:
            raise InputError("`agent.graph` needs a `goal` in its state.")
        if not (pauses := run.pauses):
            return Command(update=NodeOutput(run_id=run.id, status=run.status, report=run.report))
        pause = min(pauses, key=lambda each: each.until is not None)
        shown = {"run_id": run.id, **pause.model_dump(mode="json", exclude_none=True)}
        if why := self._state.get("refused", {}).get(pause.id):
            shown["error"] = why
        await self._forget_resume()
        ledger = self._home.ledger(self._id)
        ledger.append(Recorded(key=self._prefix + pause.id, output=ledger.put(pause.id)))
        raise GraphInterrupt([replace(blank, value=shown)])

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

    async def _forget_resume(self) -> None:
        """Erase a used `Command(resume=)`, which LangGraph would replay on `invoke(None)`.

        Otherwise one approval would also approve the next action.
        """
        if (saver := checkpointer_in(self._config)) and (erase := resume_eraser(self._config)):
            await Checkpointer(saver, "the checkpointer").aput_writes(*erase)
