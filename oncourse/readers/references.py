"""Reads RIS files, which reference managers export: each reference as a section."""

from collections.abc import Iterator, Mapping
from typing import Any

import rispy

from oncourse.readers.document import Document, UnreadableError
from oncourse.readers.plain_text import read_plain
from oncourse.text.bounded import count

_TITLES = ("title", "primary_title")


def read_references(data: bytes) -> Document:
    plain = read_plain(data)
    references = rispy.loads(plain.text)
    if not references:
        raise UnreadableError("no references, or not a .ris file")
    sections = list(map(_section, references))
    # A reference that does not end is dropped, or runs into the next.
    lost = f"\n{plain.text}".count("\nTY  -") - len(references)
    unread = (f"{count(lost, 'reference')} with no ER line to end it",) if lost > 0 else ()
    if len(references) == 1:
        return plain._replace(text=sections[0], title=_title(references[0]), unread=unread)
    # At the very top, the first reference's fields would be taken for those of the file.
    text = "\n\n".join([f"{count(len(references), 'reference')}.", *sections])
    return plain._replace(text=text, unread=unread)


def _title(reference: Mapping[str, Any]) -> str:
    return next((_value(reference[name]) for name in _TITLES if name in reference), "Untitled")


def _section(reference: Mapping[str, Any]) -> str:
    return "\n".join([f"## {_title(reference)}", "", *_fields(reference)])


def _fields(fields: Mapping[str, Any]) -> Iterator[str]:
    for name, value in fields.items():
        if isinstance(value, Mapping):  # The tags that rispy has no name for.
            yield from _fields(value)
        elif name not in _TITLES and value:
            yield f"{name[0].upper()}{name[1:].replace('_', ' ')}: {_value(value)}"


def _value(value: str | list[str]) -> str:
    return " ".join((value if isinstance(value, str) else "; ".join(value)).split())
