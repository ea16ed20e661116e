"""What a home promises, whether it is a folder or a Postgres database."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from datetime import timedelta

import pytest

from oncourse import Agent, Artifact, Goal, InputError, RunBusyError, StorageError, ask, tool
from oncourse.ledger import sqlite_schema as sqlite_schema
from oncourse.ledger.postgres import postgres_schema as postgres_schema
from oncourse.records.events import Noted
from oncourse.records.setup import Setup
from oncourse.runtime.home import Home
from oncourse.runtime.scheduled_runs import start_due
from oncourse.testing import ManualClock
from tests.postgres import server
from tests.world import GOAL, agent, fact, found, reader, statuses, subgoals

SETUP = Setup(roles={}, executors={}, concurrency=1, max_attempts=1, timeout=1)


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.postgres)])
def home(request, tmp_path):
    return request.getfixturevalue("url") if request.param == "postgres" else tmp_path / "home"


@pytest.fixture
def ledger(home):
    return Home(home, ManualClock()).create("r", GOAL, SETUP)


def sql(home, query):
    if isinstance(home, str):
        return server.sql(home, query)
    with closing(sqlite3.connect(home / "ledger.db")) as connection, connection:
        return connection.execute(query).fetchall()


def notes(ledger, **tests):
    return [event.text for event in ledger.store.events(ledger.run_id, kinds=["noted"], **tests)]


def test_looking_makes_no_home(home):
    assert Home(home).ids() == []
    with pytest.raises(InputError, match="There are no runs"):
        agent(home).get("r")
    assert not Home(home).exists()


def test_events_are_numbered_with_no_gap_and_a_key_is_written_once(ledger):
    ledger.append(Noted(key="k", text="first"), Noted(key="k", text="again"), Noted(text="next"))
    ledger.append(Noted(key="k", text="later"), Noted(text="last"))

    assert notes(ledger) == ["first", "next", "last"]
    assert [event.id for event in ledger.store.events("r")] == [1, 2, 3, 4, 5]
    assert (ledger.get("k", Noted).text, ledger.store.extents()["r"].head) == ("first", 5)


def test_keys_are_found_by_their_exact_start(ledger):
    keys = ["a:1", "A:2", "a;", "a:é", "a:😀", "a", "a:%", "a_1", "a:'--?"]
    ledger.append(*(Noted(key=key, text=key) for key in keys))

    assert [e.text for e in ledger.under("a:", Noted)] == ["a:1", "a:é", "a:😀", "a:%", "a:'--?"]


def test_events_are_filtered_by_subgoal_and_time(ledger):
    ledger.append(Noted(subgoal="a", text="early"))
    ledger.clock.advance(hours=2)
    ledger.append(Noted(subgoal="b\0", text="late\0"))
    between = ledger.clock.now() - timedelta(hours=1)

    assert notes(ledger, subgoal="b\0") == notes(ledger, since=between) == ["late\0"]
    assert notes(ledger, subgoal="a") == notes(ledger, until=between) == ["early"]


def test_texts_and_files_come_back_as_they_were_and_are_stored_once(home, ledger):
    text, data = "naïve \0 😀 %s ?", bytes(range(256)) * 10_000
    names = [ledger.put(each) for each in (text, data, text, data)]

    assert (ledger.text(names[0]), ledger.store.data(names[1])) == (text, data)
    assert sql(home, "SELECT count(*) FROM texts") == [(2,)]


def test_a_transaction_that_raises_leaves_nothing(home, ledger):
    with suppress(KeyError), ledger.transaction():
        ledger.append(Noted(text=ledger.put("lost")))
        raise KeyError
    ledger.append(Noted(text="kept"))

    assert (notes(ledger), sql(home, "SELECT count(*) FROM texts")) == (["kept"], [(0,)])


def test_connections_that_read_then_write_take_turns(home, ledger):
    def count(_):
        mine = Home(home).ledger("r")
        for _ in range(25):
            with mine.transaction() as state:
                mine.append(Noted(text=str(len(state.steering))))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(count, range(4)))

    assert notes(ledger) == [*map(str, range(100))]


def test_several_may_make_one_home_at_once(home):
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda name: Home(home).create(name, GOAL, SETUP), "abc"))

    assert sorted(Home(home).ids()) == ["a", "b", "c"]
    with pytest.raises(InputError, match="in use"):
        Home(home).create("A", GOAL, SETUP)


def test_a_run_has_one_driver_at_a_time(home):
    def executor(brief):
        seen.append(agent(home).get("r").status)
        with pytest.raises(RunBusyError, match=r"driven by process \d+ on"):
            agent(home).resume("r")
        return reader(brief)

    seen = []
    assert agent(home, executor=executor).run(GOAL, run_id="r").status == "completed"
    assert (seen, Home(home).store.lease("r").holder()) == (["running"], None)


def test_a_run_pauses_goes_on_replays_forks_and_is_archived(home):
    sent = []

    @tool(effect=True)
    def send(name: str) -> None:
        sent.append(name)

    def executor(brief):
        send(name := brief.subgoal.id)
        (brief.directory / f"{name}.txt").write_text(ask("Which?") if name == "b" else "notes")
        return Artifact(findings=[found(name)], files=[f"{name}.txt"])

    mine = agent(home, subgoals("a", "b"), executor)
    run = mine.run(GOAL, run_id="r")
    assert (run.status, statuses(run)) == ("paused", {"a": "done", "b": "paused"})
    run.answer(run.pauses[0].id, "This one.")

    assert (mine.resume("r").status, sorted(sent)) == ("completed", ["a", "b"])
    assert (run.folder / "report.md").read_text() == run.report
    assert mine.replay("r").identical
    fork = mine.fork("r")
    assert (fork.findings, len(sent)) == (run.findings, 2)
    assert (fork.folder / "workspace" / "b.txt").read_text() == "This one."
    run.archive()
    assert mine.replay("r").identical


def test_a_series_remembers_answers_forgets_and_keeps_its_schedule(home, tmp_path):
    (papers := tmp_path / "papers").mkdir()
    (papers / "a.md").write_text(fact("alumina"))
    settings = {"series": "coats", "schedule": "0 9 * * *", "sources": [str(papers)]}
    goal = Goal(objective="How many cycles did coating alumina last?", **settings)
    clock = ManualClock()
    mine = Agent("offline", home=home, clock=clock)
    mine.run(goal)
    series = mine.series("coats")

    def findings(entries):
        return [each for each in entries if each.kind == "finding"]

    (entry,) = findings(series.memory())

    assert (entry.claim, findings(series.search("alumina cycles"))) == (fact("alumina"), [entry])
    assert fact("alumina").rstrip(".") in series.ask("How many cycles did alumina last?").text
    assert series.search("sugar") == []

    (papers / "a.md").write_text(now := "Coating alumina lasted 7 cycles.")
    clock.advance(days=1)
    (second,) = start_due(Home(home, clock))
    assert "What changed" in mine.resume(second).report
    assert [each.claim for each in findings(series.search("alumina"))] == [now]
    assert (series.counts["findings"], len(findings(series.memory(history=True)))) == (1, 2)
    assert (series.forget(entry.id), series.unschedule()) == (1, True)
    assert len(series.memory(history=True)) == series.forget_all() > 0
    assert series.search("alumina", history=True) == []


def add_a_column(db):
    db.execute("ALTER TABLE runs ADD COLUMN label text")


def migrations_of(home):
    return postgres_schema if isinstance(home, str) else sqlite_schema


def test_a_migration_is_made_whole_or_not_at_all(home, ledger, monkeypatch):
    schema = migrations_of(home)
    today = schema.MIGRATIONS
    monkeypatch.setattr(schema, "MIGRATIONS", [*today, add_a_column, lambda db: 1 / 0])
    with pytest.raises(ZeroDivisionError):
        Home(home).ids()
    assert sql(home, "SELECT * FROM runs") == [(1, "r")]

    monkeypatch.setattr(schema, "MIGRATIONS", [*today, add_a_column])
    assert Home(home).ids() == Home(home).ids() == ["r"]
    assert sql(home, "SELECT * FROM runs") == [(1, "r", None)]


def test_a_newer_home_is_refused_untouched_even_by_a_process_that_had_it_open(
    home, ledger, monkeypatch
):
    schema = migrations_of(home)
    with monkeypatch.context() as newer:
        newer.setattr(schema, "MIGRATIONS", [*schema.MIGRATIONS, add_a_column])
        Home(home).ids()
    tables = ["runs", "events", "texts", *["home", "commits", "members"] * isinstance(home, str)]
    before = [sql(home, f"SELECT * FROM {table}") for table in tables]

    with pytest.raises(StorageError, match=r"newer oncourse.*Upgrade"):
        ledger.append(Noted(text="too late"))
    for use in ("get", "resume", "replay", "fork", "run"):
        with pytest.raises(StorageError, match=r"newer oncourse.*Upgrade"):
            getattr(agent(home), use)("r")

    assert [sql(home, f"SELECT * FROM {table}") for table in tables] == before
