"""A run's lease as an OS file lock, which is released as soon as its process dies."""

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from oncourse.ledger.database import LeaseLostError, storing
from oncourse.records.errors import RunBusyError


def this_process(pid: int | None = None) -> str:
    return f"process {pid or os.getpid()} on {socket.gethostname()}"


def busy(run_id: str, holder: str, more: str = "") -> RunBusyError:
    return RunBusyError(
        f"Run {run_id} is being driven by {holder}. Watch it with "
        f"`oncourse status {run_id}`, or stop that process first.{more}"
    )


def server_lease(home: Path) -> "FileLease":
    """The lease that `oncourse serve` holds on a home, so that other commands can detect it."""
    return FileLease(home / ".serve", "", FileFences())


class FileFences:
    """The lock files that this process holds. Once one is deleted, another process can hold it."""

    def __init__(self) -> None:
        self._numbers = count(1)
        self._files: dict[int, tuple[Path, tuple[int, int] | None]] = {}

    @contextmanager
    def watching(self, path: Path) -> Iterator[int]:
        """A fence for a locked file. Unless it is lost, a late receipt may follow its release."""
        fence = next(self._numbers)
        self._files[fence] = path, (locked := _identity(path))
        try:
            yield fence
        finally:
            if _identity(path) == locked:
                del self._files[fence]
            else:
                self._files[fence] = path, None  # Once closed, its inode may be used again.

    def check(self, fence: int) -> None:
        if not (held := self._files.get(fence)):
            return
        path, locked = held
        if locked is None or _identity(path) != locked:
            raise LeaseLostError(
                f"{path} was deleted while this process held it, so it has stopped: another may "
                "be driving the run. Nothing is lost; `oncourse status` shows where the run stands."
            )


def _identity(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino


class FileLease:
    """The right to drive one run."""

    def __init__(self, folder: Path, run_id: str, fences: FileFences) -> None:
        self._folder, self._run_id, self._fences = folder, run_id, fences
        self._lock = FileLock(folder / "lease.lock", thread_local=False)
        # Checking takes the lease briefly. This lock keeps others from seeing that as a holder.
        self._probe_lock = FileLock(folder / "turn.lock")

    def holder(self) -> str | None:
        """Who holds it, if anyone."""
        if not (self._folder / "holder").exists():
            return None
        with storing(self._folder), self._probe_lock:
            holder = self._take()
            if holder is None:
                self._lock.release()
            return holder

    @contextmanager
    def held(self) -> Iterator[int]:
        """Hold it and yield its fence, or raise an error that names who does."""
        try:
            with storing(self._folder), self._probe_lock:
                if holder := self._take():
                    raise busy(self._run_id, holder)
                (self._folder / "holder").write_text(this_process())
            with self._fences.watching(Path(self._lock.lock_file)) as fence:
                yield fence
        finally:
            self._lock.release()

    def _take(self) -> str | None:
        try:
            self._lock.acquire(blocking=False)
        except Timeout:
            # The name is empty if its holder met a full disk.
            return (self._folder / "holder").read_text() or "another process"
        return None
