"""What a run does about time that passes: in a pause, in a suspended process, between polls."""

import threading
from datetime import timedelta

import pytest

from oncourse import Artifact, Finding, Goal, Quote, Subgoal, wait_until
from oncourse.testing import ManualClock
from oncourse.tools import read, search
from tests.processes import PATIENCE
from tests.world import agent, reader, subgoals


@pytest.mark.parametrize("others", [[], ["busy"]], ids=["idle", "beside other work"])
def test_after_a_timer_the_sources_are_read_as_they_are_now(home, tmp_path, others):
    (folder := tmp_path / "sources").mkdir()
    (folder / "price.txt").write_text("The price is 100 dollars.")
    clock, looked, hits = ManualClock(), threading.Event(), []

    def overnight(pause):
        (folder / "price.txt").write_text("The price is 250 dollars.")
        (folder / "new.txt").write_text("A recall notice came.")
        clock.advance(days=1)

    def executor(brief):
        if brief.subgoal.id == "busy":
            assert looked.wait(PATIENCE)
            return reader(brief)
        wait_until(timedelta(days=1))
        page = read("price.txt")
        hits.extend(each.uri for each in search("recall notice"))
        looked.set()
        quote = Quote(text=page.text, uri=page.uri)
        return Artifact(findings=[Finding(claim=page.text, evidence=[quote])])

    plan = [Subgoal(id="look", task="look"), *subgoals(*others)]
    waiting = agent(home, plan, executor, clock=clock, on_pause=overnight)
    run = waiting.run(Goal(objective="What is the price?", sources=[str(folder)]), wait=True)

    assert (run.findings[0].claim, hits) == ("The price is 250 dollars.", ["new.txt"])
    assert [event.documents for event in run.events(kind="indexed")] == [1, 2]
