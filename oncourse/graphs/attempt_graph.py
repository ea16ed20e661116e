"""The attempt graph. Each attempt runs it on a thread of its own."""

from typing import TypedDict

from langgraph.graph import END, START, StateGraph

from oncourse.graphs.attempt_steps import AttemptContext, execute, gate


class AttemptState(TypedDict):
    """Empty: a checkpoint holds only which node is next. The rest is in the ledger."""


def attempt_graph() -> StateGraph[AttemptState, AttemptContext]:
    graph = StateGraph(AttemptState, context_schema=AttemptContext)
    graph.add_node("execute", execute, destinations=("gate", END))
    graph.add_node("gate", gate)
    graph.add_edge(START, "execute")
    graph.add_edge("gate", END)
    return graph
