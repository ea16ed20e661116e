"""Deleting a run: nothing of its own is left in the home, and everything else stays whole."""

import os
import sqlite3
import time
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import pytest

from oncourse import Artifact, Goal, InputError, RunBusyError, Source, ask, tool
from oncourse.ledger import snapshot
from oncourse.ledger.store import Store
from oncourse.testing import ScriptedModel, accept_all, call
from oncourse.tools import query, read
from oncourse.views.transcript import parts_of
from tests.executors.graphs import theirs
from tests.memory.watch import Watch, note
from tests.processes import PATIENCE
from tests.world import GOAL, agent, reader, subgoals

pytestmark = pytest.mark.slow

SECRET = "zebrafinch"


@pytest.fixture(params=["home", pytest.param("url", marks=pytest.mark.postgres)])
def place(request):
    return request.getfixturevalue(request.param)


def stored_bytes(place):
    """Each file of the home, also decompressed, each text, and on Postgres every row."""
    store = Store(place)
    for path in filter(lambda path: path.is_file(), store.home.rglob("*")):
        yield str(path), (data := path.read_bytes())
        with suppress(zlib.error):
            yield str(path), zlib.decompress(data)
    for name, body in store.rows("SELECT hash, body FROM texts"):
        yield name, zlib.decompress(body)
    tables = "SELECT tablename::text FROM pg_tables WHERE schemaname = 'oncourse'"
    for (table,) in store.rows(tables) if store.shared else ():
        yield table, repr(store.rows(f"SELECT * FROM {table}")).encode()


def traces(place, *needles):
    needles = needles or [SECRET.encode()]
    return {name for name, data in stored_bytes(place) if any(each in data for each in needles)}


def bodies(place):
    return {bytes(body) for (body,) in Store(place).rows("SELECT body FROM texts")}


def assert_whole(mine, run):
    """Every event opens with its texts, as does each cited source, and the run replays."""
    ledger = run._ledger
    assert all(isinstance(parts_of(ledger, event), dict) for event in run.events())
    assert all(q.text in ledger.text(q.stored) for each in run.findings for q in each.quotes)
    assert mine.replay(run.id).difference is None


def sources(folder, text):
    folder.mkdir()
    (folder / "notes.txt").write_text(text)
    (folder / "table.csv").write_text(f"name\n{text}\n")
    return folder


def test_no_byte_of_a_deleted_run_is_left(place, tmp_path, monkeypatch):
    monkeypatch.setattr(snapshot, "LEAST_EVENTS", 5)
    shared = sources(tmp_path / "shared", "Alumina lasted 800 cycles.")
    own = sources(tmp_path / "own", f"The {SECRET} coating lasted 900 cycles.")

    def executor(brief):
        word = brief.goal.objective
        for name in ("shared/notes.txt", "own/notes.txt") if word == SECRET else ["notes.txt"]:
            read(name)
        query("SELECT * FROM documents")
        (brief.directory / "out.txt").write_text(f"{word} {brief.subgoal.id} " * 2_000)
        if brief.subgoal.id == "broken":
            # The file is stored, but no event ever refers to it.
            artifact = Artifact(files=["out.txt"])
            artifact.follow_ups.append(7)
            return artifact
        return Artifact(files=["out.txt"], findings=reader(brief).findings)

    mine = agent(place, subgoals("a", "b", "broken"), executor, max_attempts=1)
    earlier = mine.run(Goal(objective="earlier", sources=[shared]))
    kept = bodies(place)
    doomed = mine.run(Goal(objective=SECRET, sources=[shared, own]))
    fork = mine.fork(earlier.id)
    own_texts = [body for body in bodies(place) - kept if SECRET.encode() in zlib.decompress(body)]
    found = " ".join(traces(place))
    assert own_texts and all(each in found for each in ("snapshots", ".tables", "workspace"))

    doomed.delete()

    assert traces(place, SECRET.encode(), doomed.id.encode(), *(b[:60] for b in own_texts)) == set()
    assert kept <= bodies(place) and len(list(Store(place).home.glob("index/*.tables"))) == 1
    for run in (earlier, fork):
        assert_whole(mine, run)


def test_a_paused_graphs_checkpoints_go_too(place):
    @tool
    def consult() -> str:
        """Ask the person."""
        return ask("Go on?")

    run = agent(place, executor=theirs(call("consult"), tools=[consult])).run(SECRET)
    assert run.status == "paused" and any("checkpoint" in each for each in traces(place))

    run.delete()

    assert traces(place) == set()


