"""Reads Excel workbooks: each sheet as a section, with its tables."""

import io
import re
from collections.abc import Iterator
from typing import Any

from openpyxl import load_workbook
from openpyxl.cell.read_only import ReadOnlyCell
from openpyxl.cell.rich_text import CellRichText
from openpyxl.utils import range_boundaries
from openpyxl.utils.escape import unescape
from openpyxl.worksheet._reader import FORMULA_TAG, WorkSheetParser

from oncourse.readers.archives import open_office_file
from oncourse.readers.cell_formats import is_rounded, shown
from oncourse.readers.document import Document, UnreadableError
from oncourse.readers.grids import GridBuilder, GridCell
from oncourse.readers.sheet_layout import sheet_blocks, side_by_side
from oncourse.readers.superscripts import lowered, raised
from oncourse.readers.symbol_font import as_shown
from oncourse.text.bounded import count
from oncourse.text.table_shape import NOT_CALCULATED, ROUNDED

_RECALCULATES = re.compile(rb'fullCalcOnLoad="(?:1|true)"')
_ON = ("1", "true")


def read_workbook(data: bytes) -> Document:
    archive = open_office_file(data, "Excel", ".xlsx")
    book = load_workbook(io.BytesIO(data), read_only=True, data_only=True, rich_text=True)
    settings = (archive.read(name) for name in archive.namelist() if name.endswith("workbook.xml"))
    zero_is_unset = any(map(_RECALCULATES.search, settings))
    grids, blocks, unread = GridBuilder(), [], []
    for number, sheet in enumerate(book.worksheets, 1):
        parser = _SheetParser(sheet, zero_is_unset)
        cells = parser.cells()
        if parser.uncalculated:
            unread.append(
                f"sheet {number} has {count(parser.uncalculated, 'formula')} with no saved value; "
                "open it in a spreadsheet program and save it"
            )
        if cells:
            hidden = "" if sheet.sheet_state == "visible" else " (hidden)"
            blocks += [f"## {sheet.title}{hidden}", *parser.notes(cells)]
            for table in side_by_side(cells):
                blocks += sheet_blocks(grids.build(table))
            if parser.has_rounded:
                blocks.append(ROUNDED)
    if not blocks:
        raise UnreadableError("empty")
    return Document("\n\n".join(blocks), unread=tuple(unread))


class _SheetParser(WorkSheetParser):  # type: ignore[misc]
    """openpyxl's own sheets either omit merged cells, or make an object for each that they cover.

    Some programs save 0 for every formula and ask for it to be worked out: `zero_is_unset`.
    """

    def __init__(self, sheet: Any, zero_is_unset: bool) -> None:
        book = sheet.parent
        super().__init__(
            sheet._get_source(),
            sheet._shared_strings,
            data_only=True,
            epoch=book.epoch,
            date_formats=book._date_formats,
            timedelta_formats=book._timedelta_formats,
            rich_text=True,
        )
        self._sheet, self._unset = sheet, (None, 0) if zero_is_unset else (None,)
        self.uncalculated, self.has_rounded = 0, False

    def parse_cell(self, element: Any) -> Any:
        cell = super().parse_cell(element)
        is_formula = element.find(FORMULA_TAG) is not None
        if is_formula and cell["value"] in self._unset and element.get("t") != "str":
            self.uncalculated += 1
            cell["value"] = NOT_CALCULATED
        return cell

    def cells(self) -> list[GridCell]:
        """Those that have a value."""
        cells = {}
        for _, row in self.parse():
            for cell in (ReadOnlyCell(self._sheet, **each) for each in row):
                if cell.value is not None and (text := _text(cell).strip()):
                    cells[cell.row, cell.column] = GridCell(cell.row, cell.column, text)
                    self.has_rounded = self.has_rounded or is_rounded(
                        cell.value, cell.number_format
                    )
        for merged in self.merged_cells.mergeCell if self.merged_cells else ():
            left, top, right, bottom = range_boundaries(merged.ref)
            if first := cells.pop((top, left), None):
                # Last, so that it covers any value that is left beneath it.
                cells[top, left] = first._replace(rows=bottom - top + 1, columns=right - left + 1)
        return list(cells.values())

    def notes(self, cells: list[GridCell]) -> Iterator[str]:
        """Hidden cells are read, since a filter hides data and a total still counts it."""
        rows = {int(n) for n, row in self.row_dimensions.items() if row.get("hidden") in _ON}
        used = {cell.column for cell in cells}
        columns = {
            n
            for each in self.column_dimensions.values()
            if each.get("hidden") in _ON
            for n in used
            if int(each["min"]) <= n <= int(each["max"])
        }
        hidden = {"row": len(rows & {cell.row for cell in cells}), "column": len(columns)}
        if said := " and ".join(count(number, name) for name, number in hidden.items() if number):
            yield f"This includes {said} that the sheet hides."


def _text(cell: Any) -> str:
    value = cell.value
    if not isinstance(value, str | CellRichText):
        return shown(value, cell.number_format)
    if isinstance(value, str):
        text = as_shown(value, cell.font.name or "")
    else:
        text = ""
        for run in value:
            text += run if isinstance(run, str) else _run_text(run, text)
    text = unescape(text) if "_x" in text else text
    # 17 above 650 is not 17 650.
    return re.sub(r"(?<=\d)[\r\n]+(?=\d)", "; ", text) if "\n" in text else text


def _run_text(run: Any, before: str) -> str:
    text = as_shown(run.text, run.font.rFont or "")
    if run.font.vertAlign == "superscript":
        return raised(before, text)
    if run.font.vertAlign == "subscript":
        return lowered(before, text)
    return f"~~{text}~~" if run.font.strike else text
