"""One run's ledger: appending to it, looking up by key, and keeping its state up to date."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from copy import copy
from itertools import takewhile
from typing import Any, Protocol, TypeVar

from oncourse.ledger.database import DroppedError, retry_transaction
from oncourse.ledger.snapshot import StateSnapshot
from oncourse.ledger.state import RunState
from oncourse.ledger.store import Store
from oncourse.records.clock import Clock
from oncourse.records.errors import InputError, StorageError
from oncourse.records.events import Event, Intended, Started, ToolCalled
from oncourse.records.usage import Usage
from oncourse.system.secrets import spare

E = TypeVar("E", bound=Event)


class Outer(Protocol):
    """The run that a nested run works for, whose limits hold for it too."""

    # The stored files that the outer subgoal builds on, by name.
    files: Mapping[str, str]

    def hold(self) -> dict[str, Any] | None:
        """The details of a pause, if the nested run may start no new work."""

    def shortfall(self, more: Usage) -> dict[str, Any] | None:
        """The details of a pause, if the outer budget cannot cover `more`."""

    def must_wait(self, more: Usage) -> bool:
        """Whether calls in flight hold what `more` needs of the outer budget."""


class NoSuchRunError(InputError):
    """The home has no run of this id."""


class Ledger:
    """A run in a store. `state` follows the events as of the last `refresh` or write."""

    outer: Outer | None = None

    def __init__(self, store: Store, run_id: str, clock: Clock) -> None:
        self.store, self.run_id, self.clock = store, run_id, clock
        # While a runner drives the run, nothing is recorded after a failed write, even if an
        # executor swallowed the error.
        self.driven = False
        self.fence: int | None = None
        self._failure: StorageError | None = None
        self._writing = False
        self._snapshot = StateSnapshot(store, run_id)
        started = self.get("started", Started)
        if started is None and run_id in store.runs():
            raise self._lacks(1)
        if started is None:
            raise NoSuchRunError(
                f"There is no run {run_id!r} in {store.address}. `oncourse list` shows those there."
            )
        self._open(started)

    def _open(self, started: Started) -> None:
        self.state = self._snapshot.load() or RunState(started)
        # A snapshot stands in for the events that have these ids.
        spare(name for name in self.state.plan.entries if "[" not in name)
        self._snapshot.save_if_due(self.refresh())

    @property
    def outermost(self) -> "Ledger":
        """This run or, if it is nested, the one that a caller started."""
        return self

    def fenced(self, fence: int | None) -> "Ledger":
        """A copy that shares this state, and whose writes fail once the fence's lease is lost."""
        if fence is None:
            return self
        with self.store.lock:
            mine = copy(self)
        mine.fence, mine.driven, mine._failure = fence, True, None
        return mine

    def check_lease(self) -> None:
        """Raise if the lease is lost. Call it before a side effect outside the database."""
        if self.fence is not None:
            self.store.db.check_fence(self.fence)

    def refresh(self) -> RunState:
        """Apply the events that any process has written since the last refresh."""
        with self.store.lock:
            # A lease keeps a run from being deleted, but on SQLite a late write may outlast it.
            exposed = not self.driven or (self._writing and not self.store.shared)
            if exposed and self.store.started(self.run_id) != self.state.started:
                raise NoSuchRunError(f"Run {self.run_id} has been deleted.")
            for event in self.store.events(self.run_id, after=self.state.position):
                if event.id != self.state.position + 1:
                    raise self._lacks(self.state.position + 1)
                self.state.apply(event)
            return self.state

    def _lacks(self, number: int) -> StorageError:
        return StorageError(
            f"{self.store.path} lacks event {number} of run {self.run_id}. Restore the home from "
            "a backup."
        )

    def state_at(self, position: int) -> RunState:
        """The run as it was after the event with this id, folded again from its start."""
        started, *later = takewhile(lambda e: e.id <= position, self.store.events(self.run_id))
        assert isinstance(started, Started)
        state = RunState(started)
        for event in later:
            state.apply(event)
        return state

    @contextmanager
    def transaction(self) -> Iterator[RunState]:
        """Read the latest state and write, with no other writer in between."""
        with self.store.lock:
            if self._writing:
                yield self.state
                return
            if self._failure:
                raise self._failure
            self._writing = True
            try:
                with self.store.transaction(self.run_id, self.fence):
                    yield self.refresh()
            except DroppedError:
                raise
            except StorageError as error:
                self._failure = error if self.driven else None
                raise
            finally:
                self._writing = False
            self.refresh()
            if self.driven:
                self._snapshot.save_if_due(self.state)

    @retry_transaction
    def append(self, *events: Event) -> None:
        """Write events, all or none. One whose key is already there is dropped."""
        with self.transaction():
            self.store.append(self.run_id, events, self.clock.now())

    @retry_transaction
    def put(self, content: str | bytes) -> str:
        """Store a text and return its hash."""
        with self.transaction():
            return self.store.put(content, self.run_id)

    @retry_transaction
    def put_json(self, text: str) -> str:
        """Store a JSON text and return its hash."""
        with self.transaction():
            return self.store.put_json(text, self.run_id)

    def text(self, name: str) -> str:
        """The stored text with this hash."""
        return self.store.data(name).decode()

    def get(self, key: str, kind: type[E]) -> E | None:
        """The event with this key, if there is one."""
        return next(iter(self._keyed(key, key, kind)), None)

    def under(self, prefix: str, kind: type[E]) -> list[E]:
        """The events whose keys start with `prefix`, oldest first."""
        return self._keyed(prefix, prefix + "\U0010ffff", kind)

    def uncertain_effects(self, position: int) -> list[Intended]:
        """The effects that had an intent and no receipt, as of the event with this id."""
        with self.store.lock:
            intents = [each for each in self.state.intents.values() if each.id <= position]
        receipts = ((each, self.get(each.effect, ToolCalled)) for each in intents)
        return [each for each, receipt in receipts if not receipt or receipt.id > position]

    def _keyed(self, first: str, last: str, kind: type[E]) -> list[E]:
        return [e for e in self.store.keyed(self.run_id, first, last) if isinstance(e, kind)]
