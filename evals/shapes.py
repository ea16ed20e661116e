"""The CPU time of shapes of work whose cost could grow faster than their size.

Each size is measured in a process of its own, with functions or scripted models in every role.
"""

import argparse
import asyncio
import io
import multiprocessing
import random
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stdout, suppress
from datetime import timedelta
from itertools import pairwise
from typing import Any

from oncourse import (
    Agent,
    Artifact,
    Brief,
    Case,
    Finding,
    Goal,
    Quote,
    Run,
    Source,
    Subgoal,
    Verdict,
    ask,
    poll,
    tool,
)
from oncourse.cli import main as command_line
from oncourse.ledger.store import Store
from oncourse.runtime.home import Home
from oncourse.testing import ManualClock, ScriptedModel

_GOAL = "Which coating lasts longest?"
# A wake's cost is the mean of this many, up to the one named.
_WAKES = 8


@tool
def _page(name: str) -> Source:
    """Read the page about a coating."""
    return Source(uri=name, text=f"The coating called {name} lasted long in the oven test.")


def _found(name: str, *cited: str) -> Finding:
    page = _page(name)
    return Finding(claim=page.text, evidence=[Quote(text=page.text, uri=page.uri), *cited])


def _agent(home: str, plan: list[Subgoal], executor: Callable[[Brief], Any], **more: Any) -> Agent:
    more.setdefault("judge", lambda case: True)
    return Agent(planner=plan, executors={"default": executor}, home=home, **more)


def _check(run: Run, findings: int) -> None:
    if (run.status, len(run.findings)) != ("completed", findings):
        raise RuntimeError(f"The run is {run.status}, with {len(run.findings)} findings.")


def chain(home: str, size: int) -> str:
    """Each subgoal's finding cites the one before."""
    assessed: list[float] = []

    def executor(brief: Brief) -> Artifact:
        return Artifact(findings=[_found(brief.subgoal.id, *(each.id for each in brief.findings))])

    def judge(case: Case) -> bool:
        if case.kind == "criterion":
            assessed.append(time.process_time())
        return True

    plan = [
        Subgoal(id=f"s{n}x", task="Go on", after=[f"s{n - 1}x"] if n else []) for n in range(size)
    ]
    began = time.process_time()
    run = _agent(home, plan, executor, judge=judge).run(_GOAL)
    report = time.process_time() - assessed[0]
    _check(run, size)
    return f"{(assessed[0] - began) / size * 1e3:.1f} ms a subgoal; the report {report:.2f} s"


def fan_in(home: str, size: int) -> str:
    """An `each` after an `each`, with three findings for each item."""
    starts: dict[str, float] = {}

    def executor(brief: Brief) -> Artifact:
        stage = brief.subgoal.id.partition("[")[0]
        starts.setdefault(stage, time.process_time())
        return Artifact(findings=[_found(f"{brief.subgoal.item}{stage}{n}x") for n in range(3)])

    items = [f"i{n}" for n in range(size)]
    plan = [
        Subgoal(id="screen", task="Screen {item}", each=items),
        Subgoal(id="extract", task="Extract {item}", each=items, after=["screen"]),
    ]
    run = _agent(home, plan, executor).run(_GOAL)
    first, second = starts["extract"] - starts["screen"], time.process_time() - starts["extract"]
    _check(run, 6 * size)
    return (
        f"{first / size * 1e3:.1f} ms a subgoal in the first stage, and "
        f"{second / size * 1e3:.1f} in the second with the report"
    )


def big_text(home: str, size: int) -> str:
    """A tool returns `size` megabytes, and ten quotes are not in them."""
    chance = random.Random(0)
    words = ["".join(chance.choices("etaoinshrdlucmé", k=2 + n % 8)) for n in range(5_000)]
    lines = "".join(f"{' '.join(chance.choices(words, k=12))}.\n" for _ in range(20_000))
    text = (lines * size)[: size * 10**6]

    @tool
    def book() -> Source:
        """Read a very long text."""
        return Source(uri="book", text=text)

    def executor(brief: Brief) -> Artifact:
        book()
        quotes = [Quote(text=f"the kiln never did thing {n}", uri="book") for n in range(10)]
        return Artifact(findings=[Finding(claim=each.text, evidence=[each]) for each in quotes])

    async def longest_stall() -> float:
        agent = _agent(home, [Subgoal(id="a", task="Read")], executor, max_attempts=1)
        running, longest = asyncio.create_task(agent.arun(_GOAL)), 0.0
        while not running.done():
            # Of the whole process, since a thread that holds a lock can hold up the loop too.
            before = time.process_time()
            await asyncio.sleep(0.01)
            longest = max(longest, time.process_time() - before)
        if len(running.result().rejected) != 10:
            raise RuntimeError("The ten quotes were not all refused.")
        return longest

    began, memory = time.process_time(), _peak_megabytes()
    stall = asyncio.run(longest_stall())
    return (
        f"{time.process_time() - began:.1f} s; the event loop is held for up to {stall:.2f} s; "
        f"peak memory rises by {_peak_megabytes() - memory:.0f} MB"
    )


def _peak_megabytes() -> float:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (2**20 if sys.platform == "darwin" else 2**10)


