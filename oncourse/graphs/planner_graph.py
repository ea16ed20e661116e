"""The planner graph. After each node, `next_step` reads the ledger and chooses the edge.

Each node also has an edge to `anchor`, which it takes when something from outside breaks the usual
order: a person steers, pauses or closes the run, or a pause ends.
"""

from collections.abc import Mapping
from functools import partial

from langgraph.graph import END, StateGraph

from oncourse.graphs.anchor import anchor
from oncourse.graphs.context import RunContext
from oncourse.graphs.nodes import Node, PlannerState, build
from oncourse.graphs.planner_steps import assess, dispatch, merge, plan, report, wait
from oncourse.graphs.user_steps import take_user_step

FLOW = [
    Node("anchor", anchor, then=["plan", "dispatch", "wait", "merge", "assess", "report", END]),
    Node("plan", plan, then=["dispatch", "wait", "merge", "assess", "report"]),
    Node("dispatch", dispatch, then=["wait", "merge"]),
    Node("wait", wait, then=["merge"]),
    Node("merge", merge, then=["plan", "dispatch", "wait", "merge", "assess"]),
    Node("assess", assess, then=["plan", "report"]),
    Node("report", report, then=[END]),
]


def planner_graph(steps: Mapping[str, str]) -> StateGraph[PlannerState, RunContext]:
    """The graph with a user's steps, each given by its name and the step that it comes before."""
    own = [
        # Subgoals that it adds go to `dispatch`, and a note goes to `plan`.
        Node(name, partial(take_user_step, name), [before, "dispatch", "plan"], before)
        for name, before in steps.items()
    ]
    return build([*FLOW, *own])
