"""Time the page on a run of 10,000 subgoals, in Chromium, against a real `oncourse serve`.

    python -m evals.page [--subgoals N]

No executor runs. The ledger is written directly, with the events of one attempt for each subgoal.
A small run is visited in turn with the large one, to show what the size costs.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median

from playwright.sync_api import Page, sync_playwright

from evals.bench import between, table
from oncourse import Agent, Goal, Subgoal, Verdict
from oncourse.ledger.ledger import Ledger
from oncourse.records import events as ev
from oncourse.records.artifact import Accepted, Citation, Rejected
from oncourse.records.result import Result
from oncourse.runtime.home import Home

GOAL = Goal(objective="How long does each coating last?")
SMALL = 100
TRIES = 5
# With no GPU, emulating one and drawing the browser's own interface cost more than the page does.
LEAN = [
    "--disable-gpu",
    "--disable-software-rasterizer",
    "--disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup,InitialWebUI,WebUIReloadButton",
]


def make_run(home: Path, run_id: str, size: int, goal: Goal = GOAL) -> None:
    """A paused run whose subgoals are all done, each with a finding. A tenth had one refused."""
    plan = [
        Subgoal(id=f"s{n}", task=f"Read paper {n}", after=[f"s{n - 1}"] if n % 4 != 1 else [])
        for n in range(1, size + 1)
    ]
    agent = Agent(
        planner=plan,
        executors={"default": print},
        judge=lambda case: Verdict(True),
        review_plan=True,
        home=home,
    )
    agent.run(goal, run_id).pause()
    ledger = Home(home).ledger(run_id)
    with ledger.transaction():
        ledger.append(*[event for n in range(1, size + 1) for event in _attempt(ledger, n)])


def _attempt(ledger: Ledger, n: int) -> Iterator[ev.Event]:
    name, claim = f"s{n}", f"Coating {n} lasted {100 + n} cycles."
    stored = ledger.put(claim + " The cells were built in a glovebox." * 100)
    quote = Citation(text=claim, uri=f"{n}.pdf", stored=stored, start=0)
    cells = dict.fromkeys(ledger.state.plan.goal.columns, f"{100 + n} cycles")
    finding = Accepted(id=f"{name}#1", subgoal=name, claim=claim, evidence=[quote], fields=cells)
    result = Result(
        goal_version=1,
        accepted=[finding],
        rejected=[Rejected(claim="Magic.", reason="off_goal", why="", subgoal=name)]
        * (n % 10 == 0),
    )
    of = {"subgoal": name, "attempt": 1}
    step = ledger.state.step + 2 * n
    yield ev.Dispatched(**of)
    yield ev.Stepped(step=step - 1, node="dispatch", position=0, summary=f"started {name}")
    yield ev.ToolCalled(tool="read", input={"name": quote.uri}, status="ok", **of)
    yield ev.Merged(result=result, next="done", **of)
    yield ev.Stepped(step=step, node="merge", position=0, summary=f"{name} done")


def _seconds(page: Page, action: Callable[[], object], selector: str) -> float:
    """From the action until the frame after `selector` matches."""
    began = time.perf_counter()
    action()
    page.wait_for_function("s => document.querySelector(s)", arg=selector, timeout=0)
    page.evaluate("new Promise(requestAnimationFrame)")
    return time.perf_counter() - began


def _visit(page: Page, url: str, size: int) -> dict[str, float]:
    def go(place: str, selector: str) -> float:
        move = "place => { location.hash = place }"
        return _seconds(page, lambda: page.evaluate(move, f"run=r{size}&{place}"), selector)

    return {
        "Load the page and open the run": _seconds(
            page, lambda: page.goto(f"{url}#run=r{size}"), ".run:has(.node):has(.bar)"
        ),
        "Find a subgoal": go(f"search=s{size}", f".node[title='Read paper {size}']"),
        "Open an attempt": go(f"show=attempt&id=s{size}&n=1", "dialog .event"),
        "List the findings": go("tab=findings", ".claim"),
        "Open a quote": go(f"tab=findings&show=finding&id=s{size}%231", "mark"),
        "Open the log": go("tab=log", "main .event"),
        "Open the report so far": go("tab=report", ".report .cite"),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--subgoals", type=between(SMALL + 1, 100_000), default=10_000)
    large = parser.parse_args().subgoals
    visits: dict[int, list[dict[str, float]]] = {large: [], SMALL: []}
    with tempfile.TemporaryDirectory() as home, sync_playwright() as playwright:
        for size in visits:
            make_run(Path(home), f"r{size}", size)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=LEAN)
        page = browser.new_page()
        serve = [sys.executable, "-m", "oncourse", "serve", "--json", "--port=0", f"--home={home}"]
        with subprocess.Popen(serve, stdout=subprocess.PIPE) as server:
            try:
                assert server.stdout
                url = json.loads(server.stdout.readline())["url"]
                for size in [*visits] * (1 + TRIES):
                    page.goto("about:blank")
                    visits[size].append(_visit(page, url, size))
            finally:
                server.terminate()

    def row(step: str) -> list[str]:
        medians = [median(each[step] for each in visits[size][1:]) for size in (SMALL, large)]
        return [step, *(f"{seconds:.2f} s" for seconds in (*medians, visits[large][0][step]))]

    head = ["Step", f"{SMALL} subgoals", f"{large:,} subgoals", f"{large:,}, first visit"]
    print(table(head, map(row, visits[large][0])))


if __name__ == "__main__":
    main()
