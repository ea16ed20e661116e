"""What a run would read of some folders, with no run made and no model called."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal

from oncourse.records.artifact import Source
from oncourse.records.errors import InputError, ToolError
from oncourse.records.record import Record
from oncourse.tools.sources.index import DocumentEntry
from oncourse.tools.sources.library import Library, Progress


class FileReading(Record):
    """How one file was read. `notes` has why it was skipped, or what to know of its text."""

    uri: str
    status: Literal["read", "partly read", "skipped"]
    notes: list[str]
    title: str = ""
    characters: int = 0
    language: str = ""


class SourceSurvey:
    """Folders or files, indexed in `home` just as a run with those sources would have them."""

    def __init__(self, paths: Sequence[Path], home: Path, progress: Progress) -> None:
        self._library = Library(paths, home / "index")
        self._library.check_paths()
        _, self._skipped = self._library.refresh(progress)

    def files(self) -> list[FileReading]:
        """Each file, in order."""
        return sorted(self._files(), key=lambda each: each.uri)

    def names_in(self, folder: Path) -> dict[str, str]:
        """By uri, the path within `folder` of each file that is there."""
        paths = self._library.paths().items()
        return {uri: p.relative_to(folder).as_posix() for uri, p in paths if folder in p.parents}

    def text(self, uri: str) -> Source:
        """A document, as `read` gives it to a model."""
        if uri in self._skipped:
            raise InputError(f"{uri} gives no text: {self._skipped[uri]}.")
        try:
            return self._library.read(uri)
        except ToolError as error:
            raise InputError(str(error)) from error

    def _files(self) -> Iterator[FileReading]:
        yield from map(_read, self._library.every_entry())
        for uri, why in self._skipped.items():
            yield FileReading(uri=uri, status="skipped", notes=[why])


def _read(entry: DocumentEntry) -> FileReading:
    return FileReading(
        uri=entry.uri,
        status="partly read" if entry.unread else "read",
        notes=entry.notes,
        title=entry.title,
        characters=entry.characters,
        language=entry.language,
    )
