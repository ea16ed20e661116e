"""Reads a page by OCR, and lays its lines out as a text layer's words are.

The page is turned until its lines are level and legible. A line of which OCR is unsure is written
as one unknown character, since a guess at a figure would be quoted as a fact.
"""

import math
from statistics import median

import pypdfium2

from oncourse.readers import ocr
from oncourse.readers.pdf.geometry import UNKNOWN, Phrase, Word, by_line, turn
from oncourse.readers.pdf.page_layout import page_text

# A small page is drawn at no more than 216 dots an inch.
_MAX_SCALE = 3
# The box that OCR gives a line, in ems.
_BOX_HEIGHT = 1.25


def scanned_text(page: pypdfium2.PdfPage) -> str:
    scale = min(ocr.LONGEST_SIDE / max(page.get_size()), _MAX_SCALE)
    best: list[ocr.SeenLine] = []
    for rotation in (0, 90, 270, 180):
        lines = ocr.read_lines(page.render(scale=scale, rotation=rotation).to_numpy())
        if not best or _legible(lines) > _legible(best):
            best = lines
        if _legible(lines) >= 0.7 * sum(len(line.text) for line in lines):
            break
    return page_text(_words(best, scale), []) if best else ""


def _legible(lines: list[ocr.SeenLine]) -> int:
    """How many characters are in level lines of which OCR is sure."""
    return sum(len(line.text) for line in lines if line.sure and _width(line) > _height(line) / 1.5)


def _width(line: ocr.SeenLine) -> float:
    return math.dist(line.corners[0], line.corners[1])


def _height(line: ocr.SeenLine) -> float:
    return math.dist(line.corners[0], line.corners[3])


def _slope(line: ocr.SeenLine) -> float:
    (left, start), (right, end) = line.corners[:2]
    return math.degrees(math.atan2(end - start, right - left))


def _words(lines: list[ocr.SeenLine], scale: float) -> list[Word]:
    """The words of the lines, from the top and from the left, with the page's slope taken out."""
    widest = sorted(lines, key=_width)[-max(1, len(lines) // 4) :]
    slope = median(map(_slope, widest))
    # The heights of boxes vary too much to tell sizes of type apart.
    size = median(map(_height, lines)) / scale / _BOX_HEIGHT
    phrases = []
    for line in lines:
        xs, ys = zip(*(turn(x / scale, y / scale, -slope) for x, y in line.corners), strict=True)
        left, right = min(xs) + size / 5, max(xs) - size / 5
        text = line.text if line.sure else UNKNOWN
        step, base = (right - left) / len(text), sum(ys) / 4 + size / 3
        words = []
        for part in text.split():
            words.append(Word(part, left, left + step * len(part), base, size))
            left += step * (len(part) + 1)
        phrases.append(Phrase(words))
    return [word for line in by_line(phrases) for phrase in line for word in phrase.words]
