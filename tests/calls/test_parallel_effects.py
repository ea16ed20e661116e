"""A pause in one of an executor's parallel calls, while an effect is under way in another."""

import asyncio
import gc
from contextlib import suppress

from oncourse import Artifact, ask, tool
from tests.calls.steps import after, mailer
from tests.processes import Diary
from tests.world import GOAL, agent, reader, subgoals


def test_an_effect_under_way_finishes_its_inner_effects_when_a_parallel_call_pauses(home):
    send = mailer(home)

    async def executor(brief):
        begun, asked = asyncio.Event(), asyncio.Event()

        @tool(effect=True)
        async def announce() -> str:
            """Tell everyone."""
            begun.set()
            await asked.wait()
            return await asyncio.to_thread(send, "board")

        async def question():
            await begun.wait()
            asked.set()
            ask("Go on?")

        await asyncio.gather(announce(), question())
        return await asyncio.to_thread(reader, brief)

    run = agent(home, executor=executor).run(GOAL)

    assert [each.kind for each in run.pauses] == ["question"]
    assert Diary(home).read() == ["board"]
    assert [each.tool for each in run.events(kind="tool_call")] == ["send", "announce"]


def test_an_effect_that_swallows_its_own_pause_starts_no_inner_effect(home):
    send = mailer(home)

    @tool(effect=True)
    def announce() -> str:
        """Tell whoever a person names."""
        to = "nobody"
        with suppress(BaseException):
            to = ask("To whom?")
        return send(to)

    run = agent(home, executor=after(announce)).run(GOAL)

    assert ([each.kind for each in run.pauses], Diary(home).read()) == (["question"], [])


def test_a_call_that_a_pause_leaves_behind_is_not_failed_by_the_garbage_collector(home):
    started = []

    @tool
    async def hang() -> str:
        """Wait for a service that never answers."""
        started.append(True)
        await asyncio.Event().wait()

    async def asking():
        while not started:
            await asyncio.sleep(0)
        ask("Go on?")

    async def executor(brief):
        if brief.subgoal.id == "a":
            await asyncio.gather(hang(), asking())
        gc.collect()
        return Artifact()

    # The pause waits for the call until the attempt's timeout.
    limits = {"concurrency": 1, "max_attempts": 1, "timeout": 1}
    run = agent(home, subgoals("a", "b"), executor, **limits).run(GOAL)

    assert [pause.kind for pause in run.pauses] == ["question"]
    assert run.subgoals[1].attempts == 1
    assert run.events(kind="tool_call") == []
