"""Reports beside a plain deepagents agent's, on your goals and sources, graded blind by a model.

    python -m evals.reports --sources DIR --out RESULTS GOAL.md [GOAL.md ...]

It needs ANTHROPIC_API_KEY and the `bench` extra. Each report and grade is kept in RESULTS, so the
command goes on from where it stopped.
"""

import argparse
import json
import random
import shutil
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory
from typing import Any

from deepagents import create_deep_agent
from deepagents.backends import FilesystemBackend
from langchain.agents.structured_output import ProviderStrategy
from langchain.chat_models import init_chat_model
from langchain_core.callbacks import get_usage_metadata_callback
from pydantic import BaseModel

from oncourse import Agent, Goal, OncourseError
from oncourse.agent.roles import DEFAULTS
from oncourse.models import prices

SIDES = ("oncourse", "deepagents")
MEASURES = ("coverage", "insight", "instructions", "readability")
SAMPLED = 10

_PEER = (
    "You are a research assistant. Using only the documents in /sources, research the question and "
    "reply with a well-organised Markdown report that cites them."
)
_GRADER = f"""Two reports were written for one goal, from the documents in /sources. Grade them.

First decide what an expert's answer would have to contain, looking at the documents as you need.
Then score each report from 0 to 10 on four measures. A competent report gets 5, and one that could
hardly be improved gets 9.
- coverage: it has those things, correctly, and says what the documents leave open.
- insight: it explains, compares, settles conflicts and advises, and does not merely list.
- instructions: it does what the goal asks, in the form, language and limits asked.
- readability: the answer comes first, the structure and length suit the reader, nothing repeats.

Then take {SAMPLED} factual statements, evenly spaced, from each report, and follow their citations.
`supported` counts those that the cited place bears out in full. `direct` counts those whose
citation takes you right to the words. In `advice`, say what would most improve the report."""


class Grade(BaseModel):
    coverage: float
    insight: float
    instructions: float
    readability: float
    supported: int
    direct: int
    advice: str


class Grades(BaseModel):
    first: Grade
    second: Grade


@contextmanager
def _deep_agent(model: str, sources: Path, prompt: str, **options: Any) -> Iterator[Any]:
    """It can write files, so it works on a copy."""
    chat = init_chat_model(model, max_tokens=16_000, streaming=True)
    with TemporaryDirectory() as root:
        shutil.copytree(sources, Path(root, "sources"))
        files = FilesystemBackend(root, virtual_mode=True)
        yield create_deep_agent(chat, system_prompt=prompt, backend=files, **options)


def by_oncourse(goal: Goal, sources: Path, folder: Path) -> dict[str, Any]:
    agent = Agent(home=folder / "home")
    if (folder / "home" / "runs" / "report").exists():
        run = agent.resume("report", wait=True)
    else:
        run = agent.run(goal.model_copy(update={"sources": [str(sources)]}), "report", wait=True)
    if not run.report:
        raise OncourseError(f"The run is {run.status}. See `oncourse status --home {folder}/home`.")
    return {"report": run.report, "dollars": run.usage.dollars}


def by_deepagents(goal: Goal, sources: Path, folder: Path) -> dict[str, Any]:
    model = DEFAULTS["planner"]
    with _deep_agent(model, sources, _PEER) as agent, get_usage_metadata_callback() as used:
        report = agent.invoke({"messages": [("user", goal.text)]})["messages"][-1].text
    dollars = sum(prices.settled(model, {}, each).dollars for each in used.usage_metadata.values())
    return {"report": report, "dollars": dollars}


def graded(goal: Goal, sources: Path, reports: dict[str, str], model: str) -> dict[str, Any]:
    order = random.Random(goal.text).sample(SIDES, 2)
    first, second = (reports[side] for side in order)
    parts = {"goal": goal.text, "first": first, "second": second}
    message = "\n\n".join(f"<{name}>\n{text}\n</{name}>" for name, text in parts.items())
    with _deep_agent(model, sources, _GRADER, response_format=ProviderStrategy(Grades)) as agent:
        grades = agent.invoke({"messages": [("user", message)]})["structured_response"]
    return {order[0]: grades.first.model_dump(), order[1]: grades.second.model_dump()}


def _kept(path: Path, make: Callable[..., dict[str, Any]], *arguments: Any) -> dict[str, Any]:
    if not path.exists():
        print(f"Making {path}", file=sys.stderr)
        path.write_text(json.dumps(make(*arguments), indent=1), encoding="utf-8")
    kept: dict[str, Any] = json.loads(path.read_text(encoding="utf-8"))
    return kept


def compare(goal_file: Path, sources: Path, out: Path, grader: str) -> dict[str, Any]:
    goal, folder = Goal.load(goal_file), out / goal_file.stem
    folder.mkdir(parents=True, exist_ok=True)
    made = {
        side: _kept(folder / f"{side}.json", write, goal, sources, folder)
        for side, write in zip(SIDES, (by_oncourse, by_deepagents), strict=True)
    }
    reports = {side: each["report"] for side, each in made.items()}
    for side, report in reports.items():
        (folder / f"{side}.md").write_text(report, encoding="utf-8")
    grades = _kept(folder / "grades.json", graded, goal, sources, reports, grader)
    scores = [mean(grades[side][name] for name in MEASURES) for side in SIDES]
    return {
        "goal": goal_file.stem,
        "scores": scores,
        "share": scores[0] / sum(scores) if any(scores) else 0.5,
        "supported": [grades[side]["supported"] for side in SIDES],
        "direct": [grades[side]["direct"] for side in SIDES],
        "dollars": [made[side]["dollars"] for side in SIDES],
    }


def table(rows: Sequence[dict[str, Any]]) -> str:
    def pair(values: Sequence[float], form: str) -> str:
        return " and ".join(format(value, form) for value in values)

    lines = [
        f"Each pair is oncourse and deepagents. Of each, {SAMPLED} statements were followed.\n",
        "| Goal | Score | Share | Supported | Straight to the words | Dollars |",
        "|---|---|---|---|---|---|",
    ]
    for row in rows:
        cells = [pair(row["scores"], ".2f"), f"{row['share']:.2f}", pair(row["supported"], "d")]
        cells += [pair(row["direct"], "d"), pair(row["dollars"], ".2f")]
        lines.append(f"| {row['goal']} | {' | '.join(cells)} |")
    return "\n".join([*lines, f"\nMean share: {mean(row['share'] for row in rows):.2f}"])


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("goals", nargs="+", type=Path, metavar="GOAL.md")
    parser.add_argument("--sources", type=Path, required=True, metavar="DIR")
    parser.add_argument("--out", type=Path, required=True, metavar="RESULTS")
    parser.add_argument("--grader", default=DEFAULTS["judge"], metavar="MODEL")
    given = parser.parse_args(arguments)
    if len({goal.stem for goal in given.goals}) < len(given.goals):
        parser.error("two goal files have one name, and their results would be mixed")
    try:
        rows = [
            compare(goal, given.sources.resolve(), given.out, given.grader) for goal in given.goals
        ]
    except OncourseError as error:
        sys.exit(f"Error: {error}")
    print(table(rows))


if __name__ == "__main__":
    main()
