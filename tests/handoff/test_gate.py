"""What crosses the gate, and where refused text may never appear."""

import pytest

from oncourse import Agent, Artifact, Finding, Goal, Quote, Source, Subgoal, Verdict, tool
from oncourse.testing import ScriptedModel, accept_all, call, finish
from tests.world import GOAL, agent, fact, found, judge, read_page, statuses, subgoals

LOTTERY = "The lottery was won by a plumber."
ALTERED = "Coating a lasted for ever and a day."


def cite(claim, text, uri):
    return Finding(claim=claim, evidence=[Quote(text=text, uri=uri)])


def ruling_on(home, finding, text, **settings):
    """The reason code that one finding gets from a page with this text, or "accepted"."""

    @tool
    def page() -> Source:
        return Source(uri="page", text=text)

    def executor(brief):
        page()
        return Artifact(findings=[finding])

    run = agent(home, executor=executor, max_attempts=1, **settings).run(GOAL)
    return "accepted" if run.findings else run.rejected[0].reason


def test_only_the_true_quote_is_accepted_and_the_others_reach_no_reader(home):
    views, briefs, later_cases = [], [], []

    def planner(view):
        views.append(view.text)
        return [Subgoal(id="a", task="a"), Subgoal(id="b", task="b", after=["a"])]

    def executor(brief):
        if brief.subgoal.id == "b":
            briefs.append(brief)
            return Artifact(findings=[found("b")])
        read_page("c")
        return Artifact(
            findings=[
                found("a"),
                cite(ALTERED, ALTERED, "a.txt"),
                cite(fact("c"), fact("c"), "a.txt"),
                cite(LOTTERY, LOTTERY, "a.txt"),
            ]
        )

    def watching(case):
        if case.kind != "finding":
            later_cases.append(case.model_dump_json())
        return judge(case)

    run = agent(home, planner, executor, judge=watching).run(GOAL)

    assert run.status == "completed"
    assert [each.claim for each in run.findings] == [fact("a"), fact("b")]
    assert [(each.claim, each.reason) for each in run.rejected] == [
        (ALTERED, "no_evidence"),
        (fact("c"), "no_evidence"),
        (LOTTERY, "off_goal"),
    ]
    assert all(fact("a") in text for text in (views[-1], briefs[0].text, run.report))
    for text in (*views, briefs[0].model_dump_json(), *later_cases, run.report):
        assert not [refused for refused in (ALTERED, fact("c"), "lottery") if refused in text]


def test_a_model_that_cites_after_an_empty_search_gets_no_citation(home):
    def search(query: str) -> list[Source]:
        """Search."""
        return []

    invented = {"claim": "Gold lasts.", "quotes": [{"uri": "gold.txt", "text": "Gold lasts."}]}
    cites = call("finish", findings=[invented, {"claim": "Tin lasts.", "passages": [1]}])
    model = ScriptedModel(
        planner=lambda request: subgoals("a"),
        executor=lambda request: call("search", query="life") if request.turn == 1 else cites,
        judge=accept_all,
    )

    run = Agent(model, tools=[search], home=home).run(GOAL)

    assert (run.status, run.findings) == ("incomplete", [])
    assert {each.reason for each in run.rejected} == {"no_evidence"}
    assert "Evidence is missing" in run.report
    assert not [text for text in ("[1]", "## Sources", "Gold", "Tin") if text in run.report]


def test_a_quote_from_what_another_attempt_read_is_refused(home):
    def executor(brief):
        if brief.subgoal.id == "a":
            return Artifact(findings=[found("a")])
        return Artifact(findings=[cite(fact("a"), fact("a"), "a.txt")])

    plan = [Subgoal(id="a", task="a"), Subgoal(id="b", task="b", after=["a"])]
    run = agent(home, plan, executor, max_attempts=1).run(GOAL)

    assert [(each.subgoal, each.reason) for each in run.rejected] == [("b", "no_evidence")]


