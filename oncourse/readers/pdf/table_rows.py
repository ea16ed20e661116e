"""Makes rows of the lines of a table that does not rule each cell.

A line goes on with the row above if it is the rest of wrapped cells: it is set as close as any, and
its first words would not have fitted on the line above. A figure under a figure, or a rule, starts a
new row. A label that is given once for several rows is repeated in each.
"""

from collections import Counter, defaultdict
from itertools import pairwise
from typing import NamedTuple

from oncourse.readers.pdf.geometry import Box, Phrase, cell_text, is_number

# How much wider than the closest lines the gap between two rows must be to show.
_WIDER = 1.12
# In ems. Wrapped lines are never further apart.
_MAX_LEADING = 1.7


class Entry(NamedTuple):
    """A line of a cell, and the columns that it spans."""

    phrase: Phrase
    columns: range


# The phrases in each column that has any.
_Row = dict[int, list[Phrase]]


class _Spacing(NamedTuple):
    """The least distance between lines, whether rows are further apart, and each column's width."""

    leading: float
    parts_rows: bool
    widths: dict[int, float]


def table_rows(entries: list[list[Entry]], width: int, rules: list[Box]) -> list[list[str]]:
    lines = [_as_row(line) for line in entries]
    ruled = [_is_ruled(above, line, rules) for above, line in pairwise(entries)]
    spacing = _spacing(lines, ruled)
    rows = lines[:1]
    for line, under_rule in zip(lines[1:], ruled, strict=True):
        if not under_rule and _goes_on(rows[-1], line, spacing):
            for column, phrases in line.items():
                rows[-1].setdefault(column, []).extend(phrases)
        else:
            rows.append(line)
    if width > 2:
        _repeat_labels(rows)
    return [[cell_text(row.get(column, [])) for column in range(width)] for row in rows]


def _as_row(line: list[Entry]) -> _Row:
    row = defaultdict(list)
    for phrase, columns in line:
        for column in columns:
            row[column].append(phrase)
    return dict(row)


def _is_ruled(above: list[Entry], line: list[Entry], rules: list[Box]) -> bool:
    first, last = line[0].phrase, line[-1].phrase
    return any(
        above[0].phrase.base < rule.top < first.middle
        and rule.left < last.centre < rule.right
        and rule.right - rule.left > last.right - last.left + 2
        for rule in rules
    )


def _base(row: _Row) -> float:
    return max(phrases[-1].base for phrases in row.values())


def _spacing(lines: list[_Row], ruled: list[bool]) -> _Spacing:
    pitches = []
    last: dict[int, Phrase] = {}
    widths: dict[int, float] = defaultdict(float)
    for line in lines:
        for column, (phrase, *_) in line.items():
            if column in last:
                pitches.append(phrase.base - last[column].base)
            last[column] = phrase
            widths[column] = max(widths[column], phrase.right - phrase.left)
    leading = min(pitches, default=0)
    gaps = [_base(line) - _base(above) for above, line in pairwise(lines)]
    # The header is often set apart, whatever the other rows are.
    parted = sum(
        gap > _WIDER * leading or rule for gap, rule in zip(gaps[1:], ruled[1:], strict=True)
    )
    return _Spacing(leading, parted >= max(1, len(gaps) / 6), widths)


def _goes_on(row: _Row, line: _Row, spacing: _Spacing) -> bool:
    pairs = {column: (row[column][-1], line[column][0]) for column in line if column in row}
    size = next(iter(line.values()))[0].size
    if not pairs:
        # A cell that is centred beside a taller one is between its lines.
        return _base(line) - _base(row) < 0.95 * size
    for column, (above, below) in pairs.items():
        if below.base - above.base > min(_WIDER * spacing.leading, _MAX_LEADING * size):
            return False
        if is_number(above.text) and is_number(below.text):
            return False
        next_word = min(below.words, key=lambda word: word.left)
        needed = above.right - above.left + next_word.right - next_word.left + size / 2
        if needed < spacing.widths[column] and not below.text.startswith("("):
            return False
    mid_sentence = all(
        below.text[0].islower() or below.text[0] == "(" for _, below in pairs.values()
    )
    wordy = all(above.long or len(above.words) > 2 for above, _ in pairs.values())
    if row.keys() == line.keys():
        return (
            spacing.parts_rows
            and mid_sentence
            and any(len(above.words) > 1 for above, _ in pairs.values())
        )
    if any(is_number(below.text) for _, below in pairs.values()):
        return False
    if row.keys() - line.keys() == {0} and len(line) > 1:
        # It may be another row under the same label.
        return wordy or (spacing.parts_rows and mid_sentence)
    if spacing.parts_rows:
        return True
    if 0 in pairs:
        return mid_sentence and len(pairs[0][0].words) > 1
    return wordy or mid_sentence


def _repeat_labels(rows: list[_Row]) -> None:
    """Give a label to each row of its group, whether it is at the group's top or in its middle."""
    seen = Counter(cell_text(row.get(1, [])) for row in rows)

    def is_member(row: _Row) -> bool:
        # A total has no label of either kind, and a blank among figures is only a blank.
        inner = cell_text(row.get(1, []))
        return bool(inner) and (not is_number(inner) or seen[inner] > 1)

    labelled = [at for at, row in enumerate(rows) if 0 in row]
    if len(labelled) == len(rows):
        return
    start = 1 if labelled[:1] == [0] and not _is_between(rows[0]) else 0
    groups = _centred_groups(rows, [at for at in labelled if at >= start], start)
    if groups is None:
        ends = pairwise([*labelled, len(rows)])
        at_top = 1 in labelled
        groups = {at: range(at, end) for at, end in ends if at and at_top}
    for at, members in groups.items():
        if all(is_member(rows[member]) for member in members if member != at):
            for member in members:
                rows[member][0] = rows[at][0]


def _height(phrases: list[Phrase]) -> float:
    return (phrases[0].base + phrases[-1].base) / 2


def _is_between(row: _Row) -> bool:
    """Whether its label is lower than the cell beside it."""
    label, inner = row[0], row.get(1)
    return inner is not None and _height(label) - _height(inner) > 0.4 * label[0].size


def _centred_groups(rows: list[_Row], labelled: list[int], start: int) -> dict[int, range] | None:
    """The rows of each label, if each is in the middle of them and no row is left over."""
    if not all(1 in row for row in rows[start:]):
        return None
    heights = {at: _height(rows[at][1]) for at in range(start, len(rows))}
    # Under a header with no label, the first group starts on the second row.
    for first in [start] if start else [0, 1]:
        groups = {}
        for at, stop in pairwise([*labelled, len(rows)]):
            label = rows[at][0]
            last = 2 * _height(label) - heights.get(first, 0)
            ends = [
                end for end in range(at, stop) if abs(heights[end] - last) < 0.6 * label[0].size
            ]
            if not ends:
                break
            groups[at] = range(first, ends[0] + 1)
            first = ends[0] + 1
        if first == len(rows) and len(groups) == len(labelled):
            return groups
    return None
