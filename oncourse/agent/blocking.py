"""The sync API's way into the one execution path, which is async."""

import asyncio
from collections.abc import Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context
from typing import Any, TypeVar

T = TypeVar("T")


def finish(work: Coroutine[Any, Any, T]) -> T:
    """Run `work` to its end. Ctrl-C cancels it, and is raised once it has stopped."""
    if not _loop_is_running():
        return asyncio.run(work)
    # In a notebook this thread's loop is taken, so the run gets a thread of its own.
    started: Future[asyncio.Task[T]] = Future()

    async def beside() -> T:
        started.set_result(task := asyncio.create_task(work))
        return await task

    with ThreadPoolExecutor(1) as pool:
        try:
            return pool.submit(copy_context().run, lambda: asyncio.run(beside())).result()
        except KeyboardInterrupt:
            task = started.result()
            with suppress(RuntimeError):  # Its loop has already closed.
                task.get_loop().call_soon_threadsafe(task.cancel)
            raise


def _loop_is_running() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True
