"""An agent for workers to load, whose attempts meet the faults that a test orders in $FLEET."""

import os
import signal
import time
from contextlib import suppress
from pathlib import Path

from oncourse import Agent, Artifact, Subgoal, ask, tool
from oncourse.tools import write_file
from tests.processes import Diary
from tests.world import found, judge, reader

HEARTBEAT, BATCHES, BATCH = 0.5, 5, 40


def diary(name, folder=None):
    return Diary(Path(folder or os.environ["FLEET"], "home"), name)


def wait_for(condition):
    while not condition():
        time.sleep(0.1)


def ordered(fault):
    """True once, in the worker that the test has named for this fault."""
    with suppress(FileNotFoundError):
        Path(os.environ["FLEET"], f"{fault}-{os.getpgrp()}").unlink()
        return True
    return False


@tool(effect=True, repeatable=True)
def send(letter: str) -> None:
    """It takes no idempotency key, so nothing outside would hide a second call."""
    diary("sent").note(letter)


@tool
def slow() -> None:
    diary("slow").note(os.getpgrp())
    # Past three heartbeats, and past the six after which a silent process is taken for dead.
    time.sleep(7 * HEARTBEAT)


def executor(brief):
    name = brief.subgoal.id
    batch, number = map(int, name.split("-"))
    if batch == 0:
        diary("met").note(os.getpgrp())
        wait_for(lambda: len(set(diary("met").read())) == 3)
        if number == 1:
            slow()
    elif number == 0:
        wait_for(lambda: batch in diary("open").read())
    elif batch == 2 and ordered("freeze"):
        diary("frozen").note(name)
        os.killpg(0, signal.SIGSTOP)
        wait_for(diary("released").read)
        try:
            send(f"{name} again, after the freeze")
        finally:
            diary("woke").note(name)
    send(name)
    if batch == 1 and number and ordered("kill"):
        diary("killed").note(name)
        os.killpg(0, signal.SIGKILL)
    return reader(brief)


def _step(batch, number):
    """The first of each batch holds up the rest until the test opens it."""
    first = [f"{batch - 1}-0"] if number == 0 else [f"{batch}-0"]
    name = f"{batch}-{number}"
    return Subgoal(id=name, task=name, after=first if batch else [])


PLAN = [_step(batch, number) for batch in range(BATCHES) for number in range(BATCH)]
agent = Agent(planner=PLAN, executors={"default": executor}, judge=judge, concurrency=12)


def scribe(brief):
    """Writes a file, and returns it only after a pause."""
    write_file("notes.txt", "Begun.")
    ask("Go on?")
    return Artifact(findings=[found(brief.subgoal.task)], files=["notes.txt"])
