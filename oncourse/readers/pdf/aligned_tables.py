"""Finds tables with few rules or none, by how their text lines up.

Lines in a row that have wide gaps at the same places are a table, and the gaps part its columns. It
needs a column of short cells, so columns of prose are never one. Nor are a list, numbered lines or
equations, or labels with their values.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from oncourse.readers.pdf.geometry import Box, Phrase, Table, by_line, is_number
from oncourse.readers.pdf.table_rows import Entry, table_rows

# In ems, from one baseline to the next.
_MAX_PITCH = 3.6
# A table has a line with several cells at least this often.
_MAX_WRAPPED_LINES = 8
_MAX_COLUMNS = 100
_MARKER = re.compile(
    r"[^\w\s]|\[\^?[\w+]{1,8}\]|\(?(?:\d{1,3}[a-z]?|[A-Za-z]|[ivx]+)[.)]|\([\w.]{1,5}\)"
)

_Line = list[Phrase]


@dataclass
class _Extent:
    """Where a column's text starts and ends."""

    left: float
    right: float


def aligned_tables(phrases: list[Phrase], across: list[Box]) -> Iterator[Table]:
    for lines in _candidates(by_line(phrases)):
        columns = _columns(lines)
        if not 1 < len(columns) <= _MAX_COLUMNS:
            continue
        entries = [
            [each for phrase in line for each in _entries(phrase, columns)] for line in lines
        ]
        if not _is_table(entries, len(columns)):
            continue
        rules = [rule for rule in across if lines[0][0].base < rule.top < lines[-1][0].base]
        _widen_headings(entries, columns, rules)
        rows = table_rows(entries, len(columns), rules)
        if len(rows) > 1:
            yield Table(rows, [phrase for line in lines for phrase in line])


def _candidates(lines: list[_Line]) -> Iterator[list[_Line]]:
    """Runs of lines with gaps, and the lines among and around them that keep to one column."""
    at = floor = 0
    while at < len(lines):
        if len(lines[at]) < 2:
            at += 1
            continue
        start, last, end = at, at, at + 1
        while end < len(lines) and end - last <= _MAX_WRAPPED_LINES and _follows(lines, last, end):
            if len(lines[end]) > 1:
                last = end
            end += 1
        # Past the last full line, only the rest of a wrapped cell belongs.
        at = last + 1
        while at < end and _is_wrapped(lines[at][0], lines[at - 1], lines[last]):
            at += 1
        if start > floor and _heads(lines[start - 1][0], lines[start]):
            start -= 1
        if sum(len(line) > 1 for line in lines[start:at]) > 1:
            yield lines[start:at]
        floor = at


def _follows(lines: list[_Line], full: int, at: int) -> bool:
    """Whether the line `at` may be in a table with the line `full`, the last with several cells."""
    line, above = lines[at], lines[at - 1]
    if line[0].base - above[0].base > _MAX_PITCH * line[0].size:
        return False
    if not 0.75 < line[0].size / lines[full][0].size < 1.33:
        return False
    covered = max(sum(_overlap(phrase, cell) for cell in lines[full]) for phrase in line)
    if len(line) == 1:
        return covered < 2
    # A line of prose with one loose space covers the columns, as a caption does.
    return covered < 2 or not any(phrase.long for phrase in line) or len(line) > 2


def _is_wrapped(phrase: Phrase, above: _Line, full: _Line) -> bool:
    pitch = (phrase.base - above[0].base) / phrase.size
    in_first_column = phrase.left < full[0].right
    return pitch < 0.9 or (pitch < 1.6 and (not in_first_column or phrase.text[0].islower()))


def _heads(phrase: Phrase, first: _Line) -> bool:
    """Whether it is the top of a tall cell in the `first` line, or a heading over later columns."""
    pitch = (first[0].base - phrase.base) / phrase.size
    is_caption = phrase.long or re.match(r"(?i)tab\w*\.? ?[\dIVX]", phrase.text)
    return pitch < 0.9 or (pitch < 2 and phrase.left > first[0].right and not is_caption)


def _overlap(one: Phrase | _Extent, other: Phrase | _Extent) -> bool:
    return one.left < other.right and other.left < one.right


def _under(phrase: Phrase, columns: list[_Extent]) -> range:
    """The columns that it overlaps."""
    first = bisect_right(columns, phrase.left, key=lambda column: column.right)
    return range(first, bisect_left(columns, phrase.right, key=lambda column: column.left))


def _columns(lines: list[_Line]) -> list[_Extent]:
    """The fullest lines set the columns. The top line adds none, unless it is as full as any."""
    columns: list[_Extent] = []
    for line in sorted(reversed(lines), key=len, reverse=True):
        if len(line) == len(columns) and all(len(_under(each, columns)) < 2 for each in line):
            # A heading may be set left over figures that are set right.
            places = [range(at, at + 1) for at in range(len(line))]
            if all(
                _under(each, columns) in (range(0), at)
                for each, at in zip(line, places, strict=True)
            ):
                for phrase, column in zip(line, columns, strict=True):
                    _widen(column, phrase)
                if all(one.right <= other.left for one, other in pairwise(columns)):
                    continue
                return []
        for phrase in line:
            under = _under(phrase, columns)
            is_heading = line is lines[0] and len(line) < len(columns)
            if len(under) == 1 and not is_heading:
                _widen(columns[under[0]], phrase)
            elif not under and not (is_heading and 0 < under.start < len(columns)):
                columns.insert(under.start, _Extent(phrase.left, phrase.right))
    return columns


