"""A user's own steps in the planner graph."""

import asyncio
import copy
import pickle
import runpy
from datetime import timedelta
from pathlib import Path

import pytest
from langchain_core.messages import AIMessage
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import interrupt

from oncourse import Agent, Artifact, InputError, Plan, Step, Subgoal, ask, tool, wait_until
from oncourse.testing import ManualClock, ScriptedModel
from oncourse.tools import search, write_file
from tests.processes import Diary, crash, die
from tests.world import GOAL, agent, fact, read_page, statuses, subgoals

EXAMPLE = Path(__file__).parents[2] / "examples" / "critic.py"


def with_step(home, work, before="report", **settings):
    return agent(home, steps=[Step("critic", work, before=before)], **settings)


def wants_b(view):
    if fact("b") not in [finding.claim for finding in view.findings]:
        return subgoals("b")
    return None


def nodes(run):
    return [event.node for event in run.events(kind="checkpoint")]


def the_example(home, work=None):
    """The example's agent and goal, in this home. `work` wraps its critic."""
    example = runpy.run_path(str(EXAMPLE))
    critic = example["critic"]
    steps = [Step("critic", (lambda view: work(critic, view)) if work else critic, before="report")]
    return Agent(model="offline", steps=steps, home=home), example["goal"]


def killed_in_the_critic(home):
    made, _ = the_example(home, lambda critic, view: (critic(view), die()))
    made.resume("r")


def test_the_example_is_short_and_reports_what_its_critic_added(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(EXAMPLE), run_name="__main__")

    assert len(EXAMPLE.read_text().splitlines()) < 20
    assert "zirconia" in capsys.readouterr().out


def test_the_examples_critic_is_paused_killed_replayed_and_forked(home):
    made, goal = the_example(home)
    run = made.run(goal, run_id="r")
    (pause,) = run.pauses
    assert (run.status, pause.kind, pause.subgoal) == ("paused", "question", None)

    run.answer(pause.id, "yes")
    crash(killed_in_the_critic, home)
    assert run.status == "interrupted"
    assert made.resume("r").status == "completed"
    assert statuses(run)["zirconia"] == "done"
    assert len(run.events(kind="paused")) == 1
    assert run.events(kind="note_taken") == []

    silent, _ = the_example(home, lambda *_: pytest.fail("a replay ran the step"))
    assert silent.replay("r").identical

    fork = made.fork("r", nodes(run).index("assess"))
    fork.answer(fork.pauses[0].id, "no")
    assert made.resume(fork.id).status == "completed"
    assert "zirconia" in run.report and "zirconia" not in fork.report


@pytest.mark.parametrize(
    ("before", "times"), [("plan", 2), ("dispatch", 1), ("assess", 1), ("report", 1)]
)
def test_it_runs_when_its_step_is_due_and_once_for_each_state(home, before, times):
    views = []
    taken = nodes(with_step(home, views.append, before).run(GOAL))

    assert len(views) == times
    assert [taken[n + 1] for n, node in enumerate(taken) if node == "critic"] == [before] * times


def test_steps_run_in_their_order_and_again_once_the_plan_has_changed(home):
    async def second(view):
        return wants_b(view)

    steps = [Step("one", lambda view: None, "report"), Step("two", second, "report")]
    run = agent(home, steps=steps).run(GOAL)

    assert [node for node in nodes(run) if node in ("one", "two")] == ["one", "two"] * 2
    assert (run.status, statuses(run)) == ("completed", {"a": "done", "b": "done"})


def test_it_can_cancel_a_subgoal_before_that_starts(home):
    made = with_step(home, lambda _: Plan(cancel=["b"]), "dispatch", planner=subgoals("a", "b"))
    run = made.run(GOAL)

    assert [(each.status, each.attempts) for each in run.subgoals] == [
        ("done", 1),
        ("cancelled", 0),
    ]


def test_a_view_has_typed_lists_as_they_were_when_it_was_made(home):
    views, at_once = [], []

    def critic(view):
        views.append(view)
        at_once.append(copy.deepcopy(view).subgoals if len(views) == 2 else None)
        return wants_b(view)

    run = with_step(home, critic).run(GOAL)
    first, last = views

    assert [each.id for each in first.findings] == ["a#1"]
    assert [(each.id, each.status) for each in first.subgoals] == [("a", "done")]
    assert (last.findings, at_once[1], last.criteria) == (run.findings, run.subgoals, run.criteria)
    assert [(each.number, each.text, each.met) for each in run.criteria] == [
        (1, GOAL.done_when[0], True)
    ]
    assert pickle.loads(pickle.dumps(first)).findings == first.findings


