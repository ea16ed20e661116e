"""A Postgres home's format, as the migrations that build it. Append; never edit a released one."""

import secrets
from collections.abc import Callable
from typing import Any

from psycopg import Connection

# Keys are looked up by range, which needs byte order (COLLATE "C") and not a locale's.
_LEDGER = """
CREATE TABLE runs (number bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, id text NOT NULL UNIQUE);
CREATE INDEX runs_by_folded_id ON runs (lower(id));
CREATE TABLE texts (hash text COLLATE "C" PRIMARY KEY, body bytea NOT NULL);
ALTER TABLE texts ALTER body SET STORAGE EXTERNAL;
CREATE TABLE events (
    run bigint, id bigint, at float8 NOT NULL, kind text NOT NULL, key text COLLATE "C",
    subgoal text COLLATE "C", attempt integer, body text NOT NULL, PRIMARY KEY (run, id)
);
CREATE UNIQUE INDEX events_by_key ON events (run, key) WHERE key IS NOT NULL;
CREATE INDEX events_by_subgoal ON events (run, subgoal, id) WHERE subgoal IS NOT NULL;
"""
_SERIES = """
CREATE TABLE series_runs (
    number bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, series text COLLATE "C" NOT NULL,
    run text NOT NULL UNIQUE, ended integer NOT NULL, knows bigint NOT NULL
);
CREATE TABLE schedules (
    series text COLLATE "C" PRIMARY KEY, schedule text NOT NULL, due float8 NOT NULL,
    run text NOT NULL
);
CREATE TABLE consolidations (
    number bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, series text COLLATE "C" NOT NULL,
    run text NOT NULL UNIQUE, at text NOT NULL, edition text NOT NULL, last_entry bigint NOT NULL
);
CREATE INDEX consolidations_by_series ON consolidations (series);
CREATE TABLE memories (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, series text COLLATE "C" NOT NULL,
    key text NOT NULL, kind text NOT NULL, ended bigint, expires float8, words text NOT NULL,
    body text NOT NULL
);
CREATE INDEX memories_by_kind ON memories (series, kind);
CREATE INDEX memories_by_expiry ON memories (expires) WHERE expires IS NOT NULL;
CREATE TABLE memory_words (word text COLLATE "C", entry bigint, PRIMARY KEY (word, entry));
-- SQLite's way to take a list of numbers as one value.
CREATE FUNCTION json_each(numbers text) RETURNS TABLE (value bigint) IMMUTABLE ROWS 10
    LANGUAGE plpgsql
    AS 'BEGIN RETURN QUERY SELECT json_array_elements_text(numbers::json)::bigint; END';
"""
# A member is a process with a heartbeat. Deleting it deletes its leases in the same transaction.
_MEMBERS = """
CREATE TABLE commits (writer text PRIMARY KEY, number bigint NOT NULL, at timestamptz NOT NULL);
CREATE TABLE members (
    token text PRIMARY KEY, name text NOT NULL, application text NOT NULL, takes text NOT NULL,
    patience float8 NOT NULL,
    worker bigint NOT NULL UNIQUE REFERENCES procrastinate_workers ON DELETE CASCADE
);
CREATE TABLE leases (
    fence bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, name text NOT NULL UNIQUE,
    worker bigint NOT NULL REFERENCES members (worker) ON DELETE CASCADE
);
"""


def _first(sql: Connection[Any]) -> None:
    from procrastinate.schema import SchemaManager

    # An administrator may have made it, for a role that cannot.
    if sql.execute("SELECT to_regnamespace('oncourse')").fetchone() == (None,):
        sql.execute("CREATE SCHEMA oncourse")
    sql.execute("CREATE TABLE home (id text NOT NULL, format integer NOT NULL)")
    sql.execute("INSERT INTO home VALUES (%s, 0)", [secrets.token_hex(4)])
    for statements in (_LEDGER, _SERIES, SchemaManager.get_schema(), _MEMBERS):
        sql.execute(statements)


def _second(sql: Connection[Any]) -> None:
    """Events also gain kinds and fields that a reader of format 1 would refuse."""
    sql.execute(
        'CREATE TABLE held_texts (run bigint, hash text COLLATE "C", PRIMARY KEY (run, hash))'
    )


MIGRATIONS: list[Callable[[Connection[Any]], None]] = [_first, _second]
