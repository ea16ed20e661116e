"""Lays out a table's cells as rows: merged cells are repeated, and blanks keep their place."""

from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple

from oncourse.readers.document import UnreadableError
from oncourse.text.table_shape import SAMPLE, extent, is_figure

MAX_CELLS = 5_000_000
MAX_CHARACTERS = 100_000_000
_MOST_HEADER_ROWS = 4


class GridCell(NamedTuple):
    """A cell, and how many rows and columns it covers."""

    row: int
    column: int
    text: str
    rows: int = 1
    columns: int = 1


class Grid(NamedTuple):
    """`numbers` has each row's own number. `merged` has the cells that cover others, by row."""

    rows: list[list[str]]
    numbers: list[int]
    merged: dict[int, list[GridCell]]

    def table(self, start: int, end: int, marked: int = 0) -> list[list[str]]:
        """The rows from a header on. A header of several rows becomes one: "2023 Revenue".

        `marked` is how many rows the file itself marks as the header.
        """
        depth = 1
        while depth < min(end - start - 1, _MOST_HEADER_ROWS):
            if depth >= marked and not self._names_groups(start + depth - 1, end):
                break
            depth += 1
        columns = zip(*self.rows[start : start + depth], strict=True)
        header = [" ".join(dict.fromkeys(filter(None, names))) for names in columns]
        return [header, *self.rows[start + depth : end]]

    def _names_groups(self, at: int, end: int) -> bool:
        """Whether a header row names groups of the columns that the next row names."""
        merged, below = self.merged.get(at, []), self.rows[at + 1]
        if not any(cell.columns > 1 for cell in merged) or extent(below) < 2:
            return False
        if any(cell.rows > 1 for cell in merged) or not (below[0] and self.rows[at][0]):
            return True
        body = self.rows[at + 2 : min(at + SAMPLE, end)]
        return not any(map(is_figure, below)) and any(any(map(is_figure, row)) for row in body)


class GridBuilder:
    """Lays out one file's tables, which share its limits."""

    def __init__(self) -> None:
        self._cells = self._characters = 0

    def spend(self, cells: int, characters: int = 0) -> None:
        """Count work before it is done. A small file can describe a table of any size."""
        self._cells += cells
        self._characters += characters
        if self._cells > MAX_CELLS:
            raise UnreadableError(f"past the limit of {MAX_CELLS:,} cells in tables; split it")
        if self._characters > MAX_CHARACTERS:
            raise UnreadableError(f"past the limit of {MAX_CHARACTERS // 10**6} MB unpacked")

    def build(self, cells: Sequence[GridCell]) -> Grid:
        """A row or a column in which no cell's text starts is left out."""
        cells = [cell for cell in cells if cell.text]
        numbers = sorted({cell.row for cell in cells})
        columns = sorted({cell.column for cell in cells})
        self.spend(len(numbers) * len(columns))
        grid = Grid([[""] * len(columns) for _ in numbers], numbers, {})
        for cell in cells:
            top, bottom = (bisect_left(numbers, cell.row + n) for n in (0, cell.rows))
            left, right = (bisect_left(columns, cell.column + n) for n in (0, cell.columns))
            covered = (bottom - top) * (right - left)
            self.spend(0, covered * (len(cell.text) + 3))
            if covered > 1:
                spans = cell._replace(rows=bottom - top, columns=right - left)
                grid.merged.setdefault(top, []).append(spans)
            for row in grid.rows[top:bottom]:
                row[left:right] = [cell.text] * (right - left)
        return grid
