"""Reads a run's events as they happen. The reader pulls, so the run never waits for it."""

import asyncio
import threading
import time
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterator
from itertools import islice

from oncourse.ledger.lease import server_lease
from oncourse.ledger.ledger import Ledger
from oncourse.records.events import Event
from oncourse.records.live_events import LiveEvent, Skipped
from oncourse.runtime.pause_watch import can_be_served

# How many tokens and custom events are kept for a reader that is behind.
BACKLOG = 10_000
POLL_SECONDS = 0.02
FOLLOW_SECONDS = 0.1

# Events, with None wherever there is nothing more for now.
Polled = Iterator[Event | None]


class Feed:
    """The events of a run that this process drives. Stored ones are read back from its ledger."""

    def __init__(self, after: int) -> None:
        self.ledger: Ledger | None = None
        self._after = after
        self._lock = threading.Lock()
        self._live: deque[LiveEvent] = deque(maxlen=BACKLOG)
        self._dropped = 0

    def opened(self, ledger: Ledger) -> None:
        self.ledger = ledger

    def put(self, event: LiveEvent) -> None:
        assert self.ledger, "a run is opened before it calls anything"
        with self._lock:
            self._dropped += len(self._live) == self._live.maxlen
            place = {"id": self.ledger.state.position, "at": self.ledger.clock.now()}
            self._live.append(event.model_copy(update=place))

    def close(self) -> None:
        """Keep nothing more, since nobody reads."""
        with self._lock:
            self._live = deque(maxlen=0)

    def read(self, is_over: Callable[[], bool]) -> Polled:
        """Every event in order, until the drive `is_over` and all have been given."""
        try:
            while not is_over():
                yield from self._new()
                yield None
            yield from self._new()
        finally:
            self.close()

    def _new(self) -> Iterator[Event]:
        if not (ledger := self.ledger):
            return
        with self._lock:
            head, live, dropped = ledger.state.position, list(self._live), self._dropped
            self._live.clear()
            self._dropped = 0
        if dropped:
            live.insert(0, Skipped(id=live[0].id, at=live[0].at, count=dropped))
        stored = ledger.store.events(ledger.run_id, after=self._after)
        for event in [*live, None]:
            # Ids have no gaps, so this many stored events come before it.
            up_to = event.id if event else head
            yield from islice(stored, max(up_to - self._after, 0))
            self._after = max(up_to, self._after)
            if event:
                yield event


def is_going(ledger: Ledger) -> bool:
    """Whether a process drives the run, or a server or a worker is about to."""
    store, lease = ledger.store, ledger.store.lease(ledger.run_id)
    if lease.holder():
        return True
    if not can_be_served(ledger):
        return False
    needs_code = ledger.state.plan.setup.recipe is None
    return bool(server_lease(store.home).holder() or store.db.has_workers(needs_code))


def followed(ledger: Ledger, after: int, going: Callable[[], bool]) -> Polled:
    """The stored events after an id, for as long as the run is `going`."""
    while True:
        # Asked first, so that what a process writes as it stops is still read.
        more = going()
        for event in ledger.store.events(ledger.run_id, after=after):
            after = event.id
            yield event
        if not more:
            return
        yield None


def blocking(events: Polled, seconds: float) -> Iterator[Event]:
    for event in events:
        if event:
            yield event
        else:
            time.sleep(seconds)


async def awaiting(events: Polled, seconds: float) -> AsyncIterator[Event]:
    for event in events:
        if event:
            yield event
        # A long backlog must not keep the loop from its other tasks.
        await asyncio.sleep(0 if event else seconds)
