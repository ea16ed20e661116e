"""A model judge rules on whether a subgoal is done in the call that has its findings."""

import pytest
from langchain_core.messages import AIMessage

from oncourse import Artifact, Finding, Quote, Verdict
from oncourse.testing import ScriptedModel, accept_all
from tests.world import GOAL, agent, fact, found, statuses

LOTTERY = "The lottery was won by a plumber."


def judged(home, findings, script=accept_all, **settings):
    """A run of one subgoal, and the cases of each of the judge's calls at its gate."""

    def executor(brief):
        return Artifact(findings=findings())

    model = ScriptedModel(judge=script)
    run = agent(home, executor=executor, judge=model, max_attempts=1, **settings).run(GOAL)
    calls = [request.cases for request in model.requests]
    return run, [cases for cases in calls if cases[0]["kind"] != "criterion"]


def kinds(calls):
    return [[case["kind"] for case in cases] for cases in calls]


def with_lottery():
    return [found("a"), Finding(claim=LOTTERY, evidence=[Quote(text=LOTTERY, uri="a.txt")])]


@pytest.mark.parametrize(("done", "status"), [(True, "done"), (False, "failed")])
def test_one_call_settles_the_findings_and_the_subgoal(home, done, status):
    def script(request):
        return [Verdict(done or case["kind"] != "subgoal_done") for case in request.cases]

    run, calls = judged(home, lambda: [found("a"), found("b")], script)

    assert kinds(calls) == [["finding", "finding", "subgoal_done"]]
    assert calls[0][-1]["evidence"] == [fact("a"), fact("b")]
    assert (statuses(run), len(run.findings)) == ({"a": status}, 2)


@pytest.mark.parametrize("checks", [[], [lambda case: case.text != LOTTERY]])
def test_follow_ups_are_judged_in_that_call_too_unless_checks_rule_first(home, checks):
    def executor(brief):
        return Artifact(findings=[found("a")], follow_ups=["Study ceria", LOTTERY])

    model = ScriptedModel(judge=lambda r: [Verdict(c["text"] != LOTTERY) for c in r.cases])
    run = agent(home, executor=executor, judge=model, checks=checks).run(GOAL)

    together = [["finding", "proposal", "proposal", "subgoal_done"]]
    apart = [["finding", "subgoal_done"], ["proposal"]]
    assert kinds(request.cases for request in model.requests[:-1]) == (
        apart if checks else together
    )
    assert [each.claim for each in run.rejected] == [LOTTERY]
    assert [event.result.follow_ups for event in run.events(kind="merged")] == [["Study ceria"]]


def test_a_refused_finding_cannot_make_its_subgoal_done(home):
    def script(request):
        return [
            Verdict(LOTTERY in case["evidence"])
            if case["kind"] == "subgoal_done"
            else Verdict(case["text"] != LOTTERY)
            for case in request.cases
        ]

    run, calls = judged(home, with_lottery, script)

    assert kinds(calls) == [["finding", "finding", "subgoal_done"], ["subgoal_done"]]
    assert calls[1][0]["evidence"] == [fact("a")]
    assert statuses(run) == {"a": "failed"}


def test_what_a_check_refuses_never_reaches_the_judge_and_the_check_still_rules_last(home):
    def check(case):
        return Verdict(case.text != LOTTERY and case.kind != "subgoal_done")

    run, calls = judged(home, with_lottery, checks=[check])

    assert kinds(calls) == [["finding", "subgoal_done"]]
    assert calls[0][-1]["evidence"] == [fact("a")]
    assert (statuses(run), len(run.findings)) == ({"a": "failed"}, 1)


def test_findings_that_fill_a_call_are_ruled_on_first(home):
    run, calls = judged(home, lambda: [found(f"x{n}") for n in range(40)])

    assert kinds(calls) == [["finding"] * 40, ["subgoal_done"]]
    assert statuses(run) == {"a": "done"}


def test_a_finding_that_the_judge_will_not_read_takes_no_other_case_with_it(home):
    def script(request):
        refusal = AIMessage("", response_metadata={"stop_reason": "refusal"})
        declines = any(case["text"] == LOTTERY for case in request.cases)
        return refusal if declines else accept_all(request)

    run, calls = judged(home, with_lottery, script)

    assert calls[-1][0]["evidence"] == [fact("a")]
    assert (statuses(run), [each.claim for each in run.rejected]) == ({"a": "done"}, [LOTTERY])


def test_a_judge_that_cannot_rule_on_both_at_once_is_asked_for_each(home):
    def script(request):
        first = request.cases[0]["kind"]
        return [Verdict(True) for case in request.cases if case["kind"] == first]

    run, calls = judged(home, lambda: [found("a")], script)

    assert kinds(calls[-2:]) == [["finding"], ["subgoal_done"]]
    assert run.status == "completed"


def test_the_judge_is_asked_afresh_though_what_it_refused_repeats_an_accepted_claim(home):
    def script(request):
        return [Verdict(n == 0) for n in range(len(request.cases))]

    run, calls = judged(home, lambda: [found("a"), found("a")], script)

    assert (kinds(calls)[1:], statuses(run)) == ([["subgoal_done"]], {"a": "done"})
