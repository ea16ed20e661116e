"""Makes an agent's launcher again, from the recipe that a run or the command line has."""

from pathlib import Path
from typing import Any

from oncourse.agent import recipes
from oncourse.agent.launcher import Launcher
from oncourse.ledger.ledger import Ledger
from oncourse.records.errors import InputError
from oncourse.records.setup import Recipe


def from_recipe(recipe: Recipe, **place: Any) -> Launcher:
    """The launcher that a recipe describes. `place` may give its `home` and `clock`."""
    given: dict[str, Any] = {}
    if recipe.agent:
        base = recipes.import_agent(recipe.agent, recipe.directory or str(Path.cwd()))
        if not isinstance(launcher := getattr(base, "_launcher", None), Launcher):
            raise InputError(f"{recipe.agent} is {type(base).__name__}, not an Agent.")
        given = dict(launcher.arguments)
    place = {name: value for name, value in place.items() if value is not None}
    return Launcher(given | recipe.arguments | place, recipe)


def remembered(ledger: Ledger, changes: Recipe) -> Launcher:
    """The launcher that last ran this run, with `changes` overriding its arguments."""
    before = ledger.state.plan.setup.recipe
    if before is None and not changes.agent:
        raise InputError(
            f"Run {ledger.run_id} was started by an agent with code of its own. Go on with that "
            "agent in Python, or name it with --agent MODULE:NAME."
        )
    base = changes if changes.agent or before is None else before
    arguments = (before.arguments if before else {}) | changes.arguments
    recipe = base.model_copy(update={"arguments": arguments})
    return from_recipe(recipe, home=ledger.store.address, clock=ledger.clock)
