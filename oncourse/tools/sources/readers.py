"""Turning a file into text: one reader for each kind of file."""

import json
import re
import stat
import subprocess
import sys
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from oncourse.records.errors import ToolError
from oncourse.text.header import body_headings
from oncourse.text.sections import DATA_AND_CODE
from oncourse.tools.sources import documents

MAX_BYTES = 100_000_000
# A parsed page takes some thirty times its size in memory.
MAX_HTML_BYTES = 25_000_000
MAX_SECONDS = 600

_PROSE = ".txt .text .md .markdown .mdx .rst .adoc .org .tex"
_TITLE = re.compile(r"^:?title:[ \t]+(\S.*(?:\n[ \t]+\S.*)?)", re.IGNORECASE | re.MULTILINE)
_SERIES = re.compile(r"([A-Z]{2,6}): (\d+)\n")


class UnreadableError(ToolError):
    """A file gives no text. The message is a short reason, with none of the file's own words.

    `lasting` is false if the same bytes may be readable later.
    """

    def __init__(self, reason: str, *, lasting: bool = True) -> None:
        super().__init__(reason)
        self.lasting = lasting


class Document(NamedTuple):
    """A file's text. If it is `paged`, form feeds separate its pages."""

    text: str
    title: str = ""
    paged: bool = False


def is_supported(path: Path) -> bool:
    """Whether files with this extension have a reader."""
    return path.suffix.lower() in _READERS


def read_document(path: Path) -> Document:
    """The text of the file at `path`. Raises `UnreadableError`."""
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise UnreadableError("not a regular file")
        if not is_supported(path):
            raise UnreadableError("unsupported kind of file")
        if status.st_size > MAX_BYTES:
            raise UnreadableError(f"past the size limit of {MAX_BYTES // 10**6} MB; split it")
        data = path.read_bytes()
    except OSError as error:
        raise UnreadableError(f"unreadable: {error.strerror}", lasting=False) from error
    document = _READERS[path.suffix.lower()](data) if data else Document("")
    if not document.text.strip():
        raise UnreadableError("empty")
    return document


def _plain(data: bytes) -> Document:
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise UnreadableError("not UTF-8 text; if it is not binary, save it as UTF-8") from error
    if "\0" in text:
        raise UnreadableError("binary, not UTF-8 text")
    return Document(text.replace("\r\n", "\n").replace("\r", "\n"))


def _prose(data: bytes) -> Document:
    text = _plain(data).text
    return Document(text, _title(text[:2_000]))


def _title(opening: str) -> str:
    """The `title:` of a header block or front matter, or else a heading near the top."""
    if field := _TITLE.search(opening.lstrip().partition("\n\n")[0]):
        title = field[1].strip("\"' ")
        # People know a numbered series ("RFC: 822") by its numbers.
        series = _SERIES.match(opening)
        return f"{series[1]} {series[2]}: {title}" if series else title
    return next((heading.text for heading in body_headings(opening)), "")


def _html(data: bytes) -> Document:
    _require("bs4", "lxml", "markdownify")
    if len(data) > MAX_HTML_BYTES:
        raise UnreadableError(f"past the size limit of {MAX_HTML_BYTES // 10**6} MB for HTML")
    try:
        text, title, _ = documents.from_html(data)
    except RecursionError as error:
        raise UnreadableError("past the limit of nesting: hundreds of levels deep") from error
    return Document(text, title.strip() or _title(text[:2_000]))


def _word(data: bytes) -> Document:
    _require("bs4", "lxml", "markdownify", "mammoth")
    text = _converted("docx", data).text
    return Document(text, _title(text[:2_000]))


def _pdf(data: bytes) -> Document:
    _require("pdfminer")
    return _converted("pdf", data)._replace(paged=True)


def _require(*modules: str) -> None:
    if not all(map(find_spec, modules)):
        raise UnreadableError("needs a reader: pip install 'oncourse[documents]'", lasting=False)


def _converted(kind: str, data: bytes) -> Document:
    """Convert a compressed kind of file in a process of its own, which can be held to limits."""
    command = [sys.executable, "-P", documents.__file__, kind]
    try:
        done = subprocess.run(
            command, input=data, capture_output=True, timeout=MAX_SECONDS, check=True
        )
    except subprocess.TimeoutExpired as error:
        raise UnreadableError(f"past the limit of {MAX_SECONDS} s to read; split it") from error
    except (subprocess.CalledProcessError, OSError) as error:
        raise UnreadableError("unreadable: its reader stopped", lasting=False) from error
    converted = documents.Converted(*json.loads(done.stdout))
    if converted.problem:
        raise UnreadableError(converted.problem)
    # A PDF's font can map a glyph to NUL or to a lone surrogate, which databases refuse.
    text, title = (re.sub("[\0\ud800-\udfff]", "\ufffd", part) for part in converted[:2])
    return Document(text, title)


_READERS: dict[str, Callable[[bytes], Document]] = {
    **dict.fromkeys(["", *_PROSE.split()], _prose),
    **dict.fromkeys(DATA_AND_CODE, _plain),
    **dict.fromkeys([".html", ".htm", ".xhtml"], _html),
    ".docx": _word,
    ".pdf": _pdf,
}
