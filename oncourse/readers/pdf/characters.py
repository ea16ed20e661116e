"""A page's text layer as words, in the order in which they are drawn.

PDFium gives the characters and the spaces. A word is also cut where its font or baseline may
change, and at a wide gap. Each call into PDFium costs, so most words are measured only at their
ends.
"""

import ctypes
import math
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import groupby, pairwise, repeat
from typing import Any, NamedTuple

import pypdfium2
import pypdfium2.raw as pdfium

from oncourse.readers.pdf.font_codes import decoded
from oncourse.readers.pdf.geometry import Box, Word, turn
from oncourse.readers.pdf.right_to_left import RIGHT_TO_LEFT

_TOKEN = re.compile(r"[^ \n]+")
_LINE = re.compile(r"[^\n]+")


def _quick(function: Any, result: Any, *more: Any) -> Any:
    """A function of an object and an index, with plain addresses, which ctypes passes faster."""
    prototype = ctypes.CFUNCTYPE(result, ctypes.c_void_p, ctypes.c_int, *more)
    return ctypes.cast(function, prototype)


_unicode = _quick(pdfium.FPDFText_GetUnicode, ctypes.c_uint)
_text_object = _quick(pdfium.FPDFText_GetTextObject, ctypes.c_void_p)
_unmapped = _quick(pdfium.FPDFText_HasUnicodeMapError, ctypes.c_int)
_generated = _quick(pdfium.FPDFText_IsGenerated, ctypes.c_int)
_loose_box = _quick(pdfium.FPDFText_GetLooseCharBox, ctypes.c_int, ctypes.c_void_p)
_page_object = _quick(pdfium.FPDFPage_GetObject, ctypes.c_void_p)
_form_object = _quick(pdfium.FPDFFormObj_GetObject, ctypes.c_void_p)
_of_object = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p)
_kind: Any = ctypes.cast(pdfium.FPDFPageObj_GetType, _of_object)
_form_size: Any = ctypes.cast(pdfium.FPDFFormObj_CountObjects, _of_object)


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
        jumps = self._jumps()
        for line in _LINE.finditer(self._text):
            if RIGHT_TO_LEFT.search(line[0]):
                words += self._from_the_left(*line.span())
                continue
            for token in _TOKEN.finditer(self._text, *line.span()):
                start, end = token.span()
                # PDFium also ends a line at a superscript, so there only the gap tells.
                reach = 0.15 if start == line.start() else 0
                pieces = self._pieces(start, end)
                pieces[0].apart = start - 1 in jumps
                for word in pieces:
                    if reach and words:
                        word.attached = _within(words[-1], word, reach)
                    words.append(word)
                    reach = 0.5
        return [word for word in words if word.text]

    def is_invisible(self) -> bool:
        """Whether its text is not shown, as is that which a scanner lays over its picture."""
        middle = _TOKEN.search(self._text, len(self._text) // 2)
        drawn = middle and pdfium.FPDFText_GetTextObject(self._page, middle.start())
        mode = pdfium.FPDFTextObj_GetTextRenderMode(drawn) if drawn else None
        return bool(mode == pdfium.FPDF_TEXTRENDERMODE_INVISIBLE)

    def _jumps(self) -> set[int]:
        """The spaces that PDFium put in where the writer drew none, and that may part two cells."""
        spaces = [found.start() for found in re.finditer(" ", self._text)]
        put_in = [at for at in spaces if _generated(self._address, at)]
        drawn = partial(_text_object, self._address)
        # TeX draws no space at all, and parts words within one object.
        sample = put_in[:: len(put_in) // 20 + 1]
        within = sum(drawn(at - 1) == drawn(at + 1) for at in sample)
        if not put_in or (len(put_in) > 0.75 * len(spaces) and within > len(sample) / 4):
            return set()
        # PDFium drops a space that is an object of its own, and then puts one in.
        following = dict(pairwise(self._text_objects()))
        jumps = [at for at in put_in if following.get(drawn(at - 1)) == drawn(at + 1)]
        if len(jumps) > 0.75 * len(spaces):
            # It is all cells, or each word is placed by itself.
            return {at for at in jumps if self._text[at + 1 : at + 2].isdigit()}
        return set(jumps)

    def _text_objects(self) -> list[int]:
        page = ctypes.cast(self._page.page.raw, ctypes.c_void_p).value
        count = pdfium.FPDFPage_CountObjects(self._page.page)
        return _texts_among([_page_object(page, at) for at in range(count)])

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
        pdfium.FPDFText_GetMatrix(page, at, matrix)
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
        x, y = self._origin(at)
        base = turn(x, -y, angle)[1] if angle else -y
        return _Setting(base, size, angle)

    def _from_the_left(self, start: int, end: int) -> Iterator[Word]:
        """The glyphs of a line as they stand, since PDFium's order for these is often wrong."""
        lines: list[list[Word]] = []
        for origin, run in groupby(range(start, end), self._origin):
            characters = [each for each in map(self._drawn, run) if each]
            if not characters:
                continue
            glyph = _glyph(characters)
            if not glyph.angle:
                glyph.left = min(glyph.left, origin[0])
            if not lines or abs(lines[-1][0].base - glyph.base) > 0.8 * glyph.size:
                lines.append([])
            lines[-1].append(glyph)
        for line in lines:
            before = None
            for glyph in _as_seen(line):
                if glyph.text != " ":
                    glyph.attached = before is not None and _within(before, glyph, 0.2)
                    yield glyph
                before = None if glyph.text == " " else glyph

    def _drawn(self, at: int) -> Word | None:
        """The character, unless it is a space that PDFium put in or gives no place."""
        if _generated(self._address, at):
            return None
        character = self._character(at)
        return character if character.text.strip() or character.left < character.right else None

    def _origin(self, at: int) -> tuple[float, float]:
        x, y = ctypes.c_double(), ctypes.c_double()
        pdfium.FPDFText_GetCharOrigin(self._page.raw, at, x, y)
        return x.value, y.value

    def _hyphen(self, found: re.Match[str]) -> str:
        return "-" if pdfium.FPDFText_IsHyphen(self._page, found.start()) else found[0]

    def _font(self, at: int) -> str:
        name = ctypes.create_string_buffer(128)
        pdfium.FPDFText_GetFontInfo(self._page, at, name, len(name), None)
        return name.value.decode("latin-1")


def _texts_among(objects: list[int]) -> list[int]:
    texts = []
    for drawn in objects:
        kind = _kind(drawn)
        if kind == pdfium.FPDF_PAGEOBJ_TEXT:
            texts.append(drawn)
        elif kind == pdfium.FPDF_PAGEOBJ_FORM:
            texts += _texts_among([_form_object(drawn, at) for at in range(_form_size(drawn))])
    return texts


def _within(before: Word, word: Word, ems: float) -> bool:
    size = max(before.size, word.size)
    return before.left - size < word.left < before.right + ems * size


def _glyph(characters: list[Word]) -> Word:
    """The characters of one glyph, such as a ligature or a letter with its vowel, as one."""
    marks = [each.text for each in characters if _is_mark(each)]
    letters = sorted(
        (each for each in characters if not _is_mark(each)), key=lambda each: each.left
    )
    # Lam-alef comes in either order. It is read backwards, like the rest of the line.
    text = re.sub("(ل)([اأإآ])", r"\2\1", "".join([*marks, *(each.text for each in letters)]))
    left, right = min(each.left for each in characters), max(each.right for each in characters)
    return replace(characters[0], text=text.strip() or " ", left=left, right=right)


def _is_mark(glyph: Word) -> bool:
    return all(map(unicodedata.combining, glyph.text))


def _as_seen(line: list[Word]) -> list[Word]:
    """The glyphs from left to right. A vowel mark goes with the nearest letter."""
    letters = [glyph for glyph in line if not _is_mark(glyph)]
    letters.sort(key=lambda glyph: glyph.left + glyph.right)
    for mark in filter(_is_mark, line if letters else []):
        centre = mark.left + mark.right
        letter = min(letters, key=lambda glyph: abs(glyph.left + glyph.right - centre))
        letter.text = mark.text + letter.text
    return letters
