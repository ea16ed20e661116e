"""A small model drafts several steps, and writes each from what the one before it found."""

import pytest

from oncourse import Agent, Artifact, Budget, Goal
from oncourse.testing import ScriptedModel
from tests.world import GOAL, agent, fact, judge, reader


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


def failing_at(task):
    return lambda brief: Artifact() if brief.subgoal.task == task else reader(brief)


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
    model = small(steps("a", "that one"), [], steps("b"), [])

    run = agent(home, model, failing_at("a")).run(GOAL)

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
    model = small(step("b"), steps("z", "the next"), step("y"), [])

    run = agent(home, model).resume(first.id)

    assert tasks(run) == ["a", "b", "z", "y"] and "Look at coating z too." in asked(model)[1]
    model.assert_finished()


def test_an_edit_that_leaves_the_goals_words_keeps_the_steps(home):
    first = stopped_after_one_step(home)
    first.amend(GOAL.model_copy(update={"length": 300}))

    assert tasks(agent(home, small(step("b"), [])).resume(first.id)) == ["a", "b"]


def test_a_new_draft_that_starts_with_a_step_already_done_goes_on_from_it(home):
    model = small(steps("a", "that one"), step("b"), [], steps("a", "another way"), step("c"), [])

    run = agent(home, model, failing_at("b")).run(GOAL)

    assert (run.status, tasks(run)) == ("completed", ["a", "b", "c"])


def test_a_retry_takes_the_steps_after_the_one_that_failed(home):
    first = agent(home, small(steps("a", "that one"), [], []), failing_at("a")).run(GOAL)

    run = agent(home, small(step("b"), [])).retry(first.id)

    assert (first.status, run.status, tasks(run)) == ("incomplete", "completed", ["a", "b"])


def test_the_steps_go_on_under_an_executor_of_another_name(home):
    first, model = stopped_after_one_step(home), small(step("b"), [])

    run = Agent(planner=model, executors={"new": reader}, judge=judge, home=home).resume(first.id)

    assert [each.executor for each in run.subgoals] == ["default", "new"]


def test_a_person_who_reviews_the_plan_sees_the_later_steps(home):
    run = agent(home, small(steps("a", "that one", "the last one")), review_plan=True).run(GOAL)

    assert "Then: that one\n" in run.pauses[0].message
    assert "Then: the last one" in run.pauses[0].message


@pytest.mark.parametrize(("context", "offered"), [(8_000, "steps"), (200_000, "task")])
def test_only_a_small_model_is_offered_steps(home, context, offered):
    model = ScriptedModel(planner=[[], []], context=context)

    agent(home, model).run(GOAL)

    fields = model.requests[0].tools[0]["parameters"]["properties"]["add"]["items"]["properties"]
    assert fields.keys() & {"steps", "task"} == {offered}
