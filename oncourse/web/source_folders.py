"""The folders that the page may pick as sources: those given to `serve --sources`, and below."""

import os
from collections.abc import Sequence
from pathlib import Path

from oncourse.records.errors import InputError
from oncourse.records.record import Json
from oncourse.web.window import Window


class SourceFolders:
    def __init__(self, given: Sequence[str], home: Path) -> None:
        self._home = home.resolve()
        self.roots = list(dict.fromkeys(map(_root, given)))

    def checked(self, name: str) -> Path:
        """The real path of a folder that may be picked."""
        path = Path(os.path.realpath(name if name.isprintable() else ascii(name)))
        if not any(map(path.is_relative_to, self.roots)):
            raise InputError(
                f"{name[:300]} is not under a folder that was given to `oncourse serve --sources`."
            )
        if not os.path.isdir(path):  # noqa: PTH112 (Path.is_dir can raise)
            raise InputError(f"There is no folder {name[:300]}.")
        return path

    def listed(self, window: Window) -> Json:
        """The folders in the one whose path is the window's `id`; with none, the given ones."""
        paths = self.roots if window.id is None else self._inside(self.checked(window.id))
        return window.of(
            paths, lambda path: {"path": str(path), "name": path.name, "opens": self._opens(path)}
        )

    def _inside(self, folder: Path) -> list[Path]:
        try:
            with os.scandir(folder) as entries:
                paths = [Path(each) for each in entries if each.is_dir(follow_symlinks=False)]
        except OSError as error:
            raise InputError(f"Cannot list {folder}: {error.strerror}.") from error
        shown = (p for p in paths if p.name.isprintable() and p.name[0] != "." and p != self._home)
        return sorted(shown, key=lambda path: path.name.casefold())

    def _opens(self, folder: Path) -> bool:
        return os.access(folder, os.R_OK) and bool(self._inside(folder))


def _root(name: str) -> Path:
    path = Path(os.path.realpath(Path(name).expanduser()))
    if not (name.strip() and os.path.isdir(path)):  # noqa: PTH112
        raise InputError(f"--sources got {name!r}, which is not a folder. Correct it.")
    return path
