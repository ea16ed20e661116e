"""A run has one set of limits, and an edit changes only those that were edited."""

import pytest

from oncourse import Agent, Budget, Goal, InputError, Subgoal, ask
from oncourse.runtime.home import Home
from oncourse.testing import ScriptedModel, accept_all
from oncourse.web import actions, plan_lists
from oncourse.web.window import Window
from tests import world

GOAL = Goal(objective="Which coating lasts longest?", budget="1000 calls, 8h")
PLAN = [
    Subgoal(id="first", task="first"),
    Subgoal(id="each", task="{item}", each=list("abcdefgh"), after=["first"]),
]


def executor(brief):
    if brief.subgoal.id == "first":
        ask("Go on?")
    return world.reader(brief)


@pytest.fixture
def agent(home):
    judge = ScriptedModel(judge=accept_all)
    return world.agent(home, PLAN, executor, judge=judge, budget="4 calls", concurrency=1)


@pytest.fixture
def run(agent):
    """A run that has reached the agent's cap, which is lower than its goal's."""
    run = agent.run(GOAL, "r")
    run.answer(run.pauses[0].id, "yes")
    agent.resume("r")
    assert [pause.budget for pause in run.pauses] == [Budget.parse("4 calls, 8h")]
    return run


def edit(run, old, new):
    text = (file := run.folder / "goal.md").read_text()
    assert old in text
    file.write_text(text.replace(old, new))


def shown(run):
    return str(Goal.load(run.folder / "goal.md").budget)


@pytest.mark.parametrize("how", ["file", "amend", "fork"])
def test_editing_the_hours_leaves_the_cap_on_calls(agent, run, how):
    longer = Goal(objective=GOAL.objective, budget="1000 calls, 9h")
    if how == "file":
        edit(run, "8h", "9h")
    elif how == "amend":
        run.amend(longer)
    run = agent.fork("r", goal=longer) if how == "fork" else agent.resume("r")
    assert [pause.budget for pause in run.pauses] == [Budget.parse("4 calls, 9h")]
    assert (run.usage.calls, shown(run)) == (4, "4 calls, 9h")


def test_a_limit_that_is_deleted_is_dropped(agent, run):
    edit(run, "4 calls, ", "")
    assert (agent.resume("r").status, shown(run)) == ("completed", "8h")


def test_the_answer_unlimited_drops_the_limit_that_was_reached(agent, run):
    run.answer(run.pauses[0].id, "unlimited")
    assert (shown(run), agent.resume("r").status) == ("8h", "completed")


def test_an_edit_that_was_begun_before_a_raise_does_not_take_it_back(agent, run):
    file = run.folder / "goal.md"
    edit(run, "8h", "9 hourz")
    run.answer(run.pauses[0].id, 6)
    file.write_text(file.read_text().replace("9 hourz", "9h"))
    assert [pause.budget for pause in agent.resume("r").pauses] == [Budget.parse("6 calls, 9h")]


def test_an_edit_on_the_page_starts_from_a_raise(home, run):
    run.answer(run.pauses[0].id, 6)
    ledger = Home(home).ledger("r")
    text = ledger.state.editable_goal.markdown
    assert "6 calls, 8h" in text
    actions.amend(ledger, actions.Amendment(goal=text.replace("6 calls, 8h", "1000 calls")))
    assert (shown(run), ledger.state.budget) == ("1,000 calls", Budget(calls=1000))


@pytest.mark.parametrize(
    ("budget", "why"), [("$5", "needs a price for scripted"), ("3 calls", "has used 4 calls")]
)
def test_a_change_that_would_stop_the_run_is_refused(agent, run, budget, why):
    with pytest.raises(InputError, match=why):
        run.amend(Goal(objective=GOAL.objective, budget=budget))
    with pytest.raises(InputError, match=why):
        run.answer(run.pauses[0].id, budget)
    edit(run, "4 calls, 8h", budget)
    assert [pause.budget for pause in agent.resume("r").pauses] == [Budget.parse("4 calls, 8h")]
    (refused,) = run.events(kind="goal_file_refused")
    assert why in refused.error


@pytest.mark.parametrize("is_priced", [True, False])
def test_a_new_dollar_limit_needs_a_price_for_a_named_executors_model(home, is_priced):
    executors = {"default": executor, "model": ScriptedModel(executor=[])}
    prices = {"scripted": {"input": 1, "output": 1}} if is_priced else {}
    agent = Agent(planner=PLAN, executors=executors, judge=world.judge, prices=prices, home=home)
    run, dearer = agent.run(GOAL), Goal(objective=GOAL.objective, budget="$5")

    if is_priced:
        run.amend(dearer)
        assert run.budget.dollars == 5
    else:
        with pytest.raises(InputError, match="needs a price for scripted"):
            run.amend(dearer)


def test_a_dollar_limit_can_be_dropped_for_an_agent_that_has_no_price(home):
    settings = {"planner": PLAN, "executor": executor, "judge": ScriptedModel(judge=accept_all)}
    prices = {"scripted": {"input": 1, "output": 1}}
    run = world.agent(home, prices=prices, budget="$5", **settings).run(GOAL, "r")
    run.answer(run.pauses[0].id, "yes")
    edit(run, "$5, ", "")
    assert world.agent(home, **settings).resume("r").status == "completed"


def test_the_default_limit_cannot_be_answered_unlimited(home, monkeypatch):
    monkeypatch.setattr("oncourse.ledger.state.DEFAULT_BUDGET", Budget(calls=2))
    judge = ScriptedModel(judge=accept_all)
    run = world.agent(home, world.subgoals(*"abcd"), judge=judge).run(world.GOAL)
    with pytest.raises(InputError, match="has the default limit"):
        run.answer(run.pauses[0].id, "unlimited")


def test_the_run_and_the_pages_history_show_the_limits_in_force(home, agent, run):
    edit(run, "8h", "9h")
    agent.resume("r")

    latest = plan_lists.goals(Home(home).ledger("r"), Window())["items"][-1]
    changed = [line for line in latest["lines"] if line[0] != "same"]
    assert changed == [["removed", "budget: 4 calls, 8h"], ["added", "budget: 4 calls, 9h"]]
    assert (str(run.budget), str(run.goal.budget)) == ("4 calls, 9h", "1,000 calls, 9h")


def unlimited(home):
    judge = ScriptedModel(judge=accept_all)
    return world.agent(home, PLAN, executor, judge=judge, budget="unlimited")


def test_resuming_with_an_unlimited_budget_drops_every_limit(home, run):
    assert unlimited(home).resume("r").status == "completed"
    assert (run.budget, shown(run)) == (Budget(calls=2_000), "None")


def test_an_unlimited_agent_does_not_drop_a_limit_that_was_set_later(home):
    run = unlimited(home).run(world.GOAL, "r")
    run.amend(GOAL)
    assert unlimited(home).resume("r").budget == GOAL.budget


def test_an_unlimited_budget_is_refused_if_the_default_would_stop_the_run(home, run, monkeypatch):
    monkeypatch.setattr("oncourse.runtime.limits.DEFAULT_BUDGET", Budget(calls=3))
    with pytest.raises(InputError, match="has the default limit"):
        unlimited(home).resume("r")
    assert str(run.budget) == "4 calls, 8h"
