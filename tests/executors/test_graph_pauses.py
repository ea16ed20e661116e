"""A graph's interrupts are pauses. Each `go` builds everything anew, as a restart does."""

import asyncio

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core import tools as lc
from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import interrupt

from oncourse import Goal, ask, tool
from oncourse.testing import ManualClock, call
from tests.claude_api import OVERLOADED, ClaudeAPI, Reply
from tests.executors.graphs import claims, following, lookup, results, theirs
from tests.processes import Diary, crash, die
from tests.world import GOAL, agent, fact, reader, subgoals

LOOK = call("lookup", name="a")


def go(home, build, run=None, *answers, **settings):
    """Start a run, or answer its pauses in order and resume it."""
    ours = agent(home, executor=build(), **settings)
    if run is None:
        return ours.run(GOAL, "r")
    for pause, answer in zip(run.pauses, answers, strict=False):
        run.answer(pause.id, answer)
    return ours.resume("r")


def mailer(sent):
    @lc.tool
    def send(to: str) -> str:
        """Send the summary."""
        sent.append(to)
        return f"The summary has now reached {to} safely."

    return send


def reviewed(sent, *replies, **options):
    middleware = [HumanInTheLoopMiddleware(**{"interrupt_on": {"send": True}} | options)]
    return lambda: theirs(*replies, tools=[lookup, mailer(sent)], middleware=middleware)


def test_a_key_in_a_paused_graphs_state_or_config_is_not_on_the_disk(home, monkeypatch):
    key = "sk-test-0123456789abcdefghij"
    monkeypatch.setenv("PAPERS_API_KEY", key)

    @lc.tool
    def whoami() -> str:
        """Say who is signed in."""
        return f"Signed in with {key}, for now."

    @lc.tool
    def confirm() -> str:
        """Ask a person."""
        return interrupt(f"Go on with {key}?")

    def build():
        replies = call("whoami"), LOOK, call("confirm"), fact("a")
        graph = theirs(*replies, tools=[lookup, whoami, confirm])
        return graph.with_config(configurable={"papers": key}, metadata={"url": f"/?k={key}"})

    run = go(home, build)
    stored = b"".join(path.read_bytes() for path in home.rglob("*") if path.is_file())
    assert f"Signed in with {'*' * len(key)}, for now.".encode() in stored
    assert key.encode() not in stored

    go(home, build, run, "yes")
    assert claims(run) == [fact("a")]


def test_interrupts_are_questions_and_each_answer_reaches_only_its_own(home):
    heard = []

    @lc.tool
    def confirm() -> str:
        """Ask a person."""
        heard.append([interrupt("Which year?"), interrupt({"choose": ["hot", "cold"]})])
        return "Noted."

    def build():
        return theirs(LOOK, call("confirm"), fact("a"), tools=[lookup, confirm])

    run = go(home, build)
    assert [(p.kind, p.subgoal, p.message) for p in run.pauses] == [
        ("question", "a", "Which year?")
    ]
    go(home, build, run, 2024)
    go(home, build, run)
    assert [pause.message for pause in run.pauses] == ['{"choose": ["hot", "cold"]}']
    go(home, build, run, "hot")

    assert (heard, claims(run)) == ([[2024, "hot"]], [fact("a")])
    assert (run.usage.calls, run.subgoals[0].attempts) == (3, 1)
    assert [event.tool for event in run.events(kind="tool_call")] == ["lookup", "confirm"]


@pytest.mark.parametrize("mode", ["batched", "per_call"])
def test_the_middlewares_requests_are_checked_then_approved_one_by_one(home, mode):
    sent, seen = [], []

    def last(request):
        seen.extend(results(request))
        return f"{fact('a')} The summary has now reached ann safely."

    sends = [call("send", to=name) for name in ("ann", "bob", "lottery")]
    build = reviewed(sent, LOOK, sends, last, interrupt_mode=mode)

    run = go(home, build)
    assert [(p.kind, p.tool, p.arguments["to"]) for p in run.pauses] == [
        ("approval", "send", "ann"),
        ("approval", "send", "bob"),
    ]
    assert sent == []
    go(home, build, run, True, False)

    assert (sent, claims(run)) == (["ann"], [fact("a")])
    assert sum("rejected" in text for text in seen) == 2
    assert [each.reason for each in run.rejected] == ["no_evidence"]


