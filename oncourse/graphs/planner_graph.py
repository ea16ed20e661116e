"""The planner graph. `next_step` chooses each edge, and `steps` holds what the nodes do."""

from langgraph.graph import END, START, StateGraph

from oncourse.graphs import anchor, planner_steps
from oncourse.graphs.context import RunContext
from oncourse.graphs.nodes import Position, Work, if_due, node, then, wait
from oncourse.runtime.checkpointer import Checkpointer, run_thread


def planner_graph() -> StateGraph[Position, RunContext]:
    graph = StateGraph(Position, context_schema=RunContext)

    def add(name: str, work: Work, *targets: str) -> None:
        # Any other move, such as after a person steers, goes by way of the anchor.
        graph.add_node(name, node(work, targets), destinations=(*targets, "anchor"))

    graph.add_edge(START, "anchor")
    anywhere = ("plan", "dispatch", "wait", "merge", "assess", "report", END)
    dispatch = then(if_due("dispatch", planner_steps.dispatch), "wait", wait)
    plan = then(if_due("plan", planner_steps.plan), "dispatch", dispatch)
    merge = then(then(if_due("merge", planner_steps.merge), "plan", plan), "dispatch", dispatch)
    add("anchor", if_due("anchor", anchor.anchor), *anywhere)
    add("plan", plan, "wait", "merge", "assess", "report")
    add("dispatch", dispatch, "merge")
    add("wait", wait, "merge")
    add("merge", merge, "plan", "dispatch", "wait", "merge", "assess", "report")
    add("assess", if_due("assess", planner_steps.assess), "plan", "report")
    add("report", if_due("report", planner_steps.report), END)
    return graph


async def run_planner(saver: Checkpointer, thread: str, stage: RunContext) -> None:
    """Run the graph, lap after lap, until it ends or parks."""
    graph = planner_graph().compile(saver, name="planner")
    while True:
        await run_thread(graph, thread, stage)
        at = await graph.aget_state({"configurable": {"thread_id": thread}})
        if at.next or at.values["next"] == END:
            return
        await saver.adelete_thread(thread)
