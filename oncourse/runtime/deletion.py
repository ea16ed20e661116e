"""Deletes a run for good, with the texts, indexes and uploads that no other run or series uses."""

import shutil
from itertools import chain
from pathlib import Path

from oncourse.ledger.database import retry_transaction, storing
from oncourse.ledger.ledger import Ledger
from oncourse.ledger.store import Store
from oncourse.ledger.text_references import TextReferences
from oncourse.memory.membership import expel, schedules_of
from oncourse.records.errors import InputError, StorageError
from oncourse.runtime.folder import RunFolder
from oncourse.runtime.uploads import Upload, drafts_in, drafts_of
from oncourse.tools.sources.fingerprint import index_files
from oncourse.tools.sources.library import Library


def delete_run(ledger: Ledger) -> None:
    """Its rows go last, so that a deletion that is cut short can be asked for again."""
    store, run = ledger.store, ledger.run_id
    folder, snapshot = RunFolder(store.home, run), store.home / "snapshots" / run
    ledger.refresh()
    _check_unscheduled(store, run)
    folder.make()
    with store.lease(run).held():
        ledger.refresh()
        if store.shared:
            from oncourse.runtime.postgres_saver import FencedPostgresSaver
            from oncourse.runtime.queues import drop_jobs

            drop_jobs(ledger)
            FencedPostgresSaver(ledger).delete_run()
        # The long read is made here, while others can still write.
        references = TextReferences(store, without=run)
        references.catch_up()
        _remove(snapshot, *(path for path in folder.path.iterdir() if path != folder.state))
        folder.tidy()
        _delete_rows(store, run, references)
        # Again, since a reader may have written either meanwhile.
        _remove(snapshot, folder.path)
    try:
        store.db.erase_deleted()
    except StorageError as error:
        raise StorageError(
            f"Run {run} is deleted, but its text may be left in {store.path} until the next "
            f"deletion there, or `VACUUM; PRAGMA wal_checkpoint(TRUNCATE)`. {error}"
        ) from error


def _check_unscheduled(store: Store, run: str) -> None:
    for schedule in schedules_of(store):
        if schedule.run == run:
            raise InputError(
                f"The next run of the series {schedule.series} will take its goal from run {run}. "
                "Delete it after that has started, or first use `oncourse schedule SERIES --stop`."
            )


@retry_transaction
def _delete_rows(store: Store, run: str, references: TextReferences) -> None:
    with store.transaction(run), store.transaction():
        store.db.lock_texts()
        references.catch_up()
        for name in references.unused():
            store.rows("DELETE FROM texts WHERE hash = ?", name)
        expel(store, run)
        drafts = drafts_of(store, run) - drafts_in(chain.from_iterable(references.sources))
        store.remove_run(run)
        for draft in drafts:
            Upload(store.home, draft).delete()
        # Here, since no run can start and want an index before this transaction ends.
        _remove_unused_indexes(store.home / "index", references.sources)


def _remove_unused_indexes(folder: Path, sources: set[tuple[str, ...]]) -> None:
    used = {Library([*map(Path, each)], folder).name for each in sources}
    for name, paths in index_files(folder).items():
        if name not in used:
            _remove(*paths)


def _remove(*paths: Path) -> None:
    for path in paths:
        with storing(path):
            if path.is_dir() and not path.is_symlink():
                shutil.rmtree(path)
            else:
                path.unlink(missing_ok=True)
