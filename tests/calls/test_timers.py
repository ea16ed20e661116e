"""Timers, with a clock that the tests move."""

import threading
from datetime import UTC, datetime, timedelta, timezone

import pytest

from oncourse import Budget, wait_until
from oncourse.testing import ManualClock
from tests.calls.steps import after
from tests.processes import PATIENCE, Diary, beside, crash, die, until
from tests.world import GOAL, agent


def sleeper(home, clock, **settings):
    def step():
        Diary(home).note(wait_until(timedelta(days=1)).isoformat())

    return agent(home, executor=after(step), clock=clock, **settings)


def killed_asleep(home):
    sleeper(home, ManualClock(), on_pause=lambda pause: die()).run(GOAL, run_id="r", wait=True)


def test_a_timer_that_fell_due_while_the_process_was_dead_fires_once(home):
    crash(killed_asleep, home)
    clock = ManualClock()
    clock.advance(weeks=3)

    sleeper(home, clock).resume("r")
    run = sleeper(home, clock).resume("r")

    assert (run.status, Diary(home).read()) == ("completed", [clock.now().isoformat()])
    assert [event.by for event in run.events(kind="answered")] == ["clock"]


def test_timers_of_hours_days_and_weeks_each_fire_when_due_and_not_before(home):
    clock, woke = ManualClock(), {}
    lengths = [timedelta(hours=5), timedelta(days=3), timedelta(weeks=6)]

    def step():
        for length in lengths:
            woke[length] = wait_until(length)

    waiting = agent(home, executor=after(step), clock=clock, budget=Budget(time="1h"))
    run = waiting.run(GOAL)
    for length in lengths:
        clock.advance(seconds=length.total_seconds() - 1)
        waiting.resume(run.id)
        assert length not in woke
        clock.advance(seconds=1)
        waiting.resume(run.id)
        assert woke[length] == clock.now()

    assert (run.status, run.usage.time) == ("completed", 0)


def test_with_wait_a_run_sleeps_through_a_timer(home):
    clock, asleep = ManualClock(), threading.Event()
    waiting = sleeper(home, clock, on_pause=lambda pause: asleep.set())
    driving = beside(waiting.run, GOAL, run_id="r", wait=True)
    assert asleep.wait(PATIENCE)
    until(lambda: waiting.get("r").status == "paused")
    assert not driving.done()

    clock.advance(days=1)

    assert driving.result(PATIENCE).status == "completed"


def test_a_person_can_end_a_timer_early(home):
    waiting = sleeper(home, ManualClock())
    run = waiting.run(GOAL)
    run.answer(run.pauses[0].id, "now")
    assert waiting.resume(run.id).status == "completed"


@pytest.mark.parametrize(
    "when", [timedelta(0), timedelta(days=-1), datetime(2001, 1, 1, tzinfo=UTC)]
)
def test_a_time_that_has_passed_does_not_stop_the_run(home, when):
    assert agent(home, executor=after(lambda: wait_until(when))).run(GOAL).status == "completed"


def test_a_time_keeps_its_zone(home):
    when = datetime(2031, 1, 1, 9, tzinfo=timezone(timedelta(hours=9)))
    run = agent(home, executor=after(lambda: wait_until(when)), clock=ManualClock()).run(GOAL)
    assert run.pauses[0].until == datetime(2031, 1, 1, tzinfo=UTC)
