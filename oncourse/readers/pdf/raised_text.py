"""Joins the pieces of each word, and spells out what is raised.

Smaller type above the baseline is an exponent, `10^6`, or a footnote mark, `8,412[^3]`, as in any
other file. A PDF has no link to a note, so a note on the page that starts with the mark counts as
one.
"""

import re
import unicodedata
from dataclasses import replace
from itertools import pairwise
from statistics import median

from oncourse.readers.pdf.geometry import Word, level
from oncourse.readers.superscripts import lowered, raised

_MARK = re.compile(r"(?:\d{1,3}|[a-z]|[*∗†‡§¶]{1,3})(?:[,–-] ?(?:\d{1,3}|[a-z]|[*∗†‡§¶]))*[),]?")
# After these, a raised figure is an exponent even if a note has the same number.
_NEVER_MARKED = re.compile(r"(?:(?<![\d.,])10|(?<![^\W\d])(?:[kcdmµμn]m|ft|[^\W\d]))\Z")
_LONGEST = 24
# TeX draws an accent as a character before its letter, and a degree sign as a raised circle.
_ACCENTS = dict(
    zip("´¨ˆ˜ˇ˘˚˝¸", "\u0301\u0308\u0302\u0303\u030c\u0306\u030a\u030b\u0327", strict=True)
)
_ACCENTED = re.compile(f"([{''.join(_ACCENTS)}])([A-Za-zı])")
_DEGREE = re.compile(r"(?<=\d)◦|◦(?=[CF]\b)")


def whole_words(pieces: list[Word]) -> list[Word]:
    """The words that these pieces make, each on the baseline of its line."""
    if not pieces:
        return []
    pieces = _joined(pieces)
    notes = _note_marks(pieces)
    words: list[Word] = []
    at = 0
    while at < len(pieces):
        piece = pieces[at]
        following = pieces[at + 1] if at + 1 < len(pieces) else None
        before = words[-1] if words else None
        at += 1
        if following and _is_fraction(before, piece, following):
            middle = (piece.base + following.base) / 2
            text = f"{piece.text}/{following.text}"
            words.append(replace(following, text=text, base=middle, size=piece.size / 0.7))
            at += 1
        elif before and piece.attached and _is_raised(piece, before):
            in_formula = any("=" in word.text for word in words[-2:])
            _extend(before, piece, _after(before.text, piece.text, set() if in_formula else notes))
        elif before and piece.attached and _is_lowered(piece, before):
            _extend(before, piece, lowered(before.text, piece.text))
        elif before and piece.attached and level(before, piece):
            _extend(before, piece, piece.text)
        elif following and _is_raised(piece, following) and _MARK.fullmatch(piece.text):
            # In a line and against the next letter, it is an isotope's number.
            isotope = following.attached and before is not None and level(before, following)
            following.attached = isotope
            text = f"^{piece.text}" if isotope else f"[^{piece.text}]"
            words.append(replace(piece, text=text, base=following.base, size=following.size))
        elif before and _is_raised(piece, before) and _MARK.fullmatch(piece.text):
            words.append(
                replace(piece, text=f"[^{piece.text}]", base=before.base, size=before.size)
            )
        else:
            words.append(piece)
    for word in words:
        if not word.text.isascii():
            word.text = _DEGREE.sub("°", _ACCENTED.sub(_composed, word.text))
    return words


def _joined(pieces: list[Word]) -> list[Word]:
    """With those that touch and are set alike as one, such as the sign and digit of an exponent."""
    joined = pieces[:1]
    for piece in pieces[1:]:
        last = joined[-1]
        alike = abs(piece.base - last.base) + abs(piece.size - last.size) < 0.1 * piece.size
        if piece.attached and alike:
            _extend(last, piece, piece.text)
        else:
            joined.append(piece)
    return joined


def _extend(word: Word, piece: Word, text: str) -> None:
    word.text += text
    word.right = max(word.right, piece.right)


def _is_raised(piece: Word, line: Word) -> bool:
    rise = (line.base - piece.base) / line.size
    # Some writers raise a digit without making it smaller.
    return 0.18 < rise < 0.7 and _is_script(piece, line, 1.01 if piece.text.isdigit() else 0.9)


def _is_lowered(piece: Word, line: Word) -> bool:
    return 0.05 < (piece.base - line.base) / line.size < 0.5 and _is_script(piece, line, 0.9)


def _is_script(piece: Word, line: Word, largest: float) -> bool:
    near = piece.left - line.right < 0.6 * line.size and line.left - piece.right < 0.6 * line.size
    return near and 0.4 < piece.size / line.size < largest and len(piece.text) <= _LONGEST


def _is_fraction(before: Word | None, upper: Word, lower: Word) -> bool:
    """Whether these are small figures, one over the other, that are not the indexes of a letter."""
    if not (upper.text.isdigit() and lower.text.isdigit() and before):
        return False
    stacked = abs(upper.left + upper.right - lower.left - lower.right) < 0.3 * upper.size
    indexes = upper.attached and not before.text[-1].isdigit()
    return stacked and not indexes and _is_raised(upper, before) and _is_lowered(lower, before)


def _note_marks(pieces: list[Word]) -> set[str]:
    """The marks that start a line in small type, as a footnote's does."""
    usual = median(piece.size for piece in pieces)
    return {
        piece.text
        for before, piece in pairwise(pieces)
        if piece.size < 0.92 * usual
        and piece.base - before.base > piece.size
        and piece.left < before.left + piece.size
        and _MARK.fullmatch(piece.text)
    }


def _after(base: str, text: str, notes: set[str]) -> str:
    """How to write the raised `text` after `base`."""
    if (base[-1], text) == ("L", "A"):  # As in LaTeX's logo.
        return text
    is_noted = text in notes and not (text.isdigit() and _NEVER_MARKED.search(base))
    return raised(base, text, is_link=is_noted)


def _composed(match: re.Match[str]) -> str:
    return unicodedata.normalize("NFC", match[2].replace("ı", "i") + _ACCENTS[match[1]])
