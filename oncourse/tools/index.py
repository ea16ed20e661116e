"""The full-text index of one set of source folders: its tables, writes and queries."""

import sqlite3
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from sqlite_utils import Database

from oncourse.records.artifact import Source
from oncourse.records.passages import headings, rarity, split
from oncourse.records.words import words
from oncourse.tools.ranking import Candidate, rank
from oncourse.tools.readers import Document

# Part of the index's file name. Raise it when the tables, `words`, `split` or a reader change.
FORMAT = 1

_MAX_TERMS = 48
_CANDIDATES = 150

# The full-text tables hold the output of `words`, so their tokenizer only has to split at spaces.
_SCHEMA = """
CREATE TABLE files (
    id INTEGER PRIMARY KEY, uri TEXT UNIQUE, stamp TEXT, skipped TEXT,
    title TEXT, link TEXT, paged INTEGER
);
CREATE TABLE texts (file INTEGER PRIMARY KEY, text TEXT);
CREATE TABLE passages (id INTEGER PRIMARY KEY, file INTEGER, line INTEGER, page INTEGER, text TEXT);
CREATE INDEX passages_by_file ON passages (file);
CREATE VIRTUAL TABLE file_words USING fts5 (title, body, tokenize = "ascii tokenchars '.'");
CREATE VIRTUAL TABLE passage_words USING fts5 (
    title, heading, body, tokenize = "ascii tokenchars '.'"
);
CREATE VIRTUAL TABLE vocabulary USING fts5vocab (passage_words, row);
"""


def create(path: Path) -> None:
    """Make an empty index. It appears whole, so a reader never finds it without its tables."""
    draft = path.with_suffix(".new")
    for stale in (draft, path):
        for ending in ("", "-wal", "-shm", "-journal"):
            Path(f"{stale}{ending}").unlink(missing_ok=True)
    with closing(Database(draft, execute_plugins=False)) as db:
        db.executescript(_SCHEMA)
        db.enable_wal()
    draft.replace(path)


class Index:
    """One connection to an index, for one thread. Writers must hold the library's lock."""

    def __init__(self, path: Path) -> None:
        connection = sqlite3.connect(f"{path.as_uri()}?mode=rw", uri=True, timeout=60)
        self._db = Database(connection, execute_plugins=False)
        # A power cut may lose the last files indexed, which the next refresh reads again.
        self._db.execute("PRAGMA synchronous = NORMAL")

    def close(self) -> None:
        """Close the connection."""
        self._db.close()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Reads inside see one state of the index, and writes land together."""
        with self._db.atomic():
            yield

    def stamps(self) -> dict[str, str]:
        """Each known uri, with the stamp that its file had when it was read."""
        return dict(self._db.execute("SELECT uri, stamp FROM files"))

    def reasons(self) -> dict[str, str]:
        """Each known uri in order, with why it was skipped, or "" if it was read."""
        return dict(self._db.execute("SELECT uri, skipped FROM files ORDER BY uri"))

    def drop(self, uri: str) -> None:
        """Forget a file."""
        for (file,) in self._db.execute("SELECT id FROM files WHERE uri = ?", [uri]).fetchall():
            for statement in (
                "DELETE FROM passage_words WHERE rowid IN (SELECT id FROM passages WHERE file = ?)",
                "DELETE FROM passages WHERE file = ?",
                "DELETE FROM file_words WHERE rowid = ?",
                "DELETE FROM texts WHERE file = ?",
                "DELETE FROM files WHERE id = ?",
            ):
                self._db.execute(statement, [file])

    def skip(self, uri: str, stamp: str, reason: str) -> None:
        """Record why a file has no text."""
        self._db.execute(
            "INSERT INTO files (uri, stamp, skipped) VALUES (?, ?, ?)", [uri, stamp, reason]
        )

    def add(self, uri: str, stamp: str, link: str, document: Document) -> None:
        """Store a document and index its passages."""
        execute, text = self._db.conn.execute, document.text
        file = execute(
            "INSERT INTO files VALUES (NULL, ?, ?, '', ?, ?, ?)",
            [uri, stamp, document.title, link, document.paged],
        ).lastrowid
        execute("INSERT INTO texts VALUES (?, ?)", [file, text])
        title = " ".join(dict.fromkeys(words(f"{document.title} {Path(uri).with_suffix('')}")))
        sections = headings(text)
        bodies = []
        line, page, counted = 1, 1, 0
        for start, end in split(text):
            line += text.count("\n", counted, start)
            page += text.count("\f", counted, start)
            counted = start
            place = [None, page] if document.paged else [line, None]
            passage = execute(
                "INSERT INTO passages VALUES (NULL, ?, ?, ?, ?)", [file, *place, text[start:end]]
            ).lastrowid
            at = bisect_right(sections, end - 1, key=lambda section: section.start)
            heading = " ".join(words(sections[at - 1].text)) if at else ""
            bodies.append(" ".join(words(text[start:end])))
            execute(
                "INSERT INTO passage_words (rowid, title, heading, body) VALUES (?, ?, ?, ?)",
                [passage, title, heading, bodies[-1]],
            )
        execute(
            "INSERT INTO file_words (rowid, title, body) VALUES (?, ?, ?)",
            [file, title, " ".join(bodies)],
        )

    def document(self, uri: str) -> Source | None:
        """A whole document, if `uri` was read."""
        for text, title, link, paged in self._db.execute(
            "SELECT text, title, link, paged FROM files JOIN texts ON file = id WHERE uri = ?",
            [uri],
        ):
            line, page = (None, 1) if paged else (1, None)
            return Source(uri=uri, text=text, title=title, link=link, line=line, page=page)
        return None

    def search(self, query: str, limit: int) -> list[Source]:
        """The passages that best match `query`, best first."""
        asked = words(query)
        weights = self._weights(asked)
        if not weights or limit < 1:
            return []
        # A word holds no quotation mark, so none can be read as query syntax.
        expression = " OR ".join(f'"{word}"' for word in weights)
        files = dict(
            self._db.execute(
                "SELECT rowid, -bm25(file_words, 8, 1) FROM file_words(?)", [expression]
            )
        )
        rows = self._db.execute(
            """
            SELECT id, file, score, title, heading, body FROM (
                SELECT rowid AS id, -bm25(passage_words, 1.5, 1.5, 1) AS score
                FROM passage_words(?) ORDER BY score DESC, rowid LIMIT ?
            ) JOIN passages USING (id) JOIN passage_words ON passage_words.rowid = id
            """,
            [expression, min(max(limit, _CANDIDATES), 2**31)],
        )
        candidates = [
            Candidate(id, file, score, files[file], title.split(), heading.split(), body.split())
            for id, file, score, title, heading, body in rows
        ]
        return [self._passage(found.id) for found in rank(candidates, asked, weights)[:limit]]

    def _weights(self, asked: Sequence[str]) -> dict[str, float]:
        """The rarest of the words that the index has, each with its weight."""
        (total,) = self._db.execute("SELECT count(*) FROM passages").fetchone()
        counts = sorted(
            (having, word)
            for word in set(asked)
            for (having,) in self._db.execute("SELECT doc FROM vocabulary WHERE term = ?", [word])
        )
        return {word: rarity(having, total) for having, word in counts[:_MAX_TERMS]}

    def _passage(self, passage: int) -> Source:
        (row,) = self._db.query(
            "SELECT uri, text, title, link, line, page"
            " FROM passages JOIN files ON files.id = file WHERE passages.id = ?",
            [passage],
        )
        return Source(**row)
