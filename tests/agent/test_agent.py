"""The public surface, used as an outside program would use it."""

import asyncio
from datetime import datetime, timedelta

import pytest

from oncourse import (
    Agent,
    Artifact,
    Budget,
    Finding,
    Goal,
    InputError,
    OncourseError,
    Plan,
    Quote,
    Source,
    Subgoal,
    Verdict,
    ask,
    tool,
    wait_for,
    wait_until,
)
from oncourse.testing import ScriptedModel, accept_all, call, finish

PAGES = {
    "a.txt": "Alumina lasted 800 cycles.\nIt was tested warm.",
    "b.txt": "Zirconia lasted 650 cycles.\nIt was tested warm.",
    "c.txt": "The lottery was won by a plumber.",
}
A, B = (PAGES[name].splitlines()[0] for name in ("a.txt", "b.txt"))
GOAL = Goal(
    objective="Which coating lasts longest?",
    done_when=["Each coating's cycles are known."],
    constraints=["Use trials only."],
)
PLAN = [Subgoal(id="a", task="a.txt"), Subgoal(id="b", task="b.txt", after=["a"])]


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@tool
def read(name: str) -> Source:
    """Read one page."""
    return Source(uri=name, text=PAGES[name])


def reader(brief) -> Artifact:
    page = read(brief.subgoal.task)
    line = page.text.splitlines()[0]
    return Artifact(findings=[Finding(claim=line, evidence=[Quote(text=line, uri=page.uri)])])


def make(executor=reader, **changes):
    parts = {
        "planner": PLAN,
        "executors": {"default": executor},
        "judge": lambda case: Verdict(ok="lottery" not in case.text),
    }
    return Agent(**parts | changes)


def claims(run):
    return [finding.claim for finding in run.findings]


def test_the_first_example(tmp_path):
    briefs, sent = [], []

    @tool(effect=True)
    def send(to: str, idempotency_key: str) -> str:
        """Send the summary."""
        sent.append((to, bool(idempotency_key)))
        return "Sent."

    def executor(brief):
        briefs.append(brief)
        send(brief.subgoal.id)
        return reader(brief)

    agent = make(executor, tools=[read, send], home=".oncourse", concurrency=4, max_attempts=3)
    assert list(tmp_path.iterdir()) == []

    run = agent.run(GOAL, run_id="q3")

    assert (run.id, run.status, run.goal, run.pauses) == ("q3", "completed", GOAL, [])
    assert [(each.id, each.status) for each in run.subgoals] == [("a", "done"), ("b", "done")]
    assert [(f.id, f.claim, f.evidence[0].uri) for f in run.findings] == [
        ("a#1", A, "a.txt"),
        ("b#1", B, "b.txt"),
    ]
    last = briefs[1]
    assert (last.goal, last.subgoal.id, last.attempt, claims(last)) == (GOAL, "b", 1, [A])
    assert all(text in last.text for text in (GOAL.objective, *GOAL.constraints, "b.txt", A))
    assert (sent, run.usage.calls) == ([("a", True), ("b", True)], 0)
    folder = tmp_path / ".oncourse" / "runs" / "q3"
    assert A in run.report and (folder / "report.md").read_text() == run.report
    assert {"goal.md", "progress.md", "workspace"} <= {each.name for each in folder.iterdir()}
    times = [each.at for each in run.checkpoints()]
    assert times == sorted(times) and all(each.id and each.summary for each in run.checkpoints())
    assert [event.tool for event in run.events(kind="tool_call")] == ["send", "read"] * 2


def test_a_tool_or_a_pause_outside_an_attempt_raises():
    for outside in (lambda: read("a.txt"), lambda: ask("Now?")):
        with pytest.raises(OncourseError, match="outside an attempt"):
            outside()


def test_with_no_key_the_default_agent_names_it_and_starts_nothing(tmp_path):
    with pytest.raises(OncourseError, match="ANTHROPIC_API_KEY"):
        Agent().run(GOAL)
    assert list(tmp_path.iterdir()) == []


