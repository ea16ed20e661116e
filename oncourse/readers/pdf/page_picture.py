"""Draws one page of a PDF for a person, and finds a quote's words on it."""

import io
import re
import unicodedata
from base64 import b64encode
from collections.abc import Iterator
from difflib import SequenceMatcher

import pypdfium2
import pypdfium2.raw as pdfium

from oncourse.readers.document import UnreadableError
from oncourse.readers.isolation import explaining_failures
from oncourse.readers.pdf.pdf_file import MAX_PAGE_CHARACTERS
from oncourse.records.record import Json

_LONGEST_SIDE = 2_000
# PDFium has one of these in place of the hyphen at a line's end.
_HYPHENS = "\x02\ufffe"
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]|(?:[^\W_{_UNSPACED}]|(?<=\w)[{_HYPHENS}])+")


def draw_page(number: int, before: str, quote: str, after: str, data: bytes) -> Json:
    """The page as a PNG in base64, with `boxes` around the quote, in shares of its size.

    The text `before` and `after` tells the quote from the same words elsewhere on the page.
    `found` is the share of its words that are there. Call it through `call_isolated`.
    """
    with explaining_failures(".pdf"), pypdfium2.PdfDocument(data) as document:
        if number > len(document):
            raise UnreadableError(f"it has no page {number}")
        document.init_forms()
        page = document[number - 1]
        bitmap = page.render(scale=_LONGEST_SIDE / max(page.get_size()))
        bitmap.to_pil().save(picture := io.BytesIO(), "PNG", compress_level=3)
        characters, place = page.get_textpage(), bitmap.get_posconv(page).to_bitmap
        spans = list(_spans(_text(characters), before, quote, after))
        boxes = []
        for start, end, _ in spans:
            for index in range(characters.count_rects(start, end - start)):
                left, bottom, right, top = characters.get_rect(index)
                xs, ys = zip(place(left, top), place(right, bottom), strict=True)
                across, down = [x / bitmap.width for x in xs], [y / bitmap.height for y in ys]
                boxes.append([min(across), min(down), max(across), max(down)])
        return {
            "picture": b64encode(picture.getvalue()).decode(),
            "width": bitmap.width,
            "height": bitmap.height,
            "boxes": boxes,
            "found": sum(words for _, _, words in spans) / max(len(_words(quote)), 1),
            "pages": len(document),
        }


def _text(characters: pypdfium2.PdfTextPage) -> str:
    """One character for each of PDFium's indexes."""
    total = min(characters.count_chars(), MAX_PAGE_CHARACTERS)
    codes = (pdfium.FPDFText_GetUnicode(characters, index) for index in range(total))
    return "".join(chr(code) if code < 0x110000 else " " for code in codes)


def _spans(text: str, before: str, quote: str, after: str) -> Iterator[tuple[int, int, int]]:
    """The start, end and number of words of each run of the quote's words.

    They need not be one run, since the reader puts columns and cells in another order.
    """
    on_page = list(_WORD.finditer(text))
    lead, own = _words(before), _words(quote)
    wanted, drawn = [*lead, *own, *_words(after)], [_plain(word[0]) for word in on_page]
    for block in SequenceMatcher(None, wanted, drawn, autojunk=False).get_matching_blocks():
        first, stop = max(block.a, len(lead)), min(block.a + block.size, len(lead) + len(own))
        # One word on its own may be anywhere.
        if first < stop and block.size >= min(2, len(wanted)):
            words = on_page[block.b + first - block.a : block.b + stop - block.a]
            yield words[0].start(), words[-1].end(), len(words)


def _words(text: str) -> list[str]:
    return [_plain(word) for word in _WORD.findall(re.sub(r"(?<=\w)-\n", _HYPHENS[0], text))]


def _plain(word: str) -> str:
    return re.sub(f"[{_HYPHENS}]", "", unicodedata.normalize("NFKC", word).casefold())
