"""Whatever a user's function does wrong, it fails its own attempt and nothing else."""

import asyncio
import signal
import sys

import pytest

from oncourse import Artifact, Finding, Goal, Quote, Source, Verdict, tool
from tests.world import GOAL, agent, fact, reader, statuses, subgoals

# As Python reads a file name that is not UTF-8.
UNDECODED = "caf\udce9"


def exits(brief):
    sys.exit(0)


async def exits_on_the_loop(brief):
    sys.exit(0)


async def awaits_a_cancelled_task(brief):
    (task := asyncio.create_task(asyncio.Event().wait())).cancel()
    await task


def raises_undecoded_text(brief):
    raise ValueError(UNDECODED)


def appends_no_finding(brief):
    (artifact := Artifact()).findings.append(None)
    return artifact


def gives_a_bad_field(brief):
    return Artifact(findings="none")


@pytest.mark.parametrize(
    ("wrong", "said"),
    [
        (exits, "SystemExit: 0 (at test_function.py:"),
        (exits_on_the_loop, "SystemExit: 0"),
        (lambda brief: tool(lambda: sys.exit("usage"))(), "SystemExit: usage"),
        (awaits_a_cancelled_task, "CancelledError"),
        (raises_undecoded_text, "ValueError: caf?"),
        (appends_no_finding, "findings.0 Input should be an object."),
        (gives_a_bad_field, "findings Input should be a valid list. (at test_function.py:"),
    ],
)
def test_an_executor_that_goes_wrong_fails_only_its_own_subgoal(home, wrong, said):
    def executor(brief):
        return (wrong if brief.subgoal.id == "bad" else reader)(brief)

    run = agent(home, subgoals("bad", "a"), executor, max_attempts=1).run(GOAL)

    assert (run.status, statuses(run)) == ("incomplete", {"bad": "failed", "a": "done"})
    assert said in run.subgoals[0].failure


def test_a_judge_that_exits_makes_the_work_wait(home):
    run = agent(home, judge=exits).run(GOAL)

    assert "The judge failed: SystemExit" in run.pauses[0].message


def test_an_exit_from_a_signals_handler_still_stops_the_run_and_uses_no_attempt(home):
    async def executor(brief):
        signal.raise_signal(signal.SIGUSR1)

    before = signal.signal(signal.SIGUSR1, lambda number, frame: sys.exit(1))
    try:
        with pytest.raises(SystemExit):
            agent(home, executor=executor).run(GOAL, run_id="r")
    finally:
        signal.signal(signal.SIGUSR1, before)

    assert [(s.status, s.attempts) for s in agent(home).resume("r").subgoals] == [("done", 1)]


def test_undecoded_text_in_a_source_or_a_verdict_is_stored(home):
    @tool
    def read():
        return Source(uri=UNDECODED, text=fact("a"), title=UNDECODED)

    def executor(brief):
        finding = Finding(claim=read().text, evidence=[Quote(text=fact("a"), uri=UNDECODED)])
        return Artifact(findings=[finding], follow_ups=["More."])

    def judge(case):
        return Verdict(case.kind != "proposal", why=UNDECODED)

    researcher = agent(home, executor=executor, judge=judge)
    run = researcher.run(GOAL)

    assert (run.findings[0].evidence[0].uri, run.rejected[0].why) == ("caf?", "caf?")
    assert researcher.replay(run.id).identical


def test_a_file_may_be_given_as_a_path(home):
    def executor(brief):
        (path := brief.directory / "notes.txt").write_text("Notes.")
        return Artifact(files=[path])

    run = agent(home, executor=executor).run(GOAL)

    assert (run.folder / "workspace" / "notes.txt").read_text() == "Notes."


def test_no_function_can_change_the_goal_that_the_others_see(home):
    goal = Goal(objective="Which coating?", done_when=["Lives."], constraints=["No rumours."])
    seen = []

    def meddling(function):
        def meddle(given):
            seen.append(given.goal.text)
            given.goal.constraints.clear()
            given.goal.done_when.clear()
            return function(given)

        return meddle

    planner, judge = meddling(lambda view: subgoals("a", "b")), meddling(lambda case: True)
    run = agent(home, planner, meddling(reader), judge=judge).run(goal)

    assert (run.status, run.goal, set(seen)) == ("completed", goal, {goal.text})
