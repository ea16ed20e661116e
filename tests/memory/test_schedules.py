"""A goal's series and schedule: how they are written, and which runs they start."""

import sqlite3
from contextlib import closing
from datetime import UTC, datetime

import pytest

from oncourse import Goal, InputError, OncourseError, ask
from oncourse.runtime.scheduled_runs import start_due
from tests.memory.watch import Watch, changes, lines, note


def due(watch, **later):
    watch.clock.advance(**later)
    return start_due(watch.agent._home)


def parsed(settings):
    return Goal.parse(f"---\n{settings}\n---\nWhich coating lasts?")


@pytest.mark.parametrize(
    ("typed", "stored"),
    [
        ("0 9 * * MON europe/berlin", "0 9 * * MON Europe/Berlin"),
        ("'*/5  * * * *'", "*/5 * * * * UTC"),
        ("*/5 * * * MON#1  # often", "*/5 * * * MON#1 UTC"),
        ("@daily Asia/Tokyo", "0 0 * * * Asia/Tokyo"),
        ("TZ=Europe/Berlin 0 9 * * 1", "0 9 * * 1 Europe/Berlin"),
        ("CRON_TZ=Asia/Tokyo @daily", "0 0 * * * Asia/Tokyo"),
        ("Weekly Asia/Tokyo", "0 0 * * 0 Asia/Tokyo"),
    ],
)
def test_a_schedule_is_read_as_people_type_it(typed, stored):
    goal = parsed(f"series: 2030\nschedule: {typed}\nforget_after: 90 days")

    assert (goal.series, goal.schedule) == ("2030", stored)
    assert Goal.parse(goal.markdown) == goal


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ("schedule: daily", "add `series: NAME`"),
        ("series: s\nschedule: every Monday", "five cron fields"),
        ("series: s\nschedule: 0 25 * * *", "bad hour"),
        ("series: s\nschedule: 0 9 * * 1 Berlin", "did you mean Europe/Berlin"),
        ("series: s\nschedule: TZ=UTC 0 9 * * 1 Asia/Tokyo", "five cron fields and a time zone"),
        ("series: s\nschedule: daily\ntimezone: Asia/Tokyo", "like `schedule: 0 9 "),
        ("series: s\nforget_after: 90", "like 90 days"),
        ("series: [a, b]", "write a name"),
    ],
)
def test_a_bad_setting_names_its_cause(settings, cause):
    with pytest.raises(InputError, match=cause):
        parsed(settings)


def test_a_missed_week_makes_one_run_dated_in_the_schedules_zone(tmp_path):
    watch = Watch(tmp_path).set(schedule="30 0 * * * Asia/Tokyo")
    watch.day(alumina=note("alumina", 800))
    assert due(watch, hours=15) == []
    watch.write(carbon=note("carbon", 610))

    (started,) = due(watch, days=7, hours=1)

    assert due(watch, hours=0) == []
    assert list(changes(watch.agent.resume(started))[1]) == ["New"]
    assert watch.series.schedule.next == datetime(2030, 1, 9, 15, 30, tzinfo=UTC)
    assert "**2030-01-09**" in watch.series.ask("When did carbon first appear?").text


def test_a_schedule_waits_for_its_run_until_that_is_closed(tmp_path):
    watch = Watch(tmp_path, executors={"default": lambda brief: ask("Go?") and lines(brief)})
    run = watch.set(schedule="daily").day(alumina=note("alumina", 800))
    assert due(watch, days=3) == []

    run.close()

    assert len(due(watch, days=0)) == 1 and watch.series.memory() == []


def test_a_schedule_whose_run_is_damaged_is_named_and_holds_up_no_other(tmp_path):
    watch = Watch(tmp_path)
    watch.set(series="a", schedule="daily").day(alumina=note("alumina", 800))
    watch.set(series="b").day()
    with closing(sqlite3.connect(watch.home / "ledger.db")) as db, db:
        db.execute("UPDATE events SET body = '{' WHERE run = 1")

    with pytest.raises(OncourseError, match="The series a, after run day1"):
        due(watch, days=1)

    assert [len(watch.agent.series(name).runs) for name in "ab"] == [1, 2]


def test_an_edit_can_start_and_stop_a_schedule_and_a_fork_does_neither(tmp_path):
    watch = Watch(tmp_path, executors={"default": lambda brief: ask("Go?") and lines(brief)})
    goal = watch.goal
    run = watch.set(series=None).day(alumina=note("alumina", 800))

    run.amend(goal.model_copy(update={"schedule": "0 9 * * * UTC"}))
    watch.agent.resume(run.id)
    watch.agent.fork(run.id, new_id="fork")
    assert (watch.series.schedule.run, watch.series.runs) == ("day1", ["day1", "fork"])

    run.amend(goal.model_copy(update={"schedule": None}))
    watch.agent.resume(run.id)
    assert watch.series.schedule is None