def _widen(column: _Extent, phrase: Phrase) -> None:
    column.left, column.right = min(column.left, phrase.left), max(column.right, phrase.right)


def _entries(phrase: Phrase, columns: list[_Extent]) -> list[Entry]:
    """The phrase in its columns. It is cut if it is neighbouring cells that nearly touch."""
    under = _under(phrase, columns)
    if not under:
        return [Entry(phrase, range(max(under.start - 1, 0), min(under.start + 1, len(columns))))]
    if len(under) > 1:
        edge = columns[under[1]]
        head = [word for word in phrase.words if word.right < edge.left]
        tail = [word for word in phrase.words if word.left > columns[under[0]].right]
        if head and tail and len(head) + len(tail) == len(phrase.words):
            rest = Phrase(tail)
            if abs(rest.left - edge.left) < 0.5 or is_number(tail[0].text):
                return [Entry(Phrase(head), under[:1]), *_entries(rest, columns)]
    return [Entry(phrase, under)]


def _is_table(lines: list[list[Entry]], width: int) -> bool:
    body = [entry for line in lines[1:] for entry in line]
    if sum(len(entry.columns) > 1 for entry in body) > len(body) / 6:
        return False
    columns: list[list[Phrase]] = [[] for _ in range(width)]
    for line in lines:
        for entry in line:
            columns[entry.columns[0]].append(entry.phrase)
    # The loose spaces of justified prose, and the parts of a formula, line up only by chance.
    if sum(map(_lines_up, columns)) < max(2, 0.6 * width):
        return False
    if any(len({each.columns[0] for each in line}) < len(line) - 1 for line in lines):
        return False
    columns = [column for column in columns if column and not _is_margin(column, columns)]
    if len(columns) < 2 or all(map(_is_prose, columns)):
        return False
    if len(columns) == 2 and all(phrase.text.endswith(":") for phrase in columns[0]):
        return False
    has_figures = any(is_number(entry.phrase.text) for entry in body)
    return len(lines) > 2 or len(columns) > 2 or has_figures


def _lines_up(column: list[Phrase]) -> bool:
    """Whether most of its neighbouring cells share an edge or a centre, or are figures."""
    aligned = [
        min(
            abs(one.left - other.left), abs(one.right - other.right), abs(one.centre - other.centre)
        )
        < 0.35 * one.size
        or is_number(other.text)
        for one, other in pairwise(column)
    ]
    return sum(aligned) >= max(1, len(aligned) / 2)


def _is_margin(column: list[Phrase], columns: list[list[Phrase]]) -> bool:
    """Whether it has the bullets or numbers of a list, of equations, or of the lines of prose."""
    if column is not columns[0] and column is not columns[-1]:
        return False
    if all(_MARKER.fullmatch(phrase.text) for phrase in column):
        return True
    others = [other for other in columns if other is not column]
    return all(phrase.text.isdigit() for phrase in column) and all(map(_is_prose, others))


def _is_prose(column: list[Phrase]) -> bool:
    running = [each.long or (len(each.words) > 2 and each.text[0].islower()) for each in column]
    return sum(running) > len(column) / 2


def _widen_headings(lines: list[list[Entry]], columns: list[_Extent], rules: list[Box]) -> None:
    """Let a heading over a second line of headings span the columns that it is ruled or centred on."""
    top, below = lines[:2]
    if len(top) >= len(below) or len(lines) < 3:
        return
    has_figures = any(is_number(each.phrase.text) and len(each.phrase.text) != 4 for each in below)
    for at, (phrase, under) in enumerate(top):
        first = top[at - 1].columns.stop if at else min(1, under.start)
        stop = top[at + 1].columns.start if at + 1 < len(top) else len(columns)
        spans = [
            range(start, end)
            for start in range(first, under.start + 1)
            for end in range(under.stop, stop + 1)
        ]
        ruled = [
            rule
            for rule in rules
            if rule.top < below[0].phrase.base and rule.left < phrase.centre < rule.right
        ]
        if ruled and ruled[0].left > columns[0].right:
            within = [
                n
                for n, each in enumerate(columns)
                if ruled[0].left < (each.left + each.right) / 2 < ruled[0].right
            ]
            fitting = [span for span in spans if list(span) == within]
        else:
            fitting = []
        if not fitting and not has_figures and under.start:
            fitting = [
                span
                for span in spans
                if abs((columns[span[0]].left + columns[span[-1]].right) / 2 - phrase.centre)
                < phrase.size
            ]
        top[at] = Entry(phrase, max(fitting, key=len, default=under))