def test_a_request_that_yes_or_no_cannot_answer_takes_the_decision_itself(home):
    sent = []
    only = {"send": {"allowed_decisions": ["edit", "respond"]}}
    build = reviewed(sent, LOOK, call("send", to="ann"), fact("a"), interrupt_on=only)
    run = go(home, build)
    assert run.pauses[0].kind == "question"

    edit = {"type": "edit", "edited_action": {"name": "send", "args": {"to": "bob"}}}
    go(home, build, run, {"decisions": [edit]})

    assert (run.status, sent) == ("completed", ["bob"])


@pytest.mark.parametrize(("answer", "status"), [(True, "completed"), (False, "incomplete")])
def test_a_static_interrupt_is_an_approval(home, answer, status):
    def build():
        return theirs(LOOK, fact("a"), interrupt_before=["tools"])

    run = go(home, build, max_attempts=1)
    assert run.pauses[0].arguments == {"tool_calls": [["lookup", {"name": "a"}]]}

    assert go(home, build, run, answer, max_attempts=1).status == status
    assert len(run.events(kind="tool_call")) == answer


def test_our_tools_and_pauses_work_inside_it_and_identical_effects_each_run_once(home):
    sent = []
    send = tool(mailer(sent), approval=True)
    to_ann = call("send", to="ann")

    def build():
        first = [LOOK, to_ann, call("ask", question="Again?")]
        return theirs(first, to_ann, fact("a"), tools=[lookup, send, ask])

    run = go(home, build)
    assert sorted(pause.kind for pause in run.pauses) == ["approval", "question"]
    go(home, build, run, True, True)
    assert (sent, [pause.kind for pause in run.pauses]) == (["ann"], ["approval"])
    go(home, build, run, True)

    assert (run.status, sent) == ("completed", ["ann", "ann"])
    assert [event.tool for event in run.events(kind="tool_call")].count("lookup") == 1


def test_an_effect_that_the_judge_refuses_does_not_run_and_the_model_is_told(home):
    sent, model = [], following([LOOK, call("send", to="lottery")], fact("a"))

    run = go(home, lambda: create_agent(model, [lookup, tool(mailer(sent), effect=True)]))

    assert (run.status, sent) == ("completed", [])
    assert results(model.requests[1])[1].startswith("Refused: off_goal")


def test_a_retry_gets_the_receipt_of_an_effect(home):
    sent, answers = [], iter(["It is probably fine.", fact("a")])
    tools = [lookup, tool(mailer(sent), effect=True)]
    graph = theirs([LOOK, call("send", to="ann")], lambda _: next(answers), tools=tools)

    run = go(home, lambda: graph)

    assert (run.status, run.subgoals[0].attempts, sent) == ("completed", 2, ["ann"])


def test_an_interrupt_in_a_subgraph_holds_up_only_its_subgoal(home):
    def reply(request):
        return call("send", to="ann") if "Ask first" in request.text else call("lookup", name="a")

    sent = []

    def build():
        inner = reviewed(sent, reply, LOOK, fact("a"))()
        return StateGraph(MessagesState).add_node("in", inner).add_edge(START, "in").compile()

    plan = subgoals("Ask first", "b")
    run = go(home, build, planner=plan)
    assert [each.status for each in run.subgoals] == ["paused", "done"]

    assert (go(home, build, run, True, planner=plan).status, sent) == ("completed", ["ann"])
    assert run.usage.calls == 6


