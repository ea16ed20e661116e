"""Extracts text from a download: a page's article, or any kind of file that has a reader."""

import json
import re
from pathlib import Path
from urllib.parse import unquote, urlsplit

import trafilatura
from lxml import etree
from w3lib.encoding import http_content_type_encoding

from oncourse.readers.document import Document, UnreadableError
from oncourse.readers.formats import is_supported, read_bytes
from oncourse.readers.html import check_size, decode_page, parse_page
from oncourse.readers.isolation import TOO_DEEP
from oncourse.text.csv_text import CSV_ENDINGS
from oncourse.tools.browse.download import Download

# Extraction takes about two seconds a megabyte.
MAX_HTML_BYTES = 10_000_000

_OFFICE = "application/vnd.openxmlformats-officedocument"
_ENDINGS = {
    "text/html": ".html",
    "application/xhtml+xml": ".html",
    "application/pdf": ".pdf",
    f"{_OFFICE}.wordprocessingml.document": ".docx",
    f"{_OFFICE}.spreadsheetml.sheet": ".xlsx",
    f"{_OFFICE}.presentationml.presentation": ".pptx",
    "application/epub+zip": ".epub",
    "message/rfc822": ".eml",
    "application/x-ipynb+json": ".ipynb",
    "application/x-research-info-systems": ".ris",
    "text/csv": ".csv",
    "application/csv": ".csv",
    "text/tab-separated-values": ".tsv",
}
# A ZIP file lists the names of its parts, which tell its kind.
_PARTS = {
    b"word/document": ".docx",
    b"ppt/presentation.xml": ".pptx",
    b"xl/workbook.xml": ".xlsx",
    b"META-INF/container.xml": ".epub",
}
_PDF, _ZIP = b"%PDF-", b"PK\3\4"
_PAGES = (".html", ".htm", ".xhtml")


def read_body(body: Download) -> Document:
    """Extract a download's text by its content type or its name. Raises `UnreadableError`."""
    ending, data = _ending(body), body.data
    if ending in _PAGES:
        return _article(body)
    if http_content_type_encoding(body.content_type) and not data.startswith((_PDF, _ZIP)):
        data = decode_page(data, body.content_type)[0].encode()
    document = read_bytes(ending, data)
    return document._replace(text=_json(document.text)) if ending == ".json" else document


def is_csv(body: Download) -> bool:
    return _ending(body) in CSV_ENDINGS


def _ending(body: Download) -> str:
    """Many sites send any file as application/octet-stream or text/plain."""
    kind = body.content_type.partition(";")[0].strip().lower()
    if body.data.startswith(_PDF):
        return ".pdf"
    if body.data.startswith(_ZIP):
        for part, ending in _PARTS.items():
            if part in body.data:
                return ending
    if kind in _ENDINGS:
        return _ENDINGS[kind]
    path = Path(unquote(urlsplit(body.url).path))
    if kind.endswith("json") and path.suffix != ".ipynb":
        return ".json"
    if is_supported(path) and path.suffix.lower() not in ("", ".php"):
        return path.suffix.lower()
    if kind.startswith("text/") or kind.endswith("xml"):
        return ".txt"
    if not kind:
        return ".html"
    raise UnreadableError("not a page, a document, text or JSON")


def _json(text: str) -> str:
    """JSON with its \\u escapes as the letters that a quote would have, and all else as sent."""

    def letters(escapes: re.Match[str]) -> str:
        return json.dumps(json.loads(f'"{escapes[0]}"'), ensure_ascii=False)[1:-1]

    return re.sub(r"\\\\|\\/|(?:\\u[0-9a-fA-F]{4})+", letters, text)


def _article(body: Download) -> Document:
    check_size(body.data, MAX_HTML_BYTES)
    markup, assumed = decode_page(body.data, body.content_type)
    if not markup.strip():
        raise UnreadableError("empty")
    try:
        page, title = parse_page(markup)
        # On a short page trafilatura breaks the line at each of these.
        etree.strip_tags(page, "b", "strong", "i", "em")
        text = trafilatura.extract(page)
    except RecursionError:
        raise UnreadableError(TOO_DEEP) from None
    if not text:
        raise UnreadableError("no text, as in a page that needs JavaScript")
    return Document(text, title, encoding=assumed)
