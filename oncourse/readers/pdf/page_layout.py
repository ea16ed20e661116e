"""Turns a page's words into text: paragraphs in reading order, and each table where it is drawn.

Text at each angle is laid out by itself, as if the page were turned. A page that is mostly Arabic
or Hebrew is laid out in a mirror, so its columns are read from the right.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby, pairwise

from oncourse.readers.pdf.aligned_tables import aligned_tables
from oncourse.readers.pdf.geometry import Box, Phrase, Rules, Word, by_line, level
from oncourse.readers.pdf.graphics import rules_at
from oncourse.readers.pdf.right_to_left import is_right_to_left
from oncourse.readers.pdf.ruled_tables import ruled_tables
from oncourse.readers.pdf.struck_text import mark_struck
from oncourse.readers.pdf.text_columns import flows, gutters
from oncourse.readers.pdf.turned_headings import upright_headings
from oncourse.text.pipe_tables import pipe_table

# In ems. A space is narrower, even in a fixed-width font.
_WIDE_GAP = 0.7
_PARAGRAPH_GAP = 1.55
_DOUBLE_SPACING = 2.5
_LEADER_DOTS = 6


def page_text(words: list[Word], lines: list[Box]) -> str:
    """The text of these words, among those drawn `lines`. A blank line ends each paragraph."""
    by_angle = defaultdict(list)
    for word in _without_leaders(words):
        by_angle[word.angle].append(word)
    for angle in by_angle.keys() & {90, 270}:
        if headings := upright_headings(_phrases(by_angle[angle], []), by_angle.get(0, [])):
            by_angle[0] += headings
            del by_angle[angle]
    blocks: list[str] = []
    for angle, upright in by_angle.items():
        rules = rules_at(lines, angle)
        mark_struck(upright, rules.across)
        phrases = _phrases(upright, rules.down)
        if is_right_to_left("".join([phrase.text for phrase in phrases])):
            phrases, rules = _mirrored(phrases, rules)
        blocks += _blocks(phrases, rules)
    return "".join(f"{block}\n\n" for block in blocks)


def _without_leaders(words: list[Word]) -> Iterator[Word]:
    """Rows of dots only lead the eye from a label to its figure, and would join the two."""
    for is_dots, group in groupby(words, lambda word: not word.text.strip(".")):
        run = list(group)
        if not is_dots or sum(len(word.text) for word in run) < _LEADER_DOTS:
            yield from run


def _phrases(words: list[Word], down: list[Box]) -> list[Phrase]:
    down = sorted(down)
    xs = [rule.left for rule in down]
    runs = [words[:1]]
    for before, word in pairwise(words):
        near = before.left <= word.left < before.right + _WIDE_GAP * max(before.size, word.size)
        if near and xs:
            between = down[bisect_left(xs, before.right - 1) : bisect_left(xs, word.left + 1)]
            near = not any(rule.top < word.base < rule.bottom for rule in between)
        if near and level(before, word) and not word.apart:
            runs[-1].append(word)
        else:
            runs.append([word])
    return [Phrase(run) for run in runs]


def _mirrored(phrases: list[Phrase], rules: Rules) -> tuple[list[Phrase], Rules]:
    lines: list[list[Phrase]] = []
    for phrase in phrases:
        if not lines or not level(lines[-1][0], phrase):
            lines.append([])
        words = [replace(word, left=-word.right, right=-word.left) for word in phrase.words]
        lines[-1].append(Phrase(words))
    across, down = ([Box(-r.right, r.top, -r.left, r.bottom) for r in each] for each in rules)
    return [phrase for line in lines for part in by_line(line) for phrase in part], Rules(
        across, down
    )


def _blocks(phrases: list[Phrase], rules: Rules) -> Iterator[str]:
    table_of = {phrase: table for table in ruled_tables(phrases, rules) for phrase in table.phrases}
    # A ruled table's first phrase keeps its place in the reading order.
    rest = [each for each in phrases if each not in table_of or each is table_of[each].phrases[0]]
    for flow in flows(rest):
        free = [phrase for phrase in flow if phrase not in table_of]
        for table in aligned_tables(free, rules.across):
            table_of |= dict.fromkeys(table.phrases, table)
        prose: list[Phrase] = []
        for phrase in flow:
            if phrase not in table_of:
                prose.append(phrase)
            elif phrase is table_of[phrase].phrases[0]:
                yield from _paragraphs(prose)
                yield pipe_table(table_of[phrase].rows)
                prose = []
        yield from _paragraphs(prose)


def _paragraphs(phrases: list[Phrase]) -> list[str]:
    phrases = _with_values_after_labels(phrases)
    starts = gutters(phrases)
    paragraphs = [[phrase.text] for phrase in phrases[:1]]
    for before, phrase in pairwise(phrases):
        size = min(before.size, phrase.size)
        mid_sentence = before.long and phrase.text[0].islower()
        gap = _DOUBLE_SPACING if mid_sentence else _PARAGRAPH_GAP
        if level(before, phrase) and before.left <= phrase.left:
            over_gutter = any(before.right < x <= phrase.left + 1 for x in starts)
            paragraphs[-1] += ["\n\n" if over_gutter else " ", phrase.text]
        elif -size < phrase.base - before.base < gap * size:
            paragraphs[-1] += ["\n", phrase.text]
        else:
            paragraphs.append([phrase.text])
    return ["".join(parts) for parts in paragraphs]


def _with_values_after_labels(phrases: list[Phrase]) -> list[Phrase]:
    """A form that was filled in and then printed draws its values after all of its labels."""
    order: dict[Phrase, float] = {phrase: at for at, phrase in enumerate(phrases)}
    for line in by_line(phrases):
        for label, value in pairwise(line):
            if label.text.rstrip("_. ").endswith(":") and not value.text.endswith(":"):
                following = phrases[int(order[value]) + 1 : int(order[value]) + 2]
                if not (value.long and following and following[0].long):
                    order[value] = order[label] + 0.5
    return sorted(phrases, key=order.__getitem__)
