"""Keeping a file that an executor wrote from being quoted, whichever tool read it back."""

import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from urllib.parse import unquote

from oncourse.journal.attempt import Attempt
from oncourse.journal.outputs import MAX_RESULT, Reading, load, may_quote
from oncourse.ledger.ledger import Ledger
from oncourse.ledger.store import PreparedText
from oncourse.records.artifact import OWN_WORK
from oncourse.records.brief import Brief
from oncourse.records.events import Recorded, ToolCalled
from oncourse.records.record import strings_in

_LONGEST_NAME = 1_000
_MOST_NAMES = 100
_SAMPLE = 20_000
# A file's time comes from a coarser clock than the ledger's, and lags it.
_LAG = timedelta(milliseconds=10)
_ENDS = ("attempt_parked", "attempt_ended")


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
                own.add(each.source.uri)
            else:
                readings.append(each)
    return readings, own


def _named(brief: Brief, reading: Reading) -> set[Path]:
    """The files that the call's arguments or the source's own names could mean."""
    source, found = reading.source, set()
    names = dict.fromkeys([source.uri, source.link, *strings_in(reading.call.input)])
    for name in [name for name in names if 0 < len(name) < _LONGEST_NAME][:_MOST_NAMES]:
        if name.startswith("file://"):
            name = unquote(name.removeprefix("file://"))
        for folder in (str(brief.directory), ".", *brief.goal.sources):
            with suppress(OSError, ValueError):  # Most arguments are no path at all.
                if (path := Path(folder, name)).is_file():
                    found.add(path.resolve())
    return found


def _is_own(attempt: Attempt, brief: Brief, path: Path, reading: Reading) -> bool:
    ledger = attempt.ledger
    with suppress(OSError):  # The file has since been deleted.
        if path.is_relative_to((ledger.store.home / "runs" / ledger.run_id).resolve()):
            return _came_from(path, reading)
        if any(path.is_relative_to(Path(root).resolve()) for root in brief.goal.sources):
            # Not the ctime, which a chmod, a new link or a backup program changes too.
            written = datetime.fromtimestamp(path.stat().st_mtime, UTC)
            if _was_working(attempt, written) and _came_from(path, reading):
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


def _came_from(path: Path, reading: Reading) -> bool:
    """Whether they share text. A name alone proves nothing: notes may be named for their source."""
    with path.open(errors="replace", encoding="utf-8") as file:
        written = file.read(MAX_RESULT)
    read = reading.source.text
    lines = (line for line in map(str.strip, written[:_SAMPLE].splitlines()) if line)
    shared = sum(len(line) for line in lines if line in read[: 2 * _SAMPLE])
    return read.strip() in written or 2 * shared > len(written[:_SAMPLE].strip())
