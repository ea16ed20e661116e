"""oncourse is upgraded on disk while a process of the old code goes on."""

import runpy
import shutil
from pathlib import Path

from oncourse.ledger import snapshot
from oncourse.runtime.home import Home
from tests.ledger.test_stores import SETUP
from tests.world import GOAL


def test_what_the_old_code_folds_afterwards_is_no_snapshot_for_the_new(home, tmp_path):
    package = shutil.copytree(Path(snapshot.__file__).parents[1], tmp_path / "oncourse")
    ledger = Home(home).create("r", GOAL, SETUP)

    def in_a_new_process():
        return runpy.run_path(str(package / "ledger" / "snapshot.py"))["StateSnapshot"](
            ledger.store, "r"
        )

    old = in_a_new_process()
    (package / "tools" / "sources" / "added.py").write_text("# The upgrade.")
    old.position = -snapshot.LEAST_EVENTS
    old.save_if_due(ledger.state)

    assert old.load().position == ledger.state.position
    assert in_a_new_process().load() is None
