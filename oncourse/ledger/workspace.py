"""The paths in a run's workspace, so that no accepted file takes the place of another."""

import re
from collections.abc import Mapping, MutableMapping
from itertools import count
from pathlib import PurePosixPath

from oncourse.records.result import Result

# What a folder has in place of a stored file's hash.
_FOLDER = ""


def occupy(taken: MutableMapping[str, str], path: str, stored: str) -> None:
    """Note a file and its folders, in lower case, since many file systems ignore case."""
    taken[path.casefold()] = stored
    for folder in _folders(path):
        taken[folder] = _FOLDER


def placed(
    result: Result,
    subgoal: str,
    handed: Mapping[str, tuple[str, str]],
    taken: MutableMapping[str, str],
) -> Result:
    """The result, with a free path for each file. They are added to `taken`.

    A file replaces only the one that its subgoal was `handed`, given by name as a path and a hash,
    and only if no other has replaced that since.
    """
    moved = {}
    for name, stored in result.files.items():
        path, replaces = handed.get(name, (name, stored))
        if taken.get(path.casefold()) not in (stored, replaces):
            path = _free_path(name, subgoal, taken)
        occupy(taken, path, stored)
        if path != name:
            moved[name] = path
    return result.model_copy(update={"moved": moved})


def _free_path(name: str, subgoal: str, taken: Mapping[str, str]) -> str:
    folder = re.sub(r"[^\w-]+", "-", subgoal)[:40].strip("-") or "subgoal"
    path, numbers = name, count(1)
    while path.casefold() in taken or any(taken.get(each) for each in _folders(path)):
        number = next(numbers)
        path = f"{folder}/{name}" if number == 1 else f"{folder}.{number}/{name}"
    return path


def _folders(path: str) -> list[str]:
    return [str(parent) for parent in PurePosixPath(path.casefold()).parents[:-1]]
