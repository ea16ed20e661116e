"""Puts into a page's text what its markup shows: equations, superscripts and list numbers."""

import re

from lxml import etree
from lxml.html import HtmlElement

from oncourse.readers.equations import from_mathml, local_name
from oncourse.readers.html_styles import style_of
from oncourse.readers.list_numbers import styled
from oncourse.readers.superscripts import REACH, lowered, raised
from oncourse.readers.symbol_font import as_shown

NUMBERED = "data-numbered"
_BLOCKS = frozenset(["p", "div", "td", "th", "li", "br", "dd", "dt", "h1", "h2", "h3", "h4"])
_NOTE_LINK = re.compile(r"(?i)note[-_]?ref")
# A word, a number or the end of a sentence, with no space after it.
_JOINS = re.compile(r"(?:[a-z\d%)]|[a-z][.,])\Z")
_LIST_STYLES = {
    "decimal": "1",
    "decimal-leading-zero": "01",
    "lower-alpha": "a",
    "lower-latin": "a",
    "upper-alpha": "A",
    "upper-latin": "A",
    "lower-roman": "i",
    "upper-roman": "I",
}


def spell_out(page: HtmlElement) -> None:
    """Change the page in place."""
    _equations(page)
    _drop_unseen(page)
    _symbols(page)
    _styles_as_tags(page)
    _note_links(page)
    _scripts(page)
    for each in page.iter("ol"):
        _number(each)
    # Unmarked, struck text would read as what the document says.
    for struck in page.iter("del", "s", "strike"):
        if struck.text_content().strip():
            struck.text, struck.tail = f"~~{struck.text or ''}", f"~~{struck.tail or ''}"
    etree.strip_tags(page, "del", "s", "strike")


def whole_number(text: str | None, default: int) -> int:
    """An attribute's number, as a browser reads it."""
    found = re.match(r"\s*([-+]?\d{1,9})", text or "")
    return int(found[1]) if found else default


def set_text(element: HtmlElement, tag: str, text: str) -> None:
    """Replace all that is in an element."""
    element.tag, element.text = tag, text
    del element[:]


def _equations(page: HtmlElement) -> None:
    for math in [each for each in page.iter() if local_name(each) == "math"]:
        set_text(math, "div" if math.get("display") == "block" else "span", from_mathml(math))
        # A site may hide it, and show a picture of it.
        for each in (math, math.getparent()):
            if each is not None and (each is math or each.tag == "span"):
                each.attrib.clear()
    for script in page.xpath("//script[starts-with(@type, 'math/tex')]"):
        set_text(script, "span", f"${script.text or ''}$")


def _drop_unseen(page: HtmlElement) -> None:
    """Hidden blocks stay, since they are tabs and folded parts. A hidden span is a sort key."""
    etree.strip_elements(page, "script", "style", "template", with_tail=False)
    for span in list(page.iter("span")):
        is_copy = span.get("class") == "katex-html"
        if is_copy or span.get("hidden") is not None or style_of(span, "display") == "none":
            span.drop_tree()


def _symbols(page: HtmlElement) -> None:
    for element in page.xpath("//font[@face] | //span[@style]"):
        font = element.get("face") or style_of(element, "font-family")
        element.text = as_shown(element.text or "", font)
        for inner in element.iterchildren("b", "i", "em", "strong", "sub", "sup"):
            inner.text, inner.tail = (as_shown(t or "", font) for t in (inner.text, inner.tail))


def _styles_as_tags(page: HtmlElement) -> None:
    for span in page.xpath("//span[@style]"):
        if (height := style_of(span, "vertical-align|text-position")[:3]) in ("sup", "sub"):
            span.tag = height
        elif "line-through" in style_of(span, "text-decoration(?:-line)?"):
            span.tag = "s"


def _note_links(page: HtmlElement) -> None:
    """A footnote's mark may be a bare link, which a style sheet raises."""
    for link in page.xpath("//a[contains(@href, '#')][not(.//sup or ancestor::sup)]"):
        kind = " ".join(link.get(name, "") for name in ("epub:type", "role", "class", "rel"))
        previous = link.getprevious()
        before = link.getparent().text if previous is None else previous.tail
        mark = link.text_content()
        if mark.isdigit() and (_NOTE_LINK.search(kind) or _JOINS.search((before or "")[-2:])):
            set_text(link, "span", f"[^{mark}]")


def _scripts(page: HtmlElement) -> None:
    # The text just before this point, and before each superscript or subscript that is open.
    before, openings = "", []
    for event, element in etree.iterwalk(page, events=("start", "end")):
        if element.tag in _BLOCKS:
            before = ""
        elif element.tag in ("sup", "sub") and event == "start":
            openings.append(before)
        elif element.tag in ("sup", "sub"):
            before = _write_script(element, openings.pop())
        text = element.text if event == "start" else element.tail
        before = (before + (text or "")[-REACH:])[-REACH:]


def _write_script(element: HtmlElement, before: str) -> str:
    """Returns the text up to the element's end."""
    text = str(element.text_content())
    if element.tag == "sub":
        text = lowered(before, text)
    elif element.tail in ("/", "⁄"):  # It is the top of a fraction.
        text = f" {text}" if before[-1:].isdigit() else text
    else:
        is_link = element.find(".//a") is not None or element.getparent().tag == "a"
        text = raised(before, text, is_link=is_link)
    element.attrib.clear()
    set_text(element, "span", text)
    return before + text


def _number(ordered: HtmlElement) -> None:
    items = ordered.findall("li")
    named = style_of(ordered, "list-style(?:-type)?")
    if named == "none":
        return
    style = _LIST_STYLES.get(named) or ordered.get("type", "1")
    step = 1 if ordered.get("reversed") is None else -1
    number = whole_number(ordered.get("start"), 1 if step > 0 else len(items))
    for item in items:
        number = whole_number(item.get("value"), number)
        own = item.get("type", style)
        label = styled(number, own if own in _LIST_STYLES.values() else "1")
        # In the item's first paragraph, if it opens with one, to stay on the same line.
        opens_with_block = not (item.text or "").strip() and len(item) and item[0].tag == "p"
        first = item[0] if opens_with_block else item
        first.text = f"{label}. {(first.text or '').lstrip()}"
        item.set(NUMBERED, "")
        number += step
