"""Runs a reader in a process of its own, within limits of time and memory.

So a compressed file that unpacks without end cannot take the run down.
"""

import contextlib
import json
import re
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pkgutil import resolve_name
from signal import Signals
from typing import Any

from oncourse.readers.document import Document, UnreadableError

MAX_UNPACKED = 100_000_000
MAX_MEMORY = 2_000_000_000
MAX_SECONDS = 600
TOO_DEEP = "past the limit of nesting: hundreds of levels deep"
_TOO_LARGE = f"past the limit of {MAX_MEMORY // 10**9} GB of memory"
_CRASHES = {each for each in Signals if each.name in ("SIGABRT", "SIGILL", "SIGSEGV", "SIGTRAP")}


def read_isolated(reader: str, ending: str, data: bytes) -> Document:
    """What the function named `reader` makes of `data`, a file with that `ending`."""
    reply = call_isolated(f"{__name__}:read_here", [reader, ending], data, MAX_SECONDS)
    return Document(*(tuple(part) if isinstance(part, list) else part for part in reply))  # type: ignore[arg-type]


def call_isolated(work: str, arguments: Sequence[object], data: bytes, seconds: float) -> Any:
    """What the function named `work` returns for `arguments` and then `data`, as JSON has it."""
    command = [sys.executable, "-P", "-m", __name__, work]
    given = f"{json.dumps(arguments)}\n".encode() + data
    try:
        done = subprocess.run(
            command, input=given, capture_output=True, timeout=seconds, check=True
        )
    except subprocess.TimeoutExpired as error:
        raise UnreadableError(f"past the limit of {seconds} s to read; split it") from error
    except (subprocess.CalledProcessError, OSError) as error:
        # A native library ends its own process when it is refused memory.
        if isinstance(error, subprocess.CalledProcessError) and -error.returncode in _CRASHES:
            raise UnreadableError(f"corrupt, or {_TOO_LARGE}") from error
        raise UnreadableError("unreadable: its reader stopped", lasting=False) from error
    reply = json.loads(done.stdout)
    if isinstance(reply, str):
        raise UnreadableError(reply)
    return reply


@contextlib.contextmanager
def explaining_failures(ending: str) -> Iterator[None]:
    """Within this, whatever a parser raises is an `UnreadableError`."""
    try:
        yield
    except UnreadableError:
        raise
    except MemoryError as error:
        raise UnreadableError(_TOO_LARGE) from error
    except RecursionError as error:
        raise UnreadableError(TOO_DEEP) from error
    except Exception as error:  # Parsers raise anything on a damaged file, and may quote it.
        raise UnreadableError(f"corrupt, or not a {ending} file") from error


def read_here(reader: str, ending: str, data: bytes) -> Document:
    """`read_isolated` in this process, for a file whose size bounds the work."""
    read = resolve_name(reader)
    with explaining_failures(ending):
        document: Document = read(data)
    if len(document.text) > MAX_UNPACKED:
        raise UnreadableError(f"past the limit of {MAX_UNPACKED // 10**6} MB unpacked")
    # A font or an escape can give NUL or a lone surrogate, which databases refuse.
    text, title = (re.sub("[\0\ud800-\udfff]", "\ufffd", part) for part in document[:2])
    return document._replace(text=text, title=title)


def _reply_or_problem(work: str) -> object:
    try:
        return resolve_name(work)(*json.loads(sys.stdin.buffer.readline()), sys.stdin.buffer.read())
    except UnreadableError as error:
        return str(error)


if __name__ == "__main__":
    if sys.platform != "win32":
        import resource

        # macOS refuses this limit, and a lower one may already be set.
        with contextlib.suppress(ValueError):
            resource.setrlimit(resource.RLIMIT_AS, (MAX_MEMORY, MAX_MEMORY))
    json.dump(_reply_or_problem(sys.argv[1]), sys.stdout)