def polling(home: str, size: int) -> str:
    """One `poll` that wakes `size` times."""
    clock, wakes = ManualClock(), []

    @tool
    def is_done() -> bool:
        """Whether the job is done."""
        wakes.append(time.process_time())
        return len(wakes) > size

    def executor(brief: Brief) -> Artifact:
        poll(is_done, every=timedelta(minutes=1))
        return Artifact(findings=[_found("a")])

    def pass_time(pause: object) -> None:
        clock.advance(minutes=1)

    agent = _agent(home, [Subgoal(id="a", task="Wait")], executor, clock=clock, on_pause=pass_time)
    memory = _peak_megabytes()
    _check(agent.run(_GOAL, wait=True), 1)
    tenth, last = ((wakes[n] - wakes[n - _WAKES]) / _WAKES * 1e3 for n in (10, size))
    span = max(size // 10, 1)
    early, late = ((wakes[n] - wakes[n - span]) / span * 1e3 for n in (span, size))
    return (
        f"{tenth:.1f} ms at wake 10, and {last:.1f} at the last; means of {early:.1f} and "
        f"{late:.1f} in the first and last tenth; peak memory rises by "
        f"{_peak_megabytes() - memory:.0f} MB"
    )


def judging(home: str, size: int) -> str:
    """Model calls on `size` findings of 250 characters: at the gate, after edits, at the end."""
    remark = " It held its capacity, and showed no cracks under the microscope at the end." * 3

    @tool
    def study(part: int) -> Source:
        """Read a part of the study."""
        names = (f"c{number}x" for number in range(part, size, 10))
        return Source(uri=f"p{part}", text="\n".join(f"Coating {n} lasted.{remark}" for n in names))

    def executor(brief: Brief) -> Artifact:
        if not brief.subgoal.item:
            ask("Go on?")
            return Artifact(findings=[_found("a")])
        page = study(int(brief.subgoal.item))
        quotes = [Quote(text=line, uri=page.uri) for line in page.text.splitlines()]
        return Artifact(findings=[Finding(claim=each.text, evidence=[each]) for each in quotes])

    model = ScriptedModel(
        judge=lambda request: [Verdict(True) for _ in request.cases],
        shortlist=lambda request: {"keep": list(range(1, 100))},
        writer=lambda request: {"sentences": []},
    )
    plan = [
        Subgoal(id="read", task="Read part {item}", each=[str(part) for part in range(10)]),
        Subgoal(id="wait", task="Ask", after=["read"]),
    ]
    agent = Agent(model, planner=plan, executors={"default": executor}, home=home)
    run = agent.run(goal := Goal(objective=_GOAL, background="For the bord."))
    totals = [run.usage.calls]
    criteria = [_GOAL, *(f"Aspect {number} is covered." for number in range(9))]
    for edit in ({"background": "For the board."}, {"done_when": criteria}):
        run.amend(goal := goal.model_copy(update=edit))
        totals.append(agent.resume(run.id).usage.calls)
    run.answer(run.pauses[0].id, "yes")
    _check(agent.resume(run.id), size + 1)
    gate, letter, added, end = (b - a for a, b in pairwise([0, *totals, run.usage.calls]))
    return (
        f"{gate} calls at the gate; {letter} after a letter of the background changed; {added} "
        f"after nine criteria were added; {end} to assess the ten and report"
    )


def listing(home: str, size: int) -> str:
    """`oncourse list`, on copies of an ended run of three subgoals."""
    plan = [Subgoal(id=name, task=name) for name in "abc"]
    run = _agent(home, plan, lambda brief: Artifact(findings=[_found(brief.subgoal.id)])).run(_GOAL)
    store: Store = Home(home).store
    with store.transaction():
        for number in range(1, size):
            store.add_run(f"copy-{number}", past_of=run.id, up_to=sys.maxsize)
    began = time.process_time()
    with redirect_stdout(printed := io.StringIO()), suppress(SystemExit):
        command_line(["list", "--home", home])
    seconds = time.process_time() - began
    if printed.getvalue().count("completed") != size:
        raise RuntimeError(f"Not every run was listed:\n{printed.getvalue()[:500]}")
    return f"{seconds:.2f} s, or {seconds / size * 1e3:.2f} ms a run"


SHAPES: dict[str, tuple[Callable[[str, int], str], list[int]]] = {
    "chain": (chain, [200, 1_500]),
    "fan_in": (fan_in, [50, 500]),
    "big_text": (big_text, [5, 50]),
    "poll": (polling, [10_000]),
    "judging": (judging, [2_000]),
    "list": (listing, [300, 3_000]),
}


def measure(shape: str, size: int) -> str:
    with tempfile.TemporaryDirectory() as home:
        return SHAPES[shape][0](home, size)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m evals.shapes", description=__doc__)
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES))
    parser.add_argument("--sizes", nargs="+", type=int, help="in place of each shape's own")
    given = parser.parse_args()
    if given.sizes and min(given.sizes) < (10 if {"poll", "judging"} & {*given.shapes} else 1):
        parser.error("a size must be 1 or more, and for poll and judging 10 or more")
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool:
        for shape in given.shapes:
            for size in given.sizes or SHAPES[shape][1]:
                print(f"{shape} at {size:,}: {pool.submit(measure, shape, size).result()}")
                sys.stdout.flush()


if __name__ == "__main__":
    main()
