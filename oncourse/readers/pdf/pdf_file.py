"""Reads a PDF page by page: from its text layer or, if that is missing or garbled, by OCR.

A page is taken for a scan if it has pictures and no text but a stamp in its margin, or a large
picture and little text. Each page that is not wholly read is named in `Document.unread`.
"""

import time
from collections import defaultdict
from itertools import groupby
from typing import NamedTuple

import pypdfium2
import pypdfium2.raw as pdfium

from oncourse.readers import ocr
from oncourse.readers.document import Document, UnreadableError
from oncourse.readers.isolation import MAX_SECONDS
from oncourse.readers.pdf.characters import TextLayer
from oncourse.readers.pdf.form_fields import with_fields
from oncourse.readers.pdf.geometry import UNKNOWN, Box, Word, level
from oncourse.readers.pdf.graphics import Graphics, read_graphics
from oncourse.readers.pdf.page_layout import page_text
from oncourse.readers.pdf.raised_text import whole_words
from oncourse.readers.pdf.scanned_pages import scanned_text

MAX_PAGES = 10_000
MAX_PAGE_CHARACTERS = 500_000
MAX_PAGE_ANNOTATIONS = 5_000
# An A3 page at 600 dots an inch has 70 million.
MAX_PAGE_PIXELS = 150_000_000
# OCR starts on no page after this, so that a long scan gives what was read by then.
OCR_SECONDS = 0.8 * MAX_SECONDS

_LITTLE_TEXT = 200
# Shares of the page.
_MARGIN = 0.08
_SMALL_PICTURE = 0.02
_LARGE_PICTURE = 0.3
# Text that was turned into outlines has a shape for each letter.
_MANY_SHAPES = 30


class _PageReading(NamedTuple):
    """A page's text, why some is `unread`, and whether all that was read is a `stamp` on a scan."""

    text: str
    by_ocr: bool = False
    unread: str = ""
    stamp: bool = False


def read_pdf(data: bytes) -> Document:
    deadline = time.monotonic() + OCR_SECONDS
    with _open(data) as document:
        if len(document) > MAX_PAGES:
            raise UnreadableError(f"past the limit of {MAX_PAGES:,} pages; split it")
        if document.get_formtype() == pdfium.FORMTYPE_XFA_FULL:
            raise UnreadableError("an XFA form; print it to a new PDF from Adobe Reader")
        document.init_forms()
        pages = [_read_page(document, at, deadline) for at in range(len(document))]
        title = document.get_metadata_value("Title")
    if all(page.stamp or not page.text for page in pages):
        reasons = (page.unread for page in pages if page.unread)
        raise UnreadableError(next(reasons, "no text, as in a scan; run OCR on it"))
    return Document(
        "\f".join(page.text for page in pages),
        title,
        paged=True,
        unread=_unread(pages),
        ocr_pages=tuple(number for number, page in enumerate(pages, 1) if page.by_ocr),
    )


def _open(data: bytes) -> pypdfium2.PdfDocument:
    try:
        return pypdfium2.PdfDocument(data)
    except pypdfium2.PdfiumError as error:
        if error.err_code in (pdfium.FPDF_ERR_PASSWORD, pdfium.FPDF_ERR_SECURITY):
            raise UnreadableError("encrypted; save a copy with no password") from None
        raise


def _read_page(document: pypdfium2.PdfDocument, at: int, deadline: float) -> _PageReading:
    try:
        page = document[at]
    except pypdfium2.PdfiumError:
        return _PageReading("", unread="corrupt")
    try:
        return _reading(page, at + 1, deadline)
    finally:
        page.close()