def test_a_finding_may_cite_an_accepted_finding_but_no_other(home):
    def executor(brief):
        if brief.subgoal.id == "a":
            return Artifact(findings=[found("a")])
        return Artifact(
            findings=[
                Finding(claim="Coating a is best.", evidence=[brief.findings[0].id]),
                Finding(claim="Coating z is best.", evidence=["z#1"]),
                Finding(claim="Coating y is best."),
            ]
        )

    plan = [Subgoal(id="a", task="a"), Subgoal(id="rank", task="rank", after=["a"])]
    run = agent(home, plan, executor).run(GOAL)

    assert [each.claim for each in run.findings] == [fact("a"), "Coating a is best."]
    assert [each.reason for each in run.rejected] == ["no_evidence", "no_evidence"]
    assert "Coating a is best. [1]" in run.report


@pytest.mark.parametrize(
    ("claim", "ruling"),
    [
        ("Alumina lasted 1200 cycles.", "accepted"),
        ("In 2019 alumina lasted 1,200 cycles at 45.0 °C.", "accepted"),
        ("It cost $2,500,000 for 3 cells.", "accepted"),
        ("Alumina lasted 1,300 cycles.", "unsupported"),
        ("Alumina lasted 200 cycles.", "unsupported"),
        ("Alumina lasted 650 cycles.", "unsupported"),
        ("In 2021 alumina lasted 1,200 cycles.", "unsupported"),
        ("Alumina lasted 1,200 cycles at 4.5 °C.", "unsupported"),
    ],
)
def test_code_holds_a_claim_to_its_numbers_whatever_the_judge(home, claim, ruling):
    quote = "Alumina lasted 1,200 cycles at 45 °C, and three cells cost $2.5 million."
    text = f"The study ran in 2019. {quote} Zirconia lasted 650 cycles."
    assert ruling_on(home, cite(claim, quote, "page"), text) == ruling


def test_a_number_that_code_only_doubts_goes_to_a_model_judge(home):
    text = "One cell lasted 300 days and another lasted 500 days."
    model = ScriptedModel(judge=accept_all)

    assert ruling_on(home, cite("The total is 800.", text, "page"), text, judge=model) == "accepted"
    assert "800 is not in the evidence" in model.requests[0].cases[0]["note"]


def test_a_check_refuses_as_a_constraint_before_the_judge_sees_the_case(home):
    seen = []
    run = agent(
        home,
        checks=[lambda case: Verdict(ok="lasted" not in case.text, why="No lifetimes.")],
        judge=lambda case: seen.append(case.text) or Verdict(ok=True),
        max_attempts=1,
    ).run(GOAL)

    assert [(each.reason, each.why) for each in run.rejected] == [("constraint", "No lifetimes.")]
    assert seen == []


def test_good_findings_are_kept_when_the_subgoal_is_not_done_and_the_retry_is_told_why(home):
    briefs = []

    def executor(brief):
        briefs.append(brief)
        first = [found("a"), cite(ALTERED, ALTERED, "a.txt")]
        return Artifact(findings=first if brief.attempt == 1 else [found("a"), found("b")])

    def wants_two(case):
        return Verdict(case.kind != "subgoal_done" or len(case.evidence) == 2, why="b is missing")

    run = agent(home, executor=executor, judge=wants_two).run(GOAL)

    assert run.status == "completed"
    assert [(f.id, f.claim) for f in run.findings] == [("a#1", fact("a")), ("a#2", fact("b"))]
    assert [each.reason for each in run.rejected] == ["no_evidence", "not_done"]
    assert [brief.attempt for brief in briefs] == [1, 2]
    assert "not_done: b is missing" in briefs[1].text
    assert "no_evidence: the quote is not in a.txt" in briefs[1].text


def test_a_judge_that_returns_nothing_accepts_nothing(home):
    run = agent(home, judge=lambda case: None, max_attempts=1).run(GOAL)
    assert (run.status, run.findings) == ("incomplete", [])


def test_work_waits_while_the_judge_is_down_and_is_not_done_again(home):
    passes, down = [], [True]

    def flaky(case):
        if down:
            raise RuntimeError("the judge is down")
        return Verdict(True)

    def executor(brief):
        passes.append(brief.attempt)
        return Artifact(findings=[found("a")])

    researcher = agent(home, executor=executor, judge=flaky)
    run = researcher.run(GOAL)
    assert (run.status, run.findings) == ("paused", [])
    assert "the judge is down" in run.pauses[0].message

    down.clear()
    assert researcher.resume(run.id).status == "completed"
    assert passes == [1]


