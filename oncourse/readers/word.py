"""Reads Word documents."""

import io
import itertools
import re
from collections.abc import Iterator
from html import escape
from zipfile import ZipFile

import mammoth
from lxml import etree

from oncourse.readers.archives import open_office_file, parse_xml
from oncourse.readers.document import Document
from oncourse.readers.html import from_markup
from oncourse.readers.word_markup import rewrite
from oncourse.readers.word_numbering import W, WordNumbering, WordStyles, setting
from oncourse.text.bounded import count

_TEXT_PART = re.compile(r"word/(?:document\d*|footnotes|endnotes)\.xml")
_MARGIN_PART = re.compile(r"word/(header|footer|comments)\d*\.xml")
_MARGINS = {"header": "Page header", "footer": "Page footer", "comments": "Comment"}
# What mammoth does not read, by the name of the part that holds it.
_UNREAD_PARTS = {
    "chart": re.compile(r"word/charts/chart[^/]*\.xml"),
    "diagram": re.compile(r"word/diagrams/data[^/]*\.xml"),
    "embedded object": re.compile(r"word/embeddings/oleObject[^/]*"),
    "inserted file": re.compile(r"(?i)word/a(?:f|lt)chunk[^/]*"),
}
_NOTE = re.compile(
    r'(?s)<li id="(?:foot|end)note-[^"]*">(?:<p>)?(.*?)<a href="[^"]*">↑</a></p></li>'
)


def read_word(data: bytes) -> Document:
    archive = open_office_file(data, "Word", ".docx")
    styles = WordStyles(_optional_part(archive, "word/styles.xml"))
    numbering = WordNumbering(_optional_part(archive, "word/numbering.xml"), styles)
    html = mammoth.convert_to_html(
        _rewritten(archive, styles, numbering),
        style_map="p.Title => h1:fresh",
        convert_image=lambda image: [],
        include_embedded_style_map=False,
    )
    margins = dict.fromkeys(_margins(archive, styles, numbering))
    markup = _with_notes_marked(html.value) + "".join(margins)
    return from_markup(markup)._replace(unread=tuple(_unread(archive)))


def _margins(archive: ZipFile, styles: WordStyles, numbering: WordNumbering) -> Iterator[str]:
    """Page headers, footers and comments, which mammoth leaves out, each under a label."""
    for name in sorted(archive.namelist()):
        if found := _MARGIN_PART.fullmatch(name):
            rewrite(part := parse_xml(archive.read(name)), styles, numbering)
            for paragraph in part.iter(f"{W}p"):
                text = "".join(map(_as_html, paragraph.iterfind(f".//{W}r/*")))
                # A page number alone says nothing.
                if any(map(str.isalpha, text)):
                    yield f"<p>[{_MARGINS[found[1]]}] {text}</p>"


def _as_html(element: etree._Element) -> str:
    if element.tag != f"{W}t":
        return " " if element.tag in (f"{W}tab", f"{W}br") else ""
    text = escape(element.text or "")
    is_raised = setting(element.getparent(), "rPr", "vertAlign") == "superscript"
    return f"<sup>{text}</sup>" if is_raised else text


def _with_notes_marked(markup: str) -> str:
    """mammoth ends with a numbered list of the notes, which could be taken for more clauses."""
    numbers = itertools.count(1)
    return _NOTE.sub(lambda note: f"<div><p>[^{next(numbers)}]: {note[1]}</div>", markup)


def _optional_part(archive: ZipFile, name: str) -> etree._Element:
    return parse_xml(archive.read(name) if name in archive.namelist() else b"<none/>")


def _rewritten(archive: ZipFile, styles: WordStyles, numbering: WordNumbering) -> io.BytesIO:
    with ZipFile(copy := io.BytesIO(), "w") as rewritten:
        for name in sorted(set(archive.namelist())):
            content = archive.read(name)
            if _TEXT_PART.fullmatch(name):
                rewrite(part := parse_xml(content), styles, numbering)
                content = etree.tostring(part)
            rewritten.writestr(name, content)
    return copy


def _unread(archive: ZipFile) -> Iterator[str]:
    for kind, pattern in _UNREAD_PARTS.items():
        if found := sum(1 for name in archive.namelist() if pattern.fullmatch(name)):
            yield f"{count(found, kind)} could not be read"
