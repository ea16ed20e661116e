"""Rewrites the parts of a Word document that mammoth would drop or misread, as plain runs."""

from lxml import etree
from lxml.etree import _Element as Element

from oncourse.readers.equations import OFFICE_MATH, from_office_math
from oncourse.readers.symbol_font import as_shown
from oncourse.readers.word_numbering import W, WordNumbering, WordStyles, setting

_ON = ("1", "true", "on")
_CHOICE = "{http://schemas.openxmlformats.org/markup-compatibility/2006}Choice"


def rewrite(part: Element, styles: WordStyles, numbering: WordNumbering) -> None:
    """Change the body or the notes in place."""
    # mammoth reads the fallback beside each of these, whose paragraphs must count only once.
    etree.strip_elements(part, _CHOICE)
    etree.strip_elements(part, f"{W}rt")
    etree.strip_tags(part, *(W + tag for tag in ("fldSimple", "ruby", "rubyBase", "dir", "bdo")))
    for tag in ("oMathPara", "oMath"):
        for equation in list(part.iter(OFFICE_MATH + tag)):
            equation.getparent().replace(equation, _run(from_office_math(equation)))
    for run in list(part.iter(f"{W}r")):
        _rewrite_run(run, styles)
    for gap in part.iter(f"{W}cr", f"{W}ptab"):
        gap.tag = f"{W}br" if gap.tag == f"{W}cr" else f"{W}tab"
    for paragraph in list(part.iter(f"{W}p")):
        if not _is_removed(paragraph) and (label := numbering.label(paragraph)):
            _write_number(paragraph, label)
    for row in part.iter(f"{W}tr"):
        _rewrite_row(row)


def _run(text: str) -> Element:
    run = etree.Element(f"{W}r")
    etree.SubElement(run, f"{W}t").text = text
    return run


def _set(element: Element, value: str, *path: str) -> None:
    for tag in path:
        if (child := element.find(W + tag)) is None:
            element.insert(0, child := etree.Element(W + tag))
        element = child
    element.set(f"{W}val", value)


def _rewrite_run(run: Element, styles: WordStyles) -> None:
    if run.find(f"{W}rPr") is None or run.find(f"{W}t") is None:
        return
    style = setting(run, "rPr", "rStyle")
    if styles.inherited(run, style, "rPr", "vanish") in _ON:
        etree.strip_elements(run, f"{W}t")
    if setting(run, "rPr", "dstrike") in _ON:
        _set(run, "1", "rPr", "strike")
    # Text that is raised by 3 points or more, in halves of a point, is a superscript made by hand.
    position = setting(run, "rPr", "position") or ""
    by_hand = "superscript" if position.isdigit() and int(position) >= 6 else None
    if alignment := styles.inherited(run, style, "rPr", "vertAlign") or by_hand:
        _set(run, alignment, "rPr", "vertAlign")
    fonts = (each.find(f"{W}rPr/{W}rFonts[@{W}ascii]") for each in (run, *styles.chain(style)))
    font = next((each.get(f"{W}ascii") for each in fonts if each is not None), "")
    for text in run.iterfind(f"{W}t"):
        text.text = as_shown(text.text or "", font)


def _is_removed(paragraph: Element) -> bool:
    """Whether a tracked change takes it away, and its number with it."""
    marks = [setting(paragraph, "pPr", "rPr", tag) for tag in ("del", "moveFrom")]
    return any(marks) or any(
        setting(row, "trPr", "del") for row in paragraph.iterancestors(f"{W}tr")
    )


def _write_number(paragraph: Element, label: str) -> None:
    paragraph.insert(0, _run(f"{label} "))
    # As a list item it would be numbered again, from 1.
    _set(paragraph, "0", "pPr", "numPr", "numId")
    _set(paragraph, "0", "pPr", "numPr", "ilvl")


def _rewrite_row(row: Element) -> None:
    """A row may start some columns in, and older files merge a cell by marking its neighbour."""
    if skipped := int(setting(row, "trPr", "gridBefore") or 0):
        row.insert(0, blank := etree.Element(f"{W}tc"))
        _set(blank, str(skipped), "tcPr", "gridSpan")
    last = None
    for cell in row.findall(f"{W}tc"):
        if last is None or setting(cell, "tcPr", "hMerge") in (None, "restart"):
            last = cell
            continue
        span = sum(int(setting(each, "tcPr", "gridSpan") or 1) for each in (last, cell))
        _set(last, str(span), "tcPr", "gridSpan")
        row.remove(cell)
