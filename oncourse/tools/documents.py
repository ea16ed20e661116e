"""The text of PDF, Word and HTML files. Each library is imported when its kind is first read.

Run as a script, this converts standard input within a memory limit, so that a compressed file
that unpacks without end cannot take the run down. For a quick start it imports none of oncourse.
"""

import contextlib
import io
import json
import sys
import zipfile
from typing import NamedTuple

MAX_UNPACKED = 100_000_000
MAX_MEMORY = 2_000_000_000

# Emphasis and links are left out, so that a quote is the words that a reader sees.
_BLOCKS = "h1 h2 h3 h4 h5 h6 p div section article br ul ol li dl dt dd pre table tr th td caption"


class Converted(NamedTuple):
    """A file's text and title, or the reason that it has none."""

    text: str = ""
    title: str = ""
    problem: str = ""


def from_html(markup: bytes | str) -> Converted:
    """All the text of a page, with its headings, lists and table rows as Markdown."""
    from bs4 import BeautifulSoup
    from markdownify import MarkdownConverter

    page = BeautifulSoup(markup, "lxml")
    title = page.title.get_text() if page.title else ""
    for unseen in page(["title", "script", "style", "template"]):
        unseen.extract()
    converter = MarkdownConverter(
        convert=_BLOCKS.split(),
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
    from pdfminer.high_level import extract_text
    from pdfminer.layout import LAParams
    from pdfminer.pdfdocument import PDFDocument, PDFEncryptionError
    from pdfminer.pdfparser import PDFParser
    from pdfminer.pdftypes import resolve1
    from pdfminer.utils import decode_text

    try:
        # Some publishers wrap each page in a figure, whose text is laid out only with `all_texts`.
        text = extract_text(io.BytesIO(data), laparams=LAParams(all_texts=True))
    except PDFEncryptionError:
        return Converted(problem="encrypted; save a copy with no password")
    if not text.strip():
        return Converted(problem="no text, as in a scan; run OCR on it")
    titles = [resolve1(info.get("Title")) for info in PDFDocument(PDFParser(io.BytesIO(data))).info]
    title = next((decode_text(title) for title in titles if isinstance(title, bytes)), "")
    return Converted(text.removesuffix("\f"), title)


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
