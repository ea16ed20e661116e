"""The errors that oncourse raises on purpose. Each message is one line that names the fix."""


class OncourseError(Exception):
    """Something stopped oncourse. The message says what, and what to do next."""


class InputError(OncourseError, ValueError):
    """A goal, an argument or an answer cannot be used as given."""


class RunBusyError(OncourseError):
    """Another process holds the run's lease."""


class StorageError(OncourseError):
    """The home cannot be read or written."""


class ToolError(OncourseError):
    """A tool call failed."""


class ActionRefusedError(ToolError):
    """An effect did not run, because the gate or a person refused it."""


def describe(error: BaseException, limit: int = 2_000) -> str:
    """An exception as one line, for the ledger."""
    text = " ".join(str(error).split())[:limit]
    return f"{type(error).__name__}: {text}" if text else type(error).__name__
