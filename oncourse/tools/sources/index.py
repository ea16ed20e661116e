"""The full-text index of one set of source folders: its tables, writes and queries."""

import json
import sqlite3
from bisect import bisect_right
from collections.abc import Collection
from contextlib import closing
from pathlib import Path
from posixpath import splitext
from typing import NamedTuple

from sqlite_utils import Database

from oncourse.records.artifact import Source
from oncourse.system.files import atomic_write
from oncourse.text.header import header_fields
from oncourse.text.passages import headings, split
from oncourse.text.sections import Sections
from oncourse.text.words import words
from oncourse.tools.sources.ranking import Candidate, rank
from oncourse.tools.sources.readers import Document

# Part of the index's file name. Raise it when the tables, `words`, `split` or a reader change.
FORMAT = 7

_MAX_TERMS = 48
_CANDIDATES = 200
# A passage's id is its file's id times this, plus its place in the file.
_PLACES = 2**32

# `passage_words` holds the output of `words`, so its tokenizer only has to split at spaces.
_SCHEMA = """
CREATE TABLE files (
    id INTEGER PRIMARY KEY, uri TEXT UNIQUE, stamp TEXT, skipped TEXT,
    title TEXT, link TEXT, paged INTEGER, passages INTEGER, fields TEXT, characters INTEGER
);
CREATE TABLE texts (file INTEGER PRIMARY KEY, text TEXT);
CREATE TABLE passages (id INTEGER PRIMARY KEY, line INTEGER, page INTEGER, section TEXT, text TEXT);
CREATE VIRTUAL TABLE passage_words USING fts5 (
    title, heading, body, tokenize = "ascii tokenchars '.'"
);
"""


class DocumentEntry(NamedTuple):
    """A readable document, without its text."""

    uri: str
    title: str
    fields: dict[str, str]
    characters: int


def create(path: Path) -> None:
    """Create an empty index atomically, so that a reader never finds it without its tables."""
    for ending in ("-wal", "-shm", "-journal"):
        Path(f"{path}{ending}").unlink(missing_ok=True)
    with atomic_write(path) as partial, closing(Database(partial, execute_plugins=False)) as db:
        db.execute("PRAGMA page_size = 16384")
        db.executescript(_SCHEMA)
        db.enable_wal()


