"""Running a model's pattern or SQL over the sources' tables, in a process with limits.

Neither `regex` nor SQLite can be held to a memory limit within a shared process. For a quick start
the script imports none of oncourse.
"""

import contextlib
import json
import re
import sqlite3
import sys
from collections.abc import Iterator
from datetime import datetime
from itertools import islice
from typing import Any

MAX_MEMORY = 1_000_000_000

_ALLOWED = (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE)
_DATE = re.compile(
    r"\d{4}[-/]\d\d?[-/]\d\d?|\d\d?\.\d\d?\.\d{4}"
    r"|\d\d?[- ][A-Za-z]{3,9},?[- ]\d{4}|[A-Za-z]{3,9} \d\d?,? \d{4}"
)
_DATE_FORMS = ("%Y %m %d", "%d %m %Y", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y")


def _grep(db: sqlite3.Connection, pattern: str, uris: list[str], most: int) -> dict[str, Any]:
    """For each document that matches, its number of matches and the offsets of the first few."""
    import regex

    # Flags that exclude each other raise the last two.
    try:
        compiled = regex.compile(pattern, regex.IGNORECASE | regex.MULTILINE)
    except (regex.error, RecursionError, OverflowError, ValueError, KeyError) as error:
        return {"problem": f"The pattern is no regular expression: {error}. Escape with \\."}
    found = {}
    for uri in uris:
        for (text,) in db.execute("SELECT text FROM documents WHERE uri = ?", [uri]):
            spans = (match.span() for match in compiled.finditer(text) if match[0].strip())
            if first := list(islice(spans, most)):
                found[uri] = len(first) + sum(1 for _ in spans), first
    return {"found": found}


def _select(
    db: sqlite3.Connection, sql: str, most: int, longest: int, separators: list[str]
) -> dict[str, Any]:
    """The first rows of a query, and which pieces of their text are in no column that it read."""
    tables = {name for (name,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'")}
    read: set[tuple[str, str]] = set()

    def authorize(action: int, table: str | None, column: str | None, *_: object) -> int:
        if action != sqlite3.SQLITE_READ:
            return sqlite3.SQLITE_OK if action in _ALLOWED else sqlite3.SQLITE_DENY
        if table in tables and column:
            read.add((str(table), column))
        return sqlite3.SQLITE_OK

    db.create_function("regexp", 2, _regexp, deterministic=True)
    db.create_function("iso_date", 1, _iso_date, deterministic=True)
    db.set_authorizer(authorize)
    cursor = db.execute(sql)
    names = [column[0] for column in cursor.description or ()]
    rows = [[_cell(value, longest) for value in row] for row in islice(cursor, most)]
    total = len(rows) + sum(1 for _ in cursor)
    # The authorizer is told of a common table expression as if it were a table. Page 1 is SQLite's.
    opens = any(row[1] == "OpenRead" and row[3] != 1 for row in db.execute(f"EXPLAIN {sql}"))
    db.set_authorizer(None)
    texts = {value for row in rows for value in row if isinstance(value, str)}
    unknown = _not_in_data(db, read, texts)
    pieces = {text: _pieces(text, separators) for text in unknown}
    unknown_pieces = _not_in_data(db, read, {each for part in pieces.values() for each in part})
    return {
        "names": names,
        "rows": rows,
        "total": total,
        "reads_a_table": opens,
        "joined": pieces,
        "made_up": [text for text in unknown if unknown_pieces.intersection(pieces[text])],
    }


def _cell(value: Any, longest: int) -> Any:
    if isinstance(value, bytes):
        value = value[:longest].decode(errors="replace")
    return value[:longest].replace("\0", " ") if isinstance(value, str) else value


def _pieces(text: str, separators: list[str]) -> list[str]:
    between = "|".join(map(re.escape, sorted(separators, key=len, reverse=True)))
    return [piece.strip() for piece in re.split(between, text) if piece.strip()]


def _not_in_data(db: sqlite3.Connection, read: set[tuple[str, str]], texts: set[str]) -> set[str]:
    """Those with letters that are no part of any value in the columns that were read."""
    left = {text: _folded(text) for text in texts if any(map(str.isalpha, text))}
    for batch in _values(db, read):
        if not left:
            break
        left = {text: folded for text, folded in left.items() if folded not in batch}
    return set(left)


def _values(db: sqlite3.Connection, read: set[tuple[str, str]]) -> Iterator[str]:
    for table, column in sorted(read, key=lambda each: each[1] == "text"):
        cursor = db.execute(f"SELECT `{column}` FROM `{table}` WHERE typeof(`{column}`) = 'text'")
        while rows := cursor.fetchmany(1 if column == "text" else 1_000):
            yield _folded("\0".join(value for (value,) in rows))


def _folded(text: str) -> str:
    return " ".join(text.casefold().split())


def _regexp(pattern: str, value: object) -> bool | None:
    import regex

    if value is None:
        return None
    return regex.search(pattern, str(value), regex.IGNORECASE | regex.MULTILINE) is not None


def _iso_date(value: object) -> str | None:
    """The first date in a value. 3/4/2020 is not taken for one, since it could be either."""
    if found := _DATE.search(str(value)):
        for form in _DATE_FORMS:
            with contextlib.suppress(ValueError):
                spaced = " ".join(re.findall(r"\w+", found[0]))
                return datetime.strptime(spaced, form).date().isoformat()  # noqa: DTZ007
    return None


def _main(address: str, seconds: int) -> None:
    if sys.platform != "win32":
        import resource

        # macOS refuses the first, and lower ones may be set. The second ends an orphan.
        for kind, most in ((resource.RLIMIT_AS, MAX_MEMORY), (resource.RLIMIT_CPU, seconds + 1)):
            with contextlib.suppress(ValueError):
                resource.setrlimit(kind, (most, most))
    request = json.load(sys.stdin)
    try:
        db = sqlite3.connect(f"{address}?mode=ro&immutable=1", uri=True)
        db.text_factory = lambda data: data.decode(errors="replace")
        # Sorting must meet the memory limit, and not fill the disk.
        db.execute("PRAGMA temp_store = MEMORY")
        db.execute(f"PRAGMA hard_heap_limit = {MAX_MEMORY}")
        reply = _grep(db, **request) if "pattern" in request else _select(db, **request)
    except MemoryError:
        reply = {"problem": f"It ran past the limit of {MAX_MEMORY // 10**9} GB. Ask for less."}
    except (sqlite3.Error, ValueError) as error:
        reply = {"sql_error": str(error)}
    json.dump(reply, sys.stdout)


if __name__ == "__main__":
    _main(sys.argv[1], int(sys.argv[2]))
