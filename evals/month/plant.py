"""The agent that watches a plant for a month, and the world outside it, in the current folder.

The effects write to a plain file that oncourse knows nothing of. That file, not the ledger, says
what was done.
"""

import asyncio
import json
import os
import re
import resource
import threading
from datetime import UTC, datetime, timedelta
from functools import cache
from pathlib import Path
from typing import Any

from oncourse import (
    Agent,
    Artifact,
    Brief,
    Finding,
    Pause,
    Quote,
    Subgoal,
    Verdict,
    View,
    ask,
    poll,
    tool,
    wait_until,
)
from oncourse.records.clock import Clock
from oncourse.testing import Request, ScriptedModel, call, finish
from oncourse.tools import read

SOURCES = Path("sources")
# A file that names the point at which the run's process is to stop, and wait to be killed.
TRAP = Path("trap.txt")
_DIARY = Path("outside.jsonl")
_START = datetime(2020, 3, 1, 6, tzinfo=UTC)
_FEED_OUTAGE = timedelta(hours=1)


class FileClock(Clock):
    """One time for every process, which stands still until it is set."""

    def now(self) -> datetime:
        return datetime.fromisoformat(Path("now.txt").read_text())

    def set(self, moment: datetime) -> None:
        Path("next.txt").write_text(str(moment))
        Path("next.txt").replace("now.txt")

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(0)


CLOCK = FileClock()


def morning(day: int) -> datetime:
    return _START + timedelta(days=day - 1)


def today() -> int:
    return (CLOCK.now() - _START).days + 1


def fact(source: str, day: int) -> str:
    """What a source says on a day, and on no other."""
    return f"The {source} of day {day} showed {sum(source.encode()) + 37 * day} units."


def note(what: str, detail: Any = None) -> None:
    with _DIARY.open("ab", buffering=0) as file:
        file.write(json.dumps([what, today(), detail]).encode() + b"\n")


def seen(what: str, day: int) -> list[Any]:
    lines = _DIARY.read_text().splitlines() if _DIARY.exists() else []
    return [entry[2] for entry in map(json.loads, lines) if entry[:2] == [what, day]]


def _trap(point: str) -> None:
    if TRAP.exists() and TRAP.read_text() == point:
        TRAP.unlink()
        note("trapped", os.getpid())
        threading.Event().wait()


class _RateLimitError(Exception):
    status_code = 429

    def __init__(self, wait: timedelta) -> None:
        self.headers = {"retry-after": str(wait.seconds)}


@tool
def weather(day: int) -> str:
    """Get a day's forecast, from a service that is rate-limited early each morning."""
    if (left := morning(day) + _FEED_OUTAGE - CLOCK.now()) > timedelta():
        note("tool outage")
        raise _RateLimitError(left)
    return "dry"


@tool(effect=True)
def order(day: int, amount: int) -> str:
    """Order a day's supplies. It takes no key, so nothing but oncourse keeps it to once."""
    _trap("before the order")
    note("order", [day, amount])
    _trap("after the order")
    return "ordered"


@tool(effect=True)
def publish(day: int, idempotency_key: str) -> str:
    """Publish a day's bulletin, to a service that ignores a key it has seen."""
    note("publish", idempotency_key)
    _trap("in publishing")
    return "published"


@tool
def assay_has_come() -> bool:
    """Whether the laboratory has sent its result."""
    return (SOURCES / "assay.txt").exists()


def _quoting(uri: str) -> Finding:
    text = read(uri).text
    return Finding(claim=text, evidence=[Quote(text=text, uri=uri)])


def _watch(brief: Brief) -> Artifact:
    day = int(brief.subgoal.id.removeprefix("watch-"))
    wait_until(morning(day))
    weather(day)
    order(day, ask(f"How much should be ordered on day {day}?"))
    publish(day)
    return Artifact(findings=[_quoting("gauge.txt")], follow_ups=["Watch the next day."])


def _await_assay(brief: Brief) -> Artifact:
    poll(assay_has_come, every=timedelta(days=1))
    return Artifact(findings=[_quoting("assay.txt")])


def _plan(view: View) -> list[Subgoal]:
    """Plans one day ahead, and a reading for each note that asks for one."""
    (last,) = re.findall(r"for (\d+) days", view.goal.objective)
    done = sum(each.executor == "watch" and each.status == "done" for each in view.subgoals)
    day = min(done + 1, int(last))
    pumps = re.findall(r"Read the pump of day (\d+)", view.standing)
    return [
        Subgoal(id="assay", task="Await the assay.", executor="assay"),
        Subgoal(id=f"watch-{day}", task=f"Watch day {day}.", executor="watch"),
        Subgoal(id=f"log-{day}", task=f"Open log.txt on day {day}.", after=[f"watch-{day}"]),
        *(Subgoal(id=f"pump-{n}", task=f"Open pump.txt on day {n}.") for n in pumps),
    ]


def _reach_provider() -> None:
    """It is down when the forecast comes back: for 20 s, or on every sixth day for 5 minutes."""
    day = today()
    began = morning(day) + _FEED_OUTAGE
    if began <= CLOCK.now() < began + timedelta(seconds=20 if day % 6 else 300):
        note("model outage")
        raise ConnectionRefusedError("The provider is down.")


def _execute(request: Request) -> Any:
    _reach_provider()
    if request.turn == 1:
        return call("read", uri=re.findall(r"Open (\w+\.txt)", request.text)[0])
    _trap("in a model call")
    number, text = request.passages.popitem()
    return finish((text.strip(), [number]))


def _judge(request: Request) -> list[Verdict]:
    _reach_provider()
    excluded = re.findall(r"Anything from the (log of day \d+ )", request.text)
    return [Verdict(not any(each in case["text"] for each in excluded)) for case in request.cases]


def _write(request: Request) -> dict[str, Any]:
    _reach_provider()
    found = {n: re.findall(r"The .*? units\.", text)[0] for n, text in request.passages.items()}
    return {"sentences": [{"text": text, "findings": [n]} for n, text in found.items()]}


def _told(pause: Pause) -> None:
    note("peak memory", resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)


@cache
def make_agent() -> Agent:
    model = ScriptedModel(executor=_execute, judge=_judge, writer=_write)
    executors = {"default": model, "watch": _watch, "assay": _await_assay}
    return Agent(
        model, planner=_plan, executors=executors, home="home", clock=CLOCK, on_pause=_told
    )


def __getattr__(name: str) -> Agent:
    """`agent` is made on first use, since its home is in the folder that is current by then."""
    if name != "agent":
        raise AttributeError(name)
    return make_agent()
