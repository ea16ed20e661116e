"""A table's rows of data, without a row of units above them or a row of totals below."""

import math
import re
from collections.abc import Iterator
from itertools import islice

from oncourse.text.bounded import count, line
from oncourse.text.table_shape import NOT_CALCULATED, SAMPLE, is_missing
from oncourse.tools.sources.file_tables import FileTable
from oncourse.tools.sources.number_columns import column_kinds

_TOTAL = re.compile(
    r"(?i)(?:(?:grand |sub-? ?)?total(?:s|e)?|sum|(?:gesamt|zwischen)?summe|(?:ins)?gesamt|totaal"
    r"|итого|всего)\b|[合总總小][计計]|합계"
)
_UNIT = re.compile(r"\D{1,12}|[a-z/]{0,6}m\^?[23]")
# Figures are rounded as they are shown, so they may add up to a little more or less.
_NEARLY = 0.005


class TableData:
    """Reads the table several times, so as never to hold it whole.

    Attributes:
        header: Its first row, as wide as its widest.
        kinds: How to read each column.
        note: What a person who adds up its rows must know, or "".
    """

    def __init__(self, table: FileTable, width: int) -> None:
        self._table, self._width = table, width
        self._first = 1
        self._end: int | None = None
        self.header = next(self._rows(0, 1))
        units = self._units()
        self._first += bool(units)
        self.kinds = column_kinds(self._rows(self._first, None), width, table.separator)
        if units:
            self.kinds = [
                kind.with_unit(unit) for kind, unit in zip(self.kinds, units, strict=True)
            ]
        rounded = "some numbers are rounded, as the sheet shows them" if table.is_rounded else ""
        self.note = "; ".join(filter(None, [self._set_totals_aside(), rounded]))

    def values(self) -> Iterator[list[str | None]]:
        """Each row, as SQLite is to read it."""
        for row in self._rows(self._first, self._end):
            yield [kind.value(cell) for kind, cell in zip(self.kinds, row, strict=True)]

    def _rows(self, start: int, end: int | None) -> Iterator[list[str]]:
        for row in islice(self._table.rows(), start, end):
            yield row + [""] * (self._width - len(row))

    def _units(self) -> list[str]:
        """The row below the header, if it has only a short word above each column of numbers."""
        if len(rows := list(self._rows(1, SAMPLE))) < 2:
            return []
        kinds = column_kinds(rows[1:], self._width, self._table.separator)
        given = [pair for pair in zip(rows[0], kinds, strict=True) if not is_missing(pair[0])]
        are_units = all(
            _UNIT.fullmatch(cell) and (kind.point or cell[0] in "([") for cell, kind in given
        )
        return rows[0] if given and are_units else []

    def _set_totals_aside(self) -> str:
        labelled, last, rows = 0, [""], 0
        for last in self._rows(self._first, None):
            labelled, rows = labelled + bool(_label(last)), rows + 1
        if not labelled:
            return ""
        if labelled == 1 and _label(last) and self._adds_up(last, self._first + rows - 1):
            self._end = self._first + rows - 1
            return f"its last row, {line(_label(last), 30)!r}, is a total and is left out"
        return f"it has {count(labelled, 'row')} labelled as a total, which a sum would count"

    def _adds_up(self, total: list[str], end: int) -> bool:
        """A firm may be named Total, so the label is not enough."""
        sums = [0.0] * self._width
        for row in self._rows(self._first, end):
            sums = [so + kind.amount(c) for so, kind, c in zip(sums, self.kinds, row, strict=True)]
        return NOT_CALCULATED in total or any(
            so and math.isclose(so, kind.amount(cell), rel_tol=_NEARLY)
            for so, kind, cell in zip(sums, self.kinds, total, strict=True)
        )


def _label(row: list[str]) -> str:
    first = next(filter(None, row), "")
    return first if _TOTAL.match(first) else ""
