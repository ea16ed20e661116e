"""The home: a full disk, damage, backups, and the format's version."""

import errno
import gc
import io
import resource
import shutil
import sqlite3
import sys
from contextlib import closing, suppress

import pytest

from oncourse import Artifact, InputError, StorageError, ask, tool
from oncourse.ledger import sqlite_schema
from tests.processes import Diary, crash, die, exit_of, start
from tests.world import GOAL, agent, found, reader, subgoals


def worker(home):
    @tool(effect=True)
    def send(idempotency_key: str) -> None:
        Diary(home).note(idempotency_key)

    def executor(brief):
        # An executor that hides the error must not get its later work recorded out of order.
        with suppress(Exception):
            send()
        return reader(brief)

    return agent(home, subgoals("a", "b", "c"), executor)


def on_a_full_disk(home, room):
    _, hard = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, hard))
    sys.stderr = io.StringIO()
    with pytest.raises(StorageError) as caught:
        worker(home).run(GOAL, run_id="r")
    message = str(caught.value)
    del caught
    gc.collect()
    resource.setrlimit(resource.RLIMIT_FSIZE, (hard, hard))
    Diary(home, "told").note([message, sys.stderr.getvalue()])


@pytest.mark.parametrize("room", [0, 20_000, 70_000, 150_000, 250_000, 400_000])
def test_a_full_disk_gives_one_clear_line_and_the_run_goes_on_afterwards(home, room):
    assert exit_of(start(on_a_full_disk, home, room)) == 0

    ((message, noise),) = Diary(home, "told").read()
    assert ("the disk has room" in message, str(home) in message) == (True, True)
    assert ("\n" in message, noise) == (False, "")
    try:
        run = worker(home).resume("r")
    except InputError:
        assert room < 150_000, "only a run whose first write failed may be missing"
        run = worker(home).run(GOAL, run_id="r")
    assert (run.status, len(run.findings)) == ("completed", 3)
    assert len(set(Diary(home).read())) == 3
    assert {subgoal.attempts for subgoal in run.subgoals} == {1}


@pytest.mark.parametrize("in_a_tool", [False, True])
def test_a_full_disk_that_an_executor_meets_first_uses_no_attempt(home, in_a_tool):
    full = [True]

    def save():
        if full:
            raise OSError(errno.ENOSPC, "No space left on device", "notes.txt")

    def executor(brief):
        (tool(save) if in_a_tool else save)()
        return reader(brief)

    with pytest.raises(StorageError, match=r"notes\.txt.*the disk has room"):
        agent(home, executor=executor).run(GOAL, run_id="r")
    full.clear()

    run = agent(home, executor=executor).resume("r")
    assert (run.status, run.subgoals[0].attempts) == ("completed", 1)


def sql(home, query):
    with closing(sqlite3.connect(home / "ledger.db")) as connection, connection:
        return connection.execute(query).fetchall()


def asking(home):
    def executor(brief):
        if brief.subgoal.id == "b":
            ask("Which?")
        (brief.directory / f"{brief.subgoal.id}.txt").write_text("notes")
        return Artifact(findings=[found(brief.subgoal.id)], files=[f"{brief.subgoal.id}.txt"])

    return agent(home, subgoals("a", "b"), executor)


def finish(home):
    run = asking(home).get("r")
    run.answer(run.pauses[0].id, "This one.")
    return asking(home).resume("r")


def test_a_copy_of_the_ledger_alone_is_enough_to_go_on_elsewhere(home, tmp_path):
    asking(home).run(GOAL, run_id="r")
    (elsewhere := tmp_path / "elsewhere").mkdir()
    sql(home, f"VACUUM INTO '{elsewhere}/ledger.db'")
    shutil.rmtree(home)

    run = finish(elsewhere)

    assert (run.status, [each.id for each in run.findings]) == ("completed", ["a#1", "b#1"])
    assert (run.folder / "goal.md").read_text() == GOAL.markdown
    workspace = asking(elsewhere).fork("r").folder / "workspace"
    assert sorted(file.name for file in workspace.iterdir()) == ["a.txt", "b.txt"]


def killed_at_the_gate(home):
    def executor(brief):
        sql(home, f"VACUUM INTO '{home.parent}/backup.db'")
        return reader(brief)

    agent(home, executor=executor, judge=lambda case: die()).run(GOAL, run_id="r")


