"""The errors that oncourse raises on purpose. Each message is one line that names the fix."""

import re
import sysconfig
import traceback
from pathlib import Path

# The boilerplate in pydantic's errors, and the validator files to skip in a traceback.
_BOILERPLATE = re.compile(r" \[type=\w+, input_value=.*\]\n +For further information visit \S+")
_VALIDATORS = re.compile(r"[/\\](pydantic|oncourse[/\\]records)[/\\]\w+\.py$")
_INSTALLED = re.compile(r"[/\\](site|dist)-packages[/\\]")
_PACKAGE = Path(__file__).parent.parent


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
    """Describe an error in code that oncourse called, with the user's own line that met it."""
    stack = traceback.extract_tb(error.__traceback__)
    frames = [frame for frame in stack if not _VALIDATORS.search(frame.filename)]
    if isinstance(error, OncourseError) or not frames:
        return str(error)
    frame = max(reversed(frames), key=_nearness)
    return f"{describe(error)} (at {Path(frame.filename).name}:{frame.lineno})"


def traceback_of(error: BaseException) -> str:
    """An error's traceback, from where oncourse called other code. Its own errors may need none."""
    shown = traceback.TracebackException.from_exception(error)
    first = next((n for n, frame in enumerate(shown.stack) if _nearness(frame)), None)
    if first is None and isinstance(error, OncourseError):
        return ""
    shown.stack = traceback.StackSummary.from_list(shown.stack[first:])
    return "".join(shown.format())


def _nearness(frame: traceback.FrameSummary) -> int:
    """2 for a user's own code, 1 for an installed package, and 0 for Python's or oncourse's."""
    path = Path(frame.filename)
    if path.is_relative_to(_PACKAGE) or frame.filename.startswith("<frozen "):
        return 0
    if _INSTALLED.search(frame.filename):
        return 1
    return 0 if path.is_relative_to(sysconfig.get_path("stdlib")) else 2
