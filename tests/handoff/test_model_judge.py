"""What a model judge is shown, and how its cases are grouped into calls."""

import re

import pytest

from oncourse import Artifact, Finding, Goal, Quote, Source, Verdict, gate
from oncourse.agent.roles import RoleResolver
from oncourse.records.case import Case, Evidence
from oncourse.records.setup import Setup
from oncourse.runtime.scratch import scratch_journal
from oncourse.system.blocking import run_sync
from oncourse.testing import ManualClock, ScriptedModel, accept_all
from tests.world import GOAL, agent, fact, found, subgoals

HEADER = "Status: Draft"
FACTS = "\n".join(fact(f"x{n}") for n in range(700))


def ruled(cases, **scripts):
    """The verdicts on cases that are made by hand, and the model that gave them."""
    model, resolver = ScriptedModel(**{"judge": accept_all} | scripts), RoleResolver(None)
    judges = resolver.judges(model, [])
    setup = Setup(roles={}, executors={}, concurrency=1, max_attempts=1, timeout=1)
    with scratch_journal(GOAL, setup) as journal:
        return run_sync(judges.rule(journal, "cases", cases)), model


def case(kind, text, *evidence, note=""):
    return Case(kind=kind, goal=GOAL, text=text, evidence=list(evidence), note=note)


def quote(text, **about):
    return Evidence(**{"text": text, "context": text, "uri": "a.txt", "title": "Trials"} | about)


def sizes(model):
    return [len(request.cases) for request in model.requests if request.role == "judge"]


def test_it_is_told_the_date_and_a_later_replay_asks_the_same(home):
    clock, model = ManualClock(), ScriptedModel(judge=accept_all)
    made = agent(home, judge=model, clock=clock)
    run = made.run(GOAL)

    today = f"Today is {clock.now().astimezone():%Y-%m-%d}."
    assert model.requests and all(today in request.text for request in model.requests)
    clock.advance(days=3)
    assert made.replay(run.id).difference is None


@pytest.mark.parametrize("kind", ["finding", "sentence"])
def test_a_sources_header_is_shown_once_however_many_cases_quote_it(kind):
    cases = [case(kind, fact(name), quote(fact(name), header=HEADER)) for name in "abc"]
    other = case(kind, fact("d"), quote(fact("d"), header="Status: Final", uri="d.txt"))

    (request,) = ruled([*cases, other])[1].requests

    assert [request.text.count(text) for text in (HEADER, "Status: Final")] == [1, 1]
    number = re.search(rf'Shared (\d+): "{HEADER}"', request.text)[1]
    assert request.text.count(f'"header": {number},') == 3


def test_code_does_not_doubt_what_a_header_says():
    evidence = quote(fact("a"), header="Created: 5 July 2001")
    (request,) = ruled([case("finding", f"On 5 July 2001, {fact('a')}", evidence)])[1].requests

    assert "note" not in request.cases[0]


@pytest.mark.parametrize(
    ("claim", "doubted"),
    [("The valve came with Firmware 4.2.", False), ("The valve came with Model 4.2.", True)],
)
def test_a_header_field_settles_a_figure_only_under_its_own_name(claim, doubted):
    text = "The valve came with a patch for Firmware 3.1 and Model 3.1."
    evidence = quote(text, header="Status: Final; Firmware-Version: 4.2")
    (request,) = ruled([case("finding", claim, evidence)])[1].requests

    assert ("note" in request.cases[0]) == doubted


@pytest.mark.parametrize("kind", ["finding", "sentence"])
def test_a_tools_result_comes_with_its_call_and_a_warning(kind):
    call = "query(SELECT count(*) FROM cells)"
    result = case(kind, "There are 131 coatings.", quote("131", call=call, uri="tool:query"))

    (request,) = ruled([result])[1].requests
    (plain,) = ruled([case(kind, fact("a"), quote(fact("a")))])[1].requests

    assert f'"call": "{call}"' in request.messages[1].text
    assert ["only what the call asked" in each.text for each in (request, plain)] == [True, False]


def test_a_sentences_evidence_has_its_sources_title():
    (request,) = ruled([case("sentence", "It lasted.", quote(fact("a")))])[1].requests

    assert f'{{"source": "Trials", "text": "{fact("a")}"}}' in request.text
    assert request.cases[0]["evidence"] == [fact("a")]


@pytest.mark.parametrize(
    ("context", "facts", "calls"),
    [(200_000, FACTS, [30]), (8_000, FACTS[:8_000], [12, 12, 6])],
    ids=["large", "small"],
)
def test_long_evidence_that_cases_share_is_sent_whole_once_and_counted_once(context, facts, calls):
    report = Evidence(text=facts, uri="report")
    cases = [case("sentence", f"Prefer the {'best ' * n}one.", report) for n in range(30)]

    verdicts, model = ruled(cases, context=context)

    assert (sizes(model), all(each.ok for each in verdicts)) == (calls, True)
    for request in model.requests:
        assert request.text.count(fact("x100")) == 1
        assert [each["evidence"] for each in request.cases] == [[facts]] * len(request.cases)


