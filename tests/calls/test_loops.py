"""Model calls run on a loop of oncourse's own. Users' async code must not be able to tell."""

import asyncio
import sqlite3
import sys
from contextlib import suppress

import pytest

from oncourse import Agent, Source, Verdict, tool
from oncourse.testing import ScriptedModel, accept_all, call, finish
from tests.world import GOAL, fact, statuses, subgoals

PAGE = Source(uri="a.txt", text=fact("a"))


def using(home, *functions, **settings):
    """An agent whose model plans one subgoal, calls each function and cites the first result."""
    plans = iter([subgoals("a")])
    replies = [*(call(each.__name__) for each in functions), finish((fact("a"), [1]))]
    model = ScriptedModel(
        planner=lambda request: next(plans, []),
        executor=lambda request: replies[request.turn - 1],
        judge=accept_all,
        writer=lambda request: {"sentences": []},
    )
    return Agent(model, tools=functions, home=home, max_attempts=1, **settings)


@pytest.mark.parametrize("declared", ["async", "sync"])
def test_async_tools_and_checks_run_on_the_callers_loop(home, declared):
    loops = {}

    async def read():
        loops["tool"] = asyncio.get_running_loop()
        return PAGE

    def wrapped():
        return read()

    @tool(effect=True)
    def send():
        pass

    async def check(case):
        loops[case.kind] = asyncio.get_running_loop()
        return Verdict(True)

    async def main():
        function = read if declared == "async" else wrapped
        run = await using(home, function, send, checks=[check]).arun(GOAL)
        return run, asyncio.get_running_loop()

    run, callers = asyncio.run(main())

    assert statuses(run) == {"a": "done"}
    assert loops.keys() >= {"proposal", "action", "tool", "finding"}
    assert set(loops.values()) == {callers}


@pytest.mark.parametrize("stop", ["timeout", "cancel"])
def test_an_async_tool_that_is_stopped_clears_up_before_the_run_goes_on(home, stop):
    said, began = [], asyncio.Event()

    async def read():
        began.set()
        try:
            await asyncio.Event().wait()
        finally:
            await asyncio.sleep(0.3)
            said.append([event.kind for event in ours.get("r").events()][-1])

    ours = using(home, read, timeout=3 if stop == "timeout" else 600)

    async def main():
        running = asyncio.create_task(ours.arun(GOAL, "r"))
        if stop == "cancel":
            await began.wait()
            running.cancel()
        await asyncio.wait([running])
        return running.cancelled(), list(said)

    assert asyncio.run(main()) == (stop == "cancel", ["model_call"])
    assert (statuses(ours.get("r")) == {"a": "failed"}) == (stop == "timeout")


@pytest.mark.parametrize("declared", ["async", "sync"])
def test_an_interrupt_in_a_tool_reaches_the_caller_and_the_run_resumes(home, declared):
    errors = [KeyboardInterrupt()]

    def read():
        if errors:
            raise errors.pop()
        return PAGE

    async def awaited():
        return read()

    ours = using(home, awaited if declared == "async" else read)
    with pytest.raises(KeyboardInterrupt):
        ours.run(GOAL, "r")

    assert statuses(ours.resume("r")) == {"a": "done"}


@pytest.mark.parametrize("how", ["SystemExit", "CancelledError"])
def test_an_async_tools_own_exit_or_cancellation_only_fails_its_call(home, how):
    async def read():
        if how == "SystemExit":
            sys.exit(3)
        raise asyncio.CancelledError

    run = using(home, read).run(GOAL)

    assert run.status == "incomplete"
    assert [how in event.failure for event in run.events(kind="tool_call")] == [True]


def test_an_effect_that_finishes_as_it_is_cancelled_keeps_its_receipt(home):
    sent, began = [], asyncio.Event()

    @tool(effect=True)
    async def send():
        began.set()
        with suppress(asyncio.CancelledError):
            await asyncio.Event().wait()
        sent.append("once")

    def read():
        return PAGE

    ours = using(home, read, send)

    async def main():
        running = asyncio.create_task(ours.arun(GOAL, "r"))
        await began.wait()
        running.cancel()
        await asyncio.wait([running])

    asyncio.run(main())

    assert (statuses(ours.resume("r")), sent) == ({"a": "done"}, ["once"])


def test_a_generator_runs_in_its_tools_thread_so_it_can_call_tools_and_steer(home):
    @tool
    def fetch():
        return PAGE

    def pages():
        ours.get("r").note("halfway")
        yield fetch()

    ours = using(home, pages)

    assert statuses(ours.run(GOAL, "r")) == {"a": "done"}


@pytest.mark.parametrize("declared", ["async", "sync"])
def test_a_cursor_is_read_in_the_thread_that_made_it(home, declared):
    def rows():
        return sqlite3.connect(":memory:").execute("SELECT ?", [fact("a")])

    async def awaited():
        return rows()

    run = using(home, awaited if declared == "async" else rows).run(GOAL)

    assert statuses(run) == {"a": "done"}
