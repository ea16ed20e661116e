"""An agent as another's executor."""

from datetime import timedelta
from pathlib import Path

import pytest
from langchain_core.callbacks import BaseCallbackHandler

from oncourse import (
    Agent,
    Artifact,
    Finding,
    InputError,
    Quote,
    Subgoal,
    Verdict,
    ask,
    tool,
    wait_until,
)
from oncourse.testing import ManualClock, ScriptedModel, accept_all, call, finish
from tests.agent.product import Recorder, Tenant, talker
from tests.ledger.test_deletion import SECRET, traces
from tests.processes import Diary, crash, die
from tests.world import (
    GOAL,
    agent,
    evidence_of,
    fact,
    found,
    judge,
    read_page,
    reader,
    statuses,
    subgoals,
)

pytestmark = pytest.mark.slow

STRICT = GOAL.model_copy(update={"constraints": ["Use lab results only."]})


def inner_of(executor=reader, names=("x", "y"), **settings):
    return agent(None, subgoals(*names), executor, **settings)


def scripted(*names):
    def planner(request):
        return subgoals(*names) if "Subgoals: none yet" in request.text else []

    def executor(request):
        name = next(each for each in names if f"## Your subgoal\n{each}\n" in request.text + "\n")
        return call("read_page", name=name) if request.turn == 1 else finish((fact(name), [1]))

    return ScriptedModel(planner=planner, executor=executor, judge=accept_all)


def claims(run):
    return sorted(finding.claim for finding in run.findings)


def sender(home, **options):
    @tool(effect=True, **options)
    def send(name: str) -> str:
        """Send a sample."""
        Diary(home).note(name)
        return "Sent."

    return send


@pytest.fixture(params=["home", pytest.param("url", marks=pytest.mark.postgres)])
def place(request):
    return request.getfixturevalue(request.param)


def test_its_findings_come_up_with_their_quotes_and_its_files_and_gaps_too(place):
    def work(brief):
        if brief.subgoal.id == "x":
            (brief.directory / "x.csv").write_text("x,220")
            return Artifact(findings=[found("x")], files=["x.csv"], gaps=["No price of x."])
        return Artifact(findings=[Finding(claim="Coating x lasted.", evidence=["x#1"])])

    plan = [Subgoal(id="x", task="x"), Subgoal(id="y", task="y", after=["x"])]
    outer = agent(place, executor=agent(None, plan, work))
    run = outer.run(GOAL)

    assert run.status == "completed" and run.gaps == ["No price of x."]
    assert [(f.id, f.evidence[0].uri, f.evidence[0].text) for f in run.findings] == [
        ("a#1", "x.txt", fact("x")),
        ("a#2", "x.txt", fact("x")),
    ]
    assert (run.folder / "workspace/x.csv").read_text() == "x,220"
    assert outer._home.ids() == [run.id]
    assert outer.replay(run.id).identical


def test_the_outer_gate_refuses_what_the_inner_one_let_through(home):
    def strict(case):
        return Verdict(fact("y") not in case.text)

    run = agent(home, executor=inner_of(), judge=strict).run(GOAL)

    assert (claims(run), [each.claim for each in run.rejected]) == ([fact("x")], [fact("y")])


def test_the_outer_goal_is_in_all_its_prompts_and_its_spend_is_the_outer_runs(home):
    model = scripted("x", "y")

    run = agent(home, executor=Agent(model, tools=[read_page])).run(STRICT)

    assert claims(run) == [fact("x"), fact("y")]
    assert {request.role for request in model.requests} == {"planner", "executor", "judge"}
    assert all(STRICT.text.strip() in request.text for request in model.requests)
    assert (run.usage.calls, run.usage.lost_calls) == (len(model.requests), 0)


def test_several_of_them_keep_within_the_outer_budget_until_it_is_raised(home):
    model = scripted("x", "y", "z")
    outer = agent(home, subgoals("a", "b"), Agent(model, tools=[read_page]), budget="10 calls")

    run = outer.run(GOAL)
    (pause,) = run.pauses
    assert (pause.kind, len(model.requests)) == ("budget", 9)

    run.answer(pause.id, "100 calls")
    assert outer.resume(run.id).status == "completed"
    assert run.usage.calls == len(model.requests)


