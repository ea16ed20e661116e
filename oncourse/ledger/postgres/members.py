"""Tracks live processes by procrastinate's heartbeats, and ends the leases of dead ones."""

import logging
import os
import secrets
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Literal

from oncourse.ledger.database import retry_transaction
from oncourse.ledger.lease import busy, this_process
from oncourse.ledger.postgres.connection import Connection, application
from oncourse.ledger.postgres.jobs import manager, run_now
from oncourse.ledger.postgres.liveness import ALIVE, DISCONNECT_DEAD, MEMBERS
from oncourse.records.errors import InputError, StorageError

# Which runs' attempts a process takes: only its own, those with a stored recipe, or all.
Takes = Literal["none", "recipes", "all"]

_BEATS_MISSED = 6
_FOR_EVER = 1e9

_log = logging.getLogger("oncourse")


def heartbeat() -> float:
    """Seconds between heartbeats."""
    given = os.environ.get("ONCOURSE_HEARTBEAT") or "5"
    with suppress(ValueError):
        if 0.1 <= (seconds := float(given)) <= 3_600:
            return seconds
    raise InputError(f"ONCOURSE_HEARTBEAT is {given[:40]!r}. Give seconds, from 0.1 to 3600.")


class Member:
    """This process's registration as a worker. It sends heartbeats while `present` is open."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self._takes: Takes = "none"
        self._token, self._uses, self._lock = "", 0, threading.Lock()
        self._gone = threading.Event()

    @contextmanager
    def present(self, takes: Takes = "none") -> Iterator[None]:
        with self._lock:
            if not self._uses:
                self._token, self._takes = secrets.token_hex(8), takes
                self._register()
            self._uses += 1
        try:
            yield
        finally:
            with self._lock:
                self._uses -= 1
                if not self._uses:
                    self._gone.set()
                    self._unregister()

    def _unregister(self) -> None:
        """Unregister. If the server is unreachable, the heartbeat timeout does so instead."""
        if self.connection.is_up:
            self._beating.join(heartbeat())
            with suppress(StorageError):
                _remove(self.connection, "token = ?", self._token)

    def _register(self) -> None:
        # Use a separate connection and thread, so that no lock or busy code delays a heartbeat.
        own = Connection(self.connection.address, quiet=True)
        self._beat(own)
        remove_dead(own)
        self._gone = threading.Event()
        self._beating = threading.Thread(
            target=self._heartbeat_loop,
            args=(own, self._gone),
            name="oncourse-heartbeat",
            daemon=True,
        )
        self._beating.start()

    def _heartbeat_loop(self, own: Connection, gone: threading.Event) -> None:
        seconds, outages, grace_ends = heartbeat(), 0, 0.0
        while not gone.wait(seconds):
            try:
                self._beat(own)
                if own.outages != outages:
                    # The same outage may have stopped the other workers' heartbeats too.
                    outages, grace_ends = own.outages, time.monotonic() + seconds * _BEATS_MISSED
                if time.monotonic() > grace_ends:
                    remove_dead(own)
            except StorageError as error:
                _log.warning("A heartbeat was missed. %s", error)
        own.close()

    @retry_transaction
    def _beat(self, own: Connection) -> None:
        with own.transaction():
            run_now(manager(own).update_heartbeat(self.worker(own)))

    def worker(self, connection: Connection) -> int:
        """Its worker id, valid for this transaction. Once marked as dead, it gets a new one."""
        mine = "SELECT worker FROM members WHERE token = ? FOR KEY SHARE"
        while not (found := connection.rows(mine, self._token)):
            connection.rows(
                "INSERT INTO members VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING",
                *(self._token, this_process(), application(os.getpid()), self._takes),
                *(heartbeat() * _BEATS_MISSED, run_now(manager(connection).register_worker())),
            )
        return int(found[0][0])

    @retry_transaction
    def lease(self, name: str) -> int | None:
        """Take a lease and return its fence, unless another has it."""
        query = (
            "INSERT INTO leases (name, worker) VALUES (?, ?) ON CONFLICT DO NOTHING RETURNING fence"
        )
        with self.connection.transaction():
            taken = self.connection.rows(query, name, self.worker(self.connection))
        return taken[0][0] if taken else None

    @retry_transaction
    def release(self, fence: int) -> None:
        with self.connection.transaction():
            self.connection.rows("DELETE FROM leases WHERE fence = ?", fence)

    def has_workers(self, for_own_code: bool) -> bool:
        query = f"SELECT 1 FROM {MEMBERS} WHERE takes IN ('all', ?) AND {ALIVE} LIMIT 1"
        return bool(self.connection.rows(query, "all" if for_own_code else "recipes"))


def remove_dead(connection: Connection) -> None:
    """Mark workers with no recent heartbeat as dead: end their leases and requeue their jobs."""
    connection.rows(DISCONNECT_DEAD)
    _remove(connection, f"NOT {ALIVE}")


@retry_transaction
def _remove(connection: Connection, where: str, *values: object) -> None:
    jobs = manager(connection)
    with connection.transaction():
        # Never wait for a lock, since this thread also sends the heartbeat.
        query = (
            f"SELECT worker FROM {MEMBERS} WHERE {where} AND NOT EXISTS (SELECT FROM leases WHERE "
            "worker = members.worker AND fence NOT IN (SELECT fence FROM leases held WHERE "
            "held.worker = members.worker FOR UPDATE SKIP LOCKED)) FOR UPDATE SKIP LOCKED"
        )
        if not (dead := connection.rows(query, *values)):
            return
        for (worker,) in dead:
            run_now(jobs.unregister_worker(worker))
        # Each member has its own timeout, so the stalled jobs are those with no worker left.
        for job in run_now(jobs.get_stalled_jobs(seconds_since_heartbeat=_FOR_EVER)):
            run_now(jobs.retry_job(job))
        connection.rows("DELETE FROM commits WHERE at < now() - interval '30 days'")


class RunLease:
    """The right to be a run's planner."""

    def __init__(self, member: Member, run: str) -> None:
        self._member, self._connection, self._run = member, member.connection, run
        self._name = f"run {run}"

    def holder(self) -> str | None:
        query = (
            f"SELECT members.name FROM {MEMBERS} JOIN leases USING (worker) "
            f"WHERE leases.name = ? AND {ALIVE}"
        )
        return next((name for (name,) in self._connection.rows(query, self._name)), None)

    @contextmanager
    def held(self) -> Iterator[int]:
        with self._member.present():
            while not (fence := self._member.lease(self._name)):
                if holder := self.holder():
                    patience = heartbeat() * _BEATS_MISSED
                    raise busy(self._run, holder, f" If it has died, try again in {patience:g} s.")
                remove_dead(self._connection)
                time.sleep(0.05)
            try:
                yield fence
            finally:
                with suppress(StorageError):  # It then ends when the worker is unregistered.
                    self._member.release(fence)
