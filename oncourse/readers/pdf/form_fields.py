"""What was filled in on a page: its form's fields, and text typed over it.

A value is read where it stands, so it follows its label. A check box or radio button is `[x]` or `[
]`. Hidden fields, passwords and push buttons are left out.
"""

import ctypes
from collections.abc import Iterator
from typing import Any

import pypdfium2
import pypdfium2.raw as pdfium

from oncourse.readers.pdf.geometry import Box, Word
from oncourse.readers.pdf.right_to_left import logical_order

_BOXES = (pdfium.FPDF_FORMFIELD_CHECKBOX, pdfium.FPDF_FORMFIELD_RADIOBUTTON)
_CHOICES = (pdfium.FPDF_FORMFIELD_COMBOBOX, pdfium.FPDF_FORMFIELD_LISTBOX)
_HIDDEN = pdfium.FPDF_ANNOT_FLAG_HIDDEN | pdfium.FPDF_ANNOT_FLAG_NOVIEW
_USUAL_SIZE = 10


def with_fields(words: list[Word], page: pypdfium2.PdfPage) -> list[Word]:
    """The page's `words`, with each value among them."""
    angle = words[len(words) // 2].angle if words else 0
    for value, place in _values(page):
        words = _with_value(words, value, place.turned(angle), angle)
    return words


def _with_value(words: list[Word], value: str, box: Box, angle: int) -> list[Word]:
    def beside(word: Word) -> bool:
        return word.angle == angle and box.top < word.base - word.size / 3 < box.bottom

    def is_blank_line(word: Word) -> bool:
        return not word.text.strip("_.…☐□") and word.left < box.right and box.left < word.right

    words = [word for word in words if not (beside(word) and is_blank_line(word))]
    line = [at for at, word in enumerate(words) if beside(word)]
    if before := [at for at in line if words[at].left < box.left]:
        neighbour = max(before, key=lambda at: (-round(words[at].base / 5), words[at].left))
        place = neighbour + 1
    elif line:
        place = neighbour = min(line, key=lambda at: words[at].left)
    else:
        above = [at for at, word in enumerate(words) if word.base <= box.bottom]
        over = [at for at in above if words[at].left < box.right] or above
        place = 1 + max(over, key=lambda at: (round(words[at].base), words[at].left), default=-1)
    size = words[neighbour].size if line else _USUAL_SIZE
    base = words[neighbour].base if line else box.top + size
    right = min(box.right, box.left + size * len(value) / 2)
    # Words are held as they are seen, and the reordering is its own inverse.
    words.insert(place, Word(logical_order(value), box.left, right, base, size, angle=angle))
    return words


def _values(page: pypdfium2.PdfPage) -> Iterator[tuple[str, Box]]:
    for at in range(pdfium.FPDFPage_GetAnnotCount(page)):
        annotation = pdfium.FPDFPage_GetAnnot(page, at)
        value = " ".join(_value(annotation, page.formenv).split())
        if value and not pdfium.FPDFAnnot_GetFlags(annotation) & _HIDDEN:
            edges = pdfium.FS_RECTF()
            pdfium.FPDFAnnot_GetRect(annotation, edges)
            left, right = sorted([edges.left, edges.right])
            top, bottom = sorted([-edges.top, -edges.bottom])
            yield value, Box(left, top, right, bottom)
        pdfium.FPDFPage_CloseAnnot(annotation)


def _value(annotation: Any, form: Any) -> str:
    subtype = pdfium.FPDFAnnot_GetSubtype(annotation)
    if subtype == pdfium.FPDF_ANNOT_FREETEXT:
        return _string(pdfium.FPDFAnnot_GetStringValue, annotation, b"Contents")
    if subtype != pdfium.FPDF_ANNOT_WIDGET:
        return ""
    kind = pdfium.FPDFAnnot_GetFormFieldType(form, annotation)
    if kind in _BOXES:
        return "[x]" if pdfium.FPDFAnnot_IsChecked(form, annotation) else "[ ]"
    if kind in _CHOICES:
        chosen = [
            _string(pdfium.FPDFAnnot_GetOptionLabel, form, annotation, at)
            for at in range(pdfium.FPDFAnnot_GetOptionCount(form, annotation))
            if pdfium.FPDFAnnot_IsOptionSelected(form, annotation, at)
        ]
        if chosen:
            return ", ".join(chosen)
    elif kind != pdfium.FPDF_FORMFIELD_TEXTFIELD:
        return ""
    if pdfium.FPDFAnnot_GetFormFieldFlags(form, annotation) & pdfium.FPDF_FORMFLAG_TEXT_PASSWORD:
        return ""
    return _string(pdfium.FPDFAnnot_GetFormFieldValue, form, annotation)


def _string(function: Any, *arguments: Any) -> str:
    length = function(*arguments, None, 0)
    buffer = ctypes.create_string_buffer(length)
    function(*arguments, ctypes.cast(buffer, ctypes.POINTER(pdfium.FPDF_WCHAR)), length)
    return buffer.raw[:-2].decode("utf-16-le", "replace")
