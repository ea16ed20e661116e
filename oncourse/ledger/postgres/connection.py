"""A Postgres connection that survives server restarts by waiting and reconnecting."""

import logging
import os
import re
import secrets
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, lru_cache
from itertools import count
from typing import Any, TypeVar

import psycopg
from psycopg.conninfo import conninfo_to_dict

from oncourse.ledger.address import Address
from oncourse.ledger.database import DroppedError, LeaseLostError, check_format
from oncourse.ledger.postgres import postgres_schema
from oncourse.ledger.postgres.liveness import DISCONNECT_DEAD
from oncourse.records.errors import InputError, StorageError

T = TypeVar("T")
Sql = psycopg.Connection[Any]

_LONGEST_WAIT, _TELL_EVERY, _TRIES = 2.0, 60.0, 10
# A network partition raises no error, so these bound how long one goes unnoticed.
_DEFAULTS = {
    "connect_timeout": 10,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "keepalives_count": 4,
    "tcp_user_timeout": 30_000,
}
# Query plans are cached, and one made for an empty table would keep scanning all of it.
_SESSION = """
SET search_path = oncourse; SET default_transaction_isolation = 'read committed';
SET enable_seqscan = off; SET jit = off; SET idle_in_transaction_session_timeout = '5min';
SELECT set_config('synchronous_commit', 'on', false)
    WHERE current_setting('synchronous_commit') = 'off'
"""
# If the connection is lost during a commit, this counter shows whether the commit succeeded.
_BEGIN = """
INSERT INTO commits VALUES (%s, 1, now())
ON CONFLICT (writer) DO UPDATE SET number = commits.number + 1, at = now()
RETURNING number, (SELECT format FROM home),
    (SELECT fence FROM leases WHERE fence = %s::bigint FOR KEY SHARE)
"""
_LOCK = "SELECT pg_advisory_xact_lock(hashtextextended(%s, 0))"
_TRY_LOCK = "SELECT pg_try_advisory_xact_lock(hashtextextended(%s, 0))"
# Longer than the server's default `deadlock_timeout`, so that it still finds deadlocks.
_WAIT = "SAVEPOINT waiting; SET LOCAL lock_timeout = '2s'"
_WAITED = "SET LOCAL lock_timeout TO DEFAULT; RELEASE waiting"
# A transaction keeps its first view of pg_stat_activity, unless that is cleared.
_STOP_WAITING = "ROLLBACK TO waiting; RELEASE waiting; SELECT pg_stat_clear_snapshot()"
_END_BACKEND = (
    "SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
    "WHERE pid = %s AND application_name = %s AND pid != pg_backend_pid()"
)

_log = logging.getLogger("oncourse")


class _ConnectionLostError(StorageError):
    """Unwinds a transaction whose connection is gone, as far as its outermost block."""


@cache
def application(pid: int) -> str:
    """The `application_name` of every connection of this process."""
    return f"oncourse {pid} {secrets.token_hex(4)}"


def lease_lost() -> LeaseLostError:
    return LeaseLostError(
        "This process gave no sign of life for too long, so its work was handed on. Nothing is "
        "lost; `oncourse status` shows where the run stands."
    )


