"""Time that leaves out the process's suspensions: Ctrl-Z, a paused machine, a laptop's sleep."""

import asyncio
import os
import threading
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache

_BEAT_SECONDS = 0.25
# A longer gap between two beats is a suspension.
_GAP_SECONDS = 2.0


class _Heartbeat:
    """No system call reports a suspension, so a thread looks for gaps in its own running."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._last, self._last_cpu = time.monotonic(), time.process_time()
        self._last_date = time.time()
        self._suspended = 0.0
        self.suspensions = 0
        threading.Thread(target=self._run, name="oncourse-awake", daemon=True).start()

    def beat(self) -> float:
        with self._lock:
            now, cpu, date = time.monotonic(), time.process_time(), time.time()
            # Code that holds the interpreter's lock also leaves a gap, but uses the processor.
            gap = (now - self._last) - (cpu - self._last_cpu)
            if gap > _GAP_SECONDS:
                self._suspended += gap
            # In a laptop's sleep the monotonic clock may stand still, and only the date moves on.
            if max(gap, (date - self._last_date) - (now - self._last)) > _GAP_SECONDS:
                self.suspensions += 1
            self._last, self._last_cpu, self._last_date = now, cpu, date
            return now - self._suspended

    def _run(self) -> None:
        never = threading.Event()
        while not never.wait(_BEAT_SECONDS):
            self.beat()


@cache
def _heartbeat(_pid: int) -> _Heartbeat:
    return _Heartbeat()


_starting = threading.Lock()


def _own_heartbeat() -> _Heartbeat:
    with _starting:
        return _heartbeat(os.getpid())


def awake_seconds() -> float:
    """Like `time.monotonic`, but it stands still while this process is suspended."""
    return _own_heartbeat().beat()


def suspensions() -> int:
    """A count that rises each time this process has been suspended."""
    heartbeat = _own_heartbeat()
    heartbeat.beat()
    return heartbeat.suspensions


@asynccontextmanager
async def awake_timeout(seconds: float) -> AsyncIterator[asyncio.Timeout]:
    """Like `asyncio.timeout`, in `awake_seconds`."""
    loop, ends = asyncio.get_running_loop(), awake_seconds() + seconds
    timer: asyncio.TimerHandle

    def look() -> None:
        nonlocal timer
        if (left := ends - awake_seconds()) > 0:
            timer = loop.call_later(left, look)
        else:
            deadline.reschedule(loop.time())

    async with asyncio.timeout(None) as deadline:
        timer = loop.call_later(seconds, look)
        try:
            yield deadline
        finally:
            timer.cancel()
