"""The planner graph. After each node, `next_step` reads the ledger and chooses the edge.

Each node also has an edge to `anchor`, which it takes when something from outside breaks the usual
order: a person steers, pauses or closes the run, or a pause ends.
"""

from langgraph.graph import END, StateGraph

from oncourse.graphs.anchor import anchor
from oncourse.graphs.context import RunContext
from oncourse.graphs.nodes import Node, PlannerState, build
from oncourse.graphs.planner_steps import assess, dispatch, merge, plan, report, wait

FLOW = [
    Node("anchor", anchor, then=["plan", "dispatch", "wait", "merge", "assess", "report", END]),
    Node("plan", plan, then=["dispatch", "wait", "merge", "assess", "report"]),
    Node("dispatch", dispatch, then=["wait", "merge"]),
    Node("wait", wait, then=["merge"]),
    Node("merge", merge, then=["plan", "dispatch", "wait", "merge", "assess"]),
    Node("assess", assess, then=["plan", "report"]),
    Node("report", report, then=[END]),
]


def planner_graph() -> StateGraph[PlannerState, RunContext]:
    return build(FLOW)
