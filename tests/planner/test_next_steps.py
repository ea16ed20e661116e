"""A small model drafts several steps, and writes each from what the one before it found."""

import pytest

from oncourse import Artifact, Budget, Goal
from oncourse.testing import ScriptedModel
from tests.world import GOAL, agent, fact, reader


def steps(*drafts):
    return {"add": [{"serves": [1], "steps": list(drafts)}]}


def step(task):
    return {"add": [{"task": task}]}


def small(*plans):
    return ScriptedModel(planner=list(plans), writer=lambda _: {"sentences": []}, context=8_000)


def tasks(run):
    return [each.task for each in run.subgoals]


def asked(model):
    return [request.messages[-1].text for request in model.requests if request.role == "planner"]


def stopped_after_one_step(home):
    run = agent(home, small(steps("a", "that one")), budget=Budget(calls=1)).run(GOAL)
    assert (run.status, tasks(run)) == ("paused", ["a"])
    run.answer(run.pauses[0].id, "20 calls")
    return run


def test_each_step_is_written_from_the_findings_so_far_and_the_run_replays(home):
    model = small(steps("a", "that one", "the last one"), step("b"), step("c"), [])
    ours = agent(home, model)

    run = ours.run(GOAL)

    model.assert_finished()
    assert (run.status, tasks(run)) == ("completed", ["a", "b", "c"])
    first, second, third, _ = asked(model)
    assert first.endswith(f"Criterion 1: {GOAL.done_when[0]}")
    assert second.endswith(f"- {fact('a')}\n\nThe step: that one")
    assert third.endswith(f"- {fact('a')}\n- {fact('b')}\n\nThe step: the last one")
    assert all(GOAL.objective in request.text for request in model.requests[:4])
    assert ours.replay(run.id).identical


def test_a_run_that_stops_between_steps_goes_on_with_them(home):
    first = stopped_after_one_step(home)

    run = agent(home, small(step("b"), [])).resume(first.id)

    assert (run.status, tasks(run)) == ("completed", ["a", "b"])


def test_each_criterion_takes_its_own_steps_from_its_own_findings(home):
    goal = Goal(objective="Which coating?", done_when=["Lives are known.", "Prices are known."])
    both = {"add": [{"serves": [1], "steps": ["a", "x"]}, {"serves": [2], "steps": ["b", "y"]}]}
    model = small(both, step("c"), step("d"), [])

    run = agent(home, model).run(goal)

    served = {each.task: each.serves for each in run.subgoals}
    assert served == {"a": [1], "b": [2], "c": [1], "d": [2]}
    assert fact("b") in asked(model)[2] and fact("a") not in asked(model)[2]


def test_no_step_is_built_on_a_subgoal_that_failed(home):
    def work(brief):
        return Artifact() if brief.subgoal.task == "a" else reader(brief)

    model = small(steps("a", "that one"), [], steps("b"), [])

    run = agent(home, model, work).run(GOAL)

    assert (run.status, tasks(run)) == ("completed", ["a", "b"])
    assert not any("that one" in text for text in asked(model))


def test_a_step_that_repeats_a_subgoal_is_passed_over(home):
    model = small(steps("a", "that one", "the last one"), step("a"), step("c"), [])

    assert tasks(agent(home, model).run(GOAL)) == ["a", "c"]


def test_a_step_that_the_judge_refuses_is_asked_for_again_with_the_reason(home):
    model = small(steps("a", "that one", "the last one"), *map(step, ["lottery", "b", "c"]), [])

    run = agent(home, model).run(GOAL)

    assert tasks(run) == ["a", "b", "c"]
    assert "serves no criterion" in asked(model)[2]
    assert [(each.claim, each.reason) for each in run.rejected] == [("lottery", "off_goal")]


@pytest.mark.parametrize("bad", ["", " ", "x" * 20_001], ids=["empty", "blank", "long"])
def test_a_step_that_is_no_valid_task_is_asked_for_again(home, bad):
    model = small(steps("a", "that one"), step(bad), step("b"), [])

    assert tasks(agent(home, model).run(GOAL)) == ["a", "b"]


def test_steps_drafted_for_an_older_goal_are_dropped(home):
    first = stopped_after_one_step(home)
    first.amend(Goal(objective="Which coating is cheapest?"))
    model = small([])

    run = agent(home, model).resume(first.id)

    assert tasks(run) == ["a"] and "that one" not in asked(model)[0]


def test_a_note_reaches_the_planner_and_the_steps_go_on(home):
    first = stopped_after_one_step(home)
    first.note("Look at coating z too.")
    model = small(step("b"), steps("z"), [])

    run = agent(home, model).resume(first.id)

    assert tasks(run) == ["a", "b", "z"] and "Look at coating z too." in asked(model)[1]


@pytest.mark.parametrize(("context", "offered"), [(8_000, "steps"), (200_000, "task")])
def test_only_a_small_model_is_offered_steps(home, context, offered):
    model = ScriptedModel(planner=[[], []], context=context)

    agent(home, model).run(GOAL)

    fields = model.requests[0].tools[0]["parameters"]["properties"]["add"]["items"]["properties"]
    assert fields.keys() & {"steps", "task"} == {offered}
