"""Drives one run in a child process of the supervisor.

An agent's code may block, crash, or have the same module name as another's. In its own process none
of that affects the web page or another run, and edited code is loaded at the next resume.
"""

import asyncio
import multiprocessing
import os
import signal
import threading
import time
import traceback
from collections.abc import Callable, Coroutine
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing import resource_tracker
from multiprocessing.connection import Connection
from typing import Any

from oncourse.ledger.address import Address
from oncourse.records.clock import Clock
from oncourse.records.errors import OncourseError, RunBusyError, blame
from oncourse.records.setup import Recipe
from oncourse.system.blocking import run_sync
from oncourse.system.secrets import scrub

# How long a process gets to stop before it exits abruptly. The ledger is safe at any moment.
GRACE_SECONDS = 5.0


@dataclass(frozen=True)
class Question:
    """A follow-up for an ended run, whose answer is saved under `name`."""

    text: str
    name: str


@dataclass(frozen=True)
class Job:
    """What a run process does: resume `run` or, with a `parent`, create it as a fork of that.

    The fork may `rewrite` the report in that way, or `retry` what failed. With `slots`, work on the
    run as a worker does. With a `question`, only answer that.
    """

    home: Address
    clock: Clock
    run: str
    own_code: Recipe
    parent: str | None = None
    checkpoint: str | None = None
    goal: str | None = None
    slots: int = 0
    rewrite: str | None = None
    retry: bool = False
    question: Question | None = None


Drive = Callable[[Job], Coroutine[Any, Any, None]]


class RunProcess:
    """The supervisor's handle on a run process, which stops when the pipe between them closes."""

    def __init__(self, job: Job, drive: Drive, preload: list[str]) -> None:
        # Forked from a process that has loaded LangGraph once, and has no open file or thread.
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload([__name__, *preload])
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=_main, args=(drive, job, theirs))
        # Block SIGINT in the new processes until they can ignore it. Starting the resource
        # tracker would unblock it, so start that first.
        resource_tracker.ensure_running()
        before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
        try:
            self._process.start()
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, before)
            theirs.close()
        self.pid, self.began = self._process.pid, time.monotonic()
        self.error: str | None = None

    def is_over(self) -> bool:
        """Whether the process has finished. If it failed, `error` says why."""
        if not self._pipe.closed and self._pipe.poll():
            try:
                self.error = self._pipe.recv()
            except (EOFError, ConnectionError):
                self._process.join(GRACE_SECONDS)
                code = self._process.exitcode or 0
                how = f"signal {-code}" if code < 0 else f"exit status {code}"
                self.error = f"Its process died ({how})."
            self._pipe.close()
        return self._pipe.closed

    def ask_to_stop(self) -> None:
        self._pipe.close()

    def end(self, deadline: float) -> None:
        self._process.join(max(deadline - time.monotonic(), 0))
        self._process.kill()
        self._process.join()


def _main(drive: Drive, job: Job, pipe: Connection) -> None:
    message = None
    try:
        run_sync(_until_stopped(drive(job), pipe))
    except RunBusyError:
        pass  # Another process was quicker.
    except asyncio.CancelledError:
        # If the supervisor reads this, it did not send the signal, and must not restart at once.
        message = "Its process was told to stop (SIGTERM)."
    except (Exception, SystemExit) as error:
        message = scrub(blame(error))
        if not isinstance(error, OncourseError):
            tell(traceback.format_exc().rstrip())
    with suppress(OSError):
        pipe.send(message)


def tell(text: str) -> None:
    with suppress(OSError):
        os.write(2, f"{scrub(text)}\n".encode(errors="replace"))


async def _until_stopped(job: Coroutine[Any, Any, None], pipe: Connection) -> None:
    loop, work = asyncio.get_running_loop(), asyncio.create_task(job)

    def stop(*_: object) -> None:
        with suppress(RuntimeError):  # The loop has closed, and the work with it.
            loop.call_soon_threadsafe(work.cancel)

    def follow_server() -> None:
        pipe.poll(None)
        stop()
        time.sleep(GRACE_SECONDS)
        os._exit(1)

    # A terminal signals this process too. Ignore that, and let the supervisor decide.
    for each in (signal.SIGINT, signal.SIGHUP):
        signal.signal(each, lambda *_: None)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGINT})
    signal.signal(signal.SIGTERM, stop)
    threading.Thread(target=follow_server, daemon=True).start()
    await work
