"""`agent.graph` as a node in someone else's graph."""

import asyncio
from datetime import timedelta
from typing import Any, TypedDict

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph import START, StateGraph
from langgraph.types import Command, RetryPolicy

from oncourse import Artifact, InputError, ask, tool, wait_until
from oncourse.testing import ManualClock
from tests.world import GOAL, agent, fact, found, subgoals

THREAD = {"configurable": {"thread_id": "theirs"}}
QUESTION = GOAL.objective


class State(TypedDict, total=False):
    goal: Any
    run_id: str
    status: str
    report: str
    mailed: str


def parent(node, saver=None, **options):
    graph = StateGraph(State).add_node("research", node, **options)
    graph.add_node("mail", lambda state: {"mailed": state["report"]})
    return graph.add_edge(START, "research").add_edge("research", "mail").compile(saver)


def runs(home):
    return sorted(folder.name for folder in (home / "runs").iterdir())


def shown(output):
    (interrupt,) = output["__interrupt__"]
    return interrupt.value


def sender(sent):
    @tool(approval=True, repeatable=True)
    def send(to: str) -> None:
        """Send the summary."""
        sent.append(to)

    def executor(brief):
        send("ann")
        send("bob")
        return Artifact(findings=[found("a")])

    return executor


def test_it_turns_a_goal_into_a_status_and_a_report(home):
    graph = agent(home).graph

    output = graph.invoke({"goal": GOAL, "run_id": "q3"})
    other = asyncio.run(graph.ainvoke({"goal": QUESTION}))

    run = agent(home).get("q3")
    findings = [run.findings[0].model_dump(mode="json")]
    assert output == {
        "run_id": "q3",
        "status": "completed",
        "report": run.report,
        "findings": findings,
    }
    assert fact("a") in other["report"]
    assert runs(home) == [other["run_id"], "q3"]
    assert len(graph.builder.nodes) == 1


def test_the_run_takes_neither_the_parents_saver_nor_its_recursion_limit(home):
    saver = InMemorySaver()
    graph = parent(agent(home, subgoals(*"abcdef"), concurrency=1).graph, saver)

    output = graph.invoke({"goal": QUESTION}, THREAD | {"recursion_limit": 4})

    assert output["status"] == "completed" and fact("f") in output["mailed"]
    assert len(list(saver.list(None))) < 10


@pytest.mark.parametrize("given", [{}, {"run_id": "q3"}])
def test_each_pause_is_an_interrupt_and_the_parent_may_restart_between_them(home, tmp_path, given):
    sent = []

    def invoke(value):
        with SqliteSaver.from_conn_string(str(tmp_path / "theirs.db")) as saver:
            return parent(agent(home, executor=sender(sent)).graph, saver).invoke(value, THREAD)

    first = shown(invoke({"goal": QUESTION, **given}))
    assert (first["kind"], first["arguments"], sent) == ("approval", {"to": "ann"}, [])
    assert shown(invoke(Command(resume=True)))["arguments"] == {"to": "bob"}
    # LangGraph by itself would return that True a second time.
    assert (shown(invoke(None))["arguments"], sent) == ({"to": "bob"}, ["ann"])
    output = invoke(Command(resume=True))

    assert (output["status"], sent) == ("completed", ["ann", "bob"])
    assert runs(home) == [output["run_id"]] == [given.get("run_id", first["run_id"])]


def test_an_async_parent_answers_by_id_and_a_repeat_reaches_no_other_pause(home, tmp_path):
    sent = []

    async def main():
        async with AsyncSqliteSaver.from_conn_string(str(tmp_path / "theirs.db")) as saver:
            graph = parent(agent(home, executor=sender(sent)).graph, saver)
            output = await graph.ainvoke({"goal": QUESTION}, THREAD)
            yes = Command(resume={output["__interrupt__"][0].id: True})
            await graph.ainvoke(yes, THREAD)
            output = await graph.ainvoke(yes, THREAD)
            assert (shown(output)["arguments"], sent) == ({"to": "bob"}, ["ann"])
            return await graph.ainvoke(Command(resume=True), THREAD)

    assert (asyncio.run(main())["status"], sent) == ("completed", ["ann", "bob"])


def test_an_answer_that_does_not_fit_is_asked_for_again(home):
    sent = []
    graph = parent(agent(home, executor=sender(sent)).graph, InMemorySaver())
    first = shown(graph.invoke({"goal": QUESTION}, THREAD))

    again = shown(graph.invoke(Command(resume="sure"), THREAD))

    assert again["id"] == first["id"] and "True or False" in again["error"]
    assert "error" not in shown(graph.invoke(Command(resume=True), THREAD))
    assert sent == ["ann"]