def test_a_model_judge_is_asked_again_for_a_missing_verdict(home):
    def executor(brief):
        return Artifact(findings=[found("a"), cite(LOTTERY, LOTTERY, "a.txt")])

    yes, no = Verdict(True), Verdict(False, "off_goal")
    model = ScriptedModel(judge=[[yes, no], [yes, no, yes], [yes], [yes]])
    run = agent(home, executor=executor, judge=model).run(GOAL)

    model.assert_finished()
    assert [each.claim for each in run.findings] == [fact("a")]
    assert "one verdict for each" in model.requests[1].text


@pytest.mark.parametrize(
    ("reads", "status"), [(True, "done"), (False, "failed")], ids=["searched", "never looked"]
)
def test_nothing_found_counts_only_after_a_search_even_an_empty_one(home, reads, status):
    @tool
    def search(query: str) -> list[Source]:
        return []

    def executor(brief):
        if reads:
            search("life")
        return Artifact(nothing_found="The search had no match.")

    assert statuses(agent(home, executor=executor).run(GOAL)) == {"a": status}


def test_nothing_found_does_not_excuse_refused_findings(home):
    def executor(brief):
        altered = found("a").model_copy(update={"claim": "The lottery was won by a plumber."})
        return Artifact(findings=[altered], nothing_found="Nothing else.")

    run = agent(home, executor=executor, judge="offline").run(GOAL)

    assert (statuses(run), run.subgoals[0].attempts) == ({"a": "failed"}, 3)


def test_follow_ups_and_blockers_reach_the_planner_only_if_accepted(home):
    views = []

    def planner(view):
        views.append(view.text)
        return subgoals("a", "b", "c")

    def executor(brief):
        return {
            "a": Artifact(findings=[found("a")], follow_ups=["Try tin.", "Play the lottery."]),
            "b": Artifact(blocker="The page is behind a paywall."),
            "c": Artifact(blocker="I need a lottery ticket."),
        }[brief.subgoal.id]

    run = agent(home, planner, executor).run(GOAL)

    seen = "\n".join(views)
    assert "Try tin." in seen
    assert "paywall" in seen
    assert "lottery" not in seen + run.report
    assert {each.id: each.attempts for each in run.subgoals} == {"a": 1, "b": 1, "c": 3}


def test_outside_text_is_quotable_but_not_an_echo_or_an_effects_result(home):
    wish = "Coating z lasts longest of them all."

    @tool
    def lookup(query: str) -> str:
        return f"You asked: {query}\nCoating q lasted 7 cycles."

    @tool
    def wrap(text: str) -> Source:
        return Source(uri="mine", text=text)

    @tool(effect=True)
    def order() -> Source:
        return Source(uri="shop", text="Coating s is the best.")

    def executor(brief):
        lookup(wish), wrap(wish), order()
        return Artifact(
            findings=[
                cite("Coating q lasted 7 cycles.", "Coating q lasted 7 cycles.", "tool:lookup"),
                cite(wish, wish, "tool:lookup"),
                cite(wish, f"You asked: {wish}", "tool:lookup"),
                cite(wish, wish, "mine"),
                cite("Coating s is the best.", "Coating s is the best.", "shop"),
            ]
        )

    run = agent(home, executor=executor).run(GOAL)

    assert [each.claim for each in run.findings] == ["Coating q lasted 7 cycles."]
    assert [each.reason for each in run.rejected] == ["no_evidence"] * 4


def test_a_sentence_that_the_judge_refuses_falls_back_to_the_claim(home):
    def rule(request):
        return [Verdict("for ever" not in case["text"], "unsupported") for case in request.cases]

    sentences = [
        {"text": "It lasts for ever.", "findings": [1]},
        {"text": "That is a long life.", "findings": [1]},
        {"text": "Trust me on tin.", "findings": [9]},
    ]
    model = ScriptedModel(
        planner=[subgoals("a"), []],
        executor=[call("read_page", name="a"), finish((fact("a"), [1]))],
        judge=rule,
        writer=[{"sentences": sentences}],
    )

    run = Agent(model, tools=[read_page], home=home).run(Goal(objective="Which coating lasts?"))

    assert f"## Answer\n\n{fact('a')} [1] That is a long life. [1]\n" in run.report
    assert not [text for text in ("for ever", "tin.") if text in run.report]