def test_a_model_fills_only_the_roles_not_given():
    model = ScriptedModel(
        executor=[call("shout", text="a"), call("read", name="a.txt"), finish((A, [2]))],
        judge=accept_all,
        writer=[{"sentences": [{"text": "Alumina does.", "findings": [1]}]}],
    )

    def shout(text: str) -> str:
        """A plain function."""
        return text.upper() * 3

    run = Agent(model, planner=PLAN[:1], tools=[read, shout], budget=Budget(calls=50)).run(GOAL)

    model.assert_finished()
    assert "Alumina does." in run.report and run.usage.calls == len(model.requests)


def test_offline_reads_a_goal_file_and_its_sources(tmp_path):
    (tmp_path / "papers").mkdir()
    (tmp_path / "papers" / "a.txt").write_text(A)
    (tmp_path / "goal.md").write_text(
        "---\nsources: [papers/]\n---\n# How many cycles did alumina last?"
    )

    assert claims(Agent(model="offline").run(Goal.load("goal.md"))) == [A]


def test_a_function_plans_from_a_view_and_may_cancel():
    views = []

    def planner(view):
        views.append(view)
        if len(views) == 1:
            return [Subgoal(id="wait", task="wait"), Subgoal(id="bad", task="c.txt")]
        return Plan(PLAN[:1], ["wait"], "no longer needed") if len(views) == 2 else []

    def executor(brief):
        return wait_for("never") if brief.subgoal.id == "wait" else reader(brief)

    run = make(executor, planner=planner, max_attempts=1).run(GOAL)

    assert [each.status for each in run.subgoals] == ["cancelled", "failed", "done"]
    assert all(view.goal == GOAL and GOAL.objective in view.text for view in views)
    assert not any("plumber" in view.text for view in views)
    assert [(each.claim, each.reason) for each in run.rejected] == [(PAGES["c.txt"], "off_goal")]


def test_a_judge_sees_each_case_once_and_code_and_checks_rule_whatever_it_says():
    cases = []

    def judge(case):
        cases.append(case)
        return Verdict(True)

    async def executor(brief):
        invented = Finding(claim="It is free.", evidence=[Quote(text="It is free.", uri="a.txt")])
        return Artifact(findings=[*reader(brief).findings, invented][: 2 - len(brief.findings)])

    def no_zirconia(case):
        return Verdict(case.kind != "finding" or "Zirconia" not in case.text, why="not ours")

    run = make(executor, judge=judge, checks=[no_zirconia], max_attempts=1).run(GOAL)

    assert [each.reason for each in run.rejected] == ["no_evidence", "constraint"]
    assert (run.status, claims(run)) == ("incomplete", [A])
    (case,) = [each for each in cases if each.kind == "finding"]
    assert (case.goal, case.subgoal.id, case.text) == (GOAL, "a", A)
    assert "tested warm" in case.evidence[0].context


def test_each_makes_a_child_for_every_item():
    items = []

    def executor(brief):
        items.append(brief.subgoal.item)
        return reader(brief)

    run = make(executor, planner=[Subgoal(id="all", task="{item}.txt", each=["a", "b"])]).run(GOAL)

    assert (sorted(items), claims(run)) == (["a", "b"], [A, B])


def test_pauses_return_their_answers_and_wait_sleeps_through_a_timer():
    heard = []

    def executor(brief):
        heard.append((ask("Which?"), wait_for("trial"), wait_until(timedelta(seconds=0.1))))
        return reader(brief)

    agent = make(executor, planner=PLAN[:1])
    run = agent.run(GOAL)
    for kind, answer in [("question", "this"), ("result", {"cycles": 8})]:
        assert (run.status, run.subgoals[0].status) == ("paused", "paused")
        assert [(pause.kind, pause.subgoal) for pause in run.pauses] == [(kind, "a")]
        make().get(run.id).answer(run.pauses[0].id, answer)
        agent.resume(run.id, wait=True)

    ((first, second, woke),) = heard
    assert (run.status, first, second, type(woke)) == ("completed", "this", {"cycles": 8}, datetime)


def test_a_note_and_a_new_goal_go_to_the_inbox_until_the_run_has_ended():
    views, colder = [], Goal(objective="Which coating lasts longest in the cold?")
    agent = make(lambda b: ask("Go?") and reader(b), planner=lambda v: views.append(v) or PLAN[:1])
    run = agent.run(GOAL)
    run.note("Mind the price.")
    run.amend(colder, why="winter")
    run.answer(run.pauses[0].id, "yes")

    agent.resume(run.id)

    assert (run.status, run.goal.objective) == ("completed", colder.objective)
    assert any("Mind the price." in view.text for view in views)
    with pytest.raises(InputError, match="fork"):
        run.amend(GOAL)


