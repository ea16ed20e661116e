"""`context=`, `config=` and `metadata=`."""

import pytest
from langchain.tools import ToolRuntime, tool as langchain_tool
from langchain_core.tracers.run_collector import RunCollectorCallbackHandler
from langgraph.runtime import get_runtime
from langgraph.store.memory import InMemoryStore

from oncourse import Agent, InputError, Step, Verdict, ask, tool
from oncourse.cli import main
from oncourse.testing import ScriptedModel, accept_all, call, finish
from tests.agent.product import Recorder, Tenant, talker
from tests.executors.graphs import theirs
from tests.report.writing import restates
from tests.world import GOAL, agent, fact, read_page, reader, subgoals


def asker(seen):
    def executor(brief):
        seen.append((brief.run_id, brief.context, get_runtime().context))
        ask("Go on?")
        return reader(brief)

    return executor


def answered(run):
    run.answer(run.pauses[0].id, "yes")
    return run


def test_an_executor_gets_the_very_object_after_a_resume_and_in_a_fork(home):
    seen, (one, two, three) = [], map(Tenant, "abc")
    ours = agent(home, executor=asker(seen))

    answered(ours.run(GOAL, "r", context=one))
    ours.resume("r", context=two)
    ours.fork("r", 0, new_id="f", context=three)

    assert seen == [("r", one, one), ("r", two, two), ("f", three, three)]
    assert seen[0][1] is one


def test_a_retry_takes_its_own_context_config_and_metadata_and_pauses_without_a_context(home):
    def executor(brief):
        assert brief.context == "mended"
        return reader(brief)

    ours, recorder = agent(home, executor=executor, max_attempts=1), Recorder()
    ours.run(GOAL, "r", context="broken", metadata={"user": "u"})

    lacking = ours.retry("r")
    run = ours.retry("r", context="mended", config={"callbacks": [recorder]}, metadata={"try": 2})

    assert "context=" in lacking.pauses[0].message
    assert (run.status, run.metadata) == ("completed", {"user": "u", "try": 2})
    assert recorder.names("tool") == ["read_page"]


def test_runs_at_once_keep_their_own_and_a_run_with_none_has_none(home):
    seen = []
    ours = agent(home, executor=asker(seen))

    for run in [ours.start(GOAL, name, context=name) for name in "ab"] + [ours.start(GOAL, "c")]:
        run.wait()

    assert sorted(seen) == [("a", "a", "a"), ("b", "b", "b"), ("c", None, None)]


def test_a_function_in_any_role_and_its_tools_get_the_context_and_the_stream(home):
    def say(role, value=None):
        get_runtime().stream_writer((role, get_runtime().context))
        return value

    @tool
    def peek() -> str:
        """Look."""
        return say("a step's tool", "")

    ours = agent(
        home,
        lambda view: say("planner", [] if view.subgoals else subgoals("a")),
        judge=lambda case: say(case.kind, Verdict(True)),
        steps=[Step("peek", lambda view: say("step", peek()), before="report")],
        writer=lambda view: say("writer", f"{fact('a')} [a#1]"),
    )

    said = {each.data for each in ours.stream(GOAL, context="mine") if each.kind == "custom"}

    assert {context for _, context in said} == {"mine"}
    roles = {"planner", "finding", "criterion", "step", "a step's tool", "writer"}
    assert roles <= {role for role, _ in said}


def test_a_replay_and_a_follow_up_take_a_context_too(home):
    def judge(case):
        return Verdict(get_runtime().context == "mine")

    ours, recorder = agent(home, judge=judge, writer=ScriptedModel(writer=restates)), Recorder()
    run = ours.run(GOAL, context="mine")

    answer = run.ask("How long did a last?", context="mine", config={"callbacks": [recorder]})

    assert fact("a") in answer.text and recorder.names("model") == ["writer"]
    assert [ours.replay(run.id, context=each).identical for each in ("mine", "x")] == [True, False]


def test_a_graph_executor_and_a_graph_step_get_context_and_configurable(home):
    ours = agent(home, executor=talker(), steps=[Step("talk", talker(), before="report")])

    seen = ours.stream(GOAL, context=Tenant("t"), config={"configurable": {"user": "u"}})

    given = {"tenant": "t", "user": "u"}
    assert [(e.subgoal, e.data) for e in seen if e.kind == "custom"] == [
        ("a", given),
        (None, given),
    ]


@pytest.mark.parametrize("is_async", [False, True])
def test_a_langchain_tool_gets_a_runtime_that_no_model_sees(home, is_async):
    def look(name: str, runtime: ToolRuntime[Tenant]) -> str:
        """Look a coating up."""
        seen.append((runtime.context.name, runtime.config["configurable"]["user"]))
        return fact(name)

    async def alook(name: str, runtime: ToolRuntime[Tenant]) -> str:
        """Look a coating up."""
        return look(name, runtime)

    seen, made = [], langchain_tool("look")(alook if is_async else look)
    model = ScriptedModel(executor=[call("look", name="a"), finish((fact("a"), [1]))])

    run = agent(home, executor=model, tools=[made]).run(
        GOAL, context=Tenant("t"), config={"configurable": {"user": "u"}}
    )

    assert (run.status, seen) == ("completed", [("t", "u")])
    assert "runtime" not in str(model.requests[0].tools)
    assert run.events(kind="tool_call")[0].input == {"name": "a"}


