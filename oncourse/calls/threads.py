"""Crossing between threads and event loops, with context variables and exceptions intact."""

import asyncio
import inspect
import os
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from functools import cache
from typing import Any, TypeVar

T = TypeVar("T")

# A value or what was raised. A loop dies if KeyboardInterrupt or SystemExit leaves a task.
_Outcome = tuple[Any, BaseException | None]


def _opened(outcome: _Outcome) -> Any:
    value, error = outcome
    if error is not None:
        raise error
    return value


async def in_thread(function: Callable[..., T], /, *args: Any, **kwargs: Any) -> T:
    """Run in a daemon thread, so that a hung function blocks neither a pool nor the exit."""
    future: Future[_Outcome] = Future()
    future.set_running_or_notify_cancel()

    def work() -> None:
        try:
            future.set_result((function(*args, **kwargs), None))
        except BaseException as error:
            future.set_result((None, error))

    threading.Thread(target=copy_context().run, args=(work,), daemon=True).start()
    value: T = _opened(await asyncio.wrap_future(future))
    return value


async def call_user(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Call a user's function, sync or async, without holding up the loop."""
    if inspect.iscoroutinefunction(function):
        return await function(*args, **kwargs)
    value = await in_thread(function, *args, **kwargs)
    return await value if inspect.isawaitable(value) else value


@cache
def _calls_loop(_pid: int) -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    # Models with no async API block one of these threads for each call.
    loop.set_default_executor(ThreadPoolExecutor(max_workers=256))
    threading.Thread(target=loop.run_forever, name="oncourse-calls", daemon=True).start()
    return loop


_starting = threading.Lock()


def _submit(work: Coroutine[Any, Any, Any]) -> "Future[_Outcome]":
    async def settle() -> _Outcome:
        try:
            return await work, None
        except asyncio.CancelledError:
            raise
        except BaseException as error:
            return None, error

    with _starting:
        loop = _calls_loop(os.getpid())
    return asyncio.run_coroutine_threadsafe(settle(), loop)


async def on_calls_loop(work: Coroutine[Any, Any, T]) -> T:
    """Run on the process's one lasting loop. Providers' clients are bound to their first loop."""
    value: T = _opened(await asyncio.wrap_future(_submit(work)))
    return value


def block_on(work: Coroutine[Any, Any, T]) -> T:
    """Run on that same loop, for a caller that cannot await."""
    future = _submit(work)
    try:
        value: T = _opened(future.result())
    finally:
        future.cancel()
    return value
