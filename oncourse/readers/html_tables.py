"""Replaces each table of a page with its text, as a pipe table."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby, takewhile

from lxml import etree
from lxml.html import HtmlElement

from oncourse.readers.grids import GridBuilder, GridCell
from oncourse.readers.html_inline import set_text, whole_number
from oncourse.text.pipe_tables import pipe_table
from oncourse.text.table_shape import extent

TABLE = "data-table"
_PARTS = ("thead", "tbody", "tfoot", "tr", "td", "th", "caption")
_BREAKS = frozenset(["p", "div", "br", "li", "tr", "td", "th", "h1", "h2", "h3", "h4", "dd", "dt"])
_STRUCTURE = ("table", "h1", "h2", "h3")
# A cell with more text than this, in a table that holds headings or tables, is a part of a page.
_LONGEST_CELL = 1_000


def flatten_tables(page: HtmlElement, grids: GridBuilder) -> None:
    """Change the page in place. A table that only lays the page out becomes plain blocks."""
    for table in list(page.iter("table")):
        # One in a cell of another has already become that cell's text.
        if page not in table.iterancestors():
            continue
        parts = list(_own_parts(table))
        rows = [part for part in parts if part.tag == "tr"]
        if _is_layout(table, rows):
            for part in (table, *parts):
                part.tag = "div"
            continue
        captions = [_text(part) for part in parts if part.tag == "caption"]
        set_text(table, "pre", "\n\n".join(filter(None, [*captions, *_blocks(rows, grids)])))
        table.set(TABLE, "")


def _own_parts(element: HtmlElement) -> Iterator[HtmlElement]:
    """Its rows, cells and the like, but not those of a table in a cell. Its foot comes last."""
    for child in sorted(element, key=lambda each: each.tag == "tfoot"):
        if child.tag in _PARTS:
            yield child
        if child.tag not in ("td", "th", "table"):
            yield from _own_parts(child)


def _cells(row: HtmlElement) -> list[HtmlElement]:
    return [part for part in _own_parts(row) if part.tag in ("td", "th")]


def _is_layout(table: HtmlElement, rows: Sequence[HtmlElement]) -> bool:
    if table.get("role") == "presentation" or all(len(_cells(row)) < 2 for row in rows):
        return True
    if next(table.iterdescendants(*_STRUCTURE), None) is None:
        return False
    cells = (cell for row in rows for cell in _cells(row))
    return len(rows) < 2 or any(
        len(cell.text_content()) > _LONGEST_CELL or len(cell.findall(".//tr")) > len(rows)
        for cell in cells
    )


def _blocks(rows: Sequence[HtmlElement], grids: GridBuilder) -> Iterator[str]:
    """Any title rows, then the table."""
    grid = grids.build(list(_placed(rows, grids)))
    if not grid.rows:
        return
    # A title is one cell across the table. Other rows are whole, so the first is the header.
    titles = 0
    while titles in grid.merged and extent(grid.rows[titles]) == 1 < len(grid.rows) - titles:
        yield grid.rows[titles][0]
        titles += 1
    marked = takewhile(_is_header, (rows[number] for number in grid.numbers[titles:]))
    depth = sum(1 for _ in marked)
    is_all_header = titles + depth == len(grid.rows)
    yield pipe_table(grid.table(titles, len(grid.rows), 0 if is_all_header else depth))


def _is_header(row: HtmlElement) -> bool:
    filled = [cell for cell in _cells(row) if cell.text_content().strip()]
    return row.getparent().tag == "thead" or (
        len(filled) > 1 and all(cell.tag == "th" for cell in filled)
    )


def _placed(rows: Sequence[HtmlElement], grids: GridBuilder) -> Iterator[GridCell]:
    """Each cell, in the first column that no cell from above covers."""
    number = 0
    for _, grouped in groupby(rows, lambda row: row.getparent()):
        group = list(grouped)
        end = number + len(group)
        above: list[GridCell] = []
        for row in group:
            above = [cell for cell in above if cell.row + cell.rows > number]
            grids.spend(len(above))
            covered = {cell.column: cell.columns for cell in above}
            column = 0
            for element in _cells(row):
                while column in covered:
                    column += covered[column]
                # A rowspan of 0 reaches the end of its group, and none reaches further.
                down = whole_number(element.get("rowspan"), 1) or end
                across = max(whole_number(element.get("colspan"), 1), 1)
                down = min(max(down, 1), end - number)
                yield (cell := GridCell(number, column, _text(element), down, across))
                above.append(cell)
                column += across
            number += 1


def _text(cell: HtmlElement) -> str:
    pieces = []
    for event, element in etree.iterwalk(cell, events=("start", "end")):
        pieces.append("\0" if element.tag in _BREAKS else "")
        if event == "start" or element is not cell:
            pieces.append((element.text if event == "start" else element.tail) or "")
    # 17 above 650 is not 17 650.
    text = re.sub(r"(?<=\d) ?\0[\0 ]*(?=\d)", "; ", " ".join("".join(pieces).split()))
    return " ".join(text.replace("\0", " ").split())
