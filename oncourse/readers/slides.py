"""Reads PowerPoint files: each slide as a section, with its tables, charts and notes."""

import io
from collections.abc import Iterable, Iterator
from html import escape
from itertools import zip_longest
from typing import Any

from lxml import etree
from lxml.etree import _Element as Element
from pptx import Presentation

from oncourse.readers.archives import open_office_file, parse_xml
from oncourse.readers.cell_formats import shown
from oncourse.readers.document import Document, UnreadableError
from oncourse.readers.equations import from_office_math, local_name
from oncourse.readers.html import from_markup
from oncourse.readers.list_numbers import styled
from oncourse.readers.symbol_font import as_shown

_A = "{http://schemas.openxmlformats.org/drawingml/2006/main}"
_C = "{http://schemas.openxmlformats.org/drawingml/2006/chart}"
_R = "{http://schemas.openxmlformats.org/officeDocument/2006/relationships}"
_NUMBER_STYLES = {"alphaLc": "a", "alphaUc": "A", "romanLc": "i", "romanUc": "I"}
_FURNITURE = ("sldNum", "dt")


def read_slides(data: bytes) -> Document:
    open_office_file(data, "PowerPoint", ".pptx")
    deck = Presentation(io.BytesIO(data))
    markup, unread, titles = [], [], []
    for number, slide in enumerate(deck.slides, 1):
        title = slide.shapes.title
        name = " ".join(map(_runs, title.element.iter(f"{_A}p"))).strip() if title else ""
        if title:
            title.element.getparent().remove(title.element)
        body = "".join(_blocks(slide.element, slide.part))
        if not body and slide.element.find(".//{*}pic") is not None:
            unread.append(f"slide {number} has a picture in place of text")
        if notes := _notes(slide):
            body += f"<p>Speaker's notes:</p>{notes}"
        hidden = " (hidden)" if slide.element.get("show") in ("0", "false") else ""
        if name or body:
            markup.append(f"<h2>Slide {number}{hidden}{name and ': '}{name}</h2>{body}")
            titles.append(name)
    if not markup:
        raise UnreadableError("no text, as in slides that are pictures")
    title = from_markup(titles[0]).text
    return Document(from_markup("".join(markup)).text, title, unread=tuple(unread))


def _notes(slide: Any) -> str:
    holder = slide.notes_slide.notes_placeholder if slide.has_notes_slide else None
    return "".join(_blocks(holder.element, slide.part)) if holder is not None else ""


def _blocks(element: Element, part: Any) -> Iterator[str]:
    """As HTML. python-pptx's own list of shapes leaves out any that has an equation."""
    holder = element.find("{*}nvSpPr/{*}nvPr/{*}ph")
    name = local_name(element)
    if name == "Fallback" or (holder is not None and holder.get("type") in _FURNITURE):
        return
    if name in ("txBody", "t"):
        yield from _paragraphs(element)
    elif name == "tbl":
        yield _table(element)
    elif name == "chart":
        yield from _chart(parse_xml(part.related_part(element.get(f"{_R}id")).blob))
    elif name == "relIds":  # A SmartArt diagram.
        yield from _blocks(parse_xml(part.related_part(element.get(f"{_R}dm")).blob), part)
    else:
        for child in element:
            yield from _blocks(child, part)


def _paragraphs(body: Element) -> Iterator[str]:
    counts: dict[int, int] = {}
    for paragraph in body.iter(f"{_A}p"):
        if not (text := _runs(paragraph)).strip():
            continue
        settings = paragraph.find(f"{_A}pPr")
        level = 0 if settings is None else int(settings.get("lvl", 0))
        numbered = paragraph.find(f"{_A}pPr/{_A}buAutoNum")
        last = counts.get(level)
        counts = {outer: number for outer, number in counts.items() if outer < level}
        if numbered is not None:
            counts[level] = last + 1 if last else int(numbered.get("startAt", 1))
            text = f"{_label(counts[level], numbered.get('type', ''))} {text}"
        yield f"<p>{text}</p>"


def _label(number: int, kind: str) -> str:
    text = styled(number, _NUMBER_STYLES.get(kind[:7], "1"), doubles=True)
    if "Paren" in kind:
        return f"({text})" if kind.endswith("Both") else f"{text})"
    return f"{text}."


def _runs(paragraph: Element) -> str:
    pieces = []
    for child in paragraph:
        name = local_name(child)
        if name in ("r", "fld"):
            pieces.append(_run(child))
        elif name == "br":
            pieces.append("<br>")
        elif name == "m":
            pieces += (escape(from_office_math(equation)) for equation in child)
    return "".join(pieces).replace("</sup><sup>", "")


def _run(run: Element) -> str:
    text, settings = run.findtext(f"{_A}t") or "", run.find(f"{_A}rPr")
    if settings is None:
        return escape(text)
    fonts = {local_name(each): each.get("typeface", "") for each in settings}
    # A run's symbol font is only for the characters in Unicode's private area.
    text = "".join(as_shown(c, fonts.get("sym", "")) if c >= "\uf000" else c for c in text)
    text = escape(as_shown(text, fonts.get("latin", "")))
    if settings.get("strike", "noStrike") != "noStrike":
        text = f"<s>{text}</s>"
    height = float(settings.get("baseline", "0").rstrip("%"))
    return f"<sup>{text}</sup>" if height > 0 else f"<sub>{text}</sub>" if height else text


def _table(table: Element) -> str:
    def cell(each: Element) -> str:
        if {each.get("hMerge"), each.get("vMerge")} & {"1", "true"}:
            return ""
        across, down = int(each.get("gridSpan", 1)), int(each.get("rowSpan", 1))
        return f"<td colspan={across} rowspan={down}>{''.join(_paragraphs(each))}</td>"

    return _as_table(map(cell, row.iter(f"{_A}tc")) for row in table.iter(f"{_A}tr"))


def _chart(chart: Element) -> Iterator[str]:
    """Its titles, then its data: one table for the series that have the same categories."""
    for title in chart.iter(f"{_C}title"):
        yield from _paragraphs(title)
    groups: dict[tuple[str, ...], list[list[str]]] = {}
    for series in chart.iter(f"{_C}ser"):
        name = series.findtext(f"{_C}tx//{_C}v") or "Value"
        categories = tuple(_points(series, "cat", "xVal"))
        groups.setdefault(categories, []).append([name, *_points(series, "val", "yVal")])
    for categories, columns in groups.items():
        rows = zip_longest(["Chart", *categories], *columns, fillvalue="")
        yield _as_table((f"<td>{escape(cell)}</td>" for cell in row) for row in rows)


def _points(series: Element, *tags: str) -> list[str]:
    data = next(series.iterchildren(*(_C + tag for tag in tags)), etree.Element("none"))
    code = data.findtext(f".//{_C}formatCode")
    values: dict[int, str] = {}
    for point in data.iter(f"{_C}pt"):
        text, at = point.findtext(f"{_C}v") or "", int(point.get("idx", 0))
        values.setdefault(at, _formatted(text, code) if code else text)
    return [values.get(at, "") for at in range(max(values, default=-1) + 1)]


def _formatted(text: str, code: str) -> str:
    from openpyxl.styles.numbers import is_date_format
    from openpyxl.utils.datetime import from_excel

    if not text or text.startswith("#"):
        return text
    return shown(from_excel(float(text)) if is_date_format(code) else float(text), code)


def _as_table(rows: Iterable[Iterable[str]]) -> str:
    return "<table>" + "".join(f"<tr>{''.join(cells)}</tr>" for cells in rows) + "</table>"
