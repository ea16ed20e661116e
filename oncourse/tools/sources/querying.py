"""A query's result as evidence: each value under its column's name, and none of the SQL's words."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from oncourse.records.artifact import OWN_WORK, Source
from oncourse.records.errors import ToolError
from oncourse.records.record import Json
from oncourse.text.bounded import count, line
from oncourse.tools.sources.results import result
from oncourse.tools.sources.sql_tables import SqlTables
from oncourse.tools.sources.sql_text import SqlText, read_sql

MAX_SQL = 4_000
MAX_ROWS = 300
MAX_CELL = 2_000
_MOST_CHARACTERS = 200_000
_LINE = 600
_MOST_NOTES = 20
_HIDDEN = "(made by the query)"
# Words that claim nothing, so a column's name may have them besides the tables' own.
_PLAIN = """
    n count total number num sum avg average mean median min max round distinct share percent pct
    ratio rank year month day days date first last earliest latest length iso of per as
"""
_SELECTS = re.compile(r"(?is)(?:\s|--[^\n]*\n|/\*.*?\*/)*+(?:select|with|values)\b")


def run_query(tables: SqlTables, sql: str) -> Source:
    """Raises `ToolError`, which names the tables if the SQL was wrong."""
    if len(sql) > MAX_SQL:
        raise ToolError(f"A query takes up to {MAX_SQL:,} characters. Shorten it.")
    if not _SELECTS.match(sql):
        raise ToolError(f"A query is one SELECT. The tables:\n{tables.describe(1_500)}")
    names = {name: name for table in tables.tables for name in (table.name, *table.columns)}
    # A workbook's uri stands for its first table.
    text = read_sql(sql, names | {table.uri: table.name for table in reversed(tables.tables)})
    separators = [",", *(each for each in text.own_texts if each and not _letters(each))]
    reply = tables.run(sql=text.sql, most=MAX_ROWS, longest=MAX_CELL, separators=separators)
    if "sql_error" in reply:
        why = line(reply["sql_error"], 200).rstrip(".")
        raise ToolError(f"{why}. A query is one SELECT. The tables:\n{tables.describe(1_500)}")
    if not reply["reads_a_table"]:
        lines = _lines(reply["names"], reply["rows"], reply["total"])
        said = result("query", [sql], ["It read no table, so it is no evidence.", *lines])
        return Source(uri=f"{OWN_WORK}query", text=said.text)
    known = {word for name in names for word in name.split("_")}.union(_PLAIN.split())
    columns = [_column(name, n, text.sql, known) for n, name in enumerate(reply["names"], 1)]
    rows = [[_value(value, text, reply) for value in row] for row in reply["rows"]]
    notes = list(islice(_notes(tables, text.sql), _MOST_NOTES))
    return result("query", [sql], [*notes, *_lines(columns, rows, reply["total"])])


def _notes(tables: SqlTables, sql: str) -> Iterator[str]:
    """How the tables and columns that a query names were read, where that bears on its result."""
    named = {"", *re.findall(r"\w+", sql.lower())}
    for table in (each for each in tables.tables if each.name in named):
        for column, note in table.notes.items():
            if column in named or re.search(r"(?i)(?:select|[,.])\s*\*", sql):
                yield f"({column or table.name}: {note})"


def _column(name: str, number: int, sql: str, known: set[str]) -> str:
    """Its name, or for an alias in the query's own words what that stands for, or its number."""
    aliased = re.search(rf"(?i)(\w+\([^()]*\))\s+(?:as\s+)?[`']?{re.escape(name)}(?!\w)", sql)
    for option in (name, aliased[1] if aliased else ""):
        parts = re.findall(r"[^\W_]+", option.lower())
        if 0 < len(parts) <= 6 and known.issuperset(parts):
            return line(option.replace("`", ""), 80)
    return f"column {number}"


def _value(value: Any, text: SqlText, reply: Json) -> Any:
    """A value, or a mark in place of one that the query wrote itself."""
    if value is None:
        return None
    if not isinstance(value, str):
        return _HIDDEN if abs(value) in text.own_numbers or str(value) in text.own_texts else value
    if _letters(value) and value in text.own_texts and value in text.strings:
        return f"(string {text.strings.index(value) + 1} of the query)"
    own = [_letters(each) for each in text.own_texts] + [f"{n:g}" for n in text.own_numbers]
    pieces = reply["joined"].get(value, [value])
    if value in reply["made_up"] or any(_made_of(piece, own) for piece in pieces):
        return _HIDDEN
    return value


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text.casefold()))


def _made_of(value: str, literals: Sequence[str]) -> bool:
    """Whether it is a part of one of them, or is put together from them."""
    if not (left := _letters(value)):
        return False
    if len(left) > 2 and any(left in each for each in literals):
        return True
    for each in sorted(filter(None, literals), key=len, reverse=True):
        left = left.replace(each, "")
    return not left


def _lines(columns: Sequence[str], rows: Sequence[Sequence[Any]], total: int) -> list[str]:
    lines: list[str] = []
    shown, left = 0, _MOST_CHARACTERS
    while shown < len(rows) and left > 0:
        lines += (added := list(_row(shown + 1, columns, rows[shown])))
        shown, left = shown + 1, left - sum(map(len, added))
    if shown < total:
        return [f"{count(total, 'row')}, of which only the first {shown:,} are here.", *lines]
    # Beside a count, "1 row" would be a second figure.
    return lines if total == 1 else [f"{count(total, 'row')}.", *lines]


def _row(number: int, columns: Sequence[str], row: Sequence[Any]) -> Iterator[str]:
    """One line, or if that would not fit in a passage, several that each say what they hold."""
    cells = [(name, _shown(value)) for name, value in zip(columns, row, strict=True)]
    if len(whole := " | ".join(f"{name}: {value}" for name, value in cells)) <= _LINE:
        yield whole
        return
    first = line(f"{cells[0][0]}: {cells[0][1]}", 60)
    for name, value in cells:
        for piece in textwrap.wrap(value, _LINE - 150, break_on_hyphens=False):
            yield f"(row {number}, {first}) {name}: {piece}"


def _shown(value: Any) -> str:
    if value is None:
        return "NULL"
    if isinstance(value, float):
        # A sum of prices must not end in …0000004.
        return f"{value:.14g}"
    cut = "… (cut)" if isinstance(value, str) and len(value) == MAX_CELL else ""
    return " ".join(str(value).split()) + cut
