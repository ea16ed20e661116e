"""A page's text layer as words, in the order in which they are drawn.

PDFium gives the characters and the spaces. A word is also cut where its font or baseline may change,
and at a wide gap. Each call into PDFium costs, so most words are measured only at their ends.
"""

import ctypes
import math
import re
import unicodedata
from collections.abc import Iterator
from itertools import groupby, pairwise, repeat
from typing import Any, NamedTuple

import pypdfium2
import pypdfium2.raw as pdfium

from oncourse.readers.pdf.font_codes import decoded
from oncourse.readers.pdf.geometry import Box, Word, turn
from oncourse.readers.pdf.right_to_left import RIGHT_TO_LEFT

_TOKEN = re.compile(r"[^ \n]+")
_LINE = re.compile(r"[^\n]+")
_ALEFS = "اأإآ"
_LAM = "ل"


def _quick(function: Any, result: Any, *more: Any) -> Any:
    """A function of a text page and an index, with plain addresses, which ctypes passes faster."""
    prototype = ctypes.CFUNCTYPE(result, ctypes.c_void_p, ctypes.c_int, *more)
    return ctypes.cast(function, prototype)


_unicode = _quick(pdfium.FPDFText_GetUnicode, ctypes.c_uint)
_text_object = _quick(pdfium.FPDFText_GetTextObject, ctypes.c_void_p)
_unmapped = _quick(pdfium.FPDFText_HasUnicodeMapError, ctypes.c_int)
_loose_box = _quick(pdfium.FPDFText_GetLooseCharBox, ctypes.c_int, ctypes.c_void_p)


class _Setting(NamedTuple):
    """What the characters of one text object share."""

    base: float
    size: float
    angle: int


