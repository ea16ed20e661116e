"""What a run does about time that passes: in a pause, in a suspended process, between polls."""

import threading
import time
from datetime import timedelta

import pytest

from oncourse import Artifact, Budget, Finding, Goal, Quote, Subgoal, poll, tool, wait_until
from oncourse.ledger.store import Store
from oncourse.testing import ManualClock
from oncourse.tools import read, search
from tests.calls.steps import after
from tests.processes import PATIENCE, exit_of, start
from tests.world import GOAL, agent, reader, subgoals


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


def suspended_for_a_day(home):
    """All that a process sees of a suspension is that its clock has jumped."""
    real, lost = time.monotonic, []
    time.monotonic = lambda: real() + sum(lost)

    @tool
    def suspend() -> None:
        """Lose a day."""
        lost.append(86_400)
        time.sleep(0.2)  # The event loop gets to see it too.

    def executor(brief):
        suspend()
        return reader(brief)

    agent(home, executor=executor, timeout="1h", budget=Budget(time="2h")).run(GOAL, run_id="r")


def test_a_suspension_uses_no_attempt_and_no_time_budget(home):
    assert exit_of(start(suspended_for_a_day, home)) == 0

    run = agent(home).get("r")
    assert (run.status, run.subgoals[0].attempts) == ("completed", 1)
    assert 0 < run.usage.time < 3_600


def reading_after_a_night(home, clock_name):
    """Ctrl-Z moves the monotonic clock. A laptop's sleep may move only the date."""
    real, lost = getattr(time, clock_name), []
    setattr(time, clock_name, lambda: real() + sum(lost))
    (folder := home.parent / "sources").mkdir()
    (folder / "price.txt").write_text("The price is 100 dollars.")

    def executor(brief):
        (folder / "price.txt").write_text("The price is 250 dollars.")
        lost.append(86_400)
        page = read("price.txt")
        quote = Quote(text=page.text, uri=page.uri)
        return Artifact(findings=[Finding(claim=page.text, evidence=[quote])])

    goal = Goal(objective="What is the price?", sources=[str(folder)])
    agent(home, executor=executor, clock=ManualClock(), max_attempts=1).run(goal, run_id="r")


@pytest.mark.parametrize("clock_name", ["monotonic", "time"])
def test_after_a_suspension_the_sources_are_read_as_they_are_now(home, clock_name):
    assert exit_of(start(reading_after_a_night, home, clock_name)) == 0
    assert [each.claim for each in agent(home).get("r").findings] == ["The price is 250 dollars."]


MINUTE = timedelta(minutes=1)


def test_a_late_poll_looks_up_no_more_calls_than_an_early_one(home, monkeypatch):
    clock, keyed, lookups, at_check = ManualClock(), Store.keyed, [], []

    def counting(store, run, first, last):
        found = keyed(store, run, first, last)
        if first.startswith("tool:"):
            lookups.append(found)
        return found

    @tool
    def job() -> str:
        """The job's result, once it has one."""
        at_check.append(len(lookups) + sum(map(len, lookups)))
        return "done" if len(at_check) == 15 else ""

    monkeypatch.setattr(Store, "keyed", counting)
    got = []
    polling = agent(home, executor=after(lambda: got.append(poll(job, MINUTE))), clock=clock)
    run = polling.run(GOAL)
    for checks in range(1, 15):
        assert (run.status, len(at_check)) == ("paused", checks)
        assert run.pauses[0].until == clock.now() + MINUTE
        clock.advance(minutes=1)
        polling.resume(run.id)

    assert (run.status, got, run.subgoals[0].attempts) == ("completed", ["done"], 1)
    assert at_check[14] - at_check[13] == at_check[3] - at_check[2] > 0


def test_a_poll_that_is_over_keeps_its_value_while_an_async_one_goes_on(home):
    clock, answers, got = ManualClock(), [0, 7, 0, 0, 9], []

    @tool
    async def job() -> int:
        """The next answer."""
        return answers.pop(0)

    async def executor(brief):
        got.append([await poll(job, MINUTE), await poll(job, MINUTE)])
        return reader(brief)

    polling = agent(home, None, executor, clock=clock, on_pause=lambda _: clock.advance(minutes=1))

    assert (polling.run(GOAL, wait=True).status, got, answers) == ("completed", [[7, 9]], [])


@pytest.mark.parametrize(
    ("check", "every", "said"),
    [(False, MINUTE, "takes a function"), (bool, 60, "timedelta"), (bool, -MINUTE, "over zero")],
)
def test_a_poll_with_a_wrong_argument_says_so(home, check, every, said):
    run = agent(home, executor=after(lambda: poll(check, every)), max_attempts=1).run(GOAL)
    assert said in next(iter(run.events(kind="merged"))).result.why
