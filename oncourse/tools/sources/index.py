"""The full-text index of one set of source folders: its tables, writes and queries."""

import json
import sqlite3
from bisect import bisect_right
from collections.abc import Collection
from contextlib import closing
from functools import partial
from pathlib import Path
from posixpath import splitext
from typing import NamedTuple

from sqlite_utils import Database

from oncourse.readers.document import Document
from oncourse.records.artifact import Source
from oncourse.records.record import Json, digest
from oncourse.system.files import atomic_write
from oncourse.text.caveats import caveats
from oncourse.text.header import header_fields
from oncourse.text.language import language_of
from oncourse.text.passages import headings, split
from oncourse.text.sections import Sections
from oncourse.text.stemming import stemmed_as
from oncourse.text.words import words
from oncourse.tools.sources.searching import PLACES, best_places

# `passage_words` holds the output of `words`, so its tokenizer only has to split at spaces.
_SCHEMA = """
CREATE TABLE files (
    id INTEGER PRIMARY KEY, uri TEXT UNIQUE, stamp TEXT, skipped TEXT,
    title TEXT, link TEXT, paged INTEGER, passages INTEGER, fields TEXT, characters INTEGER,
    language TEXT, unread TEXT, ocr_pages TEXT, encoding TEXT, text_hash TEXT, file_hash TEXT
);
CREATE TABLE texts (file INTEGER PRIMARY KEY, text TEXT);
CREATE TABLE passages (id INTEGER PRIMARY KEY, line INTEGER, page INTEGER, section TEXT, text TEXT);
CREATE VIRTUAL TABLE passage_words USING fts5 (
    title, heading, body, tokenize = "ascii tokenchars '.'"
);
"""
_SOURCE = "uri, text, title, link, fields, unread, ocr_pages, encoding"


class DocumentEntry(NamedTuple):
    """A readable document, without its text. `copy_of` names another with the same text."""

    uri: str
    title: str
    fields: dict[str, str]
    characters: int
    language: str
    unread: list[str]
    ocr_pages: list[int]
    encoding: str
    copy_of: str

    @property
    def notes(self) -> list[str]:
        return caveats(self.unread, self.ocr_pages, self.encoding, self.copy_of)


def create(path: Path) -> None:
    """Create an empty index atomically, so that a reader never finds it without its tables."""
    for ending in ("-wal", "-shm", "-journal"):
        Path(f"{path}{ending}").unlink(missing_ok=True)
    with (
        atomic_write(path) as unfinished,
        closing(Database(unfinished, execute_plugins=False)) as db,
    ):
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
        rows = self._db.query(
            "SELECT uri, title, fields, characters, language, unread, ocr_pages, encoding,"
            " coalesce(nullif(first_value(uri) OVER copies, uri), '') AS copy_of"
            " FROM files WHERE skipped = ''"
            " WINDOW copies AS (PARTITION BY text_hash ORDER BY length(uri), uri) ORDER BY uri"
        )
        return [DocumentEntry(**_decoded(row)) for row in rows]

    def file_hashes(self) -> dict[str, str]:
        """The hash of each readable file's bytes, by its link."""
        return dict(self._db.execute("SELECT link, file_hash FROM files WHERE skipped = ''"))

    def drop(self, uri: str) -> None:
        """Forget a file."""
        for (file,) in self._db.execute("SELECT id FROM files WHERE uri = ?", [uri]).fetchall():
            ids = [file * PLACES, (file + 1) * PLACES - 1]
            self._db.execute("DELETE FROM passage_words WHERE rowid BETWEEN ? AND ?", ids)
            self._db.execute("DELETE FROM passages WHERE id BETWEEN ? AND ?", ids)
            self._db.execute("DELETE FROM texts WHERE file = ?", [file])
            self._db.execute("DELETE FROM files WHERE id = ?", [file])

    def skip(self, uri: str, stamp: str, reason: str) -> None:
        """Record why a file has no text."""
        self._db.execute(
            "INSERT INTO files (uri, stamp, skipped) VALUES (?, ?, ?)", [uri, stamp, reason]
        )

    def add(self, uri: str, stamp: str, link: str, document: Document, file_hash: str) -> None:
        """Store a document and index its passages."""
        text, spans = document.text, split(document.text)
        language = language_of(text)
        row = {
            "uri": uri,
            "stamp": stamp,
            "skipped": "",
            "title": document.title,
            "link": link,
            "paged": document.paged,
            "passages": len(spans),
            "fields": json.dumps(header_fields(text)),
            "characters": len(text),
            "language": language,
            "unread": json.dumps(document.unread),
            "ocr_pages": json.dumps(document.ocr_pages),
            "encoding": document.encoding,
            # Files that are partly unread may differ in those parts.
            "text_hash": file_hash if document.unread else digest(text),
            "file_hash": file_hash,
        }
        ((file,),) = self._db.execute(
            f"INSERT INTO files ({', '.join(row)}) VALUES (:{', :'.join(row)}) RETURNING id", row
        )
        stems = partial(words, language=stemmed_as(language))
        self._db.execute("INSERT INTO texts VALUES (?, ?)", [file, text])
        title = " ".join(dict.fromkeys(stems(f"{document.title} {splitext(uri)[0]}")))
        marked, sections = headings(text), Sections(text, uri)
        line, page, counted = 1, 1, 0
        for passage, (start, end) in enumerate(spans, file * PLACES):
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
                [passage, title, " ".join(stems(heading)), " ".join(stems(body))],
            )

    def document(self, uri: str) -> Source | None:
        """A whole document, if `uri` was read."""
        for row in self._db.query(
            f"SELECT {_SOURCE}, paged FROM files JOIN texts ON file = id WHERE uri = ?",
            [uri],
        ):
            start = {"page" if row.pop("paged") else "line": 1}
            return Source.model_validate(_decoded(row) | start)
        return None

    def search(self, query: str, limit: int, within: Collection[str] | None) -> list[Source]:
        """The passages that best match `query`, best first, of all documents or of some."""
        places = best_places(self._db, query, limit, within)
        return [self._passage(file, place) for file, place in places]

    def _passage(self, file: int, place: int) -> Source:
        (row,) = self._db.query(
            f"SELECT {_SOURCE}, line, page, section FROM files, passages"
            " WHERE files.id = ? AND passages.id = ?",
            [file, file * PLACES + place],
        )
        row = _decoded(row)
        ocr_pages = [n for n in row["ocr_pages"] if n == row["page"]]
        return Source.model_validate(row | {"ocr_pages": ocr_pages})


def _decoded(row: Json) -> Json:
    return row | {name: json.loads(row[name]) for name in ("fields", "unread", "ocr_pages")}
