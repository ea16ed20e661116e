"""Fill Status and Type for each Python Enhancement Proposal in a folder, and score the table.

    python -m evals.pep_table FOLDER                       a function executor, killed twice
    python -m evals.pep_table FOLDER --model M --limit N   a model executor

The judge is the offline one. The right values are read from the files by the standard library's
header parser, which the run does not use.
"""

import argparse
import csv
import multiprocessing
import re
import signal
import sys
import tempfile
import time
from collections import Counter
from email.parser import HeaderParser
from pathlib import Path
from typing import Any

from oncourse import Agent, Artifact, Brief, Finding, Goal, InputError, Quote, Run, Subgoal
from oncourse.tools import read

COLUMNS = ["Status", "Type"]
RUN = "peps"


def header_reader(brief: Brief) -> Artifact:
    page = read(brief.subgoal.item or "")
    lines = [re.search(rf"(?m)^{column}: +(\S.*)", page.text) for column in COLUMNS]
    return Artifact(
        findings=[
            Finding(
                claim=f"{page.uri} has {line[0]}",
                evidence=[Quote(text=line[0], uri=page.uri)],
                fields={column: line[1]},
            )
            for column, line in zip(COLUMNS, lines, strict=True)
            if line
        ]
    )


def make_agent(home: Path, names: list[str], model: Any = None) -> Agent:
    task = "Read {item}, and record the Status and Type that its header gives."
    return Agent(
        planner=[Subgoal(id="pep", task=task, each=names)],
        executors={"default": model or header_reader},
        judge="offline",
        home=home,
        concurrency=1 if model else 4,
    )


def make_goal(folder: Path) -> Goal:
    return Goal(
        objective="What is the Status and Type of each PEP?",
        done_when=["Every PEP has its Status and Type recorded."],
        sources=[str(folder.absolute())],
        columns=COLUMNS,
    )


def _sit(folder: Path, home: Path, names: list[str], first: bool) -> None:
    agent = make_agent(home, names)
    if first:
        agent.run(make_goal(folder), run_id=RUN)
    else:
        agent.resume(RUN)


def run_with_kills(folder: Path, home: Path, names: list[str], kills: int) -> Run:
    """Kill the run's process at even steps through the documents, and then let it finish."""
    agent = make_agent(home, names)
    for kill in range(1, kills + 1):
        process = multiprocessing.get_context("spawn").Process(
            target=_sit, args=(folder, home, names, kill == 1)
        )
        process.start()
        run, done = None, 0
        while process.is_alive() and done < len(names) * kill / (kills + 1):
            time.sleep(0.05)
            try:
                run = run or agent.get(RUN)
            except InputError:
                continue  # It has not started yet.
            done = sum(subgoal.status == "done" for subgoal in run.subgoals)
        process.kill()
        process.join()
        if process.exitcode != -signal.SIGKILL or agent.get(RUN).status != "interrupted":
            raise SystemExit(f"The run stopped before kill {kill}. Use more documents.")
        print(f"killed with SIGKILL after {done} of {len(names)} documents", flush=True)
    _sit(folder, home, names, first=not kills)
    return agent.get(RUN)


def score(folder: Path, names: list[str], run: Run) -> Counter[str]:
    """Each cell of table.csv is right, wrong, or empty: refused by the gate, or never offered."""
    with (run.folder / "table.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = {row["item"]: row for row in csv.DictReader(file)}
    refused = [(each.subgoal, each.claim) for each in run.rejected if each.kind != "subgoal_done"]
    counts = Counter[str]()
    for number, name in enumerate(names, 1):
        header = HeaderParser().parsestr((folder / name).read_text(encoding="utf-8-sig"))
        said = "\n".join(claim for subgoal, claim in refused if subgoal == f"pep[{number}]")
        kinds = []
        for column in COLUMNS:
            if cell := rows[name][column]:
                kinds.append("right" if cell == header.get(column, "").strip() else "wrong")
            else:
                kinds.append("refused" if re.search(rf"(?m)^{column}: ", said) else "not offered")
        counts.update(kinds)
        counts["rows"] += set(kinds) == {"right"}
    return counts


def evaluate(folder: Path, home: Path, model: Any, limit: int | None, kills: int) -> Counter[str]:
    names = sorted(path.name for path in folder.glob("pep-*.rst"))
    if not names:
        raise SystemExit(f"{folder} has no pep-*.rst. Name the peps folder of python/peps.")
    if limit and limit < len(names):
        # Spread out, since the first few are nearly all of one kind.
        names = [names[n * len(names) // limit] for n in range(limit)]
    started = time.monotonic()
    if model:
        run = make_agent(home, names, model).run(make_goal(folder), run_id=RUN, wait=True)
    else:
        run = run_with_kills(folder, home, names, kills)
    if run.pauses:
        raise SystemExit(f"The run paused: {run.pauses[0]}")
    counts = score(folder, names, run)
    kinds = ("right", "refused", "wrong", "not offered")
    print(f"run {run.status} in {time.monotonic() - started:.0f} s")
    print(f"rows right: {counts['rows']} of {len(names)}")
    print("cells: " + ", ".join(f"{counts[kind]} {kind}" for kind in kinds))
    print(f"refusals over all attempts: {dict(Counter(each.reason for each in run.rejected))}")
    return counts


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", help="provider:name of a model executor")
    parser.add_argument("--limit", type=int, help="take this many documents, evenly spread")
    parser.add_argument("--kills", type=int, default=2, help="of the function executor's run")
    parser.add_argument("--home", type=Path, help="keep the run here")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        home = given.home or Path(scratch)
        counts = evaluate(given.folder, home, given.model, given.limit, given.kills)
    return int(not given.model and counts.total() - counts["rows"] != counts["right"])


if __name__ == "__main__":
    sys.exit(main())
