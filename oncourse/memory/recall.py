"""Searches memory for the entries relevant to a text, reading a bounded number of them."""

from collections import Counter
from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple

from oncourse.ledger.store import Store
from oncourse.memory.entries import CURRENT, UNEXPIRED, by_number, term
from oncourse.memory.membership import SeriesHistory
from oncourse.records.memory import StoredMemory
from oncourse.text.scorer import Scorer
from oncourse.text.words import words

MOST_WORDS = 40
# Entries read from the index for one word, and for all the words of a query.
_EACH, _ALL = 2_000, 12_000
# Batch size and most batches. Candidates are scored until enough of them are current.
_BATCH, _BATCHES = 150, 8
_USUAL_LENGTH = 25
_LESSONS = 200


class Hit(NamedTuple):
    """An entry's number, and the words of the query that it has."""

    score: float
    number: int
    words: frozenset[str]


def recall(
    store: Store, past: SeriesHistory, query: str, now: datetime, limit: int
) -> list[StoredMemory]:
    """The findings current in `past` that are most relevant to `query`, best first."""
    test = f"+kind = 'finding' AND {CURRENT}"
    found = hits(store, past, words(query), now, limit, test, past.number)
    return by_number(store, [hit.number for hit in found])


def lessons(
    store: Store, past: SeriesHistory, query: str, now: datetime, limit: int
) -> list[StoredMemory]:
    """The lessons most relevant to `query`. With no word in common, the latest come first."""
    rows = store.rows(
        "SELECT id, words FROM memories WHERE series = ? AND kind = 'lesson' AND id <= ? "
        f"AND {CURRENT} AND {UNEXPIRED} ORDER BY id DESC LIMIT {_LESSONS}",
        *(past.series, past.last_entry, past.number, now.timestamp()),
    )
    wanted = set(words(query))
    rows.sort(key=lambda row: -len(wanted.intersection(row[1].split())))
    return by_number(store, [number for number, _ in rows[:limit]])


def hits(
    store: Store,
    past: SeriesHistory,
    asked: Iterable[str],
    now: datetime,
    limit: int,
    where: str = "TRUE",
    *values: object,
) -> list[Hit]:
    """The best matches among the entries that meet an SQL condition. Ties go to the newest."""
    scorer, candidates = _candidates(store, past, list(dict.fromkeys(asked))[:MOST_WORDS])
    found: list[Hit] = []
    for first in range(0, min(len(candidates), max(_BATCH * _BATCHES, limit)), _BATCH):
        for number, said in store.rows(
            # The unary plus keeps SQLite from scanning the whole series by its index instead.
            "SELECT id, words FROM memories WHERE id IN (SELECT value FROM json_each(?)) "
            f"AND +series = ? AND {UNEXPIRED} AND {where}",
            *(str(candidates[first : first + _BATCH]), past.series, now.timestamp(), *values),
        ):
            shared = frozenset(scorer.weights.keys() & (has := said.split()))
            found.append(Hit(scorer.score(shared) / damping(len(has)), number, shared))
        if len(found) >= limit:
            break
    return sorted(found, key=lambda hit: (-hit.score, -hit.number))[:limit]


def matching(
    store: Store, past: SeriesHistory, every: Iterable[str], limit: int, order: str = "DESC"
) -> list[int]:
    """The numbers of the newest entries, or the oldest, that have every one of these words."""
    terms = [term(past.series, word) for word in every]
    return store.db.having_words(terms, past.last_entry, limit, order)


def _candidates(store: Store, past: SeriesHistory, asked: list[str]) -> tuple[Scorer, list[int]]:
    """The scorer of the words that memory has, and the entries worth scoring, likeliest first."""
    each = min(_EACH, _ALL // max(len(asked), 1))
    read = {word: numbers for word in asked if (numbers := matching(store, past, [word], each))}
    having = {word: len(numbers) for word, numbers in read.items()}
    # Ids are shared by all series, so this is more than the series has; it only scales weights.
    total = past.last_entry
    common = [word for word in read if having[word] == each]
    having |= {word: each * total // (total - read[word][-1] + 1) for word in common}
    scorer = Scorer.by_rarity(having, total)
    scores: dict[int, float] = {}
    for word, weight in scorer.weights.items():
        for number in read[word]:
            scores[number] = scores.get(number, 0) + weight
    # A common word's older entries were not read, so ask the index for those that have several.
    rarest = sorted(read, key=lambda word: -scorer.weights[word])
    groups = [rarest[:size] for size in (len(rarest), 4, 3, 2)] if common else []
    common.sort(key=rarest.index)
    groups += [common[at : at + 2] for at in range(min(len(common) - 1, 4))]
    for group in dict.fromkeys(map(tuple, groups)):
        weight = sum(scorer.weights[word] for word in group)
        for number in matching(store, past, group, _BATCH):
            scores[number] = max(scores.get(number, 0), weight)
    return scorer, [number for number, _ in Counter(scores).most_common()]


def damping(length: int) -> float:
    """The length penalty: a long entry matches many words by chance."""
    return 0.8 + 0.2 * length / _USUAL_LENGTH
