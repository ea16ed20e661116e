"""A document's sections: where each starts and ends, and the headings that it is under."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from typing import NamedTuple

from oncourse.text.header import body_headings
from oncourse.text.passages import Heading

_DATA = ".csv .tsv .json .jsonl .yaml .yml .toml .ini .cfg .xml .bib .log .srt .vtt"
_CODE = """
    .py .pyi .js .jsx .mjs .ts .tsx .java .kt .scala .c .h .cc .cpp .hpp .cs .go .rs .rb .php .swift
    .m .r .jl .lua .pl .hs .ml .ex .exs .erl .clj .dart .zig .f90 .sh .bash .ps1 .sql .css .proto
"""
# Extensions of files in which a line that starts with # is not a heading.
DATA_AND_CODE = (*_DATA.split(), *_CODE.split())
UNDER = " > "
_DEEPEST = 6
_ENTRY_REACH = 10_000
_NUMBERED, _DEFINITION = re.compile(r"(\d{1,3})\. "), ":   "
_FENCE = re.compile(r"(?m)^ {0,3}```+[^`\n]*$")


class TextSection(NamedTuple):
    """It runs from its heading to the end of its last subsection.

    `path` is its heading after those above it, but for the one that is the document's title.
    """

    start: int
    end: int
    heading: str
    depth: int
    path: str


class Sections:
    """The sections of a document, or of a part of it that starts in the section `base`."""

    def __init__(self, text: str, uri: str, base: str = "") -> None:
        self._base = base
        self.all = [] if uri.lower().endswith(DATA_AND_CODE) else _sections(text)

    def at(self, offset: int) -> str:
        """The path of the innermost section that holds this offset."""
        after = bisect_right(self.all, offset, key=lambda section: section.start)
        inner = self.all[after - 1].path if after else ""
        names = [*self._base.split(UNDER), *inner.split(UNDER)]
        return UNDER.join(dict.fromkeys(filter(None, names)))


def entry_at(text: str, offset: int) -> str:
    """The number of the list item, or the defined term, whose Markdown holds this offset."""
    end = text.find("\n", offset)
    lines = text[max(offset - _ENTRY_REACH, 0) : end if end >= 0 else len(text)].split("\n")
    # An entry's later lines are indented.
    at = next((n for n in reversed(range(len(lines))) if lines[n][:1].strip()), None)
    if at is None:
        return ""
    if numbered := _NUMBERED.match(lines[at]):
        return numbered[1]
    if lines[at].startswith(_DEFINITION):
        return lines[at - 1].strip() if at else ""
    is_term = at == len(lines) - 1 and text.startswith(f"\n{_DEFINITION}", max(end, 0))
    return lines[at] if is_term else ""


def _sections(text: str) -> list[TextSection]:
    found = list(_levelled(text))
    titled = bool(found) and all(level > found[0][1] for _, level in found[1:])
    sections: list[TextSection] = []
    # The level and the place in `sections` of each one that has not ended.
    open_ones: list[tuple[int, int]] = []
    for heading, level in found:
        while open_ones and (open_ones[-1][0] >= level or len(open_ones) == _DEEPEST):
            ended = open_ones.pop()[1]
            sections[ended] = sections[ended]._replace(end=heading.start)
        above = sections[open_ones[-1][1]].path if open_ones else ""
        path = f"{above}{UNDER}{heading.text}" if above else heading.text
        if titled and not sections:
            path = ""
        sections.append(TextSection(heading.start, len(text), heading.text, len(open_ones), path))
        open_ones.append((level, len(sections) - 1))
    return sections


def _levelled(text: str) -> Iterator[tuple[Heading, int]]:
    """Each heading outside fenced code. A style of underline ranks by where it first appears."""
    fences = [fence.start() for fence in _FENCE.finditer(text)]
    # A fence that is never closed hides nothing.
    fences = fences[: len(fences) // 2 * 2]
    styles: dict[tuple[str, int], int] = {}
    for heading in body_headings(text):
        if bisect_right(fences, heading.start) % 2 or not heading.text:
            continue
        lines = text[heading.start : heading.end].split("\n")
        if len(lines) == 1:
            yield heading, len(lines[0]) - len(lines[0].lstrip("#"))
        else:
            yield heading, styles.setdefault((lines[-1][0], len(lines)), len(styles) + 1)
