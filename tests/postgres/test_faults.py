"""Connections that are cut, a server that is away, and leases that are lost."""

import os
import threading
import time
from itertools import count
from unittest.mock import patch

import pytest
from langgraph.checkpoint.base import empty_checkpoint

from oncourse import StorageError, tool
from oncourse.executors.command.git import Repository
from oncourse.executors.command.places import OwnDirectory
from oncourse.records import events as ev
from oncourse.records.usage import Usage
from oncourse.runtime.home import Home
from oncourse.runtime.postgres_saver import FencedPostgresSaver
from oncourse.runtime.queues import Queue
from tests.executors import coding
from tests.ledger.test_stores import SETUP, notes
from tests.postgres.server import Cable, sql
from tests.processes import PATIENCE, beside, crash, die, exit_of, start, until
from tests.world import GOAL, agent, reader, statuses, subgoals

# As if its heartbeats had stopped an hour ago, on a server that has been up for longer.
SILENCE = "UPDATE members SET patience = -3600"
END_OPEN_TRANSACTIONS = (
    "SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
    "WHERE datname = current_database() AND state = 'idle in transaction'"
)


@pytest.fixture
def cable(postgres, url):
    with Cable(postgres, url) as cable:
        yield cable


def sending(home, sent, *names, **settings):
    @tool(effect=True)
    def send(name: str) -> None:
        sent.append(name)

    def executor(brief):
        send(brief.subgoal.id)
        return reader(brief)

    return agent(home, subgoals(*names), executor, **settings)


@pytest.mark.parametrize("when", ["before", "after"])
def test_a_note_is_written_once_whichever_message_is_cut(cable, url, when):
    ledger = Home(url).create("r", GOAL, SETUP)
    run = agent(cable.url).get("r")
    for at in count():
        messages, cut = count(), []

        def cuts(message, messages=messages, at=at, cut=cut):
            if next(messages) == at:
                cut.append(message)
                return when
            return None

        cable.cuts = cuts
        run.note(str(at))
        if not cut:
            break

    assert at >= 6
    assert notes(ledger) == [*map(str, range(at + 1))]


def test_a_run_rides_out_cuts_all_along_with_no_attempt_used_and_no_effect_in_doubt(cable, url):
    agent(url).run(GOAL)
    messages, sent = count(1), []
    cable.cuts = lambda _: {0: "before", 37: "after"}.get(next(messages) % 79)

    run = sending(cable.url, sent, *"ab").run(GOAL)

    assert next(messages) > 5 * 79
    assert (run.status, sorted(sent)) == ("completed", [*"ab"])
    assert {subgoal.attempts for subgoal in run.subgoals} == {1}
    assert len(run.events(kind="opened")) == 1


def test_no_commit_is_left_for_the_server_to_flush_later(url):
    Home(url).create("first", GOAL, SETUP)
    sql(url, f"ALTER DATABASE {url.rpartition('/')[2]} SET synchronous_commit = off")
    sql(
        url,
        """
        CREATE TABLE settings (at_commit text);
        CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            INSERT INTO settings VALUES (current_setting('synchronous_commit')); RETURN NULL;
        END $$;
        CREATE CONSTRAINT TRIGGER noting AFTER INSERT OR UPDATE ON commits INITIALLY DEFERRED
            FOR EACH ROW EXECUTE FUNCTION note()
        """,
    )

    assert agent(url).run(GOAL).status == "completed"
    assert sql(url, "SELECT DISTINCT at_commit FROM settings") == [("on",)]


def test_a_write_that_was_lost_with_the_one_before_it_is_made_again(cable, url):
    ledger = Home(url).create("r", GOAL, SETUP)
    mine = Home(cable.url).ledger("r")
    mine.append(ev.Noted(text="first"))
    # As on a replica that lags: it has not had this writer's last commit either.
    going_back = iter([True])

    def cuts(message):
        if b"COMMIT" in message and next(going_back, False):
            sql(url, END_OPEN_TRANSACTIONS)
            sql(url, "UPDATE commits SET number = number - 1")
            return "before"
        return None

    cable.cuts = cuts
    mine.append(ev.Noted(text="second"))

    assert (next(going_back, None), notes(ledger)) == (None, ["first", "second"])


