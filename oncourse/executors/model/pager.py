"""Tool results as a model executor sees them: pages of numbered passages."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from oncourse.records.artifact import Quote, Source
from oncourse.text.bounded import clip, line, size
from oncourse.text.passages import best, split

_FRAME = 220
_MATCHES = 8


@dataclass(frozen=True, slots=True)
class _Passage:
    source: Source
    start: int
    end: int
    result: range

    @property
    def text(self) -> str:
        return self.source.text[self.start : self.end]


class PassagePager:
    """All that one attempt has been handed. A passage keeps its number for the whole attempt."""

    def __init__(self) -> None:
        self._passages: list[_Passage] = []
        self._results: dict[str, range] = {}
        # The passages that the current conversation holds.
        self.seen: set[int] = set()

    @property
    def has_more(self) -> bool:
        return len(self.seen) < len(self._passages)

    def add(self, name: str, sources: Sequence[Source], limit: int) -> str:
        """Number a result's passages, once for each `name`, and return its first page."""
        if name not in self._results:
            spans = [(source, *span) for source in sources for span in split(source.text)]
            first = len(self._passages) + 1
            self._results[name] = result = range(first, first + len(spans))
            self._passages += [_Passage(*span, result) for span in spans]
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
        """A passage as a quote. A number that was never given makes one that the gate refuses."""
        if not 1 <= number <= len(self._passages):
            return Quote(text="", uri=f"passage {number}")
        passage = self._passages[number - 1]
        return Quote(text=passage.text, uri=passage.source.uri)

    def _show(self, numbers: Iterable[int], limit: int) -> tuple[str, int]:
        lines: list[str] = []
        limit, last, uri = limit - _FRAME, 0, None
        for number in numbers:
            passage = self._passages[number - 1]
            text = f"[{number}] {passage.text.strip()}"
            if passage.source.uri != uri:
                uri, title = passage.source.uri, line(passage.source.title, 120)
                text = f"Source {json.dumps(uri, ensure_ascii=False)} {title}".strip() + f"\n{text}"
            # A source must not be able to close the tag that marks it as data.
            text = re.sub(r"(?i)<(?=\s*/?\s*(?:result|goal))", "&lt;", text)
            if lines and size(text) + 1 > limit:
                break
            lines.append(clip(text, limit))
            self.seen.add(number)
            limit, last = limit - size(text) - 1, number
        return "\n".join(lines), last