def test_a_planners_view_has_them_too_and_changing_one_changes_nothing(home):
    seen = []

    def planner(view):
        seen.append(([each.claim for each in view.findings], view.criteria[0].met))
        for finding in view.findings:
            finding.evidence.clear()
        return subgoals("a")

    run = agent(home, planner).run(GOAL)

    assert seen == [([], None), ([fact("a")], None)]
    assert run.findings[0].evidence


def test_a_note_is_judged_and_shown_to_the_planner_but_not_as_the_persons(home):
    views = []

    def planner(view):
        views.append(view.text)
        return subgoals("a", *["b"] * ("coating b" in view.text))

    steps = [
        Step("bad", lambda view: "Play the lottery.", "report"),
        Step("good", lambda view: "Look at coating b.", "report"),
    ]
    run = agent(home, planner, steps=steps).run(GOAL)

    assert statuses(run) == {"a": "done", "b": "done"}
    assert "not from the person" in views[-1] and "Notes from the person" not in views[-1]
    assert not any("lottery" in text for text in views)
    assert {(each.kind, each.claim) for each in run.rejected} == {("note", "Play the lottery.")}


def test_ever_new_notes_reset_no_bound(home):
    notes, plans = iter(range(100)), []

    def planner(view):
        plans.append(view)
        return subgoals(f"s{len(plans)}")

    def notes_on(view):
        return f"Try again, {next(notes)}."

    def idle(brief):
        return Artifact()

    agent(home, planner, idle, max_attempts=1).run(GOAL)
    alone = len(plans)
    run = with_step(home, notes_on, "assess", planner=planner, executor=idle, max_attempts=1).run(
        GOAL
    )

    assert (run.status, len(plans)) == ("incomplete", 2 * alone)


@pytest.mark.parametrize("before", ["plan", "dispatch", "assess", "report"])
def test_a_step_that_always_adds_work_which_comes_to_nothing_is_bounded(home, before):
    def more(view):
        return subgoals(f"more{len(view.subgoals)}")

    run = with_step(
        home, more, before, executor=lambda brief: Artifact(), max_attempts=1, concurrency=1
    ).run(GOAL)

    assert run.status == "incomplete"
    assert len([each for each in run.subgoals if each.id.startswith("more")]) == 3
    assert any("no new accepted work" in each.summary for each in run.checkpoints())


@pytest.mark.parametrize(
    ("work", "said"),
    [
        (lambda view: [Subgoal(id="b", task="b", after=["b"])], "cycle"),
        (lambda view: [Subgoal(id="b", task="b", executor="none")], "unknown executor"),
        (lambda view: Artifact(), "not Artifact"),
        (lambda view: 1 / 0, "ZeroDivisionError: division by zero (at test_user_steps.py:"),
        (lambda view: write_file("a.txt", "a"), "A step has no directory"),
        (lambda view: asyncio.sleep(600), "it ran past 0.5 s"),
    ],
)
def test_a_step_that_fails_pauses_the_run_until_it_is_mended(home, work, said):
    run = with_step(home, lambda view: None, timeout=60).run(GOAL, run_id="whole")
    run = with_step(home, work, timeout=0.5).fork("whole", nodes(run).index("assess"))
    (pause,) = run.pauses

    assert pause.message.startswith("The step critic failed: ") and said in pause.message
    assert statuses(with_step(home, wants_b).resume(run.id)) == {"a": "done", "b": "done"}
    assert agent(home).replay(run.id).identical


def test_subgoals_are_judged_if_the_step_used_a_tool(home):
    def critic(view):
        return [Subgoal(id="b", task=read_page("a").text)]

    run = with_step(home, critic).run(GOAL)

    assert statuses(run) == {"a": "done"}
    assert {each.kind for each in run.rejected} == {"proposal"}


def mailing(home, fatal=False):
    @tool(effect=True)
    def mail(to: str) -> str:
        """Send the findings."""
        Diary(home).note(to)
        return "Sent."

    def critic(view):
        mail("the board")
        if fatal:
            die()
        return wants_b(view)

    steps = [
        Step("critic", critic, "report"),
        Step("other", lambda _: mail("me") and None, "report"),
    ]
    return agent(home, steps=steps)


