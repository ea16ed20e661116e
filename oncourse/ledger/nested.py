"""Keeps a nested run's events inside the ledger of the run that it works for.

So the two are one record: a fork, a backup or another machine has both as of the same moment.
"""

import sys
from bisect import bisect_left, bisect_right, insort
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from datetime import datetime
from typing import Any

from oncourse.ledger.ids import ids_in
from oncourse.ledger.ledger import Ledger, Outer
from oncourse.ledger.state import RunState
from oncourse.ledger.store import PreparedText, Store
from oncourse.records import events as ev
from oncourse.system.secrets import spare

# The start of each key that says what an executor wrote, which all the runs must know.
WROTE = "wrote:"


def key_prefix(owner: str) -> str:
    """The start of each key that the run nested in this subgoal has in the outer ledger."""
    return f"nested:{owner}:"


def nested_receipts(ledger: Ledger, owner: str) -> list[ev.ToolCalled]:
    """The receipts of the run that is nested in this subgoal, and of any that are nested in it."""
    copies = ledger.under(f"{key_prefix(owner)}copy:", ev.ToolCalled)
    return [each for each in copies if ":copy:receipt:" in str(each.key)]


class _NoLease:
    """The outer attempt is run by one process, so a nested run needs no lease of its own."""

    def holder(self) -> str | None:
        return None

    def held(self) -> AbstractContextManager[None]:
        return nullcontext()


class NestedStore(Store):
    """The events of the one run that is nested in a subgoal, for one of the subgoal's attempts.

    Each is stored as a `nested` event of the `outer` ledger. Calls and effects are also copied
    there as events of their own kinds, so that its budget, forks and report take them in.
    `summarise` tells of an event in a line.
    """

    def __init__(
        self,
        outer: Ledger,
        subgoal: str,
        attempt: int,
        prefix: str,
        summarise: Callable[[ev.Event], str],
    ) -> None:
        vars(self).update(vars(outer.store))
        self.shared = False
        self.transaction, self.lease = self._transaction, lambda run: _NoLease()
        self.ledger, self._prefix, self._summarise = outer, prefix, summarise
        self._about: dict[str, Any] = {"subgoal": subgoal, "attempt": attempt}
        self._events: list[ev.Event] = []
        self._keys: list[tuple[str, int]] = []

    @property
    def is_forked(self) -> bool:
        """Whether the outer run was forked after this run's last event."""
        fork, last = self.ledger.state.fork, self._stored(len(self._all()))
        return bool(fork and last and fork.id > last.id)

    def _stored(self, number: int) -> ev.Nested | None:
        return self.ledger.get(f"{self._prefix}{number}", ev.Nested)

    def _all(self) -> list[ev.Event]:
        """Its events, with any that were stored since: an earlier pass may add a late receipt."""
        with self.lock:
            while stored := self._stored(len(self._events) + 1):
                event = ev.KINDS[stored.inner].model_validate_json(self.ledger.text(stored.output))
                spare(ids_in(event))
                self._events.append(event)
                if event.key:
                    insort(self._keys, (event.key, event.id))
            return self._events

    @contextmanager
    def _transaction(self, run: str | None = None, fence: int | None = None) -> Iterator[None]:
        with self.lock:
            before = len(self._events)
            try:
                with self.ledger.transaction():
                    yield
            except BaseException:
                del self._events[before:]
                self._keys = [each for each in self._keys if each[1] <= before]
                raise

    def append(self, run: str, events: Sequence[ev.Event], at: datetime) -> None:
        spare(name for event in events for name in ids_in(event))
        with self.transaction():
            for event in events:
                if event.key and self.keyed(run, event.key, event.key):
                    continue
                event = event.model_copy(update={"id": len(self._all()) + 1, "at": at})
                stored = ev.Nested(
                    key=f"{self._prefix}{event.id}",
                    inner=event.kind,
                    summary=self._summarise(event),
                    output=self.put_json(event.model_dump_json()),
                    **self._about,
                )
                self.ledger.append(stored, *self._copies(event))

    def _copies(self, event: ev.Event) -> list[ev.Event]:
        changes = {"key": self._copy_key(event.key or event.id), **self._about}
        match event:
            case ev.ModelCalled() | ev.ModelFailed():
                reserved = self.ledger.get(self._copy_key(event.reservation), ev.Reserved)
                changes["reservation"] = reserved.id if reserved else 0
                changes |= {"worked": 0.0} if isinstance(event, ev.ModelCalled) else {}
            case ev.Intended():
                changes["effect"] = self._copy_key(event.effect)
            case ev.Recorded(key=str(key)) if key.startswith(WROTE):
                changes["key"] = key
            case ev.Reserved() | ev.ToolCalled(effect=True):
                pass
            case _:
                return []
        return [event.model_copy(update=changes)]

    def _copy_key(self, name: str | int) -> str:
        return f"{self._prefix}copy:{name}"

    def put_prepared(self, text: PreparedText, run: str | None) -> str:
        return self.ledger.store.put_prepared(text, self.ledger.run_id)

    def started(self, run: str) -> datetime | None:
        """The outer run's start counts too, since deleting that run deletes this one."""
        first = self.ledger.store.started(self.ledger.run_id) and self.event(run, 1)
        return first.at if first else None

    def event(self, run: str, number: int) -> ev.Event | None:
        return next(iter(self._all()[number - 1 : number]), None)

    def events(
        self,
        run: str,
        *,
        after: int = 0,
        kinds: Collection[str] = (),
        subgoal: str | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
        before: int | None = None,
    ) -> Iterator[ev.Event]:
        for event in self._all()[after : None if before is None else max(before - 1, 0)]:
            is_within = (since or event.at) <= event.at <= (until or event.at)
            if (
                is_within
                and (not kinds or event.kind in kinds)
                and subgoal in (None, event.subgoal)
            ):
                yield event

    def keyed(self, run: str, first: str, last: str) -> list[ev.Event]:
        with self.lock:
            events, keys = self._all(), self._keys
            found = keys[bisect_left(keys, (first, 0)) : bisect_right(keys, (last, sys.maxsize))]
            return [events[number - 1] for number in sorted(number for _, number in found)]


class NestedLedger(Ledger):
    """A nested run, which stops when the outer one loses its lease."""

    store: NestedStore

    def __init__(self, store: NestedStore, run_id: str, outer: Outer) -> None:
        self.outer = outer
        super().__init__(store, run_id, store.ledger.clock)

    def _open(self, started: ev.Started) -> None:
        self._snapshot.position = sys.maxsize  # It is folded afresh each time, so none is ever due.
        self.state = RunState(started)
        self.refresh()

    @property
    def outermost(self) -> Ledger:
        return self.store.ledger.outermost

    def check_lease(self) -> None:
        self.store.ledger.check_lease()
