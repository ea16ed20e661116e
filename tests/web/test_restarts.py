"""`oncourse serve`, killed and started again."""

import os
import signal
import threading
from datetime import UTC
from itertools import count
from pathlib import Path

import psutil
import pytest

from oncourse import Agent, Goal
from oncourse.runtime.home import Home
from oncourse.runtime.scheduled_runs import start_due
from tests.processes import PATIENCE, beside, die, exit_of, start, until
from tests.web.served import CLOCK, DIARY, FileClock, here
from tests.web.server_process import AGENT, Server
from tests.web.starting import QUESTION, Draft, empty_site

pytestmark = pytest.mark.slow

NIGHTLY = Goal(objective="nightly", series="nightly", schedule="30 2 * * * Europe/Berlin")
BEAT = Goal(objective="beat", series="beat", schedule="* * * * *")


@pytest.fixture(autouse=True)
def in_a_fresh_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def all_runs():
    return map(Agent(home="home").get, Home("home").ids())


def runs_of(goal):
    return [run for run in all_runs() if run.goal.objective == goal.objective]


def starts(goal):
    """When each run of a series began, after the one that set its schedule."""
    return [f"{run.events()[0].at.astimezone(UTC):%m-%d %H:%M}" for run in runs_of(goal)[1:]]


def go_to(server, moment):
    """Set the clock, and return once the server has done all that was due then."""
    CLOCK.set(f"2030-{moment}Z")
    # `BEAT` is due at every minute, and a run's id starts with its time.
    until(lambda: f"{CLOCK.now():%Y%m%d-%H%M}" in server.log)
    until(lambda: all_done(server))


def all_done(server):
    last = dict(line.split(": ", 1) for line in server.log.splitlines())
    return set(last.values()) == {"completed"}


def caught_at_work(moment, number):
    """Set the clock, and return the processes of that many executors, which then stay at work."""
    before = len(DIARY.read())
    Path("hold").touch()
    CLOCK.set(f"2030-{moment}Z")

    def working():
        return [pid for what, pid in DIARY.read()[before:] if what == "working"]

    until(lambda: len(working()) >= number)
    return [*map(psutil.Process, working())]


def test_every_run_goes_on_and_no_schedule_fires_twice_across_both_clock_changes():
    CLOCK.set("2030-03-30T12:00Z")
    agent = here()
    for goal in (NIGHTLY, BEAT):
        agent.run(goal)
    busy, sleeping, asking = (agent.run(name) for name in ("busy", "sleeping", "asking"))
    sleeping.answer(sleeping.pauses[0].id, "sleep")
    agent.resume(sleeping.id)

    with Server("--agent", AGENT, cold=True) as first:
        go_to(first, "03-31 00:59")
        assert starts(NIGHTLY) == []
        # Berlin goes from 02:00 to 03:00, so there is no 02:30 today.
        launches = caught_at_work("03-31 01:00", 2)
        busy.answer(busy.pauses[0].id, "work")
        until(lambda: busy.events(kind="tool_call"))
        # Kill only the server: its run processes must not go on unsupervised.
        assert first.stop(signal.SIGKILL) == -signal.SIGKILL
        until(lambda: not any(map(is_alive, launches)) and busy.status != "running")
    assert [run.status for run in (busy, runs_of(NIGHTLY)[-1])] == ["interrupted"] * 2
    asking.answer(asking.pauses[0].id, "finish")
    Path("hold").unlink()

    with Server("--agent", AGENT, "--port", str(first.port)) as second:
        assert second.token == first.token
        until(lambda: all_done(second))
        go_to(second, "03-31 01:30")
        assert starts(NIGHTLY) == ["03-31 01:00"]
        # Months of missed nights.
        go_to(second, "10-26 12:00")
        # The first 02:30 of two: at 03:00 the clocks go back to 02:00.
        caught_at_work("10-27 00:30", 2)
        second.kill_all()
    Path("hold").unlink()
    CLOCK.set("2030-10-27T01:10Z")

    with Server("--agent", AGENT) as third:
        go_to(third, "10-27 01:10")
        # The second 02:30.
        go_to(third, "10-27 01:30")
        go_to(third, "10-28 01:29")
        go_to(third, "10-28 01:30")
        # A missed week.
        go_to(third, "11-04 09:00")
        go_to(third, "11-04 09:01")
        assert third.stop(signal.SIGTERM) == 0

    nights = ["03-31 01:00", "10-26 12:00", "10-27 00:30", "10-28 01:30", "11-04 09:00"]
    assert starts(NIGHTLY) == nights
    runs = list(all_runs())
    assert {(run.status, run.subgoals[0].attempts) for run in runs} == {("completed", 1)}
    posts = [objective for what, objective in DIARY.read() if what == "post"]
    assert sorted(posts) == sorted(run.goal.objective for run in runs)


def test_an_action_that_is_sent_again_after_a_restart_has_one_effect(tmp_path):
    def send_all(site):
        draft.site = site
        started = draft.start()[1]["id"]
        until(lambda: site.get(f"runs/{started}")["ended"])
        actions = {
            f"{started}/ask": {"text": QUESTION},
            f"{started}/fork": {},
            f"{held.id}/note": {"text": "Look at ceria."},
            f"{held.id}/amend": {"goal": "Which is cheapest?"},
        }
        replies = [site.call(f"runs/{path}", body, key=path) for path, body in actions.items()]
        assert [status for status, _ in replies] == [200] * len(actions), replies
        return started, [reply["id"] for _, reply in replies]

    with empty_site(tmp_path) as site:
        (held := site.run("asks")).pause()
        (draft := Draft(site)).add("a.txt")
        started, _ = first = send_all(site)
    with empty_site(tmp_path) as site:
        assert send_all(site) == first
        assert (site.get("runs")["total"], site.get(f"runs/{started}")["answers"]) == (3, 1)
    assert [len(held.events(kind=kind)) for kind in ("noted", "goal_edited")] == [1, 1]


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


class FatalClock(FileClock):
    """Kills its process when it has been read so many times."""

    def __init__(self, reads):
        self._left = reads

    def now(self):
        if not self._left:
            die()
        self._left -= 1
        return super().now()


class RivalClock(FileClock):
    """Its first reading waits for three others, so that they all find the same time due."""

    together, met = threading.Barrier(4, timeout=PATIENCE), False

    def now(self):
        if not self.met:
            self.met = True
            self.together.wait()
        return super().now()


def start_what_is_due(folder, clock):
    os.chdir(folder)
    start_due(Home("home", clock))


def test_a_time_fires_once_whether_its_server_is_killed_midway_or_has_rivals(tmp_path):
    CLOCK.set("2030-06-01T12:00Z")
    here().run(NIGHTLY)
    CLOCK.advance(days=1)

    for reads in count():
        if not exit_of(start(start_what_is_due, tmp_path, FatalClock(reads))):
            break
        assert starts(NIGHTLY) == []
    # It reads the clock at each step, the last time between the run and the schedule's move.
    assert reads > 3
    assert starts(NIGHTLY) == ["06-02 12:00"]

    runs_of(NIGHTLY)[-1].close()
    CLOCK.advance(days=1)
    rivals = [beside(start_due, Home("home", RivalClock())) for _ in range(4)]

    assert sorted(len(each.result()) for each in rivals) == [0, 0, 0, 1]