def test_callbacks_and_tags_see_each_call_of_each_role_once_in_one_trace(home):
    @langchain_tool("theirs")
    def look(name: str) -> str:
        """Look a coating up."""
        return fact(name)

    model = ScriptedModel(
        planner=[subgoals("a"), []],
        executor=[call("read_page", name="a"), call("theirs", name="b"), finish((fact("a"), [1]))],
        judge=accept_all,
        writer=[{"sentences": [{"text": fact("a"), "findings": [1]}]}],
    )
    recorder = Recorder()
    config = {"callbacks": [recorder], "tags": ["q3"], "metadata": {"user": "u"}, "run_name": "job"}

    run = Agent(model, tools=[read_page, look], home=home).run(GOAL, "r", config=config)

    roles = [each.role for each in run.events(kind="model_call")]
    assert recorder.names("model") == roles and len({*roles}) == 4
    assert (recorder.names("tool"), recorder.roots) == (["read_page", "theirs"], ["job"])
    for _sort, name, tags, metadata in recorder.calls:
        assert "q3" in tags and (metadata["user"], metadata["oncourse_run"]) == ("u", "r")
        assert name in ("planner", "judge", "writer") or metadata["oncourse_subgoal"] == "a"


def test_callbacks_see_a_graphs_calls_and_its_actions_judge_which_is_billed_once(home):
    from langchain.agents import create_agent

    @tool(effect=True)
    def send(to: str) -> str:
        """Send a letter."""
        return "sent"

    script = [call("read_page", name="a"), call("send", to="ann"), fact("a")]
    graph = create_agent(ScriptedModel(executor=script), [read_page, send])
    ours = agent(home, executor=graph, judge=ScriptedModel(judge=accept_all))

    run = ours.run(GOAL, config={"callbacks": [recorder := Recorder()]})

    assert (run.status, recorder.names("tool")) == ("completed", ["read_page", "send"])
    assert len(recorder.names("model")) == run.usage.calls > len(script)
    assert recorder.roots == ["oncourse"]


def test_in_a_trace_a_graph_is_under_its_attempt_and_every_call_has_ended(home):
    def paths(run):
        assert run.end_time
        return [(run.name,), *((run.name, *path) for k in run.child_runs for path in paths(k))]

    collector = RunCollectorCallbackHandler()

    agent(home, executor=talker()).run(GOAL, config={"callbacks": [collector]})

    (root,) = collector.traced_runs
    assert ("oncourse", "attempt", "execute", "LangGraph", "talk", "read_page") in paths(root)


def test_a_wrapped_tool_in_a_graph_gets_that_graphs_typed_context_and_store(home):
    @langchain_tool
    def send(to: str, runtime: ToolRuntime[Tenant]) -> str:
        """Send a letter."""
        seen.append((runtime.context.name, runtime.store))
        return "sent"

    seen, store, tools = [], InMemoryStore(), [tool(send, effect=True)]
    graph = theirs(call("send", to="a"), "Sent.", tools=tools, context_schema=Tenant, store=store)

    agent(home, executor=graph).run(GOAL, context={"name": "t"})

    assert seen == [("t", store)]


def test_a_resume_without_the_context_pauses_and_says_why_until_it_is_given(home, capsys):
    seen, told = [], []
    ours = agent(home, executor=asker(seen), on_pause=told.append)
    answered(ours.run(GOAL, "r", context="mine"))

    runs = [ours.resume("r"), ours.resume("r"), ours.fork("r", 0)]

    for run in runs:
        (pause,) = run.pauses
        assert (run.status, pause.kind) == ("paused", "user") and "context=" in pause.message
    assert (len(seen), [pause.kind for pause in told]) == (1, ["question", "user", "user"])
    with pytest.raises(SystemExit):
        main(["status", "r", "--home", str(home)])
    assert "Next: agent.resume('r', context=...)" in capsys.readouterr().out
    run = ours.resume("r", context="mine")
    assert (run.status, run.subgoals[0].attempts) == ("completed", 1)


def test_neither_context_nor_config_reaches_the_disk(home):
    def pausing(state):
        ask("Go on?")

    from langgraph.graph import START, MessagesState, StateGraph

    graph = StateGraph(MessagesState).add_node(pausing).add_edge(START, "pausing").compile()
    config = {"configurable": {"pass": "hush-1"}, "metadata": {"who": "hush-2"}, "tags": ["hush-3"]}

    run = agent(home, executor=graph).run(GOAL, context="hush-4", config=config)

    assert run.status == "paused"
    files = [path for path in home.rglob("*") if path.is_file()]
    assert [path.name for path in files if b"hush-" in path.read_bytes()] == []


def test_metadata_is_stored_and_a_resume_or_a_fork_adds_to_it(home):
    ours = agent(home, executor=asker([]))
    answered(ours.run(GOAL, "r", metadata={"user": "u", "plan": ["free"]}))
    ours.resume("r", metadata={"plan": ["paid"]}).metadata["plan"].clear()
    ours.fork("r", metadata={"copy": True})

    assert [run.metadata for run in Agent(home=home).runs()] == [
        {"user": "u", "plan": ["paid"]},
        {"user": "u", "plan": ["paid"], "copy": True},
    ]
    wanted = [{"plan": ["paid"]}, {"user": "u", "copy": True}, {"user": "v"}]
    assert [len(ours.runs(metadata=each)) for each in wanted] == [2, 1, 0]


@pytest.mark.parametrize(
    ("given", "why"),
    [
        ({"metadata": {"tenant": Tenant("t")}}, "must be JSON"),
        ({"metadata": "u1"}, "cannot be str"),
        ({"metadata": {"text": "x" * 100_001}}, "100,000 characters"),
        ({"config": ["q3"]}, "cannot be list"),
        ({"config": {"tags": "q3"}}, "are a list"),
        ({"config": {"callbacks": Recorder()}}, "are a list"),
    ],
)
def test_what_cannot_be_used_is_refused_before_a_run_is_made(home, given, why):
    with pytest.raises(InputError, match=why):
        agent(home).run(GOAL, **given)
    assert not home.exists()
