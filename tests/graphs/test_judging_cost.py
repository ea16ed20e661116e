"""The model calls that it takes to judge many findings again, and to assess them."""

import asyncio
import threading

import pytest

from oncourse import Agent, Artifact, Budget, Finding, Quote, Source, Subgoal, Verdict, ask, tool
from oncourse.testing import ScriptedModel, accept_all
from tests.processes import PATIENCE
from tests.world import GOAL, agent, reader, subgoals

FILLER = "It held its capacity in the oven, and showed no cracks under the microscope. " * 3
BEFORE = GOAL.model_copy(
    update={
        "background": "For the county, on typical UK kilns of 2023.",
        "constraints": ["No blogs.", "No guesses."],
        "out_of_scope": ["Price"],
    }
)


@pytest.mark.parametrize(
    ("edit", "matters"),
    [
        ({"background": "For the county,\non typical UK kilns of 2023."}, False),
        ({"constraints": ["No guesses."], "out_of_scope": []}, False),
        ({"background": "For the country, on typical UK kilns of 2023."}, True),
        ({"background": "For the county, not on typical UK kilns of 2023."}, True),
        ({"background": "For the county, on untypical UK kilns of 2023."}, True),
        ({"background": "For the county, on atypical UK kilns of 2023."}, True),
        ({"background": "For the county, on typical US kilns of 2023."}, True),
        ({"background": "For the county, on typical UK kilns of 2024."}, True),
        ({"background": "For the county, on typical UK kilns of 2023. Skip zinc."}, True),
        ({"constraints": ["No blogs.", "No vendors."]}, True),
    ],
)
def test_findings_are_judged_again_only_if_the_edit_can_matter(home, edit, matters):
    judged = []

    def judge(case):
        judged.append(case.kind)
        return True

    def executor(brief):
        return ask("Go on?") if brief.subgoal.id == "b" else reader(brief)

    asking = agent(home, subgoals("a", "b"), executor, judge=judge)
    run = asking.run(BEFORE)
    run.amend(BEFORE.model_copy(update=edit))
    asking.resume(run.id)

    assert (run.goal == BEFORE, judged.count("finding")) == (False, 1 + matters)


def gatherer(home, model, number):
    """An agent that finds this many claims, and then asks whether to go on."""

    @tool
    def catalogue() -> Source:
        """Read about every coating."""
        lines = (f"Coating c{n}x lasted long. {FILLER}".strip() for n in range(number))
        return Source(uri="all", text="\n".join(lines))

    def executor(brief):
        if brief.subgoal.id == "ask":
            ask("Go on?")
            return reader(brief)
        quotes = [Quote(text=line, uri="all") for line in catalogue().text.splitlines()]
        return Artifact(findings=[Finding(claim=each.text, evidence=[each]) for each in quotes])

    plan = [Subgoal(id="read", task="read"), Subgoal(id="ask", task="ask", after=["read"])]
    return Agent(judge=model, planner=plan, executors={"default": executor}, home=home)


def test_findings_are_judged_again_by_several_calls_at_once(home):
    together, waited = asyncio.Barrier(4), []

    async def judge(request):
        if "Skip the seventh." not in request.text:
            return accept_all(request)
        if len(waited) < 4:
            waited.append(request)
            await asyncio.wait_for(together.wait(), PATIENCE)
        return [Verdict("c7x" not in str(case)) for case in request.cases]

    model = ScriptedModel(judge=judge, shortlist=lambda request: {"keep": [1]}, context=16_000)
    gathering = gatherer(home, model, 100)
    run = gathering.run(GOAL)
    run.amend(GOAL.model_copy(update={"background": "Skip the seventh."}))
    gathering.resume(run.id)

    assert (len(run.findings), list(run.events(kind="model_failed"))) == (99, [])
    assert [each.claim.split()[1] for each in run.rejected] == ["c7x"]


def test_a_function_judges_findings_again_with_several_calls_at_once(home):
    together = threading.Barrier(4)

    def judge(case):
        if case.kind == "finding" and case.goal.background:
            together.wait(PATIENCE)
            return "c7x" not in case.text
        return True

    gathering = gatherer(home, judge, 8)
    run = gathering.run(GOAL)
    run.amend(GOAL.model_copy(update={"background": "Skip the seventh."}))
    gathering.resume(run.id)

    assert (len(run.findings), [each.claim.split()[1] for each in run.rejected]) == (7, ["c7x"])


def test_a_budget_that_runs_out_in_judging_again_wastes_no_call(home):
    model = ScriptedModel(judge=accept_all, context=16_000)
    gathering = gatherer(home, model, 60)
    run = gathering.run(GOAL)
    first = len(model.requests)
    run.amend(GOAL.model_copy(update={"background": "Tin.", "budget": Budget(calls=first + 2)}))
    gathering.resume(run.id)
    assert len(model.requests) == first + 2

    run.answer(next(each.id for each in run.pauses if each.kind == "budget"), "100 calls")
    gathering.resume(run.id)

    asked = [each.text for each in model.requests[first:]]
    assert (run.goal.background, len(asked)) == ("Tin.", len(set(asked)))


def test_many_findings_are_sifted_once_for_all_criteria_and_each_keeps_its_own(home):
    def sift(request):
        """Knows a criterion's own finding, and otherwise keeps the first that it is shown."""
        question, _, listed = request.messages[-1].text.partition("\n\n")
        lines = listed.splitlines()
        own = [n for n, line in enumerate(lines, 1) if line.split()[2] in question.split()]
        return {"keep": [*own, *range(1, len(lines))]}

    model = ScriptedModel(judge=accept_all, shortlist=sift, context=16_000)
    gathering, names = gatherer(home, model, 600), [f"c{n}x" for n in (255, 355, 455, 555)]
    run = gathering.run(GOAL.model_copy(update={"done_when": [f"On {n} too." for n in names]}))
    gathered = len(model.requests)
    run.answer(run.pauses[0].id, "yes")
    assert gathering.resume(run.id).status == "completed"

    later = model.requests[gathered:]
    assert sum("Coating c599x " in each.text for each in later if each.role == "shortlist") == 1
    judged = "".join(each.text for each in later if each.role == "judge")
    assert [name for name in names if f"Coating {name} " in judged] == names
    assert gathering.replay(run.id).identical
