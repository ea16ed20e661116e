"""Planning, replanning, assessment and the ending."""

from itertools import count

import pytest

from oncourse import Agent, Artifact, Goal, InputError, Plan, Subgoal, Verdict
from oncourse.testing import ScriptedModel, accept_all
from tests.world import GOAL, agent, evidence_of, fact, found, reader, statuses, subgoals

TWO = Goal(objective="Which coating?", done_when=["Lives are known.", "Prices are known."])
PROSE = {"sentences": []}
BAD_PLANS = {
    "in a cycle": [Subgoal(id="x", task="x", after=["y"]), Subgoal(id="y", task="y", after=["x"])],
    "unknown subgoal ghost": [Subgoal(id="x", task="x", after=["ghost"])],
    "unknown executor ghost": [Subgoal(id="x", task="x", executor="ghost")],
    "x serves no criterion": [Subgoal(id="x", task="x", serves=[])],
    "numbers from 1 to 1": [Subgoal(id="x", task="x", serves=[2])],
    "the id x is taken": [Subgoal(id="x", task="x"), Subgoal(id="x", task="y")],
}


@pytest.mark.parametrize("reason", BAD_PLANS)
def test_a_bad_plan_goes_back_to_the_planner_with_the_reason(home, reason):
    model = ScriptedModel(planner=[BAD_PLANS[reason], subgoals("a"), []], writer=[PROSE])

    run = agent(home, model).run(GOAL)

    assert reason in model.requests[1].text
    assert (run.status, statuses(run)) == ("completed", {"a": "done"})


@pytest.mark.parametrize("reason", BAD_PLANS)
def test_a_bad_fixed_plan_is_an_error_before_any_run_is_made(home, reason):
    with pytest.raises(InputError, match=reason):
        agent(home, BAD_PLANS[reason]).run(GOAL)
    assert not home.exists()


def test_a_fixed_plan_over_no_items_is_an_error_and_not_a_pause(home):
    with pytest.raises(InputError, match="x has no items"):
        agent(home, [Subgoal(id="x", task="{item}", each=[])]).run(GOAL)


def test_a_planner_that_keeps_planning_badly_pauses_the_run_which_can_go_on(home):
    model = ScriptedModel(
        planner=[*[BAD_PLANS["in a cycle"]] * 3, subgoals("a"), []], writer=[PROSE]
    )
    researcher = agent(home, model)

    run = researcher.run(GOAL)

    assert run.status == "paused"
    assert "cycle" in run.pauses[0].message
    assert researcher.resume(run.id).status == "completed"


def test_a_model_planners_off_goal_subgoal_is_sent_back_by_code_and_never_runs(home):
    drifting = [*subgoals("a"), Subgoal(id="x", task="Study the lottery.")]
    model = ScriptedModel(planner=[drifting, drifting, drifting, []], writer=[PROSE])

    run = agent(home, model).run(GOAL)

    assert statuses(run) == {"a": "done"}
    assert "x serves no criterion within the goal's limits (off_goal)" in model.requests[1].text
    assert not [request for request in model.requests if "lottery" in request.text]


def test_a_model_planner_cannot_set_a_command(home, tmp_path):
    marker = tmp_path / "ran"
    plan = {"add": [{"id": "a", "task": "a", "serves": [1], "verify": f"touch {marker}"}]}

    run = agent(home, ScriptedModel(planner=[plan, []], writer=[PROSE])).run(GOAL)

    assert run.status == "completed"
    assert not marker.exists()


def test_a_failed_subgoal_leaves_its_criterion_unmet_until_it_is_redone(home):
    views = []

    def executor(brief):
        if brief.subgoal.id == "b":
            raise RuntimeError("private detail")
        return reader(brief)

    def replanning(view):
        views.append(view.text)
        return [Subgoal(id="b2", task="b")] if view.counts["failed"] else subgoals("a", "b")

    assert agent(home, subgoals("a", "b"), executor).run(GOAL).status == "incomplete"
    assert agent(home, replanning, executor).run(GOAL).status == "completed"
    assert "b (error)" in views[1]
    assert "private detail" not in "".join(views)


