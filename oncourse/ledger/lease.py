"""A run's lease as an OS file lock, which is released as soon as its process dies."""

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from oncourse.ledger.database import storing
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
    return FileLease(home / ".serve", "")


class FileLease:
    """The right to drive one run."""

    def __init__(self, folder: Path, run_id: str) -> None:
        self._folder, self._run_id = folder, run_id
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
    def held(self) -> Iterator[None]:
        """Hold it, or raise an error that names who does."""
        try:
            with storing(self._folder), self._probe_lock:
                if holder := self._take():
                    raise busy(self._run_id, holder)
                (self._folder / "holder").write_text(this_process())
            yield
        finally:
            self._lock.release()

    def _take(self) -> str | None:
        try:
            self._lock.acquire(blocking=False)
        except Timeout:
            # The name is empty if its holder met a full disk.
            return (self._folder / "holder").read_text() or "another process"
        return None
