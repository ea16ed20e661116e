"""The files that a person adds on the page: a folder in the home for each draft of a question."""

import os
import re
import shutil
import time
import unicodedata
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from pathlib import Path

from filelock import FileLock

from oncourse.ledger.database import storing
from oncourse.ledger.store import Store
from oncourse.readers.formats import MAX_BYTES
from oncourse.records.errors import InputError
from oncourse.records.events import GoalEdited, Started
from oncourse.runtime.home import Home
from oncourse.system.files import atomic_write

MAX_FILE_BYTES = MAX_BYTES
MAX_FILES = 1_000
MAX_TOTAL_BYTES = 2_000_000_000
ABANDONED_SECONDS = 86_400

_ID = re.compile(r"[0-9a-f-]{36}")
_FORBIDDEN = re.compile(r"[\\\x00-\x1f\x7f-\x9f\ud800-\udfff]")
_LARGE_BYTES = 1_000_000
_NAME_BYTES, _PATH_BYTES = 255, 500


class Upload:
    """One draft's files. Once a run reads them they are frozen, so that its sources hold still.

    Attributes:
        folder: What a goal names as its source. Beside others, its name starts each uri.
    """

    def __init__(self, home: Path, draft: str) -> None:
        if not _ID.fullmatch(draft):
            raise InputError("A draft's id is a UUID, in lower case.")
        self._home, self._path = home, home.resolve() / "uploads" / draft
        self.folder = self._path / "uploaded"
        self._frozen, self._indexes = self._path / "frozen", self._path / "indexes"
        self.lock = FileLock(home / "uploads" / "lock")

    def sizes(self) -> dict[str, int]:
        """Each file's size, by its path. It runs for each upload, and `Path` is slow."""
        sizes = {}
        for parent, _, names in os.walk(self.folder):
            for path in (f"{parent}/{name}" for name in names):
                with suppress(FileNotFoundError):  # It is being removed.
                    sizes[path] = os.lstat(path).st_size
        return sizes

    @property
    def changed(self) -> float:
        """When a file was last added or removed, or 0."""
        with suppress(FileNotFoundError):
            return self._path.stat().st_mtime
        return 0

    def add(self, name: str, length: int, chunks: Iterable[bytes]) -> bool:
        """Store a file whole or not at all, and say whether it replaced one.

        `length` is what the sender says, so that a large file with no room is refused at once.
        """
        path = self._place(name)
        if length > _LARGE_BYTES:
            self._check_room(path, length)
        with storing(path), ExitStack() as held, atomic_write(path, self._path) as partial:
            with partial.open("wb") as file:
                file.writelines(chunks)
            held.enter_context(self.lock)
            self._check_room(path, partial.stat().st_size)
            return path.exists()

    def remove(self, name: str) -> None:
        path = self._place(name)
        with storing(path), self.lock, suppress(FileNotFoundError):
            self._check_unfrozen()
            path.unlink()
            self._path.touch()

    def freeze(self) -> None:
        """Call it with `lock` held."""
        with storing(self._frozen):
            self._frozen.touch()

    def note_index(self, name: str) -> None:
        """An index has the files' text, so it must go when they do."""
        with storing(self._indexes):
            self._indexes.mkdir(exist_ok=True)
            (self._indexes / name).touch()

    def discard(self) -> None:
        """Remove the files and their indexes, unless a run reads them."""
        with storing(self._path), self.lock:
            if not self._frozen.exists():
                self.delete()

    def delete(self) -> None:
        # Imported late: the tools load LangChain, and a server with nothing to delete need not.
        from oncourse.tools.sources.fingerprint import index_files

        with storing(self._path):
            indexes = index_files(self._home / "index")
            for noted in self._indexes.glob("*"):
                for path in indexes.get(noted.name, ()):
                    path.unlink(missing_ok=True)
            if self._path.exists():
                shutil.rmtree(self._path)

    def _place(self, name: str) -> Path:
        """`name` may have folders in it, as when a folder is dropped."""
        parts = unicodedata.normalize("NFC", name).split("/")
        if _FORBIDDEN.search(name) or {"", ".", ".."} & set(parts):
            raise InputError("No file can be stored under this name. Rename it.")
        lengths = [len(part.encode()) for part in parts]
        if max(lengths) > _NAME_BYTES or sum(lengths) > _PATH_BYTES:
            raise InputError("Its name is too long. Rename it.")
        path = self.folder.joinpath(*parts)
        if os.path.realpath(path) != str(path):
            raise InputError("Its place among the uploads is a link. Rename it.")
        if path.is_dir() or any(parent.is_file() for parent in path.parents):
            raise InputError("A file and a folder cannot have one name. Rename one of them.")
        return path

    def _check_room(self, path: Path, length: int) -> None:
        self._check_unfrozen()
        sizes = self.sizes() | {str(path): length}
        if len(sizes) > MAX_FILES or sum(sizes.values()) > MAX_TOTAL_BYTES:
            raise InputError(
                f"One question takes up to {MAX_FILES:,} files and {MAX_TOTAL_BYTES // 10**9} GB. "
                "For more, give their folder to `oncourse serve --sources`."
            )

    def _check_unfrozen(self) -> None:
        if self._frozen.exists():
            raise InputError("A run has started on these files. Clear the form, and add yours.")


def drafts_in(sources: Iterable[str]) -> set[str]:
    """The drafts that these sources may be in. By id, since the home may have moved."""
    return {part for source in sources for part in Path(source).parts if _ID.fullmatch(part)}


def drafts_of(store: Store, run: str) -> set[str]:
    """The drafts that any version of a run's goal reads."""
    events = store.events(run, kinds=["started", "goal_edited"])
    goals = (event.goal for event in events if isinstance(event, Started | GoalEdited))
    return drafts_in(source for goal in goals for source in goal.sources)


def remove_abandoned(home: Home) -> None:
    """Delete the uploads that no run reads, and that nobody has changed for a day."""
    names = [path.name for path in home.path.glob("uploads/*") if _ID.fullmatch(path.name)]
    if not names:
        return
    before = time.time() - ABANDONED_SECONDS
    used = {draft for run in home.ids() for draft in drafts_of(home.store, run)}
    for upload in (Upload(home.path, name) for name in names if name not in used):
        with upload.lock:
            # A run that started meanwhile has changed it, by freezing it.
            if upload.changed < before:
                upload.delete()
