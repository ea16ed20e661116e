"""The SQLite file behind a home: runs, their events, and texts by hash."""

import errno
import json
import sqlite3
import threading
import weakref
import zlib
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any

from filelock import FileLock
from pydantic import ValidationError

from oncourse.ledger import schema
from oncourse.ledger.secrets import scrub
from oncourse.records.errors import InputError, StorageError
from oncourse.records.events import KINDS, Event
from oncourse.records.record import digest

_BUSY_SECONDS = 60
_PAGE = 2_000
_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_DAMAGED = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_RUN = "(SELECT number FROM runs WHERE id = ?)"


@contextmanager
def storing(place: Path | str) -> Iterator[None]:
    """Report a failure of the disk or of SQLite as what it means to the user."""
    try:
        yield
    except (sqlite3.Error, OSError, zlib.error) as error:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if isinstance(error, zlib.error) or code in _DAMAGED:
            raise StorageError(
                f"{place} is damaged: {error}. Restore it from a backup, or if it is a run's "
                "checkpoints.db, delete it and resume."
            ) from error
        raise StorageError(
            f"Cannot use {place}: {error}. Check that the disk has room and the folder can be "
            "written, then resume: what was recorded is safe."
        ) from error


def raise_if_disk_full(error: Exception) -> None:
    """A full disk is no fault of the work that met it, so it is not recorded as its failure."""
    if isinstance(error, OSError) and error.errno in _FULL:
        with storing(error.filename or "the disk"):
            raise error


class Store:
    """One connection to a home's ledger, for any number of threads."""

    def __init__(self, home: Path) -> None:
        self.home = home
        self.path = home / "ledger.db"
        self.lock = threading.RLock()
        with storing(self.path):
            home.mkdir(parents=True, exist_ok=True)
            if (home / "ledger.db-wal").exists():
                # Closing a connection that can write would fold a newer home's log into its file.
                uri = f"{self.path.absolute().as_uri()}?mode=ro"
                with closing(sqlite3.connect(uri, timeout=_BUSY_SECONDS, uri=True)) as reader:
                    self._version(reader)
            self._sql = sqlite3.connect(
                self.path, timeout=_BUSY_SECONDS, check_same_thread=False, isolation_level=None
            )
            close = weakref.finalize(self, self._sql.close)
            try:
                # An effect's intent must outlive a power cut, not only the process.
                self._sql.execute("PRAGMA synchronous = FULL")
                if self._version(self._sql) != len(schema.MIGRATIONS):
                    self._migrate()
            except BaseException:
                close()
                raise

    def _version(self, sql: sqlite3.Connection) -> int:
        version: int = sql.execute("PRAGMA user_version").fetchone()[0]
        if version > len(schema.MIGRATIONS):
            raise StorageError(
                f"{self.home} has format {version}, from a newer oncourse; this one reads up to "
                f"{len(schema.MIGRATIONS)}. Upgrade oncourse. The home was not changed."
            )
        return version

    def _migrate(self) -> None:
        from sqlite_utils import Database  # It loads numpy if that is installed, which is slow.

        # Switching to WAL does not wait for other connections, so first openers take turns.
        with FileLock(self.home / "migrate.lock"):
            self._sql.execute("PRAGMA journal_mode = WAL")
            db = Database(self._sql, execute_plugins=False)
            with self.transaction():
                for migration in schema.MIGRATIONS[self._version(self._sql) :]:
                    migration(db)
                self._sql.execute(f"PRAGMA user_version = {len(schema.MIGRATIONS)}")

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """All or nothing. The write lock is taken first, so reading then writing cannot fail."""
        with self.lock, storing(self.path):
            if self._sql.in_transaction:
                yield
                return
            self._sql.execute("BEGIN IMMEDIATE")
            try:
                # A newer oncourse may have migrated the home during a run of days.
                self._version(self._sql)
                yield
                self._sql.execute("COMMIT")
            finally:
                self._sql.rollback()

    def rows(self, query: str, *values: Any) -> list[Any]:
        """Run one statement."""
        with self.lock, storing(self.path):
            return self._sql.execute(query, values).fetchall()

    def runs(self) -> list[str]:
        """The ids of the home's runs, oldest first."""
        return [run for (run,) in self.rows("SELECT id FROM runs ORDER BY number")]

    def heads(self) -> dict[str, int]:
        """The id of each run's last event, oldest run first."""
        last = "SELECT max(id) FROM events WHERE run = number"
        return dict(self.rows(f"SELECT id, ({last}) FROM runs ORDER BY number"))

    def check_unused(self, run: str) -> None:
        # An id is a folder's name too, and many file systems ignore case.
        if self.rows("SELECT 1 FROM runs WHERE id = ? COLLATE NOCASE", run):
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
        with self.transaction():
            ((last,),) = self.rows(f"SELECT max(id) FROM events WHERE run = {_RUN}", run)
            last = last or 0
            for event in events:
                last += self._sql.execute(
                    f"INSERT INTO events VALUES ({_RUN}, ?, ?, ?, ?, ?, ?, ?) "
                    "ON CONFLICT (run, key) WHERE key IS NOT NULL DO NOTHING",
                    (
                        *(run, last + 1, at.timestamp(), event.kind, event.key),
                        *(event.subgoal, event.attempt, _body(event, last + 1, at)),
                    ),
                ).rowcount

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
            self.rows("INSERT OR IGNORE INTO texts VALUES (?, ?)", name, zlib.compress(data))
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
