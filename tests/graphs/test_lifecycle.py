"""Killing and resuming a run, pausing it, closing it and archiving it."""

import asyncio
import re
import threading
from datetime import timedelta

import pytest

from oncourse import Agent, Artifact, InputError, ask, tool, wait_until
from oncourse.testing import ManualClock, ScriptedModel, accept_all, call, finish
from tests.processes import PATIENCE, Diary, beside, crash, die, until
from tests.world import GOAL, agent, fact, found, read_page, reader, statuses, subgoals

pytestmark = pytest.mark.slow


def all_models(home, die_at=None):
    """A model in every role, which notes each request that it has finished with."""

    def noted(script):
        def reply(request):
            if len(Diary(home).read()) == die_at:
                die()
            Diary(home).note([request.role, request.text])
            return script(request)

        return reply

    def work(request):
        name = re.findall(r"Study (\w)", request.text)[0]
        return call("read_page", name=name) if request.turn == 1 else finish((fact(name), [1]))

    plan = [each.model_copy(update={"task": f"Study {each.id}"}) for each in subgoals("a", "b")]
    model = ScriptedModel(
        planner=noted(lambda request: plan if "none yet" in request.text else []),
        executor=noted(work),
        judge=noted(accept_all),
        writer=noted(lambda request: {"sentences": [{"text": fact("a"), "findings": [1]}]}),
    )
    return Agent(model, tools=[read_page], home=home, concurrency=1)


def killed_in_a_model_call(home, number):
    all_models(home, number).run(GOAL, run_id="r")


@pytest.mark.parametrize("role", ["planner", "executor", "judge", "writer"])
def test_a_killed_run_resumes_and_no_finished_model_call_is_made_again(tmp_path, role):
    calm, home = tmp_path / "calm" / "home", tmp_path / "home"
    expected = all_models(calm).run(GOAL, run_id="r")
    requests = Diary(calm).read()
    last_of_the_role = max(n for n, (asked, _) in enumerate(requests) if asked == role)

    crash(killed_in_a_model_call, home, last_of_the_role)
    assert all_models(home).get("r").status == "interrupted"
    run = all_models(home).resume("r")

    assert Diary(home).read() == requests
    assert (run.status, run.findings, run.report) == (
        "completed",
        expected.findings,
        expected.report,
    )
    assert run.usage.lost_calls == 1


def test_cancelling_a_run_frees_its_lease_and_uses_no_attempt(home):
    async def cancel():
        began = asyncio.Event()

        async def hang(brief):
            began.set()
            await asyncio.Future()

        task = asyncio.create_task(agent(home, executor=hang).arun(GOAL, "r"))
        await began.wait()
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

    asyncio.run(cancel())

    assert agent(home).get("r").status == "interrupted"
    run = agent(home).resume("r")
    assert (run.status, run.subgoals[0].attempts) == ("completed", 1)


def test_resuming_an_ended_run_returns_it_unchanged_and_its_id_stays_taken(home):
    before = agent(home).run(GOAL, run_id="r").events()

    assert agent(home).resume("r").events() == before
    with pytest.raises(InputError, match="in use"):
        agent(home).run(GOAL, run_id="R")


def test_pause_lets_the_call_in_flight_finish_and_starts_no_other(home):
    calls = []

    @tool
    def slow(name: str) -> None:
        calls.append(name)
        if name == "a":
            agent(home).get("r").pause()

    def executor(brief):
        slow(brief.subgoal.id)
        return reader(brief)

    pausing = agent(home, subgoals("a", "b"), executor, concurrency=1)
    run = pausing.run(GOAL, run_id="r", wait=True)

    assert (run.status, [event.tool for event in run.events(kind="tool_call")]) == (
        "paused",
        ["slow"],
    )
    assert (pausing.resume("r").status, calls) == ("completed", ["a", "b"])


@pytest.mark.parametrize("status", ["abandoned", "superseded"])
def test_nothing_wakes_a_closed_run(home, status):
    clock, told = ManualClock(), []

    def executor(brief):
        ask("Which?") if brief.subgoal.id == "a" else wait_until(timedelta(days=1))

    run = agent(home, subgoals("a", "b"), executor, clock=clock).run(GOAL)
    pause = run.pauses[0]

    run.close(status, why="overtaken")

    before = run.events()
    clock.advance(days=2)
    (run.folder / "goal.md").write_text("# Another goal?")
    again = agent(home, clock=clock, on_pause=told.append).resume(run.id, wait=True)
    for wake in (
        lambda: run.answer(pause.id, "This one."),
        lambda: run.amend("Another goal?"),
        lambda: run.note("Wake up."),
        run.pause,
        run.close,
    ):
        with pytest.raises(InputError, match="has ended"):
            wake()
    assert (again.status, again.pauses, again.events(), told) == (status, [], before, [])
    assert "overtaken" in (run.folder / "progress.md").read_text()


def test_closing_a_live_run_stops_it_and_what_it_left_behind_can_start_nothing(home):
    began, go, over = threading.Event(), threading.Event(), threading.Event()

    def executor(brief):
        began.set()
        go.wait(PATIENCE)
        try:
            return reader(brief)
        finally:
            over.set()

    live = agent(home, subgoals("a", "b"), executor, concurrency=1)
    driving = beside(live.run, GOAL, run_id="r")
    assert began.wait(PATIENCE)
    live.get("r").close()

    run = driving.result(PATIENCE)
    go.set()
    assert over.wait(PATIENCE)
    assert (run.status, run.events(kind="tool_call")) == ("abandoned", [])
    assert statuses(run) == {"a": "cancelled", "b": "cancelled"}


def test_closing_a_run_that_sleeps_on_a_timer_ends_the_sleep(home):
    sleeping = agent(home, executor=lambda brief: wait_until(timedelta(days=9)))
    run = sleeping.run(GOAL)
    driving = beside(sleeping.resume, run.id, wait=True)
    until(lambda: len(run.events(kind="idled")) == 2)

    run.close("superseded")

    assert driving.result(PATIENCE).status == "superseded"


def test_a_run_is_closed_in_one_of_two_ways_and_archived_only_once_ended(home):
    run = agent(home, executor=lambda brief: ask("Which?")).run(GOAL)
    with pytest.raises(InputError, match="abandoned or superseded"):
        run.close("completed")
    with pytest.raises(InputError, match="Close it first"):
        run.archive()
    assert run.status == "paused"


def test_archiving_deletes_scratch_files_and_keeps_the_whole_record(home):
    def executor(brief):
        for name in ("kept.txt", "scratch.txt"):
            (brief.directory / name).write_text(name)
        return Artifact(findings=[found("a")], files=["kept.txt"])

    writer = agent(home, executor=executor)
    run = writer.run(GOAL)
    before = run.events()
    assert list(run.folder.rglob("scratch.txt"))

    run.archive()
    run.archive()

    assert [*run.folder.rglob("scratch.txt"), *run.folder.rglob("checkpoints.db*")] == []
    assert (run.status, run.events()[:-1]) == ("completed", before)
    assert (run.folder / "workspace" / "kept.txt").read_text() == "kept.txt"
    assert writer.replay(run.id).identical
    assert writer.fork(run.id).status == "completed"
