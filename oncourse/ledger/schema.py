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


MIGRATIONS: list[Callable[["Database"], None]] = [_first]
