"""Markdown pipe tables: the form that a table has in the text of any converted file."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

_RULE = re.compile(r"\n[ \t|]*+:?-[-:| \t]*+(?=\n|\Z)")
_BODY = re.compile(r"(?:\n[^\n|]*+\|[^\n]*+)*+")
_BAR = re.compile(r"(?<!\\)\|")


class PipeTable(NamedTuple):
    """The offsets of its header row, of the first row below its rule, and of its end."""

    start: int
    body: int
    end: int

    def rows(self, text: str) -> Iterator[list[str]]:
        """The header row, then each other row."""
        header, _, *body = text[self.start : self.end].split("\n")
        return map(pipe_cells, [header, *body])


def pipe_table(rows: Sequence[Sequence[str]]) -> str:
    """These rows as text. The first is the header."""
    header, *body = rows
    return "\n".join(map(pipe_row, [header, ["---"] * len(header), *body]))


def pipe_row(cells: Iterable[str]) -> str:
    return "|" + "".join(f" {cell} |" if cell else " |" for cell in map(_escaped, cells))


def pipe_cells(row: str) -> list[str]:
    inner = re.sub(r"^\||(?<!\\)\|$", "", row.strip())
    return [cell.strip().replace("\\|", "|") for cell in _BAR.split(inner)]


def find_pipe_tables(text: str) -> list[PipeTable]:
    """The tables of a text, in order."""
    tables: list[PipeTable] = []
    for rule in _RULE.finditer(text):
        start = text.rfind("\n", 0, rule.start()) + 1
        # Within a table, a row of dashes stands for missing values.
        is_new = not tables or start >= tables[-1].end
        if is_new and "|" in rule[0] and "|" in text[start : rule.start()]:
            body = _BODY.match(text, rule.end())
            tables.append(PipeTable(start, rule.end() + 1, body.end() if body else rule.end()))
    return tables


def _escaped(cell: str) -> str:
    return " ".join(cell.split()).replace("|", "\\|")