def test_two_findings_with_one_quote_share_it():
    cases = [case("finding", claim, quote(FACTS[:900])) for claim in (fact("x1"), fact("x2"))]

    (request,) = ruled(cases)[1].requests

    assert request.text.count(fact("x9")) == 1
    assert [each["evidence"][0]["title"] for each in request.cases] == ["Trials", "Trials"]


def gated(number, **scripts):
    facts = [fact(f"x{n}") for n in range(number)]
    findings = [Finding(claim=text, evidence=[Quote(text=text, uri=text)]) for text in facts]
    model = ScriptedModel(**{"judge": accept_all} | scripts)
    sources = [Source(uri=text, text=text) for text in facts]
    assert len(gate(GOAL, Artifact(findings=findings), sources, judge=model).accepted) == number
    return model


@pytest.mark.parametrize(
    ("context", "calls"), [(200_000, [40, 10]), (16_000, [20, 20, 10]), (8_000, [*[12] * 4, 2])]
)
def test_a_larger_context_takes_more_cases_at_once(context, calls):
    assert sizes(gated(50, context=context)) == calls


def test_a_call_takes_at_most_half_of_the_context_unless_it_has_one_case():
    texts = [f"{fact(f'x{n}')} {'It was rested. ' * 600}" for n in range(20)]
    cases = [case("finding", fact(f"x{n}"), quote(text)) for n, text in enumerate(texts)]

    _, model = ruled(cases, context=40_000)

    assert sizes(model) == [5] * 4
    assert max(len(request.text) for request in model.requests) < 40_000 * 3 // 2


def many(brief):
    return Artifact(findings=[found(f"{brief.subgoal.id}{n}{'x' * 300}") for n in range(20)])


TWO = Goal(objective="Which coating?", done_when=["Lives are known.", "The best is known."])


def test_a_capable_judge_sees_every_claim_of_the_criteria_and_each_once(home):
    model = ScriptedModel(judge=accept_all)

    run = agent(home, subgoals(*"abcd"), many, judge=model).run(TWO)

    claims = [finding.claim for finding in run.findings]
    assert [each["evidence"] for each in model.requests[-1].cases] == [claims, claims]
    assert (len(claims), {model.requests[-1].text.count(claim) for claim in claims}) == (80, {1})


def test_a_list_of_verdicts_is_asked_for_in_the_first_releases_calls(home):
    # Twelve cases to a call, and criteria whose evidence is counted for each.
    calls = [12, 8, 1, 12, 8, 1, 1, 1]
    model = ScriptedModel(judge=[[Verdict(True)] * number for number in calls])

    made = agent(home, subgoals(*"ab"), many, judge=model, concurrency=1)
    run = made.run(TWO)

    assert (run.status, sizes(model), made.replay(run.id).difference) == ("completed", calls, None)


@pytest.mark.parametrize(
    ("claim", "text"),
    [
        ("Support ends on 10 May 2021.", "Support ends one week after the release on 3 May 2021."),
        ("Support ends in 2026.", "Support ends five years after the release in 2021."),
        ("The second trial ran for 60 days.", "The second trial ran twice the first's 30 days."),
    ],
)
def test_a_model_may_overrule_code_on_a_figure_that_is_worked_out(claim, text):
    artifact = Artifact(findings=[Finding(claim=claim, evidence=[Quote(text=text, uri="a")])])
    model = ScriptedModel(judge=accept_all)

    assert gate(GOAL, artifact, {"a": text}, judge=model).accepted
    assert model.requests[0].cases[0]["note"].startswith("Code found that the claim has")
    assert "often wrong" in model.requests[0].text
    assert not gate(GOAL, artifact, {"a": text}, judge=lambda case: True).accepted


@pytest.mark.parametrize(
    ("value", "by_model"),
    [
        ("Rissbildung nach 800 Zyklen", True),
        ("It cracked", True),
        ("Cracked on 2021-05-03", True),
        ("Rissbildung nach 900 Zyklen", False),
        ("Cracked on 5 March", False),
    ],
)
def test_under_a_model_a_cell_may_be_a_summary_or_a_translation_with_no_new_figure(value, by_model):
    text = "Outcome: the film split after 800 cycles, on 3 May 2021."
    goal = GOAL.model_copy(update={"columns": ["Outcome"]})
    finding = Finding(claim=text, evidence=[Quote(text=text, uri="a")], fields={"Outcome": value})

    def cells(judge):
        accepted = gate(goal, Artifact(findings=[finding]), {"a": text}, judge=judge).accepted
        return [cell for each in accepted for cell in each.fields.values()]

    def refuses_it(request):
        return [Verdict(value not in each["text"], "unsupported") for each in request.cases]

    assert cells(ScriptedModel(judge=accept_all)) == ([value] if by_model else [])
    assert cells(ScriptedModel(judge=refuses_it)) == cells(lambda case: True) == []