def test_a_ledger_restored_from_before_the_checkpoints_goes_on(home):
    crash(killed_at_the_gate, home)
    for file in home.glob("ledger.db*"):
        file.unlink()
    (home.parent / "backup.db").rename(home / "ledger.db")

    assert agent(home).resume("r").status == "completed"


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE events SET body = '{' WHERE kind = 'planned'",
        "UPDATE events SET kind = 'from_the_future' WHERE kind = 'planned'",
        "UPDATE texts SET body = x'00'",
        "DELETE FROM texts",
    ],
)
def test_a_damaged_record_is_named_and_never_read_as_something_else(home, damage):
    agent(home).run(GOAL, run_id="r")
    sql(home, damage)
    with pytest.raises(StorageError, match=r"ledger\.db.*backup"):
        assert agent(home).get("r").report


def test_a_ledger_that_is_no_database_is_not_blamed_on_the_disk(home):
    home.mkdir()
    (home / "ledger.db").write_text("Dear diary, " * 1_000)
    with pytest.raises(StorageError, match=r"ledger\.db.*backup"):
        agent(home).run(GOAL)
    assert (home / "ledger.db").read_text() == "Dear diary, " * 1_000


def test_damaged_checkpoints_can_be_deleted(home):
    checkpoints = asking(home).run(GOAL, run_id="r").folder / ".state" / "checkpoints.db"
    checkpoints.write_text("Dear diary, " * 1_000)

    with pytest.raises(StorageError, match=r"checkpoints\.db is damaged.*delete it"):
        finish(home)
    checkpoints.unlink()

    assert asking(home).resume("r").status == "completed"


def test_a_text_is_stored_once(home):
    agent(home).run(GOAL)
    before = sql(home, "SELECT count(*) FROM texts")
    agent(home).run(GOAL)
    assert sql(home, "SELECT count(*) FROM texts") == before


def add_a_column(db):
    db.table("runs").add_column("label", str)


def test_an_older_home_is_migrated_once_and_its_runs_go_on(home, monkeypatch):
    asking(home).run(GOAL, run_id="r")
    monkeypatch.setattr(sqlite_schema, "MIGRATIONS", [*sqlite_schema.MIGRATIONS, add_a_column])

    assert finish(home).status == "completed"
    assert sql(home, "SELECT id, label FROM runs") == [("r", None)]
    assert sql(home, "PRAGMA user_version") == [(len(sqlite_schema.MIGRATIONS),)]


def killed_migrating(home):
    sqlite_schema.MIGRATIONS += [add_a_column, lambda db: die()]
    agent(home).get("r")


def test_a_migration_that_is_killed_leaves_the_old_format_whole(home):
    asking(home).run(GOAL, run_id="r")
    before = sql(home, "SELECT sql FROM sqlite_master")

    crash(killed_migrating, home)

    assert sql(home, "SELECT sql FROM sqlite_master") == before
    assert finish(home).status == "completed"


def a_newer_oncourse(home):
    sqlite_schema.MIGRATIONS.append(add_a_column)
    run = asking(home).run(GOAL, run_id="r")
    run.note("This is only in SQLite's log.")
    die()


def files(home):
    """SQLite's shared-memory file is an index of the log, which any reader rebuilds."""
    paths = (path for path in home.rglob("*") if path.is_file() and path.suffix != ".db-shm")
    return {path: path.read_bytes() for path in paths}


@pytest.mark.parametrize("with_a_log", [False, True])
def test_a_newer_home_is_refused_untouched(home, with_a_log):
    crash(a_newer_oncourse, home)
    if not with_a_log:
        sql(home, "PRAGMA wal_checkpoint")
    before = files(home)
    assert (home / "ledger.db-wal" in before) == with_a_log

    for use in ("get", "resume", "replay", "fork", "run"):
        with pytest.raises(StorageError, match=r"newer oncourse.*Upgrade"):
            getattr(agent(home), use)("r")

    assert files(home) == before


def test_a_live_run_stops_writing_once_a_newer_oncourse_migrates_its_home(home):
    def executor(brief):
        sql(home, "PRAGMA user_version = 99")
        written.extend(sql(home, "SELECT count(*) FROM events"))
        return reader(brief)

    written = []
    with pytest.raises(StorageError, match="format 99"):
        agent(home, executor=executor).run(GOAL)
    assert sql(home, "SELECT count(*) FROM events") == written