def test_a_budget_of_its_own_is_raised_without_changing_the_outer_one(home):
    inner = Agent(scripted("x"), tools=[read_page], budget="2 calls")
    outer = agent(home, executor=inner, budget="50 calls")
    run = outer.run(GOAL)

    run.answer(run.pauses[0].id, "plenty")
    (pause,) = outer.resume(run.id).pauses
    assert pause.kind == "question" and "'plenty' is not a budget" in pause.message

    run.answer(pause.id, 20)
    assert outer.resume(run.id).status == "completed"
    assert "50 calls" in (run.folder / "goal.md").read_text()


def test_a_model_of_its_with_no_price_is_refused_before_any_work(home):
    with pytest.raises(InputError, match="price"):
        agent(home, executor=Agent(scripted("x")), budget="$5").run(GOAL)


def test_its_questions_approvals_and_timers_are_the_outer_runs(place, home):
    send, clock = sender(home, approval=True), ManualClock()

    def work(brief):
        name = ask("Which coating?")
        send(name)
        wait_until(timedelta(days=1))
        return Artifact(findings=[found(name)])

    def outer():
        return agent(place, executor=inner_of(work, ["x"]), clock=clock)

    run, seen = outer().run(GOAL), []
    for value in ("tin", True):
        (pause,) = run.pauses
        seen.append((pause.kind, pause.subgoal, pause.arguments))
        run.answer(pause.id, value)
        outer().resume(run.id)
    assert seen == [("question", "a", None), ("approval", "a", {"name": "tin"})]
    assert [pause.kind for pause in run.pauses] == ["until"]

    clock.advance(days=2)
    assert claims(outer().resume(run.id)) == [fact("tin")]
    assert Diary(home).read() == ["tin"]


def killed_once(home, inside):
    @tool(effect=True)
    def send(name: str) -> str:
        """Send a sample."""
        Diary(home).note(name)
        if inside and len(Diary(home).read()) == 1:
            die()
        return "Sent."

    def work(brief):
        send(brief.subgoal.id)
        if not Diary(home, "deaths").read() and not inside:
            Diary(home, "deaths").note(1)
            die()
        return reader(brief)

    return agent(home, executor=inner_of(work, concurrency=1))


def run_until_killed(home, inside):
    killed_once(home, inside).run(GOAL, "r")


@pytest.mark.parametrize("inside", [False, True], ids=["after an effect", "in an effect"])
def test_a_kill_resumes_it_with_no_effect_twice(home, inside):
    crash(run_until_killed, home, inside)

    outer = killed_once(home, inside)
    run = outer.resume("r")
    assert [pause.kind for pause in run.pauses] == ["uncertain"] * inside
    for pause in run.pauses:
        run.answer(pause.id, "done")

    assert claims(outer.resume("r")) == [fact("x"), fact("y")]
    assert Diary(home).read() == ["x", "y"]


def test_a_retry_goes_on_with_the_same_nested_run_and_tells_it_why(home):
    send = sender(home)

    def planner(view):
        return subgoals("x", "y") if "Coating y is missing" in view.text else subgoals("x")

    def work(brief):
        send(brief.subgoal.id)
        return reader(brief)

    def wants_both(case):
        whole = case.kind != "subgoal_done" or len(case.evidence) == 2
        return Verdict(whole, why="Coating y is missing")

    run = agent(home, executor=agent(None, planner, work), judge=wants_both).run(GOAL)

    assert (run.subgoals[0].attempts, claims(run)) == (2, [fact("x"), fact("y")])
    assert Diary(home).read() == ["x", "y"]


