"""Waits for the server, and meanwhile times a fixed piece of work to see how fast the host is.

On a shared host the same work can take twice the CPU from one minute to the next.
"""

import json
import time
from collections.abc import Callable
from statistics import mean
from typing import TypeVar

from evals.month.served import LOG

T = TypeVar("T")

_PATIENCE = 120
_ROWS = [{"id": n, "text": f"row {n}", "parts": [n, str(n)]} for n in range(1_000)]


class Waiter:
    def __init__(self) -> None:
        self._timings: list[float] = []

    def until(self, condition: Callable[[], T]) -> T:
        """The first true value of `condition()`."""
        deadline = time.monotonic() + _PATIENCE
        while not (value := condition()):
            if time.monotonic() > deadline:
                said = LOG.read_text()[-2_000:]
                raise RuntimeError(f"The run is stuck. The server said:\n{said}")
            began = time.thread_time()
            sorted(json.loads(json.dumps(_ROWS)), key=repr)
            self._timings.append(time.thread_time() - began)
            time.sleep(0.1)
        return value

    def reference(self) -> float:
        """The mean CPU seconds of the fixed work, since this was last asked."""
        timings, self._timings = self._timings, []
        return mean(timings)
