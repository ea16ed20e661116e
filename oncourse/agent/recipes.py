"""How a run remembers its agent, so that it can be resumed with no flags."""

import importlib
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from oncourse.records.budget import Budget
from oncourse.records.errors import InputError, blame
from oncourse.records.usage import Price

# These say where a run is kept, not what it does.
PLACE = ("home", "clock")
ROLES = ("model", "planner", "executors", "judge")


def sayable(arguments: Mapping[str, Any]) -> dict[str, Any] | None:
    """An agent's arguments as JSON, or None if any of them is code."""

    def plain(value: Any) -> bool:
        if isinstance(value, Mapping):
            return all(map(plain, value.values()))
        return isinstance(value, str | int | float | Budget | Price)

    said = {name: value for name, value in arguments.items() if name not in PLACE}
    return to_jsonable_python(said, exclude_none=True) if plain(said) else None


def import_agent(spec: str, directory: str) -> Any:
    """What MODULE:NAME names. MODULE may be a path to a .py file."""
    module, _, name = spec.rpartition(":")
    if not (module and name):
        raise InputError(f"--agent takes MODULE:NAME, such as research:agent, not {spec!r}.")
    folder = Path(directory)
    if module.endswith(".py"):
        folder, module = (folder / module).parent, Path(module).stem
    if str(folder) not in sys.path:
        sys.path.insert(0, str(folder))
    try:
        return getattr(importlib.import_module(module), name)
    except Exception as error:
        raise InputError(f"Cannot load the agent {spec} from {folder}: {blame(error)}") from error
