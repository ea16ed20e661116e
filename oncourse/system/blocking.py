"""Runs the async implementation from the sync API."""

import asyncio
from collections.abc import Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context
from typing import Any, TypeVar

from oncourse.system.threads import DaemonThreadPool, running_loop

T = TypeVar("T")


def run_sync(work: Coroutine[Any, Any, T]) -> T:
    """Run `work` to its end. Ctrl-C cancels it, and is raised once it has stopped."""
    if not running_loop():
        return _run(work)
    # In a notebook this thread's loop is taken, so the run gets a thread of its own.
    started: Future[asyncio.Task[T]] = Future()

    async def beside() -> T:
        started.set_result(task := asyncio.create_task(work))
        return await task

    with ThreadPoolExecutor(1) as pool:
        try:
            return pool.submit(copy_context().run, _run, beside()).result()
        except KeyboardInterrupt:
            task = started.result()
            with suppress(RuntimeError):  # Its loop has already closed.
                task.get_loop().call_soon_threadsafe(task.cancel)
            raise


def _run(work: Coroutine[Any, Any, T]) -> T:
    with asyncio.Runner() as runner:
        # LangGraph runs a user's sync nodes and tools here, and the usual pool waits for hung ones.
        runner.get_loop().set_default_executor(DaemonThreadPool())
        return runner.run(work)
