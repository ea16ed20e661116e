"""The planner graph. `next_step` chooses each edge, and `steps` holds what the nodes do."""

from langgraph.graph import END, START, StateGraph

from oncourse.graphs import steering, steps
from oncourse.graphs.nodes import Position, node, route, wait
from oncourse.graphs.stage import Stage


def planner_graph() -> StateGraph[Position, Stage]:
    graph = StateGraph(Position, context_schema=Stage)
    graph.add_node("anchor", node("anchor", steering.anchor))
    graph.add_node("plan", node("plan", steps.plan))
    graph.add_node("dispatch", node("dispatch", steps.dispatch))
    graph.add_node("wait", wait)
    graph.add_node("merge", node("merge", steps.merge))
    graph.add_node("assess", node("assess", steps.assess))
    graph.add_node("report", node("report", steps.report))

    graph.add_edge(START, "anchor")
    # Any other move, such as after a person steers, goes by way of the anchor.
    for source, targets in {
        "anchor": ["plan", "dispatch", "wait", "merge", "assess", "report", END],
        "plan": ["dispatch", "wait", "assess", "report"],
        "dispatch": ["wait", "merge"],
        "wait": ["merge"],
        "merge": ["plan", "dispatch", "wait"],
        "assess": ["plan", "report"],
        "report": [END],
    }.items():
        graph.add_conditional_edges(source, route(targets), [*targets, "anchor"])
    return graph
