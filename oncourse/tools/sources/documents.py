"""Extracts text from PDF, Word and HTML files. Each library is imported on first use.

Run as a script, this converts standard input within a memory limit, so that a compressed file
that unpacks without end cannot take the run down. For a quick start it imports none of oncourse.
"""

import contextlib
import io
import json
import re
import sys
import unicodedata
import warnings
import zipfile
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from pdfminer.layout import LTPage, LTTextLine

MAX_UNPACKED = 100_000_000
MAX_MEMORY = 2_000_000_000

# Emphasis and links are left out, so that a quote is the words that a reader sees.
_BLOCKS = "h1 h2 h3 h4 h5 h6 p div section article br ul ol li dl dt dd pre table tr th td caption"
# markdownify has no rule for most of these, and would run their words together.
_AS_DIV = """
    address aside blockquote center details fieldset figcaption figure footer form header hr legend
    main nav noscript option summary
"""
# Struck-through text stays marked, or it would read as what the document says.
STRUCK = ["del", "s"]
EXPONENT = re.compile(r"\s*[-−–+]?\d")

# TeX draws an accent as a character before its letter, and a degree sign as a raised circle.
_ACCENTS = dict(
    zip("´¨ˆ˜ˇ˘˚˝¸", "\u0301\u0308\u0302\u0303\u030c\u0306\u030a\u030b\u0327", strict=True)
)
_ACCENTED = re.compile(f"([{''.join(_ACCENTS)}])([A-Za-zı])")
_DEGREE = re.compile(r"(?<=\d)◦|◦(?=[CF]\b)")


class Converted(NamedTuple):
    """A file's text and title, or the reason that it has none."""

    text: str = ""
    title: str = ""
    problem: str = ""


def from_html(markup: bytes | str) -> Converted:
    """All the text of a page, with its headings, lists and table rows as Markdown."""
    from bs4 import BeautifulSoup, XMLParsedAsHTMLWarning
    from markdownify import MarkdownConverter

    warnings.simplefilter("ignore", XMLParsedAsHTMLWarning)  # XHTML reads well as HTML.
    page = BeautifulSoup(markup, "lxml")
    title = page.title.get_text() if page.title else ""
    for unseen in page(["title", "script", "style", "template"]):
        unseen.extract()
    for block in page(_AS_DIV.split()):
        block.name = "div"
    # Otherwise ten cubed reads as 103.
    for raised in page("sup"):
        if EXPONENT.match(raised.get_text()):
            raised.insert(0, "^")
    converter = MarkdownConverter(
        convert=[*_BLOCKS.split(), *STRUCK],
        heading_style="atx",
        escape_asterisks=False,
        escape_underscores=False,
        table_infer_header=True,
        wrap=True,
        wrap_width=None,
    )
    return Converted(converter.convert_soup(page).strip(), title)


def _from_word(data: bytes) -> Converted:
    import mammoth

    # Word keeps an encrypted document, like one in its old format, in an OLE container.
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        return Converted(problem="encrypted, or in Word's old format; save it as a plain .docx")
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED:
            return Converted(problem=f"past the limit of {MAX_UNPACKED // 10**6} MB unpacked")
    html = mammoth.convert_to_html(
        io.BytesIO(data), style_map="p.Title => h1:fresh", convert_image=lambda image: []
    )
    return from_html(html.value)


def _from_pdf(data: bytes) -> Converted:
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
        return Converted(problem="encrypted; save a copy with no password")
    device = PDFPageAggregator(fonts := PDFResourceManager())
    pages = []
    for page in PDFPage.create_pages(document):
        PDFPageInterpreter(fonts, device).process_page(page)
        pages.append(_page_text(device.get_result()))
    text = "\f".join(pages)
    if not text.strip():
        return Converted(problem="no text, as in a scan; run OCR on it")
    titles = [resolve1(info.get("Title")) for info in document.info]
    title = next((decode_text(title) for title in titles if isinstance(title, bytes)), "")
    return Converted(_DEGREE.sub("°", _ACCENTED.sub(_composed, text)), title)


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


def _main(kind: str) -> None:
    if sys.platform != "win32":
        import resource

        # macOS refuses this limit, and a lower one may already be set.
        with contextlib.suppress(ValueError):
            resource.setrlimit(resource.RLIMIT_AS, (MAX_MEMORY, MAX_MEMORY))
    try:
        converted = {"pdf": _from_pdf, "docx": _from_word}[kind](sys.stdin.buffer.read())
    except MemoryError:
        converted = Converted(problem=f"past the limit of {MAX_MEMORY // 10**9} GB of memory")
    except ImportError:
        raise
    except Exception:  # Parsers raise anything on a damaged file, and may quote it.
        converted = Converted(problem=f"corrupt, or not a .{kind} file")
    if len(converted.text) > MAX_UNPACKED:
        converted = Converted(problem=f"past the limit of {MAX_UNPACKED // 10**6} MB unpacked")
    json.dump(converted, sys.stdout)


if __name__ == "__main__":
    _main(sys.argv[1])
