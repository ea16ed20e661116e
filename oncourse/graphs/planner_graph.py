"""The planner graph. After each node, `next_step` reads the ledger and chooses the edge.

Each node also has an edge to `anchor`, which it takes when something from outside breaks the usual
order: a person steers, pauses or closes the run, or a pause ends.
"""

from collections.abc import Collection, Mapping
from functools import partial

from langgraph.graph import END, StateGraph

from oncourse.graphs.anchor import anchor
from oncourse.graphs.context import RunContext
from oncourse.graphs.nodes import Node, PlannerState, build
from oncourse.graphs.planner_steps import assess, dispatch, merge, plan, scope_goal, wait
from oncourse.graphs.report_steps import outline_report, report, review_outline, write_section
from oncourse.graphs.user_steps import take_user_step

FLOW = [
    Node("anchor", anchor, then=["plan", "dispatch", "wait", "merge", "assess", "report", END]),
    Node("scope_goal", scope_goal, then=["plan"], before="plan", model="planner"),
    Node("plan", plan, then=["dispatch", "wait", "merge", "assess", "report"]),
    Node("dispatch", dispatch, then=["wait", "merge"]),
    Node("wait", wait, then=["merge"]),
    Node("merge", merge, then=["plan", "dispatch", "wait", "merge", "assess"]),
    Node("assess", assess, then=["plan", "report"]),
    Node("outline_report", outline_report, ["report"], before="report", model="writer"),
    Node("review_outline", review_outline, ["report", "plan"], before="report", model="writer"),
    Node("write_section", write_section, ["report", "write_section"], "report", model="writer"),
    Node("report", report, then=[END]),
]


def planner_graph(
    steps: Mapping[str, str], models: Collection[str]
) -> StateGraph[PlannerState, RunContext]:
    """The graph of one agent.

    Args:
        steps: The name of each of the user's steps, with the step that it comes before.
        models: The roles that a model fills.
    """
    first, *rest = (node for node in FLOW if node.model is None or node.model in models)
    own = [
        # Subgoals that it adds go to `dispatch`, and a note goes to `plan`.
        Node(name, partial(take_user_step, name), [before, "dispatch", "plan"], before)
        for name, before in steps.items()
    ]
    return build([first, *own, *rest])
