"""Reads and writes a home's runs, their events, and texts stored by hash."""

import json
import zlib
from collections.abc import Collection, Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from pydantic import ValidationError

from oncourse.ledger.address import Address
from oncourse.ledger.backends import connect
from oncourse.ledger.database import storing
from oncourse.ledger.ids import ids_in
from oncourse.records.errors import InputError, StorageError
from oncourse.records.events import KINDS, Event
from oncourse.records.record import digest
from oncourse.system.secrets import as_stored, guard, scrub_json, spare

_PAGE = 2_000
_RUN = "(SELECT number FROM runs WHERE id = ?)"
_APPEND = (
    f"INSERT INTO events VALUES ({_RUN}, (SELECT coalesce(max(id), 0) + 1 FROM events WHERE run = "
    f"{_RUN}), ?, ?, ?, ?, ?, ?) ON CONFLICT (run, key) WHERE key IS NOT NULL DO NOTHING"
)
# A body leaves out what these columns have.
_IN_COLUMNS = {"id", "at", "kind", "key"}


class PreparedText:
    """A text or a file with its keys removed, hashed and compressed. Making one needs no lock."""

    def __init__(self, data: bytes) -> None:
        self.name, self.data, self.body = digest(data), data, zlib.compress(data, 1)

    @classmethod
    def of(cls, content: str | bytes) -> "PreparedText":
        guard()
        return cls(as_stored(content) if isinstance(content, str) else content)

    @classmethod
    def of_json(cls, text: str) -> "PreparedText":
        guard()
        return cls(scrub_json(text).encode(errors="replace"))


class Extent(NamedTuple):
    """When a run started, which tells it from a deleted one of its id, and its last event's id."""

    started: float | None
    head: int


