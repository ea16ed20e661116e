"""Runs a user's command, and kills it when the work that started it stops."""

import asyncio
import os
import sys
import tempfile
from collections.abc import AsyncIterator, Awaitable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import IO, TypeVar

from oncourse.system.secrets import scrub

T = TypeVar("T")

OUTPUT_KEPT = 4_000
_LONGEST_KEY = 10_000
_LOCK_POLL_SECONDS = 0.02
_REAPER = Path(__file__).with_name("reaper.py")
# Set inside a git hook. They would point git, in any folder, at the hook's repository.
_GIT_PLACES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX")

_LOCKS: ContextVar[tuple[tuple[Path, int], ...]] = ContextVar("locks", default=())


async def run_shell(command: str, *, stdin: str, env: Mapping[str, str]) -> tuple[int, str]:
    """`run_command` for a line of shell, which may leave a job in the background on purpose."""
    return await run_command(in_shell(command), Path(), stdin=stdin, env=env, spare=True)


def in_shell(command: str) -> list[str]:
    return ["/bin/sh", "-c", command]


async def run_command(
    argv: Sequence[str],
    cwd: Path,
    *,
    stdin: str = "",
    env: Mapping[str, str] | None = None,
    spare: bool = False,
    kept: int = OUTPUT_KEPT,
) -> tuple[int, str]:
    """Run a command, and return its exit status and the last `kept` characters of its output.

    It is killed with its children if this is cancelled or this process dies. What it leaves running
    when it ends is killed too, unless `spare`.
    """
    locks = held_locks()
    orders = [str(os.getpid()), " ".join(map(str, locks)), "spare" if spare else "kill", str(cwd)]
    # Files, not pipes: a child left in the background would hold a pipe open.
    with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as output:
        given.write(stdin.encode(errors="replace"))
        given.seek(0)
        reaper = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", str(_REAPER), *orders, *argv),
            env={**environment(), "PWD": str(cwd.absolute()), **(env or {})},
            stdin=given,
            stdout=output,
            stderr=output,
            start_new_session=True,
            pass_fds=locks,
        )
        try:
            return await reaper.wait(), _tail(output, kept)
        except asyncio.CancelledError:
            with suppress(ProcessLookupError):
                reaper.terminate()
            await uncancellable(reaper.wait())
            raise


def environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name not in _GIT_PLACES}


def _tail(output: IO[bytes], kept: int) -> str:
    # Scrubbed before it is cut, or the cut could leave half a key.
    output.seek(max(output.seek(0, os.SEEK_END) - 4 * kept - _LONGEST_KEY, 0))
    return scrub(output.read().decode(errors="replace"))[-kept:]


async def uncancellable(work: Awaitable[T]) -> T:
    """Finish work that must not be left half done. A cancellation is raised afterwards."""
    task = asyncio.ensure_future(work)
    cancelled: asyncio.CancelledError | None = None
    while not task.done():
        try:
            await asyncio.wait([task])
        except asyncio.CancelledError as error:
            cancelled = error
    if cancelled:
        raise cancelled from (None if task.cancelled() else task.exception())
    return task.result()


@asynccontextmanager
async def file_lock(path: Path) -> AsyncIterator[None]:
    """Hold an OS lock on a folder or a file.

    Processes started meanwhile inherit it, so after a crash it is free only once they are gone.
    """
    import fcntl  # Imported here, so that the package loads on platforms without it.

    if path in dict(_LOCKS.get()):
        yield
        return
    lock = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR | os.O_CREAT, 0o666)
    token = _LOCKS.set((*_LOCKS.get(), (path, lock)))
    try:
        while True:
            with suppress(BlockingIOError):
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            await asyncio.sleep(_LOCK_POLL_SECONDS)
        yield
    finally:
        fcntl.flock(lock, fcntl.LOCK_UN)
        os.close(lock)
        _LOCKS.reset(token)


def held_locks() -> list[int]:
    """The file descriptors that a child process must inherit."""
    return [lock for _, lock in _LOCKS.get()]
