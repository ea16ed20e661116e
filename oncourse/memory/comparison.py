"""Compares a run's findings with its series' memory: which are the same, new, changed or gone.

A finding is gone only if its source no longer supports it, not because a run did not find it again.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from oncourse.ledger.ledger import Ledger
from oncourse.memory import likeness
from oncourse.memory.entries import findings_in
from oncourse.memory.membership import SeriesHistory
from oncourse.memory.support import SourceTexts
from oncourse.memory.wording import flat, has
from oncourse.records.memory import Review, Sighting, StoredMemory, Support
from oncourse.text.words import words

# Maps a renamed file's old link to its new link and uri.
Moves = Mapping[str, tuple[str, str]]
# Limits: new findings compared with a lost sentence, and findings looked up for each word.
_RIVALS, _COMMON = 20, 200


class Known:
    """Entries, indexed to find the one that a finding repeats."""

    def __init__(self, entries: Iterable[StoredMemory]) -> None:
        self.entries = list(entries)
        self._by_key = {entry.key: entry for entry in self.entries}
        self._by_sentence = _grouped(self.entries, lambda e: map(_place, e.grounds))

    def same_as(
        self, new: StoredMemory, stands: Callable[[StoredMemory], bool] = bool
    ) -> StoredMemory | None:
        """The duplicate of `new`, or else the nearest paraphrase that still `stands`."""
        if new.key in self._by_key:
            return self._by_key[new.key]
        near = self._by_sentence.get(_place(new.grounds[0]), []) if new.grounds else []
        scores = [(likeness.restates(new, old), old) for old in near]
        fitting = [(score, old) for score, old in scores if score and stands(old)]
        return max(fitting, key=lambda pair: pair[0])[1] if fitting else None


def compare(
    ledger: Ledger, past: SeriesHistory, found: Sequence[Sighting], sources: SourceTexts
) -> Review:
    """The review of a run's findings, without its lessons."""
    store, now, files = ledger.store, ledger.clock.now(), sources.files
    moves = {link: (to, files.new.files[to]["uri"]) for link, to in files.moved.items()}
    known = Known(moved(entry, moves) for entry in findings_in(store, past, now, current=True))
    # By source, so that each text is unpacked once.
    lost = {entry.id: sources.lost(entry) for entry in sorted(known.entries, key=_sources)}
    ended = (moved(entry, moves) for entry in findings_in(store, past, now, current=False))
    superseded = Known(entry for entry in ended if entry.status == "superseded")
    by_source = _grouped(known.entries, _sources)
    next_of = {entry.id: entry.successor for entry in superseded.entries}

    def is_still_superseded(old: StoredMemory) -> bool:
        """Whether the last entry in its chain of successors is still supported."""
        name, met = old.successor, {old.id}
        while name in next_of and name not in met:
            met.add(name)
            name = next_of[name]
        return name in lost and not lost[name]

    def was_there(ground: Support) -> bool:
        if ground.source in files.new.files:
            return sources.had(ground)
        read = {q.stored for entry in by_source.get(ground.source, []) for q in entry.evidence}
        return any(has(flat(ledger.text(stored)), ground.text) for stored in read)

    sightings: dict[str, Sighting] = {}
    for each in found:
        if same := known.same_as(each.entry, lambda old: not lost[old.id]):
            each = each.model_copy(update={"same": same.id, "fresh": False})
        elif not each.checked or all(map(was_there, each.entry.grounds)):
            # An old bulletin that is still in the folder must not undo a newer one.
            same = superseded.same_as(each.entry)
            name = same.id if same and is_still_superseded(same) else None
            each = each.model_copy(update={"same": name, "fresh": False})
        if each.checked or each.entry.key not in sightings:
            sightings[each.entry.key] = each
    seen = {each.same for each in sightings.values() if each.checked}
    unseen = [entry for entry in known.entries if entry.id not in seen]
    successors = _Successors([each for each in sightings.values() if not each.same])
    replaced: dict[str, list[StoredMemory]] = defaultdict(list)
    left: list[StoredMemory] = []
    for old in unseen:
        new = next(successors.of(old, lost[old.id] or []), None)
        (replaced[new.key] if new else left).append(old)
    unchecked = sum(lost[old.id] is None for old in left)
    gone = [old for old in left if lost[old.id]]
    return Review(
        series=past.series,
        since=past.at,
        sightings=[s.model_copy(update={"replaces": replaced[k]}) for k, s in sightings.items()],
        gone=gone,
        standing=len(known.entries) - len(unseen) + len(left) - len(gone) - unchecked,
        unchecked=unchecked,
        sources=files.summary(),
        moved=moves,
    )


