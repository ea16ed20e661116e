"""Reads text files, and finds a text's title."""

import re

from oncourse.readers.document import Document, UnreadableError
from oncourse.text.csv_text import CsvText
from oncourse.text.decoding import decode
from oncourse.text.header import body_headings

_TITLE = re.compile(r"^:?title:[ \t]+(\S.*(?:\n[ \t]+\S.*)?)", re.IGNORECASE | re.MULTILINE)
_SERIES = re.compile(r"([A-Z]{2,6}): (\d+)\n")


def read_plain(data: bytes) -> Document:
    if not (decoded := decode(data)):
        raise UnreadableError("binary, not text")
    return Document(decoded.text, encoding=decoded.assumed)


def read_prose(data: bytes) -> Document:
    document = read_plain(data)
    return document._replace(title=title_of(document.text[:2_000]))


def read_csv(data: bytes) -> Document:
    document = read_plain(data)
    return document._replace(title=CsvText(document.text).title)


def title_of(opening: str) -> str:
    """The `title:` of a header block or front matter, or else a heading near the top."""
    if field := _TITLE.search(opening.lstrip().partition("\n\n")[0]):
        title = field[1].strip("\"' ")
        # People know a numbered series ("RFC: 822") by its numbers.
        series = _SERIES.match(opening)
        return f"{series[1]} {series[2]}: {title}" if series else title
    return next((heading.text for heading in body_headings(opening)), "")
