"""The tools of a program, sync and async, and the faults that fall inside calls."""

import asyncio
import inspect
import re
import time
from collections.abc import Callable, Coroutine
from contextlib import suppress
from datetime import timedelta
from functools import cache
from typing import Any

from evals.faults.cases import EFFECTS, LIVE_EVENTS, TOOL_FAULTS, WAITS, Action, Job
from evals.faults.outside import Outside
from oncourse import ActionRefusedError, Source, ask, poll, tool, wait_for, wait_until
from oncourse.tools import read

TIMEOUT = 0.3
_FLAGS = {
    "post": {"effect": True},
    "order": {"effect": True},
    "publish": {"approval": True},
    "append": {"repeatable": True},
    "wrap": {},
}


class InjectedError(Exception):
    def __init__(self, secret: str, status: int | None = None) -> None:
        super().__init__(f"injected, for {secret} or {secret!r}")
        self.status_code, self.headers = status, {"retry-after": "0"}


def to_end(work: Coroutine[Any, Any, Any]) -> Any:
    """Run a coroutine that never really waits, so that one body serves sync and async code."""
    try:
        work.send(None)
    except StopIteration as end:
        return end.value
    raise AssertionError("sync code waited")


async def _settled(value: Any) -> Any:
    return await value if inspect.isawaitable(value) else value


def fact(name: str) -> str:
    return f"Sample {name} lasted {100 + sum(name.encode())} cycles."


@tool
async def page_about(name: str) -> Source:
    """Read the page about a sample."""
    return Source(uri=f"{name}.txt", text=fact(name))


@tool
def sync_page_about(name: str) -> Source:
    """Read the page about a sample."""
    return Source(uri=f"{name}.txt", text=fact(name))


class Services:
    """A label names one action of one subgoal: "b+x/0/1" is inside the first of "b+x"."""

    outside: Outside

    def __init__(self) -> None:
        # A tool's schema is slow to make, so the tools last from one sequence to the next.
        self._tool = cache(self._make_tool)

    def job(self, name: str) -> Job:
        return self.outside.program.jobs[ord(name[0]) - ord("a")]

    def action(self, label: str) -> Action:
        name, first, *rest = label.split("/")
        action = self.job(name).actions[int(first)]
        for number in rest:
            action = action.inner[int(number)]
        return action

    def tools(self) -> list[Any]:
        return [page_about, *(self.tool(kind, sync=False) for kind in _FLAGS)]

    def tool(self, kind: str, sync: bool) -> Any:
        return self._tool(kind if kind in _FLAGS else "wrap", sync, self.outside.renamed)

    def arguments(self, label: str) -> dict[str, str]:
        note = self.action(label).note
        if note == "varies":
            return {"label": label, "note": str(self.outside.numbers["fault"])}
        return {"label": label, "note": note and self.outside.program.secret}

    async def take(self, label: str, sync: bool) -> None:
        """Take an action from a function executor, or from inside a tool."""
        kind = self.action(label).kind
        if kind in WAITS:
            await self._wait(label, sync)
            return
        with suppress(ActionRefusedError):
            await _settled(self.tool(kind, sync)(**self.arguments(label)))
            if kind in EFFECTS and label not in self.outside.done:
                self.outside.problems.append(f"effect lost: {label} returned, and never happened")

    def chance(self) -> None:
        """A moment inside a call, at which the process may die or a person may act."""
        outside = self.outside
        outside.maybe_die("kill in a call")
        if not (event := outside.due(LIVE_EVENTS)):
            return
        run = outside.run()
        assert run
        match event:
            case "live source change":
                outside.change_source()
            case "live clock jump":
                outside.clock.advance(hours=9)
            case _ if run.status not in ("running", "paused", "interrupted"):
                pass  # This call was left behind by a run that has ended.
            case "live pause":
                run.pause()
            case "live note":
                run.note(f"Log in with {outside.program.secret}")
            case "live goal edit":
                run.amend(outside.edited_goal("" if run.goal.out_of_scope else "a"))

    def _make_tool(self, kind: str, sync: bool, renamed: bool) -> Any:
        async def unkeyed(label: str, note: str) -> str:
            return await self._serve(label, sync, None)

        async def keyed(label: str, note: str, idempotency_key: str) -> str:
            return await self._serve(label, sync, idempotency_key)

        function: Callable[..., Any] = keyed if kind == "order" else unkeyed
        if sync:
            function = _as_sync(function)
        function.__name__, function.__doc__ = kind + ("_v2" if renamed else ""), "Take an action."
        return tool(function, **_FLAGS[kind])

    async def _serve(self, label: str, sync: bool, key: str | None) -> str:
        outside, action = self.outside, self.action(label)
        if action.kind == "dead" and outside.service_down:
            outside.count("dead service")
            raise InjectedError(outside.program.secret, 503)
        if action.kind in WAITS:
            await self._wait(label, sync)
        self.chance()
        if action.kind in EFFECTS:
            await self._maybe_fail(sync, before_effect=True)
        for number in range(len(action.inner)):
            await self.take(f"{label}/{number}", sync)
        if action.kind in EFFECTS:
            outside.act(label, key)
            self.chance()
        await self._maybe_fail(sync)
        return f"Done, with {outside.program.secret}"

    async def _maybe_fail(self, sync: bool, before_effect: bool = False) -> None:
        secret = self.outside.program.secret
        match self.outside.due(TOOL_FAULTS):
            case "tool 429":
                raise InjectedError(secret, 429)
            case "tool error":
                raise InjectedError(secret)
            case "timeout" if sync:
                # The thread outlives its attempt, and goes on beside the next one.
                time.sleep(TIMEOUT + 0.02)
                if before_effect:
                    raise InjectedError(secret)
            case "timeout":
                await asyncio.Event().wait()

    async def _wait(self, label: str, sync: bool) -> None:
        match self.action(label).kind:
            case "ask":
                ask(f"May {label} log in with {self.outside.program.secret}?")
            case "result":
                wait_for(label)
            case "poll":
                poll(lambda: self.outside.next_number(label) > 1, every=timedelta(minutes=5))
            case "watch":
                woke = wait_until(timedelta(minutes=10))
                text = (
                    read("stock.md") if sync else await asyncio.to_thread(read, "stock.md")
                ).text
                edition = int(re.findall(r"edition (\d+)", text)[0])
                if edition < (due := sum(written < woke for written in self.outside.editions)):
                    self.outside.problems.append(f"stale source: {label} read {edition} of {due}")


def _as_sync(function: Callable[..., Coroutine[Any, Any, Any]]) -> Callable[..., Any]:
    def call(**arguments: Any) -> Any:
        return to_end(function(**arguments))

    call.__signature__ = inspect.signature(function)
    call.__annotations__ = function.__annotations__
    return call
