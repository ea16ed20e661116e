"""Gaps: judged like other text, kept, and shown to whoever decides that work is done."""

from typing import get_args

import pytest

from oncourse import Artifact, Finding, Goal, Quote, Verdict, ask, gate
from oncourse.records.case import CaseKind
from oncourse.testing import ScriptedModel, accept_all
from tests.world import GOAL, agent, fact, found, read_page, statuses, subgoals

GAP = "No source gives the market price of coating a."
UNFAIR = "No source anywhere names a supplier of the coating."


def with_gaps(*gaps, **rest):
    return lambda brief: Artifact(findings=[found(brief.subgoal.task)], gaps=list(gaps), **rest)


def cases_of(model, kind):
    return [case for each in model.requests for case in each.cases if case["kind"] == kind]


def kinds(model):
    return [[case["kind"] for case in request.cases] for request in model.requests]


def needs_the_gap(request):
    """Work is done only as far as the sources go, and one claim of absence is unfair."""
    return [
        Verdict(GAP in case.get("gaps", ()), "not_done")
        if case["kind"] in ("subgoal_done", "criterion")
        else Verdict(case["text"] != UNFAIR, "unsupported")
        for case in request.cases
    ]


@pytest.mark.parametrize("executor", [with_gaps(GAP), with_gaps(nothing_found=GAP)])
def test_a_gap_beside_findings_is_judged_in_their_call_and_covers_the_rest(home, executor):
    model = ScriptedModel(judge=needs_the_gap)
    made = agent(home, executor=executor, judge=model)

    run = made.run(GOAL)

    assert kinds(model) == [["finding", "gap", "subgoal_done"], ["criterion"]]
    assert 'read: a.txt. The calls: read_page({"name":"a"})' in cases_of(model, "gap")[0]["note"]
    assert [request.text.count(GAP) for request in model.requests] == [1, 1]
    assert (run.status, run.gaps) == ("completed", [GAP])
    assert run.events(kind="merged")[0].result.gaps == [GAP]
    assert GAP in run.report
    assert made.replay(run.id).difference is None


def test_without_the_gap_the_same_work_falls_short(home):
    run = agent(home, executor=with_gaps(), judge=ScriptedModel(judge=needs_the_gap)).run(GOAL)

    assert (run.status, statuses(run)) == ("incomplete", {"a": "failed"})


def test_a_refused_gap_reaches_no_later_ruling_no_planner_and_no_reader(home):
    views, model = [], ScriptedModel(judge=needs_the_gap)

    def planner(view):
        views.append(view.text)
        return subgoals("a")

    run = agent(home, planner, with_gaps(UNFAIR, GAP), judge=model).run(GOAL)

    assert kinds(model)[1:] == [["subgoal_done"], ["criterion"]]
    later = "\n".join([*views, run.report, *(request.text for request in model.requests[1:])])
    assert UNFAIR not in later and f"- a: {GAP}" in views[-1]
    assert [(each.kind, each.claim) for each in run.rejected] == [("gap", UNFAIR)]


def test_a_function_gets_a_gap_as_one_of_the_seven_kinds_and_then_beside_the_work(home):
    seen = []

    def judge(case):
        seen.append(case)
        return True

    agent(home, executor=with_gaps(GAP), judge=judge).run(GOAL)

    assert len(get_args(CaseKind)) == 7
    assert [(case.kind, case.gaps) for case in seen] == [
        ("finding", []),
        ("blocker", []),
        ("subgoal_done", [GAP]),
        ("criterion", [GAP]),
    ]
    assert seen[1].text == GAP and seen[1].note.startswith("This is a gap")
    assert [each.text for each in seen[-1].evidence] == [fact("a")]


def test_a_gaps_words_do_not_meet_a_criterion_for_the_offline_judge(home):
    goal = Goal(objective="Which coating?", done_when=["The price of coating a is known."])
    executor = with_gaps(GAP, "No source says who won the lottery.")

    run = agent(home, executor=executor, judge="offline").run(goal)

    assert (run.status, run.gaps) == ("incomplete", [GAP])


def test_a_gap_needs_a_subject_and_a_search(home):
    def executor(brief):
        if brief.subgoal.id == "a":
            return with_gaps("None", " ", nothing_found="N/A")(brief)
        return Artifact(gaps=[GAP])

    run = agent(home, subgoals("a", "idle"), executor, max_attempts=1, concurrency=1).run(GOAL)

    assert (run.gaps, statuses(run)) == ([], {"a": "done", "idle": "failed"})
    assert [each.why for each in run.rejected] == [
        "it does not name its subject",
        "this attempt made no search",
    ]


