"""The layout of a CSV text: its separator, its header row, and where its rows and cells end."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice

from oncourse.text.table_shape import MOST_NOTES, SAMPLE, extent, header_index

CSV_ENDINGS = (".csv", ".tsv")
# Of those that fit equally well the first wins, since a comma may be a decimal one.
_SEPARATORS = "\t;|,"
_OPENING = 200_000
# Excel's way to name the separator.
NAMED_SEPARATOR = re.compile(r"\"?sep=(.)\"?[,;\t]*\n")
_DECIMAL_COLUMN = re.compile(r"[^,\n]+(?:\n+-?[\d.]+(?:,\d+)?)++\s*")
_QUOTED = r'[ ]*+"(?:[^"]++|"")*+(?:"|\Z)'


class CsvText:
    """The `csv` module gives no offsets, which are needed to keep a quote word for word.

    Attributes:
        title: The first words above the header row.
        header: The offsets of the header row.
    """

    def __init__(self, text: str, separator: str = "") -> None:
        named = NAMED_SEPARATOR.match(text)
        self.text, start = text, named.end() if named else 0
        self.separator = named[1] if named else separator or _separator(text[:_OPENING])
        between = re.escape(self.separator)
        cell = rf"(?:{_QUOTED})?+[^{between}\n]*+"
        row = rf"{cell}(?:{between}{cell})*+"
        self._cell = re.compile(rf"({cell})({between}?)")
        self._row = re.compile(rf"({row})(?:\n|\Z)")
        self._whole_rows = re.compile(rf"(?:{row}\n)*+")
        self._counted = 0
        spans = [match.span(1) for match in islice(self._row.finditer(text, start), SAMPLE)]
        rows = [self.cells(start, min(end, start + _OPENING)) for start, end in spans]
        at = header_index(rows)
        self.header = spans[at]
        self.title = next((cell for row in rows[:at] for cell in row if cell), "")
        self.widths = [len(row) for row in rows if any(row)]

    @property
    def separator_line(self) -> str:
        """The line that names its separator, if it is put first."""
        return f"sep={self.separator}\n"

    def cells(self, start: int, end: int) -> list[str]:
        """The cells of a row, or of its opening, without their quotation marks."""
        cells = []
        for cell, separator in self._cell.findall(self.text, start, end):
            cell = cell.strip()
            if cell.startswith('"'):
                cell = cell[1:].removesuffix('"').replace('""', '"').strip()
            cells.append(cell)
            if not separator:
                break
        return cells

    def rows(self) -> Iterator[list[str]]:
        """The header row, then each row that is not blank or a note below the table."""
        is_wide = extent(self.cells(*self.header)) > 1
        notes: list[list[str]] = []
        follows_blank = False
        for match in self._row.finditer(self.text, self.header[0]):
            row = self.cells(*match.span(1))
            is_apart = bool(notes) or follows_blank or len(row) == 1
            follows_blank = not any(row)
            if follows_blank:
                continue
            if is_wide and is_apart and not any(row[1:]) and len(notes) < MOST_NOTES:
                notes.append(row)
            else:
                yield from (*notes, row)
                notes = []

    def row_start(self, offset: int) -> int:
        """Where the row that holds this offset starts. A quoted cell may run over lines."""
        known = self._counted if self._counted <= offset else 0
        whole = self._whole_rows.match(self.text, known, offset)
        self._counted = whole.end() if whole else 0
        return self._counted

    def breaks(self, start: int, end: int) -> Iterator[int]:
        """The separators between two offsets, in rows whose cells could be read as one number.

        A tab is always among them, since it is lost among other spaces.
        """
        if self.separator not in ",\t":
            return
        for row in self._row.finditer(self.text, self.row_start(start)):
            if row.start() >= end:
                return
            cells = self._cell.finditer(self.text, *row.span(1))
            found = [cell.start(2) for cell in cells if cell[2]]
            if self.separator == "\t" or any(self._joins_digits(at) for at in found):
                yield from (at for at in found if start <= at < end)

    def _joins_digits(self, at: int) -> bool:
        return self.text[at - 1 : at].isdigit() and self.text[at + 1 : at + 2].isdigit()


def _separator(opening: str) -> str:
    """The one that gives the most rows the same number of cells."""
    if _DECIMAL_COLUMN.fullmatch(opening):
        return ";"

    def fit(separator: str) -> int:
        widths = Counter(each for each in CsvText(opening, separator).widths if each > 1)
        return max(widths.values(), default=0)

    best = max(_SEPARATORS, key=fit)
    return best if fit(best) else ","