class Connection:
    """A reconnecting connection. With `quiet`, it does not log its waits for the server."""

    def __init__(self, address: Address, quiet: bool = False) -> None:
        self.address, self._quiet = address, quiet
        self.lock = threading.RLock()
        self.outages = 0
        self._writer = secrets.token_hex(8)
        # The locks of the open transaction, if there is one.
        self._locks: set[str] | None = None
        try:
            self._open()
        except psycopg.Error as error:
            raise StorageError(
                f"Cannot connect to {address}: {self._reason(error)}. Check the URL, and that the "
                "server is up. The password may be in the URL, in PGPASSWORD or in ~/.pgpass."
            ) from None

    def _open(self) -> None:
        try:
            given = conninfo_to_dict(self.address.name)
        except psycopg.Error as error:
            raise InputError(f"{self.address} cannot be a home: {self._reason(error)}.") from None
        ours = {"application_name": application(os.getpid()), "client_encoding": "utf8"}
        options: dict[str, Any] = _DEFAULTS | given | self.address.secrets | ours
        self._sql: Sql = psycopg.connect(autocommit=True, **options)
        self.close = weakref.finalize(self, _close, self._sql, os.getpid())
        self._sql.execute(_SESSION)
        self._backend = self._sql.info.backend_pid

    def _reason(self, error: psycopg.Error) -> str:
        return " ".join(str(error).partition("\n")[0].split()).rpartition("failed: ")[2].rstrip(".")

    def _reconnect(self) -> None:
        """Retry with no limit, since a run that takes days must survive database maintenance."""
        old, told = self._backend, time.monotonic() - _TELL_EVERY + _LONGEST_WAIT
        for tries in count():
            try:
                self._open()
                # The server may not have noticed, and would keep that connection's locks.
                self._sql.execute(_END_BACKEND, [old, application(os.getpid())])
                return
            except psycopg.Error as error:
                self.close()
                if not self._quiet and time.monotonic() - told > _TELL_EVERY:
                    _log.warning("Waiting for %s: %s.", self.address, self._reason(error))
                    told = time.monotonic()
            time.sleep(min(0.05 * 2 ** min(tries, 10), _LONGEST_WAIT))

    def use(self, work: Callable[[Sql], T]) -> T:
        """Run `work`. Outside a transaction it reruns after a reconnect, so it must only read."""
        with self.lock:
            for _ in range(_TRIES):
                if self._sql.closed and self._locks is None:
                    self._reconnect()
                try:
                    return work(self._sql)
                except psycopg.Error as error:
                    why = self._reason(error)
                    if not (self._sql.closed or isinstance(error, psycopg.errors.DeadlockDetected)):
                        raise self._unusable(why) from error
                self.outages += 1
                self.close()
                if self._locks is not None:
                    raise _ConnectionLostError(why)
            raise self._unusable(why)

    def _unusable(self, why: str) -> StorageError:
        return StorageError(
            f"Cannot use {self.address}: {why}. Mend that on the server, then resume: what was "
            "recorded is safe."
        )

    def rows(self, query: str, *values: Any) -> list[Any]:
        # Postgres has no text with a NUL in it. In an event's body, JSON has already escaped it.
        given = [v.replace("\0", "\ufffd") if isinstance(v, str) else v for v in values]

        def run(sql: Sql) -> list[Any]:
            cursor = sql.execute(_translated(query), given, binary=True)
            return cursor.fetchall() if cursor.description else []

        return self.use(run)

    @contextmanager
    def transaction(self, lock: str | None = None, fence: int | None = None) -> Iterator[None]:
        """A transaction under the advisory `lock`. The fence's lease cannot end before it does."""
        with self.lock:
            if self._locks is not None:
                self._take(lock)
                yield
                return
            try:
                number = self._begin(fence)
                self._locks = set()
                self._take(lock)
                yield
                self._commit(number)
            except _ConnectionLostError as error:
                raise DroppedError(
                    f"The connection to {self.address} was lost ({error}), and that change was "
                    "not made. Try again."
                ) from None
            finally:
                self._locks = None
                self._roll_back()

    def _begin(self, fence: int | None = None) -> int:
        def begin(sql: Sql) -> Any:
            sql.execute("BEGIN")
            return sql.execute(_BEGIN, [self._writer, fence]).fetchone()

        number, version, held = self.use(begin)
        # A newer oncourse may have migrated the home during a run of days.
        check_format(self.address, version, len(postgres_schema.MIGRATIONS))
        if held != fence:
            raise lease_lost()
        return int(number)

    def _take(self, lock: str | None) -> None:
        assert self._locks is not None
        if lock is not None and lock not in self._locks:
            self.use(lambda sql: self._wait_for(sql, lock))
            self._locks.add(lock)

    def _wait_for(self, sql: Sql, lock: str) -> None:
        """Take a lock. Its holder may be frozen, with no other process there to notice."""
        name = [f"oncourse {lock}"]
        if sql.execute(_TRY_LOCK, name).fetchall() == [(True,)]:
            return
        for tries in count():
            sql.execute(_WAIT)
            with suppress(psycopg.errors.LockNotAvailable):
                sql.execute(_LOCK, name)
                sql.execute(_WAITED)
                return
            sql.execute(_STOP_WAITING)
            sql.execute(DISCONNECT_DEAD)
            if not (tries or self._quiet):
                _log.warning(
                    "Waiting for another process that is writing to %s. If it is frozen, this goes "
                    "on once it has missed six heartbeats, or after 5 minutes at most.",
                    lock,
                )

    def _commit(self, number: int) -> None:
        try:
            self.use(lambda sql: sql.execute("COMMIT"))
        except _ConnectionLostError:
            self._locks = None
            # The counter is lower still if the server lost earlier commits too, as in a failover.
            if self._begin() <= number:
                raise

    @property
    def is_up(self) -> bool:
        return not self._sql.closed

    def _roll_back(self) -> None:
        if self._sql.info.transaction_status != psycopg.pq.TransactionStatus.IDLE:
            with suppress(psycopg.Error):  # The connection is gone, and the transaction with it.
                self._sql.execute("ROLLBACK")


def _close(sql: Sql, pid: int) -> None:
    if pid == os.getpid():  # A forked child must not close its parent's connection.
        sql.close()


@lru_cache(maxsize=256)
def _translated(query: str) -> bytes:
    """Convert SQLite's SQL: use `%s` placeholders, and drop the unary plus that hints its plan."""
    return re.sub(r"\+(?=[a-z])", "", query).replace("?", "%s").encode()