class _Successors:
    """The run's new findings, indexed to find the one that supersedes a memory entry."""

    def __init__(self, new: Sequence[Sighting]) -> None:
        fresh = [each.entry for each in new if each.fresh]
        self._fresh = {entry.key for entry in fresh}
        self._by_key = {each.entry.key: each.entry for each in new}
        self._by_word = _grouped(self._by_key.values(), _words)
        self._by_row = _grouped(fresh, _row)
        self._by_pattern = _grouped(fresh, likeness.patterns)
        self._conclusions = [entry for entry in fresh if entry.concludes]

    def of(self, old: StoredMemory, lost: Sequence[Support]) -> Iterator[StoredMemory]:
        """The new findings that could supersede `old`, likeliest first."""
        for row in _row(old):
            yield from (new for new in self._by_row.get(row, []) if likeness.refills(new, old))
        if old.concludes:
            yield from (new for new in self._conclusions if likeness.reconcludes(new, old))
        having = (self._by_word.get(word, [])[:_COMMON] for word in (_words(old) if lost else ()))
        near = Counter(new.key for each in having for new in each).most_common(_RIVALS)
        texts, ours = [each.text for each in lost], set(old.grounds)
        scores = [
            (likeness.edits(new, old, texts), new)
            for new in (self._by_key[key] for key, _ in near)
            if new.concludes == old.concludes
            and (new.key in self._fresh or ours.intersection(new.grounds))
        ]
        yield from (new for score, new in sorted(scores, key=lambda pair: -pair[0]) if score)
        for pattern in sorted(likeness.patterns(old)) if self._by_pattern else ():
            yield from self._by_pattern.get(pattern, [])


def moved(entry: StoredMemory, moves: Moves) -> StoredMemory:
    """An entry with the new names of its renamed files."""
    if not any(quote.link in moves for quote in entry.evidence):
        return entry
    evidence, item = [], entry.item
    for quote in entry.evidence:
        link, uri = moves.get(quote.link, (quote.link, quote.uri))
        item = uri if item == quote.uri else item
        evidence.append(quote.model_copy(update={"link": link, "uri": uri}))
    grounds = [
        each.model_copy(update={"source": moves[each.source][0]}) if each.source in moves else each
        for each in entry.grounds
    ]
    entry = entry.model_copy(update={"evidence": evidence, "grounds": grounds, "item": item})
    return entry.model_copy(update={"key": likeness.key_of(entry)})


def _place(ground: Support) -> str:
    return f"{ground.source}\n{ground.text}"


def _sources(entry: StoredMemory) -> list[str]:
    return [each.source for each in entry.grounds]


def _words(entry: StoredMemory) -> list[str]:
    found = (f"{each.source}\n{word}" for each in entry.grounds for word in words(each.text))
    return list(dict.fromkeys(found))


def _row(entry: StoredMemory) -> list[str]:
    return [entry.item] if entry.fields and entry.item else []


def _grouped(
    entries: Iterable[StoredMemory], names: Callable[[StoredMemory], Iterable[str]]
) -> dict[str, list[StoredMemory]]:
    groups: dict[str, list[StoredMemory]] = {}
    for entry in entries:
        for name in dict.fromkeys(names(entry)):
            groups.setdefault(name, []).append(entry)
    return groups