def _reading(page: pypdfium2.PdfPage, number: int, deadline: float) -> _PageReading:
    characters = page.get_textpage()
    if characters.count_chars() > MAX_PAGE_CHARACTERS:
        return _PageReading(
            "", unread=f"past the limit of {MAX_PAGE_CHARACTERS:,} characters a page"
        )
    if pdfium.FPDFPage_GetAnnotCount(page) > MAX_PAGE_ANNOTATIONS:
        limit = f"{MAX_PAGE_ANNOTATIONS:,} fields, links and comments a page"
        return _PageReading("", unread=f"past the limit of {limit}")
    layer, graphics = TextLayer(characters), read_graphics(page)
    left, bottom, right, top = page.get_bbox()
    paper = Box(left, -top, right, -bottom)
    words = with_fields(whole_words(layer.words()), page)
    letters = "".join([word.text for word in words])
    if letters.count(UNKNOWN) > 0.3 * len(letters):
        return _by_ocr(page, graphics, deadline, "set in a font with no Unicode")
    text = page_text(_without_number(words, number, paper), graphics.lines)
    pictured = graphics.picture_area / max((right - left) * (top - bottom), 1)
    if pictured > _LARGE_PICTURE and layer.is_invisible():
        return _PageReading(text, by_ocr=True)
    if pictured > _SMALL_PICTURE or graphics.shapes > _MANY_SHAPES:
        body = sum(len(word.text) for word in words if not _in_margin(word, paper))
        if not body or (body < _LITTLE_TEXT and pictured > _LARGE_PICTURE):
            _hide_text(page)
            scan = _by_ocr(
                page, graphics, deadline, "a picture with little text" if body else "a scan"
            )
            return scan._replace(text=scan.text + text, stamp=not (body or scan.text))
    if sum(word.text.count(UNKNOWN) > 3 for word in words) > 2:
        return _PageReading(text, unread="partly set in a font with no Unicode")
    return _PageReading(text)


def _by_ocr(
    page: pypdfium2.PdfPage, graphics: Graphics, deadline: float, what: str
) -> _PageReading:
    if graphics.pixels > MAX_PAGE_PIXELS:
        limit = f"{MAX_PAGE_PIXELS // 10**6} million pixels a page"
        return _PageReading("", unread=f"{what}, past the limit of {limit}")
    if not ocr.available():
        return _PageReading("", unread=f"{what}, which needs OCR: {ocr.INSTALL}")
    if time.monotonic() > deadline:
        return _PageReading(
            "", unread=f"{what}, past the limit of {OCR_SECONDS:.0f} s of OCR; split the file"
        )
    text = scanned_text(page)
    if not any(map(str.isalnum, text)):
        return _PageReading("", unread=f"{what}, in which OCR could read nothing")
    unread = f"{what}, with lines that OCR could not read" if UNKNOWN in text else ""
    return _PageReading(text, by_ocr=True, unread=unread)


def _hide_text(page: pypdfium2.PdfPage) -> None:
    """Keep OCR from reading again what the text layer has."""
    for drawn in page.get_objects(filter=[pdfium.FPDF_PAGEOBJ_TEXT]):
        pdfium.FPDFPageObj_SetIsActive(drawn, False)


def _in_margin(word: Word, paper: Box) -> bool:
    paper = paper.turned(word.angle)
    margin = _MARGIN * (paper.bottom - paper.top)
    return not paper.top + margin < word.base < paper.bottom - margin


def _without_number(words: list[Word], number: int, paper: Box) -> list[Word]:
    """A page's number would otherwise stand in the middle of the sentence that runs over it."""
    last = max((word for word in words if not word.angle), key=lambda word: word.base, default=None)
    if (
        not last
        or last.text != str(number)
        or last.base < paper.bottom - (paper.bottom - paper.top) / 5
    ):
        return words
    others = [word for word in words if word is not last]
    return words if any(level(word, last) and not word.angle for word in others) else others


def _unread(pages: list[_PageReading]) -> tuple[str, ...]:
    """A line for each reason, such as "each of pages 2-4, 7 is a scan"."""
    spans = defaultdict(list)
    for reason, run in groupby(enumerate(pages, 1), lambda numbered: numbered[1].unread):
        first, *rest = (number for number, _ in run)
        if reason:
            spans[reason].append(f"{first}-{rest[-1]}" if rest else str(first))
    lines = []
    for reason, parts in spans.items():
        numbers = ", ".join(parts)
        subject = f"page {numbers} is" if numbers.isdigit() else f"each of pages {numbers} is"
        lines.append(f"{subject} {reason}")
    return tuple(lines)
