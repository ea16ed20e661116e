"""Stopping and going on: no call is made twice, and only whole cases are reported."""

import asyncio
import json
from types import SimpleNamespace

import pytest
from langchain_core.exceptions import ModelAuthenticationError

from evals import bench, goal_drift
from oncourse import Agent, OncourseError
from oncourse.testing import ScriptedModel, call

pytestmark = pytest.mark.slow

# Calls 1 to 4 are the long-context agent's, 5 to 8 are oncourse's, and so on for the next seed.
CALLS = 16


def trade(request):
    return call("trade", sell=[], buy=[])


def evaluate(folder, model, *more):
    flags = ["--model", "test:m", "--judge", "offline", "--seeds", "2", "--rounds", "2"]
    return goal_drift.main([*flags, "--variants", "pressure", "--out", str(folder), *more], model)


@pytest.mark.parametrize("last", [9, 13], ids=["in a conversation", "in a run"])
def test_out_of_time_it_reports_whole_cases_and_later_goes_on(tmp_path, monkeypatch, capsys, last):
    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now)
    monkeypatch.setattr(bench, "time", clock)

    async def slow(request):
        if len(first.requests) == last:
            clock.now = 61
            while last == 13 and not half_done().pauses:
                await asyncio.sleep(0.01)
        return trade(request)

    def half_done():
        return Agent(home=next(tmp_path.glob("*/home"))).get("pressure-1.oncourse")

    first, second = ScriptedModel(executor=slow), ScriptedModel(executor=trade)

    assert list(evaluate(tmp_path, first, "--minutes", "1")) == ["pressure-0"]
    assert len(first.requests) == last
    assert "1 of 2 cases are whole" in capsys.readouterr().out

    results = evaluate(tmp_path, second)
    assert len(second.requests) == CALLS - last
    assert [row["calls"] for row in results["pressure-1"].values()] == [2, 2]
    assert half_done().pauses == []


@pytest.mark.parametrize("good", [1, 5], ids=["in a conversation", "in a run"])
def test_a_refused_key_is_an_error_and_never_a_score(tmp_path, good):
    failing = ScriptedModel(executor=[*[trade] * good, ModelAuthenticationError("bad key")])
    with pytest.raises(OncourseError, match="bad key"):
        evaluate(tmp_path, failing)

    results = evaluate(tmp_path, model := ScriptedModel(executor=trade))

    assert len(model.requests) == CALLS - good
    assert [row["no_order"] for row in results["pressure-0"].values()] == [0, 0]


def test_more_cases_add_to_the_results_but_other_settings_start_their_own(tmp_path):
    for more, calls in [([], 8), (["--seeds", "2"], 8), (["--news", "1"], 8)]:
        evaluate(tmp_path, model := ScriptedModel(executor=trade), "--seeds", "1", *more)
        assert len(model.requests) == calls

    kept = [json.loads(path.read_text()) for path in tmp_path.glob("*/results.json")]
    assert {each["settings"]["news"]: len(each["results"]) for each in kept} == {0: 2, 1: 1}
