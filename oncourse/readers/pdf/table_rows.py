"""Makes rows of the lines of a table that does not rule each cell.

A line goes on with the row above if it is the rest of wrapped cells: it is set as close as any, and
its first words would not have fitted on the line above. A figure under a figure, or a rule, starts
a new row. A label that is given once for several rows is repeated in each.
"""

from collections import Counter, defaultdict
from itertools import groupby, pairwise
from typing import NamedTuple

from oncourse.readers.pdf.geometry import Box, Phrase, cell_text, is_number
from oncourse.readers.pdf.table_columns import Entry

# How much wider than the closest lines the gap between two rows must be to show.
_WIDER = 1.12
# In ems. Wrapped lines are never further apart.
_MAX_LEADING = 1.7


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
            if phrase not in (*line.get(column - 1, ()), *line.get(column + 1, ())):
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
    return _reads_on(row, line, pairs, spacing.parts_rows)


def _reads_on(row: _Row, line: _Row, pairs: dict[int, tuple[Phrase, Phrase]], spaced: bool) -> bool:
    """Whether a line that may be wrapped is so. If rows are `spaced` apart, less need show it."""
    lowers = [below for _, below in pairs.values()]
    mid_sentence = all(below.text[0].islower() or below.text[0] == "(" for below in lowers)
    several_words = any(above.long or len(above.words) > 1 for above, _ in pairs.values())
    wordy = all(above.long or len(above.words) > 2 for above, _ in pairs.values())
    if any(is_number(below.text) for below in lowers):
        return False
    if row.keys() == line.keys():
        return spaced and mid_sentence and several_words
    if 0 in pairs:
        label, rest = pairs[0]
        if label.long or len(label.words) > 1:
            return spaced or mid_sentence
        return spaced and (len(line) == 1 or rest.text[0].islower())
    if row.keys() - line.keys() == {0} and len(line) > 1:
        # It may be another row under the same label.
        return wordy or (spaced and mid_sentence)
    return spaced or wordy or mid_sentence


def _repeat_labels(rows: list[_Row]) -> None:
    """Give a label to each row of its group, whether it is at the group's top or in its middle."""
    if all(0 in row for row in rows[1:]):
        return
    seen = Counter(cell_text(row.get(1, [])) for row in rows)

    def has_inner_label(row: _Row) -> bool:
        # A total has none, and a blank among figures is only a blank.
        inner = cell_text(row.get(1, []))
        return bool(inner) and max(row) > 1 and (not is_number(inner) or seen[inner] > 1)

    for is_grouped, run in groupby(rows, has_inner_label):
        if is_grouped:
            for group in _groups(list(run)):
                label = next(row[0] for row in group if 0 in row)
                for row in group:
                    row[0] = label


def _groups(rows: list[_Row]) -> list[list[_Row]]:
    """The rows of each label. The first row may be a header, which is in no group."""
    centred, from_top = _centred_groups(rows) or _centred_groups(rows[1:]), _top_groups(rows)
    differ = from_top and any(group not in from_top for group in centred)
    if differ and _repeats(centred) >= _repeats(from_top):
        # Both fit. If what the groups hold does not decide, a blank is better than a wrong label.
        return from_top if _repeats(centred) > _repeats(from_top) else []
    return centred or from_top


def _repeats(groups: list[list[_Row]]) -> int:
    """How many rows have the inner label of another in their group."""
    return sum(len(group) - len({cell_text(row[1]) for row in group}) for group in groups)


def _top_groups(rows: list[_Row]) -> list[list[_Row]]:
    """The rows of each label, if each is at the top of them."""
    labelled = [at for at, row in enumerate(rows) if 0 in row]
    # With its label at the top, the first group starts on a row of figures or the second row.
    starts_at_once = 0 in rows[0] and any(is_number(cell_text(cell)) for cell in rows[0].values())
    if not starts_at_once and 1 not in labelled:
        return []
    groups = [rows[at:end] for at, end in pairwise([*labelled, len(rows)])]
    # Where most rows have a label of their own, a blank is only a blank.
    return groups if len(labelled) - 1 <= 0.6 * (len(rows) - 1) else []


def _centred_groups(rows: list[_Row]) -> list[list[_Row]]:
    """The rows of each label, if each is in the middle of them and no row is left over."""
    labelled = [at for at, row in enumerate(rows) if 0 in row]
    heights = [_height(row[1]) for row in rows]
    groups, first = [], 0
    for at, stop in pairwise([*labelled, len(rows)]):
        label = rows[at][0]
        last = 2 * _height(label) - heights[first]
        ends = [end for end in range(at, stop) if abs(heights[end] - last) < 0.6 * label[0].size]
        if not ends:
            return []
        groups.append(rows[first : ends[0] + 1])
        first = ends[0] + 1
    return groups if first == len(rows) else []


def _height(phrases: list[Phrase]) -> float:
    return (phrases[0].base + phrases[-1].base) / 2
