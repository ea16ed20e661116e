"""A batch run whose process is killed at each stage, beside the same run made directly.

python -m tests.batch.kills [ITEMS [SECTIONS [TURNS]]]
"""

import os
import signal
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from oncourse import Source, tool
from oncourse.testing import ManualClock
from tests.batch.job import batches, next_round, planning, researcher, see_through
from tests.calls import research
from tests.calls.research import GOAL, claims
from tests.claude_batches import Hooks
from tests.processes import die, exit_of, start, until


def _resume(home, environment, now, fatal_item):
    @tool
    def lookup(coating: str) -> Source:
        """Read the lab's page on a coating."""
        return die() if coating == fatal_item else research.lookup.function(coating)

    os.environ.update(environment)
    researcher(home, ManualClock(now), tools=[lookup]).resume("r", wait=True)


class Victim:
    """Processes that resume the run, one after another, until each is killed."""

    def __init__(self, api, home):
        self._api, self._home, self.process = api, home, None

    def resume(self, fatal_item=None, meanwhile=lambda: None, **hooks):
        api, before = self._api, self._api.hooks
        api.hooks = Hooks(**hooks)
        self.process = start(_resume, self._home, api.environment, api.now(), fatal_item)
        meanwhile()
        assert exit_of(self.process) == -signal.SIGKILL
        api.hooks = before

    def kill(self, *_):
        self.process.kill()
        raise ConnectionAbortedError


def killed_at_each_stage(api, home, items):
    """The run at its end, after five kills."""
    agent, victim = researcher(home, api.clock), Victim(api, home)
    run = agent.run(GOAL, "r")
    while api.sizes[-1] != items:
        run = next_round(api, agent, run)
    api.finish()

    def count(kind):
        return len(run.events(kind=kind))

    def answer(value):
        (pause,) = agent.resume("r").pauses
        assert (pause.kind, pause.arguments) == ("uncertain", {"requests": items})
        run.answer(pause.id, value)

    # While collecting, with half of the results recorded.
    calls, sent = count("model_call"), len(api.batches)

    def halfway(batch, number):
        if number == items // 2:
            until(lambda: count("model_call") == calls + number)
            victim.kill()

    victim.resume(before_line=halfway)

    # Before the intent, with some of the next calls queued.
    reserved = count("reserved")
    victim.resume(fatal_item=f"c{items - 1}")
    assert count("reserved") > reserved and count("intent") == sent

    # Between the intent and the batch id: first before the request arrives, and then after.
    victim.resume(before_create=victim.kill)
    assert (count("intent"), len(api.batches)) == (sent + 1, sent)
    answer("retry")
    victim.resume(after_create=victim.kill)
    assert (count("intent"), len(api.batches)) == (sent + 2, sent + 1)
    answer("done")
    run = next_round(api, agent, agent.resume("r"))

    # While parked, in a process that sleeps until the next check.
    idled = count("idled")

    def once_idle():
        until(lambda: count("idled") > idled)
        victim.process.kill()

    victim.resume(meanwhile=once_idle)
    return see_through(api, agent, run)


def main(items=200, sections=2, turns=2):
    found = []
    ways = [("direct", 0), ("batch", 2), ("killed", 2), ("batch", 20), ("batch", 120)]
    for way, minutes in ways:
        stand_in = batches(planning(items, sections, turns), minutes=minutes)
        with TemporaryDirectory() as folder, stand_in as api:
            agent = researcher(home := Path(folder), api.clock, batch=way != "direct")
            if way == "killed":
                run = killed_at_each_stage(api, home, items)
            else:
                run = see_through(api, agent, agent.run(GOAL))
            found.append(claims(run))
            print(
                f"{way}: {run.status}, {len(api.requests)} requests in {len(api.batches)} batches "
                f"of {minutes} minutes, ${run.usage.dollars:.3f}, {len(run.findings)} findings, "
                f"{'the same' if found[-1] == found[0] else 'OTHER'}"
            )


if __name__ == "__main__":
    from tests.batch import kills  # A child process must find `_resume` by its module's name.

    kills.main(*map(int, sys.argv[1:]))
