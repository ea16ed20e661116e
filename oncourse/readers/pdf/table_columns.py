"""Finds the columns of a table that does not rule each cell, and the columns of each phrase.

The fullest lines set the columns, and a phrase over several spans them. A heading over a second
line of headings also spans the columns that it is ruled off with, or else centred on.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from oncourse.readers.pdf.geometry import Box, Phrase, is_number


class Entry(NamedTuple):
    """A line of a cell, and the columns that it spans."""

    phrase: Phrase
    columns: range


@dataclass
class ColumnExtent:
    """Where a column's text starts and ends."""

    left: float
    right: float

    @property
    def centre(self) -> float:
        return (self.left + self.right) / 2

    def widen(self, other: "Phrase | ColumnExtent") -> None:
        self.left, self.right = min(self.left, other.left), max(self.right, other.right)


def find_columns(lines: list[list[Phrase]]) -> list[ColumnExtent]:
    columns: list[ColumnExtent] = []
    for line in sorted(lines, key=lambda line: (-len(line), -line[0].base)):
        spans_others = line is lines[0] and len(line) < len(columns)
        for phrase in line:
            under = _under(phrase, columns)
            if len(under) == 1 and not spans_others:
                columns[under[0]].widen(phrase)
            elif not under and not (spans_others and 0 < under.start < len(columns)):
                columns.insert(under.start, ColumnExtent(phrase.left, phrase.right))
    return _with_headings_joined(columns, lines)


def _with_headings_joined(
    columns: list[ColumnExtent], lines: list[list[Phrase]]
) -> list[ColumnExtent]:
    """A heading may not be over its cells, as when it is set left and they are set right."""
    used: list[set[int]] = [set() for _ in columns]
    for number, line in enumerate(lines):
        for phrase in line:
            if len(under := _under(phrase, columns)) == 1:
                used[under[0]].add(number)
    at = 1
    while at < len(columns):
        one, other = used[at - 1 : at + 1]
        if one & other or not (one and other) or min(max(one), max(other)) > 0:
            at += 1
        else:
            columns[at - 1].widen(columns.pop(at))
            one |= used.pop(at)
    return columns


def _under(phrase: Phrase, columns: list[ColumnExtent]) -> range:
    """The columns that it overlaps."""
    first = bisect_right(columns, phrase.left, key=lambda column: column.right)
    return range(first, bisect_left(columns, phrase.right, key=lambda column: column.left))


def entries_of(line: list[Phrase], columns: list[ColumnExtent]) -> list[Entry]:
    return [entry for phrase in line for entry in _entries(phrase, columns)]


def _entries(phrase: Phrase, columns: list[ColumnExtent]) -> Iterator[Entry]:
    """The phrase in its columns. It is cut if it is neighbouring cells that nearly touch."""
    under = _under(phrase, columns)
    while len(under) > 1 and (parts := _cut(phrase, *columns[under[0] : under[0] + 2])):
        yield Entry(parts[0], under[:1])
        phrase, under = parts[1], under[1:]
    either_side = range(max(under.start - 1, 0), min(under.start + 1, len(columns)))
    yield Entry(phrase, under or either_side)


def _cut(phrase: Phrase, first: ColumnExtent, second: ColumnExtent) -> tuple[Phrase, Phrase] | None:
    head = [word for word in phrase.words if word.right < second.left]
    tail = [word for word in phrase.words if word.right >= second.left]
    if not (head and tail):
        return None
    rest = Phrase(tail)
    is_figure = is_number(tail[0].text) and rest.left > first.right
    return (Phrase(head), rest) if is_figure or abs(rest.left - second.left) < 0.5 else None


def widen_headings(lines: list[list[Entry]], columns: list[ColumnExtent], rules: list[Box]) -> None:
    """Let each heading of the top line span its columns, if a fuller line follows."""
    top, below = lines[0], max(lines[1:3], key=len)
    if len(lines[1]) > 1:
        below = lines[1]
    if len(top) >= len(below) or below is lines[-1]:
        return
    # A year may be a heading too.
    over_figures = any(is_number(phrase.text) and len(phrase.text) != 4 for phrase, _ in below)
    rules = [
        rule for rule in rules if columns[0].right < rule.left and rule.top < below[0].phrase.base
    ]
    for at, (phrase, under) in enumerate(top):
        first = top[at - 1].columns.stop if at else min(1, under.start)
        stop = top[at + 1].columns.start if at + 1 < len(top) else len(columns)
        free = range(first, stop)
        if rule := next((each for each in rules if each.left < phrase.centre < each.right), None):
            ruled = [n for n in free if rule.left < columns[n].centre < rule.right]
            if (
                set(under) <= set(ruled)
                and sum(rule.left < each.phrase.centre < rule.right for each in top) == 1
            ):
                top[at] = Entry(phrase, range(ruled[0], ruled[-1] + 1))
                continue
        if under.start and not over_figures:
            top[at] = Entry(phrase, _centred_on(phrase, under, free, columns))


def _centred_on(phrase: Phrase, under: range, free: range, columns: list[ColumnExtent]) -> range:
    """The most of the `free` columns that have the phrase at their centre."""
    spans = [
        range(first, last + 1)
        for first in range(free.start, under.start + 1)
        for last in range(under.stop - 1, free.stop)
        if abs((columns[first].left + columns[last].right) / 2 - phrase.centre) < phrase.size
    ]
    return max(spans, key=len, default=under)
