"""Searches an index: each document by its own language's stems, and only one of equal copies."""

import json
from collections.abc import Collection, Iterable, Mapping
from posixpath import splitext
from typing import NamedTuple

from sqlite_utils import Database

from oncourse.text.language import ENGLISH
from oncourse.text.stemming import UNSTEMMED, stem, stemmed_as
from oncourse.text.words import words
from oncourse.tools.sources.ranking import Candidate, rank

# A passage's id is its file's id times this, plus its place in the file.
PLACES = 2**32

_MAX_TERMS = 48
_CANDIDATES = 200

# For each language, the stems of a query's words there, each with the term that it is ranked as.
_Terms = Mapping[str, Mapping[str, str]]


class _IndexedFile(NamedTuple):
    uri: str
    passages: int
    language: str
    text_hash: str


def best_places(
    db: Database, query: str, limit: int, within: Collection[str] | None
) -> list[tuple[int, int]]:
    """The file and the place in it of the passages that best match `query`, best first."""
    rows = db.execute("SELECT id, uri, passages, language, text_hash FROM files WHERE passages")
    every = {file: _IndexedFile(u, n, stemmed_as(said), h) for file, u, n, said, h in rows}
    wanted = set(every if within is None else _named(every, set(within)))
    files = _without_copies(every, wanted, query)
    whole = words(query, UNSTEMMED)
    asked = [stem(word, ENGLISH) for word in whole]
    terms = {
        language: {stem(word, language): term for word, term in zip(whole, asked, strict=True)}
        for language in sorted({file.language for file in files.values()})
    }
    spreads = _spreads(db, terms, files)
    if not spreads or limit < 1:
        return []
    by_rarity = sorted(spreads, key=lambda term: (sum(spreads[term].values()), asked.index(term)))
    rarest = {term: spreads[term] for term in by_rarity[:_MAX_TERMS]}
    searched = {file: files[file].language for file in wanted & files.keys()}
    candidates = [
        candidate
        for language, own in terms.items()
        for candidate in _candidates(
            db,
            {root: term for root, term in own.items() if root and term in rarest},
            [file for file, its in searched.items() if its == language],
            min(max(limit, _CANDIDATES), PLACES),
        )
    ]
    if not candidates:
        return []
    sizes = {file: each.passages for file, each in files.items()}
    return [(one.file, one.place) for one in rank(candidates, asked, rarest, sizes)[:limit]]


def _named(files: Mapping[int, _IndexedFile], uris: Collection[str]) -> Iterable[int]:
    return (file for file, each in files.items() if each.uri in uris)


def _without_copies(
    files: Mapping[int, _IndexedFile], wanted: Collection[int], query: str
) -> dict[int, _IndexedFile]:
    """One file of each text: a wanted one, that the query names, or else with the shortest name."""
    copies: dict[str, list[int]] = {}
    for file, each in files.items():
        copies.setdefault(each.text_hash, []).append(file)
    asked = set(words(query))

    def order(file: int) -> tuple[bool, int, int, str]:
        uri = files[file].uri
        return file not in wanted, -len(asked.intersection(words(splitext(uri)[0]))), len(uri), uri

    chosen = (min(same, key=order) if same[1:] else same[0] for same in copies.values())
    return {file: files[file] for file in chosen}


def _spreads(
    db: Database, terms: _Terms, files: Mapping[int, _IndexedFile]
) -> dict[str, dict[int, int]]:
    """For each term, the files that have it, each with the number of its passages that do."""
    query = f"SELECT rowid / {PLACES}, count(*) FROM passage_words(?) GROUP BY 1"
    spreads: dict[str, dict[int, int]] = {}
    for root in dict.fromkeys(root for own in terms.values() for root in own if root):
        for file, passages in db.execute(query, [_literal(root)]):
            if file in files and (term := terms[files[file].language].get(root)):
                spreads.setdefault(term, {})[file] = passages
    return spreads


def _candidates(
    db: Database, terms: Mapping[str, str], files: list[int], most: int
) -> list[Candidate]:
    """The best matches by BM25 in files of one language, with their stems as the query's terms."""
    if not (terms and files):
        return []
    rows = db.execute(
        f"""
        SELECT id, score, title, heading, body FROM (
            SELECT rowid AS id, -bm25(passage_words, 1.5, 1.5, 1) AS score
            FROM passage_words(:words)
            WHERE rowid / {PLACES} IN (SELECT value FROM json_each(:files))
            ORDER BY score DESC, rowid LIMIT :most
        ) JOIN passage_words ON passage_words.rowid = id
        """,
        {"words": " OR ".join(map(_literal, terms)), "files": json.dumps(files), "most": most},
    )

    renamed = {root: term for root, term in terms.items() if root != term}

    def as_terms(column: str) -> list[str]:
        roots = column.split()
        return [renamed.get(root, root) for root in roots] if renamed else roots

    return [
        Candidate(at // PLACES, at % PLACES, score, *map(as_terms, columns))
        for at, score, *columns in rows
    ]


def _literal(word: str) -> str:
    """`word` as text in a full-text query. A word never holds a quotation mark."""
    return f'"{word}"'
