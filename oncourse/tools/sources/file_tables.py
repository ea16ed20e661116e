"""The tables in a CSV file or a workbook, from its text in the index."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from oncourse.readers.formats import WORKBOOKS
from oncourse.records.artifact import Source
from oncourse.text.csv_text import CSV_ENDINGS, CsvText
from oncourse.text.pipe_tables import find_pipe_tables
from oncourse.text.table_shape import ROUNDED

_SHEET = "\n## "


class FileTable(NamedTuple):
    """`rows` gives the header and then the data, each time that it is called."""

    uri: str
    rows: Callable[[], Iterator[list[str]]]
    sheet: str = ""
    separator: str = ""
    is_rounded: bool = False


def has_tables(uri: str) -> bool:
    return uri.lower().endswith((*CSV_ENDINGS, *WORKBOOKS))


def tables_in(document: Source) -> list[FileTable]:
    uri, text = document.uri, document.text
    if uri.lower().endswith(CSV_ENDINGS):
        layout = CsvText(text)
        return [FileTable(uri, layout.rows, separator=layout.separator)]
    return [
        FileTable(
            uri, partial(table.rows, sheet), sheet.partition("\n")[0], is_rounded=ROUNDED in sheet
        )
        for sheet in f"\n{text}".split(_SHEET)
        for table in find_pipe_tables(sheet)
    ]
