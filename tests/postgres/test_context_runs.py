"""A run with a context, beside a worker or a server that has its code but not its context."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from oncourse import ask
from tests import world
from tests.postgres.test_workers import until

pytestmark = pytest.mark.slow


def executor(brief):
    assert brief.context == ("mine" if brief.run_id == "r" else None)
    if brief.subgoal.id == "f":
        ask("Go on?")
    return world.reader(brief)


def agent_in(home):
    return world.agent(home, world.subgoals(*"abcdef"), executor, concurrency=2, max_attempts=1)


agent = agent_in(None)


@pytest.mark.parametrize("words", [["worker"], ["serve", "--port", "0"]], ids=lambda w: w[0])
def test_it_leaves_the_run_and_its_attempts_to_their_caller(url, words):
    ours, code = agent_in(url), "tests.postgres.test_context_runs:agent"
    command = [sys.executable, "-m", "oncourse", *words, "--agent", code, "--home", url]
    options = {"stdout": subprocess.PIPE, "start_new_session": True}
    with subprocess.Popen(command, cwd=Path(__file__).parents[2], **options) as other:
        try:
            other.stdout.readline()
            seen = list(ours.stream(world.GOAL, "r", context="mine", metadata={"user": "u"}))
            run = ours.get("r")
            assert seen == run.events()
            run.answer(run.pauses[0].id, "yes")

            # It looks at runs in order, so once it has woken a later one it has passed this one.
            later = ours.run(world.GOAL, "later")
            later.answer(later.pauses[0].id, "yes")
            until(lambda: later.status == "completed")

            assert (run.wait().is_due, run.pauses) == (True, [])
            run = ours.start(None, "r", context="mine").wait()
        finally:
            os.killpg(other.pid, signal.SIGKILL)

    assert (run.status, run.metadata, len(run.findings)) == ("completed", {"user": "u"}, 6)
    assert {each.by.split()[1] for each in run.events(kind="taken")} == {str(os.getpid())}
