"""What a home's database keeps: runs, their events, and texts by hash."""

import json
import zlib
from collections.abc import Collection, Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path

import deflate
from pydantic import ValidationError

from oncourse.ledger.address import Address
from oncourse.ledger.backends import connect
from oncourse.ledger.database import storing
from oncourse.records.errors import InputError, StorageError
from oncourse.records.events import KINDS, Event
from oncourse.records.record import digest
from oncourse.system.secrets import as_stored

_PAGE = 2_000
_RECENT, _RECENT_BYTES = 500, 20_000
_RUN = "(SELECT number FROM runs WHERE id = ?)"
# A body leaves out what these columns have.
_READ = "id, at, kind, key, body"
_IN_COLUMNS = {"id", "at", "kind", "key"}
_compact = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


class Store:
    """One connection to a home's ledger, for any number of threads.

    `home` is its folder on this machine. If it is `shared`, other machines work on its runs too.
    """

    def __init__(self, home: Address | Path) -> None:
        self.address = Address.of(home)
        self.db = db = connect(self.address)
        self.home, self.path, self.shared = db.folder, db.place, self.address.is_postgres
        self.lock, self.transaction, self.rows = db.lock, db.transaction, db.rows
        self.lease = db.lease
        # Most texts are read back moments after they are stored, and a hash's text never changes.
        self._recent: dict[str, bytes] = {}

    def runs(self) -> list[str]:
        """The ids of the home's runs, oldest first."""
        return [run for (run,) in self.rows("SELECT id FROM runs ORDER BY number")]

    def heads(self) -> dict[str, int]:
        """The id of each run's last event, oldest run first."""
        last = "SELECT max(id) FROM events WHERE run = number"
        return dict(self.rows(f"SELECT id, ({last}) FROM runs ORDER BY number"))

    def check_unused(self, run: str) -> None:
        # An id is a folder's name too, and many file systems ignore case.
        if self.rows("SELECT 1 FROM runs WHERE lower(id) = lower(?)", run):
            raise InputError(f"The id {run!r} is in use. Resume that run, or pick another id.")

    def add_run(self, run: str, past_of: str | None = None, up_to: int = 0) -> None:
        """Register a run, with a copy of another's events up to an id if asked."""
        with self.transaction():
            self.check_unused(run)
            self.rows("INSERT INTO runs (id) VALUES (?)", run)
            self.rows(
                f"INSERT INTO events SELECT {_RUN}, id, at, kind, key, subgoal, attempt, body "
                f"FROM events WHERE run = {_RUN} AND id <= ?",
                *(run, past_of, up_to),
            )

    def append(self, run: str, events: Sequence[Event], at: datetime) -> list[Event]:
        """Number the events and store them. One whose key is already there is dropped.

        Returns those stored, as they will be read back.
        """
        with self.transaction(run):
            ((last,),) = self.rows(f"SELECT max(id) FROM events WHERE run = {_RUN}", run)
            return self.append_after(run, last or 0, events, at)

    def append_after(
        self, run: str, last: int, events: Sequence[Event], at: datetime
    ) -> list[Event]:
        """The same, for a caller in a transaction who knows the id of the `last` event."""
        stored: list[Event] = []
        for event in events:
            body, kept = _body(event, last + len(stored) + 1, at)
            if self.rows(
                f"INSERT INTO events VALUES ({_RUN}, ?, ?, ?, ?, ?, ?, ?) "
                "ON CONFLICT (run, key) WHERE key IS NOT NULL DO NOTHING RETURNING id",
                *(run, kept.id, at.timestamp(), event.kind, event.key),
                *(event.subgoal, event.attempt, body),
            ):
                stored.append(kept)
        return stored

    def event(self, run: str, number: int) -> Event | None:
        """The event with this id, if there is one."""
        query = f"SELECT {_READ} FROM events WHERE run = {_RUN} AND id = ?"
        return next((self._event(run, *row) for row in self.rows(query, run, number)), None)

    def events(
        self,
        run: str,
        *,
        after: int = 0,
        kinds: Collection[str] = (),
        subgoal: str | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
    ) -> Iterator[Event]:
        """A run's events in order, read a page at a time."""
        tests: dict[str, object] = {}
        if subgoal is not None:
            tests[" AND subgoal = ?"] = subgoal
        if since:
            tests[" AND at >= ?"] = since.timestamp()
        if until:
            tests[" AND at <= ?"] = until.timestamp()
        where = "".join(tests)
        if kinds:
            where += f" AND kind IN ({','.join('?' * len(kinds))})"
        while True:
            rows = self.rows(
                f"SELECT {_READ} FROM events WHERE run = {_RUN} AND id > ?{where} "
                f"ORDER BY id LIMIT {_PAGE}",
                *(run, after, *tests.values(), *kinds),
            )
            for row in rows:
                yield self._event(run, *row)
            if len(rows) < _PAGE:
                return
            after = rows[-1][0]

    def keyed(self, run: str, first: str, last: str) -> list[Event]:
        """The events whose keys lie from `first` to `last`, oldest first."""
        rows = self.rows(
            f"SELECT {_READ} FROM events WHERE run = {_RUN} AND key BETWEEN ? AND ?",
            *(run, first, last),
        )
        return [self._event(run, *row) for row in sorted(rows)]

    def _event(
        self, run: str, number: int, at: float, kind: str, key: str | None, body: str
    ) -> Event:
        try:
            return _read(KINDS[kind], number, at, key, body)
        except (KeyError, ValidationError) as error:
            raise StorageError(
                f"Event {number} ({kind}) of run {run} in {self.path} cannot be read. If a newer "
                "oncourse wrote it, upgrade; if not, restore the home from a backup."
            ) from error

    def put(self, content: str | bytes) -> str:
        """Store a text or a file once, compressed, and return its hash."""
        data = as_stored(content) if isinstance(content, str) else content
        name, short = digest(data), len(data) <= _RECENT_BYTES
        # A short text not met lately is nearly always new, so looking for it first would not pay.
        likely_new = short and name not in self._recent
        if likely_new or not self.rows("SELECT 1 FROM texts WHERE hash = ?", name):
            query = "INSERT INTO texts VALUES (?, ?) ON CONFLICT DO NOTHING"
            self.rows(query, name, deflate.zlib_compress(data, 1))
        if short:
            with self.lock:
                if len(self._recent) >= _RECENT:
                    self._recent.clear()
                self._recent[name] = data
        return name

    def data(self, name: str) -> bytes:
        """The stored bytes with this hash."""
        if (recent := self._recent.get(name)) is not None:
            return recent
        rows = self.rows("SELECT body FROM texts WHERE hash = ?", name)
        if not rows:
            raise StorageError(f"{self.path} lacks the text {name}. Restore it from a backup.")
        with storing(self.path):
            return zlib.decompress(rows[0][0])


def _read(kind: type[Event], number: int, at: float, key: str | None, body: str) -> Event:
    time, name = datetime.fromtimestamp(at, UTC).isoformat(), _compact(key) if key else "null"
    return kind.model_validate_json(f'{{"id":{number},"at":"{time}","key":{name},{body[1:]}')


def _body(event: Event, number: int, at: datetime) -> tuple[str, Event]:
    """An event as JSON, and read back from that.

    It has every field: a default that changes later must not change the past.
    """
    try:
        fields = event.model_dump(mode="json", exclude=_IN_COLUMNS)
        body = as_stored(_compact(fields)).decode()
        # One event that cannot be read back would close its run for good.
        return body, _read(type(event), number, at.timestamp(), event.key, body)
    except ValueError as error:
        raise InputError(
            f"This {event.kind} event cannot be stored: it has text that is not Unicode, or is "
            "nested over about 190 deep. Give a plainer value."
        ) from error
