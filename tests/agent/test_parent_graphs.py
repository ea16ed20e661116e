"""What passes between `agent.graph` and a graph around it: streams, context, config, messages."""

import asyncio
import operator
import threading
from typing import Annotated

import pytest
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command

from oncourse import ask
from oncourse.testing import ScriptedModel, accept_all, call
from tests.agent.product import Recorder, Tenant, talker
from tests.agent.test_node import QUESTION, THREAD, State, parent
from tests.processes import PATIENCE
from tests.world import agent, fact, reader

GIVEN = {"goal": QUESTION, "run_id": "r"}


def asker(brief):
    ask("Go on?")
    return reader(brief)


def around(node, state=MessagesState):
    graph = StateGraph(state).add_node("research", node).add_edge(START, "research")
    return graph.compile(InMemorySaver())


@pytest.mark.parametrize("nested", [False, True])
def test_a_stream_has_the_steps_and_an_executors_tokens_and_custom_events(home, nested):
    ours = agent(home, executor=talker(), judge=ScriptedModel(judge=accept_all))
    graph = parent(ours.graph) if nested else ours.graph
    options = {"stream_mode": ["messages", "custom"], "subgraphs": nested, "version": "v2"}

    config = {"configurable": {"user": "u"}}
    parts = list(graph.stream(GIVEN, config, context=Tenant("t"), **options))

    tokens = [part["data"] for part in parts if part["type"] == "messages"]
    assert len(tokens) > 3 and "".join(chunk.text for chunk, _ in tokens) == fact("a")
    assert {metadata["oncourse_subgoal"] for _, metadata in tokens} == {"a"}
    custom = [part["data"] for part in parts if part["type"] == "custom"]
    assert [each for each in custom if "kind" not in each] == [{"tenant": "t", "user": "u"}]
    steps = [(each["run_id"], each["kind"]) for each in custom if "kind" in each]
    assert steps == [("r", each.kind) for each in ours.get("r").events()]
    assert {len(part["ns"]) for part in parts} == {int(nested)}


def test_astream_events_has_them_too(home):
    async def main():
        graph = parent(agent(home, executor=talker()).graph)
        return [event async for event in graph.astream_events(GIVEN)]

    def named(kind):
        return [event for event in seen if event["event"] == kind]

    seen = asyncio.run(main())

    assert "".join(e["data"]["chunk"].text for e in named("on_chat_model_stream")) == fact("a")
    assert {"plan", "execute", "gate", "report"} <= {e["name"] for e in named("on_chain_start")}
    custom = [(event["name"], event["data"]) for event in named("on_custom_event")]
    assert ("progress", 50) in custom
    assert "merged" in [data["kind"] for name, data in custom if name == "oncourse"]


def test_a_parents_callbacks_and_context_reach_the_run_after_an_interrupt_too(home):
    def executor(brief):
        seen.append(brief.context)
        return asker(brief)

    seen, recorder = [], Recorder()
    graph = parent(agent(home, executor=executor).graph, InMemorySaver())
    graph.invoke(GIVEN, THREAD, context="first")

    (lacking,) = graph.invoke(Command(resume="yes"), THREAD)["__interrupt__"]
    output = graph.invoke(None, THREAD | {"callbacks": [recorder]}, context="second")

    assert "context=" in lacking.value["message"]
    assert (output["status"], seen) == ("completed", ["first", "second"])
    assert (recorder.names("tool"), recorder.roots) == (["read_page"], ["LangGraph"])


@pytest.mark.parametrize("served", [{}, {"graph_id": "research"}], ids=["plain", "served"])
def test_a_cancelled_parent_lets_go_of_the_run(home, served):
    began = threading.Event()

    async def executor(brief):
        began.set()
        await asyncio.Event().wait()

    async def main():
        graph = agent(home, executor=executor).graph
        task = asyncio.create_task(graph.ainvoke(GIVEN, {"configurable": served}))
        await asyncio.to_thread(began.wait, PATIENCE)
        task.cancel()
        await asyncio.wait([task])
        return agent(home).get("r").status

    assert asyncio.run(main()) == "interrupted"


def test_in_a_messages_graph_each_question_gets_a_report_as_its_reply(home):
    ours = agent(home, executor=asker)
    graph = around(ours.graph)

    for question in (QUESTION, "Which coating is cheapest?"):
        graph.invoke({"messages": [("user", question)]}, THREAD)
        messages = graph.invoke(Command(resume="yes"), THREAD)["messages"]

    assert [type(each) for each in messages] == [HumanMessage, AIMessage] * 2
    said = [text for run in ours.runs() for text in (run.goal.objective, run.report)]
    assert [each.text for each in messages] == said


def test_a_message_is_only_a_question_and_the_rest_of_its_goal_is_the_programs(home, tmp_path):
    (path := tmp_path / "private.md").write_text("# A private matter")
    ours = agent(home)
    graph = ours.graph.with_config(configurable={"goal_defaults": {"depth": "quick"}})

    for text in (str(path), f"---\nsources: [{tmp_path}]\n---\n{QUESTION}"):
        graph.invoke({"messages": [("user", text)]})
        goal = ours.runs()[-1].goal
        assert (goal.objective, goal.sources, goal.depth) == (text, [], "quick")


def test_a_parent_with_a_goal_keeps_its_messages_as_they_are(home):
    class Both(State):
        messages: Annotated[list, operator.add]

    output = around(agent(home).graph, Both).invoke(GIVEN | {"messages": ["Hello"]}, THREAD)

    assert (output["status"], output["messages"]) == ("completed", ["Hello"])


@pytest.mark.slow
def test_a_deep_agent_hands_it_tasks_answers_its_pauses_and_reads_its_reports(home):
    from deepagents import create_deep_agent

    def executor(brief):
        seen.add(brief.context)
        return asker(brief) if brief.goal.objective == QUESTION else reader(brief)

    seen, ours = set(), agent(home, executor=executor)
    questions = [QUESTION, "Which coating is cheapest?"]
    tasks = [call("task", description=each, subagent_type="research") for each in questions]
    deep = create_deep_agent(
        ScriptedModel(executor=[tasks, "Done."]),
        subagents=[{"name": "research", "description": "Researches.", "runnable": ours.graph}],
        checkpointer=InMemorySaver(),
    )

    paused = deep.invoke({"messages": [("user", "Compare coatings.")]}, THREAD, context="mine")
    output = deep.invoke(Command(resume="yes"), THREAD, context="mine")

    assert [each.value["message"] for each in paused["__interrupt__"]] == ["Go on?"]
    reports = {run.goal.objective: run.report.rstrip() for run in ours.runs()}
    results = [each.text for each in output["messages"] if isinstance(each, ToolMessage)]
    assert results == [reports[each] for each in questions] and fact("a") in results[0]
    assert (len(ours.runs()), seen) == (2, {"mine"})
