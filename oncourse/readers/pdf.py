"""Reads PDF files."""

import io
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from typing import TYPE_CHECKING, Any

from oncourse.readers.document import Document, UnreadableError

if TYPE_CHECKING:
    from pdfminer.layout import LTPage, LTTextLine

# TeX draws an accent as a character before its letter, and a degree sign as a raised circle.
_ACCENTS = dict(
    zip("´¨ˆ˜ˇ˘˚˝¸", "\u0301\u0308\u0302\u0303\u030c\u0306\u030a\u030b\u0327", strict=True)
)
_ACCENTED = re.compile(f"([{''.join(_ACCENTS)}])([A-Za-zı])")
_DEGREE = re.compile(r"(?<=\d)◦|◦(?=[CF]\b)")


def read_pdf(data: bytes) -> Document:
    from pdfminer.converter import PDFPageAggregator
    from pdfminer.pdfdocument import PDFDocument, PDFEncryptionError
    from pdfminer.pdfinterp import PDFPageInterpreter, PDFResourceManager
    from pdfminer.pdfpage import PDFPage
    from pdfminer.pdfparser import PDFParser
    from pdfminer.pdftypes import resolve1
    from pdfminer.utils import decode_text

    try:
        document = PDFDocument(PDFParser(io.BytesIO(data)))
    except PDFEncryptionError:
        raise UnreadableError("encrypted; save a copy with no password") from None
    device = PDFPageAggregator(fonts := PDFResourceManager())
    pages = []
    for page in PDFPage.create_pages(document):
        PDFPageInterpreter(fonts, device).process_page(page)
        pages.append(_page_text(device.get_result()))
    text = "\f".join(pages)
    if not text.strip():
        raise UnreadableError("no text, as in a scan; run OCR on it")
    titles = [resolve1(info.get("Title")) for info in document.info]
    title = next((decode_text(title) for title in titles if isinstance(title, bytes)), "")
    return Document(_DEGREE.sub("°", _ACCENTED.sub(_composed, text)), title, paged=True)


def _page_text(page: "LTPage") -> str:
    """A page's text blocks in drawing order, which follows columns better than position does."""
    from pdfminer.layout import LAParams

    settings = LAParams()
    if not (characters := list(_characters(page))):
        return ""
    lines = _whole_lines(list(page.group_objects(settings, characters)))
    drawn = {line: n for n, line in enumerate(lines) if not line.is_empty()}
    blocks = list(page.group_textlines(settings, drawn))
    blocks.sort(key=lambda block: min(drawn[line] for line in block))
    for block in blocks:
        block.analyze(settings)
    # A page's number would otherwise stand in the middle of the sentence that runs over it.
    last = min(blocks, key=lambda block: block.y1, default=None)
    if last and last.y1 < page.height / 5 and last.get_text().strip() == str(page.pageid):
        blocks.remove(last)
    return "".join(f"{block.get_text()}\n" for block in blocks)


def _characters(item: Any) -> Iterator[Any]:
    from pdfminer.layout import LTChar, LTContainer

    if isinstance(item, LTChar):
        yield item
    elif isinstance(item, LTContainer):
        # Some publishers wrap each page in a figure.
        for part in item:
            yield from _characters(part)


def _whole_lines(pieces: list["LTTextLine"]) -> list["LTTextLine"]:
    """Join what pdfminer cuts at a wide gap: a loosely justified line, or a table's row."""
    gaps = {
        right: left
        for left, right in pairwise(pieces)
        if left.x1 <= right.x0 and left.voverlap(right) > min(left.height, right.height) / 2
    }
    # But if many long lines start at the same x, the gap there separates two columns.
    starts = Counter(
        round(right.x0) for right, left in gaps.items() if min(len(left), len(right)) > 20
    )
    gutters = [start for start, lines in starts.items() if lines > 2]
    lines: list[LTTextLine] = []
    for piece in pieces:
        if piece in gaps and not any(gaps[piece].x1 < x <= piece.x0 + 1 for x in gutters):
            for character in _characters(piece):
                lines[-1].add(character)
        else:
            lines.append(piece)
    return lines


def _composed(match: re.Match[str]) -> str:
    return unicodedata.normalize("NFC", match[2].replace("ı", "i") + _ACCENTS[match[1]])
