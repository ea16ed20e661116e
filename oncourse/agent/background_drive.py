"""`Drive`: a run being driven in the background, while its caller reads or does other things."""

import asyncio
import logging
import os
import threading
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from concurrent.futures import Future, wait
from contextvars import copy_context
from dataclasses import replace
from functools import cache

from oncourse.adapters.token_handlers import TokenHandler, with_handler
from oncourse.agent.feed import POLL_SECONDS, Feed, awaiting, blocking
from oncourse.agent.run import Run
from oncourse.journal.caller import Caller
from oncourse.records.errors import OncourseError, blame
from oncourse.records.events import Event
from oncourse.system.blocking import cancel_task, run_sync
from oncourse.system.secrets import scrub
from oncourse.system.threads import DaemonThreadPool

_OPENING_SECONDS = 0.005
_STOP_SECONDS = 5.0

_log = logging.getLogger("oncourse")
# Also keeps each one's task from being collected when its reader has gone.
_under_way: set["Drive"] = set()


class Drive:
    """Runs `work`, which starts or resumes a run for a caller, and outlives whoever reads it.

    Args:
        work: Drives the run until it ends or must wait.
        caller: What the run is given.
        tokens: Whether the events include models' tokens.
        after: The id of the last stored event to leave out.
    """

    def __init__(
        self,
        work: Callable[[Caller], Awaitable[Run]],
        caller: Caller,
        tokens: bool = False,
        after: int = 0,
    ) -> None:
        self._work, self._feed = work, Feed(after)
        handler = TokenHandler(self._feed.put)
        config = with_handler(caller.config, handler) if tokens else caller.config
        self._caller = replace(caller, config=config, listener=self._feed)
        self.outcome: Future[Run] = Future()
        self._task: asyncio.Task[None] | None = None
        self._cancelled = False
        self._awaited = True

    def in_thread(self) -> "Drive":
        """Begin, on a thread and an event loop of its own."""
        _stop_at_exit(os.getpid())
        _under_way.add(self)
        DaemonThreadPool().submit(copy_context().run, run_sync, self._run())
        return self

    def on_this_loop(self) -> "Drive":
        """Begin, as a task of the running loop, to which the caller's clients may be bound."""
        _under_way.add(self)
        self._task = asyncio.create_task(self._run())
        return self

    async def _run(self) -> None:
        self._task = asyncio.current_task()
        try:
            if self._cancelled:
                raise asyncio.CancelledError
            self.outcome.set_result(await self._work(self._caller))
        except asyncio.CancelledError:
            self.outcome.set_exception(OncourseError("The run was stopped. Resume it to go on."))
        except BaseException as error:
            if not self._awaited and (ledger := self._feed.ledger):
                _log.error("Run %s stopped: %s", ledger.run_id, scrub(blame(error)))
            self.outcome.set_exception(error)
        finally:
            _under_way.discard(self)

    def cancel(self) -> None:
        """Stop as Ctrl-C would, from any thread."""
        self._cancelled = True
        if self._task:
            cancel_task(self._task)

    async def stop(self) -> None:
        """Cancel it if it is under way on this loop, and wait until it has let go of the run."""
        if self._task and not self.outcome.done():
            self.cancel()
            await asyncio.wait([self._task])

    def _opening(self) -> Iterator[None]:
        self._feed.close()
        self._awaited = False
        while not (self._feed.ledger or self.outcome.done()):
            yield None

    def _run_id(self) -> str:
        return self._feed.ledger.run_id if self._feed.ledger else self.outcome.result().id

    def opened(self) -> str:
        """The run's id, once it has begun. Raises what kept it from beginning."""
        for _ in self._opening():
            time.sleep(_OPENING_SECONDS)
        return self._run_id()

    async def aopened(self) -> str:
        for _ in self._opening():
            await asyncio.sleep(_OPENING_SECONDS)
        return self._run_id()

    def _polled(self) -> Iterator[Event | None]:
        try:
            yield from self._feed.read(self.outcome.done)
        finally:
            self._awaited = False
        self.outcome.result()

    def events(self) -> Iterator[Event]:
        """The run's events until it stops, and then any error that stopped it."""
        try:
            yield from blocking(self._polled(), POLL_SECONDS)
        except KeyboardInterrupt:
            _stop([self])
            raise

    def aevents(self) -> AsyncIterator[Event]:
        return awaiting(self._polled(), POLL_SECONDS)


def _stop(drives: list[Drive]) -> None:
    for drive in drives:
        drive.cancel()
    wait([drive.outcome for drive in drives], _STOP_SECONDS)


@cache
def _stop_at_exit(pid: int) -> None:
    """Stop runs before Python shuts its thread pools, which would fail the attempts under way."""

    def stop_all() -> None:
        if os.getpid() == pid:  # A forked child has none of their threads.
            _stop(list(_under_way))

    # `atexit` is too late for that. This is the hook that those pools use, and the last runs first.
    threading._register_atexit(stop_all)  # type: ignore[attr-defined]
