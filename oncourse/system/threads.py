"""Runs code across threads and event loops, preserving context variables and exceptions."""

import asyncio
import inspect
import os
import signal
import threading
import traceback
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from functools import cache
from typing import Any, TypeVar

from oncourse.records.errors import OncourseError, blame
from oncourse.records.record import Record

T = TypeVar("T")

# A value or what was raised. A loop dies if KeyboardInterrupt or SystemExit leaves a task.
_Outcome = tuple[Any, BaseException | None]


def _unwrap(outcome: _Outcome) -> Any:
    value, error = outcome
    if error is not None:
        raise error
    return value


class DaemonThreadPool(ThreadPoolExecutor):
    """A daemon thread for each job, so that a hung one blocks neither the rest nor the exit.

    None is used twice, since a user's function may leave a closed event loop set on it.
    """

    def submit(self, function: Callable[..., T], /, *args: Any, **kwargs: Any) -> "Future[T]":
        future: Future[T] = Future()
        future.set_running_or_notify_cancel()

        def work() -> None:
            try:
                future.set_result(function(*args, **kwargs))
            except BaseException as error:
                future.set_exception(error)

        threading.Thread(target=work, daemon=True).start()
        return future


_daemons = DaemonThreadPool()


async def in_thread(function: Callable[..., T], /, *args: Any, **kwargs: Any) -> T:
    """Run in a daemon thread, with the caller's context variables."""

    def work() -> _Outcome:
        try:
            return function(*args, **kwargs), None
        except BaseException as error:
            return None, error

    value: T = _unwrap(await asyncio.wrap_future(_daemons.submit(copy_context().run, work)))
    return value


async def call_user(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Call a user's function, sync or async, without holding up the loop.

    Its own `sys.exit` or cancellation is an error like any other, and does not end the process.
    """
    # A record is frozen but its lists are not, and the run's own goal is in most of them.
    args = tuple(arg.model_copy(deep=True) if isinstance(arg, Record) else arg for arg in args)
    try:
        if inspect.iscoroutinefunction(function):
            return await function(*args, **kwargs)
        value = await in_thread(function, *args, **kwargs)
        return await value if inspect.isawaitable(value) else value
    except (SystemExit, asyncio.CancelledError) as error:
        if _from_outside(error):
            raise
        raise OncourseError(blame(error)) from error


def _from_outside(error: BaseException) -> bool:
    """Whether the task was told to stop, or a signal's handler ran in the midst of it."""
    if (task := asyncio.current_task()) and task.cancelling():
        return True
    handlers = {getattr(signal.getsignal(n), "__code__", None) for n in signal.valid_signals()}
    return any(frame.f_code in handlers for frame, _ in traceback.walk_tb(error.__traceback__))


@cache
def _calls_loop(_pid: int) -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    # Models with no async API block one of these threads for each call.
    loop.set_default_executor(ThreadPoolExecutor(max_workers=256))
    threading.Thread(target=loop.run_forever, name="oncourse-calls", daemon=True).start()
    return loop


_starting = threading.Lock()


def _submit(
    work: Coroutine[Any, Any, Any], loop: asyncio.AbstractEventLoop | None = None
) -> "Future[_Outcome]":
    async def settle() -> _Outcome:
        try:
            return await work, None
        except asyncio.CancelledError:
            raise
        except BaseException as error:
            return None, error

    with _starting:
        loop = loop or _calls_loop(os.getpid())
    return asyncio.run_coroutine_threadsafe(settle(), loop)


async def on_calls_loop(work: Coroutine[Any, Any, T]) -> T:
    """Run on the process's shared event loop. Providers' clients are bound to their first loop."""
    value: T = _unwrap(await asyncio.wrap_future(_submit(work)))
    return value


def running_loop() -> asyncio.AbstractEventLoop | None:
    """This thread's loop, if one is running."""
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None


def block_on(work: Coroutine[Any, Any, T], loop: asyncio.AbstractEventLoop | None = None) -> T:
    """Run on the shared loop, or on another thread's `loop`, and block until it is done."""
    future = _submit(work, None if loop is running_loop() else loop)
    try:
        value: T = _unwrap(future.result())
    finally:
        future.cancel()
    return value
