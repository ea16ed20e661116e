"""Checks that an agent can go on with a plan that another version of it made."""

import logging
from collections.abc import Sequence

from oncourse.graphs.context import Roles
from oncourse.ledger.ledger import Ledger
from oncourse.ledger.plan_state import PlanState
from oncourse.planner.plan_checks import unfillable
from oncourse.planner.planners import FixedPlanner
from oncourse.planner.retrying import built_on_less, reopening
from oncourse.records.errors import InputError
from oncourse.records.events import Reopened
from oncourse.records.subgoal import Subgoal
from oncourse.text.bounded import line

_log = logging.getLogger("oncourse")


def _fixed_plan(roles: Roles) -> Sequence[Subgoal]:
    """The agent's list of subgoals, if that is its planner."""
    return roles.planner.subgoals if isinstance(roles.planner, FixedPlanner) else ()


def check_agent(run_id: str, plan: PlanState, roles: Roles) -> None:
    """Raise if the agent lacks a retriever or an executor. Warn of other differences."""
    if len(roles.retrievers.given) < len(had := plan.setup.retrievers):
        raise InputError(
            f"Run {run_id} searches {', '.join(had)}, which a home cannot store. Give this agent "
            "the same `sources`."
        )
    for entry in plan.unfinished.values():
        if (name := entry.spec.executor) not in roles.executors:
            raise InputError(
                f"Subgoal {entry.id} of run {run_id} needs the executor {name!r}, and this agent "
                f"has only {', '.join(map(repr, roles.executors))}. Add it to `executors` under "
                "that name. No attempt was used."
            )
    if plan.setup.output and not roles.output:
        _log.warning(
            "Run %s was to give a typed result, and will not: this agent has no `output=%s`.",
            run_id,
            plan.setup.output,
        )
    if plan.has_planned and (differences := _differences(plan, _fixed_plan(roles))):
        _log.warning(
            "Run %s goes on with the plan that it recorded, which differs from this agent's (%s). "
            "A retry takes the new task, done_when, verify and executor of what it redoes. For any "
            "other change, start a new run.",
            run_id,
            differences,
        )


def checked_retry(parent: Ledger, names: Sequence[str] | None, roles: Roles) -> Reopened:
    """The event that starts a retry, once it is known that this agent can do the work."""
    run_id = parent.run_id
    if not parent.refresh().ending:
        raise InputError(
            f"Run {run_id} has not ended, so it and a retry could both make the same effect. "
            "Resume it or close it first."
        )
    then = parent.state_at(parent.state.position)
    names = [names] if isinstance(names, str) else names
    reopened = reopening(then.plan, names, _fixed_plan(roles))
    for subgoal in reopened.edited:
        for problem in unfillable(subgoal):
            raise InputError(f"The plan cannot run: {problem}.")
    stale = built_on_less(then.plan, reopened)
    then.apply(reopened)
    check_agent(run_id, then.plan, roles)
    if stale:
        _log.warning(
            "These subgoals were done without the items that are now retried, and are kept as they "
            "are: %s. To redo them too, fork run %s from a checkpoint before the failure.",
            line(", ".join(stale), 200),
            run_id,
        )
    return reopened


def _differences(plan: PlanState, fixed: Sequence[Subgoal]) -> str:
    given = {each.id: each for each in fixed}
    recorded = {name: entry.spec for name, entry in plan.entries.items() if not entry.parent}
    found = {
        "changed": [name for name, each in given.items() if recorded.get(name, each) != each],
        "added": [name for name in given if name not in recorded],
        # A user's step may have added subgoals that were never in the list.
        "removed": [
            name for name in recorded if given and not plan.step_runs and name not in given
        ],
    }
    return "; ".join(f"{how}: {line(', '.join(ids), 200)}" for how, ids in found.items() if ids)
