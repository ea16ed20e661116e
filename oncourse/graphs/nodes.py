"""Turns a list of steps into a LangGraph graph whose nodes are safe to run twice."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import TypedDict

from langgraph.graph import END, START, StateGraph
from langgraph.runtime import Runtime
from langgraph.types import Command

from oncourse.graphs.context import Decision, RunContext, StepContext, scope_of
from oncourse.journal.journal import Journal, Parked, Stopped
from oncourse.planner.scheduler import next_step

# After this many nodes the graph ends, and the runner starts it again on an empty thread, so that
# checkpoints do not pile up.
NODES_PER_THREAD = 50


class PlannerState(TypedDict, total=False):
    """All that a checkpoint holds, besides which node is next. The rest is in the ledger."""

    steps: int


@dataclass(frozen=True)
class Node:
    """One step of the planner graph, and the steps that usually follow it."""

    name: str
    work: Callable[[StepContext], Awaitable[Decision | None]]
    then: Sequence[str]


def build(nodes: Sequence[Node]) -> StateGraph[PlannerState, RunContext]:
    """The graph of these nodes. The first is where it starts, and where any other move goes."""
    graph = StateGraph(PlannerState, context_schema=RunContext)
    first = nodes[0].name
    graph.add_edge(START, first)
    for node in nodes:
        edges = {name: name for name in node.then}
        targets = tuple(dict.fromkeys([*edges.values(), first]))
        graph.add_node(node.name, _Runnable(node, edges, first).run, destinations=targets)
    return graph


@dataclass(frozen=True)
class _Runnable:
    """A node as LangGraph calls it. `edges` maps each step that may be due to the next node."""

    node: Node
    edges: dict[str, str]
    otherwise: str

    async def run(self, state: PlannerState, runtime: Runtime[RunContext]) -> Command[str]:
        await _take_if_due(self.node, runtime.context)
        steps, due = state.get("steps", 0) + 1, runtime.context.due()
        if due == "end" or steps >= NODES_PER_THREAD:
            due = END
        return Command(update=PlannerState(steps=steps), goto=self.edges.get(due, self.otherwise))


async def _take_if_due(node: Node, run: RunContext) -> None:
    """The ledger may be ahead of the checkpoint, so it says whether the step is still due."""
    pending, state = run.pending(), run.ledger.state
    if next_step(state.plan, pending) != node.name:
        return
    journal = Journal(run.ledger, run.meter, scope_of(node.name, state.plan))
    try:
        if decision := await node.work(StepContext(run, state.plan, pending, journal)):
            await run.commit(node.name, pending, decision)
    except Parked:
        await run.wait(lambda: state.last_input > pending.position)
    except Stopped:
        pass  # The run was closed meanwhile, so the next step is its end.
