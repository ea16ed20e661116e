"""Finds tables with few rules or none, by how their text lines up.

Lines in a row that have wide gaps at the same places are a table, and the gaps part its columns. It
needs a column of short cells, so columns of prose are never one. Nor are a list, numbered lines or
equations, or labels with their values.
"""

import re
from collections.abc import Iterator
from itertools import pairwise
from statistics import median

from oncourse.readers.pdf.geometry import Box, PageTable, Phrase, by_line, is_number
from oncourse.readers.pdf.table_columns import Entry, entries_of, find_columns, widen_headings
from oncourse.readers.pdf.table_rows import table_rows

# In ems, from one baseline to the next.
_MAX_PITCH = 3.6
# A table has a line with several cells at least this often.
_MAX_WRAPPED_LINES = 8
_MAX_COLUMNS = 100
_MAX_CUTS = 4
_MARKER = re.compile(
    r"[^\w\s]|\[\^?[\w+]{1,8}\]|\(?(?:\d{1,3}[a-z]?|[A-Za-z]|[ivx]+)[.)]|\([\w.]{1,5}\)"
)
_EQUATION_NUMBER = re.compile(r"\([A-Z]?[\d.]+[a-z]?\)")
_OPERATOR = re.compile(r"[∑∏∫]|[()\[\]{}][\ufe00-\ufe0f]?$")
_CAPTION = re.compile(
    r"(?:Tab|TAB|Fig|FIG)\w*\.? ?[\dIVX]+(?:[.:]|$| [A-Z])|\[\^|(?:Notes?|Source):"
)

_Line = list[Phrase]


def aligned_tables(phrases: list[Phrase], across: list[Box]) -> Iterator[PageTable]:
    lines = by_line(phrases)
    yield from _tables(lines[1:] if _has_running_head(lines) else lines, across, _MAX_CUTS)


def _tables(lines: list[_Line], across: list[Box], cuts: int) -> Iterator[PageTable]:
    for run in _candidates(lines):
        if table := _table(run, across):
            yield table
        elif cuts and (at := _widest_gap(run)):
            # It may be tables with different columns, one straight under another.
            yield from _tables(run[:at], across, cuts - 1)
            yield from _tables(run[at:], across, cuts - 1)


def _table(lines: list[_Line], across: list[Box]) -> PageTable | None:
    columns = find_columns(lines)
    if not 1 < len(columns) <= _MAX_COLUMNS:
        return None
    entries = [entries_of(line, columns) for line in lines]
    if not _is_table(entries, len(columns)) or _is_formula(entries, len(columns)):
        return None
    # What follows a wide gap and does not keep to the columns is a heading, or another table.
    after_gap = _widest_gap(lines)
    if after_gap > 1 and any(len(entry.columns) > 1 for entry in entries[after_gap]):
        pitch = lines[after_gap][0].base - lines[after_gap - 1][0].base
        if pitch > 2.2 * lines[0][0].size and len(entries[after_gap]) > 1:
            return None
    rules = [rule for rule in across if lines[0][0].base < rule.top < lines[-1][0].base]
    widen_headings(entries, columns, rules)
    rows = table_rows(entries, len(columns), rules)
    return PageTable(rows, [phrase for line in lines for phrase in line]) if len(rows) > 1 else None


def _widest_gap(lines: list[_Line]) -> int:
    """The line under it, or 0 if no gap is clearly wider than most."""
    gaps = [line[0].base - above[0].base for above, line in pairwise(lines)]
    return gaps.index(max(gaps)) + 1 if max(gaps) > 1.15 * median(gaps) else 0


def _candidates(lines: list[_Line]) -> Iterator[list[_Line]]:
    """Runs of lines with gaps, and the lines among and around them that keep to one column."""
    at = floor = 0
    while at < len(lines):
        if len(lines[at]) < 2 or _CAPTION.match(lines[at][0].text):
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


def _has_running_head(lines: list[_Line]) -> bool:
    """Whether the first line is a title and a page's number, set apart from what follows."""
    if len(lines) < 3 or len(lines[0]) != 2:
        return False
    head, first, second = (line[0] for line in lines[:3])
    is_apart = first.base - head.base > max(2 * head.size, 1.3 * (second.base - first.base))
    return is_apart and any(len(each.text) < 4 and each.text.isdigit() for each in lines[0])


