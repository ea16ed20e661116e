"""Turns a list of steps into a LangGraph graph whose nodes are safe to run twice."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypedDict

from langgraph.graph import END, START, StateGraph
from langgraph.runtime import Runtime
from langgraph.types import Command

from oncourse.adapters.caller_config import callers_runtime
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
    """One step of the planner graph.

    Attributes:
        then: The built-in steps that usually follow it.
        before: The step that it is on the way to, if it is one of a chain that leads there.
        model: The role that a model must fill, for the graph to have this step.
    """

    name: str
    work: Callable[[StepContext], Awaitable[Decision | None]]
    then: Sequence[str]
    before: str | None = None
    model: str | None = None


def build(nodes: Sequence[Node]) -> StateGraph[PlannerState, RunContext]:
    """Build the graph. The first node is the entry point, and routes any move with no edge."""
    graph = StateGraph(PlannerState, context_schema=RunContext)
    first = nodes[0].name
    graph.add_edge(START, first)
    for node in nodes:
        edges = _edges(node, nodes)
        targets = tuple(dict.fromkeys([*edges.values(), first]))
        graph.add_node(node.name, partial(_enter, node, edges, first), destinations=targets)
    return graph


def _edges(node: Node, nodes: Sequence[Node]) -> dict[str, str]:
    """For each step that may be due after `node`, the node to enter next.

    A step is reached through the chain before it, in order. One that is not due does nothing.
    """
    edges: dict[str, str] = {}
    for target in node.then:
        if target == node.name:
            continue
        chain = [each.name for each in nodes if each.before == target] + [target]
        edges |= dict.fromkeys(chain, chain[0])
        if node.before == target:
            later = chain[chain.index(node.name) + 1 :]
            edges |= dict.fromkeys(later, later[0])
            del edges[node.name]
    if node.name in node.then:
        edges[node.name] = node.name
    return edges


async def _enter(
    node: Node, edges: dict[str, str], first: str, state: PlannerState, runtime: Runtime[RunContext]
) -> Command[str]:
    await _take_if_due(node, runtime.context)
    steps, due = state.get("steps", 0) + 1, runtime.context.due()
    if due == "end" or steps >= NODES_PER_THREAD:
        due = END
    return Command(update=PlannerState(steps=steps), goto=edges.get(due, first))


async def _take_if_due(node: Node, run: RunContext) -> None:
    """Run the step only if the ledger says it is still due: the checkpoint may be older."""
    pending, state = run.pending(), run.ledger.state
    if next_step(state.plan, pending) != node.name:
        return
    user_step = node.name if node.name in state.plan.setup.steps else None
    journal = Journal(run.ledger, run.meter, scope_of(node.name, state.plan), step=user_step)
    try:
        with callers_runtime(), run.guard(node.name, journal):
            decision = await node.work(StepContext(run, state.plan, pending, journal))
        if decision:
            await run.commit(node.name, pending, decision)
    except Parked:
        await run.wait(lambda: state.last_input > pending.position)
    except Stopped:
        pass  # The run was closed meanwhile, so the next step is its end.
