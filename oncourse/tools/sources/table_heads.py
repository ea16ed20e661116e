"""Gives a passage that a search found the header row of the table that it starts in."""

from collections.abc import Callable, Sequence
from functools import cache

from oncourse.records.artifact import Source
from oncourse.text.csv_text import CSV_ENDINGS
from oncourse.text.table_context import TableContext


def with_table_heads(passages: Sequence[Source], read: Callable[[str], Source]) -> list[Source]:
    """`read` gives a whole document by its uri."""

    @cache
    def tables_of(uri: str) -> tuple[str, TableContext]:
        text = read(uri).text
        return text, TableContext(text, uri)

    def with_head(passage: Source) -> Source:
        if not _may_be_in_table(passage):
            return passage
        text, tables = tables_of(passage.uri)
        start = _start(passage, text)
        head = tables.head_at(start) if start >= 0 else ""
        return passage.model_copy(update={"table_head": head})

    return [with_head(passage) for passage in passages]


def _may_be_in_table(passage: Source) -> bool:
    has_cells = passage.uri.lower().endswith(CSV_ENDINGS) or "|" in passage.text.partition("\n")[0]
    return has_cells and passage.link.startswith("file:")


def _start(passage: Source, text: str) -> int:
    """Where it is in its document. Another table may have the same rows."""
    mark, wanted = ("\f", passage.page) if passage.page else ("\n", passage.line or 1)
    reached, counted = 1, 0
    start = text.find(passage.text)
    while start >= 0 and (reached := reached + text.count(mark, counted, start)) < wanted:
        counted, start = start, text.find(passage.text, start + 1)
    return start
