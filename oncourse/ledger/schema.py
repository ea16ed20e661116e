"""The home's format, as the migrations that build it. Append; never edit a released one."""

from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sqlite_utils import Database


def _first(db: "Database") -> None:
    db.table("runs").create({"number": int, "id": str}, pk="number", not_null={"id"})
    db.table("runs").create_index(["id"], unique=True)
    db.table("texts").create({"hash": str, "body": bytes}, pk="hash", not_null={"body"})
    events = db.table("events")
    events.create(
        {
            "run": int,
            "id": int,
            "at": float,
            "kind": str,
            "key": str,
            "subgoal": str,
            "attempt": int,
            "body": str,
        },
        pk=("run", "id"),
        not_null={"at", "kind", "body"},
    )
    db.execute("CREATE UNIQUE INDEX events_by_key ON events (run, key) WHERE key IS NOT NULL")
    db.execute(
        "CREATE INDEX events_by_subgoal ON events (run, subgoal, id) WHERE subgoal IS NOT NULL"
    )


def _series(db: "Database") -> None:
    for statement in (
        "CREATE TABLE series_runs (number INTEGER PRIMARY KEY, series TEXT NOT NULL, "
        "run TEXT NOT NULL UNIQUE, ended INTEGER NOT NULL)",
        "CREATE INDEX runs_by_series ON series_runs (series, number)",
        "CREATE TABLE schedules (series TEXT PRIMARY KEY, schedule TEXT NOT NULL, "
        "due REAL NOT NULL, run TEXT NOT NULL)",
        # The number of a forgotten entry is never given to another.
        "CREATE TABLE memories (id INTEGER PRIMARY KEY AUTOINCREMENT, series TEXT NOT NULL, "
        "key TEXT NOT NULL, kind TEXT NOT NULL, status TEXT NOT NULL, seen REAL NOT NULL, "
        "expires REAL, body TEXT NOT NULL)",
        "CREATE INDEX memories_by_key ON memories (series, key)",
        "CREATE INDEX memories_by_date ON memories (series, kind, status, seen)",
        "CREATE INDEX memories_by_expiry ON memories (expires) WHERE expires IS NOT NULL",
        "CREATE VIRTUAL TABLE memory_words USING fts5 (words, tokenize = \"ascii tokenchars '.'\")",
        "CREATE TABLE forgotten (series TEXT, key TEXT, at REAL NOT NULL, "
        "PRIMARY KEY (series, key))",
    ):
        db.execute(statement)


MIGRATIONS: list[Callable[["Database"], None]] = [_first, _series]
