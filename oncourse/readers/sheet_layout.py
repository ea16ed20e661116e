"""Finds the tables on a sheet, and the titles and notes around them."""

from collections.abc import Iterator
from itertools import pairwise

from oncourse.readers.grids import Grid
from oncourse.text.markdown import as_line
from oncourse.text.pipe_tables import pipe_row, pipe_table
from oncourse.text.table_shape import SAMPLE, Row, extent, header_index, is_figure, is_missing


def sheet_blocks(grid: Grid) -> Iterator[str]:
    """Each title, table and note, as a paragraph."""
    rows = grid.rows
    for start, end in pairwise([*_table_starts(grid), len(rows)]):
        header = start + header_index(rows[start : min(start + SAMPLE, end)])
        last = _notes_start(grid, header, end)
        yield from map(_line, rows[start:header])
        table = grid.table(header, last)
        width = max(len(row) - _blanks_at_end(row) for row in table)
        yield pipe_table([row[:width] for row in table])
        yield from map(_line, rows[last:end])


def _table_starts(grid: Grid) -> Iterator[int]:
    """Below a blank row, a new table has names where the one above has figures."""
    rows = grid.rows
    yield 0
    # The first row that is known to be a header or data, and not a title.
    header = header_index(rows)
    for at in range(1, len(rows) - 1):
        if at <= header + 1 or not _follows_gap(grid, at):
            continue
        wide = (n for n in range(at, min(at + 5, len(rows) - 1)) if extent(rows[n]) > 1)
        if (first := next(wide, None)) and _is_new_header(rows[first], rows[at - 1]):
            header = first
            yield at


def _is_new_header(row: Row, data: Row) -> bool:
    below_figures = [cell for cell, above in zip(row, data, strict=True) if is_figure(above)]
    names = [cell for cell in below_figures if not is_missing(cell)]
    return bool(names) and not any(character.isdigit() for name in names for character in name)


def _notes_start(grid: Grid, header: int, end: int) -> int:
    """Lone cells at the end, below a blank row, are notes and not rows."""
    notes, at = end, end - 1
    while at > header and extent(grid.rows[at]) == 1 < extent(grid.rows[header]):
        notes = at if _follows_gap(grid, at) else notes
        at -= 1
    return notes


def _follows_gap(grid: Grid, at: int) -> bool:
    return grid.numbers[at] > grid.numbers[at - 1] + 1


def _blanks_at_end(row: Row) -> int:
    return next((n for n, cell in enumerate(reversed(row)) if cell), len(row))


def _line(row: Row) -> str:
    if extent(row) == 1:
        return as_line(" ".join(row[0].split()))
    return pipe_row(filter(None, row)).strip("| ")
