"""Answers a question from a series' memory by keyword search, with no model."""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime
from string import punctuation

from oncourse.handoff.claims.negation import denies
from oncourse.handoff.claims.statement import split
from oncourse.ledger.store import Store
from oncourse.memory import entries
from oncourse.memory.membership import SeriesHistory
from oncourse.memory.recall import MOST_WORDS, hits, matching
from oncourse.records.memory import Memory, StoredMemory
from oncourse.records.record import Record
from oncourse.report.citations import place
from oncourse.text.bounded import line, paragraphs
from oncourse.text.markdown import inline
from oncourse.text.words import words

_SHOWN, _NEAREST = 10, 5
_READ = 200
_WHEN = re.compile(r"(?i)\b(?:when|first|earliest|how long|(?:what|which) (?:day|date))\b")
_GONE = re.compile(
    r"(?i)\b(?:disappear\w*|vanish\w*|gone|go away|went away|removed|deleted|dropped out)\b"
)
_CHANGED = re.compile(r"(?i)\b(?:change[ds]?|updated|revised|superseded|replaced)\b")
_LAST = re.compile(r"(?i)\blast (?=seen?|saw|mention|appear|report|found|find|change)|\blatest\b")
# Words that phrase the question, and that a matching finding need not contain.
_ASKING = frozenset(
    words(
        """
        first earliest time day date appear show shown turn come came see saw seen mention mentioned
        report reported find found learn learnt hear heard know known notice record recorded reach
        hit get got become became add added arrive emerge tell say said series run memory source
        news current currently now today
        """
    )
)
# A question whose other words are all in this set has no subject.
_VAGUE = frozenset(words("new happen anything last latest recently lately yesterday week month"))
_NO_SUBJECT = (
    "Name what the question is about, as in “when did ceria first appear?”. Each run's report "
    "leads with what changed, and `oncourse memory SERIES --all` lists every entry with its dates."
)


class Answer(Record):
    """What `Series.ask` found.

    Attributes:
        text: The answer, in Markdown.
        exact: Whether the entries have every word of the question, or are only the nearest.
        first_seen: If it is exact, when the oldest was first seen.
        entries: Each `Memory` that it cites, oldest first.
    """

    text: str
    exact: bool
    first_seen: datetime | None
    entries: list[Memory]


def answer(store: Store, past: SeriesHistory, question: str, now: datetime) -> Answer:
    """The entries that have every word of the question, under a line that gives the date."""
    said = words(_LAST.sub(" ", question))
    plain = [word for word in dict.fromkeys(said) if word not in _ASKING] or said
    events = set(words(" ".join([*_GONE.findall(question), *_CHANGED.findall(question)])))
    # "When was the coating removed?" may match a finding's text, or ask when a finding was gone.
    if found := _having(store, past, plain, question, now):
        events = set()
    elif events:
        plain = [word for word in plain if word not in events]
        found = _having(store, past, plain, question, now)
    if found:
        lead, shown = _lead(question, found, bool(events))
        if len(found) > len(shown):
            lead = paragraphs(lead, f"More findings match; these are {len(shown)} of them.")
        return _answer(lead, shown, found[0].first_seen)
    if _ASKING.union(_VAGUE, events).issuperset(plain):
        return _answer(_NO_SUBJECT, [], None)
    near = hits(store, past, plain, now, _NEAREST, "+kind = 'finding'")
    if not near:
        return _answer("Memory has nothing on that.", [], None)
    lacking = set(plain) - near[0].words
    typed = (token.strip(punctuation) for token in question.split())
    missing = ", ".join(dict.fromkeys(each for each in typed if lacking.intersection(words(each))))
    why = f"The nearest lack “{inline(line(missing, 200))}”" if missing else "The nearest deny it"
    numbers = [hit.number for hit in near if hit.words == near[0].words]
    shown = sorted(entries.by_number(store, numbers), key=lambda entry: entry.first_seen)
    return _answer(f"No finding in memory says that. {why}:", shown, None)


def _having(
    store: Store, past: SeriesHistory, asked: list[str], question: str, now: datetime
) -> list[StoredMemory]:
    """The oldest and the newest findings that have all these words, oldest first."""
    if not (asked := asked[:MOST_WORDS]):
        return []
    numbers = {n for order in ("ASC", "DESC") for n in matching(store, past, asked, _READ, order)}
    found = [
        entry
        for entry in entries.by_number(store, sorted(numbers))
        if (entry.kind, entry.series) == ("finding", past.series)
        and not (entry.expires and entry.expires <= now)
        and _agrees(entry, set(asked), question)
    ]
    return sorted(found, key=lambda entry: entry.first_seen)


def _agrees(entry: StoredMemory, asked: set[str], question: str) -> bool:
    """Whether the entry and the question agree in negation.

    "It did not pass" has the words of "when did it first pass?", but does not answer it.
    """
    denied = (
        match
        for sentence in split(entry.text)
        for match in re.finditer(r"(\S+) (?=((?:\S+ ?){1,2}))", sentence)
        if denies(match[1])
    )
    return any(asked.intersection(words(match[2])) for match in denied) == denies(question)


def _lead(
    question: str, found: list[StoredMemory], of_event: bool
) -> tuple[str, list[StoredMemory]]:
    """The answer's first line, and the entries to show under it."""
    if of_event:
        status, verb = ("gone", "gone") if _GONE.search(question) else ("superseded", "changed")
        # A finding that was replaced is no longer there either.
        ended = [each for each in found if each.status == status]
        ended = ended or [each for each in found if each.ended and status == "gone"]
        if not (days := sorted({f"{each.ended:%Y-%m-%d}" for each in ended})):
            return f"No run has found it {verb}.", found[-_SHOWN:]
        shown = found if len(found) <= _SHOWN else ended[-_SHOWN:]
        return f"Found {verb} on {', '.join(f'**{day}**' for day in days[-_SHOWN:])}.", shown
    if _WHEN.search(question) and _LAST.search(question):
        recent = sorted(found, key=lambda entry: entry.last_seen)[-_SHOWN:]
        shown = sorted(recent, key=lambda entry: entry.first_seen)
        return f"Last seen on **{recent[-1].last_seen:%Y-%m-%d}**.", shown
    if _WHEN.search(question):
        first = found[0]
        lead = f"First seen on **{first.first_seen:%Y-%m-%d}**, by run {inline(first.run)}."
        return lead, found[:_SHOWN]
    current = [each for each in found if each.status == "current"]
    return "Memory has:" if current else "Memory has nothing current:", (current or found)[-_SHOWN:]


def _answer(lead: str, shown: Sequence[StoredMemory], first_seen: datetime | None) -> Answer:
    return Answer(
        text=paragraphs(lead, "\n".join(text for entry in shown for text in _entry_lines(entry))),
        exact=first_seen is not None,
        first_seen=first_seen,
        entries=[entry.public() for entry in shown],
    )


def _entry_lines(entry: StoredMemory) -> Iterator[str]:
    yield f"- **{entry.first_seen:%Y-%m-%d}** {inline(line(entry.text, 600))} ({standing(entry)})"
    for quote in entry.evidence[:_NEAREST]:
        yield f"  - {inline(quote.uri)}{place(quote)}: “{inline(line(quote.text, 400))}”"


def standing(entry: Memory) -> str:
    """An entry's id and status, such as "m3; superseded by m7 on 2030-01-03"."""
    if not entry.ended:
        return f"{entry.id}; last seen {entry.last_seen:%Y-%m-%d}"
    by = f" by {entry.successor}" if entry.successor else ""
    return f"{entry.id}; {entry.status}{by} on {entry.ended:%Y-%m-%d}"
