"""Runs the async implementation from the sync API."""

import asyncio
from collections.abc import Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context
from typing import Any, TypeVar

from oncourse.system.threads import DaemonThreadPool, in_thread, running_loop

T = TypeVar("T")


def run_sync(work: Coroutine[Any, Any, T]) -> T:
    """Run `work` to its end. Ctrl-C cancels it, and is raised once it has stopped."""
    if not running_loop():
        return _run(work)
    # In a notebook this thread's loop is taken, so the run gets a thread of its own.
    started: Future[asyncio.Task[T]] = Future()
    with ThreadPoolExecutor(1) as pool:
        try:
            return pool.submit(copy_context().run, _run, _beside(work, started)).result()
        except KeyboardInterrupt:
            cancel_task(started.result())
            raise


async def on_own_loop(work: Coroutine[Any, Any, T]) -> T:
    """Run `work` on a new thread's event loop. A cancellation is raised once it has stopped."""
    started: Future[asyncio.Task[T]] = Future()
    result = asyncio.ensure_future(in_thread(_run, _beside(work, started)))
    try:
        value: T = await asyncio.shield(result)
    except asyncio.CancelledError:
        cancel_task(await asyncio.wrap_future(started))
        await asyncio.wait([result])
        raise
    return value


async def _beside(work: Coroutine[Any, Any, T], started: "Future[asyncio.Task[T]]") -> T:
    started.set_result(task := asyncio.create_task(work))
    return await task


def cancel_task(task: asyncio.Task[Any]) -> None:
    """Cancel a task from any thread."""
    with suppress(RuntimeError):  # Its loop has already closed.
        task.get_loop().call_soon_threadsafe(task.cancel)


def _run(work: Coroutine[Any, Any, T]) -> T:
    with asyncio.Runner() as runner:
        # LangGraph runs a user's sync nodes and tools here, and the usual pool waits for hung ones.
        runner.get_loop().set_default_executor(DaemonThreadPool())
        return runner.run(work)
