"""The interface over SQLite and Postgres, and the translation of their errors for users."""

import errno
import sqlite3
import threading
import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import wraps
from pathlib import Path
from typing import Any, ParamSpec, Protocol, TypeVar

from oncourse.records.errors import StorageError

P = ParamSpec("P")
T = TypeVar("T")

_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_DAMAGED = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_RETRIES = 10


class DroppedError(StorageError):
    """The connection was lost during a transaction. None of it took effect, so it can rerun."""


class LeaseLostError(StorageError):
    """This process missed its heartbeats, or its lock file is gone. Another may have its work."""


class Lease(Protocol):
    """The right to drive one run."""

    def holder(self) -> str | None:
        """Who holds it, if anyone."""

    def held(self) -> AbstractContextManager[int | None]:
        """Hold it, or raise an error that names the holder. Yields a fence if it can be lost."""


class Database(ABC):
    """One connection, for any number of threads. `place` names it in errors.

    `folder` has this machine's files for the home. `site` distinguishes that folder from another
    machine's. `outages` counts the times that the connection was lost.
    """

    place: Path | str
    folder: Path
    site = ""
    outages = 0

    def __init__(self) -> None:
        self.lock = threading.RLock()

    @abstractmethod
    def transaction(
        self, run: str | None = None, fence: int | None = None
    ) -> AbstractContextManager[None]:
        """A transaction that excludes other writers of `run` or, with no `run`, of the series.

        With a `fence`, it takes effect only while that lease is held.
        """

    @abstractmethod
    def rows(self, query: str, *values: Any) -> list[Any]:
        """Run one statement, in SQL that both databases accept."""

    @abstractmethod
    def lease(self, run: str) -> Lease: ...

    @abstractmethod
    def check_fence(self, fence: int) -> None:
        """Raise `LeaseLostError` unless that lease is still held."""

    @abstractmethod
    def lock_texts(self) -> None:
        """Wait for each transaction that has stored a text, and keep new ones out of this one."""

    @abstractmethod
    def erase_deleted(self) -> None:
        """Remove what deleted rows have left in the database's files, as far as a client can."""

    def has_workers(self, for_own_code: bool) -> bool:
        """Whether any `oncourse worker` is alive that could take a run of this kind."""
        return False

    @abstractmethod
    def add_words(self, entry: int, words: Sequence[str]) -> None:
        """Add a memory entry to the word index."""

    @abstractmethod
    def drop_words(self, entry: int, words: Sequence[str]) -> None:
        """Remove a memory entry from the word index, given the same words."""

    @abstractmethod
    def having_words(self, words: Sequence[str], last: int, limit: int, order: str) -> list[int]:
        """The entries up to `last` that have every word: the first `limit`, ASC or DESC."""


def check_format(place: object, version: int, known: int) -> int:
    if version > known:
        raise StorageError(
            f"{place} has format {version}, from a newer oncourse; this one reads up to "
            f"{known}. Upgrade oncourse. The home was not changed."
        )
    return version


def retry_transaction(function: Callable[P, T]) -> Callable[P, T]:
    """Decorator: rerun a function if its transaction is lost with the connection."""

    @wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        for _ in range(_RETRIES):
            try:
                return function(*args, **kwargs)
            except DroppedError:
                continue
        return function(*args, **kwargs)

    return call


@contextmanager
def storing(place: Path | str) -> Iterator[None]:
    """Convert a disk or SQLite error to a `StorageError` that says what to do."""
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
    """Raise `StorageError` for a full disk, so that it is not recorded as the work's failure."""
    if isinstance(error, OSError) and error.errno in _FULL:
        with storing(error.filename or "the disk"):
            raise error
