"""The reading order of a page's columns of prose.

It is the order of drawing, which follows columns better than position does. But a scan has none,
and some writers draw across the page, line by line. Then long lines follow each other over a
gutter, and all that is left of it is read first.
"""

from collections import Counter
from itertools import pairwise

from oncourse.readers.pdf.geometry import Phrase

# Fewer lines of prose side by side may be wrapped cells.
_COLUMN_LINES = 8


def gutters(phrases: list[Phrase]) -> list[float]:
    """Each x at which three or more long lines start, straight after a long line to their left."""
    starts = [
        right.left
        for left, right in pairwise(phrases)
        if left.long and right.long and _goes_across(left, right)
    ]
    near = Counter(round(start) + off for start in starts for off in range(-3, 4))
    return sorted({round(start) for start in starts if near[round(start)] > 2})


def flows(phrases: list[Phrase]) -> list[list[Phrase]]:
    """The phrases in reading order, in parts that no table can reach across."""
    found: list[list[Phrase]] = []
    for part in _untangled(phrases):
        descents = _descents(part)
        found.append([*descents[0]])
        for before, descent in pairwise(descents):
            top, bottom = descent[0].base, before[-1].base
            fewer, more = sorted(_prose_lines(each, top, bottom) for each in (before, descent))
            is_tall = bottom - top > _COLUMN_LINES * 1.2 * descent[0].size
            if more >= _COLUMN_LINES - 1 or (is_tall and fewer > 0):
                found.append([*descent])
            else:
                found[-1] += descent
    return found


def _descents(phrases: list[Phrase]) -> list[list[Phrase]]:
    """The phrases, cut wherever the drawing moves up the page."""
    descents = [phrases[:1]]
    for before, phrase in pairwise(phrases):
        if phrase.base < before.base - before.size:
            descents.append([])
        descents[-1].append(phrase)
    return descents


def _prose_lines(phrases: list[Phrase], top: float, bottom: float) -> int:
    """How many long lines between those heights come straight under another."""
    lines = [
        line.base
        for above, line in pairwise(phrases)
        if above.long and line.long and 0 < line.base - above.base < 2.1 * line.size
        if abs(line.left - above.left) < 3 * line.size
    ]
    return sum(top <= base <= bottom for base in lines)


def _goes_across(left: Phrase, right: Phrase) -> bool:
    return left.right < right.left and abs(left.base - right.base) < 1.2 * left.size


def _untangled(phrases: list[Phrase]) -> list[list[Phrase]]:
    """The columns of a page that is drawn across them, and what is above and below them."""
    starts = gutters(phrases)
    if not starts:
        return [phrases]
    gutter = starts[0] - 4
    lines = [phrases[:1]]
    for before, phrase in pairwise(phrases):
        if not _goes_across(before, phrase):
            lines.append([])
        lines[-1].append(phrase)
    # A table may have two columns of long cells, but it has short ones too.
    paired = [line for line in lines if sum(phrase.long for phrase in line) > 1]
    if sum(all(phrase.long for phrase in line) for line in paired) < 0.7 * len(paired):
        return [phrases]
    bands: list[tuple[list[Phrase], list[Phrase], list[Phrase]]] = [([], [], [])]
    for line in lines:
        whole, left, right = bands[-1]
        if not _crosses(line, gutter):
            left += [phrase for phrase in line if phrase.centre < gutter]
            right += [phrase for phrase in line if phrase.centre >= gutter]
        elif left or right:
            bands.append((line, [], []))
        else:
            whole += line
    parts = []
    for whole, left, right in bands:
        parts += [whole, left, *(_untangled(right) if len(right) < len(phrases) else [right])]
    return [part for part in parts if part]


def _crosses(line: list[Phrase], gutter: float) -> bool:
    """Whether it is a line over both columns, or a row of a table that is."""
    # OCR may start a column's heading a little to the left of its other lines.
    if any(phrase.left + phrase.size < gutter < phrase.right for phrase in line):
        return True
    is_row = len(line) > 3 and not any(phrase.long for phrase in line)
    return is_row and line[0].left < gutter < line[-1].left