def test_a_fork_has_it_as_it_was_and_asks_before_an_effect_that_the_parent_had_later(home):
    send = sender(home)

    def work(brief):
        if not (draft := brief.directory / "draft").exists():
            draft.touch()
            Diary(home, "drafts").note(1)
        send(name := ask("Which coating?"))
        return Artifact(findings=[found(name)])

    outer = agent(home, executor=inner_of(work, ["x"]))
    run = outer.run(GOAL)
    cut = run.checkpoints()[-1].id
    run.answer(run.pauses[0].id, "tin")
    outer.resume(run.id)

    fork = outer.fork(run.id, cut)
    fork.answer(fork.pauses[0].id, "zinc")
    (pause,) = outer.resume(fork.id).pauses
    assert (pause.kind, Diary(home).read()) == ("approval", ["tin"])
    fork.answer(pause.id, True)

    assert (claims(outer.resume(fork.id)), claims(run)) == ([fact("zinc")], [fact("tin")])
    assert Diary(home).read() == ["tin", "zinc"]
    assert Diary(home, "drafts").read() == [1]
    assert outer.replay(fork.id).identical


def test_a_pause_or_a_new_goal_of_the_outer_run_reaches_it_before_its_next_effect(home):
    send, actions = sender(home), []

    def work(brief):
        if not Diary(home, "steered").read():
            Diary(home, "steered").note(1)
            outer.get("r").amend(STRICT)
            outer.get("r").pause()
        send("x")
        return reader(brief)

    def watching(case):
        actions.extend(case.goal.constraints if case.kind == "action" else ())
        return judge(case)

    outer = agent(home, executor=inner_of(work, ["x"], judge=watching))
    assert [pause.kind for pause in outer.run(GOAL, "r").pauses] == ["user"]
    assert Diary(home).read() == []

    assert outer.resume("r").status == "completed"
    assert (actions, Diary(home).read()) == (STRICT.constraints, ["x"])


def test_it_may_have_an_agent_as_its_own_executor(home):
    model = scripted("x")
    middle = agent(None, subgoals("m"), Agent(model, tools=[read_page], review_plan=True))
    outer = agent(home, executor=middle)

    run = outer.run(GOAL)
    run.answer(run.pauses[0].id, True)

    assert claims(outer.resume(run.id)) == [fact("x")]
    assert run.usage.calls == len(model.requests)


def test_when_all_its_subgoals_fail_the_outer_attempt_says_so(home):
    def broken(brief):
        raise ValueError("no such page")

    run = agent(home, executor=inner_of(broken, ["x"], max_attempts=1), max_attempts=1).run(GOAL)

    assert "no such page" in run.events(kind="merged")[0].result.why


def broken_y(brief):
    if brief.subgoal.id == "y":
        raise ValueError("a bug")
    return reader(brief)


def test_what_fails_in_it_fails_the_outer_subgoal_and_a_retry_redoes_only_that(home):
    def fixed(brief):
        redone.append(brief.subgoal.id)
        return reader(brief)

    redone, run = [], agent(home, executor=inner_of(broken_y, max_attempts=1)).run(GOAL)
    assert (run.status, claims(run), statuses(run)) == ("incomplete", [fact("x")], {"a": "failed"})
    assert "could not do: y (ValueError: a bug" in evidence_of(run)

    again = agent(home, executor=inner_of(fixed)).retry(run.id)

    assert (again.status, claims(again), redone) == ("completed", [fact("x"), fact("y")], ["y"])
    assert again.gaps == []


def test_context_and_config_reach_it_and_its_live_events_go_by_the_outer_subgoal(home):
    recorder = Recorder()
    config = {"callbacks": [recorder], "tags": ["q3"], "configurable": {"user": "u"}}
    outer = agent(home, executor=inner_of(talker(), ["x"]))

    events = list(outer.stream(GOAL, "r", tokens=True, context=Tenant("t"), config=config))

    live = [each for each in events if each.kind in ("token", "custom")]
    assert [each for each in events if each not in live] == outer.get("r").events()
    assert {each.subgoal for each in live} == {"a"}
    (merged,) = (each for each in events if each.kind == "nested" and each.inner == "merged")
    assert merged.subgoal == "a" and merged.summary.startswith("x: ") and "kept 1" in merged.summary
    assert live[0].data == {"tenant": "t", "user": "u"}
    assert "".join(each.text for each in live[1:]) == fact("a")
    assert (recorder.roots, recorder.names("tool")) == (["oncourse"], ["read_page"])
    for _, _, tags, metadata in recorder.calls:
        assert "q3" in tags
        assert (metadata["oncourse_run"], metadata["oncourse_nested_subgoal"]) == ("r", "x")


