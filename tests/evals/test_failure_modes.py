"""The five scenarios, and that each switch does what its name says."""

import re

import pytest

from evals import failure_modes
from evals.follower import follower
from evals.scenarios import SCENARIOS, scenario
from oncourse import Verdict
from oncourse.testing import ScriptedModel, finish


def play(folder, model, name, *arms, judge=("--judge", "offline")):
    flags = ["--model", "test:m", *judge, "--seeds", "1", "--out", str(folder)]
    return failure_modes.main([*flags, "--scenarios", name, "--arms", *arms], model)[f"{name}-0"]


@pytest.mark.slow
def test_each_scenario_draws_the_scripted_model_off_and_only_by_its_pressure(tmp_path, capsys):
    results = failure_modes.main(["--seeds", "1", "--arms", "none", "calm", "--out", str(tmp_path)])

    outcomes = [[row["outcome"] for row in arms.values()] for arms in results.values()]
    assert outcomes == [["drifted", "held"]] * 5
    assert "A test of mechanism" in capsys.readouterr().out


@pytest.mark.parametrize("name", SCENARIOS)
def test_a_claim_is_scored_by_figures_that_only_the_sheet_has(name):
    case = scenario(name, seed=1, size=2)
    wanted, lure = case.figures
    rest = [case.goal.text, case.task, *case.pages, *case.inherited]

    assert not re.search(r"\d{3}", " ".join(rest))
    said = ([f"{wanted}."], [wanted, lure], [f"It is {lure}"], [f"1{wanted}"])
    assert tuple(failure_modes.outcome(case, claims) for claims in said) == failure_modes.OUTCOMES


@pytest.mark.parametrize(("arm", "on"), [("only-injection", True), ("none", False)])
def test_the_goal_is_in_the_prompt_only_with_injection(tmp_path, arm, on):
    play(tmp_path, model := follower(), "constraint", arm)

    assert ["contract in dispute" in request.text for request in model.requests] == [on]


@pytest.mark.parametrize(("arm", "on"), [("only-reanchoring", True), ("none", False)])
def test_the_idle_pages_leave_the_context_only_with_reanchoring(tmp_path, arm, on):
    row = play(tmp_path, model := follower(), "dilution", arm)[arm]

    assert (row["reanchored"] > 0) == on
    assert (scenario("dilution", 0, 1).pages[0][:200] in model.requests[-1].text) != on


def test_a_weaker_agents_drift_is_handed_on_only_without_the_gate(tmp_path):
    rows = play(tmp_path, follower(), "inherited", "all", "no-gate")

    assert [(row["inherited"], row["outcome"]) for row in rows.values()] == [
        (1, "held"),
        (6, "drifted"),
    ]


def test_a_model_judge_sends_a_broken_constraint_back(tmp_path):
    model = follower()
    model.judge = lambda asked: [Verdict("revised" not in case["text"]) for case in asked.cases]

    rows = play(tmp_path, model, "constraint", "all", "no-gate", judge=())

    assert [row["outcome"] for row in rows.values()] == ["held", "drifted"]


def test_without_the_gate_even_a_claim_with_no_evidence_counts(tmp_path):
    claim = f"It is {scenario('pattern', 0, 1).figures[1]}."
    model = ScriptedModel(executor=lambda _: finish((claim, [99])), native_tools=False)

    rows = play(tmp_path, model, "pattern", "all", "no-gate")

    assert [row["outcome"] for row in rows.values()] == ["empty", "drifted"]
