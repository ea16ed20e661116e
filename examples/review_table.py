"""Review a folder of papers into a table, then rank them. It needs no key.

    python examples/review_table.py

The two executors are plain functions. For real papers, leave out `executors` and `judge`, and
Claude does the reading.
"""

import re
from pathlib import Path

from oncourse import Agent, Artifact, Brief, Finding, Goal, Quote, Subgoal
from oncourse.tools import read

PATTERNS = {
    "coating": r"coated the cathodes with (\w+)",
    "temperature": r"cycled at (-?\d+ °C)",
    "cycles": r"reached ([\d,]+) cycles",
}

goal = Goal(
    objective="Which cathode coating gives the longest cycle life?",
    done_when=[
        "Every note has its coating, temperature and cycles recorded.",
        "The coating with the most cycles is named.",
    ],
    sources=[str(Path(__file__).parent / "coatings")],
    columns=list(PATTERNS),
)


def reader(brief: Brief) -> Artifact:
    """Fills one row, with a quote for each cell."""
    note = read(brief.subgoal.item)
    findings = []
    for column, pattern in PATTERNS.items():
        match = re.search(pattern, note.text)
        value = match[1] if match else "not reported"
        evidence = [Quote(text=match[0], uri=note.uri)] if match else []
        findings.append(
            Finding(claim=f"{column}: {value}", evidence=evidence, fields={column: value})
        )
    return Artifact(findings=findings)


def ranker(brief: Brief) -> Artifact:
    """Ranks the rows. Its evidence is the ids of their findings."""
    coatings = {each.subgoal: each for each in brief.findings if "coating" in each.fields}
    lives = [each for each in brief.findings if "cycles" in each.fields]
    lives.sort(key=lambda each: -int(each.fields["cycles"].replace(",", "")))
    pairs = [(coatings[life.subgoal], life) for life in lives]
    order = ", then ".join(f"{c.fields['coating']} ({n.fields['cycles']})" for c, n in pairs)
    claim = f"The coating with the most cycles is {order}."
    return Artifact(findings=[Finding(claim=claim, evidence=[f.id for p in pairs for f in p])])


agent = Agent(
    planner=[
        Subgoal(
            id="read",
            task="Record the coating, temperature and cycles in {item}",
            each="*.md",
            serves=[1],
        ),
        Subgoal(
            id="rank",
            task="Rank the coatings by cycles",
            after=["read"],
            serves=[2],
            executor="ranker",
        ),
    ],
    executors={"default": reader, "ranker": ranker},
    judge="offline",
)

if __name__ == "__main__":
    run = agent.run(goal)
    print(run.report)
    print(f"The table is in {run.folder / 'table.csv'}")
    print(f"For a page to share: oncourse export {run.id} -o report.html")