class Index:
    """One connection to an index, for one thread. Writers must hold the library's lock."""

    def __init__(self, path: Path) -> None:
        connection = sqlite3.connect(f"{path.as_uri()}?mode=rw", uri=True, timeout=60)
        self._db = Database(connection, execute_plugins=False)
        # A power cut may lose the last files indexed, which the next refresh reads again.
        self._db.execute("PRAGMA synchronous = NORMAL")
        # Reads inside a transaction see one state of the index, and writes land together.
        self.transaction, self.close = self._db.atomic, self._db.close

    def stamps(self) -> dict[str, str]:
        """Each known uri, with the stamp that its file had when it was read."""
        return dict(self._db.execute("SELECT uri, stamp FROM files"))

    def stamped_text(self, link: str) -> tuple[str, str] | None:
        """The text of the file with this link, and the stamp that it had when it was read."""
        query = "SELECT text, stamp FROM files JOIN texts ON file = id WHERE link = ?"
        row: tuple[str, str] | None = self._db.execute(query, [link]).fetchone()
        return row

    def reasons(self) -> dict[str, str]:
        """Each known uri in order, with why it was skipped, or "" if it was read."""
        return dict(self._db.execute("SELECT uri, skipped FROM files ORDER BY uri"))

    def entries(self) -> list[DocumentEntry]:
        """Each readable document, in order."""
        rows = self._db.execute(
            "SELECT uri, title, fields, characters FROM files WHERE skipped = '' ORDER BY uri"
        )
        return [
            DocumentEntry(uri, title, json.loads(fields), size) for uri, title, fields, size in rows
        ]

    def drop(self, uri: str) -> None:
        """Forget a file."""
        for (file,) in self._db.execute("SELECT id FROM files WHERE uri = ?", [uri]).fetchall():
            ids = [file * _PLACES, (file + 1) * _PLACES - 1]
            self._db.execute("DELETE FROM passage_words WHERE rowid BETWEEN ? AND ?", ids)
            self._db.execute("DELETE FROM passages WHERE id BETWEEN ? AND ?", ids)
            self._db.execute("DELETE FROM texts WHERE file = ?", [file])
            self._db.execute("DELETE FROM files WHERE id = ?", [file])

    def skip(self, uri: str, stamp: str, reason: str) -> None:
        """Record why a file has no text."""
        self._db.execute(
            "INSERT INTO files (uri, stamp, skipped) VALUES (?, ?, ?)", [uri, stamp, reason]
        )

    def add(self, uri: str, stamp: str, link: str, document: Document) -> None:
        """Store a document and index its passages."""
        text, spans = document.text, split(document.text)
        fields = json.dumps(header_fields(text))
        ((file,),) = self._db.execute(
            "INSERT INTO files VALUES (NULL, ?, ?, '', ?, ?, ?, ?, ?, ?) RETURNING id",
            [uri, stamp, document.title, link, document.paged, len(spans), fields, len(text)],
        )
        self._db.execute("INSERT INTO texts VALUES (?, ?)", [file, text])
        title = " ".join(dict.fromkeys(words(f"{document.title} {splitext(uri)[0]}")))
        marked, sections = headings(text), Sections(text, uri)
        line, page, counted = 1, 1, 0
        for passage, (start, end) in enumerate(spans, file * _PLACES):
            line += text.count("\n", counted, start)
            page += text.count("\f", counted, start)
            counted = start
            where = [None, page] if document.paged else [line, None]
            body = text[start:end]
            at = bisect_right(marked, end - 1, key=lambda heading: heading.start)
            heading = marked[at - 1].text if at else ""
            self._db.execute(
                "INSERT INTO passages VALUES (?, ?, ?, ?, ?)",
                [passage, *where, sections.at(end - 1), body],
            )
            self._db.execute(
                "INSERT INTO passage_words (rowid, title, heading, body) VALUES (?, ?, ?, ?)",
                [passage, title, " ".join(words(heading)), " ".join(words(body))],
            )

    def document(self, uri: str) -> Source | None:
        """A whole document, if `uri` was read."""
        for row in self._db.query(
            "SELECT uri, text, title, link, paged, fields FROM files JOIN texts ON file = id"
            " WHERE uri = ?",
            [uri],
        ):
            start = {"page" if row.pop("paged") else "line": 1}
            return Source.model_validate(row | start | {"fields": json.loads(row["fields"])})
        return None

    def search(self, query: str, limit: int, within: Collection[str] | None) -> list[Source]:
        """The passages that best match `query`, best first, of all documents or of some."""
        asked = words(query)
        spreads = {word: found for word in dict.fromkeys(asked) if (found := self._spread(word))}
        if not spreads or limit < 1:
            return []
        rarest = sorted(spreads, key=lambda word: sum(spreads[word].values()))[:_MAX_TERMS]
        rows = self._db.execute(
            f"""
            SELECT id, score, title, heading, body FROM (
                SELECT rowid AS id, -bm25(passage_words, 1.5, 1.5, 1) AS score
                FROM passage_words(:words)
                WHERE :uris IS NULL OR rowid / {_PLACES} IN (
                    SELECT files.id FROM json_each(:uris) JOIN files ON uri = value
                )
                ORDER BY score DESC, rowid LIMIT :most
            ) JOIN passage_words ON passage_words.rowid = id
            """,
            {
                "words": " OR ".join(map(_literal, rarest)),
                "uris": None if within is None else json.dumps(list(within)),
                "most": min(max(limit, _CANDIDATES), _PLACES),
            },
        )
        candidates = [
            Candidate(at // _PLACES, at % _PLACES, score, *map(str.split, columns))
            for at, score, *columns in rows
        ]
        if not candidates:
            return []
        sizes = dict(self._db.execute("SELECT id, passages FROM files WHERE passages"))
        ranked = rank(candidates, asked, {word: spreads[word] for word in rarest}, sizes)
        return [self._passage(found.file, found.place) for found in ranked[:limit]]

    def _spread(self, word: str) -> dict[int, int]:
        """For each file that has `word`, the number of its passages that do."""
        query = f"SELECT rowid / {_PLACES}, count(*) FROM passage_words(?) GROUP BY 1"
        return dict(self._db.execute(query, [_literal(word)]))

    def _passage(self, file: int, place: int) -> Source:
        (row,) = self._db.query(
            "SELECT uri, text, title, link, line, page, section, fields FROM files, passages"
            " WHERE files.id = ? AND passages.id = ?",
            [file, file * _PLACES + place],
        )
        return Source(**row | {"fields": json.loads(row["fields"])})


def _literal(word: str) -> str:
    """`word` as text in a full-text query. A word never holds a quotation mark."""
    return f'"{word}"'
