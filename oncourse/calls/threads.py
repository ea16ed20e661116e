"""Crossing between threads and event loops, with context variables and exceptions intact."""

import asyncio
import inspect
import os
import signal
import threading
import traceback
from asyncio import AbstractEventLoop
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import ContextVar, copy_context
from functools import cache
from typing import Any, TypeVar

from oncourse.records.errors import OncourseError, blame
from oncourse.records.record import Record

T = TypeVar("T")

# A value or what was raised. A loop stops if KeyboardInterrupt or SystemExit leaves a task.
_Outcome = tuple[Any, BaseException | None]

# For work that was sent to the calls loop, the loop that it came from.
_ORIGIN: ContextVar[AbstractEventLoop | None] = ContextVar("origin", default=None)


async def _settled(work: Awaitable[Any]) -> _Outcome:
    try:
        return await work, None
    except asyncio.CancelledError:
        raise
    except BaseException as error:
        return None, error


def _opened(outcome: _Outcome) -> Any:
    value, error = outcome
    if error is not None:
        raise error
    return value


class Daemons(ThreadPoolExecutor):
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


_daemons = Daemons()


async def in_thread(function: Callable[..., T], /, *args: Any, **kwargs: Any) -> T:
    """Run in a daemon thread, with the caller's context variables."""

    def work() -> _Outcome:
        _ORIGIN.set(None)
        try:
            return function(*args, **kwargs), None
        except BaseException as error:
            return None, error

    value: T = _opened(await asyncio.wrap_future(_daemons.submit(copy_context().run, work)))
    return value


async def call_user(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Call a user's function, sync or async, without holding up the loop.

    What is async runs on the loop that drives the run, since its clients may be bound to that.
    """
    # A record is frozen but its lists are not, and the run's own goal is in most of them.
    args = tuple(arg.model_copy(deep=True) if isinstance(arg, Record) else arg for arg in args)
    value = None
    if not inspect.iscoroutinefunction(function):
        with _no_exit():
            value = await in_thread(function, *args, **kwargs)
        if not inspect.isawaitable(value):
            return value

    async def awaited() -> Any:
        with _no_exit():
            return await (function(*args, **kwargs) if value is None else value)

    return await _visit(_ORIGIN.get() or asyncio.get_running_loop(), awaited(), origin=None)


@contextmanager
def _no_exit() -> Iterator[None]:
    """A user's own `sys.exit` or cancellation is an error like any other."""
    try:
        yield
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
def _loop_of(_pid: int) -> AbstractEventLoop:
    loop = asyncio.new_event_loop()
    # Models with no async API block one of these threads for each call.
    loop.set_default_executor(ThreadPoolExecutor(max_workers=256))

    def serve() -> None:
        while True:
            # The task that raised it has it too, and passes it on to whoever waits.
            with suppress(KeyboardInterrupt, SystemExit):
                loop.run_forever()

    threading.Thread(target=serve, name="oncourse-calls", daemon=True).start()
    return loop


_starting = threading.Lock()


def _calls_loop() -> AbstractEventLoop:
    with _starting:
        return _loop_of(os.getpid())


async def on_calls_loop(work: Coroutine[Any, Any, T]) -> T:
    """Run on the process's one lasting loop. Providers' clients are bound to their first loop.

    Each crossing wakes two threads, so work that makes several model calls is sent whole.
    """
    return await _visit(_calls_loop(), work, origin=asyncio.get_running_loop())


async def _visit(
    loop: AbstractEventLoop, work: Coroutine[Any, Any, T], origin: AbstractEventLoop | None
) -> T:
    """Run on `loop`. As with any `await`, if this is cancelled then the work unwinds first."""
    if loop is (here := asyncio.get_running_loop()):
        return await work
    over, cancelled = asyncio.Event(), None
    task: asyncio.Task[_Outcome]

    def start() -> None:
        nonlocal task
        _ORIGIN.set(origin)
        task = loop.create_task(_settled(work))
        task.add_done_callback(tell)

    def tell(_: object) -> None:
        work.close()  # It may have been cancelled before it began.
        with suppress(RuntimeError):  # That loop has closed, so nothing waits.
            here.call_soon_threadsafe(over.set)

    loop.call_soon_threadsafe(start)
    while not over.is_set():
        try:
            await over.wait()
        except asyncio.CancelledError as error:
            cancelled = error
            loop.call_soon_threadsafe(lambda: task.cancel())
    if cancelled:
        raise cancelled
    value: T = _opened(task.result())
    return value


def running_loop() -> AbstractEventLoop | None:
    """This thread's loop, if one is running."""
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None


def block_on(work: Coroutine[Any, Any, T], loop: AbstractEventLoop | None = None) -> T:
    """Run on the calls loop, or on another thread's `loop`, for a caller that cannot await."""
    if loop is None or loop is running_loop():
        loop = _calls_loop()
    future = asyncio.run_coroutine_threadsafe(_settled(work), loop)
    try:
        value: T = _opened(future.result())
    finally:
        future.cancel()
    return value