class Store:
    """One connection to a home's ledger, for any number of threads.

    `home` is its folder on this machine. If it is `shared`, other machines work on its runs too.
    Keys are removed here, so that no process and no caller can store one.
    """

    def __init__(self, home: Address | Path) -> None:
        guard()
        self.address = Address.of(home)
        self.db = db = connect(self.address)
        self.home, self.path, self.shared = db.folder, db.place, self.address.is_postgres
        self.lock, self.transaction, self.rows = db.lock, db.transaction, db.rows
        self.lease = db.lease

    def runs(self) -> list[str]:
        """The ids of the home's runs, oldest first."""
        return [run for (run,) in self.rows("SELECT id FROM runs ORDER BY number")]

    def latest(self) -> str | None:
        """The id of the newest run, if there is one."""
        rows = self.rows("SELECT id FROM runs ORDER BY number DESC LIMIT 1")
        return rows[0][0] if rows else None

    def extents(self) -> dict[str, Extent]:
        """Each run's extent, oldest run first."""
        first = "SELECT at FROM events WHERE run = number AND events.id = 1"
        last = "SELECT max(id) FROM events WHERE run = number"
        rows = self.rows(f"SELECT id, ({first}), ({last}) FROM runs ORDER BY number")
        return {run: Extent(started, head) for run, started, head in rows}

    def started(self, run: str) -> datetime | None:
        """When the run started, if there is such a run."""
        rows = self.rows(f"SELECT at FROM events WHERE run = {_RUN} AND id = 1", run)
        return datetime.fromtimestamp(rows[0][0], UTC) if rows else None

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

    def remove_run(self, run: str) -> None:
        """Delete a run's rows, but no text."""
        with self.transaction(run):
            for table in ("events", "held_texts"):
                self.rows(f"DELETE FROM {table} WHERE run = {_RUN}", run)
            self.rows("DELETE FROM runs WHERE id = ?", run)

    def append(self, run: str, events: Sequence[Event], at: datetime) -> None:
        """Number the events and store them. One whose key is already there is dropped."""
        guard()
        spare(name for event in events for name in ids_in(event))
        with self.transaction(run):
            for event in events:
                columns = at.timestamp(), event.kind, event.key, event.subgoal, event.attempt
                self.rows(_APPEND, run, run, *columns, _body(event))

    def event(self, run: str, number: int) -> Event | None:
        """The event with this id, if there is one."""
        return next(iter(self._select(run, "id = ?", number)), None)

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
    ) -> Iterator[Event]:
        """A run's events in order, read a page at a time."""
        given = {
            " AND id < ?": before,
            " AND subgoal = ?": subgoal,
            " AND at >= ?": since and since.timestamp(),
            " AND at <= ?": until and until.timestamp(),
        }
        tests = {test: value for test, value in given.items() if value is not None}
        of_kind = f" AND kind IN ({','.join('?' * len(kinds))})" if kinds else ""
        where = f"id > ?{''.join(tests)}{of_kind} ORDER BY id LIMIT {_PAGE}"
        while True:
            yield from (page := self._select(run, where, after, *tests.values(), *kinds))
            if len(page) < _PAGE:
                return
            after = page[-1].id

    def keyed(self, run: str, first: str, last: str) -> list[Event]:
        """The events whose keys lie from `first` to `last`, oldest first."""
        return sorted(self._select(run, "key BETWEEN ? AND ?", first, last), key=lambda e: e.id)

    def _select(self, run: str, where: str, *values: object) -> list[Event]:
        query = f"SELECT id, at, kind, key, body FROM events WHERE run = {_RUN} AND {where}"
        found = []
        for number, at, kind, key, body in self.rows(query, run, *values):
            columns = {"id": number, "at": datetime.fromtimestamp(at, UTC), "key": key}
            try:
                found.append(KINDS[kind].model_validate_json(body).model_copy(update=columns))
            except (KeyError, ValidationError) as error:
                raise StorageError(
                    f"Event {number} ({kind}) of run {run} in {self.path} cannot be read. If a "
                    "newer oncourse wrote it, upgrade; if not, restore the home from a backup."
                ) from error
        spare(name for event in found for name in ids_in(event))
        return found

    def put(self, content: str | bytes, run: str | None = None) -> str:
        """Store a text or a file once, compressed, and return its hash.

        The `run` holds it, so that no deletion takes it before an event refers to it.
        """
        return self.put_prepared(PreparedText.of(content), run)

    def put_json(self, text: str, run: str | None = None) -> str:
        """Like `put`, for JSON, which is still valid once its keys are removed."""
        return self.put_prepared(PreparedText.of_json(text), run)

    def held(self, names: Collection[str], run: str) -> set[str]:
        """Those of these hashes whose texts the run has stored."""
        marks = ", ".join("?" * len(names))
        query = f"SELECT hash FROM held_texts WHERE run = {_RUN} AND hash IN ({marks})"
        return {name for (name,) in self.rows(query, run, *names)} if names else set()

    def put_prepared(self, text: PreparedText, run: str | None) -> str:
        """Like `put`, for a text whose costly part was done outside the transaction."""
        if run is not None:
            # First, since on Postgres this is what waits for a deletion under way.
            self.rows(
                f"INSERT INTO held_texts VALUES ({_RUN}, ?) ON CONFLICT DO NOTHING", run, text.name
            )
        if not self.rows("SELECT 1 FROM texts WHERE hash = ?", text.name):
            self.rows(
                "INSERT INTO texts VALUES (?, ?) ON CONFLICT DO NOTHING", text.name, text.body
            )
        return text.name

    def data(self, name: str) -> bytes:
        """The stored bytes with this hash."""
        rows = self.rows("SELECT body FROM texts WHERE hash = ?", name)
        if not rows:
            raise StorageError(f"{self.path} lacks the text {name}. Restore it from a backup.")
        with storing(self.path):
            return zlib.decompress(rows[0][0])


def _body(event: Event) -> str:
    """An event as JSON, with every field: a default that changes later must not change the past."""
    try:
        fields = event.model_dump(mode="json", exclude=_IN_COLUMNS)
        text = json.dumps(fields, ensure_ascii=False, separators=(",", ":"))
        body = scrub_json(text).encode(errors="replace").decode()
        # One event that cannot be read back would make its run unreadable for good.
        type(event).model_validate_json(body)
    except ValueError as error:
        raise InputError(
            f"This {event.kind} event cannot be stored: it has text that is not Unicode, or is "
            "nested over about 190 deep. Give a plainer value."
        ) from error
    return body
