"""The supervisor: starts a process for each run that can continue and that has none."""

import os
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any

from oncourse.ledger.lease import this_process
from oncourse.ledger.ledger import Ledger
from oncourse.records.errors import InputError, OncourseError, blame
from oncourse.records.setup import Recipe
from oncourse.runtime.goal_file import GoalFile
from oncourse.runtime.home import Home
from oncourse.runtime.pause_watch import can_be_served, open_pauses
from oncourse.runtime.run_cache import RunCache
from oncourse.runtime.run_process import GRACE_SECONDS, Job, Question, RunProcess
from oncourse.runtime.scheduled_runs import start_due
from oncourse.text.bounded import when

# Seconds before the next try of a run whose process failed once, twice, and so on.
_BACKOFF = (5, 30, 120, 600, 3_600)
# If a process ran this long before it failed, the backoff starts again.
_HEALTHY_SECONDS = 600


@dataclass(frozen=True)
class Trouble:
    """Why a run could not go on at ledger `position`, and when it is tried again."""

    message: str
    retry: datetime
    failures: int
    position: int


@dataclass(frozen=True)
class _Idle:
    """A run has nothing to do until `wakes`, or until its ledger or `goal.md` is written."""

    head: int
    goal_file: tuple[int, int] | None
    wakes: datetime | None


def _stamp(path: str) -> tuple[int, int] | None:
    try:
        stat = os.stat(path)  # noqa: PTH116  # For every run at every tick, and Path is slow.
    except OSError:
        return None
    # File times are coarse, so a file that was just written may change and keep its stamp.
    return stat.st_ctime_ns, time.monotonic_ns() if time.time() - stat.st_ctime < 2 else 0


