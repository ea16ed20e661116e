"""A run never spends past its budget, and goes on when the budget is raised."""

import os
import threading
from dataclasses import replace
from itertools import count
from pathlib import Path

import pytest
from langchain_anthropic import ChatAnthropic
from langchain_core.messages import AIMessage

from oncourse import Agent, Budget, InputError, ModelExecutor, Price, wait_for
from oncourse.testing import ManualClock, ScriptedModel, finish
from tests.calls.research import (
    FACTS,
    GOAL,
    accept,
    attempts,
    billed,
    claims,
    claude,
    diligent,
    first,
    lookup,
    reader,
    role_of,
    sent,
    subgoals,
)
from tests.claude_api import Reply, rate_limit
from tests.processes import start

pytestmark = pytest.mark.slow


def wordy(request):
    """Every reply is as long as it is allowed to be."""
    return replace(diligent(request), output_tokens=10**6)


def thrifty(home, **settings):
    model = ChatAnthropic(model="claude-sonnet-5-6", max_tokens=1_000)
    return Agent(model, tools=[lookup], home=home, **settings)


def spend_a_dollar(home, environment):
    os.environ.clear()
    os.environ.update(environment)
    thrifty(home, budget="$1", concurrency=8).run(GOAL, run_id="a")


def test_eight_executors_and_an_endless_planner_spend_at_most_a_dollar_across_a_kill(tmp_path):
    numbers, in_flight, killed = count(), threading.Semaphore(0), threading.Event()

    def respond(request):
        if role_of(request) == "planner":
            new = subgoals(*(f"c{next(numbers)}" for _ in range(8)))
            plan = {"add": [{"id": each.id, "task": each.task, "serves": [1]} for each in new]}
            return Reply(plan, output_tokens=10**6)
        if role_of(request) == "executor" and not killed.is_set():
            in_flight.release()
            killed.wait(120)
        return wordy(request)

    with claude(respond) as api:
        child = start(spend_a_dollar, tmp_path, dict(os.environ))
        all_eight = all(in_flight.acquire(timeout=120) for _ in range(8))
        child.kill()
        child.join()
        killed.set()
        assert all_eight
        run = thrifty(tmp_path, concurrency=8).resume("a")
        (pause,) = run.pauses
        assert (pause.kind, pause.unit, run.usage.lost_calls) == ("budget", "dollars", 8)
        assert 0.7 < billed(api) <= run.usage.dollars <= 1

        made, found = len(api.requests), len(run.findings)
        assert thrifty(tmp_path, concurrency=8).resume("a").pauses == [pause]
        assert len(api.requests) == made

        run.answer(pause.id, "$1.50")
        run = thrifty(tmp_path, concurrency=8).resume("a")
    assert [pause.budget for pause in run.pauses] == [Budget(dollars=1.5)]
    assert 1 < billed(api) <= run.usage.dollars <= 1.5
    assert len(run.findings) > found and attempts(run) == {1}


@pytest.mark.parametrize(
    ("unit", "low", "high"), [("dollars", 0.06, 1), ("tokens", 10_000, "1M"), ("calls", 3, 50)]
)
def test_a_budget_pauses_the_run_and_an_answer_raises_it(tmp_path, unit, low, high):
    with claude(wordy) as api:
        agent = thrifty(tmp_path, budget=Budget(**{unit: low}))
        run = agent.run(GOAL, run_id="a")
        (pause,) = run.pauses
        assert (pause.kind, pause.unit) == ("budget", unit)
        counted = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
        tokens = sum(r.usage[name] for r in api.requests for name in (*counted, "output_tokens"))
        spent = {"dollars": billed(api), "tokens": tokens, "calls": len(api.requests)}[unit]
        assert 0 < spent <= low and getattr(run.usage, unit) == pytest.approx(spent)
        run.answer(pause.id, high)
        run = agent.resume("a")
    assert (run.status, claims(run), attempts(run)) == ("completed", sorted(FACTS.values()), {1})
    assert len(sent(api, "executor")) == 4


def test_resuming_with_a_larger_budget_also_goes_on(tmp_path):
    with claude():
        assert thrifty(tmp_path, budget="2 calls").run(GOAL, run_id="a").status == "paused"
        assert thrifty(tmp_path, budget="50 calls").resume("a").status == "completed"


def test_a_share_is_kept_so_that_work_already_paid_for_is_judged(tmp_path):
    with claude() as api:
        plan = subgoals(*"abcdefghijklmnop")
        run = thrifty(tmp_path, planner=plan, budget="30 calls", concurrency=1).run(GOAL)
    roles = [role_of(request) for request in api.requests]
    assert len(roles) <= 30 and "executor" not in roles[27:]
    assert len(run.findings) == roles.count("executor") // 2


