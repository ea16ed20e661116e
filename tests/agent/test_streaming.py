"""`stream`, `follow`, `start` and `wait`."""

import asyncio
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from langgraph.config import get_stream_writer

from oncourse import Agent, InputError, ask, events
from oncourse.records.events import KINDS
from tests.agent.product import talker
from tests.calls import research
from tests.processes import PATIENCE, start, until
from tests.world import GOAL, agent, fact, reader, subgoals


def gated(gate):
    def executor(brief):
        assert gate.wait(PATIENCE)
        return reader(brief)

    return executor


def asker(brief):
    ask("Go on?")
    return reader(brief)


def collect(how, ours, *args, **options):
    async def main():
        return [event async for event in ours.astream(*args, **options)]

    return list(ours.stream(*args, **options)) if how == "sync" else asyncio.run(main())


def test_every_kind_of_event_has_a_public_type():
    exported = {getattr(events, name) for name in events.__all__}
    assert exported - {*KINDS.values()} == {
        events.Event,
        events.Token,
        events.Custom,
        events.Skipped,
    }
    assert exported > {*KINDS.values()}


@pytest.mark.parametrize("how", ["sync", "async"])
def test_a_stream_is_the_stored_events_with_live_ones_in_their_places(home, how):
    ours = agent(home, subgoals("a", "b"), talker())

    seen = collect(how, ours, GOAL, "r", tokens=True)

    assert [each for each in seen if each.kind in KINDS] == ours.get("r").events()
    assert [each.id for each in seen] == sorted(each.id for each in seen)
    for name in "ab":
        own = [each for each in seen if each.subgoal == name]
        tokens = [each for each in own if isinstance(each, events.Token)]
        assert len(tokens) > 3 and "".join(each.text for each in tokens) == fact("a")
        assert len({(each.call, each.role, each.attempt) for each in tokens}) == 1
        kinds = list(dict.fromkeys(each.kind for each in own if each.kind != "recorded"))
        assert kinds[:6] == ["dispatched", "briefed", "tool_call", "custom", "token", "model_call"]


def test_tokens_come_only_when_asked_for(home):
    kinds = {event.kind for event in agent(home, executor=talker()).stream(GOAL)}
    assert "custom" in kinds and "token" not in kinds


@pytest.mark.slow
def test_each_of_claudes_roles_streams_and_is_billed_as_usual(home):
    ours = Agent(tools=[research.lookup], home=home)
    with research.claude() as api:
        seen = list(ours.stream(research.GOAL, "r", tokens=True))

    assert {each.role for each in seen if each.kind == "token"} >= {"planner", "judge", "writer"}
    assert (ours.get("r").status, ours.get("r").usage.calls) == ("completed", len(api.requests))


def test_events_come_while_the_run_works_and_it_outlives_its_reader(home):
    ours = agent(home, executor=gated(gate := threading.Event()))

    for event in ours.stream(GOAL, "r"):
        if event.kind == "dispatched":
            break

    assert ours.get("r").status == "running"
    gate.set()
    assert ours.get("r").wait(PATIENCE).status == "completed"


def test_a_cancelled_async_reader_does_not_stop_the_run(home):
    ours = agent(home, executor=gated(gate := threading.Event()))

    async def main():
        async def read():
            async for event in ours.astream(GOAL, "r"):
                if event.kind == "dispatched":
                    asyncio.current_task().cancel()

        await asyncio.wait([asyncio.create_task(read())])
        gate.set()
        return [event.kind async for event in ours.get("r").afollow()]

    assert "ended" in asyncio.run(main())


def test_a_stalled_reader_loses_only_old_live_events_and_is_told(home, monkeypatch):
    monkeypatch.setattr("oncourse.agent.feed.BACKLOG", 10)
    gate = threading.Event()

    def chatty(brief):
        assert gate.wait(PATIENCE)
        for number in range(100):
            get_stream_writer()(number)
        return reader(brief)

    ours = agent(home, executor=chatty)
    stream = ours.stream(GOAL, "r")
    first = next(stream)
    gate.set()
    run = ours.get("r").wait(PATIENCE)
    seen = [first, *stream]

    assert [each.count for each in seen if each.kind == "skipped"] == [90]
    assert [each.data for each in seen if each.kind == "custom"] == list(range(90, 100))
    assert [each for each in seen if each.kind in KINDS] == run.events()


