"""Times `agent.runs()` and the deletion of one run, in SQLite homes of growing size.

python -m evals.deletion [RUNS ...]
"""

import random
import sys
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from oncourse import Agent, Artifact, Brief, Finding, Quote, Source, Subgoal, Verdict, tool

CLAIM = "Alumina lasted 800 cycles."
PAGES, PAGE_BYTES = 20, 50_000


@tool
def page(name: str) -> Source:
    """Read a page that no other run reads."""
    noise = random.Random(name).randbytes(PAGE_BYTES).hex(" ", 4)
    return Source(uri=name, text=f"{CLAIM}\n{noise}")


def executor(brief: Brief) -> Artifact:
    pages = [page(f"{brief.run_id}/{number}") for number in range(PAGES)]
    return Artifact(findings=[Finding(claim=CLAIM, evidence=[Quote(text=CLAIM, uri=pages[0].uri)])])


def timed(work: Callable[[], object]) -> str:
    cpu, wall = time.process_time(), time.monotonic()
    work()
    return f"{time.process_time() - cpu:.2f} s of CPU in {time.monotonic() - wall:.2f} s"


def main(sizes: list[int]) -> None:
    with TemporaryDirectory() as home:
        agent = Agent(
            planner=[Subgoal(id="a", task="Read about alumina")],
            executors={"default": executor},
            judge=lambda case: Verdict(True),
            home=home,
        )
        for size in sorted(sizes):
            made = [agent.run("How long did it last?") for _ in range(size - len(agent.runs()))]
            stored = sum(each.stat().st_size for each in Path(home).glob("ledger.db*"))
            print(f"{size} runs, {stored / 1e6:.0f} MB. List: {timed(agent.runs)}.", end=" ")
            print(f"Delete: {timed(made[-1].delete)}.", flush=True)


if __name__ == "__main__":
    main([*map(int, sys.argv[1:])] or [20, 200])