def test_resume_get_replay_and_fork():
    agent = make()
    run = agent.run(GOAL, "q3")
    events, middle = run.events(), run.checkpoints()[2].id

    assert agent.resume("q3").events() == agent.get("q3").events() == events
    same = agent.replay("q3", checkpoint=middle)
    assert same.identical and not same.difference
    other = make(judge=lambda case: Verdict(False)).replay("q3")
    assert not other.identical and other.difference
    goal = Goal(objective="Which coating lasts longest when warm?")
    fork = agent.fork("q3", checkpoint=middle, goal=goal, new_id="q4")
    assert (fork.id, fork.goal.objective, claims(fork)) == ("q4", goal.objective, [A, B])
    assert run.events() == events


def test_the_async_twins_and_two_runs_at_once():
    agent = make()

    async def main():
        runs = await asyncio.gather(agent.arun(GOAL, "x"), agent.arun(GOAL, run_id="y"))
        runs += [
            await agent.aresume("x"),
            await agent.aget("y"),
            await agent.afork("x", new_id="z"),
        ]
        assert [(run.id, claims(run)) for run in runs] == [(name, [A, B]) for name in "xyxyz"]
        assert (await agent.areplay("z")).identical

    asyncio.run(main())


def test_the_sync_api_works_from_a_running_loop_as_in_a_notebook():
    agent = make()

    async def cell():
        return agent.run(GOAL, "q3").status, agent.replay("q3").identical, agent.fork("q3").status

    assert asyncio.run(cell()) == ("completed", True, "completed")


def test_draw_shows_both_graphs_with_no_key():
    drawn = Agent().draw()

    assert drawn.count("```mermaid") == 2
    steps = "anchor plan dispatch wait merge assess report execute gate"
    assert [step for step in steps.split() if f"{step}({step})" not in drawn] == []


def test_an_id_in_use_or_unknown_is_an_error_and_changes_nothing():
    agent = make()
    events = agent.run(GOAL, "q3").events()

    for said, mistake in [
        ("in use", lambda: agent.run(GOAL, "q3")),
        ("in use", lambda: agent.fork("q3", new_id="q3")),
        ("cannot be a run's id", lambda: agent.run(GOAL, "../q3")),
        ("id is text", lambda: agent.run(GOAL, 3)),
        ("no run 'q9'", lambda: agent.resume("q9")),
        ("no run 'q9'", lambda: agent.get("q9")),
        ("id is text", lambda: agent.resume(agent.get("q3"))),
        ("no checkpoint", lambda: agent.replay("q3", checkpoint="999")),
        ("goal cannot be NoneType", lambda: agent.run(None)),
        ("unknown executor", lambda: make(executors={"other": reader}).run(GOAL)),
    ]:
        with pytest.raises(InputError, match=said):
            mistake()
    assert agent.get("q3").events() == events


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ({"model": 3, "judge": None}, "cannot be int"),
        ({"planner": ["a.txt"]}, "Subgoal"),
        ({"executors": reader}, "maps names"),
        ({"executors": {}}, "maps names"),
        ({"executors": {1: reader}}, "maps names"),
        ({"executors": {"default": 3}}, "executor default cannot be int"),
        ({"judge": 3}, "judge cannot be int"),
        ({"checks": reader}, "`checks` is a list"),
        ({"tools": read}, "`tools` is a list"),
        ({"tools": [read, read]}, "read is taken"),
        ({"tools": ["read"]}, "tool cannot be str"),
        ({"checkpointer": "memory"}, "checkpointer cannot be str"),
        ({"budget": "plenty"}, "budget"),
        ({"concurrency": 0}, "concurrency"),
        ({"max_attempts": 0}, "max_attempts"),
        ({"timeout": -1}, "timeout"),
        ({"home": 3}, "home"),
        ({"on_pause": 3}, "on_pause"),
    ],
    ids=lambda value: next(iter(value)) if isinstance(value, dict) else "",
)
def test_a_bad_argument_is_named_in_one_line_when_the_agent_is_made(given, said):
    with pytest.raises(InputError, match=said) as raised:
        make(**given)
    assert "\n" not in str(raised.value)
