"""A document's header fields: its front matter, or a block of `Name: value` lines at its top."""

import re
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import yaml

from oncourse.text.bounded import line, size
from oncourse.text.passages import Heading, headings

MAX_FIELDS = 40
MAX_VALUE = 1_000
_OPENING = 8_000
_MAX_NAME = 40
_SHORTEST_SHOWN = 40

_FRONT_MATTER = re.compile(r"\A(---|\+\+\+)[ \t]*\n(.*?)\n(?:\1|\.\.\.)[ \t]*(?:\n|\Z)", re.DOTALL)
# Also as an item of a list, in bold, or in a reStructuredText field list.
_FIELD = re.compile(
    r"(?:[-*] +|:)?(?:\*\*)?(?P<name>[^\W\d_][\w.-]{0,30}(?: [\w.#-]{1,20}){0,2})(?:\*\*)?"
    r"(?::(?:\*\*)?(?:[ \t]+|$)|：)(?P<value>.*)"
)
_BLANK = re.compile(r"\n[ \t]*\n")


def header_fields(text: str) -> dict[str, str]:
    """The fields at the top of `text`, under their names as written."""
    opening = text[:_OPENING].lstrip()
    if matter := _FRONT_MATTER.match(opening):
        found = _front_matter(matter[1], matter[2])
    else:
        found = _block(opening) or _block(_after_title(opening))
    return {
        _storable(name, 3 * _MAX_NAME): _storable(value, MAX_VALUE)
        for name, value in [each for each in found.items() if each[1].strip()][:MAX_FIELDS]
    }


def body_headings(text: str) -> list[Heading]:
    """Its headings. Front matter of one field looks like a heading between two rules."""
    matter = _FRONT_MATTER.match(text[:_OPENING])
    start = matter.end() if matter and _front_matter(matter[1], matter[2]) else 0
    return [heading for heading in headings(text) if heading.start >= start]


def header_line(fields: Mapping[str, str], limit: int = 500) -> str:
    """Header fields on one line of `limit` bytes. The longest are cut first, then left out."""
    # Leave out the title, which is always shown beside this line.
    named = {name: value for name, value in fields.items() if name.casefold() != "title"}
    for longest in (limit, limit // 2, limit // 4, _SHORTEST_SHOWN):
        shown = {name: f"{name}: {line(value, longest)}" for name, value in named.items()}
        if size(text := "; ".join(shown.values())) <= limit:
            return text
    for name in sorted(named, key=lambda name: -len(named[name])):
        del shown[name]
        if size(text := "; ".join([*shown.values(), "…"])) <= limit:
            break
    return text


def column_name(name: str) -> str:
    """A field's name as SQL takes it with no quotation marks: `Due-Date` is `due_date`."""
    plain = re.sub(r"\W+", "_", name.lower()).strip("_")[:_MAX_NAME]
    return plain if plain and not plain[0].isdigit() else f"_{plain}"


def _storable(text: str, limit: int) -> str:
    """Replace NUL and lone surrogates, which YAML escapes can produce and databases refuse."""
    return line(re.sub("[\0\ud800-\udfff]", "\ufffd", text), limit)


def _front_matter(fence: str, body: str) -> dict[str, str]:
    with suppress(yaml.YAMLError, ValueError, RecursionError):
        # This loader makes only strings, so that version 3.10 does not become 3.1.
        data = tomllib.loads(body) if fence == "+++" else yaml.load(body, yaml.BaseLoader)
        if isinstance(data, dict):
            return {str(name): _flat(value) for name, value in data.items()}
    return _block(body)


def _flat(value: Any) -> str:
    """Flatten a value one level deep only, since YAML's aliases can nest without end."""
    if isinstance(value, dict):
        parts = [f"{name}: {each}" for name, each in value.items() if _is_scalar(each)]
    elif isinstance(value, list):
        parts = [str(each) for each in value if _is_scalar(each)]
    else:
        parts = [str(value)]
    return ", ".join(parts)


def _is_scalar(value: Any) -> bool:
    return not isinstance(value, dict | list)


def _after_title(opening: str) -> str:
    first = next(iter(headings(opening)), None)
    return opening[first.end :].lstrip() if first and first.start == 0 else ""


def _block(text: str) -> dict[str, str]:
    """The paragraphs at the start that are all fields. One field alone is just a sentence."""
    found: dict[str, str] = {}
    for paragraph in _BLANK.split(text):
        if not (fields := _paragraph(paragraph)):
            break
        for name, value in fields:
            found[name] = f"{found[name]}, {value}" if name in found else value
        # Markdown and HTML give each field a paragraph; otherwise a blank line ends the header.
        if len(fields) > 1:
            break
    return found if len(found) > 1 else {}


def _paragraph(text: str) -> list[tuple[str, str]]:
    fields: list[tuple[str, str]] = []
    for each in text.strip("\n").split("\n"):
        if field := _FIELD.match(each):
            fields.append((field["name"], field["value"]))
        elif fields and (each[:1].isspace() or each.startswith(": ")):
            name, value = fields.pop()
            fields.append((name, f"{value} {each.removeprefix(': ')}"))
        else:
            # Text may follow a header with no blank line between.
            return fields if len(fields) > 2 else []
    return fields
