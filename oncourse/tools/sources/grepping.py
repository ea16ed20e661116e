"""Every match of a pattern: how many there are in which documents, and the text around some."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice

from oncourse.records.artifact import Source
from oncourse.records.errors import ToolError
from oncourse.text.bounded import count, line
from oncourse.text.passages import Span
from oncourse.text.sections import Sections
from oncourse.tools.sources.parts import part_of
from oncourse.tools.sources.sql_tables import SqlTables

MAX_PATTERN = 1_000
MAX_SHOWN = 24
MAX_NAMED = 300
_AROUND = 160
_LONGEST = 680
_PIECE = re.compile(r"(?P<space>\\? (?![ *+?{]))|\\.|\[\^?\]?(?:\\.|[^\]\\])*\]", re.DOTALL)
_BREAK = re.compile(r"\n[ \t]*\n|\f")


def find_matches(
    tables: SqlTables, pattern: str, uris: Sequence[str], read: Callable[[str], Source]
) -> tuple[list[str], list[Source]]:
    """Lines that count the matches in these documents, and the text around some of them."""
    if not 0 < len(pattern) <= MAX_PATTERN:
        raise ToolError(f"A pattern takes 1 to {MAX_PATTERN:,} characters.")
    # Prose is wrapped anywhere, so a phrase must match across the end of a line.
    spaced = _PIECE.sub(lambda piece: r"\s+" if piece["space"] else piece[0], pattern)
    found = tables.run(pattern=spaced, uris=uris, most=MAX_SHOWN)["found"]
    counts = {uri: found[uri][0] for uri in sorted(found, key=lambda uri: -found[uri][0])}
    chosen: dict[str, list[Span]] = {}
    for uri, span in islice(_in_turn({uri: found[uri][1] for uri in counts}), MAX_SHOWN):
        chosen.setdefault(uri, []).append(span)
    parts = [part for uri, spans in chosen.items() for part in _around(read(uri), spans)]
    return list(_counted(counts, len(uris), sum(map(len, chosen.values())))), parts


def _in_turn(spans: Mapping[str, Sequence[Span]]) -> Iterator[tuple[str, Span]]:
    """Each document's first match, then each one's second, so that no one takes all the room."""
    for turn in range(MAX_SHOWN):
        yield from ((uri, own[turn]) for uri, own in spans.items() if turn < len(own))


def _counted(counts: Mapping[str, int], searched: int, shown: int) -> Iterator[str]:
    total = sum(counts.values())
    yield (
        f"{total:,} {'match' if total == 1 else 'matches'} in "
        f"{count(len(counts), 'document')}, of {searched:,} searched."
    )
    if shown < total:
        yield f"The text of only {shown} is given. Narrow the pattern or the glob for the others."
    if len(counts) > MAX_NAMED:
        yield f"Only the {MAX_NAMED} documents with the most matches are named."
    for uri, matches in islice(counts.items(), MAX_NAMED):
        yield f"{line(uri, 300)} ({matches:,})"


def _around(document: Source, spans: Sequence[Span]) -> Iterator[Source]:
    windows: list[Span] = []
    for span in spans:
        start, end = _window(document.text, *span)
        if windows and start <= windows[-1][1] and end - windows[-1][0] <= _LONGEST:
            start = windows.pop()[0]
        windows.append((start, end))
    sections = Sections(document.text, document.uri)
    return (part_of(document, start, end, sections.at(start)) for start, end in windows)


def _window(text: str, start: int, end: int) -> Span:
    """A match with some of its paragraph on each side, in whole lines or else whole words."""
    end = min(end, start + _LONGEST - 2 * _AROUND)
    before = _BREAK.split(text[max(start - _AROUND, 0) : start])[-1]
    after = _BREAK.split(text[end : end + _AROUND])[0]
    if len(before) == _AROUND:
        before = before.split("\n" if "\n" in before else " ", 1)[-1]
    if len(after) == _AROUND:
        after = after.rsplit("\n" if "\n" in after else " ", 1)[0]
    return start - len(before.lstrip()), end + len(after.rstrip())
