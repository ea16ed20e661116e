"""Finds tables whose cells are drawn.

Rules that cross make a grid. Where the rule between two of its cells is missing they are one merged
cell, whose text is repeated in each. A grid that rules only some of its rows or columns is left to
`aligned_tables`, and so is a chart or a frame around columns of prose.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise, product

from oncourse.readers.pdf.geometry import (
    Box,
    PageTable,
    Phrase,
    Rules,
    by_line,
    cell_text,
    is_number,
)
from oncourse.readers.pdf.graphics import THIN

# A page with more is a map or a chart.
_MAX_RULES = 600
_MAX_CELL_LINES = 25

# A row and a column.
_Place = tuple[int, int]


def ruled_tables(phrases: list[Phrase], rules: Rules) -> Iterator[PageTable]:
    if max(len(rules.across), len(rules.down)) > _MAX_RULES:
        return
    for grid in _grids(rules):
        if table := _table(phrases, grid):
            yield table
            taken = set(table.phrases)
            phrases = [phrase for phrase in phrases if phrase not in taken]


def _grids(rules: Rules) -> list[Rules]:
    """The sets of rules that touch each other."""
    groups: list[tuple[set[Box], list[Box]]] = []
    for down in rules.down:
        crossed = {
            across
            for across in rules.across
            if across.left - THIN < down.left < across.right + THIN
            and down.top - THIN < across.top < down.bottom + THIN
        }
        met = [group for group in groups if group[0] & crossed]
        groups = [group for group in groups if not group[0] & crossed]
        downs = [down, *(rule for group in met for rule in group[1])]
        groups.append((crossed.union(*(group[0] for group in met)), downs))
    return [Rules(sorted(across), down) for across, down in groups if across]


def _table(phrases: list[Phrase], grid: Rules) -> PageTable | None:
    every = [*grid.across, *grid.down]
    ends = min(rule.left for rule in every), max(rule.right for rule in every)
    xs = _edges([*ends, *(rule.left for rule in grid.down)])
    ends = min(rule.top for rule in every), max(rule.bottom for rule in every)
    ys = _edges([*ends, *(rule.top for rule in grid.across)])
    inside = [
        each for each in phrases if xs[0] < each.centre < xs[-1] and ys[0] < each.middle < ys[-1]
    ]
    if len(xs) < 3 or len(ys) < 3 or len(inside) < 3:
        return None
    cell_at = _cells(grid, xs, ys)
    held = defaultdict(list)
    rows, columns = set(), set()
    for phrase in inside:
        place = bisect_left(ys, phrase.middle) - 1, bisect_left(xs, phrase.centre) - 1
        held[cell_at[place]].append(phrase)
    for row, column in held:
        rows.add(row)
        columns.add(column)
    if min(len(rows), len(columns)) < 2 or len(held) < len(rows) * len(columns) / 5:
        return None
    if not _rules_every_cell(held, len(rows)):
        return None
    texts = {cell: cell_text(parts) for cell, parts in held.items()}
    cells = [[texts.get(cell_at[r, c], "") for c in sorted(columns)] for r in sorted(rows)]
    return PageTable(cells, inside)


def _edges(places: list[float]) -> list[float]:
    edges: list[float] = []
    for place in sorted(places):
        if not edges or place - edges[-1] > 1.5 * THIN:
            edges.append(place)
    return edges


def _cells(grid: Rules, xs: list[float], ys: list[float]) -> dict[_Place, _Place]:
    """For each place in the grid, the top left place of the cell that it is part of."""
    across = [(left + right) / 2 for left, right in pairwise(xs)]
    down = [(top + bottom) / 2 for top, bottom in pairwise(ys)]
    ruled_above = {
        (bisect_right(ys, rule.top) - 1, column)
        for rule in grid.across
        for column in range(bisect_left(across, rule.left), bisect_left(across, rule.right))
    }
    ruled_left = {
        (row, bisect_right(xs, rule.left) - 1)
        for rule in grid.down
        for row in range(bisect_left(down, rule.top), bisect_left(down, rule.bottom))
    }
    cell_at: dict[_Place, _Place] = {}
    for row, column in product(range(len(down)), range(len(across))):
        if column and (row, column) not in ruled_left:
            cell_at[row, column] = cell_at[row, column - 1]
        elif row and (row, column) not in ruled_above:
            cell_at[row, column] = cell_at[row - 1, column]
        else:
            cell_at[row, column] = row, column
    return cell_at


def _rules_every_cell(held: dict[_Place, list[Phrase]], rows: int) -> bool:
    """Whether no cell seems to hold several rows, and few to hold several columns."""
    lines = {cell: by_line(phrases) for cell, phrases in held.items()}
    stacked = {cell for cell in lines if len(lines[cell]) > 1}
    for cell in stacked:
        beside = [other for other in stacked if other[0] == cell[0]]
        figures = sum(is_number(line[0].text) for line in lines[cell])
        if figures > 1 and len(beside) > 1:
            return False
        # Only the header is ruled off, and each column of the body has many short lines.
        short = not any(phrase.long for phrase in held[cell])
        alike = sum(len(lines[other]) == len(lines[cell]) for other in beside) > 1
        if rows <= 3 and len(lines[cell]) > 2 and short and alike:
            return False
        if len(lines[cell]) > _MAX_CELL_LINES and len(beside) > 1 and rows <= 3:
            return False
    split = {cell[0] for cell in lines if all(len(line) > 1 for line in lines[cell])}
    return len(split) < rows / 2
