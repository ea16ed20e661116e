"""Records an agent's arguments (its recipe), so that a run can be resumed with no flags."""

import importlib
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from oncourse.records.budget import Budget
from oncourse.records.errors import InputError, blame
from oncourse.records.setup import Recipe
from oncourse.records.usage import Price

# These say where a run is kept, not what it does.
PLACE = ("home", "clock")
ROLES = ("model", "planner", "executors", "judge")


def recipe_of(arguments: Mapping[str, Any]) -> Recipe | None:
    """An agent's arguments as a recipe, or None if any of them is code."""

    def plain(value: Any) -> bool:
        if isinstance(value, Mapping):
            return all(map(plain, value.values()))
        return isinstance(value, str | int | float | Budget | Price)

    said = {name: value for name, value in arguments.items() if name not in PLACE}
    return Recipe(arguments=to_jsonable_python(said, exclude_none=True)) if plain(said) else None


def import_agent(spec: str, directory: str) -> Any:
    """Import the object that MODULE:NAME refers to. MODULE may be a path to a .py file."""
    module, _, name = spec.rpartition(":")
    if not (module and name):
        raise InputError(f"--agent takes MODULE:NAME, such as research:agent, not {spec!r}.")
    folder = Path(directory)
    if module.endswith(".py"):
        folder, module = (folder / module).parent, Path(module).stem
    if str(folder) not in sys.path:
        sys.path.insert(0, str(folder))
    try:
        loaded = importlib.import_module(module)
    except Exception as error:
        # Only if the module itself is missing, not one of its own imports.
        if isinstance(error, ModuleNotFoundError) and f"{module}.".startswith(f"{error.name}."):
            raise InputError(
                f"There is no module {module} in {folder} or on Python's path. Correct --agent."
            ) from error
        raise InputError(f"Cannot load the agent {spec} from {folder}: {blame(error)}") from error
    if not hasattr(loaded, name):
        raise InputError(f"The module {module} has no {name}. Give the name of an Agent in it.")
    return getattr(loaded, name)
