"""Real workers, each with a folder of its own as if on another machine, and real faults."""

import os
import re
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest

from oncourse import Agent
from oncourse.cli import main
from tests.postgres import fleet
from tests.postgres.server import PASSWORD, sql
from tests.processes import PATIENCE
from tests.world import GOAL, fact

ROOT = Path(__file__).parents[2]


def until(condition):
    """It looks less often than the usual one, since each look takes from the workers' time."""
    deadline = time.monotonic() + 2 * PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never came true"
        time.sleep(0.2)
    return value


@pytest.fixture
def workers(url, tmp_path):
    """Three, by the number of their process group."""
    started = {}
    for number in range(3):
        env = {
            "ONCOURSE_HOME": url,
            "ONCOURSE_FOLDER": str(tmp_path / f"machine-{number}"),
            "ONCOURSE_HEARTBEAT": str(fleet.HEARTBEAT),
            "FLEET": str(tmp_path),
        }
        with (tmp_path / f"worker-{number}.log").open("wb") as log:
            process = subprocess.Popen(
                [sys.executable, "-m", "oncourse", "worker", "--concurrency", "4"],
                env=os.environ | env,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        started[process.pid] = process
    yield started
    for group, process in started.items():
        with suppress(ProcessLookupError):
            os.killpg(group, signal.SIGKILL)
        process.wait()
    print(*(log.read_text() for log in sorted(tmp_path.glob("worker-*.log"))), sep="\n")


@pytest.mark.timeout(900)
def test_200_subgoals_outlive_two_kills_a_freeze_and_a_restart(
    workers, url, postgres, tmp_path, monkeypatch
):
    monkeypatch.chdir(ROOT)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    words = ["run", GOAL.markdown, "--agent", "tests.postgres.fleet:agent", "--id", "r"]
    with pytest.raises(SystemExit, match="0"):
        main([*words, "--detach", "--home", url])
    run = Agent(home=url).get("r")

    def diary(name):
        return fleet.diary(name, tmp_path)

    def done():
        return {each.id for each in run.subgoals if each.status == "done"}

    def group_of(process):
        return os.getpgid(int(re.search(r"process (\d+)", process)[1]))

    def planner():
        query = "SELECT members.name FROM members JOIN leases USING (worker) WHERE leases.name = %s"
        return next((name for (name,) in sql(url, query, "run r")), None)

    def takers(subgoal):
        return [event.by for event in run.events(subgoal=subgoal, kind="taken")]

    def open_batch(batch):
        """Return once it is in full swing."""
        diary("open").note(batch)
        until(lambda: sum(name.startswith(f"{batch}-") for name in done()) >= 5)

    until(lambda: len(done()) == fleet.BATCH)
    first_planner = planner()
    planning = group_of(first_planner)
    doomed, sleeper = workers.keys() - {planning}

    (tmp_path / f"kill-{doomed}").touch()
    open_batch(1)
    (orphan,) = until(diary("killed").read)
    until(lambda: orphan in done())
    assert workers[doomed].wait() == -signal.SIGKILL
    assert len(set(takers(orphan))) == 2

    (tmp_path / f"freeze-{sleeper}").touch()
    open_batch(2)
    (stalled,) = until(diary("frozen").read)
    until(lambda: stalled in done())
    assert [*map(group_of, takers(stalled))] == [sleeper, planning]
    before = run.events(subgoal=stalled)
    diary("released").note(True)
    os.killpg(sleeper, signal.SIGCONT)
    until(diary("woke").read)

    open_batch(3)
    os.killpg(planning, signal.SIGKILL)
    assert group_of(until(lambda: (now := planner()) != first_planner and now)) == sleeper

    open_batch(4)
    postgres.crash()
    time.sleep(fleet.HEARTBEAT)
    postgres.start()

    def finished():
        # A kill between an effect's intent and its receipt leaves it to a person, who looks.
        for pause in run.pauses:
            assert pause.kind == "uncertain"
            run.answer(pause.id, "done" if pause.subgoal in diary("sent").read() else "retry")
        return run.report

    until(finished)
    names = [subgoal.id for subgoal in fleet.PLAN]
    assert (run.status, len(names)) == ("completed", 200)
    assert [(each.id, each.claim) for each in run.findings] == [(f"{n}#1", fact(n)) for n in names]
    assert sorted(diary("sent").read()) == sorted(names)
    assert len(diary("slow").read()) == 1
    assert {subgoal.attempts for subgoal in run.subgoals} == {1}
    assert run.events(subgoal=stalled) == before
    assert [event.id for event in run.events()] == [*range(1, len(run.events()) + 1)]

    until(lambda: sql(url, "SELECT count(*) FROM procrastinate_jobs") == [(0,)])
    workers[sleeper].terminate()
    assert workers[sleeper].wait(PATIENCE) == 0
    assert sql(url, "SELECT count(*) FROM leases") == [(0,)]
    logs = "".join(log.read_text() for log in tmp_path.glob("worker-*.log"))
    assert (f"subgoal '{stalled}' was handed on" in logs, "Traceback" in logs) == (True, False)
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert [path for path in files if PASSWORD.encode() in path.read_bytes()] == []