def _follows(lines: list[_Line], full: int, at: int) -> bool:
    """Whether the line `at` may be in a table with the line `full`, the last with several cells."""
    line, above = lines[at], lines[at - 1]
    if line[0].base - above[0].base > _MAX_PITCH * line[0].size:
        return False
    if not 0.75 < line[0].size / lines[full][0].size < 1.33:
        return False
    if _CAPTION.match(line[0].text):
        return False
    covered = [sum(_overlap(phrase, cell) for cell in lines[full]) for phrase in line]
    if len(line) == 1:
        return covered[0] < 2 and not _is_text_between(line[0], above[0], lines[full][0])
    if max(covered) < 2 or len(line) > 2 or not any(phrase.long for phrase in line):
        return True
    # It is either prose with one loose space, or has two cells that nearly touch.
    return any(abs(line[1].left - cell.left) < 0.5 for cell in lines[full])


def _is_text_between(phrase: Phrase, above: Phrase, first_cell: Phrase) -> bool:
    """Whether a phrase alone on its line is prose, and no cell or label of a group of rows."""
    pitch = (phrase.base - above.base) / phrase.size
    if phrase.text.endswith(".") and phrase.left < first_cell.left + 1 and pitch > 1.6:
        return True
    is_outside = phrase.long and phrase.left < first_cell.left - 4 * phrase.size
    return is_outside and pitch > 1 and not phrase.text.endswith(":")


def _is_wrapped(phrase: Phrase, above: _Line, full: _Line) -> bool:
    pitch = (phrase.base - above[0].base) / phrase.size
    in_first_column = phrase.left < full[0].right
    return pitch < 0.9 or (pitch < 1.6 and (not in_first_column or phrase.text[0].islower()))


def _heads(phrase: Phrase, first: _Line) -> bool:
    """Whether it is the top of a tall cell in the `first` line, or a heading over later columns."""
    pitch = (first[0].base - phrase.base) / phrase.size
    is_caption = phrase.long or _CAPTION.match(phrase.text)
    return pitch < 0.9 or (pitch < 2 and phrase.left > first[0].right and not is_caption)


def _overlap(one: Phrase, other: Phrase) -> bool:
    return one.left < other.right and other.left < one.right


def _is_table(lines: list[list[Entry]], width: int) -> bool:
    body = [entry for line in lines[1:] for entry in line]
    if sum(len(entry.columns) > 1 for entry in body) > len(body) / 6:
        return False
    across_columns = sum(each.long and len(spanned) > 1 for line in lines for each, spanned in line)
    if across_columns > max(1, len(lines) / 4):
        return False
    if len(lines) == 2 and any(len(entry.columns) > 1 for entry in lines[0]):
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
    if all(map(_is_prose, columns)) or (len(columns) < 2 and width < 3):
        return False
    if len(columns) == 2 and all(phrase.text.endswith(":") for phrase in columns[0]):
        return False
    has_figures = any(is_number(entry.phrase.text) for entry in body)
    return len(lines) > 2 or len(columns) > 2 or has_figures


def _is_formula(lines: list[list[Entry]], width: int) -> bool:
    """Whether it has tall brackets or operators, or an equation's number by itself on the right."""
    entries = [entry for line in lines for entry in line]
    last = [phrase.text for phrase, columns in entries if columns[0] == width - 1]
    is_numbered = bool(last) and all(map(_EQUATION_NUMBER.fullmatch, last))
    operators = sum(bool(_OPERATOR.match(phrase.text)) for phrase, _ in entries)
    has_equals = any("=" in phrase.text for phrase, _ in entries)
    return (is_numbered and has_equals) or operators > max(1, len(entries) / 8)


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
    if sum(bool(_MARKER.fullmatch(phrase.text)) for phrase in column) > 0.6 * len(column):
        return True
    others = [other for other in columns if other is not column]
    return all(phrase.text.isdigit() for phrase in column) and all(map(_is_prose, others))


def _is_prose(column: list[Phrase]) -> bool:
    running = [each.long or (len(each.words) > 2 and each.text[0].islower()) for each in column]
    return sum(running) > len(column) / 2
