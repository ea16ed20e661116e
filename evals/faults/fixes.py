"""Ways to take one safeguard out of oncourse, in this process, to show that the checks notice."""

from collections.abc import Callable
from unittest.mock import patch

from oncourse.journal.attempt import Attempt
from oncourse.ledger import store
from oncourse.ledger.plan_state import PlanState
from oncourse.ledger.state import RunState
from oncourse.records.events import GoalEdited
from oncourse.runtime.run_sources import RunSources
from oncourse.system import secrets


def _effects() -> None:
    """The inner calls of a tool that is tried again count as new calls."""
    patch.object(Attempt, "_forget_inside", lambda self, within: None).start()


def _budget() -> None:
    """An edit of one limit sets every limit that the goal names."""
    edit_limits = RunState._edit_limits

    def set_all(state: RunState, event: GoalEdited) -> None:
        edit_limits(state, event)
        if event.limits and event.goal.budget:
            state._change_limits(event, event.goal.budget.model_dump(exclude_none=True))

    patch.object(RunState, "_edit_limits", set_all).start()


def _secrets() -> None:
    """A key is looked for only as it was given, and after its text was encoded as JSON."""
    forms = secrets._forms
    patch.object(secrets, "_forms", lambda value: forms(value) & {value}).start()
    patch.object(store, "scrub_json", secrets.scrub).start()


def _progress() -> None:
    """The bound on fruitless planning does not hold while a subgoal is waiting."""
    stalled = PlanState.stalled.fget
    only_if_idle = property(lambda plan: stalled(plan) and not plan.unfinished)
    patch.object(PlanState, "stalled", only_if_idle).start()


def _time() -> None:
    """The sources are indexed once in each process, and not again after a wait."""
    index = RunSources.index

    async def once(sources: RunSources, *, recorded: bool) -> None:
        if sources._indexed is None:
            await index(sources, recorded=recorded)

    patch.object(RunSources, "index", once).start()


TAKE_OUT: dict[str, Callable[[], None]] = {
    "effects": _effects,
    "budget": _budget,
    "secrets": _secrets,
    "progress": _progress,
    "time": _time,
}