def test_time_spent_waiting_for_the_server_is_no_timeout(postgres, url, caplog):
    def outage():
        until(lambda: "Waiting for postgresql://tester@" in caplog.text)
        postgres.start()

    def executor(brief):
        if not back:
            postgres.crash()
            back.append(beside(outage))
            reader(brief)
            time.sleep(1)
        return reader(brief)

    back = []
    run = agent(url, executor=executor, timeout=2).run(GOAL)

    back[0].result(PATIENCE)
    assert (run.status, run.subgoals[0].attempts) == ("completed", 1)


def test_whoever_lost_a_lease_can_write_nothing(url):
    ledger = Home(url).create("r", GOAL, SETUP)
    FencedPostgresSaver(ledger).set_up()
    config = {"configurable": {"thread_id": "t", "checkpoint_ns": "", "checkpoint_id": "1"}}
    writes = [
        lambda mine: mine.append(ev.Noted(text="note")),
        lambda mine: mine.put(str(time.time())),
        lambda mine: FencedPostgresSaver(mine).delete_thread("t"),
        lambda mine: FencedPostgresSaver(mine).put(config, empty_checkpoint(), {}, {}),
        lambda mine: FencedPostgresSaver(mine).put_writes(config, [("c", 1)], str(time.time())),
        lambda mine: Queue(mine, "attempt").offer({str(time.time()): 1}),
        lambda mine: mine.check_lease(),
    ]
    tables = ("events", "texts", "checkpoints", "checkpoint_writes", "procrastinate_jobs")
    with ledger.store.lease("r").held() as fence:
        for write in writes:
            write(ledger.fenced(fence))
        sql(url, SILENCE)
        with Home(url).store.lease("r").held():
            before = [sql(url, f"SELECT * FROM {table}") for table in tables]
            for write in writes:
                with pytest.raises(StorageError, match="handed on"):
                    write(ledger.fenced(fence))

    assert all(before)
    assert [sql(url, f"SELECT * FROM {table}") for table in tables] == before


def test_a_job_that_was_handed_on_cannot_be_finished_by_its_first_taker(url):
    first = Queue(Home(url).create("r", GOAL, SETUP), "attempt")
    second = Queue(Home(url).ledger("r"), "attempt")
    with first.member.present():
        for _ in range(2):
            first.offer({"né\0\\u": 1})
        stale = first.take()
        assert (stale.subgoal, first.take()) == ("né\0\\u", None)
        sql(url, SILENCE)
        with second.member.present():
            assert second.take().job.id == stale.job.id
            first.release(stale, done=True)
            assert sql(url, "SELECT status::text FROM procrastinate_jobs") == [("doing",)]


def frozen_in_a_transaction(ledger, seconds):
    """A driver that stands still for so long, and the event that lets it go on."""
    frozen, released = threading.Event(), threading.Event()

    def freeze():
        with ledger.store.lease("r").held() as fence, (mine := ledger.fenced(fence)).transaction():
            mine.append(ev.Noted(text="stale"))
            frozen.set()
            released.wait(seconds)

    stalled = beside(freeze)
    frozen.wait(PATIENCE)
    return stalled, released


def test_one_that_froze_in_mid_transaction_holds_up_nobody_for_good(url):
    ledger = Home(url).create("r", GOAL, SETUP)
    stalled, released = frozen_in_a_transaction(ledger, PATIENCE)
    sql(url, SILENCE)
    other = Home(url).ledger("r")
    with other.store.lease("r").held() as fence:
        other.fenced(fence).append(ev.Noted(text="fresh"))
        released.set()
        assert isinstance(stalled.exception(PATIENCE), StorageError)

    assert notes(other) == ["fresh"]


