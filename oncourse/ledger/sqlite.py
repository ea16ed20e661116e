"""The SQLite implementation of `Database`: one file, and an OS lock for each run's lease."""

import json
import sqlite3
import time
import weakref
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock

from oncourse.ledger import sqlite_schema
from oncourse.ledger.database import Database, check_format, storing
from oncourse.ledger.lease import FileFences, FileLease
from oncourse.records.errors import StorageError

_BUSY_SECONDS = 60
_HAVING = (
    "SELECT json_group_array(rowid) FROM (SELECT rowid FROM memory_words(?) WHERE rowid <= ? "
    "ORDER BY rowid {} LIMIT ?)"
)


class SQLite(Database):
    def __init__(self, home: Path) -> None:
        super().__init__()
        self._fences = FileFences()
        self.folder, self.place = home, (path := home / "ledger.db")
        with storing(path):
            home.mkdir(parents=True, exist_ok=True)
            if (home / "ledger.db-wal").exists():
                # Closing a writable connection would checkpoint a newer format's WAL into its file.
                uri = f"{path.absolute().as_uri()}?mode=ro"
                with closing(sqlite3.connect(uri, timeout=_BUSY_SECONDS, uri=True)) as reader:
                    self._version(reader)
            self._sql = sqlite3.connect(
                path, timeout=_BUSY_SECONDS, check_same_thread=False, isolation_level=None
            )
            close = weakref.finalize(self, self._sql.close)
            try:
                # An effect's intent must outlive a power cut, not only the process.
                self._sql.execute("PRAGMA synchronous = FULL")
                if self._version(self._sql) != len(sqlite_schema.MIGRATIONS):
                    self._migrate()
            except BaseException:
                close()
                raise

    def _version(self, sql: sqlite3.Connection) -> int:
        version: int = sql.execute("PRAGMA user_version").fetchone()[0]
        return check_format(self.folder, version, len(sqlite_schema.MIGRATIONS))

    def _migrate(self) -> None:
        import sqlite_utils  # It loads numpy if that is installed, which is slow.

        # Switching to WAL does not wait for other connections, so serialise it with a file lock.
        with FileLock(self.folder / "migrate.lock"):
            if self._version(self._sql) == 0 and any(self.folder.glob("runs/*/goal.md")):
                raise StorageError(
                    f"{self.place} is empty, though {self.folder / 'runs'} has runs. Restore it "
                    "from a backup, or move that folder away to start afresh."
                )
            self._sql.execute("PRAGMA journal_mode = WAL")
            db = sqlite_utils.Database(self._sql, execute_plugins=False)
            with self.transaction():
                for migration in sqlite_schema.MIGRATIONS[self._version(self._sql) :]:
                    migration(db)
                self._sql.execute(f"PRAGMA user_version = {len(sqlite_schema.MIGRATIONS)}")

    @contextmanager
    def transaction(self, run: str | None = None, fence: int | None = None) -> Iterator[None]:
        """The write lock is taken first, so reading then writing cannot fail."""
        with self.lock, storing(self.place):
            if self._sql.in_transaction:
                yield
                return
            self._sql.execute("BEGIN IMMEDIATE")
            try:
                # A newer oncourse may have migrated the home during a run of days.
                self._version(self._sql)
                if fence is not None:
                    self.check_fence(fence)
                yield
                self._sql.execute("COMMIT")
            finally:
                self._sql.rollback()

    def rows(self, query: str, *values: Any) -> list[Any]:
        with self.lock, storing(self.place):
            return self._sql.execute(query, values).fetchall()

    def lease(self, run: str) -> FileLease:
        return FileLease(self.folder / "runs" / run / ".state", run, self._fences)

    def check_fence(self, fence: int) -> None:
        self._fences.check(fence)

    def lock_texts(self) -> None:
        """A transaction already keeps every other writer out."""

    def erase_deleted(self) -> None:
        # `secure_delete` is not enough: it misses the copies that moving rows between pages leaves.
        self.rows("VACUUM")
        deadline = time.monotonic() + _BUSY_SECONDS
        # It reports "busy" at once, with no wait, while another connection is checkpointing.
        while self.rows("PRAGMA wal_checkpoint(TRUNCATE)")[0][0]:
            if time.monotonic() > deadline:
                raise StorageError(f"Another program has kept {self.place} busy.")
            time.sleep(0.05)

    def add_words(self, entry: int, words: Sequence[str]) -> None:
        self.rows("INSERT INTO memory_words (rowid, words) VALUES (?, ?)", entry, " ".join(words))

    def drop_words(self, entry: int, words: Sequence[str]) -> None:
        self.rows(
            "INSERT INTO memory_words (memory_words, rowid, words) VALUES ('delete', ?, ?)",
            *(entry, " ".join(words)),
        )

    def having_words(self, words: Sequence[str], last: int, limit: int, order: str) -> list[int]:
        # A word never holds a quotation mark, so in quotes it is only text.
        query = " ".join(f'"{word}"' for word in words)
        ((numbers,),) = self.rows(_HAVING.format(order), query, last, limit)
        return sorted(json.loads(numbers), reverse=order == "DESC")
