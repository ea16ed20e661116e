"""Finds the tables on a sheet, and the titles and notes around them."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise

from oncourse.readers.grids import Grid, GridCell
from oncourse.text.markdown import as_line
from oncourse.text.pipe_tables import pipe_row, pipe_table
from oncourse.text.table_shape import SAMPLE, Row, extent, header_index, is_figure, is_missing


def side_by_side(cells: Sequence[GridCell]) -> list[list[GridCell]]:
    """The cells of each table that blank columns part from the one on its left."""
    bands: list[list[GridCell]] = []
    reach = -1
    for cell in sorted(cells, key=lambda cell: cell.column):
        if cell.column > reach:
            bands.append([])
        bands[-1].append(cell)
        reach = max(reach, cell.column + cell.columns)
    starts = [right[0].column for left, right in pairwise(bands) if _is_other_table(left, right)]
    tables: list[list[GridCell]] = [[] for _ in range(len(starts) + 1)]
    for cell in cells:
        tables[bisect_right(starts, cell.column)].append(cell)
    return tables


def _is_other_table(left: Sequence[GridCell], right: Sequence[GridCell]) -> bool:
    """A blank column may only be a spacer. Another table has labels and rows of its own."""
    labels = [cell.text for cell in right if cell.column == right[0].column]
    has_labels = 2 * sum(any(map(str.isalpha, text)) for text in labels) > len(labels) > 2
    has_figures = any(is_figure(cell.text) for cell in right)
    spans = [_row_span(left), _row_span(right)]
    return has_labels and has_figures and all(spans) and spans[0] != spans[1]


def _row_span(cells: Sequence[GridCell]) -> tuple[int, ...]:
    """The first and the last of the rows that have several cells."""
    rows = [row for row, filled in Counter(cell.row for cell in cells).items() if filled > 1]
    return (min(rows), max(rows)) if rows[1:] else ()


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
