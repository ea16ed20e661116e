"""The kinds of file that can be read, and the reader of each."""

import stat
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from oncourse.readers.document import Document, UnreadableError
from oncourse.readers.isolation import read_here, read_isolated
from oncourse.text.csv_text import CSV_ENDINGS
from oncourse.text.sections import DATA_AND_CODE

MAX_BYTES = 100_000_000
WORKBOOKS = (".xlsx", ".xlsm")


class FileFormat(NamedTuple):
    """A kind of file. Its reader is named, since the libraries that it `needs` are an extra."""

    reader: str
    needs: tuple[str, ...] = ()
    compressed: bool = False


_PROSE = ".txt .text .md .markdown .mdx .rst .adoc .org .tex"
_HTML_LIBRARIES = ("bs4", "lxml", "markdownify", "mammoth", "w3lib")
_FORMATS = {
    ".pdf": FileFormat("pdf.pdf_file:read_pdf", ("pypdfium2",), compressed=True),
    **dict.fromkeys(["", *_PROSE.split()], FileFormat("plain_text:read_prose")),
    **dict.fromkeys(DATA_AND_CODE, FileFormat("plain_text:read_plain")),
    **dict.fromkeys([".html", ".htm", ".xhtml"], FileFormat("html:read_html", _HTML_LIBRARIES)),
    **dict.fromkeys(CSV_ENDINGS, FileFormat("plain_text:read_csv")),
    ".docx": FileFormat("word:read_word", _HTML_LIBRARIES, compressed=True),
    **dict.fromkeys(
        WORKBOOKS,
        FileFormat("workbook:read_workbook", ("lxml", "mammoth", "openpyxl"), compressed=True),
    ),
    ".pptx": FileFormat(
        "slides:read_slides", (*_HTML_LIBRARIES, "openpyxl", "pptx"), compressed=True
    ),
    ".epub": FileFormat("ebook:read_ebook", _HTML_LIBRARIES, compressed=True),
    ".eml": FileFormat("mail:read_mail", _HTML_LIBRARIES),
    ".ipynb": FileFormat("notebook:read_notebook", (*_HTML_LIBRARIES, "nbformat")),
    ".ris": FileFormat("references:read_references", ("rispy",)),
}
_SAVE_AS = {
    **dict.fromkeys([".doc", ".odt", ".rtf", ".pages"], ".docx"),
    **dict.fromkeys([".xls", ".xlsb", ".ods", ".numbers"], ".xlsx"),
    **dict.fromkeys([".ppt", ".odp"], ".pptx"),
    ".msg": ".eml",
}
# The lines of their text are not the lines of the file.
CONVERTED = tuple(end for end, kind in _FORMATS.items() if not kind.reader.startswith("plain_text"))


def is_supported(path: Path) -> bool:
    """Whether files with this extension have a reader."""
    return path.suffix.lower() in _FORMATS


def unsupported(path: Path) -> str:
    """Why a file with no reader is skipped, and what to do about it if it is a document."""
    kind = _SAVE_AS.get(path.suffix.lower())
    return "unsupported kind of file" + (f"; save it as {kind}" if kind else "")


def read_document(path: Path) -> Document:
    """The text of the file at `path`. Raises `UnreadableError`."""
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise UnreadableError("not a regular file")
        if not is_supported(path):
            raise UnreadableError(unsupported(path))
        if status.st_size > MAX_BYTES:
            raise UnreadableError(f"past the size limit of {MAX_BYTES // 10**6} MB; split it")
        data = path.read_bytes()
    except OSError as error:
        raise UnreadableError(f"unreadable: {error.strerror}", lasting=False) from error
    return read_bytes(path.suffix.lower(), data)


def read_bytes(ending: str, data: bytes) -> Document:
    """The text of a file with this ending, which has a reader. Raises `UnreadableError`."""
    document = _read(ending, data) if data else Document("")
    if not document.text.strip():
        raise UnreadableError("empty")
    return document


def _read(ending: str, data: bytes) -> Document:
    kind = _FORMATS[ending]
    if not all(map(find_spec, kind.needs)):
        raise UnreadableError("needs a reader: pip install 'oncourse[documents]'", lasting=False)
    reader = f"{__package__}.{kind.reader}"
    read = read_isolated if kind.compressed else read_here
    return read(reader, ending, data)
