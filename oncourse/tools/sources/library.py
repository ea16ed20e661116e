"""The documents in a goal's source folders, to search and to read."""

import difflib
import os
import sqlite3
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path

from filelock import FileLock, Timeout

from oncourse.readers.formats import is_supported, unsupported
from oncourse.records.artifact import Source
from oncourse.records.awake import suspensions
from oncourse.records.errors import InputError, StorageError, ToolError
from oncourse.tools.sources.catalogue import catalogue
from oncourse.tools.sources.fingerprint import index_name, remove_stale
from oncourse.tools.sources.folders import SourceFile, as_on_disk, matching, printable, scan, uri_of
from oncourse.tools.sources.index import DocumentEntry, Index, create
from oncourse.tools.sources.indexing import catch_up
from oncourse.tools.sources.sql_tables import SqlTables

Progress = Callable[[int, int], None]


class Library:
    """The files in `folders` (each a folder or one file), indexed under `index_dir`.

    Any number of threads and processes may use it. Each set of folders has a database of its own.
    """

    def __init__(self, folders: Sequence[Path], index_dir: Path) -> None:
        self._roots = sorted(set(map(as_on_disk, folders)))
        index_dir = Path(os.path.realpath(index_dir))
        # A run must never cite its own report, even where the home is a source folder itself.
        self._ignored = {index_dir.parent, index_dir, index_dir.parent / "runs"}
        self._index_dir = index_dir
        # How often the process had been suspended at the last refresh, if there was one.
        self._suspensions: int | None = None

    @cached_property
    def name(self) -> str:
        """The name of each of its files, up to the first dot."""
        return index_name(self._roots)

    @property
    def _path(self) -> Path:
        return self._index_dir / f"{self.name}.db"

    def check(self) -> None:
        """Raise `InputError` if a folder is missing or has no file of a readable kind."""
        self.check_paths()
        for root in self._roots:
            shown, problem = printable(str(root)), ""
            for entry in scan([root], self._ignored, self._roots):
                if is_supported(entry.path) and not entry.problem:
                    break
                problem = f" ({entry.uri}: {entry.problem or unsupported(entry.path)})"
            else:
                raise InputError(
                    f"The source {shown} has no file that can be read{problem}. "
                    "Name a folder of text, Markdown, PDF, Office, HTML, CSV or source files."
                )

    def check_paths(self) -> None:
        for root in self._roots:
            if not os.path.exists(root):  # noqa: PTH110 (Path.exists can raise)
                shown = printable(str(root))
                raise InputError(f"The source {shown} does not exist. Correct its path.")

    def refresh(self, progress: Progress = lambda done, total: None) -> tuple[int, dict[str, str]]:
        """Index new and changed files, and forget deleted ones.

        Returns the number of readable documents, and the reason for each skipped uri. `progress`
        gets the files done and the files to do; if it raises, the next refresh goes on from there.
        """
        before = suspensions()
        # `progress` is called between the steps, so its errors are never taken for the disk's.
        with closing(self._update()) as steps:
            for done, total in steps:
                progress(done, total)
        self._suspensions = before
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
        uri = uri_of(uri)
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
        with self._reading(fresh=False) as index:
            found = index.stamped_text(path.as_uri())
        if not found:
            return None
        text, stamp = found
        return text, datetime.fromtimestamp(int(stamp.split()[1]) / 1e9, UTC)

    def catalogue(self, limit: int) -> str:
        """What the documents are, in at most `limit` bytes. It has their words, so it is data."""
        return catalogue(self.every_entry(), limit)

    def every_entry(self) -> list[DocumentEntry]:
        with self._reading() as index:
            return index.entries()

    def entries(self, glob: str) -> tuple[list[DocumentEntry], dict[str, str]]:
        """The readable documents that `glob` matches, and why each other file of it was skipped.

        A folder's name stands for all that is in it. Raises `ToolError` if nothing matches.
        """
        uris = set(self.within(glob))
        if not uris:
            known = ", ".join(list(self._reasons())[:3]) or "none"
            raise ToolError(f"No source matches {glob[:80]!r}. The first names: {known}.")
        with self._reading() as index:
            skipped = {uri: why for uri, why in index.reasons().items() if why and uri in uris}
            return [entry for entry in index.entries() if entry.uri in uris], skipped

    def within(self, glob: str) -> list[str]:
        """The uris that a glob matches, or that are in the folder of that name."""
        return self.match(glob or "*") or self.match(f"{glob.rstrip('/')}/**")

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

    def paths(self) -> dict[str, Path]:
        """Each file's path, by its uri."""
        return {entry.uri: entry.path for entry in self._scan()}

    def unread(self) -> list[str]:
        """The links of the files and folders that are there, but were skipped."""
        reasons = self._reasons()
        entries = self._scan()
        return [entry.path.as_uri() for entry in entries if reasons.get(entry.uri, "not indexed")]

    def versions(self) -> dict[str, tuple[str, float]]:
        """By link, the hash of each file's bytes if it was read, and when it was last written."""
        with self._reading() as index:
            hashes = index.file_hashes()
        entries = self._scan()
        paths = {entry.path.as_uri(): entry.path for entry in entries if entry.path.is_file()}
        return {link: (hashes.get(link, ""), path.stat().st_mtime) for link, path in paths.items()}

    def match(self, glob: str) -> list[str]:
        """The sorted uris that `glob` matches, skipped files included.

        A glob with no slash matches names at any depth; in one with a slash, `**` spans folders.
        """
        uris = list(self._reasons())
        glob = uri_of(glob).removeprefix("./")
        found = matching(uris, glob)
        if found or len(self._roots) != 1 or "/" not in glob:
            return found
        # A person writes papers/*.pdf, though the uris of a lone folder do not have its name.
        named = {f"{uri_of(self._roots[0].name)}/{uri}": uri for uri in uris}
        return [named[each] for each in matching(list(named), glob)]

    def _scan(self) -> Iterator[SourceFile]:
        return scan(self._roots, self._ignored, self._roots)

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
                remove_stale(self._index_dir)
                if not self._path.exists():
                    create(self._path)
                with closing(Index(self._path)) as index:
                    yield from catch_up(index, self._scan())
            finally:
                lock.release()

    @contextmanager
    def _reading(self, fresh: bool = True) -> Iterator[Index]:
        """The index. If it must be `fresh`, it is first refreshed after a suspension."""
        stale = fresh and self._suspensions not in (None, suspensions())
        if stale or not os.path.exists(self._path):  # noqa: PTH110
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
