"""Keeps a home's ledgers open in a long-lived process, and refreshes them incrementally."""

import threading
from collections import OrderedDict
from collections.abc import Callable

from oncourse.ledger.ledger import Ledger, NoSuchRunError
from oncourse.ledger.state import RunState
from oncourse.ledger.store import Store
from oncourse.records.errors import StorageError
from oncourse.runtime.home import Home

_ENDED_KEPT_OPEN = 4
# How many of a run's last events to search for its ending. Failing that, it is read whole.
_TAIL = 50


class RunCache:
    """Open ledgers by run id.

    `heads` has the id of each run's last event. `endings` marks runs as "ended" or "archived".
    Each of `on_deleted` is called with the id of a run that has gone.
    """

    def __init__(self, home: Home) -> None:
        self.home = home
        self.heads: dict[str, int] = {}
        self.endings: dict[str, str] = {}
        self.on_deleted: list[Callable[[str], object]] = []
        self._started: dict[str, float | None] = {}
        self._open: OrderedDict[str, Ledger] = OrderedDict()
        self._opening: dict[str, threading.Lock] = {}
        self._lock = threading.Lock()

    def look(self) -> None:
        """Check for new events from any process. With nothing new, this is one query."""
        if not self.home.exists():
            return
        with self._lock:
            extents = self.home.store.extents()
            started = {run: each.started for run, each in extents.items()}
            for run, _ in self._started.items() - started.items():
                self._forget(run)
            self._started, heads = started, {run: each.head for run, each in extents.items()}
            for run in [run for run, head in heads.items() if head != self.heads.get(run)]:
                if ending := self._ending(run, heads[run]):
                    self.endings[run] = ending
            self.heads = heads

    def _forget(self, run: str) -> None:
        # A copy, since other threads read it without the lock.
        self.heads = {name: head for name, head in self.heads.items() if name != run}
        for each in (self.endings, self._open, self._opening):
            each.pop(run, None)
        for tell in self.on_deleted:
            tell(run)

    def _ending(self, run: str, head: int) -> str | None:
        kinds = ["ended", "closed", "archived", "forked"]
        try:
            tail = list(self.home.store.events(run, after=head - _TAIL, kinds=kinds))
        except StorageError:
            return None  # Opening it reports this, for that run alone.
        if not tail or tail[-1].kind == "forked":
            return None
        return "archived" if tail[-1].kind == "archived" else "ended"

    def unended(self) -> list[str]:
        """The ids of the runs that have not ended, oldest first."""
        return [run for run in self.heads if run not in self.endings]

    def ledger(self, run: str) -> Ledger:
        """The run's ledger, up to date. Hold its store's lock while reading its state."""
        if run not in self.heads:
            self.look()
        if run not in self.heads:
            raise NoSuchRunError(f"There is no run {run[:100]!r} here.")
        # One lock and connection for each run, so a long one is read once and blocks no other.
        with self._opening.setdefault(run, threading.Lock()):
            ledger = self._open.get(run) or Ledger(self._store(), run, self.home.clock)
            try:
                self._keep(ledger, ledger.refresh())
            except NoSuchRunError:
                with self._lock:
                    self._forget(run)
                raise
        return ledger

    def _store(self) -> Store:
        # Share one connection on Postgres, which allows few, since there may be hundreds of runs.
        return self.home.store if self.home.address.is_postgres else Store(self.home.address)

    def _keep(self, ledger: Ledger, state: RunState) -> None:
        run = ledger.run_id
        with self._lock:
            if state.ending:
                self.endings[run] = "archived" if state.archived else "ended"
            self._open[run] = ledger
            self._open.move_to_end(run)
            for old in [each for each in self._open if each in self.endings][:-_ENDED_KEPT_OPEN]:
                del self._open[old]
