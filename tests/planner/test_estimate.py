"""The estimate in dollars that a plan's review gives. No model is called."""

import re

import pytest

from oncourse import Agent, Goal, Price, Subgoal
from oncourse.testing import ScriptedModel
from tests.calls.research import GOAL, accept, claude, reader

SONNET = "claude-sonnet-5-6"


@pytest.fixture(autouse=True)
def api():
    with claude() as api:
        yield
    assert not api.requests


def asked(home, items=200, executor=SONNET, **settings):
    plan = [Subgoal(id="a", task="Read {item}", each=[f"p{n}" for n in range(items)])]
    settings = {"judge": accept, "executors": {"default": executor}} | settings
    (pause,) = Agent(planner=plan, home=home, review_plan=True, **settings).run(GOAL).pauses
    return pause.message.splitlines()[0]


def ends(message):
    found = re.search(r"Estimated cost: \$([\d.,]+\d) to \$([\d.,]*\d)", message)
    return [float(each.replace(",", "")) for each in found.groups()]


def test_the_range_is_the_documented_work_at_the_models_price(home):
    prices = {SONNET: Price(input=1, output=10, cache_read=0.1, cache_write=2)}
    light = 200 * (2 * (1_000 + 1_150) + 0.1 * 1_000 + 10 * 2 * 150) / 1e6
    heavy = 200 * 1.25 * (4 * 3_000 + 6 * 3_700 + 10 * 4 * 700) / 1e6
    assert ends(asked(home, prices=prices)) == pytest.approx([light, heavy], rel=0.04)


def test_it_is_halved_under_batch(home):
    roles = {"judge": SONNET, "model": SONNET}
    message = asked(home, batch=True, **roles)
    assert "at batch prices" in message
    assert [2 * each for each in ends(message)] == pytest.approx(ends(asked(home, **roles)), 0.06)


def test_an_unknown_price_is_said_to_be_unknown_and_never_free(home):
    alone = asked(home, executor=ScriptedModel())
    assert "Cost unknown" in alone and "$" not in alone
    beside = asked(home, judge=ScriptedModel())
    assert ends(beside)[0] > 0 and "plus scripted, whose price is unknown" in beside


def test_an_executor_of_the_users_own_is_not_taken_to_be_free(home):
    message = asked(home, executor=reader, judge=SONNET)
    assert ends(message)[0] > 0 and "plus whatever the executor default spends" in message


def test_a_small_cost_is_not_shown_as_nothing(home):
    assert ends(asked(home, items=1, prices={SONNET: Price(input=0.01, output=0.01)}))[0] > 0


def test_it_warns_of_a_budget_that_may_not_cover_it(home):
    assert "The budget has $5.00 left" in asked(home, budget=5)
    assert "budget" not in asked(home, budget=500)


def test_an_offline_run_has_no_cost_to_speak_of(home):
    goal = Goal(objective="Which cells had alumina?", sources=["examples/coatings"])
    (pause,) = Agent("offline", home=home, review_plan=True).run(goal).pauses
    assert pause.message.splitlines()[0].endswith("attempts each.")
