"""Fork: a new run whose past is another's, up to a checkpoint."""

import shutil

from oncourse.graphs.folder import Folder
from oncourse.ledger.ledger import Ledger
from oncourse.ledger.store import storing
from oncourse.records import events as ev
from oncourse.records.goal import Goal


def fork(parent: Ledger, cut: ev.Stepped, folder: Folder, run_id: str, goal: Goal | None) -> Ledger:
    """Make the new run, with the parent's accepted files. The parent is only read."""
    store = parent.store
    intents = store.events(parent.run_id, after=cut.id, kinds=["intent"])
    later = {each.effect: each for each in intents if isinstance(each, ev.Intended)}
    forked = ev.Forked(
        parent=parent.run_id,
        checkpoint=str(cut.step),
        later_effects=[(each.tool, each.input) for each in later.values()],
    )
    edits = [ev.GoalEdited(goal=goal, why=f"forked from {parent.run_id}")] if goal else []
    with store.transaction():
        store.add_run(run_id, past_of=parent.run_id, up_to=cut.id)
        store.append(run_id, [forked, *edits], parent.clock.now())
        ledger = Ledger(store, run_id, parent.clock)
        # Inside the transaction, so that no run exists without its files.
        _copy_files(ledger, Folder(store.home, parent.run_id), folder)
    return ledger


def _copy_files(ledger: Ledger, parent: Folder, folder: Folder) -> None:
    for event in ledger.store.events(ledger.run_id, kinds=["merged"]):
        assert isinstance(event, ev.Merged)
        for name, stored in event.result.files.items():
            folder.publish(name, ledger.store.data(stored))
    for entry in ledger.state.board.unfinished.values():
        directory = parent.attempt(entry.id, entry.attempt)
        if (entry.status == "running" or entry.resuming) and directory.is_dir():
            with storing(directory):
                target = folder.attempt(entry.id, entry.attempt)
                shutil.copytree(directory, target, symlinks=True, dirs_exist_ok=True)
