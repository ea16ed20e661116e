"""Stores memory entries in the home's database, with an index of their words.

Ids only grow, and an entry names the consolidation that ended it, so memory can be read as it was.
"""

from collections.abc import Iterator, Sequence
from datetime import datetime
from posixpath import splitext
from typing import Any

from oncourse.ledger.store import Store
from oncourse.memory.membership import SeriesHistory
from oncourse.records.memory import StoredMemory
from oncourse.records.record import digest
from oncourse.system.secrets import scrub, scrub_json
from oncourse.text.words import words

_PAGE = 2_000
UNEXPIRED = "(expires IS NULL OR expires > ?)"
CURRENT = "(ended IS NULL OR ended > ?)"


def term(series: str, word: str) -> str:
    """A word's index term. It is prefixed by series, so that one series does not slow another."""
    return f"{digest(series)[:8]}{word}"


def words_of(entry: StoredMemory) -> list[str]:
    """The words to index: the entry's text, its supporting sentences and its sources' names."""
    names = (f"{quote.title} {splitext(quote.uri)[0]}" for quote in entry.evidence)
    grounds = (ground.text for ground in entry.grounds if not entry.concludes)
    texts = [entry.text, entry.item or "", *grounds, *dict.fromkeys(names)]
    return list(dict.fromkeys(words(scrub("\n".join(texts)))))


def add(store: Store, entry: StoredMemory) -> str:
    """Store and index a new entry, and return its id."""
    said = " ".join(words_of(entry))
    ((number,),) = store.rows(
        "INSERT INTO memories (series, key, kind, expires, words, body) "
        "VALUES (?, ?, ?, ?, ?, ?) RETURNING id",
        *(entry.series, entry.key, entry.kind, _expiry(entry), said, _body(entry)),
    )
    store.db.add_words(number, _terms(entry.series, said))
    return f"m{number}"


def update(store: Store, entry: StoredMemory, consolidation: int) -> None:
    """Store an entry's new dates, evidence or status. What it says never changes."""
    store.rows(
        "UPDATE memories SET key = ?, expires = ?, body = ?, ended = coalesce(ended, ?) "
        "WHERE id = ?",
        entry.key,
        _expiry(entry),
        _body(entry),
        None if entry.status == "current" else consolidation,
        number_of(entry.id),
    )


def delete(store: Store, where: str, *values: Any) -> int:
    """Delete the entries that match an SQL condition, and return how many there were."""
    with store.transaction():
        query = f"DELETE FROM memories WHERE {where} RETURNING id, series, words"
        for number, series, said in sorted(rows := store.rows(query, *values)):
            store.db.drop_words(number, _terms(series, said))
        return len(rows)


def select(store: Store, where: str, *values: Any) -> Iterator[StoredMemory]:
    """The entries that match an SQL condition, oldest first, read a page at a time."""
    query = f"SELECT id, body FROM memories WHERE id > ? AND {where} ORDER BY id LIMIT {_PAGE}"
    last = 0
    while rows := store.rows(query, last, *values):
        last = rows[-1][0]
        for number, body in rows:
            yield StoredMemory.model_validate_json(body).model_copy(update={"id": f"m{number}"})


def by_number(store: Store, numbers: Sequence[int]) -> list[StoredMemory]:
    """The entries with these numbers that still exist, in the order given."""
    where = "id IN (SELECT value FROM json_each(?))"
    found = {entry.id: entry for entry in select(store, where, str(list(numbers)))}
    return [found[name] for number in numbers if (name := f"m{number}") in found]


def findings_in(
    store: Store, past: SeriesHistory, now: datetime, current: bool
) -> Iterator[StoredMemory]:
    """The findings that were `current` as of the consolidation `past`, or those that were not."""
    where = f"series = ? AND kind = 'finding' AND id <= ? AND {UNEXPIRED} AND {CURRENT} = ?"
    return select(store, where, past.series, past.last_entry, now.timestamp(), past.number, current)


def number_of(name: str) -> int:
    return int(name.removeprefix("m"))


def _terms(series: str, said: str) -> list[str]:
    prefix = term(series, "")
    return [prefix + word for word in said.split()]


def _expiry(entry: StoredMemory) -> float | None:
    return entry.expires.timestamp() if entry.expires else None


def _body(entry: StoredMemory) -> str:
    return scrub_json(entry.model_dump_json(exclude={"id"}, exclude_defaults=True))
