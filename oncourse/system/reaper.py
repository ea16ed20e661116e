"""A program that runs one command, and kills it with its children when its own parent is gone.

A process that is killed with -9 can clean up nothing, so this second one does. It is run by its
path, and imports nothing of oncourse, to start quickly.
"""

import ctypes
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress

_PR_SET_CHILD_SUBREAPER = 36
_POLL_SECONDS = 0.02
_GRACE_SECONDS = 2.0
_CANNOT_RUN = 127


def supervise(parent: int, locks: list[int], spare: bool, cwd: str, argv: list[str]) -> int:
    """Run the command and return its exit status.

    With `spare`, its background processes are left running if it exits by itself.
    """
    stops: list[int] = []
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda number, _: stops.append(number))
    if sys.platform == "linux":
        # Orphans become its children, so that one in a session of its own is still found.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    try:
        command = subprocess.Popen(argv, cwd=cwd, start_new_session=True, pass_fds=locks)
    except OSError as error:
        print(f"Cannot run {argv[0]}: {error}", file=sys.stderr)
        return _CANNOT_RUN
    ended: dict[int, int] = {}
    while command.pid not in ended and not stops and os.getppid() == parent:
        time.sleep(_POLL_SECONDS)
        ended = _reap()
    if not (spare and command.pid in ended):
        _kill(command.pid)
    status = ended.get(command.pid, -signal.SIGTERM)
    return status if status >= 0 else 128 - status


def _reap() -> dict[int, int]:
    ended: dict[int, int] = {}
    with suppress(ChildProcessError):
        while (child := os.waitpid(-1, os.WNOHANG))[0]:
            ended[child[0]] = os.waitstatus_to_exitcode(child[1])
    return ended


def _kill(group: int) -> None:
    import psutil

    started = time.monotonic()
    asked: set[psutil.Process] = set()
    while (waited := time.monotonic() - started) < 2 * _GRACE_SECONDS:
        _reap()
        # Include those already signalled: with no subreaper, they leave the tree as it dies.
        alive = {*psutil.Process().children(recursive=True), *(p for p in asked if p.is_running())}
        if not alive:
            break
        for process in alive if waited > _GRACE_SECONDS else alive - asked:
            with suppress(psutil.Error):
                process.send_signal(signal.SIGKILL if waited > _GRACE_SECONDS else signal.SIGTERM)
        asked |= alive
        time.sleep(_POLL_SECONDS)
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(group, signal.SIGKILL)


if __name__ == "__main__":
    _, pid, held, mode, folder, *words = sys.argv
    sys.exit(supervise(int(pid), [*map(int, held.split())], mode == "spare", folder, words))