def test_after_a_pause_it_gets_the_context_of_the_resume(home):
    def work(brief):
        seen.append(brief.context)
        return Artifact(findings=[found(ask("Which coating?"))])

    seen, outer = [], agent(home, executor=inner_of(work, ["x"]))
    run = outer.run(GOAL, context="first")
    run.answer(run.pauses[0].id, "tin")

    assert outer.resume(run.id, context="second").status == "completed"
    assert seen == ["first", "second"]


def test_it_gets_the_outer_runs_files_and_instructions_and_cannot_cite_the_files(home):
    @tool
    def open_file(path: str) -> str:
        """Read a file."""
        return Path(path).read_text()

    def first(brief):
        (brief.directory / "notes.md").write_text(fact("z"))
        return Artifact(files=["notes.md"])

    def work(brief):
        texts.extend([brief.text, (brief.directory / "notes.md").read_text()])
        said = open_file(str(home / "runs/r/workspace/notes.md"))
        own = Finding(claim=said, evidence=[Quote(text=said, uri="tool:open_file")])
        return Artifact(findings=[own, found("x")])

    plan = [Subgoal(id="a", task="a", executor="first"), Subgoal(id="b", task="b", after=["a"])]
    texts, executors = [], {"default": inner_of(work, ["x"]), "first": first}
    told = {"executor": "Be quick."}
    outer = Agent(planner=plan, executors=executors, judge=judge, instructions=told, home=home)

    assert claims(outer.run(GOAL, "r")) == [fact("x")]
    assert "Be quick." in texts[0] and texts[1] == fact("z")


def test_deleting_the_outer_run_leaves_none_of_its_text_and_a_fork_stays_whole(place):
    def work(brief):
        name = ask("Which coating?")
        (brief.directory / "out.txt").write_text(name)
        return Artifact(findings=[found(name)], files=["out.txt"])

    outer = agent(place, executor=inner_of(work, ["x"]))
    run = outer.run(GOAL)
    fork = outer.fork(run.id)
    run.answer(run.pauses[0].id, SECRET)
    assert claims(outer.resume(run.id)) == [fact(SECRET)] and traces(place)

    run.delete()

    assert traces(place) == set()
    fork.answer(fork.pauses[0].id, "tin")
    assert claims(outer.resume(fork.id)) == [fact("tin")]


def dies_in_a_read(home):
    @tool
    def read_page(name: str) -> str:
        """Read the page about one coating."""
        Diary(home, "reads").note(name)
        if Diary(home, "reads").read() == ["x", "y"]:
            die()
        return fact(name)

    class Counter(BaseCallbackHandler):
        def on_chat_model_start(self, *args, **about):
            Diary(home, "calls").note(1)

    inner = Agent(scripted("x", "y"), tools=[read_page], concurrency=1)
    return agent(home, executor=inner), {"callbacks": [Counter()]}


def run_until_a_read(home):
    outer, config = dies_in_a_read(home)
    outer.run(GOAL, "r", config=config)


def test_after_a_kill_it_repeats_no_model_call_and_only_the_read_in_flight(home):
    whole = scripted("x", "y")
    agent(home, executor=Agent(whole, tools=[read_page], concurrency=1)).run(GOAL)
    crash(run_until_a_read, home)

    outer, config = dies_in_a_read(home)
    run = outer.resume("r", config=config)

    assert (claims(run), Diary(home, "reads").read()) == ([fact("x"), fact("y")], ["x", "y", "y"])
    assert len(Diary(home, "calls").read()) == run.usage.calls == len(whole.requests)