def test_a_pause_answered_elsewhere_does_not_pass_the_parents_answer_on(home):
    sent = []
    ours = agent(home, executor=sender(sent))
    graph = parent(ours.graph, InMemorySaver())
    first = shown(graph.invoke({"goal": QUESTION}, THREAD))
    ours.get(first["run_id"]).answer(first["id"], True)
    ours.resume(first["run_id"])

    second = shown(graph.invoke(Command(resume=True), THREAD))

    assert (second["arguments"], sent) == ({"to": "bob"}, ["ann"])
    ours.get(first["run_id"]).answer(second["id"], True)
    assert graph.invoke(None, THREAD)["status"] == "completed"


def test_a_timer_is_an_interrupt_until_it_is_due(home):
    def executor(brief):
        wait_until(timedelta(days=1))
        return Artifact(findings=[found("a")])

    clock = ManualClock()
    graph = parent(agent(home, executor=executor, clock=clock).graph, InMemorySaver())
    graph.invoke({"goal": QUESTION}, THREAD)

    assert shown(graph.invoke(None, THREAD))["kind"] == "until"
    clock.advance(days=2)
    assert graph.invoke(None, THREAD)["status"] == "completed"


@pytest.mark.parametrize("saver", [None, InMemorySaver], ids=["no saver", "saver"])
@pytest.mark.parametrize("given", [{}, {"run_id": "q3"}])
def test_a_retried_node_goes_on_with_the_same_run(home, saver, given):
    views = []

    def planner(view):
        views.append(view)
        if len(views) == 1:
            raise ConnectionError("not yet")
        return subgoals("a")

    retry = RetryPolicy(initial_interval=0, jitter=False)
    graph = parent(agent(home, planner).graph, saver and saver(), retry_policy=retry)

    output = graph.invoke({"goal": QUESTION, **given}, THREAD)

    assert (output["status"], runs(home)) == ("completed", [output["run_id"]])


def test_a_node_of_ones_own_may_call_it_for_several_goals(home):
    def executor(brief):
        return Artifact(findings=[found(ask("Which one?"))])

    inner = agent(home, executor=executor).graph

    def both(state):
        goals = GOAL, "Which coating is cheapest?"
        return {"report": "".join(inner.invoke({"goal": each})["report"] for each in goals)}

    graph = parent(both, InMemorySaver())
    graph.invoke({}, THREAD)
    graph.invoke(Command(resume="b"), THREAD)
    report = graph.invoke(Command(resume="c"), THREAD)["report"]

    assert (fact("b") in report, fact("c") in report, len(runs(home))) == (True, True, 2)


def test_with_no_saver_a_second_call_with_the_id_goes_on(home):
    def executor(brief):
        return Artifact(findings=[found(ask("Which one?"))])

    ours = agent(home, executor=executor)
    pause = shown(ours.graph.invoke({"goal": QUESTION}))
    ours.get(pause["run_id"]).answer(pause["id"], "b")

    assert fact("b") in ours.graph.invoke({"run_id": pause["run_id"]})["report"]


def test_a_goal_file_edited_during_a_pause_is_no_clash(home, tmp_path):
    def executor(brief):
        return Artifact(findings=[found(ask("Which one?"))])

    (path := tmp_path / "goal.md").write_text(f"# {QUESTION}")
    graph = parent(agent(home, executor=executor).graph, InMemorySaver())
    graph.invoke({"goal": str(path), "run_id": "q3"}, THREAD)
    path.write_text("# The next quarter's question?")

    assert graph.invoke(Command(resume="b"), THREAD)["status"] == "completed"


def test_a_new_goal_on_the_same_thread_is_a_new_run_unless_it_names_an_old_id(home):
    graph = parent(agent(home).graph, InMemorySaver())
    graph.invoke({"goal": QUESTION}, THREAD)
    graph.invoke({"goal": "Which coating is cheapest?"}, THREAD)
    graph.invoke({"goal": "Which coating is thinnest?", "run_id": "q3"}, THREAD)

    assert len(runs(home)) == 3
    with pytest.raises(InputError, match="'q3' is in use"):
        graph.invoke({"goal": QUESTION, "run_id": "q3"}, THREAD)
    with pytest.raises(InputError, match="needs a `goal`"):
        agent(home).graph.invoke({})
