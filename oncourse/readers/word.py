"""Reads Word documents."""

import io
import itertools
import re
from collections.abc import Iterator
from zipfile import ZipFile

import mammoth
from lxml import etree

from oncourse.readers.archives import open_office_file, parse_xml
from oncourse.readers.document import Document
from oncourse.readers.html import from_markup
from oncourse.readers.word_markup import rewrite
from oncourse.readers.word_numbering import WordNumbering, WordStyles
from oncourse.text.bounded import count

_TEXT_PART = re.compile(r"word/(?:document\d*|footnotes|endnotes)\.xml")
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
    html = mammoth.convert_to_html(
        _rewritten(archive),
        style_map="p.Title => h1:fresh",
        convert_image=lambda image: [],
        include_embedded_style_map=False,
    )
    return from_markup(_with_notes_marked(html.value))._replace(unread=tuple(_unread(archive)))


def _with_notes_marked(markup: str) -> str:
    """mammoth ends with a numbered list of the notes, which could be taken for more clauses."""
    numbers = itertools.count(1)
    return _NOTE.sub(lambda note: f"<div><p>[^{next(numbers)}]: {note[1]}</div>", markup)


def _rewritten(archive: ZipFile) -> io.BytesIO:
    names = archive.namelist()

    def optional(name: str) -> etree._Element:
        return parse_xml(archive.read(name) if name in names else b"<none/>")

    styles = WordStyles(optional("word/styles.xml"))
    numbering = WordNumbering(optional("word/numbering.xml"), styles)
    with ZipFile(copy := io.BytesIO(), "w") as rewritten:
        for name in sorted(set(names)):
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
