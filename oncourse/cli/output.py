"""Command output: results go to standard output, and everything else to standard error."""

import io
import json
import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from typing import Any, TextIO

from oncourse.records.errors import OncourseError

# Control characters but tab and newline, and the two that reverse the text after them.
_ACTIVE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202d\u202e]")


def prepare() -> None:
    """Make the standard streams escape characters that the locale cannot encode."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


def inert(text: str) -> str:
    """`text` with terminal control characters escaped, as in `\\x1b`."""
    return _ACTIVE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def say(text: str) -> None:
    """Print a result."""
    say_lines([text.rstrip("\r\n")])


def say_lines(lines: Iterable[str]) -> None:
    """Print a result line by line."""
    _result(f"{inert(text)}\n" for text in lines)


def columns(table: list[list[str]]) -> list[str]:
    """Rows of cells as lines, with each column as wide as its widest cell."""
    from rich.cells import cell_len, set_cell_size  # A Chinese character is two places wide.

    widths = [max(map(cell_len, column)) for column in zip(*table, strict=True)]
    return ["  ".join(map(set_cell_size, cells, widths)).rstrip() for cells in table]


def say_exactly(pieces: Iterable[str]) -> None:
    """Print a file's content: for a program, in UTF-8 and with nothing changed."""
    if isinstance(sys.stdout, io.TextIOWrapper) and not sys.stdout.isatty():
        sys.stdout.reconfigure(encoding="utf-8", errors="replace", newline="")
        _result(pieces)
    else:
        _result(map(inert, pieces))


def _result(pieces: Iterable[str]) -> None:
    try:
        _write(sys.stdout, pieces)
    except BrokenPipeError:
        return  # A reader such as `head` may close the pipe early.
    except OSError as error:
        raise OncourseError(f"Cannot write the output: {error}. Send it elsewhere.") from error


def say_json(value: Any) -> None:
    """Print a result as one line of JSON. It is all ASCII, so every locale carries it exactly."""
    from pydantic_core import to_jsonable_python

    text = json.dumps(to_jsonable_python(value, inf_nan_mode="null"))
    say(text.replace("\x7f", "\\u007f"))


def tell(text: str) -> None:
    """Print progress or an error. A run goes on even if nobody is left to read it."""
    with suppress(OSError):
        _write(sys.stderr, [f"{inert(text)}\n"])


def _write(stream: TextIO | None, pieces: Iterable[str]) -> None:
    if stream is None:
        return
    try:
        stream.writelines(pieces)
        stream.flush()
    except OSError:
        # Otherwise Python would fail on the same bytes again when it flushes at exit.
        with open(os.devnull, "w") as nowhere:  # noqa: PTH123
            os.dup2(nowhere.fileno(), stream.fileno())
        raise


@contextmanager
def results_only() -> Iterator[None]:
    """Send what the user's code prints, and the programs that it starts, to standard error."""
    if not (sys.stdout and sys.stderr):
        yield
        return
    kept = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        os.dup2(kept, 1)
        os.close(kept)
