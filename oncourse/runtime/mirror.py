"""Copying accepted files and the report from the ledger into a run's folder."""

from pathlib import Path

from filelock import FileLock

from oncourse.ledger.database import storing
from oncourse.ledger.ledger import Ledger
from oncourse.records.events import Ended, Event, Merged
from oncourse.report.table import table_csv
from oncourse.runtime.folder import RunFolder


def has_files(event: Event) -> bool:
    return isinstance(event, Ended) or (isinstance(event, Merged) and bool(event.result.files))


def publish(ledger: Ledger, folder: RunFolder, event: Event) -> None:
    """Write the files that an event accepts, or the report that it ends with."""
    if isinstance(event, Merged):
        for name, stored in event.result.files.items():
            folder.publish(event.result.path_of(name), ledger.store.data(stored))
    elif isinstance(event, Ended):
        folder.write("report.md", ledger.store.data(event.output))
        if event.evidence:
            folder.write("evidence.md", ledger.store.data(event.evidence))
        if ledger.state.plan.goal.columns:
            folder.write("table.csv", table_csv(ledger.state.plan))


def catch_up(ledger: Ledger, folder: RunFolder) -> None:
    """Write the accepted files that this machine has yet to see, and the report if there is one."""
    folder.make()
    mark, store = folder.state / "mirrored", ledger.store
    with storing(folder.path), FileLock(folder.state / "mirror.lock"):
        done = _mirrored(ledger, mark)
        with store.lock:
            state = ledger.refresh()
            position, at, ending = state.position, state.updated, state.plan.ending
        if position == done:
            return
        for event in store.events(ledger.run_id, after=done, kinds=["merged"]):
            publish(ledger, folder, event)
        if ending and ending.id > done:
            publish(ledger, folder, ending)
        folder.write(mark, f"{position} {at.timestamp()}")


def _mirrored(ledger: Ledger, mark: Path) -> int:
    """The last event copied to the folder, checked since a restored backup reuses event ids."""
    try:
        position, at = mark.read_text().split()
        event = ledger.store.event(ledger.run_id, int(position))
        return event.id if event and event.at.timestamp() == float(at) else 0
    except (FileNotFoundError, ValueError):
        return 0
