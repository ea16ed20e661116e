"""Extracts text from a download: a page's article, a PDF, plain text or JSON."""

import json
import re
import tempfile
from pathlib import Path

import trafilatura
from lxml import etree, html
from w3lib.encoding import html_to_unicode

from oncourse.readers.document import Document, UnreadableError
from oncourse.readers.formats import read_document
from oncourse.readers.html import EXPONENT, STRUCK
from oncourse.tools.browse.download import Download

# Extraction takes about two seconds a megabyte.
MAX_HTML_BYTES = 10_000_000


def read_body(body: Download) -> Document:
    """Extract a download's text by its content type. Raises `UnreadableError`."""
    kind = body.content_type.partition(";")[0].strip().lower() or "text/html"
    # Many sites send a PDF as application/octet-stream.
    if kind == "application/pdf" or body.data.startswith(b"%PDF-"):
        return _pdf(body.data)
    if not (kind.startswith("text/") or kind.endswith(("json", "xml"))):
        raise UnreadableError("not a page, a PDF, text or JSON")
    is_page = kind in ("text/html", "application/xhtml+xml")
    if is_page and len(body.data) > MAX_HTML_BYTES:
        raise UnreadableError(f"past the size limit of {MAX_HTML_BYTES // 10**6} MB for HTML")
    _, text = html_to_unicode(body.content_type, body.data)
    if not text.strip():
        raise UnreadableError("empty")
    try:
        if is_page:
            return _article(text)
        return Document(_json(text) if kind.endswith("json") else text)
    except RecursionError:
        raise UnreadableError("past the limit of nesting: hundreds of levels deep") from None


def _pdf(data: bytes) -> Document:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "fetched.pdf")
        path.write_bytes(data)
        return read_document(path)


def _json(text: str) -> str:
    """JSON with its \\u escapes as the letters that a quote would have, and all else as sent."""

    def letters(escapes: re.Match[str]) -> str:
        return json.dumps(json.loads(f'"{escapes[0]}"'), ensure_ascii=False)[1:-1]

    return re.sub(r"\\\\|\\/|(?:\\u[0-9a-fA-F]{4})+", letters, text)


def _article(markup: str) -> Document:
    parser = html.HTMLParser(encoding="utf-8", remove_comments=True, huge_tree=True)
    tree = etree.fromstring(markup.encode(), parser)
    if any(error.type_name == "ERR_RESOURCE_LIMIT" for error in parser.error_log):
        raise RecursionError  # The parser stopped there, and the rest of the page is missing.
    if tree is None:
        raise UnreadableError("empty")
    title = tree.findtext(".//title") or ""
    # Otherwise ten cubed reads as 103.
    for raised in tree.iter("sup"):
        if EXPONENT.match(raised.text_content()):
            raised.text = f"^{raised.text or ''}"
    for struck in tree.iter(*STRUCK):
        struck.text, struck.tail = f"~~{struck.text or ''}", f"~~{struck.tail or ''}"
    # On a short page trafilatura breaks the line at each of these.
    etree.strip_tags(tree, "b", "strong", "i", "em", "sub", "sup", *STRUCK)
    if not (text := trafilatura.extract(tree)):
        raise UnreadableError("no text, as in a page that needs JavaScript")
    return Document(text, title)
