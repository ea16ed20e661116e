"""The agent that `oncourse serve` drives in tests. It works in the current folder."""

import os
import signal
import time
from datetime import datetime, timedelta
from pathlib import Path

from oncourse import ask, tool, wait_until
from oncourse.records.clock import Clock
from tests import world
from tests.processes import Diary, die

DIARY = Diary(Path("home"))


class FileClock(Clock):
    """One time for every process, which stands still until it is set."""

    def now(self):
        return datetime.fromisoformat(Path("now.txt").read_text())

    def set(self, moment):
        Path("next.txt").write_text(str(moment))
        Path("next.txt").replace("now.txt")

    def advance(self, **length):
        self.set(self.now() + timedelta(**length))


CLOCK = FileClock()


@tool(effect=True)
def post(objective: str) -> str:
    """An effect with no key: nothing but the journal keeps it from being done twice."""
    DIARY.note(["post", objective])
    return "posted"


def work():
    """Go on until the file `hold` is gone."""
    DIARY.note(["working", os.getpid()])
    while Path("hold").exists():
        time.sleep(0.02)


def terminate():
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(60)


STEPS = {
    "finish": lambda: None,
    "work": work,
    "sleep": lambda: wait_until(timedelta(days=2)),
    "die": die,
    "exit": lambda: os._exit(0),
    "terminate": terminate,
    "raise": lambda: Path("raise").touch(),
}


def executor(brief):
    """Asks which step to take, so that a test can start a run and leave the rest to the server."""
    step = "work" if brief.goal.series else ask("Which step?")
    post(brief.goal.objective)
    STEPS[step]()
    return world.reader(brief)


def planner(view):
    if view.goal.objective == "raise" and Path("raise").exists():
        raise ValueError("the planner has a bug")
    return world.subgoals("a")


def here():
    return world.agent("home", planner, executor, clock=CLOCK)


agent = here()
