"""Reads the goal that a caller gives, and validates it before a run starts."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import regex
from pydantic import ValidationError

from oncourse.ledger.ledger import Ledger
from oncourse.records.errors import InputError
from oncourse.records.goal import MAX_CHARACTERS, Goal
from oncourse.records.goal_body import Body
from oncourse.runtime.goal_file import library_for

GoalLike = Goal | Mapping[str, Any] | str | os.PathLike[str]

_PATHS = ("/", "./", "../", "~/")
_PROSE = regex.compile(r"[?？。\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]")


def read_goal(given: GoalLike) -> Goal:
    """A `Goal` or its fields, the path of a goal file, or a goal's text."""
    if isinstance(given, Goal):
        # Validate it again, since `model_copy`, the usual way to change one, does not.
        return _checked({n: v for n, v in vars(given).items() if v or n in given.model_fields_set})
    if isinstance(given, Mapping):
        return _checked(dict(given))
    if not isinstance(given, str | os.PathLike):
        raise InputError(f"A goal cannot be {type(given).__name__}. Give a Goal, a path or text.")
    # A mistyped file name must not become the objective of a run.
    if not isinstance(given, str) or _names_a_file(given):
        return Goal.load(given)
    return Goal.parse(given, base=Path.cwd())


def _checked(said: dict[str, Any]) -> Goal:
    try:
        return Goal.model_validate(said)
    except ValidationError as error:
        first = error.errors()[0]
        why = first["msg"].removeprefix("Value error, ").rstrip(".")
        raise InputError(f"The goal's `{first['loc'][0]}` cannot be used: {why}.") from None


def _names_a_file(text: str) -> bool:
    if "\n" in text.strip() or "\0" in text:
        return False
    one_word = len(text.split()) == 1
    suffixed = text.lower().endswith((".md", ".txt", ".markdown"))
    exists = os.path.exists(os.path.expanduser(text))  # noqa: PTH110, PTH111 (Path's can raise)
    # A question in a script with no spaces is one word too.
    is_path = one_word and "/" in text and (text.startswith(_PATHS) or not _PROSE.search(text))
    return exists or (suffixed and len(text.split()) <= 3) or is_path


def ready(goal: Goal, home: Path, before: Goal | None = None) -> Goal:
    """Return the goal with absolute source paths, after checking that they exist.

    Settings that it does not set are inherited from the previous goal, `before`.
    """
    if before:
        unset = Goal.model_fields.keys() - goal.model_fields_set - set(Body._fields)
        goal = goal.model_copy(update={name: getattr(before, name) for name in unset})
    sources = [os.path.abspath(Path(each).expanduser()) for each in goal.sources]  # noqa: PTH100
    goal = goal.model_copy(update={"sources": sources})
    if len(goal.markdown) > MAX_CHARACTERS:
        raise InputError(
            f"The goal is over {MAX_CHARACTERS:,} characters, and it goes into every prompt. "
            "Move the long material into a source."
        )
    library_for(goal, home).check()
    return goal


def written_goal(ledger: Ledger, text: str) -> Goal:
    """Parse a goal typed for a run: never as a path, and omitted settings are unset."""
    return Goal(**dict(Goal.parse(text, base=working_directory(ledger))))


def working_directory(ledger: Ledger) -> Path:
    """Where a typed path starts from: the folder of the run's agent, or else this process's."""
    recipe = ledger.state.plan.setup.recipe
    return Path(recipe.directory) if recipe and recipe.directory else Path.cwd()