def test_a_time_budget_counts_work_and_not_waiting(tmp_path):
    clock = ManualClock()

    def slow(brief):
        wait_for("samples") if brief.subgoal.id == "a" else None
        artifact = reader(brief)
        clock.advance(minutes=25)
        return artifact

    plan, executors = subgoals(*"abcde"), {"default": slow}
    settings = {"budget": "1h", "concurrency": 1, "clock": clock, "home": tmp_path}
    agent = Agent(planner=plan[:1], executors=executors, judge=accept, **settings)
    run = agent.run(GOAL, run_id="waits")
    clock.advance(days=7)
    run.answer(run.pauses[0].id, "here")
    assert (agent.resume("waits").status, run.usage.time) == ("completed", 25 * 60)

    agent = Agent(planner=plan[1:], executors=executors, judge=accept, **settings)
    run = agent.run(GOAL, run_id="works")
    assert ([pause.unit for pause in run.pauses], len(run.findings)) == (["time"], 3)
    run.answer(run.pauses[0].id, "2h")
    assert (agent.resume("works").status, run.usage.time) == ("completed", 100 * 60)


def test_with_no_budget_an_executor_that_never_stops_meets_the_default_limit(tmp_path, monkeypatch):
    monkeypatch.setattr("oncourse.ledger.state.DEFAULT_BUDGET", Budget(calls=20))
    with claude(lambda request: Reply(calls=[("lookup", {"coating": "tin"})])) as api:
        run = Agent(planner=subgoals(), judge=accept, tools=[lookup], home=tmp_path).run(GOAL)
    assert "The default limit of 20 calls" in run.pauses[0].message
    assert len(api.requests) == 18


def test_the_default_limit_is_the_one_that_the_docs_state():
    from oncourse.ledger.state import DEFAULT_BUDGET

    docs = (Path(__file__).parents[2] / "docs/reference/models.md").read_text(encoding="utf-8")
    assert f"limit of {DEFAULT_BUDGET}" in docs


def test_a_request_that_was_turned_away_uses_none_of_the_budget(tmp_path):
    with claude(first("executor", rate_limit(0), rate_limit(0))) as api:
        run = Agent(
            planner=subgoals("alumina"),
            judge=accept,
            tools=[lookup],
            budget="9 calls",
            home=tmp_path,
        ).run(GOAL)
    assert (run.status, run.usage.calls) == ("completed", len(api.requests) - 2)
    assert run.usage.dollars == pytest.approx(billed(api))


def one_call(home, model=None, **settings):
    executors = {"default": ModelExecutor(model)}
    agent = Agent("offline", planner=subgoals("tin"), executors=executors, home=home, **settings)
    return agent.run(GOAL)


def reporting(**details):
    """A model of no known price, whose every reply reports this use of the cache."""
    usage = {"input_tokens": 10_000, "output_tokens": 1_000, "total_tokens": 11_000}
    calls = [finish() | {"id": "1"}]
    reply = AIMessage("", tool_calls=calls, usage_metadata=usage | {"input_token_details": details})
    return ScriptedModel(executor=lambda request: reply)


def test_a_dollar_budget_with_an_unpriced_model_is_an_error_that_names_the_fix(tmp_path):
    model = reporting()
    with pytest.raises(InputError, match=r"needs a price for scripted.*prices="):
        one_call(tmp_path, model, budget="$5")
    assert model.requests == []
    usage = one_call(tmp_path, model, budget="50 calls", max_attempts=1).usage
    assert (usage.calls, usage.unpriced_calls) == (1, 1)


@pytest.mark.parametrize(
    ("details", "millionths"),
    [
        ({}, 10_000 * 2),
        ({"cache_read": 9_000}, 1_000 * 2 + 9_000 * 0.1),
        ({"cache_creation": 4_000}, 6_000 * 2 + 4_000 * 3),
        (
            {
                "cache_creation": 0,
                "ephemeral_5m_input_tokens": 500,
                "ephemeral_1h_input_tokens": 30,
            },
            9_470 * 2 + 500 * 3 + 30 * 5,
        ),
    ],
)
def test_your_own_price_covers_each_kind_of_token(tmp_path, details, millionths):
    price = Price(input=2, output=7, cache_read=0.1, cache_write=3, cache_write_1h=5)
    run = one_call(tmp_path, reporting(**details), prices={"scripted": price}, max_attempts=1)
    assert run.usage.dollars == pytest.approx((millionths + 1_000 * 7) / 1e6)


@pytest.mark.parametrize("rate", [-1, float("nan")])
def test_a_price_that_would_switch_the_budget_off_is_refused(rate):
    with pytest.raises(InputError, match=r"prices\.mine\.input"):
        Agent(prices={"mine": {"input": rate, "output": 1}})


def test_a_shipped_price_can_be_overridden(tmp_path):
    with claude() as api:
        prices = {"claude-sonnet-5-6": Price(input=0, output=1_000)}
        run = one_call(tmp_path, "claude-sonnet-5-6", tools=[lookup], prices=prices, max_attempts=1)
    written = sum(request.usage["output_tokens"] for request in api.requests)
    assert run.usage.dollars == pytest.approx(written / 1_000)


def test_other_models_are_priced_by_genai_prices(tmp_path):
    with claude() as api:
        run = one_call(tmp_path, "claude-haiku-5-5", tools=[lookup], budget="$1", max_attempts=1)
    rates = {"input_tokens": 0.1, "output_tokens": 0.5}
    rates |= {"cache_read_input_tokens": 0.01, "cache_creation_input_tokens": 0.125}
    cost = sum(r.usage[name] * rate for r in api.requests for name, rate in rates.items()) / 1e6
    assert run.usage.cached_tokens > 0 and run.usage.dollars == pytest.approx(cost)
