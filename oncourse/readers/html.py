"""Reads HTML as Markdown."""

import re
import textwrap
from collections.abc import Mapping
from typing import Any

from lxml import etree, html
from markdownify import MarkdownConverter
from w3lib.encoding import (
    html_body_declared_encoding,
    html_to_unicode,
    http_content_type_encoding,
)

from oncourse.readers.document import Document, UnreadableError
from oncourse.readers.grids import GridBuilder
from oncourse.readers.html_inline import NUMBERED, spell_out
from oncourse.readers.html_styles import apply_class_styles
from oncourse.readers.html_tables import TABLE, flatten_tables
from oncourse.readers.plain_text import title_of

# A parsed page takes some thirty times its size in memory.
MAX_HTML_BYTES = 25_000_000

# Emphasis and links are left out, so that a quote is the words that a reader sees.
_BLOCKS = "h1 h2 h3 h4 h5 h6 p div section article br ul ol li dl dt dd pre"
# markdownify has no rule for most of these, and would run their words together.
_AS_DIV = """
    address aside blockquote center details fieldset figcaption figure footer form header hr legend
    main nav noscript option summary tr td th caption
"""
# XHTML may close these in their opening tag, where in HTML they would take in the whole page.
_SELF_CLOSED = re.compile(r"<(?:title|script|style|textarea|iframe)\b[^<>]*/>", re.IGNORECASE)
# lxml parses these, but will not store them.
_CONTROLS = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def read_html(data: bytes) -> Document:
    check_size(data)
    markup, assumed = decode_page(data)
    return from_markup(markup)._replace(encoding=assumed)


def check_size(markup: bytes | str, limit: int = MAX_HTML_BYTES) -> None:
    """For a page that is parsed in the run's own process."""
    if len(markup) > limit:
        raise UnreadableError(f"past the size limit of {limit // 10**6} MB for HTML")


def decode_page(data: bytes, content_type: str = "") -> tuple[str, str]:
    """A page's markup as a browser reads it, and its encoding if that was a guess."""
    encoding, markup = html_to_unicode(content_type, data)
    is_named = http_content_type_encoding(content_type) or html_body_declared_encoding(data)
    return markup, "" if is_named or encoding.startswith("utf") else encoding


def parse_page(
    markup: str, grids: GridBuilder | None = None, styles: Mapping[str, str] = {}
) -> tuple[html.HtmlElement, str]:
    """A page's tree, with its tables, equations and marks written as text, and its title."""
    parser = html.HTMLParser(
        encoding="utf-8", remove_comments=True, remove_pis=True, huge_tree=True
    )
    markup = _CONTROLS.sub(" ", _SELF_CLOSED.sub("", markup))
    page = etree.fromstring(markup.encode(errors="replace"), parser)
    if any(error.type_name == "ERR_RESOURCE_LIMIT" for error in parser.error_log):
        raise RecursionError  # The parser stopped there, and the rest of the page is missing.
    if page is None:
        page = html.Element("html")
    title = page.findtext(".//title") or ""
    apply_class_styles(page, styles)
    spell_out(page)
    flatten_tables(page, grids or GridBuilder())
    return page, title.strip()


def from_markup(
    markup: str, grids: GridBuilder | None = None, styles: Mapping[str, str] = {}
) -> Document:
    """All the text of a page, with its headings, lists and tables as Markdown.

    The pages of one file share its `grids`, and the `class_styles` of its style sheets.
    """
    page, title = parse_page(markup, grids, styles)
    etree.strip_elements(page, "title", with_tail=False)
    for block in page.iter(*_AS_DIV.split()):
        block.tag = "div"
    converter = _Converter(
        convert=_BLOCKS.split(),
        bs4_options="lxml",
        heading_style="atx",
        escape_asterisks=False,
        escape_underscores=False,
        wrap=True,
        wrap_width=None,
    )
    text = converter.convert(html.tostring(page, encoding="unicode")).strip()
    return Document(text, title or title_of(text[:2_000]))


class _Converter(MarkdownConverter):
    """Leaves tables and list numbers as `parse_page` wrote them."""

    def convert_pre(self, el: Any, text: str, parent_tags: set[str]) -> str:
        if el.has_attr(TABLE):
            return f"\n\n{el.get_text()}\n\n"
        return str(super().convert_pre(el, text, parent_tags))  # type: ignore[misc]

    def convert_li(self, el: Any, text: str, parent_tags: set[str]) -> str:
        if el.has_attr(NUMBERED):
            return textwrap.indent(text.strip(), "   ").lstrip() + "\n"
        return str(super().convert_li(el, text, parent_tags))  # type: ignore[misc]
