"""Finds the sentences that support a finding, and checks whether its sources still have them."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

from oncourse.journal.outputs import load
from oncourse.ledger.ledger import Ledger
from oncourse.memory.source_snapshots import Difference
from oncourse.memory.wording import bare, flat, has, units
from oncourse.records.artifact import Citation
from oncourse.records.events import ToolCalled
from oncourse.records.memory import StoredMemory, Support
from oncourse.records.record import canonical, digest
from oncourse.text.words import words

_CONTEXT = 1_000
_MISSING = "builtins:FileNotFoundError"


class SourceTexts:
    """The current text of a series' sources, from the folders and from the run's tool results."""

    def __init__(self, ledger: Ledger, files: Difference) -> None:
        self.files, self._ledger = files, ledger
        # For each text that the run read, the call that gave it.
        self._calls: dict[tuple[str, str], str] = {}
        # Whole documents, by source and call. A search's results show only a part of one.
        self._whole: dict[tuple[str, str], str] = {}
        self._missing: set[str] = set()
        self._stored = lru_cache(maxsize=16)(ledger.text)
        self._now = lru_cache(maxsize=256)(self._text_now)
        self._earlier = lru_cache(maxsize=16)(lambda link: [*map(flat, files.as_read_before(link))])
        self._then = lru_cache(maxsize=16)(lambda link: flat(files.before(link) or ""))

    def read_calls(self) -> None:
        """Index everything that the run's tools returned."""
        for event in self._ledger.store.events(self._ledger.run_id, kinds=["tool_call"]):
            assert isinstance(event, ToolCalled)
            call = digest(canonical([event.tool, event.input]))[:12]
            if event.error_type == _MISSING:
                self._missing.add(call)
            value, readings = load(self._ledger, event)
            for each in readings:
                name = "" if each.source.fetched else call
                self._calls[each.source.uri, each.stored] = name
                if each.source.fetched or each.plain or not isinstance(value, list | tuple | dict):
                    self._whole[_source(each.source.uri, name), name] = each.stored

    def was_read(self, quote: Citation) -> bool:
        return (quote.uri, quote.stored) in self._calls

    def support(self, said: str, quotes: Sequence[Citation]) -> list[Support]:
        """The fewest sentences of the quotes that have the words of a claim.

        An edit elsewhere in a quoted passage then does not mark the finding as gone.
        """
        options = {each: set(words(each.text)) for quote in quotes for each in self._under(quote)}
        spoken = flat(said)
        chosen = {each for each in options if options[each] and has(spoken, each.text)}
        left = set(words(said)).difference(*(options[each] for each in chosen))
        while left and options:
            best = max(options, key=lambda each: (len(options[each] & left), -len(each.text)))
            # One shared word is weak support, unless it is a figure or the only match.
            gained = options[best] & left
            if not gained or (chosen and len(gained) == 1 and not min(gained)[0].isdigit()):
                break
            chosen.add(best)
            left -= gained
        return [each for each in options if each in chosen or not chosen]

    def _under(self, quote: Citation) -> Iterator[Support]:
        first = max(quote.start - _CONTEXT, 0)
        start, end = quote.start - first, quote.start - first + len(quote.text)
        text = self._stored(quote.stored)[first : first + end + _CONTEXT]
        call = self._calls.get((quote.uri, quote.stored), "")
        # A user's tool may extract different text from a source file than the index does.
        if quote.link in self.files.new.files and (
            not call or flat(quote.text) in (self._now(quote.link, "") or "")
        ):
            source, call = quote.link, ""
        else:
            source = _source(quote.uri, call)
        for a, b in units(text):
            if a < end and start < b and (said := bare(text[a:b])):
                yield Support(source=source, call=call, text=said)

    def lost(self, entry: StoredMemory) -> list[Support] | None:
        """The entry's supporting sentences that its sources no longer have, or None if unknown."""
        texts = [(each, self._now(each.source, each.call)) for each in entry.grounds]
        lost = [each for each, text in texts if text is not None and not has(text, each.text)]
        lost = [each for each in lost if not self._was_read_so(each)]
        return lost or (None if any(text is None for _, text in texts) else [])

    def _was_read_so(self, ground: Support) -> bool:
        """Whether an earlier reader found this sentence in a file that has not changed since."""
        return any(has(text, ground.text) for text in self._earlier(ground.source))

    def still_has(self, quote: Citation) -> bool:
        """False only if the folders show that a quote is no longer in its file."""
        text = self._now(quote.link, "")
        return text is None or flat(quote.text) in text

    def had(self, ground: Support) -> bool:
        """Whether a file had this sentence at the last run."""
        return has(self._then(ground.source), ground.text)

    def _text_now(self, source: str, call: str) -> str | None:
        if stored := self._whole.get((source, call)):
            return flat(self._stored(stored))
        if call:
            return "" if call in self._missing else None
        text = self.files.after(source)
        return text and flat(text)


def _source(uri: str, call: str) -> str:
    # All of a tool's plain results have one uri, so only the call tells them apart.
    return f"{uri} {call}" if uri.startswith("tool:") else uri
