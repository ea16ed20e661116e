"""Drives a run once. If it may be killed, that is in a child process, by a real SIGKILL."""

import faulthandler
import gc
import os
import signal
import sqlite3
import threading
import traceback
from collections.abc import Callable
from functools import partial
from typing import Any
from unittest.mock import patch

from evals.faults.cases import KILLS
from evals.faults.outside import Outside

_HANG_SECONDS = 120


class _Hung(KeyboardInterrupt):
    """Stops a run from outside. An ordinary exception would only fail one of its calls."""


def drive(outside: Outside, work: Callable[[], Any]) -> bool:
    """Do the work, and return whether it came to its end. Whatever it raises is a problem."""
    if not any(fault.kind in KILLS for fault in outside.faults):
        _guarded(outside, work)
        return True
    gc.collect()  # A child must not close a connection that this process has dropped.
    if not (pid := os.fork()):
        try:
            with patch("sqlite3.connect", partial(sqlite3.connect, factory=_mortal(outside))):
                _guarded(outside, work)
            outside.save()
            os._exit(0)
        finally:
            os._exit(1)
    status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    assert status in (0, -signal.SIGKILL), f"the child exited with {status}"
    outside.load()
    return status == 0


def _guarded(outside: Outside, work: Callable[[], Any]) -> None:
    def hung(*_: Any) -> None:
        faulthandler.dump_traceback()
        outside.problems.append(f"stuck: the run hung for {_HANG_SECONDS} s")
        raise _Hung

    before = set(threading.enumerate())
    handler = signal.signal(signal.SIGALRM, hung)
    # It repeats, since Python drops an exception that is raised in the midst of a finalizer.
    timer = signal.setitimer(signal.ITIMER_REAL, _HANG_SECONDS, 10)
    try:
        work()
        # A person looks at the world only once the calls that were left behind are over.
        while left := [t for t in set(threading.enumerate()) - before if t.name.endswith("(work)")]:
            # One that is listed may not have started yet, and is met on the next pass.
            for thread in filter(threading.Thread.is_alive, left):
                thread.join()
    except _Hung:
        pass
    except KeyboardInterrupt:
        raise
    except BaseException:
        outside.problems.append(f"exception escaped: {traceback.format_exc()}")
    finally:
        signal.signal(signal.SIGALRM, handler)
        signal.setitimer(signal.ITIMER_REAL, *timer)


def _mortal(outside: Outside) -> type[sqlite3.Connection]:
    class MortalConnection(sqlite3.Connection):
        """Each commit that changed something, in any SQLite file, is a chance for a kill."""

        changes = 0

        def commit(self) -> None:
            super().commit()
            if self.total_changes != self.changes:
                self.changes = self.total_changes
                outside.maybe_die("kill after a write")

        def execute(self, query: str, *values: Any) -> Any:
            return self.commit() if query == "COMMIT" else super().execute(query, *values)

    return MortalConnection
