"""Works out what an edit changes in a run's limits, and refuses one that would stop the run."""

from oncourse.ledger.state import DEFAULT_BUDGET, RunState
from oncourse.models.prices import check_priced
from oncourse.records.budget import Budget, LimitChanges, changed, changes_between
from oncourse.records.errors import InputError
from oncourse.records.events import GoalEdited
from oncourse.records.goal import Goal


def goal_edit(state: RunState, goal: Goal, why: str, shown: Budget | None) -> GoalEdited:
    """The event for a new goal. Only the limits that differ from those `shown` were edited."""
    limits = changes_between(shown, goal.budget)
    check_limits(state, limits)
    # A series' later runs start from the goal, so this run's other limits stay out of it.
    budget = changed(state.latest_goal.budget, limits) or None
    return GoalEdited(goal=goal.model_copy(update={"budget": budget}), why=why, limits=limits)


def dropped_by(state: RunState, agents: Budget | None) -> LimitChanges:
    """The limits that an agent's budget drops: all of them, if it has become "unlimited"."""
    if agents != Budget() or state.agents_budget == agents:
        return {}
    limits = changes_between(state.own_budget, None)
    check_limits(state, limits)
    return limits


def check_limits(state: RunState, changes: LimitChanges) -> None:
    """Raise if the run could not go on after these changes."""
    setup, spent = state.plan.setup, state.spent
    if changes.get("dollars"):
        check_priced(setup.models, setup.prices)
    calls = spent.calls + spent.lost_calls
    used = {"dollars": spent.dollars, "tokens": spent.tokens, "calls": calls, "time": state.worked}
    for unit, limit in changes.items():
        if limit is not None and limit <= used[unit]:
            raise InputError(
                f"A limit of {changed(None, {unit: limit})} would stop the run, which has used "
                f"{changed(None, {unit: round(used[unit], 2) or used[unit]})}. Give a larger "
                "total, or pause the run."
            )
    # The default limit pauses a run a little before it is used up.
    at_default = calls >= (DEFAULT_BUDGET.calls or 0) or any(
        paused.pause.budget and not state.own_budget for paused in state.holds()
    )
    if changes and at_default and not changed(state.own_budget, changes):
        raise InputError(
            f"A run with no budget has the default limit of {DEFAULT_BUDGET}, which this one has "
            "reached. Give a larger total, in any unit."
        )