def test_a_stream_ends_at_a_pause_and_one_with_no_goal_goes_on_from_there(home):
    ours = agent(home, executor=asker)
    before = list(ours.stream(GOAL, "r"))
    (paused,) = (each for each in before if isinstance(each, events.Paused))
    ours.get("r").answer(paused.pause.id, "yes")

    after = list(ours.stream(None, "r"))

    assert after == ours.get("r").events(after=before[-1].id + 1)
    assert (ours.get("r").status, list(ours.stream(None, "r"))) == ("completed", [])


def test_a_run_is_due_only_while_a_resume_would_take_it_further(home):
    def executor(brief):
        seen.append(ours.get("r").is_due)
        return asker(brief)

    seen, ours = [], agent(home, executor=executor)
    run = ours.run(GOAL, "r")
    assert not run.is_due
    run.answer(run.pauses[0].id, "yes")
    assert (run.status, run.is_due) == ("paused", True)
    assert not ours.resume("r").is_due and seen == [False, False]


def test_an_error_reaches_whoever_reads_or_waits(home, caplog):
    def planner(view):
        raise KeyError("mine")

    with pytest.raises(KeyError, match="mine"):
        list(agent(home, planner).stream(GOAL))
    run = agent(home, planner).start(GOAL)
    with pytest.raises(KeyError, match="mine"):
        run.wait(PATIENCE)

    assert run.status == "interrupted" and f"Run {run.id} stopped: KeyError" in caplog.text


def test_start_returns_a_running_run_and_raises_what_keeps_one_from_beginning(home):
    ours = agent(home, executor=gated(gate := threading.Event()))
    assert ours.runs() == [] and not home.exists()

    first, second = ours.start(GOAL, "r"), ours.start({"objective": GOAL.objective}, "s")

    assert [(run.id, run.status) for run in ours.runs()] == [("r", "running"), ("s", "running")]
    with pytest.raises(TimeoutError, match="still going"):
        first.wait(timeout=0.01)
    for goal, run_id, why in [
        (GOAL, "r", "in use"),
        (None, None, "Give a goal"),
        ({"objective": "Why?", "sorces": []}, None, "`sorces`"),
    ]:
        with pytest.raises(InputError, match=why):
            ours.start(goal, run_id)
    gate.set()
    assert (first.wait().status, second.wait().status) == ("completed", "completed")


def test_astart_runs_async_code_on_the_callers_loop(home):
    async def executor(brief):
        assert asyncio.get_running_loop() is brief.context
        return reader(brief)

    async def main():
        run = await agent(home, executor=executor).astart(GOAL, context=asyncio.get_running_loop())
        return await asyncio.to_thread(run.wait, PATIENCE)

    assert asyncio.run(main()).status == "completed"


def drive_until_released(home):
    def executor(brief):
        until((home / "go").exists)
        return reader(brief)

    agent(home, executor=executor).run(GOAL, "r")


def test_follow_reads_a_run_that_another_process_drives(home):
    process = start(drive_until_released, home)
    until((home / "runs" / "r" / "goal.md").exists)
    run, seen = Agent(home=home).get("r"), []

    for event in run.follow(after=2):
        seen.append(event)
        if event.kind == "dispatched":
            (home / "go").touch()

    process.join()
    assert (run.status, seen) == ("completed", run.events(after=2))


LEAVES = """
import asyncio, sys
from tests.world import GOAL, agent

async def busy(brief):
    while True:
        await asyncio.get_running_loop().run_in_executor(None, print)

next(e for e in agent(sys.argv[1], executor=busy).stream(GOAL, "r") if e.kind == "dispatched")
"""


@pytest.mark.slow
def test_a_program_that_exits_leaves_its_run_to_be_resumed(home):
    root = Path(__file__).parents[2]
    done = subprocess.run([sys.executable, "-c", LEAVES, home], cwd=root, capture_output=True)

    assert (done.returncode, done.stderr, agent(home).get("r").status) == (0, b"", "interrupted")
    run = agent(home).resume("r")
    assert run.status == "completed" and len(run.events(kind="dispatched")) == 1
