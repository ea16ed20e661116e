"""Reads HTML as Markdown."""

import re
import warnings

from bs4 import BeautifulSoup, XMLParsedAsHTMLWarning
from markdownify import MarkdownConverter

from oncourse.readers.document import Document, UnreadableError
from oncourse.readers.plain_text import title_of

# A parsed page takes some thirty times its size in memory.
MAX_HTML_BYTES = 25_000_000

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


def read_html(data: bytes) -> Document:
    if len(data) > MAX_HTML_BYTES:
        raise UnreadableError(f"past the size limit of {MAX_HTML_BYTES // 10**6} MB for HTML")
    try:
        return from_markup(data)
    except RecursionError as error:
        raise UnreadableError("past the limit of nesting: hundreds of levels deep") from error


def from_markup(markup: bytes | str) -> Document:
    """All the text of a page, with its headings, lists and table rows as Markdown."""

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
    text = converter.convert_soup(page).strip()
    return Document(text, title.strip() or title_of(text[:2_000]))
