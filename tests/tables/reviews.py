"""A folder of short papers, and the parts of a run that reviews them into a table."""

import csv
import re

from oncourse import Artifact, Finding, Goal, Quote, Subgoal
from oncourse.tools import read
from tests.world import agent

LIVES = {"alumina": "1,200", "carbon": "610", "zirconia": "950"}
EACH = Subgoal(id="read", task="Record the coating and cycles in {item}", each="*")
PATTERNS = {"coating": r"coated with (.+)\.", "cycles": r"lasted ([\d,]+) cycles"}


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def paper(coating, cycles):
    return f"A lab note.\n\nThe cells were coated with {coating}.\nThey lasted {cycles} cycles.\n"


def papers(folder, lives=LIVES):
    return write(folder, {f"{name}.txt": paper(name, cycles) for name, cycles in lives.items()})


def goal_for(folder, columns=tuple(PATTERNS), **more):
    objective = "Which coating lasts the most cycles?"
    return Goal(objective=objective, sources=[str(folder)], columns=list(columns), **more)


def cell(source, column, value=None):
    """A finding that quotes the column's sentence. `value` replaces the true one."""
    match = re.search(PATTERNS[column], source.text)
    value = value or match[1]
    quote = Quote(text=match[0], uri=source.uri)
    return Finding(claim=f"{column}: {value}", evidence=[quote], fields={column: value})


def row_reader(brief):
    source = read(brief.subgoal.item)
    return Artifact(findings=[cell(source, column) for column in PATTERNS])


def review(home, folder, executor=row_reader, planner=(EACH,), **settings):
    return agent(home, list(planner), executor, **settings).run(goal_for(folder), run_id="r")


def read_csv(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def table(run):
    """`table.csv` without its evidence, as lists."""
    return [list(row.values())[:-1] for row in read_csv(run.folder / "table.csv")]


def section(run, heading):
    return run.report.partition(f"## {heading}\n")[2].partition("\n## ")[0].strip()