class Supervisor:
    """Starts and watches run processes.

    `own_code` names the agent for runs with no stored recipe. `tell` gets each log line.

    With `slots` it acts for a worker, and takes up to that many of each run's queued attempts.
    """

    def __init__(
        self,
        home: Home,
        own_code: Recipe,
        max_runs: int,
        tell: Callable[[str], None],
        slots: int,
        start: Callable[[Job], RunProcess],
        describe: Callable[[Ledger], str],
    ) -> None:
        self._slots, self._start, self._describe = slots, start, describe
        self.cache = RunCache(home)
        self.processes: dict[str, RunProcess] = {}
        self.troubles: dict[str, Trouble] = {}
        self.schedule_error: str | None = None
        self._home, self.own_code, self._max_runs, self._tell = home, own_code, max_runs, tell
        self._goal_files: dict[str, GoalFile] = {}
        self._idle: dict[str, _Idle] = {}
        self._unreadable: set[str] = set()
        self._lock = threading.Lock()
        self._stopped = False
        self.cache.on_deleted.append(self._forget)

    @property
    def is_full(self) -> bool:
        return len(self.processes) >= self._max_runs

    def tick(self) -> None:
        """Check every schedule, process and run once."""
        with self._lock:
            self._start_scheduled()
            self.cache.look()
            for run in [run for run, process in self.processes.items() if process.is_over()]:
                self._on_exit(run, self.processes.pop(run))
            for run in self._goal_files.keys() & self.cache.endings.keys():
                self._forget(run)
            for run in self.cache.unended():
                if run in self.processes or (run in self._unreadable and self._in_backoff(run, 0)):
                    continue
                try:
                    self._start_if_due(run)
                    self._unreadable.discard(run)
                except Exception as error:  # One run's damaged files must not stop the others.
                    self._unreadable.add(run)
                    self._failed(run, blame(error))

    def _forget(self, run: str) -> None:
        for each in (self._goal_files, self._idle, self.troubles):
            each.pop(run, None)

    def _start_scheduled(self) -> None:
        try:
            for run in start_due(self._home):
                self._tell(f"{run}: started by its schedule")
            self.schedule_error = None
        except OncourseError as error:
            if str(error) != self.schedule_error:
                self._tell(f"A scheduled run cannot start. {error}")
            self.schedule_error = str(error)

    def _start_if_due(self, run: str) -> None:
        head, stamp = self.cache.heads[run], _stamp(f"{self._home.path}/runs/{run}/goal.md")
        idle = self._idle.get(run)
        unchanged = idle and (idle.head, idle.goal_file) == (head, stamp)
        if idle and unchanged and not (idle.wakes and idle.wakes <= self._home.clock.now()):
            return
        ledger = self.cache.ledger(run)
        file = self._goal_files.setdefault(run, GoalFile(ledger))
        edited = file.is_edited() and not file.problem()
        if not (edited or can_be_served(ledger)):
            timers = (pause.until for pause in open_pauses(ledger) if pause.until)
            self._idle[run] = _Idle(head, stamp, min(timers, default=None))
            return
        driven = ledger.store.lease(run).holder() is not None
        # A planner on another machine cannot see this one's file.
        if edited and (ledger.store.shared or not driven):
            file.sync()
        if not self._has_room(ledger, driven):
            return
        # Check again, since the last lease holder may have just finished the work.
        if can_be_served(ledger) and not self._in_backoff(run, ledger.state.last_input):
            self.processes[run] = self._start(self._job(run))
            self._tell(f"{run}: going on")

    def _has_room(self, ledger: Ledger, driven: bool) -> bool:
        """Whether the run needs a process here, and may have one."""
        if not self._slots:
            return not (driven or self.is_full)
        if driven:
            from oncourse.runtime.queues import Queue

            return not self.is_full and bool(Queue(ledger, "attempt").waiting())
        # Helping with runs that others plan must not leave this one with no planner at all.
        planned = (
            ledger.store.lease(run).holder() in (None, this_process(process.pid))
            for run, process in self.processes.items()
        )
        return sum(planned) < self._max_runs

    def _job(self, run: str) -> Job:
        return Job(self._home.address, self._home.clock, run, self.own_code, slots=self._slots)

    def _in_backoff(self, run: str, news: int) -> bool:
        """Whether the run is in backoff. Input after the failure, at position `news`, ends that.

        Another server's retry does not count as input.
        """
        trouble = self.troubles.get(run)
        return bool(trouble and trouble.position >= news and self._home.clock.now() < trouble.retry)

    def _on_exit(self, run: str, process: RunProcess) -> None:
        self.cache.look()
        if run not in self.cache.heads:
            return  # A fork that was refused. Whoever asked for it is told why.
        if not process.error or time.monotonic() - process.began > _HEALTHY_SECONDS:
            self.troubles.pop(run, None)
        try:
            if process.error:
                self._failed(run, process.error)
            else:
                self._tell(f"{run}: {self._describe(self.cache.ledger(run))}")
        except OncourseError as error:
            self._failed(run, str(error))

    def _failed(self, run: str, message: str) -> None:
        self.cache.look()
        if (head := self.cache.heads.get(run, -1)) == -1:
            return  # It has been deleted.
        failures = before.failures if (before := self.troubles.get(run)) else 0
        delay = _BACKOFF[min(failures, len(_BACKOFF) - 1)]
        retry = self._home.clock.now() + timedelta(seconds=delay)
        self.troubles[run] = Trouble(message, retry, failures + 1, head)
        self._tell(f"{run}: cannot go on; next try at {when(retry)}. {message}")

    def try_again(self, run: str) -> None:
        """Clear a run's backoff, because the user has fixed the cause."""
        with self._lock:
            self.troubles.pop(run, None)

    def ask(self, run: str, question: Question) -> None:
        """Have a process answer a question about an ended run, and wait for it."""
        with self._lock:
            process = self._start(replace(self._job(run), question=question))
        while not process.is_over():
            if self._stopped:
                process.ask_to_stop()
                raise InputError("The server stopped before the question was answered.")
            time.sleep(0.05)
        if process.error:
            raise InputError(process.error)

    def fork(self, parent: str, run: str, **how: Any) -> None:
        """Fork a run, and return once the new run exists. It then continues like any other.

        `how` has fields of `Job`.
        """
        with self._lock:
            if self._stopped or run in self.processes or run in self.cache.heads:
                raise InputError(f"The id {run!r} is in use. Pick another.")
            job = replace(self._job(run), parent=parent, **how)
            process = self.processes[run] = self._start(job)
        while True:
            over = self._stopped or self.processes.get(run) is not process
            self.cache.look()
            if run in self.cache.heads:
                return self._tell(f"{run}: forked from {parent}")
            if over:
                raise InputError(process.error or "The fork was stopped before it was made.")
            time.sleep(0.05)

    def stop(self) -> None:
        """Stop every run process. The runs are left interrupted, for the next supervisor."""
        with self._lock:
            self._stopped = True
            for process in self.processes.values():
                process.ask_to_stop()
            deadline = time.monotonic() + GRACE_SECONDS
            for process in self.processes.values():
                process.end(deadline)