def test_after_a_change_of_goal_it_starts_again_from_a_new_brief(home):
    briefs = []

    def node(state):
        briefs.append(state["messages"][0].text)
        interrupt("Go on?")
        lookup.invoke({"name": "a"})
        return {"messages": [AIMessage(fact("a"))]}

    def build():
        return StateGraph(MessagesState).add_node(node).add_edge(START, "node").compile()

    run = go(home, build)
    run.amend(Goal(objective="Which coating lasts longest in the cold?"))
    go(home, build, run, "yes")
    go(home, build, run, "yes")

    assert run.status == "completed" and "in the cold" in briefs[-1]


@pytest.mark.slow
def test_its_providers_outage_is_a_cooldown_that_costs_no_attempt(home, monkeypatch):
    # Here, or the process that another test kills would spend seconds on it.
    from langchain_anthropic import ChatAnthropic

    replies = iter([Reply(calls=[("lookup", {"name": "a"})]), OVERLOADED, Reply(fact("a"))])
    clock = ManualClock()

    with ClaudeAPI(lambda request: next(replies)) as api:
        for name, value in api.environment.items():
            monkeypatch.setenv(name, value)
        graph = create_agent(ChatAnthropic(model="claude-sonnet-5-6", max_retries=0), [lookup])
        run = go(home, lambda: graph, clock=clock, budget="$1")
        assert [pause.kind for pause in run.pauses] == ["cooldown"]
        clock.advance(hours=1)
        go(home, lambda: graph, run, clock=clock, budget="$1")

    assert (claims(run), run.subgoals[0].attempts, len(api.requests)) == ([fact("a")], 1, 3)
    assert run.usage.dollars > 0 and not run.usage.unpriced_calls


def dying(home):
    """Start or resume a run whose graph is killed the first time that it reads b."""
    diary = Diary(home)

    @lc.tool
    def slow(name: str) -> str:
        """Look a coating up."""
        diary.note(name)
        if diary.read() == ["a", "ann", "b"]:
            die()
        return fact(name)

    @tool(effect=True)
    def send(to: str) -> None:
        """Send the summary."""
        diary.note(to)

    steps = call("slow", name="a"), call("send", to="ann"), call("slow", name="b")
    ours = agent(home, executor=theirs(*steps, f"{fact('a')} {fact('b')}", tools=[slow, send]))
    return ours.resume("r") if diary.read() else ours.run(GOAL, "r")


@pytest.mark.slow
def test_a_killed_process_repeats_only_the_step_in_flight(home):
    crash(dying, home)
    assert agent(home).get("r").status == "interrupted"

    run = dying(home)

    assert Diary(home).read() == ["a", "ann", "b", "b"]
    assert (claims(run), run.usage.calls) == ([fact("a"), fact("b")], 4)


@pytest.mark.parametrize("how", ["fork", "lost checkpoints"])
def test_without_its_checkpoints_it_starts_again_and_repeats_no_effect(home, how):
    sent = []
    tools = [lookup, tool(mailer(sent), effect=True), ask]
    graph = theirs(
        call("send", to="ann"), call("ask", question="Go?"), LOOK, fact("a"), tools=tools
    )
    run = go(home, lambda: graph, checkpointer=InMemorySaver())
    ours = agent(home, executor=graph)

    run = ours.fork("r") if how == "fork" else run
    run.answer(run.pauses[0].id, "yes")

    assert (ours.resume(run.id).status, claims(run), sent) == ("completed", [fact("a")], ["ann"])


def test_a_graph_called_by_a_function_starts_from_its_top_with_the_current_goal(home):
    stuck = asyncio.Event()

    async def reply(request):
        if not stuck.is_set():
            stuck.set()
            await asyncio.Future()
        return "Done."

    model = following(LOOK, reply)

    async def executor(brief):
        await create_agent(model, [lookup]).ainvoke({"messages": [brief.text]})
        return reader(brief)

    async def main():
        ours = agent(home, executor=executor)
        first = asyncio.create_task(ours.arun(GOAL, "r"))
        await stuck.wait()
        first.cancel()
        await asyncio.wait([first])
        ours.get("r").amend(Goal(objective="Which coating lasts longest in the cold?"))
        return await ours.aresume("r")

    assert asyncio.run(main()).status == "completed"
    assert "in the cold" in model.requests[-1].text