def test_only_gaps_are_ruled_on_as_nothing_found_is(home):
    def criteria(artifact):
        model = ScriptedModel(judge=accept_all)
        run = agent(home, executor=lambda _: read_page("a") and artifact, judge=model).run(GOAL)
        (done,) = cases_of(model, "subgoal_done")
        assert (done["text"], done["note"][:18]) == (GAP, "Nothing was found.")
        assert (statuses(run), run.gaps) == ({"a": "done"}, [GAP])
        return cases_of(model, "criterion")

    (case,) = criteria(Artifact(gaps=[GAP]))
    assert [case] == criteria(Artifact(nothing_found=GAP))
    assert (case["evidence"], "gaps" in case) == (["A fair search found nothing."], False)


def test_a_subgoal_that_found_nothing_is_named_to_the_judge_of_a_criterion_with_work(home):
    def executor(brief):
        finding = found("a")
        return (
            Artifact(nothing_found="I read a.txt.")
            if brief.subgoal.id != "a"
            else Artifact(findings=[finding])
        )

    model = ScriptedModel(judge=accept_all)
    agent(home, subgoals("a", "The price"), executor, judge=model).run(GOAL)

    (case,) = cases_of(model, "criterion")
    assert case["gaps"] == ["Nothing was found for “The price”: I read a.txt."]


def test_a_retry_need_only_add_the_gap_and_an_earlier_gap_still_counts(home):
    other = "No source gives the weight of coating a."

    def executor(brief):
        first = with_gaps(other)(brief)
        return first if brief.attempt == 1 else Artifact(gaps=[other, GAP])

    model = ScriptedModel(judge=needs_the_gap)
    made = agent(home, executor=executor, judge=model)
    run = made.run(GOAL)

    assert kinds(model)[1] == ["gap", "subgoal_done"]
    assert model.requests[1].cases[1]["gaps"] == run.gaps == [other, GAP]
    assert (run.status, made.replay(run.id).difference) == ("completed", None)


def test_gaps_are_bounded_and_what_is_left_out_is_counted(home):
    gaps = [f"No source gives property {n} of the coating{', nor more' * 40}." for n in range(100)]
    model = ScriptedModel(judge=accept_all, context=8_000)

    run = agent(home, executor=with_gaps(*gaps), judge=model).run(GOAL)

    *shown, rest = cases_of(model, "criterion")[0]["gaps"]
    assert (run.gaps, shown) == (gaps, gaps[: len(shown)])
    assert shown and rest == f"({100 - len(shown)} more not shown)"


def test_a_list_of_verdicts_needs_none_for_nothing_found_beside_findings(home):
    model = ScriptedModel(judge=[[Verdict(True)] * 2, [Verdict(True)]])

    run = agent(home, executor=with_gaps(nothing_found=GAP), judge=model).run(GOAL)

    model.assert_finished()
    assert (run.status, run.gaps) == ("completed", [])


def test_the_gate_alone_rules_only_on_findings():
    finding = Finding(claim=fact("a"), evidence=[Quote(text=fact("a"), uri="a")])
    gated = gate(GOAL, Artifact(findings=[finding], gaps=[GAP]), {"a": fact("a")}, judge="offline")

    assert (len(gated.accepted), gated.rejected) == (1, [])


@pytest.mark.parametrize("late", [False, True], ids=["merged", "just gated"])
def test_a_new_goal_withdraws_the_gaps_that_it_rules_out(home, late):
    kept, views = "No source gives the weight of coating a.", []
    narrower = GOAL.model_copy(update={"out_of_scope": ["price"]})

    def planner(view):
        views.append(view.standing)
        return subgoals("a", "b")

    def executor(brief):
        if brief.subgoal.id == "b":
            ask("Go on?")
            return with_gaps()(brief)
        return with_gaps(kept, nothing_found=GAP)(brief)

    def judge(case):
        if late and case.kind == "subgoal_done" and case.gaps:
            made.get("r").amend(narrower)
        return not any(word in case.text for word in case.goal.out_of_scope)

    made = agent(home, planner, executor, judge=judge, concurrency=1)
    run = made.run(GOAL, run_id="r")
    if not late:
        assert run.gaps == [kept, GAP]
        run.amend(narrower)
    run.answer(run.pauses[0].id, "Yes.")
    run = made.resume("r")

    assert (run.status, run.gaps) == ("completed", [kept])
    assert GAP not in run.report + views[-1]
    assert [(each.kind, each.claim) for each in run.rejected] == [("withdrawn", GAP)]
    assert len(run.events(kind="gap_withdrawn")) == (0 if late else 1)
