"""Running a graph on a LangGraph thread, from its last checkpoint."""

from functools import cache
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.graph.state import CompiledStateGraph

from oncourse.graphs.context import RunContext
from oncourse.graphs.planner_graph import planner_graph
from oncourse.journal.caller import current_caller


async def run_thread(
    graph: CompiledStateGraph[Any, Any, Any, Any], thread: str, context: Any, afresh: bool = False
) -> None:
    """Continue a thread from its last checkpoint, or start it if it has nothing left to run."""
    config = current_caller().on_thread(thread) | RunnableConfig(recursion_limit=10**9)
    continues = not afresh and (await graph.aget_state(config)).next
    await graph.ainvoke(None if continues else {}, config, context=context, durability="sync")


@cache
def _planner(
    steps: tuple[tuple[str, str], ...], models: frozenset[str]
) -> CompiledStateGraph[Any, Any, Any, Any]:
    return planner_graph(dict(steps), models).compile(name="planner")


async def run_planner(saver: BaseCheckpointSaver[Any], thread: str, run: RunContext) -> None:
    """Run the planner graph until the run ends or pauses, emptying its thread now and then."""
    while True:
        # Read the setup each time: in a replay it changes wherever another agent resumed the run.
        setup = run.ledger.state.plan.setup
        graph = _planner(tuple(setup.steps.items()), frozenset(setup.windows))
        graph = graph.copy({"checkpointer": saver})
        await run_thread(graph, thread, run)
        interrupted = (await graph.aget_state({"configurable": {"thread_id": thread}})).next
        if interrupted or run.due() == "end":
            return
        await saver.adelete_thread(thread)
