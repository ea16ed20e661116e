"""The home's format, as the migrations that build it. Append; never edit a released one."""

from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sqlite_utils import Database

# A run's `knows` and an entry's `ended` number consolidations. No number is used twice.
_SERIES = """
CREATE TABLE series_runs (
    number INTEGER PRIMARY KEY, series TEXT NOT NULL, run TEXT NOT NULL UNIQUE,
    ended INTEGER NOT NULL, knows INTEGER NOT NULL
);
CREATE TABLE schedules (
    series TEXT PRIMARY KEY, schedule TEXT NOT NULL, due REAL NOT NULL, run TEXT NOT NULL
);
CREATE TABLE consolidations (
    number INTEGER PRIMARY KEY AUTOINCREMENT, series TEXT NOT NULL, run TEXT NOT NULL UNIQUE,
    at TEXT NOT NULL, edition TEXT NOT NULL, last_entry INTEGER NOT NULL
);
CREATE INDEX consolidations_by_series ON consolidations (series);
CREATE TABLE memories (
    id INTEGER PRIMARY KEY AUTOINCREMENT, series TEXT NOT NULL, key TEXT NOT NULL,
    kind TEXT NOT NULL, ended INTEGER, expires REAL, words TEXT NOT NULL, body TEXT NOT NULL
);
CREATE INDEX memories_by_kind ON memories (series, kind);
CREATE INDEX memories_by_expiry ON memories (expires) WHERE expires IS NOT NULL;
CREATE VIRTUAL TABLE memory_words USING fts5 (
    words, content = '', detail = none, columnsize = 0, tokenize = "ascii tokenchars '.'"
)
"""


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
    for statement in _SERIES.split(";"):
        db.execute(statement)


def _second(db: "Database") -> None:
    """Events also gain kinds and fields that a reader of format 1 would refuse."""
    db.execute(
        "CREATE TABLE held_texts (run INTEGER, hash TEXT, PRIMARY KEY (run, hash)) WITHOUT ROWID"
    )


MIGRATIONS: list[Callable[["Database"], None]] = [_first, _second]
