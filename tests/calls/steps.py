"""An effect for tests, and executors that take a step before they read."""

from langgraph.graph import START, MessagesState, StateGraph

from oncourse import tool
from tests.processes import Diary
from tests.world import agent, reader


def mailer(home, *, keyed=False, then=lambda: None, **marks):
    """A `send` tool that notes each call in the diary."""

    def send(to: str) -> str:
        """Send the summary."""
        Diary(home).note(to)
        then()
        return f"sent to {to}"

    def send_keyed(to: str, idempotency_key: str) -> str:
        """Send the summary."""
        Diary(home).note([to, idempotency_key])
        then()
        return f"sent to {to}"

    return tool(effect=True, **marks)(send_keyed if keyed else send)


def sending(home, send, **settings):
    def executor(brief):
        send(brief.subgoal.task)
        return reader(brief)

    return agent(home, executor=executor, **settings)


def after(step):
    """An executor that takes a step, and then reads."""

    def executor(brief):
        step()
        return reader(brief)

    return executor


def in_a_graph(step):
    def node(state):
        step()
        return {"messages": [("ai", "Done.")]}

    return StateGraph(MessagesState).add_node(node).add_edge(START, "node").compile()
