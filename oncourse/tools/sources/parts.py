"""The parts of one document: its outline, and a section or a range of it by name."""

import re
from collections.abc import Callable, Iterator
from itertools import islice

from oncourse.records.artifact import Source
from oncourse.records.errors import ToolError
from oncourse.text.bounded import count, line
from oncourse.text.passages import split
from oncourse.text.sections import UNDER, Sections, TextSection
from oncourse.text.table_context import TableContext

MAX_HEADINGS = 500
_OPENING = 2_000
_RANGE = re.compile(r"(?i)\s*(line|page)s?\s+(\d{1,9})(?:\s*(?:-|–|to)\s*(\d{1,9}))?\s*")


def part_of(document: Source, start: int, end: int, section: str) -> Source:
    """Some of a document's text, with the line or page where that starts."""
    text = document.text
    return document.model_copy(
        update={
            "text": text[start:end].rstrip(),
            "line": document.line and document.line + text.count("\n", 0, start),
            "page": document.page and document.page + text.count("\f", 0, start),
            "section": section,
            "table_head": TableContext(text, document.uri).head_at(start),
        }
    )


def header_of(document: Source) -> list[Source]:
    """Its first passage, if it has header fields, so that a citation of one leads to the file."""
    opening = split(document.text[:_OPENING])[:1] if document.fields else []
    return [part_of(document, start, end, "") for start, end in opening]


def outline_of(document: Source) -> Iterator[str]:
    """Its title, then each heading with the size of its section."""
    text, sections = document.text, Sections(document.text, document.uri).all
    mark, unit = ("\f", "page") if document.page else ("\n", "line")
    extent = count(text.rstrip().count(mark) + 1, unit)
    yield line(f"{document.uri}: {document.title}", 400)
    yield f"{len(text):,} characters, {extent}, {count(len(sections), 'heading')}."
    if len(sections) > MAX_HEADINGS:
        yield f"Only the first {MAX_HEADINGS} headings are here."
    for each in sections[:MAX_HEADINGS]:
        yield f"{'-' * (each.depth + 1)} {each.heading} ({each.end - each.start:,})"


def section_of(document: Source, name: str) -> Source:
    """The section with this heading, with its subsections, or a range such as "lines 10-40"."""
    sections = Sections(document.text, document.uri)
    asked = _RANGE.fullmatch(name)
    if not asked and (found := _named(sections.all, name)):
        return part_of(document, found.start, found.end, found.path)
    if asked:
        start, end = _offsets(document, asked[1].lower(), int(asked[2]), int(asked[3] or asked[2]))
        return part_of(document, start, end, sections.at(start))
    headings = line("; ".join(each.heading for each in sections.all[:MAX_HEADINGS]), 1_500)
    advice = f"Its headings: {headings}" if headings else "It has no headings."
    example = "pages 2-3" if document.page else "lines 10-90"
    raise ToolError(
        f'{document.uri} has no section {line(name, 80)!r}. "{example}" names a range. {advice}'
    )


def _named(sections: list[TextSection], name: str) -> TextSection | None:
    """The first that has this path or heading, or failing that, these words in its heading."""
    wanted = _plain(name)
    tests: list[Callable[[TextSection], bool]] = [
        lambda each: _plain(each.path) == wanted,
        lambda each: _plain(each.heading) == wanted,
        lambda each: _plain(each.path).endswith(f"{UNDER}{wanted}"),
        lambda each: wanted in _plain(each.heading),
    ]
    return next((each for test in tests for each in sections if wanted and test(each)), None)


def _plain(name: str) -> str:
    return " ".join(re.sub(r"[`*#]", "", name).casefold().split()).strip("- ")


def _offsets(document: Source, unit: str, first: int, last: int) -> tuple[int, int]:
    text, mark = document.text, "\f" if unit == "page" else "\n"
    total = text.rstrip().count(mark) + 1
    if not 1 <= first <= min(last, total):
        raise ToolError(f"{document.uri} has {count(total, unit)}. Give a range within them.")

    def after(marks: int) -> int:
        found = next(islice(re.finditer(mark, text), marks - 1, None), None)
        return found.end() if found else len(text)

    return after(first - 1) if first > 1 else 0, after(last)
