"""Homes that earlier code wrote, kept as they were, still open, replay, resume and fork."""

import shutil

import pytest

from oncourse.ledger import sqlite_schema
from oncourse.ledger.store import Store
from oncourse.testing import ManualClock
from tests.ledger.old_homes import HOMES, old_agent, see_through
from tests.world import fact


@pytest.fixture(params=range(1, len(sqlite_schema.MIGRATIONS) + 1), ids="format {}".format)
def old(request, home):
    shutil.unpack_archive(HOMES / f"format-{request.param}.zip", home)
    clock, effects = ManualClock(), []
    clock.advance(weeks=1)
    return old_agent(home, clock, effects), clock, effects


def test_every_event_and_text_can_be_read(old, home):
    finished, paused = (old[0].get(name) for name in ("finished", "paused"))
    store = Store(home)

    for run in (finished, paused):
        events = run.events()
        assert [event.id for event in events] == list(range(1, len(events) + 1))
        outputs = [event.output for event in events if getattr(event, "output", None)]
        inputs = [name for event in run.events(kind="model_call") for name in event.input]
        assert inputs and all(store.data(name) for name in outputs + inputs)
    assert (finished.status, finished.goal.out_of_scope) == ("completed", ["Coating x"])
    assert [each.claim for each in finished.findings] == [
        fact(name) for name in ("asks", "sleeps", "awaits", "publishes", "y")
    ]
    assert [each.kind for each in finished.rejected] == ["finding", "finding", "withdrawn"]
    assert finished.report == (finished.folder / "report.md").read_text()
    assert (finished.usage.calls, paused.status) == (
        len(finished.events(kind="model_call")),
        "paused",
    )
    assert sorted(pause.kind for pause in paused.pauses) == [
        "approval",
        "question",
        "result",
        "until",
    ]


def test_its_runs_replay(old):
    agent = old[0]
    assert agent.replay("paused").difference is None
    # The report's layout may change from one version to the next. Every step before it must agree.
    before_the_report = len(agent.get("finished").checkpoints()) - 2
    assert agent.replay("finished").steps >= before_the_report


def test_its_paused_run_goes_on_and_repeats_no_effect(old):
    agent, clock, effects = old
    run = see_through(agent, clock, "paused")
    assert (run.status, len(run.findings), effects) == ("completed", 6, ["publish"])


def test_its_finished_run_can_be_forked(old):
    agent, _, effects = old
    fork = agent.fork("finished")
    assert (fork.status, fork.findings, effects) == (
        "completed",
        agent.get("finished").findings,
        [],
    )
