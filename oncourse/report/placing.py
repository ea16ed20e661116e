"""Settling which places a statement leads a reader to, before the judge rules on those."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import groupby

from oncourse.records.artifact import Citation
from oncourse.records.draft import Mark, Sentence
from oncourse.report.narrowing import best_quotes, in_own_words, narrowed
from oncourse.report.parsing import CELL_RULE, MOST_MARKS
from oncourse.text.bounded import line
from oncourse.text.sections import entry_at

_ENTRY_BYTES = 40
# Quotes of one text with at most so many characters between them are one place.
_NEAR = 200


class Places:
    """Joins neighbouring quotes, and keeps three places for a sentence or a cell.

    Args:
        read: Gives a stored text.
    """

    def __init__(self, read: Callable[[str], str]) -> None:
        self._read = lru_cache(maxsize=16)(read)
        self._given: dict[Citation, list[Mark]] = {}

    def given(self, mark: Mark) -> list[Mark]:
        """The marks that the writer gave, of which this one was made."""
        return [mark] if mark.rests_on else self._given.get(mark.quote, [mark])

    def settle(self, sentence: Sentence, narrow: bool) -> Sentence:
        """With `narrow`, each quote is also cut to the sentences that matter."""
        said = sentence.plain
        narrow = narrow and in_own_words((mark.quote for mark in sentence.marks), said)
        parts: list[str | Mark] = []
        for _, group in groupby(sentence.parts, lambda part: part == CELL_RULE):
            cell = list(self._joined(list(group), said if narrow else ""))
            quotes = dict.fromkeys(part.quote for part in cell if isinstance(part, Mark))
            wanted = best_quotes(list(quotes), said, MOST_MARKS)
            for part in cell:
                if isinstance(part, str):
                    parts.append(part)
                elif part.quote in wanted:
                    wanted.remove(part.quote)
                    parts.append(part)
        return sentence.model_copy(update={"parts": parts})

    def _joined(self, parts: Sequence[str | Mark], narrow_to: str) -> Iterator[str | Mark]:
        """The quotes of a finding that is cited whole are code's choice, and stay as they are."""
        for are_quotes, run in groupby(parts, lambda p: isinstance(p, Mark) and not p.rests_on):
            if are_quotes:
                yield from self._places([p for p in run if isinstance(p, Mark)], narrow_to)
            else:
                yield from run

    def _places(self, marks: Sequence[Mark], narrow_to: str) -> Iterator[Mark]:
        texts = list(dict.fromkeys(mark.quote.stored for mark in marks))
        places: list[tuple[Citation, list[Mark]]] = []
        for mark in sorted(marks, key=lambda m: (texts.index(m.quote.stored), m.quote.start)):
            quote, given = narrowed(mark.quote, narrow_to), [mark]
            if places and _are_neighbours(places[-1][0], quote):
                before, earlier = places.pop()
                quote, given = self._spanning(before, quote), [*earlier, mark]
            places.append((quote, given))
        for quote, given in places:
            self._given[quote] = given
            first, *others = dict.fromkeys(name for mark in given for name in mark.findings)
            yield Mark(finding=first, quote=quote, joins=others, entry=self._entry(quote))

    def _entry(self, quote: Citation) -> str:
        """The one list item or term that holds all of it, or the numbers of its first and last."""
        text = "" if quote.call else self._read(quote.stored)
        first, last = (entry_at(text, offset) for offset in (quote.start, _end(quote) - 1))
        if first != last:
            return f"{first}–{last}" if first.isdigit() and last.isdigit() else ""
        # A term may go on with its type, or an option with its other spellings.
        return line(first.partition(" " if first.startswith("-") else " (")[0], _ENTRY_BYTES)

    def _spanning(self, *quotes: Citation) -> Citation:
        first, end = min(quotes, key=lambda quote: quote.start), max(map(_end, quotes))
        return first.model_copy(update={"text": self._read(first.stored)[first.start : end]})


def _are_neighbours(a: Citation, b: Citation) -> bool:
    apart = max(a.start, b.start) - min(_end(a), _end(b))
    return (a.stored, a.uri, a.call) == (b.stored, b.uri, b.call) and apart <= _NEAR


def _end(quote: Citation) -> int:
    return quote.start + len(quote.text)
