"""Runs a command outside git: in the attempt's directory, or directly in a user's folder."""

import json
import os
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from oncourse.executors.workplace import Workplace
from oncourse.journal.journal import Journal
from oncourse.records.brief import Brief
from oncourse.records.errors import OncourseError
from oncourse.system.commands import file_lock, uncancellable
from oncourse.system.threads import in_thread
from oncourse.text.bounded import line

MAX_FILES = 200_000
MAX_KEPT = 1_000
_MOST_SHOWN, _EXCERPT = 100, 12_000

# Runs the command, and returns its exit status and the end of its output.
Launch = Callable[[], Awaitable[tuple[int, str]]]


class OwnDirectory(Workplace):
    """Runs in the attempt's directory. The files that the command writes there are its output."""

    # The names of the prompts that tell the command how its output is collected.
    terms: tuple[str, ...] = ("command",)

    @asynccontextmanager
    async def opened(self) -> AsyncIterator[Path]:
        async with file_lock(self.directory):
            yield self.directory

    async def work(self, brief: Brief, launch: Launch) -> list[str]:
        """Run the command unless it has already finished, and return its output files' names."""
        names = await self._touched(self.journal, brief.directory, launch)
        if len(names) > MAX_KEPT:
            raise OncourseError(
                f"The command left {len(names):,} files, over the limit of {MAX_KEPT:,}. "
                "Delete those that are not results."
            )
        files = [name for name in names if _is_plain(brief.directory / name)]
        for name in files:
            if _shown(name) != name:
                raise OncourseError(f"The file name {_shown(name)} is not UTF-8. Rename it.")
        return files

    def _ended(self, status: int, output: str) -> None:
        if status:
            said = f"The command ended with exit status {status}:\n{output}"
            raise OncourseError(said.rstrip(":\n"))
        self.printed = output

    async def _touched(self, since: Journal, folder: Path, launch: Launch) -> list[str]:
        home = self.journal.ledger.store.home.resolve()
        before = await since.once("before", lambda: in_thread(_stamps, folder, home))
        self._ended(*await self.journal.once("command", launch))

        async def compare() -> list[str]:
            after = await in_thread(_stamps, folder, home)
            return sorted(name for name in before | after if before.get(name) != after.get(name))

        names: list[str] = await uncancellable(self.journal.once("touched", compare))
        return names


class InPlace(OwnDirectory):
    """A folder outside git. Changes cannot be undone there, so attempts run one at a time."""

    def __init__(self, journal: Journal, directory: Path, folder: Path) -> None:
        super().__init__(journal, directory)
        self._folder = folder
        self._names: list[str] = []

    @asynccontextmanager
    async def opened(self) -> AsyncIterator[Path]:
        async def exists(_: str) -> None:
            if not self._folder.is_dir():
                raise OncourseError(f"its cwd, {self._folder}, is not a folder. Make it")

        await self.journal.pause_on_failure("command", "folder", exists)
        async with file_lock(self._folder):
            yield self._folder

    async def work(self, brief: Brief, launch: Launch) -> list[str]:
        # Since the subgoal's first attempt: refused changes are still there, and are judged again.
        since = Journal(self.journal.ledger, self.journal.meter, json.dumps(brief.subgoal.id))
        self._names = await self._touched(since, self._folder, launch)
        return []

    async def changes(self) -> list[str]:
        if not self._names:
            return []
        paths = {_shown(name): self._folder / name for name in self._names}
        kept = {name: path for name, path in paths.items() if os.path.lexists(path)}
        summary = [f"{'Written' if name in kept else 'Deleted'}: {name}" for name in paths]
        shown = list(kept.items())[:_MOST_SHOWN]
        return ["\n".join(summary), *(f"{name} now has:\n{_start(path)}" for name, path in shown)]


def _shown(name: str) -> str:
    return os.fsencode(name).decode(errors="replace")


def _is_plain(path: Path) -> bool:
    return path.is_file() and not path.is_symlink()


def _start(path: Path) -> str:
    if not _is_plain(path):
        return "(not a plain file)"
    try:
        with path.open(encoding="utf-8", errors="replace") as file:
            text = file.read(_EXCERPT + 1)
    except OSError as error:
        return f"({error.strerror})"
    if "\0" in text:
        return "(binary)"
    return f"{text[:_EXCERPT]}…" if len(text) > _EXCERPT else text


def _stamps(root: Path, home: Path) -> dict[str, str]:
    stamps: dict[str, str] = {}
    for folder, folders, files in os.walk(root):
        folders[:] = [name for name in folders if Path(folder, name) != home]
        for path in (Path(folder, name) for name in files):
            with suppress(FileNotFoundError):
                status = path.lstat()
                stamps[str(path.relative_to(root))] = f"{status.st_size} {status.st_mtime_ns}"
        if len(stamps) > MAX_FILES:
            raise OncourseError(
                f"{line(str(root), 300)} has over {MAX_FILES:,} files, too many to watch for "
                "changes. Give the command a smaller cwd, or use a git repository."
            )
    return stamps