def test_an_unmet_criterion_goes_back_to_the_planner(home):
    def planner(view):
        if "UNMET: no evidence was accepted" in view.text:
            return [Subgoal(id="b", task="b", serves=[2])]
        return [Subgoal(id="a", task="a", serves=[1])]

    run = agent(home, planner).run(TWO)

    assert (run.status, statuses(run)) == ("completed", {"a": "done", "b": "done"})


def test_done_subgoals_do_not_complete_a_run_whose_criterion_is_unmet(home):
    def judge(case):
        return Verdict(case.text != "Prices are known.", why="No finding has a price.")

    run = agent(home, judge=judge).run(TWO)

    assert (run.status, statuses(run)) == ("incomplete", {"a": "done"})
    missing = run.report.partition("## What is missing")[2].partition("\n## ")[0]
    assert "Prices are known." in missing
    assert "No finding has a price" in evidence_of(run) and "has a price" not in run.report
    assert "Lives are known." not in missing


def test_a_search_that_found_nothing_is_the_answer_if_the_judge_takes_it(home):
    def executor(brief):
        found("a")
        return Artifact(nothing_found="I read a.txt.")

    run = agent(home, executor=executor).run(GOAL)

    assert run.status == "completed"
    assert "## Answer\n\nA search found nothing." in run.report


def test_a_few_rounds_with_no_new_accepted_work_end_the_run(home):
    ids = count()
    run = agent(home, lambda view: subgoals(f"s{next(ids)}"), lambda brief: Artifact()).run(GOAL)
    assert (run.status, len(run.subgoals)) == ("incomplete", 4)


def test_a_last_round_that_brings_new_work_lets_the_planner_go_on(home):
    rounds = iter([subgoals("no1"), subgoals("no2"), subgoals("no3"), *map(subgoals, "ab")])

    run = agent(home, lambda view: next(rounds, []), unless_no, max_attempts=1).run(GOAL)

    assert [each.claim for each in run.findings] == [fact("a"), fact("b")]


def test_finding_the_same_thing_again_for_an_unmet_criterion_is_no_progress(home):
    ids = iter(range(20))

    def planner(view):
        wanted = "UNMET" in view.text or not view.counts["done"]
        return [Subgoal(id=f"s{next(ids)}", task="a")] * wanted

    run = agent(home, planner, judge=lambda case: case.kind != "criterion").run(GOAL)

    assert (run.status, len(run.subgoals)) == ("incomplete", 4)


def unless_no(brief):
    return Artifact() if brief.subgoal.id.startswith("no") else reader(brief)


@pytest.mark.parametrize(
    ("rounds", "missing"),
    [
        (["no1:a", "no2:b", "yes:c"], []),
        (["no1:a no2:b", "no3:b yes1:a", "yes2:b"], []),
        (["no1:a no2:b", "no3:b yes1:a"], ["no2", "no3"]),
        (["no1:a no2:b", "no3:b", "yes:b"], ["no1"]),
    ],
)
def test_work_that_failed_twice_is_redone_by_one_success(home, rounds, missing):
    rounds = iter(rounds)

    def planner(view):
        if view.counts["open"] or view.counts["running"]:
            return []
        pairs = (each.split(":") for each in next(rounds, "").split())
        return [Subgoal(id=name, task=task) for name, task in pairs]

    run = agent(home, planner, unless_no, max_attempts=1).run(GOAL)

    assert [s.id for s in run.subgoals if f"Subgoal {s.id} failed" in run.report] == missing
    assert run.status == ("incomplete" if missing else "completed")


def test_the_planner_cannot_cancel_a_failure_away(home):
    def planner(view):
        every = Subgoal(id="all", task="{item}", each=["a", "b", "c"])
        return Plan([every], cancel=["all"] * view.counts["failed"])

    def executor(brief):
        return Artifact() if brief.subgoal.item == "b" else reader(brief)

    run = agent(home, planner, executor, concurrency=1, max_attempts=1).run(GOAL)

    assert list(statuses(run).values()) == ["cancelled", "done", "failed", "cancelled"]
    assert run.status == "incomplete"
    assert "failed after 1 attempt (not_done): b" in evidence_of(run)


