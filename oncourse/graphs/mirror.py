"""On a shared home, each machine's folder for a run is a copy that is filled from the ledger."""

from filelock import FileLock

from oncourse.graphs.folder import Folder
from oncourse.ledger.database import storing
from oncourse.ledger.ledger import Ledger
from oncourse.planner.table import table_csv
from oncourse.records.events import Merged


def catch_up(ledger: Ledger, folder: Folder) -> None:
    """Write the accepted files that this machine has yet to see, and the report if there is one."""
    folder.make()
    mark, store = folder.state / "mirrored", ledger.store
    with storing(folder.path), FileLock(folder.state / "mirror.lock"):
        done = int(mark.read_text()) if mark.exists() else 0
        with store.lock:
            state = ledger.refresh()
            position, ending = state.position, state.board.ending
        if position == done:
            return
        for event in store.events(ledger.run_id, after=done, kinds=["merged"]):
            assert isinstance(event, Merged)
            for name, stored in event.result.files.items():
                folder.publish(name, store.data(stored))
        if ending and ending.id > done:
            folder.write("report.md", ledger.text(ending.output))
            if state.board.goal.columns:
                folder.write("table.csv", table_csv(state.board))
        folder.write(mark, str(position))
