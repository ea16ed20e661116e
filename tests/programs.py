"""`python ARGUMENTS` in a real process that has oncourse imported already.

A cold start spends seconds on imports. Use `subprocess` only where the interpreter's own start or
exit is the thing tested: what gets imported, the locale, a closed pipe, threads that are left.
"""

import os
import runpy
import signal
import sys
from contextlib import ExitStack
from multiprocessing.connection import Connection
from pathlib import Path
from subprocess import DEVNULL, PIPE, CompletedProcess

from tests.processes import PATIENCE, beside, start


class Program:
    """As much of `subprocess.Popen` as the tests use, with the same arguments.

    `arguments` are those after `python`: a script, `-m MODULE` or `-c CODE`, and then its own.
    """

    def __init__(
        self,
        arguments,
        *,
        env=None,
        cwd=".",
        stdin=DEVNULL,
        stdout=PIPE,
        stderr=PIPE,
        start_new_session=False,
    ):
        with ExitStack() as theirs:
            streams, readers = [], []
            for given in (stdin, stdout, stderr):
                descriptor, reader = _open(given)
                # A `Connection` is how multiprocessing passes a descriptor to a child.
                streams.append(theirs.enter_context(Connection(descriptor)))
                readers.append(reader)
            self._process = start(
                _run,
                [*map(str, arguments)],
                dict(os.environ if env is None else env),
                Path(cwd).absolute(),
                streams,
                start_new_session,
            )
        _, self.stdout, self.stderr = readers
        self.pid = self._process.pid

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for reader in filter(None, (self.stdout, self.stderr)):
            reader.close()
        self.wait()

    @property
    def returncode(self):
        return self._process.exitcode

    def poll(self):
        return self.returncode

    def wait(self, timeout=PATIENCE):
        self._process.join(timeout)
        assert self.returncode is not None, "it did not exit"
        return self.returncode

    def communicate(self):
        reads = [reader and beside(reader.read) for reader in (self.stdout, self.stderr)]
        out, err = (read and read.result() for read in reads)
        self.wait()
        return out, err

    def send_signal(self, number):
        if self.returncode is None:
            os.kill(self.pid, number)

    def terminate(self):
        self._process.terminate()

    def kill(self):
        self._process.kill()


def python(*arguments, cwd="."):
    """Run a program to its end, and return its exit status and the text that it printed."""
    with Program(arguments, cwd=cwd) as program:
        try:
            out, err = program.communicate()
        finally:
            program.kill()
    return CompletedProcess(arguments, program.returncode, out.decode(), err.decode())


def _open(stream):
    """A new descriptor for the child, and for a pipe the file that reads it."""
    if stream == PIPE:
        reader, writer = os.pipe()
        return writer, os.fdopen(reader, "rb")
    if stream == DEVNULL:
        return os.open(os.devnull, os.O_RDWR), None
    return os.dup(stream if isinstance(stream, int) else stream.fileno()), None


def _run(arguments, environment, cwd, streams, start_new_session):
    if start_new_session:
        os.setsid()
    _use_streams(streams)
    os.environ.clear()
    os.environ.update(environment)
    os.chdir(cwd)
    # In a shell's background, pytest would pass on to its children that it ignores Ctrl-C.
    signal.signal(signal.SIGINT, signal.default_int_handler)

    first, *rest = arguments
    if first == "-c":
        sys.argv = ["-c", *rest[1:]]
        exec(rest[0], {"__name__": "__main__"})
    elif first == "-m":
        sys.argv = rest
        sys.path.insert(0, str(cwd))
        runpy.run_module(rest[0], run_name="__main__", alter_sys=True)
    else:
        sys.argv = arguments
        sys.path.insert(0, str(Path(first).absolute().parent))
        runpy.run_path(first, run_name="__main__")


def _use_streams(streams):
    for number, stream in enumerate(streams):
        with stream:
            os.dup2(stream.fileno(), number)
    # New objects, since the old ones chose their buffering for other files.
    options = {"encoding": "utf-8", "closefd": False}
    sys.stdin = os.fdopen(0, **options)
    sys.stdout = os.fdopen(1, "w", **options)
    sys.stderr = os.fdopen(2, "w", buffering=1, errors="backslashreplace", **options)
