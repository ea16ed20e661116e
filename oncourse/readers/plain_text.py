"""Reads text files, and finds a text's title."""

import re

from oncourse.readers.document import Document, UnreadableError
from oncourse.text.header import body_headings

_TITLE = re.compile(r"^:?title:[ \t]+(\S.*(?:\n[ \t]+\S.*)?)", re.IGNORECASE | re.MULTILINE)
_SERIES = re.compile(r"([A-Z]{2,6}): (\d+)\n")


def read_plain(data: bytes) -> Document:
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise UnreadableError("not UTF-8 text; if it is not binary, save it as UTF-8") from error
    if "\0" in text:
        raise UnreadableError("binary, not UTF-8 text")
    return Document(text.replace("\r\n", "\n").replace("\r", "\n"))


def read_prose(data: bytes) -> Document:
    text = read_plain(data).text
    return Document(text, title_of(text[:2_000]))


def title_of(opening: str) -> str:
    """The `title:` of a header block or front matter, or else a heading near the top."""
    if field := _TITLE.search(opening.lstrip().partition("\n\n")[0]):
        title = field[1].strip("\"' ")
        # People know a numbered series ("RFC: 822") by its numbers.
        series = _SERIES.match(opening)
        return f"{series[1]} {series[2]}: {title}" if series else title
    return next((heading.text for heading in body_headings(opening)), "")
