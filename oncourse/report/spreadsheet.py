"""Writes CSV, escaping cells that a spreadsheet would run as formulas."""

import csv
import io
import re
from collections.abc import Iterable, Sequence

# Without a byte order mark, Excel reads a file in the system's legacy encoding.
BOM = "\ufeff"

_FORMULA = re.compile(r"[\t\r\n]|\s*[=+@＝＋－＠-]")
_NUMBER = re.compile(
    r"[+-](?:[0-9][0-9,]*\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
    # A number with a unit is safe: no formula has a word there, and a unit has no brackets.
    r"(?:\s?%|\s?(?:°|[^\W\d_eE]|(?<=\s)[eE])[\w °%/·.]*)?"
)


def as_csv(rows: Iterable[Sequence[str]]) -> str:
    """Rows as CSV. A cell that a spreadsheet would run as a formula gets an apostrophe first."""
    text = io.StringIO()
    csv.writer(text).writerows([_inert(cell) for cell in row] for row in rows)
    return text.getvalue()


def _inert(cell: str) -> str:
    return f"'{cell}" if _FORMULA.match(cell) and not _NUMBER.fullmatch(cell) else cell
