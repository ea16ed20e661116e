"""The errors that oncourse raises on purpose. Each message is one line that names the fix."""

import re
import traceback
from pathlib import Path

# The boilerplate in pydantic's errors, and the validator files to skip in a traceback.
_BOILERPLATE = re.compile(r" \[type=\w+, input_value=.*\]\n +For further information visit \S+")
_VALIDATORS = re.compile(r"[/\\](pydantic|oncourse[/\\]records)[/\\]\w+\.py$")


class OncourseError(Exception):
    """The base of oncourse's errors. The message says what happened, and what to do next."""


class InputError(OncourseError, ValueError):
    """A goal, an argument or an answer cannot be used as given. It is a `ValueError` too."""


class RunBusyError(OncourseError):
    """Another process holds the run's lease."""


class StorageError(OncourseError):
    """The home cannot be read or written."""


class ToolError(OncourseError):
    """A tool call failed."""


class ActionRefusedError(ToolError):
    """A `ToolError`: an effect did not run, because the gate or a person refused it."""


def describe(error: BaseException, limit: int = 2_000) -> str:
    """An exception as one line, for the ledger."""
    text = " ".join(_BOILERPLATE.sub(".", str(error)).split())[:limit]
    return f"{type(error).__name__}: {text}" if text else type(error).__name__


def blame(error: BaseException) -> str:
    """Describe an error in code that oncourse called, with its line, since no traceback shows."""
    stack = traceback.extract_tb(error.__traceback__)
    frames = [frame for frame in stack if not _VALIDATORS.search(frame.filename)]
    if isinstance(error, OncourseError) or not frames:
        return str(error)
    return f"{describe(error)} (at {Path(frames[-1].filename).name}:{frames[-1].lineno})"
