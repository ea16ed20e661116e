"""Reads new and changed files into an index."""

import hashlib
import os
from collections import deque
from collections.abc import Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing

from oncourse.readers.document import Document, UnreadableError
from oncourse.readers.formats import read_document
from oncourse.system.secrets import scrub
from oncourse.tools.sources.folders import SourceFile
from oncourse.tools.sources.index import Index

# A document, and the hash of its file's bytes.
_Read = tuple[Document, str]

# Files per transaction. One each would double the time; a kill loses at most this many.
_BATCH = 50
# Files read at once. Each PDF or Word file has a process, which may take 2 GB.
_READERS = min(os.cpu_count() or 1, 4)


def catch_up(index: Index, found: Iterable[SourceFile]) -> Iterator[tuple[int, int]]:
    """Make the index match these files. Yields the files done and the files to do."""
    known = index.stamps()
    entries = [(entry, _stamp(entry)) for entry in found]
    with index.transaction():
        for uri in known.keys() - {entry.uri for entry, _ in entries}:
            index.drop(uri)
    changed = [(entry, stamp) for entry, stamp in entries if known.get(entry.uri) != stamp]
    with closing(_read_ahead([entry for entry, _ in changed])) as readings:
        for first in range(0, len(changed), _BATCH):
            batch = changed[first : first + _BATCH]
            with index.transaction():
                for done, (entry, stamp) in enumerate(batch, first + 1):
                    index.drop(entry.uri)
                    _ingest(index, entry, stamp, next(readings))
                    try:
                        yield done, len(changed)
                    except GeneratorExit:
                        return  # The caller has stopped: commit the files that are done.


def _stamp(entry: SourceFile) -> str:
    """A value that changes when the file does. The ctime catches a backdated edit."""
    try:
        status = entry.path.stat()
    except OSError as error:
        return f"error {error.errno}"
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {entry.problem}"


def _read(entry: SourceFile) -> _Read:
    if entry.problem:
        raise UnreadableError(entry.problem)
    document = read_document(entry.path)
    try:
        with entry.path.open("rb") as file:
            return document, hashlib.file_digest(file, "sha256").hexdigest()[:32]
    except OSError as error:
        raise UnreadableError(f"unreadable: {error.strerror}", lasting=False) from error


def _read_ahead(entries: Sequence[SourceFile]) -> Generator[Future[_Read], None, None]:
    """Read the files in order, with only the next few being read ahead."""
    due: deque[Future[_Read]] = deque()
    with ThreadPoolExecutor(_READERS) as pool:
        for entry in entries:
            due.append(pool.submit(_read, entry))
            if len(due) == _READERS:
                yield due.popleft()
        yield from due


def _ingest(index: Index, entry: SourceFile, stamp: str, reading: Future[_Read]) -> None:
    try:
        document, file_hash = reading.result()
    except UnreadableError as error:
        index.skip(entry.uri, stamp if error.lasting else "", str(error))
        return
    title = " ".join(scrub(document.title).split())[:200] or entry.uri.rpartition("/")[2]
    document = document._replace(text=scrub(document.text), title=title)
    index.add(entry.uri, stamp, entry.path.as_uri(), document, file_hash)