def test_a_fork_a_retry_and_a_rewrite_outlive_their_parent(place):
    broken = {"b"}

    def executor(brief):
        assert brief.subgoal.id not in broken
        (brief.directory / "out.txt").write_text(brief.subgoal.id)
        return Artifact(files=["out.txt"], findings=reader(brief).findings)

    model = ScriptedModel(judge=accept_all, writer=lambda _: {"sentences": []})
    mine = agent(place, subgoals("a", "b"), executor, model=model, judge=model, max_attempts=1)
    parent = mine.run(SECRET)
    broken.clear()
    children = [mine.fork(parent.id, 1), mine.retry(parent.id), mine.rewrite(parent.id, "short")]

    parent.delete()

    for run in children:
        assert_whole(mine, run)
        assert (mine.fork(run.id, new_id="x").folder / "workspace" / "out.txt").exists()
        mine.get("x").delete()
        run.delete()
    assert (traces(place), bodies(place)) == (set(), set())


def test_what_the_parent_stored_after_the_fork_point_goes(home):
    @tool
    def private() -> Source:
        """Read a private page."""
        return Source(uri="private", text=SECRET)

    def executor(brief):
        private()
        return reader(brief)

    parent = agent(home, executor=executor).run(GOAL)
    fork = agent(home).fork(parent.id, 1)

    parent.delete()

    assert traces(home) == set()
    assert_whole(agent(home), fork)


def test_a_series_keeps_its_memory_and_goes_on(tmp_path):
    watch = Watch(tmp_path)
    first = watch.day(alumina=note("alumina", 800))
    series = watch.agent.series(first.goal.series)
    remembered = series.memory()

    first.delete()

    assert remembered and watch.agent.series(series.name).memory() == remembered
    second = watch.day(alumina=note("alumina", 900))
    assert "800" in second.report and series.runs == [second.id]
    assert_whole(watch.agent, second)


def test_the_run_that_a_schedule_repeats_is_refused(home):
    mine = agent(home)
    run = mine.run(Goal(objective="Coatings", series="s", schedule="0 9 * * MON UTC"), "r")

    with pytest.raises(InputError, match="--stop"):
        run.delete()
    mine.series("s").unschedule()
    run.delete()

    assert mine.run(Goal(objective="Coatings", series="s"), "r").status == "completed"


def test_a_live_run_is_refused_and_keeps_a_text_that_no_event_names_yet(place, tmp_path):
    def executor(brief):
        (brief.directory / "out.txt").write_text("the same in both")
        return Artifact(files=["out.txt"])

    def checked_by(command):
        plan = [each.model_copy(update={"verify": command}) for each in subgoals("a")]
        return agent(place, plan, executor, max_attempts=1)

    old, fifo = checked_by("true").run(GOAL), tmp_path / "fifo"
    os.mkfifo(fifo)
    with ThreadPoolExecutor() as pool:
        live = pool.submit(checked_by(f"cat {fifo}").run, GOAL, "live")
        # Its file is stored by now, and the event that names it waits for `verify`.
        with fifo.open("w"):
            with pytest.raises(RunBusyError):
                checked_by("true").get("live").delete()
            old.delete()
        run = live.result(PATIENCE)

    assert (run.folder / "workspace" / "out.txt").read_text() == "the same in both"


def test_a_deletion_waits_for_a_transaction_that_reuses_a_text(url):
    old = agent(url).run(GOAL)
    name = old._ledger.put("the same in both")
    writer = agent(url).run(GOAL)._ledger
    waiting = "SELECT 1 FROM pg_locks WHERE NOT granted"

    with ThreadPoolExecutor() as pool:
        with writer.transaction():
            writer.put("the same in both")
            deleting = pool.submit(old.delete)
            while not (writer.store.rows(waiting) or deleting.done()):
                time.sleep(0.01)
        deleting.result(PATIENCE)

    assert writer.text(name) == "the same in both"


def test_runs_and_deletions_at_once_lose_nothing_and_leave_nothing(place):
    agent(place).run(GOAL).delete()

    def user(number):
        mine = agent(place, subgoals("a", "b"))
        for _ in range(3):
            assert_whole(mine, run := mine.run(SECRET))
            run.delete()

    with ThreadPoolExecutor() as pool:
        list(pool.map(user, range(3)))

    assert (traces(place), bodies(place)) == (set(), set())


def test_a_handle_on_a_deleted_run_says_so_and_cannot_reach_its_namesake(home):
    mine = agent(home, executor=lambda brief: ask("Go on?"))
    old = mine.run(GOAL, "r")
    mine.get("r").delete()
    new = mine.run(GOAL, "r")

    for use in (lambda: old.status, lambda: old.note("Hello"), old.events, old.delete):
        with pytest.raises(InputError, match="has been deleted"):
            use()
    assert (repr(old), new.status, new.events(kind="noted")) == ("<Run r: deleted>", "paused", [])


def test_no_free_page_is_left_with_another_connection_open(home):
    doomed = agent(home, subgoals(*"abcdef")).run(SECRET)
    with closing(sqlite3.connect(home / "ledger.db")) as other:
        other.execute("SELECT count(*) FROM events").fetchall()
        doomed.delete()

        assert other.execute("PRAGMA freelist_count").fetchall() == [(0,)]
        assert (home / "ledger.db-wal").stat().st_size == 0
