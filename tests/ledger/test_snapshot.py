"""A run opened from its snapshot is the run that its events make, whatever is in that file."""

import os
import pickle
import shutil
import sqlite3
import zlib
from contextlib import closing

import pytest

from oncourse import Subgoal, ask
from oncourse.agent.run import summary_of
from oncourse.ledger import snapshot
from oncourse.ledger.state import RunState
from tests.graphs.eventful import eventful_agent, eventful_run
from tests.world import GOAL, agent, reader, subgoals

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def often(monkeypatch):
    monkeypatch.setattr(snapshot, "LEAST_EVENTS", 5)


@pytest.fixture
def folded(monkeypatch):
    """The events that are folded from now on."""
    events, apply = [], RunState.apply
    monkeypatch.setattr(RunState, "apply", lambda state, e: (events.append(e), apply(state, e)))
    return events


def seen(home):
    run = agent(home).get("r")
    return summary_of(run), run.goal, run.report


def test_sittings_that_open_from_snapshots_make_the_run_that_its_events_do(home, folded):
    events = len(eventful_run(home).events())
    folded.clear()
    quick = seen(home)
    assert len(folded) < 5

    shutil.rmtree(home / "snapshots")
    assert seen(home) == quick
    assert len(folded) >= events - 1
    assert eventful_agent(home).replay("r").identical


def test_a_long_chain_of_dependants_fits_in_one(home, folded):
    chain = [Subgoal(id=str(n), task="a", after=[str(n - 1)] * (n > 0)) for n in range(2_000)]
    agent(home, chain, lambda brief: ask("Which?")).run(GOAL, "r")
    folded.clear()

    assert len(agent(home).get("r").subgoals) == 2_000
    assert len(folded) < 5


def test_one_that_is_damaged_or_would_run_code_is_passed_over(home, tmp_path):
    class Code:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    agent(home, subgoals("a", "b")).run(GOAL, "r")
    before, file = seen(home), home / "snapshots" / "r"
    whole = file.read_bytes()
    planted = zlib.compress(zlib.decompress(whole)[:32] + pickle.dumps(Code()))
    for content in (b"", whole[:-9], zlib.compress(b"from other code"), planted):
        file.write_bytes(content)
        assert seen(home) == before
    assert not (tmp_path / "ran").exists()


def test_one_from_after_a_restored_backup_is_passed_over(home, tmp_path):
    def asking(brief):
        name = ask("Which?")
        return reader(brief.model_copy(update={"subgoal": Subgoal(id="a", task=name)}))

    def answer(name):
        run = agent(home).get("r")
        run.answer(run.pauses[0].id, name)
        agent(home, executor=asking).resume("r")
        return seen(home)

    agent(home, executor=asking).run(GOAL, "r")
    with (
        closing(sqlite3.connect(home / "ledger.db")) as live,
        closing(sqlite3.connect(tmp_path / "backup.db")) as backup,
    ):
        live.backup(backup)
        first = answer("x")
        stale = (file := home / "snapshots" / "r").read_bytes()
        backup.backup(live)
    assert seen(home)[0]["status"] == "paused"
    second = answer("y")
    file.write_bytes(stale)

    assert seen(home) == second != first
