"""What a home's database keeps: runs, their events, and texts by hash."""

import json
import zlib
from collections.abc import Collection, Iterator, Sequence
from datetime import datetime
from pathlib import Path

from pydantic import ValidationError

from oncourse.ledger.address import Address
from oncourse.ledger.database import connect, storing
from oncourse.ledger.secrets import scrub
from oncourse.records.errors import InputError, StorageError
from oncourse.records.events import KINDS, Event
from oncourse.records.record import digest

_PAGE = 2_000
_RUN = "(SELECT number FROM runs WHERE id = ?)"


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

    def append(self, run: str, events: Sequence[Event], at: datetime) -> None:
        """Number the events and store them. One whose key is already there is dropped."""
        with self.transaction(run):
            ((last,),) = self.rows(f"SELECT max(id) FROM events WHERE run = {_RUN}", run)
            last = last or 0
            for event in events:
                stored = self.rows(
                    f"INSERT INTO events VALUES ({_RUN}, ?, ?, ?, ?, ?, ?, ?) "
                    "ON CONFLICT (run, key) WHERE key IS NOT NULL DO NOTHING RETURNING id",
                    *(run, last + 1, at.timestamp(), event.kind, event.key),
                    *(event.subgoal, event.attempt, _body(event, last + 1, at)),
                )
                last += len(stored)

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
        tests = {
            "subgoal = ?": subgoal,
            "at >= ?": since and since.timestamp(),
            "at <= ?": until and until.timestamp(),
        }
        tests = {test: value for test, value in tests.items() if value is not None}
        where = "".join(f" AND {test}" for test in tests)
        if kinds:
            where += f" AND kind IN ({','.join('?' * len(kinds))})"
        while True:
            rows = self.rows(
                f"SELECT id, kind, body FROM events WHERE run = {_RUN} AND id > ?{where} "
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
            f"SELECT id, kind, body FROM events WHERE run = {_RUN} AND key BETWEEN ? AND ?",
            *(run, first, last),
        )
        return [self._event(run, *row) for row in sorted(rows)]

    def _event(self, run: str, number: int, kind: str, body: str) -> Event:
        try:
            return KINDS[kind].model_validate_json(body)
        except (KeyError, ValidationError) as error:
            raise StorageError(
                f"Event {number} ({kind}) of run {run} in {self.path} cannot be read. If a newer "
                "oncourse wrote it, upgrade; if not, restore the home from a backup."
            ) from error

    def put(self, content: str | bytes) -> str:
        """Store a text or a file once, compressed, and return its hash."""
        data = scrub(content).encode(errors="replace") if isinstance(content, str) else content
        name = digest(data)
        if not self.rows("SELECT 1 FROM texts WHERE hash = ?", name):
            query = "INSERT INTO texts VALUES (?, ?) ON CONFLICT DO NOTHING"
            self.rows(query, name, zlib.compress(data))
        return name

    def data(self, name: str) -> bytes:
        """The stored bytes with this hash."""
        rows = self.rows("SELECT body FROM texts WHERE hash = ?", name)
        if not rows:
            raise StorageError(f"{self.path} lacks the text {name}. Restore it from a backup.")
        with storing(self.path):
            return zlib.decompress(rows[0][0])


def _body(event: Event, number: int, at: datetime) -> str:
    """An event as JSON, with every field: a default that changes later must not change the past."""
    try:
        fields = event.model_dump(mode="json") | {"id": number, "at": at.isoformat()}
        text = json.dumps(fields, ensure_ascii=False, separators=(",", ":"))
        body = scrub(text).encode(errors="replace").decode()
        # One event that cannot be read back would close its run for good.
        type(event).model_validate_json(body)
    except ValueError as error:
        raise InputError(
            f"This {event.kind} event cannot be stored: it has text that is not Unicode, or is "
            "nested over about 190 deep. Give a plainer value."
        ) from error
    return body