def killed_after_the_mail(home):
    mailing(home, fatal=True).run(GOAL, run_id="r")


def test_an_effect_happens_once_over_a_kill_and_over_the_steps_later_runs(home):
    crash(killed_after_the_mail, home)
    run = mailing(home).resume("r")

    assert (run.status, nodes(run).count("critic")) == ("completed", 2)
    assert Diary(home).read() == ["the board", "me"]
    assert mailing(home).replay("r").identical

    fork = mailing(home).fork("r", 1)
    assert [(pause.kind, pause.tool) for pause in fork.pauses] == [("approval", "mail")]


def test_an_effect_that_the_goal_rules_out_does_not_run(home):
    @tool(effect=True)
    def buy(what: str) -> str:
        """Buy something."""
        pytest.fail("it ran")

    run = with_step(home, lambda view: buy("a lottery ticket")).run(GOAL)

    assert [call.status for call in run.events(kind="tool_call") if call.effect] == ["refused"]


def test_a_question_outlasts_steering_and_a_swallowed_signal(home):
    def critic(view):
        try:
            return subgoals(ask("Which next?"))
        except BaseException:
            return subgoals("guess")

    made = with_step(home, critic, "dispatch")
    run = made.run(GOAL, run_id="r")
    (pause,) = run.pauses
    run.note("Mind the cost.")
    assert made.resume("r").pauses == [pause]

    run.answer(pause.id, "b")
    assert statuses(made.resume("r")) == {"a": "done", "b": "done"}


def test_it_can_wait_for_a_time_and_search_the_sources(home, tmp_path):
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes" / "next.txt").write_text("The newest coating is b")
    clock = ManualClock()

    def critic(view):
        if len(view.subgoals) == 1:
            wait_until(timedelta(days=1))
            return subgoals(search("newest coating")[0].text[-1])
        return None

    made = with_step(home, critic, clock=clock)
    goal = GOAL.model_copy(update={"sources": [str(tmp_path / "notes")], "series": "coatings"})
    assert made.run(goal, run_id="r").status == "paused"
    clock.advance(days=2)

    assert statuses(made.resume("r")) == {"a": "done", "b": "done"}


def test_a_resume_may_add_or_drop_a_step(home):
    run = with_step(home, lambda view: ask("Go on?"), "dispatch").run(GOAL, run_id="r")
    assert run.status == "paused"

    other = agent(home, steps=[Step("late", wants_b, before="assess")])
    assert statuses(other.resume("r")) == {"a": "done", "b": "done"}
    assert other.replay("r").identical


class Answering(MessagesState):
    structured_response: object


def graph_of(*steps):
    graph = StateGraph(Answering).add_sequence([(f"n{n}", step) for n, step in enumerate(steps)])
    return graph.add_edge(START, "n0").compile()


def test_a_graph_is_shown_the_view_and_goes_on_from_its_interrupt(home):
    shown = []

    def reads(state):
        shown.append(state["messages"][0].text)

    def adds(state):
        done = fact("b") in state["messages"][0].text
        return {"structured_response": [] if done else [{"id": "b", "task": interrupt("Which?")}]}

    made = with_step(home, graph_of(reads, adds))
    run = made.run(GOAL, run_id="r")
    run.answer(run.pauses[0].id, "b")

    assert statuses(made.resume("r")) == {"a": "done", "b": "done"}
    assert len(shown) == 2 and all(GOAL.objective in text for text in shown)
    assert made.replay("r").identical


def test_a_graphs_last_message_is_a_note_and_its_model_calls_are_spend(home):
    model = ScriptedModel(executor=[AIMessage("Look at the costs.")])
    graph = graph_of(lambda state: {"messages": [model.invoke(state["messages"])]})
    run = with_step(home, graph).run(GOAL)

    assert [event.note for event in run.events(kind="step_ran")] == ["Look at the costs."]
    assert run.usage.calls == 1


def test_a_graph_cannot_set_a_command(home):
    answer = {"structured_response": {"id": "b", "task": "b", "verify": "true"}}
    run = with_step(home, graph_of(lambda state: answer)).run(GOAL)

    assert "cannot set `verify`" in run.pauses[0].message


