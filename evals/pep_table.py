"""Fill Status and Type for each Python Enhancement Proposal in a folder, and score the table.

    python -m evals.pep_table FOLDER                       a function executor, killed twice
    python -m evals.pep_table FOLDER --model M --limit N   a model executor

The judge is the offline one. The right values are read from the files by the standard library's
header parser, which the run does not use.
"""

import argparse
import csv
import multiprocessing
import os
import re
import signal
import sys
import tempfile
import time
from collections import Counter
from email.parser import HeaderParser
from pathlib import Path
from typing import Any

from oncourse import (
    Agent,
    Artifact,
    Brief,
    Finding,
    Goal,
    InputError,
    ModelExecutor,
    Quote,
    Run,
    Subgoal,
)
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


def make_agent(home: Path, names: list[str], executor: Any, **settings: Any) -> Agent:
    task = "Read {item}, and record the Status and Type that its header gives."
    return Agent(
        planner=[Subgoal(id="pep", task=task, each=names)],
        executors={"default": executor},
        judge="offline",
        home=home,
        **settings,
    )


def make_goal(folder: Path) -> Goal:
    return Goal(
        objective="What is the Status and Type of each PEP?",
        done_when=["Every PEP has its Status and Type recorded."],
        sources=[str(folder.absolute())],
        columns=COLUMNS,
    )


def carry_on(agent: Agent, folder: Path) -> Run:
    """Start the run, or resume it if the home has it."""
    try:
        agent.get(RUN)
    except InputError:
        return agent.run(make_goal(folder), run_id=RUN, wait=True)
    return agent.resume(RUN, wait=True)


def _die_at(fatal: str, folder: Path, home: Path, names: list[str]) -> None:
    def reader(brief: Brief) -> Artifact:
        artifact = header_reader(brief)
        if brief.subgoal.item == fatal:
            os.kill(os.getpid(), signal.SIGKILL)
        return artifact

    carry_on(make_agent(home, names, reader), folder)


def run_with_kills(folder: Path, home: Path, names: list[str], kills: int) -> Run:
    """Kill the run's process at even steps through the documents, and then let it finish."""
    agent = make_agent(home, names, header_reader)
    for kill in range(1, kills + 1):
        fatal = names[len(names) * kill // (kills + 1)]
        process = multiprocessing.get_context("spawn").Process(
            target=_die_at, args=(fatal, folder, home, names)
        )
        process.start()
        process.join()
        if process.exitcode != -signal.SIGKILL:
            raise SystemExit(f"The run ended before kill {kill}. Use a new --home.")
        done = sum(subgoal.status == "done" for subgoal in agent.get(RUN).subgoals)
        print(f"killed with SIGKILL after {done} of {len(names)} documents", flush=True)
    return carry_on(agent, folder)


def run_with_model(folder: Path, home: Path, names: list[str], model: Any, turns: int) -> Run:
    # The limits keep a model that reads every page from taking hours.
    executor = ModelExecutor(model, max_turns=turns)
    return carry_on(make_agent(home, names, executor, concurrency=1, max_attempts=2), folder)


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


def evaluate(
    folder: Path, home: Path, model: Any, limit: int | None, kills: int, turns: int = 4
) -> Counter[str]:
    names = sorted(path.name for path in folder.glob("pep-*.rst"))
    if not names:
        raise SystemExit(f"{folder} has no pep-*.rst. Name the peps folder of python/peps.")
    if limit and limit < len(names):
        # Spread out, since the first few are nearly all of one kind.
        names = [names[n * len(names) // limit] for n in range(limit)]
    started = time.monotonic()
    if model:
        run = run_with_model(folder, home, names, model, turns)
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
    print(f"subgoals: {dict(Counter(each.status for each in run.subgoals if each.id != 'pep'))}")
    return counts


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", help="provider:name of a model executor")
    parser.add_argument("--limit", type=int, help="take this many documents, evenly spread")
    parser.add_argument("--turns", type=int, default=4, help="of a model, in each of two attempts")
    parser.add_argument("--kills", type=int, default=2, help="of the function executor's run")
    parser.add_argument("--home", type=Path, help="keep the run here, to watch it or go on with it")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        home = given.home or Path(scratch)
        counts = evaluate(given.folder, home, given.model, given.limit, given.kills, given.turns)
    return int(not given.model and counts.total() - counts["rows"] != counts["right"])


if __name__ == "__main__":
    sys.exit(main())
