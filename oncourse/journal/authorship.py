"""Keeping a file that an executor wrote from being quoted, whichever tool read it back."""

import json
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import product
from pathlib import Path
from urllib.parse import unquote

from oncourse.journal.attempt import Attempt
from oncourse.journal.outputs import MAX_RESULT, Reading, load, may_quote
from oncourse.ledger.ledger import Ledger
from oncourse.ledger.nested import WROTE
from oncourse.ledger.store import PreparedText
from oncourse.records.artifact import OWN_WORK
from oncourse.records.brief import Brief
from oncourse.records.events import Recorded, ToolCalled
from oncourse.records.record import digest, strings_in

_LONGEST_NAME = 1_000
_MOST_NAMES = 100
_SAMPLE = 20_000
# A file's time comes from a coarser clock than the ledger's, and lags it.
_LAG = timedelta(milliseconds=10)
_ENDS = ("attempt_parked", "attempt_ended")
_UNDONE = ":undone"
_SHELL = f"{WROTE}shell"


@dataclass(frozen=True)
class IndexedCopies:
    """Gives a source file's text as it was indexed, and when that text had been written."""

    of: Callable[[Path], tuple[str, datetime] | None]


def note(attempt: Attempt, call: ToolCalled, texts: Sequence[PreparedText]) -> None:
    """Record which of a call's sources the executor wrote, before the files can change."""
    if (brief := attempt.deps.get(Brief)) is None:
        return
    for reading in load(attempt.ledger, call, texts)[1]:
        if any(_is_own(attempt, brief, path, reading) for path in _named(brief, reading)):
            key = f"own:{attempt.name}:{call.key}:{reading.stored}"
            uri = attempt.ledger.put_json(json.dumps(reading.source.uri))
            attempt.record(Recorded, key=key, output=uri)


def quotable(ledger: Ledger, attempt_name: str) -> tuple[list[Reading], set[str]]:
    """The sources that an attempt read and did not write, and the names of those it wrote."""
    prefix = f"own:{attempt_name}:"
    noted = {event.key for event in ledger.under(prefix, Recorded)}
    readings, own = [], set()
    for call in ledger.under(f"tool:{attempt_name}:", ToolCalled):
        if not may_quote(ledger, call):
            own |= {f"tool:{call.tool}", *strings_in(call.input)}
        for each in load(ledger, call)[1]:
            if f"{prefix}{call.key}:{each.stored}" in noted:
                own |= {each.source.uri, *strings_in(call.input)}
            elif each.source.uri.startswith(OWN_WORK):
                own |= {each.source.uri, each.source.uri.removeprefix(OWN_WORK)}
            else:
                readings.append(each)
    return readings, own


def note_write(attempt: Attempt, path: str, call: str) -> None:
    """Record that a call writes a graph's file. It holds for the run: a backend may be shared."""
    attempt.record_text(Recorded, json.dumps(path), key=f"{_writes_to(path)}{call}")


def undo_write(attempt: Attempt, path: str, call: str) -> None:
    """Record that the call did not write it after all."""
    attempt.record_text(Recorded, json.dumps(path), key=f"{_writes_to(path)}{call}{_UNDONE}")


def was_written(ledger: Ledger, path: str) -> bool:
    keys = {str(event.key) for event in ledger.outermost.under(_writes_to(path), Recorded)}
    return any(not key.endswith(_UNDONE) and key + _UNDONE not in keys for key in keys)


def inherit_writes(parent: Ledger, fork: Ledger) -> None:
    """Give a fork its parent's later writes too: a backend's files do not go back in time."""
    if written := parent.under(WROTE, Recorded):
        output = fork.put_json("true")
        fork.append(*(Recorded(key=each.key, output=output) for each in written))


def _writes_to(path: str) -> str:
    return f"{WROTE}{digest(path.casefold())}:"  # Many file systems ignore case.


def note_shell(attempt: Attempt) -> None:
    """Record that a graph has run a command, which may have written any file."""
    attempt.record_text(Recorded, "true", key=_SHELL)


def shell_may_have_written(attempt: Attempt, path: str, text: str) -> bool:
    """After a command, only a file of the goal's sources can be told from the graph's own."""
    if not (attempt.ledger.outermost.get(_SHELL, Recorded) and (brief := attempt.deps.get(Brief))):
        return False
    roots = [Path(root).resolve() for root in brief.goal.sources]
    files = (file for file in _files(brief, [path]) if any(map(file.is_relative_to, roots)))
    return not any(_came_from(file, text) for file in files)


def _named(brief: Brief, reading: Reading) -> set[Path]:
    """The files that the call's arguments or the source's own names could mean."""
    source = reading.source
    return _files(brief, dict.fromkeys([source.uri, source.link, *strings_in(reading.call.input)]))


def _files(brief: Brief, names: Iterable[str]) -> set[Path]:
    found = set()
    for name in [name for name in names if 0 < len(name) < _LONGEST_NAME][:_MOST_NAMES]:
        if name.startswith("file://"):
            name = unquote(name.removeprefix("file://"))
        # A graph's backend puts a slash before a path within its folder.
        spellings = name, name.lstrip("/")
        for folder, spelt in product((str(brief.directory), ".", *brief.goal.sources), spellings):
            with suppress(OSError, ValueError):  # Most arguments are no path at all.
                if (path := Path(folder, spelt)).is_file():
                    found.add(path.resolve())
    return found


def _is_own(attempt: Attempt, brief: Brief, path: Path, reading: Reading) -> bool:
    ledger = attempt.ledger.outermost
    with suppress(OSError):  # The file has since been deleted.
        if path.is_relative_to((ledger.store.home / "runs" / ledger.run_id).resolve()):
            return _came_from(path, reading.source.text)
        if any(path.is_relative_to(Path(root).resolve()) for root in brief.goal.sources):
            # Not the ctime, which a chmod, a new link or a backup program changes too.
            written = datetime.fromtimestamp(path.stat().st_mtime, UTC)
            if _was_working(attempt, written) and _came_from(path, reading.source.text):
                return not _is_older(attempt, path, reading)
    return False


def _is_older(attempt: Attempt, path: Path, reading: Reading) -> bool:
    """Whether the file already had what was read, at a time when the subgoal was not running."""
    if not (indexed := attempt.need(IndexedCopies).of(path)):
        return False
    text, written = indexed
    return reading.source.text.strip() in text and not _was_working(attempt, written)


def _was_working(attempt: Attempt, moment: datetime) -> bool:
    """Whether the subgoal was running at that time. A file added during a pause is a source."""
    ledger, moment = attempt.ledger, moment + _LAG
    if not ledger.state.started <= moment <= ledger.clock.now() + _LAG:
        return False
    store, run, working = ledger.store, ledger.run_id, False
    for event in store.events(run, kinds=["dispatched", *_ENDS], subgoal=attempt.subgoal):
        if event.at <= (moment - _LAG if event.kind in _ENDS else moment):
            working = event.kind not in _ENDS
    return working


def _came_from(path: Path, read: str) -> bool:
    """Whether they share text. A name alone proves nothing: notes may be named for their source."""
    with path.open(errors="replace", encoding="utf-8") as file:
        written = file.read(MAX_RESULT)
    lines = (line for line in map(str.strip, written[:_SAMPLE].splitlines()) if line)
    shared = sum(len(line) for line in lines if line in read[: 2 * _SAMPLE])
    return read.strip() in written or 2 * shared > len(written[:_SAMPLE].strip())