class TextLayer:
    """The characters of one page."""

    def __init__(self, page: pypdfium2.PdfTextPage) -> None:
        self._page = page
        self._address = ctypes.cast(page.raw, ctypes.c_void_p).value
        self._settings: dict[int, _Setting] = {}
        self._box = (ctypes.c_float * 4)()
        indexes = range(page.count_chars())
        codes = map(_unicode, repeat(self._address), indexes)
        text = "".join([chr(code) if code < 0x110000 else "\0" for code in codes])
        # PDFium ends a line with CR LF, or with U+0002 in place of its hyphen.
        text = re.sub("\x02", self._hyphen, text.replace("\r\n", "\n\n"))
        unmapped = [at for at in indexes if _unmapped(self._address, at)]
        self._text, self._spellings = decoded(text, unmapped, self._font)

    def words(self) -> list[Word]:
        words: list[Word] = []
        for line in _LINE.finditer(self._text):
            if RIGHT_TO_LEFT.search(line[0]):
                words += self._from_the_left(*line.span())
                continue
            for token in _TOKEN.finditer(self._text, *line.span()):
                start, end = token.span()
                # PDFium also ends a line at a superscript, so there only the gap tells.
                reach = 0.15 if start == line.start() else 0
                for word in self._pieces(start, end):
                    if reach and words:
                        word.attached = _within(words[-1], word, reach)
                    words.append(word)
                    reach = 0.5
        return words

    def is_invisible(self) -> bool:
        """Whether its text is not shown, as is that which a scanner lays over its picture."""
        middle = _TOKEN.search(self._text, len(self._text) // 2)
        drawn = middle and pdfium.FPDFText_GetTextObject(self._page, middle.start())
        mode = pdfium.FPDFTextObj_GetTextRenderMode(drawn) if drawn else None
        return bool(mode == pdfium.FPDF_TEXTRENDERMODE_INVISIBLE)

    def _pieces(self, start: int, end: int) -> list[Word]:
        first = _text_object(self._address, start)
        if end - start == 1 or first == _text_object(self._address, end - 1):
            word = self._word(start, end, first)
            # Some writers step from one cell to the next by the spacing of letters.
            if end - start == 1 or word.right - word.left < 1.1 * word.size * (end - start):
                return [word]
            return [self._character(at) for at in range(start, end)]
        pieces = []
        for drawn, run in groupby(range(start, end), lambda at: _text_object(self._address, at)):
            indexes = list(run)
            pieces.append(self._word(indexes[0], indexes[-1] + 1, drawn))
        return pieces

    def _character(self, at: int) -> Word:
        return self._word(at, at + 1, _text_object(self._address, at))

    def _word(self, start: int, end: int, drawn: int) -> Word:
        setting = self._settings.get(drawn)
        if setting is None:
            setting = self._settings[drawn] = self._setting(start)
        base, size, angle = setting
        left, right = self._extent(start, angle)
        if end - start > 1:
            right = max(right, self._extent(end - 1, angle)[1])
        text = self._text[start:end]
        if self._spellings:
            text = "".join([self._spellings.get(at, self._text[at]) for at in range(start, end)])
        return Word(text, left, right, base, size, False, angle)

    def _extent(self, at: int, angle: int) -> tuple[float, float]:
        box = self._box
        _loose_box(self._address, at, box)
        if not angle:
            return box[0], box[2]
        turned = Box(box[0], -box[1], box[2], -box[3]).turned(angle)
        return turned.left, turned.right

    def _setting(self, at: int) -> _Setting:
        page, matrix = self._page.raw, pdfium.FS_MATRIX()
        x, y = ctypes.c_double(), ctypes.c_double()
        pdfium.FPDFText_GetMatrix(page, at, matrix)
        pdfium.FPDFText_GetCharOrigin(page, at, x, y)
        size = pdfium.FPDFText_GetFontSize(page, at)
        degrees = math.degrees(math.atan2(matrix.b * size, matrix.a * size))
        # A scanner's text follows the slight slope of its lines.
        square = 90 * round(degrees / 90)
        angle = (square if abs(degrees - square) < 5 else round(degrees)) % 360
        size = abs(size) * math.hypot(matrix.c, matrix.d)
        if size < 2:
            # A bitmap font has a scale of its own.
            left, right = self._extent(at, angle)
            size = max(2 * (right - left), 1)
        base = turn(x.value, -y.value, angle)[1] if angle else -y.value
        return _Setting(base, size, angle)

    def _from_the_left(self, start: int, end: int) -> Iterator[Word]:
        """The characters of a line as they stand, since PDFium's order for these is often wrong."""
        lines: list[list[Word]] = []
        for at in range(start, end):
            if self._text[at] == " " and pdfium.FPDFText_IsGenerated(self._page, at):
                continue
            character = self._character(at)
            if character.text == " " and character.left == character.right:
                continue
            if not lines or abs(lines[-1][0].base - character.base) > 0.8 * character.size:
                lines.append([])
            lines[-1].append(character)
        for line in lines:
            before = None
            for character in _as_seen(line):
                if character.text != " ":
                    character.attached = before is not None and _within(before, character, 0.2)
                    yield character
                before = None if character.text == " " else character

    def _hyphen(self, found: re.Match[str]) -> str:
        return "-" if pdfium.FPDFText_IsHyphen(self._page, found.start()) else found[0]

    def _font(self, at: int) -> str:
        name = ctypes.create_string_buffer(128)
        pdfium.FPDFText_GetFontInfo(self._page, at, name, len(name), None)
        return name.value.decode("latin-1")


def _within(before: Word, word: Word, ems: float) -> bool:
    size = max(before.size, word.size)
    return before.left - size < word.left < before.right + ems * size


def _as_seen(line: list[Word]) -> list[Word]:
    """The letters from left to right, each with its vowel marks, to be read backwards."""
    letters = [each for each in line if not unicodedata.combining(each.text[0])] or line
    letters.sort(key=lambda each: each.left + each.right)
    for one, other in pairwise(letters):
        # The two letters of this ligature have one place, and come in either order.
        if one.text == _LAM and other.text in _ALEFS and one.left == other.left:
            one.text, other.text = other.text, one.text
    if letters is not line:
        for mark in [each for each in line if unicodedata.combining(each.text[0])]:
            centre = mark.left + mark.right
            letter = min(letters, key=lambda each: abs(each.left + each.right - centre))
            letter.text = mark.text + letter.text
    return letters
