"""Forks a run: makes a new run with a copy of another's history up to a checkpoint."""

import shutil
from collections.abc import Sequence
from typing import Any

from oncourse.journal.authorship import inherit_writes
from oncourse.ledger.batch_state import SEND
from oncourse.ledger.database import retry_transaction, storing
from oncourse.ledger.ledger import Ledger
from oncourse.ledger.store import Store
from oncourse.memory.membership import join
from oncourse.records import events as ev
from oncourse.records.errors import InputError
from oncourse.runtime import pause_watch
from oncourse.runtime.folder import RunFolder
from oncourse.runtime.mirror import publish


def find_checkpoint(ledger: Ledger, checkpoint: Any, default: int) -> ev.Stepped:
    """The checkpoint with this id, or with none given the one at the index `default`."""
    events = ledger.store.events(ledger.run_id, kinds=["checkpoint"])
    steps = {str(event.step): event for event in events if isinstance(event, ev.Stepped)}
    if checkpoint is None:
        return list(steps.values())[default]
    if found := steps.get(str(getattr(checkpoint, "id", checkpoint))):
        return found
    raise InputError(
        f"Run {ledger.run_id} has no checkpoint {checkpoint!r}; it has 0 to {len(steps) - 1}. "
        f"`oncourse checkpoints {ledger.run_id}` lists them."
    )


@retry_transaction
def fork(parent: Ledger, cut: ev.Stepped, steering: Sequence[ev.Event], run_id: str) -> Ledger:
    """Make the new run, with the parent's accepted files. The parent is only read."""
    store = parent.store
    up_to, runs = cut.id, [parent.run_id]
    if any(isinstance(event, ev.Reopened) for event in steering):
        # A retry keeps every receipt, and must not repeat what an earlier retry did.
        up_to = _last_receipt(parent, up_to)
        runs += _forked_at(parent, up_to)
    later = [each for run in runs for each in _later_effects(store, run, up_to)]
    forked = ev.Forked(parent=parent.run_id, checkpoint=str(cut.step), later_effects=later)
    with store.transaction():
        store.add_run(run_id, past_of=parent.run_id, up_to=up_to)
        store.append(run_id, [forked, *steering], parent.clock.now())
        ledger = Ledger(store, run_id, parent.clock)
        join(store, run_id, ledger.state.plan.goal.series, parent.run_id)
        inherit_writes(parent, ledger)
        for pause in pause_watch.open_pauses(ledger):
            # A person's answer about an effect applies to one run, so the fork must ask again.
            if pause.tool:
                pause_watch.answer(ledger, pause, "fork")
        # Inside the transaction, so that no run exists without its files.
        copy_files(ledger, RunFolder(store.home, parent.run_id), RunFolder(store.home, run_id))
    return ledger


def _last_receipt(parent: Ledger, after: int) -> int:
    calls = parent.store.events(parent.run_id, after=after, kinds=["tool_call"])
    return max((call.id for call in calls if call.key in parent.state.receipts), default=after)


def _forked_at(parent: Ledger, position: int) -> list[str]:
    """The runs that go on from the parent's event with this id."""
    following = {run: parent.store.event(run, position + 1) for run in parent.store.runs()}
    return [
        run
        for run, event in following.items()
        if isinstance(event, ev.Forked) and event.parent == parent.run_id
    ]


def _later_effects(store: Store, run: str, after: int) -> list[tuple[str, dict[str, Any]]]:
    """The effects begun after the fork point, by the run or by any of its ancestors."""
    inherited: list[tuple[str, dict[str, Any]]] = []
    own: dict[str, tuple[str, dict[str, Any]]] = {}
    for event in store.events(run, after=after, kinds=["intent", "forked"]):
        if isinstance(event, ev.Intended) and not event.effect.startswith(f"{SEND}:"):
            own[event.effect] = event.tool, event.input
        elif isinstance(event, ev.Forked):
            inherited += event.later_effects
    return [*inherited, *own.values()]


def copy_files(ledger: Ledger, parent: RunFolder, folder: RunFolder) -> None:
    for event in ledger.store.events(ledger.run_id, kinds=["merged"]):
        publish(ledger, folder, event)
    for entry in ledger.state.plan.unfinished.values():
        directory = parent.attempt(entry.id, entry.attempt)
        if (entry.status == "running" or entry.resuming) and directory.is_dir():
            with storing(directory):
                target = folder.attempt(entry.id, entry.attempt)
                shutil.copytree(directory, target, symlinks=True, dirs_exist_ok=True)
