"""The documents in a goal's source folders, to search and to read."""

import difflib
import os
import sqlite3
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path

from filelock import FileLock, Timeout
from wcmatch import glob as globs

from oncourse.records.artifact import Source
from oncourse.records.errors import InputError, StorageError, ToolError
from oncourse.records.record import digest
from oncourse.system.secrets import scrub
from oncourse.tools.sources.catalogue import catalogue
from oncourse.tools.sources.folders import SourceFile, printable, scan
from oncourse.tools.sources.index import FORMAT, DocumentEntry, Index, create
from oncourse.tools.sources.readers import Document, UnreadableError, is_supported, read_document
from oncourse.tools.sources.sql_tables import SqlTables

Progress = Callable[[int, int], None]

# Files per transaction. One each would double the time; a kill loses at most this many.
_BATCH = 50
# Files read at once. Each PDF or Word file has a process, which may take 2 GB.
_READERS = min(os.cpu_count() or 1, 4)
_GLOB = globs.GLOBSTAR | globs.MATCHBASE | globs.BRACE | globs.IGNORECASE | globs.FORCEUNIX


class Library:
    """The files in `folders` (each a folder or one file), indexed under `index_dir`.

    Any number of threads and processes may use it. Each set of folders has a database of its own.
    """

    def __init__(self, folders: Sequence[Path], index_dir: Path) -> None:
        self._roots = sorted({Path(os.path.realpath(folder)) for folder in folders})
        index_dir = Path(os.path.realpath(index_dir))
        # A run must never cite its own report, even where the home is a source folder itself.
        self._ignored = {index_dir.parent, index_dir, index_dir.parent / "runs"}
        # The name of each of its files, up to the first dot.
        self.name = digest(ascii([FORMAT, *map(str, self._roots)]))
        self._path = index_dir / f"{self.name}.db"

    def check(self) -> None:
        """Raise `InputError` if a folder is missing or has no file of a readable kind."""
        for root in self._roots:
            shown = printable(str(root))
            if not os.path.exists(root):  # noqa: PTH110 (Path.exists can raise)
                raise InputError(f"The source {shown} does not exist. Correct its path.")
            problem = ""
            for entry in scan([root], self._ignored, self._roots):
                if is_supported(entry.path) and not entry.problem:
                    break
                problem = f" ({entry.uri}: {entry.problem or 'unsupported kind of file'})"
            else:
                raise InputError(
                    f"The source {shown} has no file that can be read{problem}. "
                    "Name a folder of text, Markdown, PDF, Word, HTML, CSV or source files."
                )

    def refresh(self, progress: Progress = lambda done, total: None) -> tuple[int, dict[str, str]]:
        """Index new and changed files, and forget deleted ones.

        Returns the number of readable documents, and the reason for each skipped uri. `progress`
        gets the files done and the files to do; if it raises, the next refresh goes on from there.
        """
        # `progress` is called between the steps, so its errors are never taken for the disk's.
        with closing(self._update()) as steps:
            for done, total in steps:
                progress(done, total)
        reasons = self._reasons()
        skipped = {uri: reason for uri, reason in reasons.items() if reason}
        return len(reasons) - len(skipped), skipped

    def search(self, query: str, limit: int = 8, within: str = "") -> list[Source]:
        """The passages that best match `query`, word for word, best first. `within` is a glob."""
        uris = [entry.uri for entry in self.entries(within)[0]] if within else None
        with self._reading() as index:
            return index.search(query, limit, uris)

    def read(self, uri: str) -> Source:
        """The whole of an indexed document. Raises `ToolError` for any other name."""
        uri = printable(uri)
        with self._reading() as index:
            if source := index.document(uri):
                return source
            reasons = index.reasons()
        if uri in reasons:
            raise ToolError(f"{uri} was skipped ({reasons[uri]}). Use another document.")
        uri = uri[:300]
        readable = [known for known, reason in reasons.items() if not reason]
        name = uri.rpartition("/")[2].casefold()
        near = [known for known in readable if name and name in known.casefold()][:3]
        near = near or difflib.get_close_matches(uri, readable)
        advice = f"Near names: {', '.join(near)}." if near else "Use search to find one."
        raise ToolError(f"No document is named {uri!r}. {advice}")

    def copy_of(self, path: Path) -> tuple[str, datetime] | None:
        """A file's text as it was indexed, and when the file had last been written by then."""
        with self._reading() as index:
            found = index.stamped_text(path.as_uri())
        if not found:
            return None
        text, stamp = found
        return text, datetime.fromtimestamp(int(stamp.split()[1]) / 1e9, UTC)

    def catalogue(self, limit: int) -> str:
        """What the documents are, in at most `limit` bytes. It has their words, so it is data."""
        with self._reading() as index:
            return catalogue(index.entries(), limit)

    def entries(self, glob: str) -> tuple[list[DocumentEntry], dict[str, str]]:
        """The readable documents that `glob` matches, and why each other file of it was skipped.

        A folder's name stands for all that is in it. Raises `ToolError` if nothing matches.
        """
        uris = set(self.match(glob or "*") or self.match(f"{glob.rstrip('/')}/**"))
        if not uris:
            known = ", ".join(list(self._reasons())[:3]) or "none"
            raise ToolError(f"No source matches {glob[:80]!r}. The first names: {known}.")
        with self._reading() as index:
            skipped = {uri: why for uri, why in index.reasons().items() if why and uri in uris}
            return [entry for entry in index.entries() if entry.uri in uris], skipped

    def tables(self) -> SqlTables:
        """The documents and their CSV files, as tables."""
        with self._reading() as index:
            return SqlTables(index, self._path.with_suffix(".tables"))

    @property
    def links(self) -> list[str]:
        """The links of its folders."""
        return [root.as_uri() for root in self._roots]

    def documents(self) -> Iterator[Source]:
        """Each readable document, whole."""
        with self._reading() as index:
            yield from filter(None, map(index.document, index.reasons()))

    def unread(self) -> list[str]:
        """The links of the files and folders that are there, but were skipped."""
        reasons = self._reasons()
        entries = scan(self._roots, self._ignored, self._roots)
        return [entry.path.as_uri() for entry in entries if reasons.get(entry.uri, "not indexed")]

    def match(self, glob: str) -> list[str]:
        """The sorted uris that `glob` matches, skipped files included.

        A glob with no slash matches names at any depth; in one with a slash, `**` spans folders.
        """
        uris = list(self._reasons())
        if (glob := glob.removeprefix("./")) in uris and globs.is_magic(glob, flags=_GLOB):
            return [glob]
        try:
            found = globs.globfilter(uris, glob, flags=_GLOB)
            if found or len(self._roots) != 1 or "/" not in glob:
                return found
            # A person writes papers/*.pdf, though the uris of a lone folder do not have its name.
            named = {f"{self._roots[0].name}/{uri}": uri for uri in uris}
            return [named[each] for each in globs.globfilter(list(named), glob, flags=_GLOB)]
        except Exception as error:  # wcmatch does not export its error for too many `{a,b}`.
            raise InputError(f"The glob {glob[:80]!r} has too many choices. Use `*`.") from error

    def _reasons(self) -> dict[str, str]:
        with self._reading() as index:
            return index.reasons()

    def _update(self) -> Generator[tuple[int, int], None, None]:
        with self._storage():
            self._path.parent.mkdir(parents=True, exist_ok=True)
            lock = FileLock(self._path.with_suffix(".lock"))
            while not lock.is_locked:
                try:
                    lock.acquire(timeout=0.5)
                except Timeout:
                    # Another refresh is running; the caller may want to stop waiting for it.
                    yield 0, 1
            try:
                if not self._path.exists():
                    create(self._path)
                with closing(Index(self._path)) as index:
                    yield from self._catch_up(index)
            finally:
                lock.release()

    def _catch_up(self, index: Index) -> Iterator[tuple[int, int]]:
        known = index.stamps()
        found = scan(self._roots, self._ignored, self._roots)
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

    @contextmanager
    def _reading(self) -> Iterator[Index]:
        if not os.path.exists(self._path):  # noqa: PTH110
            self.refresh()
        with self._storage(), closing(Index(self._path)) as index, index.transaction():
            yield index

    @contextmanager
    def _storage(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            raise StorageError(
                f"Cannot use the search index {self._path}: {error}. Check the disk's space and "
                "permissions, or delete that file to have it built again."
            ) from error


def _stamp(entry: SourceFile) -> str:
    """A value that changes when the file does. The ctime catches a backdated edit."""
    try:
        status = entry.path.stat()
    except OSError as error:
        return f"error {error.errno}"
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {entry.problem}"


def _read(entry: SourceFile) -> Document:
    if entry.problem:
        raise UnreadableError(entry.problem)
    return read_document(entry.path)


def _read_ahead(entries: Sequence[SourceFile]) -> Generator[Future[Document], None, None]:
    """Read the files in order, with only the next few being read ahead."""
    due: deque[Future[Document]] = deque()
    with ThreadPoolExecutor(_READERS) as pool:
        for entry in entries:
            due.append(pool.submit(_read, entry))
            if len(due) == _READERS:
                yield due.popleft()
        yield from due


def _ingest(index: Index, entry: SourceFile, stamp: str, reading: Future[Document]) -> None:
    try:
        document = reading.result()
    except UnreadableError as error:
        index.skip(entry.uri, stamp if error.lasting else "", str(error))
        return
    title = " ".join(scrub(document.title).split())[:200] or entry.uri.rpartition("/")[2]
    document = document._replace(text=scrub(document.text), title=title)
    index.add(entry.uri, stamp, entry.path.as_uri(), document)
