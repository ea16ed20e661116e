"""What a piece of a table needs to be read rightly: its header row, and where its cells end."""

import re
from bisect import bisect_right
from collections.abc import Iterable
from itertools import chain
from typing import NamedTuple

from oncourse.text.bounded import clip, line
from oncourse.text.csv_text import CSV_ENDINGS, NAMED_SEPARATOR, CsvText
from oncourse.text.pipe_tables import find_pipe_tables, pipe_cells, pipe_row

_LABEL = "Table header: "
_HEADER_BYTES = 2_000
_CELL_BYTES = 80
_LONGEST_ROW = 20_000
# A row as LangChain's CSV loader gives it: a line for each column.
_FIELDS = re.compile(r"(?:[^\n:,]*+: [^\n]*+\n?)++")


class TablePlace(NamedTuple):
    """A table's header row, and a row's cells up to some point, the last of them unfinished."""

    header: list[str]
    before: list[str]

    def header_line(self, limit: int = _HEADER_BYTES) -> str:
        return clip(_LABEL + pipe_row(self.header), limit)

    def row_line(self, limit: int) -> str:
        """The cells that a text which starts within a row is missing, or ""."""
        if not any(self.before):
            return ""
        cells = (line(cell, _CELL_BYTES) for cell in self.before)
        return clip(f"Its row starts: {pipe_row(cells).removesuffix(' |')}", limit)


class TableContext:
    """The tables of a document, or of a part of it with the `head` that `head_at` gave for it.

    `line` is where the text starts. Without a head, only a CSV text from line 1 has its header.
    """

    def __init__(self, text: str, uri: str, head: str = "", line: int | None = 1) -> None:
        self._has_header = bool(head) or line == 1
        self._text, self._shift = head + text, len(head)
        is_csv = uri.lower().endswith(CSV_ENDINGS) or bool(NAMED_SEPARATOR.match(head))
        is_csv = is_csv and (self._has_header or not _FIELDS.fullmatch(text))
        self._csv = CsvText(self._text) if is_csv else None
        self._pipes = [] if is_csv else find_pipe_tables(self._text)

    def at(self, offset: int) -> TablePlace | None:
        """Where an offset is, if that is below a table's header row."""
        if not (found := self._locate(offset)):
            return None
        (start, end), row = found
        offset += self._shift
        if self._csv:
            return TablePlace(self._csv.cells(start, end), self._csv.cells(row, offset))
        header = self._text[start:end].partition("\n")[0]
        return TablePlace(pipe_cells(header), pipe_cells(f"{self._text[row:offset]} |"))

    def head_at(self, offset: int) -> str:
        """What must precede the text from this offset on, for it to be read as the same table."""
        named = self._csv.separator_line if self._csv else ""
        if not (found := self._locate(offset)):
            return named
        (start, end), row = found
        header, before = self._text[start:end], self._text[row : offset + self._shift]
        if self._csv:
            return f"{named}{_shortened(header)}\n{_shortened(before)}"
        return "\n".join(each[:_LONGEST_ROW] for each in (*header.split("\n"), before))

    def breaks(self, start: int, end: int) -> tuple[int, ...]:
        """The offsets of the separators in this span that `cells_apart` must make plain."""
        found = self._csv.breaks(start + self._shift, end + self._shift) if self._csv else ()
        return tuple(at - self._shift for at in found)

    def around(self, start: int, end: int, reach: int) -> str:
        """A span with the text on each side of it, and its cells apart."""
        first = self._locate(0)
        lowest = first[1] - self._shift if first else 0
        start, end = max(start - reach, lowest), end + reach
        text = self._text[start + self._shift : end + self._shift]
        return cells_apart(text, (at - start for at in self.breaks(start, end)))

    def _locate(self, offset: int) -> tuple[tuple[int, int], int] | None:
        """The span of the header above an offset, and where the offset's row starts."""
        offset += self._shift
        if self._csv:
            header = self._csv.header
            is_below = self._has_header and offset > header[1]
            return (header, self._csv.row_start(offset)) if is_below else None
        after = bisect_right(self._pipes, offset, key=lambda table: table.body)
        if not after or offset >= (table := self._pipes[after - 1]).end:
            return None
        return (table.start, table.body - 1), self._text.rfind("\n", 0, offset) + 1


def table_header_in(header: str) -> str:
    """The part of a quote's `header` that `TablePlace.header_line` gave, or ""."""
    return header.partition(_LABEL)[2]


def named_cells(row: str, header: str) -> list[tuple[str, str]]:
    """A row's cells under their columns' names in a quote's `header`, if the two fit."""
    names = pipe_cells(table_header_in(header))
    as_csv = (CsvText(row, separator).cells(0, len(row)) for separator in ";,")
    fitting = (cells for cells in chain([pipe_cells(row)], as_csv) if len(cells) == len(names) > 1)
    return list(zip(names, next(fitting, []), strict=False))


def _shortened(row: str) -> str:
    """A row's opening. It ends within a quoted cell only if the whole does."""
    return row[:_LONGEST_ROW] + '"' * (row.count('"', _LONGEST_ROW) % 2)


def cells_apart(text: str, breaks: Iterable[int]) -> str:
    """`text` with the separators at these offsets spelt out, so that 17,650 is 17 and 650."""
    characters = list(text)
    for at in breaks:
        if 0 <= at < len(text):
            characters[at] = " | " if text[at] == "\t" else f"{text[at]} "
    return "".join(characters)
