"""The Postgres implementation of `Database`, and the local folder for its files."""

import os
import re
import secrets
from collections.abc import Sequence
from contextlib import AbstractContextManager
from functools import cached_property
from pathlib import Path
from typing import Any

from filelock import FileLock

from oncourse.ledger.address import Address
from oncourse.ledger.database import Database, check_format, storing
from oncourse.ledger.postgres import postgres_schema
from oncourse.ledger.postgres.connection import Connection, Sql, lease_lost
from oncourse.ledger.postgres.members import Member, RunLease
from oncourse.records.errors import StorageError

# An index's row has room for 2,700 bytes.
_LONGEST_WORD = 600
_HAVING = (
    "SELECT entry FROM memory_words first WHERE word = ? AND entry <= ? AND NOT EXISTS ("
    "SELECT FROM unnest(?::text[]) wanted WHERE NOT EXISTS ("
    "SELECT FROM memory_words WHERE word = wanted AND entry = first.entry)) "
    "ORDER BY entry {} LIMIT ?"
)
# Query the catalog directly: a connection's name cache may miss a table just created.
_HAS_HOME = "SELECT 1 FROM pg_tables WHERE schemaname = 'oncourse' AND tablename = 'home'"


def has_home(address: Address) -> bool:
    return bool(Connection(address).rows(_HAS_HOME))


class Postgres(Database):
    def __init__(self, address: Address) -> None:
        self.connection = connection = Connection(address)
        self.place, self.lock = address.name, connection.lock
        if connection.use(self._format) != len(postgres_schema.MIGRATIONS):
            connection.use(self._migrate)
        ((name, home),) = self.rows("SELECT current_database()::text, id FROM home")
        # The name has the home's id, so that a recreated database finds no stale files.
        self.folder = _folders() / re.sub(r"[^\w-]", "_", f"{name}-{home}")
        self.member = Member(connection)

    def _format(self, sql: Sql) -> int:
        if not sql.execute(_HAS_HOME).fetchall():
            return 0
        ((version,),) = sql.execute("SELECT format FROM home").fetchall()
        return check_format(self.place, version, len(postgres_schema.MIGRATIONS))

    def _migrate(self, sql: Sql) -> None:
        if (encoding := sql.info.parameter_status("server_encoding")) not in ("UTF8", "SQL_ASCII"):
            raise StorageError(
                f"{self.place} has the encoding {encoding}, which cannot hold every text. Make a "
                "database with `createdb --encoding UTF8 --template template0`."
            )
        with sql.transaction():
            sql.execute("SELECT pg_advisory_xact_lock(hashtextextended('oncourse format', 0))")
            if version := self._format(sql):
                # Each write reads this table first, so none is under way beside a migration.
                sql.execute("LOCK TABLE home")
            for migration in postgres_schema.MIGRATIONS[version:]:
                migration(sql)
            sql.execute("UPDATE home SET format = %s", [len(postgres_schema.MIGRATIONS)])

    @property
    def outages(self) -> int:  # type: ignore[override]
        return self.connection.outages

    @cached_property
    def site(self) -> str:  # type: ignore[override]
        path = self.folder / "site"
        with storing(path):
            self.folder.mkdir(parents=True, exist_ok=True)
            with FileLock(self.folder / "site.lock"):
                if not (path.exists() and path.stat().st_size):
                    path.write_text(secrets.token_hex(4))
                return f"@{path.read_text()}"

    def transaction(
        self, run: str | None = None, fence: int | None = None
    ) -> AbstractContextManager[None]:
        return self.connection.transaction("series" if run is None else f"run {run}", fence)

    def rows(self, query: str, *values: Any) -> list[Any]:
        return self.connection.rows(query, *values)

    def lease(self, run: str) -> RunLease:
        return RunLease(self.member, run)

    def check_fence(self, fence: int) -> None:
        if not self.rows("SELECT 1 FROM leases WHERE fence = ?", fence):
            raise lease_lost()

    def lock_texts(self) -> None:
        self.rows("LOCK TABLE held_texts IN EXCLUSIVE MODE")

    def erase_deleted(self) -> None:
        """The server's own vacuum and log retention decide that."""

    def has_workers(self, for_own_code: bool) -> bool:
        return self.member.has_workers(for_own_code)

    def add_words(self, entry: int, words: Sequence[str]) -> None:
        self.rows("INSERT INTO memory_words SELECT unnest(?::text[]), ?", _cut(words), entry)

    def drop_words(self, entry: int, words: Sequence[str]) -> None:
        query = "DELETE FROM memory_words WHERE word = ANY (?::text[]) AND entry = ?"
        self.rows(query, _cut(words), entry)

    def having_words(self, words: Sequence[str], last: int, limit: int, order: str) -> list[int]:
        if not (wanted := _cut(words)):
            return []
        found = self.rows(_HAVING.format(order), wanted[0], last, wanted[1:], limit)
        return [entry for (entry,) in found]


def _cut(words: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(word[:_LONGEST_WORD] for word in words))


def _folders() -> Path:
    state = Path(os.environ.get("XDG_STATE_HOME") or "~/.local/state", "oncourse")
    return Path(os.environ.get("ONCOURSE_FOLDER") or state).expanduser().absolute()
