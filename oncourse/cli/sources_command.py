"""The command that shows what a run would read: sources."""

import time
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from oncourse.cli.options import AsJson, HomePath
from oncourse.cli.output import columns, say, say_json, say_lines, tell
from oncourse.records.errors import InputError
from oncourse.text.bounded import count

if TYPE_CHECKING:
    from oncourse.tools.sources.library import Progress
    from oncourse.views.source_survey import FileReading, SourceSurvey

# With more files than this, only those with something to say are listed.
_FEW = 50
_PROGRESS_SECONDS = 5


def sources(
    paths: Annotated[list[str], Argument(metavar="PATH...", hidden=True)],
    every: Annotated[bool, Option("--all", help="List every file, however many.")] = False,
    home: HomePath = None,
    as_json: AsJson = False,
) -> None:
    """Show what a run would read of some folders.

    It lists what is read, partly read or skipped, and why, and calls no model. Given one file, or
    a folder and then a file's name in it, it prints the text that a model would see.
    """
    from oncourse.runtime.home import Home
    from oncourse.tools.sources.folders import as_on_disk
    from oncourse.views.source_survey import SourceSurvey

    if not all(each.strip() for each in paths):
        raise InputError("A PATH is empty. Name a folder, or . for this one.")
    roots = [as_on_disk(Path(each).expanduser()) for each in paths]
    if len(roots) == 2 and roots[0].is_dir() and not roots[1].exists():
        inside = as_on_disk(roots[0] / paths[1])
        roots = [inside] if inside.is_file() else roots
    if len(roots) == 1 and roots[0].is_file():
        # No run is likely to want an index of this one file, so none is kept.
        with TemporaryDirectory() as scratch:
            return _show_text(SourceSurvey(roots, Path(scratch), _progress()), as_json)
    files = SourceSurvey(roots, Home(home).path, _progress()).files()
    return say_json(files) if as_json else _show_files(files, every)


def _progress() -> "Progress":
    told_at = time.monotonic()

    def progress(done: int, total: int) -> None:
        nonlocal told_at
        if time.monotonic() - told_at > _PROGRESS_SECONDS:
            tell(f"Read {done:,} of {count(total, 'file')}.")
            told_at = time.monotonic()

    return progress


def _show_text(survey: "SourceSurvey", as_json: bool) -> None:
    (file,) = survey.files()
    document = survey.text(file.uri)
    if as_json:
        return say_json(file.model_dump() | {"text": document.text})
    for note in file.notes:
        tell(f"{file.uri}: {note}.")
    pages = document.text.split("\f")
    if not document.page:
        return say("\n".join(pages))
    return say_lines(f"--- page {n} ---\n{text.strip()}" for n, text in enumerate(pages, 1))


def _show_files(files: "list[FileReading]", every: bool) -> None:
    listed = [each for each in files if every or each.notes or len(files) <= _FEW]
    if listed:
        rows = [["FILE", "CHARACTERS", "HOW IT WAS READ"], *map(_row, listed)]
        say_lines([*columns(rows), ""])
    counts = Counter(each.status for each in files)
    tally = ", ".join(f"{counts[s]:,} {s}" for s in ("read", "partly read", "skipped") if counts[s])
    say(f"{count(len(files), 'file')}: {tally}." if files else "There are no files there.")
    if len(listed) < len(files):
        say("--all also lists those that were read in full.")


def _row(file: "FileReading") -> list[str]:
    if file.status == "skipped":
        return [file.uri, "", f"skipped: {file.notes[0]}"]
    notes = file.notes if file.status == "partly read" else ["read", *file.notes]
    return [file.uri, f"{file.characters:,}", "; ".join(notes)]
