"""Runs a user's compiled LangGraph graph as an executor or a step."""

from dataclasses import dataclass
from typing import Any
from uuid import uuid4

from langchain_core.messages import HumanMessage
from langchain_core.runnables import Runnable, RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.errors import GraphInterrupt
from langgraph.types import Command

from oncourse.adapters.langchain_tools import isolated
from oncourse.adapters.private_names import Graph, lacks_async, wrap_nodes
from oncourse.executors.executor import Executor
from oncourse.executors.langgraph.deep_tools import is_deep
from oncourse.executors.langgraph.graph_answer import artifact_of
from oncourse.executors.langgraph.graph_calls import Observer
from oncourse.executors.langgraph.graph_files import as_state, deliver, inherit
from oncourse.executors.langgraph.graph_journal import GraphAttempt
from oncourse.executors.langgraph.graph_pauses import Interrupts
from oncourse.journal.attempt import CURRENT, Attempt, current
from oncourse.journal.caller import current_caller
from oncourse.journal.journal import Parked
from oncourse.journal.retries import pause_on_outage
from oncourse.journal.role_calls import interruptible
from oncourse.prompts import prompt
from oncourse.records.artifact import Artifact
from oncourse.records.brief import Brief
from oncourse.records.errors import InputError
from oncourse.records.goal import Goal
from oncourse.records.record import digest
from oncourse.system.threads import in_thread
from oncourse.text.bounded import paragraphs


@dataclass(frozen=True)
class Threads:
    """Where a run's graphs keep their checkpoints. `prefix` starts each of its thread ids."""

    saver: BaseCheckpointSaver[Any]
    prefix: str

    def of(self, attempt: str) -> str:
        """The thread of a user's graph, in the attempt of this name."""
        return f"{self.prefix}:{attempt}:graph"


class UserGraph:
    """A graph with `messages` in its state, which goes on from its checkpoint after a pause."""

    def __init__(self, role: str, graph: Graph) -> None:
        if "messages" not in graph.channels:
            raise InputError(
                f"The graph given as the {role} has no `messages` in its state, so it cannot be "
                "sent a message. Call it from a function instead."
            )
        if graph.interrupt_after_nodes:
            raise InputError(
                f"The graph given as the {role} has `interrupt_after`. Use "
                "`interrupt_before` on the next node, or call `interrupt()`."
            )
        self._role, self._graph = role, wrap_nodes(graph, _Parking)

    async def run(self, text: str, attempt: Attempt, **more: Any) -> dict[str, Any]:
        """Send `text` with `more` state, and return the last state. Raises `Parked` on a pause."""
        # Otherwise the observer would record the judge's calls as the graph's own.
        check = attempt.check
        attempt.check = lambda *about: isolated(check(*about))
        work = interruptible(attempt, isolated(self._drive(text, attempt, more)))
        return await pause_on_outage(attempt, f"The {self._role}", work)

    async def _drive(self, text: str, attempt: Attempt, more: dict[str, Any]) -> dict[str, Any]:
        threads = attempt.need(Threads)
        graph = self._graph.copy({"checkpointer": threads.saver})
        thread = threads.of(attempt.name)
        config = current_caller().on_thread(thread)
        state, goal = await graph.aget_state(config), digest(attempt.need(Goal).text)
        stamp = dict(state.metadata or {})
        message: Any = None
        if stamp.get("oncourse_goal") != goal:
            # There is no checkpoint, or its conversation began from a goal that has since changed.
            await threads.saver.adelete_thread(thread)
            stamp["oncourse_start"] = uuid4().hex
            message = {"messages": [HumanMessage(text)], **more}
        start = str(stamp["oncourse_start"])
        CURRENT.set(journal := GraphAttempt(attempt, start))
        config["metadata"] |= {"oncourse_goal": goal, "oncourse_start": start}
        config["callbacks"] = [Observer(journal)]
        interrupts = Interrupts(journal, start, graph.interrupt_before_nodes)
        if message:
            await _invoke(graph, message, config)
            state = await graph.aget_state(config)
        while state.tasks:
            answers = await interrupts.answers(state)
            await _invoke(graph, Command(resume=answers) if answers else None, config)
            state = await graph.aget_state(config)
        if attempt.awaited:
            raise Parked
        values: dict[str, Any] = state.values
        return values


async def _invoke(graph: Graph, given: Any, config: RunnableConfig) -> None:
    """Run the graph with the caller's context, and pass on its custom events."""
    caller = current_caller()
    write = caller.stream_writer()
    options: dict[str, Any] = {"stream_mode": "custom", "subgraphs": True, "durability": "sync"}
    async for _namespace, data in graph.astream(given, config, context=caller.context, **options):
        write(data)


class GraphExecutor(Executor):
    def __init__(self, name: str, graph: Graph) -> None:
        self._graph = UserGraph(f"{name} executor", graph)
        about = (graph.config or {}).get("metadata", {})
        self.description = str(about.get("description") or about.get("lc_agent_name") or "")
        self._takes_files = is_deep(about) and "files" in graph.channels

    async def run(self, brief: Brief, attempt: Attempt) -> Artifact:
        inherited = await inherit(attempt, brief.directory) if self._takes_files else {}
        more = {"files": as_state(brief.directory, inherited)} if inherited else {}
        values = await self._graph.run(paragraphs(brief.text, prompt("graph")), attempt, **more)
        files = await in_thread(deliver, values.get("files"), brief.directory, inherited)
        return await in_thread(artifact_of, values, files, brief, attempt)


class _Parking(Runnable[Any, Any]):
    """Wraps a node so that a pause becomes an interrupt, and parallel nodes can finish."""

    def __init__(self, node: Runnable[Any, Any]) -> None:
        self._node = node

    def invoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        return self._node.invoke(input, config, **kwargs)

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        try:
            current("A graph's node").proceed()
            try:
                return await self._node.ainvoke(input, config, **kwargs)
            except NotImplementedError as error:
                if not lacks_async(error):
                    raise
            return await in_thread(self._node.invoke, input, config, **kwargs)
        except Parked:
            raise GraphInterrupt from None
