"""Real processes and threads for tests, and a diary that outlives a kill.

Each process is forked from one warm server, never from pytest, whose open SQLite files a child
must not inherit. Its function must be at the top level of a module.
"""

import json
import multiprocessing
import os
import signal
import threading
import time
from concurrent.futures import Future

PATIENCE = 120

_server = multiprocessing.get_context("forkserver")
_server.set_forkserver_preload(["pytest", "tests.warm"])


def start(function, *arguments):
    process = _server.Process(target=_call, args=(function, arguments), daemon=True)
    process.start()
    return process


def _call(function, arguments):
    # It is a daemon only so that it ends with pytest. A daemon may start no process of its own.
    multiprocessing.current_process().daemon = False
    function(*arguments)


def exit_of(process):
    process.join(PATIENCE)
    status = process.exitcode
    process.kill()
    return status


def crash(function, *arguments):
    """Run a function that is to reach `die` in another process."""
    assert exit_of(start(function, *arguments)) == -signal.SIGKILL


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def beside(function, *arguments, **named):
    """Call it in a thread, and return its future."""
    future = Future()

    def work():
        try:
            future.set_result(function(*arguments, **named))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    return future


def until(condition):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never came true"
        time.sleep(0.01)
    return value


class Diary:
    """What happened outside oncourse, in a file beside the home."""

    def __init__(self, home, name="diary"):
        self._path = home.parent / f"{name}.jsonl"

    def note(self, value):
        with self._path.open("ab", buffering=0) as file:
            file.write(json.dumps(value).encode() + b"\n")

    def read(self):
        lines = self._path.read_text().splitlines() if self._path.exists() else []
        return [json.loads(line) for line in lines]
