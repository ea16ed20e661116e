"""The database that a model's SQL and patterns run on: `documents`, and each CSV file and sheet.

It is apart from the index, and is made again whenever a source has changed.
"""

import json
import re
import sqlite3
import subprocess
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path
from posixpath import basename, splitext
from typing import Any, NamedTuple

from filelock import FileLock

from oncourse.records.errors import ToolError
from oncourse.records.record import Json, canonical, digest
from oncourse.system.files import atomic_write
from oncourse.text.bounded import count, line, size
from oncourse.text.header import column_name
from oncourse.tools.sources import bounded_work
from oncourse.tools.sources.file_tables import FileTable, has_tables, tables_in
from oncourse.tools.sources.index import Index
from oncourse.tools.sources.table_data import TableData

MAX_SECONDS = 30
_MOST_FIELDS = 200
_MOST_COLUMNS = 1_000
_WHOLE = re.compile(r"0|[1-9]\d{0,14}", re.ASCII)


class SqlTable(NamedTuple):
    """`uri` is its file, if it has one. `columns` has a value of each as an example.

    `notes` says how a column was read, such as in what unit, and under "" how the rows were.
    """

    name: str
    uri: str
    rows: int
    columns: dict[str, Any]
    notes: dict[str, str]


class SqlTables:
    """The tables of one index, as of now. Any number of threads and processes may use them."""

    def __init__(self, index: Index, path: Path) -> None:
        self._path, self._about = path, path.with_name(f"{path.name}.json")
        stamp = digest(canonical([SqlTable._fields, index.stamps()]))
        with FileLock(path.with_name(f"{path.name}.lock")):
            if (tables := self._built(stamp)) is None:
                tables = self._build(index, stamp)
        self.tables = tables

    def describe(self, limit: int) -> str:
        """Each table with its columns, in about `limit` bytes."""
        for examples in (True, False):
            lines = [_described(table, examples) for table in self.tables]
            if size("\n".join(lines)) <= limit:
                return "\n".join(lines)
        shown = [line(lines[0], limit // 2)]
        for text in (line(each, limit // 3) for each in lines[1:]):
            if size("\n".join([*shown, text])) > limit - 80:
                break
            shown.append(text)
        if hidden := len(lines) - len(shown):
            shown.append(f"({count(hidden, 'more table')}: SELECT name FROM sqlite_master)")
        return "\n".join(shown)

    def run(self, **request: Any) -> Json:
        """The reply of `bounded_work`. Raises `ToolError` if it met a limit."""
        script = [sys.executable, "-P", bounded_work.__file__]
        try:
            done = subprocess.run(
                [*script, self._path.as_uri(), str(MAX_SECONDS)],
                input=json.dumps(request).encode(),
                capture_output=True,
                timeout=MAX_SECONDS,
                check=True,
            )
        except subprocess.TimeoutExpired:
            raise ToolError(f"It ran past the limit of {MAX_SECONDS} s. Simplify it.") from None
        except subprocess.CalledProcessError:
            raise ToolError("It ran past the limit of time or memory. Simplify it.") from None
        reply: Json = json.loads(done.stdout)
        if "problem" in reply:
            raise ToolError(reply["problem"])
        return reply

    def _built(self, stamp: str) -> list[SqlTable] | None:
        with suppress(FileNotFoundError):
            about = json.loads(self._about.read_bytes())
            if about["stamp"] == stamp and self._path.exists():
                return [SqlTable(*table) for table in about["tables"]]
        return None

    def _build(self, index: Index, stamp: str) -> list[SqlTable]:
        self._about.unlink(missing_ok=True)
        with atomic_write(self._path) as partial, closing(sqlite3.connect(partial)) as db, db:
            db.execute("PRAGMA journal_mode = OFF")
            tables = [_add_documents(db, index)]
            tables += _add_files(db, index)
        with atomic_write(self._about) as partial:
            partial.write_text(json.dumps({"stamp": stamp, "tables": tables}), encoding="utf-8")
        return tables


def _described(table: SqlTable, examples: bool) -> str:
    def shown(value: Any) -> str:
        return f"'{line(value, 30)}'" if isinstance(value, str) else str(value)

    if not table.uri:
        return f"- {table.name}({', '.join(table.columns)}): a row for each document"
    columns = []
    for name, value in table.columns.items():
        example = f" {shown(value)}" if examples and value is not None else ""
        note = f" ({table.notes[name]})" if table.notes.get(name) else ""
        columns.append(name + example + note)
    about = f"{count(table.rows, 'row')} of {line(table.uri, 100)}"
    about += f"; {table.notes['']}" if "" in table.notes else ""
    return f"- {table.name}({', '.join(columns)}): {about}"


def _unique(names: Iterable[str], taken: Iterable[str] = ()) -> list[str]:
    used, unique = set(taken), []
    for name in names:
        free, number = name, 1
        while free in used:
            number += 1
            free = f"{name}_{number}"
        used.add(free)
        unique.append(free)
    return unique


def _table_names(uris: Sequence[str]) -> list[str]:
    """A file's name without its ending, and with its folders if another has that name."""
    stems = [column_name(splitext(basename(uri))[0]) for uri in uris]
    uses = Counter(stems)
    names = (
        stem if uses[stem] == 1 else column_name(splitext(uri)[0])
        for stem, uri in zip(stems, uris, strict=True)
    )
    # SQLite keeps such names for itself.
    return _unique((re.sub("^sqlite_", "_sqlite_", name) for name in names), ["documents"])


def _add_documents(db: sqlite3.Connection, index: Index) -> SqlTable:
    entries = index.entries()
    fields = [{column_name(n): value for n, value in e.fields.items()} for e in entries]
    uses = Counter(name for each in fields for name in each if name != "title")
    names = [name for name, _ in uses.most_common(_MOST_FIELDS)]
    # Only whole numbers, since a header's 3.10 is a version.
    numeric = [all(_WHOLE.fullmatch(each.get(name, "0")) for each in fields) for name in names]
    columns = ["uri", "title", *_unique(names, ["uri", "text"]), "text"]
    rows = (
        [entry.uri, entry.title, *map(own.get, names), document.text]
        for entry, own in zip(entries, fields, strict=True)
        if (document := index.document(entry.uri))
    )
    _fill(db, "documents", columns, [False, False, *numeric, False], rows)
    db.execute("CREATE UNIQUE INDEX `documents by uri` ON documents (uri)")
    return SqlTable("documents", "", len(entries), dict.fromkeys(columns), {})


def _add_files(db: sqlite3.Connection, index: Index) -> Iterator[SqlTable]:
    """A file's one table has its name. Of several, each has its sheet's name after that."""
    uris = [entry.uri for entry in index.entries() if has_tables(entry.uri)]
    names = _table_names(uris)
    taken = {"documents", *names}
    for uri, name in zip(uris, names, strict=True):
        document = index.document(uri)
        found = tables_in(document) if document else []
        own = _unique((f"{name}_{column_name(each.sheet).lstrip('_')}" for each in found), taken)
        taken.update(own)
        for table, full_name in zip(found, own, strict=True):
            if added := _add_table(db, full_name if found[1:] else name, table):
                yield added


def _add_table(db: sqlite3.Connection, name: str, table: FileTable) -> SqlTable | None:
    """Its first row names the columns. A file that is no table gets none."""
    width = max(map(len, table.rows()), default=0)
    if not 0 < width <= _MOST_COLUMNS:
        return None
    data = TableData(table, width)
    columns = _unique(column_name(given or f"column {n}") for n, given in enumerate(data.header, 1))
    total = _fill(db, name, columns, [bool(kind.point) for kind in data.kinds], data.values())
    first = db.execute(f"SELECT * FROM `{name}` LIMIT 1").fetchone() or [None] * width
    examples = [line(each, 100) if isinstance(each, str) else each for each in first]
    said = [data.note, *("; ".join(kind.notes) for kind in data.kinds)]
    notes = {about: note for about, note in zip(["", *columns], said, strict=True) if note}
    return SqlTable(name, table.uri, total, dict(zip(columns, examples, strict=True)), notes)


def _fill(
    db: sqlite3.Connection,
    name: str,
    columns: Sequence[str],
    numeric: Sequence[bool],
    rows: Iterable[Sequence[str | None]],
) -> int:
    kinds = ("NUMERIC" if each else "TEXT" for each in numeric)
    typed = ", ".join(f"`{column}` {kind}" for column, kind in zip(columns, kinds, strict=True))
    db.execute(f"CREATE TABLE `{name}` ({typed})")
    insert = f"INSERT INTO `{name}` VALUES ({', '.join('?' * len(columns))})"
    return db.executemany(insert, rows).rowcount