def test_a_note_gets_past_a_driver_that_froze_in_mid_transaction(url, caplog):
    ledger = Home(url).create("r", GOAL, SETUP)
    stalled, released = frozen_in_a_transaction(ledger, None)
    noting = beside(agent(url).get("r").note, "fresh")
    try:
        until(lambda: "Waiting for another process that is writing to run r" in caplog.text)
        assert not noting.done(), "a driver with a heartbeat keeps its transaction"
        # A thread's heartbeat cannot be frozen, so keep it from finding itself dead.
        with patch("oncourse.ledger.postgres.members.remove_dead"):
            sql(url, SILENCE)
            noting.result(PATIENCE)
    finally:
        released.set()

    assert isinstance(stalled.exception(PATIENCE), StorageError)
    assert notes(Home(url).ledger("r")) == ["fresh"]


def test_an_effect_does_not_start_if_the_lease_went_after_its_intent(url, monkeypatch):
    from oncourse.journal import effects

    async def then_stall(*given, clear=effects.clear):
        cleared = await clear(*given)
        sql(url, "DELETE FROM leases")
        return cleared

    monkeypatch.setattr(effects, "clear", then_stall)
    sent = []
    with pytest.raises(StorageError, match="handed on"):
        sending(url, sent, "a").run(GOAL, run_id="r")

    assert (len(agent(url).get("r").events(kind="intent")), sent) == (1, [])


def test_accepted_work_is_not_merged_once_the_lease_is_gone(url, tmp_path, monkeypatch):
    seen, has, tip = [], Repository.has, Repository.tip

    async def merging(*given):
        seen.append("merging")
        return await has(*given)

    async def then_stall(*given):
        found = await tip(*given)
        if seen:
            sql(url, "DELETE FROM leases")
        return found

    async def advance(*_):
        seen.append("merged")

    for name, stand_in in {"has": merging, "tip": then_stall, "advance": advance}.items():
        monkeypatch.setattr(Repository, name, stand_in)
    with pytest.raises(StorageError, match="handed on"):
        coding.coder(url, "echo mended > app.txt", coding.repository(tmp_path / "app")).run(GOAL)

    assert seen == ["merging"]


def test_verify_does_not_start_once_the_lease_is_gone(url, monkeypatch):
    started = []

    async def then_stall(_):
        sql(url, "DELETE FROM leases")
        return []

    async def run_command(*given):
        started.append(given)
        return 0, ""

    monkeypatch.setattr(OwnDirectory, "changes", then_stall)
    monkeypatch.setattr("oncourse.handoff.delivery.run_command", run_command)
    with pytest.raises(StorageError, match="handed on"):
        coding.coder(url, "true", verify="true").run(GOAL)

    assert started == []


def test_a_takeover_writes_off_only_the_calls_of_the_process_that_is_gone(url):
    agent(url, subgoals("a", "b")).run(GOAL, run_id="whole")
    whole = Home(url).ledger("whole")
    dispatched = [*whole.store.events("whole", kinds=["dispatched"])]
    whole.store.add_run("r", past_of="whole", up_to=dispatched[-1].id)
    ledger, worst = Home(url).ledger("r"), Usage(lost_calls=1, tokens=10)
    ledger.append(*(ev.Reserved(subgoal=name, worst=worst) for name in ("a", "b", None)))

    ledger.append(ev.Opened(setup=SETUP, shared=True))
    assert (ledger.state.spent.tokens, ledger.state.in_flight.tokens) == (10, 20)
    ledger.append(ev.Taken(subgoal="a", attempt=1, by="another"))
    assert (ledger.state.spent.tokens, ledger.state.in_flight.tokens) == (20, 10)


def drive_poisoned(url, folder):
    os.environ["ONCOURSE_FOLDER"] = str(folder)

    def executor(brief):
        return die() if brief.subgoal.id == "b" else reader(brief)

    same = agent(url, subgoals("b", "c"), executor, concurrency=1)
    same.resume("r") if Home(url).store.runs() else same.run(GOAL, run_id="r")


def test_a_subgoal_that_keeps_killing_whoever_takes_it_fails(url, tmp_path):
    for _ in range(5):
        crash(drive_poisoned, url, tmp_path / "machine")
        sql(url, SILENCE)
    assert exit_of(start(drive_poisoned, url, tmp_path / "machine")) == 0
    assert statuses(agent(url).get("r")) == {"b": "failed", "c": "done"}
