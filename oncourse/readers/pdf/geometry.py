"""What is on a page, and where.

Places are in points, as seen with the page turned so that the text is upright: x grows to the
right, and y downwards. Distances between words are judged in ems, the size of their type.
"""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from oncourse.readers.pdf.right_to_left import logical_order

# Stands for a character that could not be read.
UNKNOWN = "\ufffd"
_LONG_EMS = 9
_NUMBER = re.compile(r"[-−–+<>≤≥~$€£¥]{0,2} ?\.?\d[-−–\d.,:/±×^% ]*(?:[^\W\d]{1,3}|€)?(?:\[\^.*)?")
_UNSPACED = re.compile("[\u3000-\u30ff\u3400-\u9fff\uff00-\uffef]{2}")


@dataclass(slots=True)
class Word:
    """Characters on one baseline, from left to right. It is `attached` if no space precedes it."""

    text: str
    left: float
    right: float
    base: float
    size: float
    attached: bool = False
    # In degrees, anticlockwise.
    angle: int = 0
    # Whether the writer moved to it with no space, on a page where it draws its spaces.
    apart: bool = False


class Phrase:
    """Words with no wide gap between them: a line of a paragraph, or of a table's cell."""

    __slots__ = ("base", "left", "long", "right", "size", "text", "words")

    def __init__(self, words: list[Word]) -> None:
        self.words = words
        self.text = logical_order(" ".join([word.text for word in words]))
        self.left = min(words[0].left, words[-1].left)
        self.right = max(words[0].right, words[-1].right)
        middle = words[len(words) // 2]
        self.base, self.size = middle.base, middle.size
        # Whether it could be a full line of prose.
        self.long = self.right - self.left > _LONG_EMS * self.size

    @property
    def centre(self) -> float:
        return (self.left + self.right) / 2

    @property
    def middle(self) -> float:
        """The y half way up its letters."""
        return self.base - self.size / 3


class Box(NamedTuple):
    """An upright rectangle. That of a drawn line has no width, or no height."""

    left: float
    top: float
    right: float
    bottom: float

    def turned(self, angle: int) -> "Box":
        """The box around this one, as seen with text at that `angle` upright."""
        if not angle:
            return self
        corners = [
            turn(x, y, angle) for x in (self.left, self.right) for y in (self.top, self.bottom)
        ]
        xs, ys = zip(*corners, strict=True)
        return Box(min(xs), min(ys), max(xs), max(ys))


class Rules(NamedTuple):
    """A page's straight lines."""

    across: list[Box]
    down: list[Box]


class PageTable(NamedTuple):
    """The text of each cell, row by row, and the phrases that it was made from."""

    rows: list[list[str]]
    phrases: list[Phrase]


def turn(x: float, y: float, angle: float) -> tuple[float, float]:
    cos, sin = math.cos(math.radians(angle)), math.sin(math.radians(angle))
    return x * cos - y * sin, x * sin + y * cos


def level(one: Word | Phrase, other: Word | Phrase) -> bool:
    """Whether the two are on the same line."""
    return abs(one.base - other.base) < 0.4 * max(one.size, other.size)


def by_line(phrases: Iterable[Phrase]) -> list[list[Phrase]]:
    """The phrases on each line, from the top and from the left."""
    lines: list[list[Phrase]] = []
    for phrase in sorted(phrases, key=lambda phrase: phrase.base):
        if lines and level(lines[-1][0], phrase):
            lines[-1].append(phrase)
        else:
            lines.append([phrase])
    return [sorted(line, key=lambda phrase: phrase.left) for line in lines]


def is_number(text: str) -> bool:
    """Whether `text` is a figure, with at most a sign, a short unit and a footnote mark."""
    return _NUMBER.fullmatch(text) is not None


def cell_text(phrases: Iterable[Phrase]) -> str:
    """The lines of a cell as one. A hyphen that may only break a word becomes a soft one."""
    text = ""
    for line in by_line(phrases):
        more = " ".join(phrase.text for phrase in line)
        broken = text.endswith("-") and text[-2:-1].isalpha()
        if broken and text[-3:-1].islower() and text[-3:-1].isalpha() and more[0].islower():
            text = text[:-1] + "\u00ad"
        elif text and not broken and not _UNSPACED.match(text[-1] + more[0]):
            text += " "
        text += more
    return text