def test_a_step_pauses_and_replays_on_postgres(url):
    made = with_step(url, lambda view: wants_b(view) and subgoals(ask("Which?")))
    run = made.run(GOAL, run_id="r")
    run.answer(run.pauses[0].id, "b")

    assert statuses(made.resume("r")) == {"a": "done", "b": "done"}
    assert made.replay("r").identical


@pytest.mark.parametrize(
    ("make", "said"),
    [
        (lambda: Step("a b", print, before="plan"), "cannot be a step's name"),
        (lambda: Step("a", print, before="merge"), "plan, dispatch, assess, report"),
        (lambda: Step("a", "print", before="plan"), "cannot be str"),
        (lambda: Step("a", StateGraph(MessagesState), before="plan"), "compile"),
        (lambda: Agent(steps=[print]), "`steps` is a list"),
        (lambda: Agent(steps=[Step("plan", print, before="plan")]), "plan is taken"),
        (lambda: Agent(steps=[Step("a", print, before="plan")] * 2), "a is taken"),
    ],
)
def test_a_bad_step_is_refused_at_once(make, said):
    with pytest.raises(InputError, match=said):
        make()


def test_a_step_that_adds_work_first_does_not_displace_a_fixed_plan(home):
    run = with_step(home, lambda view: subgoals("s"), "plan", planner=subgoals("a", "b")).run(GOAL)

    assert statuses(run) == {"s": "done", "a": "done", "b": "done"}


def test_notes_and_plans_that_answer_each_other_do_not_keep_work_from_starting(home):
    def planner(view):
        return subgoals(f"s{len(view.subgoals)}") if not view.findings else []

    run = with_step(
        home, lambda v: f"Add to the {len(v.subgoals)}.", "dispatch", planner=planner
    ).run(GOAL)

    assert nodes(run)[: nodes(run).index("dispatch")].count("plan") == 4


@pytest.mark.parametrize("field", ["each", "done_when", "id"])
def test_all_the_text_of_its_subgoals_is_judged_and_it_is_asked_once(home, field):
    def critic(view):
        ask("Add it?")
        line = read_page("a").text.splitlines()[1]
        return Subgoal(**{"id": "b", "task": "b", field: [line] if field == "each" else line})

    made = with_step(home, critic)
    run = made.run(GOAL, run_id="r")
    run.answer(run.pauses[0].id, "yes")

    assert (made.resume("r").status, statuses(run)) == ("completed", {"a": "done"})
    assert len(run.rejected) == 1


def test_a_dropped_steps_pause_waits_for_its_return(home):
    made = with_step(home, lambda view: wants_b(view) and subgoals(ask("Which?")), "assess")
    (pause,) = made.run(GOAL, run_id="r").pauses
    waits = agent(home, steps=[Step("other", lambda view: ask("Go on?") and None, "assess")])

    assert pause not in waits.resume("r").pauses
    assert made.resume("r").pauses == [pause]


def test_a_refused_approval_counts_as_returning_nothing(home):
    @tool(approval=True)
    def publish() -> str:
        """Publish it."""
        pytest.fail("it ran")

    made = with_step(home, lambda view: publish())
    run = made.run(GOAL, run_id="r")
    run.answer(run.pauses[0].id, False)

    assert made.resume("r").status == "completed"


def test_a_graph_that_paused_while_the_plan_changed_runs_again_on_the_new_state(home):
    shown = []

    def reads(state):
        if fact("b") not in state["messages"][0].text:
            interrupt("Is this enough?")
        shown.append(fact("b") in state["messages"][0].text)

    def planner(view):
        return subgoals("a", "b") if "Do b" in view.text else subgoals("a")

    made = with_step(home, graph_of(reads), planner=planner)
    run = made.run(GOAL, run_id="r")
    run.note("Do b too.")
    run.answer(run.pauses[0].id, "yes")

    assert (made.resume("r").status, shown) == ("completed", [False, True])
    assert made.replay("r").identical


def test_a_note_does_not_outlive_the_goal_that_it_was_judged_by(home):
    views = []

    def planner(view):
        views.append(view.text)
        return subgoals("a")

    def critic(view):
        return None if view.goal.constraints else "Study zirconia next."

    made = with_step(home, critic, planner=planner)
    made.run(GOAL, run_id="r")
    assert "Study zirconia" in views[-1]

    made.fork("r", goal=GOAL.model_copy(update={"constraints": ["No zirconia"]}))
    assert "Study zirconia" not in views[-1]