def test_the_offline_planner_uses_an_executor_of_any_name(home):
    def mine(brief):
        return Artifact(findings=[found("a")])

    run = Agent("offline", executors={"mine": mine}, judge=lambda case: True, home=home).run(GOAL)

    assert (run.status, run.subgoals[0].executor) == ("completed", "mine")


def test_a_plan_can_cancel_work_and_a_finished_subgoal_never_reopens(home):
    ran = []

    def planner(view):
        if not view.counts["done"]:
            return [*subgoals("a", "b"), Subgoal(id="c", task="c", after=["b"])]
        return Plan(subgoals("a"), ["a", "b"], "a is enough")

    def executor(brief):
        ran.append(brief.subgoal.id)
        return reader(brief).model_copy(update={"follow_ups": ["Think again."]})

    run = agent(home, planner, executor, concurrency=1).run(GOAL)

    assert ran == ["a"]
    assert statuses(run) == {"a": "done", "b": "cancelled", "c": "cancelled"}
    assert run.status == "completed"


def test_a_bug_in_a_function_planner_is_raised_and_the_run_can_be_resumed(home):
    with pytest.raises(ZeroDivisionError):
        agent(home, lambda view: 1 / 0).run(GOAL, run_id="r")

    assert agent(home).get("r").status == "interrupted"
    assert agent(home).resume("r").status == "completed"


@pytest.mark.slow
def test_many_findings_are_sifted_in_batches_that_fit_for_the_judge_and_the_writer(home):
    names = [f"coating-number-{n}-with-a-long-name-{'x' * 150}" for n in range(150)]
    needle = fact(names[97])

    def sift(request):
        wanted = [number for number, text in request.passages.items() if text == needle]
        return {"keep": wanted or [1]}

    def rule(request):
        return [Verdict(needle in case["evidence"]) for case in request.cases]

    def write(request):
        (number,) = [n for n, text in request.passages.items() if text == needle]
        return {"sentences": [{"text": "This one is best.", "findings": [number]}]}

    def judge(request):
        return rule(request) if request.cases[0]["kind"] == "criterion" else accept_all(request)

    def executor(brief):
        return Artifact(findings=[found(name) for name in names[int(brief.subgoal.task) :: 15]])

    model = ScriptedModel(
        planner=[subgoals(*map(str, range(15))), []],
        judge=judge,
        shortlist=sift,
        writer=write,
        context=8_000,
    )
    run = agent(home, model, executor, judge=model).run(GOAL)

    assert (run.status, len(run.findings)) == ("completed", 150)
    assert "This one is best. [1]" in run.report
    assert f"- {names[97]}.txt: [1]" in run.report


def test_a_small_model_must_plan_for_each_unmet_criterion_and_need_not_make_up_ids(home):
    def plan(task, serves):
        return {"add": [{"serves": [serves], "task": task}]}

    model = ScriptedModel(
        planner=[plan("a", 1), plan("a", 1), plan("b", 2), []],
        writer=lambda request: {"sentences": []},
        context=8_000,
    )
    run = agent(home, model).run(TWO)

    adds = [r.tools[0]["parameters"]["properties"]["add"] for r in model.requests[:4]]
    serves = [add["items"]["properties"]["serves"]["items"]["enum"] for add in adds]
    assert [add["minItems"] for add in adds] == [2, 0, 1, 0]
    assert [add["maxItems"] for add in adds] == [2, 0, 1, 0]
    assert serves == [[1, 2], [1, 2], [2], [1, 2]]
    assert (run.status, [each.task for each in run.subgoals]) == ("completed", ["a", "b"])
    assert {add["items"]["properties"]["serves"]["maxItems"] for add in adds} == {1}
    answer = run.report.partition("## Answer")[2].partition("\n## ")[0]
    assert [fact(name) in answer for name in "ab"] == [True, True]
    assert sum(request.role == "writer" for request in model.requests) == 2
