"""Tool results as a model executor sees them: pages of numbered passages."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from oncourse.records.artifact import RESULT, Quote, Source
from oncourse.text.bounded import clip, line, size
from oncourse.text.caveats import caveats
from oncourse.text.header import header_line
from oncourse.text.passages import best, split
from oncourse.text.sections import Sections
from oncourse.text.table_context import TableContext

_FRAME = 220
_MATCHES = 8
_HEADER_BYTES = 220


@dataclass(frozen=True, slots=True)
class _Passage:
    """A numbered passage. `position` is, for example, "line 12", if its source gives one."""

    source: Source
    start: int
    end: int
    position: str
    section: str
    tables: TableContext
    result: range

    @property
    def text(self) -> str:
        return self.source.text[self.start : self.end]


class PassagePager:
    """All passages that one attempt has received. Each keeps its number for the whole attempt.

    If `detailed`, it shows header fields and places too, and a pointer in place of a repeat.
    """

    def __init__(self, detailed: bool = False) -> None:
        self._detailed = detailed
        self._passages: list[_Passage] = []
        self._results: dict[str, range] = {}
        # The passages that the current conversation holds, in full or as pointers.
        self.seen: set[int] = set()
        # The passages that the current conversation holds in full, by uri.
        self._whole: dict[str, list[int]] = {}

    @property
    def has_more(self) -> bool:
        return len(self.seen) < len(self._passages)

    def forget(self) -> None:
        """Forget what was shown, since a fresh conversation has no earlier passage to point to."""
        self.seen.clear()
        self._whole.clear()

    def add(self, name: str, sources: Sequence[Source], limit: int) -> str:
        """Number a result's passages, once for each `name`, and return its first page."""
        if name not in self._results:
            cuts = [cut for source in sources for cut in _cuts(source)]
            first = len(self._passages) + 1
            self._results[name] = result = range(first, first + len(cuts))
            self._passages += [_Passage(*cut, result) for cut in cuts]
        result = self._results[name]
        return self.page(result.start, "", limit) if result else "<result>Nothing.</result>"

    def page(self, start: int, find: str, limit: int) -> str:
        """The passages of one result from `start` on, or those of it that best match `find`."""
        if not 1 <= start <= len(self._passages):
            raise ValueError(f"there is no passage {start}")
        result = self._passages[start - 1].result
        if find.strip():
            texts = [self._passages[number - 1].text for number in result]
            matches = [result[i] for i in best(find, texts, _MATCHES)]
            above = ", ".join(str(number) for number in matches if number in self.seen)
            body, _ = self._show([n for n in matches if n not in self.seen], limit)
            body = body or f"No {'other ' if above else ''}passage of it matches."
            page = f"<result>\n{body}\n</result>"
            return f"{page}\nThese match, and are shown above: {above}." if above else page
        body, last = self._show(range(start, result.stop), limit)
        page = f"<result>\n{body}\n</result>"
        if last == result[-1]:
            return page
        return (
            f"{page}\nIt goes on to passage {result[-1]}. Call `page` with start={last + 1} to "
            "read on, or with `find` as well to search all of it."
        )

    def quote(self, number: int) -> Quote:
        """A passage as a quote. An unknown number gives a quote that the gate refuses."""
        if not 1 <= number <= len(self._passages):
            return Quote(text="", uri=f"passage {number}")
        passage = self._passages[number - 1]
        return Quote(text=passage.text, uri=passage.source.uri)

    def _show(self, numbers: Iterable[int], limit: int) -> tuple[str, int]:
        lines: list[str] = []
        limit, last, room = limit - _FRAME, 0, limit // 5
        for number in numbers:
            passage = self._passages[number - 1]
            above = self._label(number, last) + self._table_lines(number, last, room)
            whole = as_data(f"{above}[{number}] {passage.text.strip()}")
            # A pointer counts at its passage's full size, so earlier pages never move a break.
            if lines and size(whole) + 1 > limit:
                break
            if self._detailed and (earlier := self._earlier(passage)):
                same = self._passages[earlier - 1].text == passage.text
                pointer = f"{'same as' if same else 'part of'} [{earlier}]"
                label = "" if self._same_uri(number, last) else as_data(_named(passage)) + "\n"
                pointer = "shown above" if earlier == number else pointer
                lines.append(f"{label}[{number}] ({pointer})")
            else:
                lines.append(clip(whole, limit))
                self._whole.setdefault(passage.source.uri, []).append(number)
            self.seen.add(number)
            limit, last = limit - size(whole) - 1, number
        return "\n".join(lines), last

    def _earlier(self, passage: _Passage) -> int | None:
        """The number under which the conversation already has these words of this source."""
        uri, text = passage.source.uri, passage.text
        for number in self._whole.get(uri, ()):
            other = self._passages[number - 1]
            # Under another heading, or from another call, the same words may mean something else.
            alike = other.section == passage.section and not uri.startswith(RESULT)
            # A document that repeats itself is shown as it is.
            read_again = other.source is not passage.source and text in other.text
            if other is passage or (alike and read_again):
                return number
        return None

    def _same_uri(self, number: int, last: int) -> bool:
        uris = (self._passages[n - 1].source.uri for n in (number, last))
        return bool(last) and len(set(uris)) == 1

    def _reads_on(self, number: int, last: int) -> bool:
        source = self._passages[number - 1].source
        return last == number - 1 and last > 0 and self._passages[last - 1].source is source

    def _table_lines(self, number: int, last: int, limit: int) -> str:
        """The header row of the table that a passage starts in, unless it follows `last`."""
        passage = self._passages[number - 1]
        if self._reads_on(number, last) or not (place := passage.tables.at(passage.start)):
            return ""
        lines = [place.header_line(limit), place.row_line(limit // 2)]
        return "".join(f"{each}\n" for each in lines if each)

    def _label(self, number: int, last: int) -> str:
        """The label above a passage, unless the passage directly follows `last`."""
        passage = self._passages[number - 1]
        source, known = passage.source, passage.source.uri in self._whole
        if not self._detailed:
            label = f"{_named(passage)} {line(source.title, 120)}".strip()
            return "" if self._same_uri(number, last) else f"{label}\n"
        if self._reads_on(number, last) or (self._same_uri(number, last) and not _place(passage)):
            return ""
        title = "" if known else line(source.title, 120)
        place = _place(passage) and f"({_place(passage)})"
        label = " ".join(filter(None, [_named(passage), title, place])) + "\n"
        header = "" if known or _is_header(passage) else header_line(source.fields, _HEADER_BYTES)
        return f"{label}Header: {header}\n" if header else label


def as_data(text: str) -> str:
    """Escape a source's text, so that it cannot close the tag that marks it as data."""
    return re.sub(r"(?i)<(?=\s*/?\s*(?:result|goal))", "&lt;", text)


def _named(passage: _Passage) -> str:
    source = passage.source
    notes = "; ".join(caveats(source.unread, source.ocr_pages, source.encoding))
    name = f"Source {json.dumps(source.uri, ensure_ascii=False)}"
    return f"{name} [{notes}]" if notes else name


def _place(passage: _Passage) -> str:
    parts = [passage.position, passage.section and f"in {line(passage.section, 200)}"]
    return ", ".join(filter(None, parts))


def _is_header(passage: _Passage) -> bool:
    opens = passage.source.line == 1 and passage.start == 0
    return opens and all(name in passage.text for name in passage.source.fields)


def _cuts(source: Source) -> Iterator[tuple[Source, int, int, str, str, TableContext]]:
    tables = TableContext(source.text, source.uri, source.table_head, source.line)
    sections = Sections(source.text, source.uri, source.section)
    unit, mark, at = ("page", "\f", source.page) if source.page else ("line", "\n", source.line)
    counted = 0
    for start, end in split(source.text):
        at = at and at + source.text.count(mark, counted, start)
        counted = start
        yield source, start, end, f"{unit} {at}" if at else "", sections.at(end - 1), tables
