"""Take the README's picture of a report on the page.

    python -m scripts.picture_report [PICTURE]

The documents are the invented ones in `examples/ferry`. The findings and the report's words are
written here, and the judge accepts them all, so the picture shows the page and no model's work.
"""

import json
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

from oncourse import Agent, Artifact, Brief, Finding, Goal, Quote, Run, Subgoal, Verdict
from oncourse.testing import Request, ScriptedModel
from oncourse.tools import read

ROOT = Path(__file__).parents[1]
STUDY, TRIAL = "2026-03-options-study.md", "2026-08-sea-trial.md"
GRID, COSTS = "2026-10-grid-letter.md", "2026-11-revised-costs.md"
QUOTES = {
    "hull": (STUDY, "Her hull survey expires in April 2029, and the surveyor will not renew it"),
    "line": (GRID, "The line to the mainland slip can supply 400 kilowatts."),
    "late": (GRID, "We could not finish it before September 2030"),
    "shore": (COSTS, "A shore battery with its charger would cost £1.9 million."),
    "price": (
        COSTS,
        "The battery boat is now £9.8 million, the hybrid £8.7 million and the diesel",
    ),
    "grant": (COSTS, "fund pays 40% of the price of a battery boat and its shore works"),
    "yearly": (COSTS, "Each year, energy and upkeep would come to £290,000 for the battery boat"),
    "charge": (TRIAL, "A round trip took 18% of the battery in calm water."),
    "noise": (TRIAL, "Noise in the saloon was 58 decibels, against 74 aboard the Curlew."),
    "cold": (TRIAL, "We have no figures for cold weather"),
}
OPENING = (
    "**A battery boat, charged from a battery on the shore, is the best choice if the grant is "
    "won.** The fund pays 40% of the boat and its shore works {grant}, and it would cost £290,000 "
    "a year to run {yearly}. The present ferry's hull survey expires in April 2029 {hull}."
)
SECTIONS = {
    "The power line comes too late": (
        "The line to the slip supplies only 400 kilowatts {line}, and could not be rebuilt before "
        "September 2030 {late}. That would leave the island with no ferry for 17 months. A shore "
        "battery and its charger would cost £1.9 million {shore}."
    ),
    "What the trial showed": (
        "- A round trip took 18% of the battery in calm water {charge}.\n"
        "- Noise in the saloon was 58 decibels, against 74 on the present ferry {noise}.\n"
        "- There are no figures for cold weather {cold}."
    ),
    "What the boats cost": (
        "The battery boat is priced at £9.8 million, and the hybrid at £8.7 million {price}. "
        "The fund would pay 40% of the first {grant}, whose energy and upkeep come to £290,000 a "
        "year {yearly}. The board must choose well before April 2029 {hull}."
    ),
}


def executor(brief: Brief) -> Artifact:
    quotes = [Quote(text=words, uri=read(uri).uri) for uri, words in QUOTES.values()]
    return Artifact(findings=[Finding(claim=each.text, evidence=[each]) for each in quotes])


def make_run(home: Path, sources: Path) -> Run:
    texts = iter([*SECTIONS.values(), OPENING])

    def writer(request: Request) -> dict[str, str]:
        def cite(name: re.Match[str]) -> str:
            claim = QUOTES[name[1]][1]
            return next(f"[q{n}]" for n, text in request.passages.items() if claim in text)

        markdown = re.sub(r"\{(\w+)\}", cite, next(texts))
        return {"title": "Replacing the Marram Sound ferry", "markdown": markdown}

    every = list(range(1, len(QUOTES) + 1))
    outline = {"sections": [{"heading": heading, "findings": every} for heading in SECTIONS]}
    agent = Agent(
        ScriptedModel(writer=writer, outline=[outline]),
        planner=[Subgoal(id="read", task="Read the harbour board's papers")],
        executors={"default": executor},
        judge=lambda case: Verdict(True),
        home=home,
    )
    goal = Goal(objective="Which boat should we buy?", sources=[sources])
    return agent.run(goal, "ferry")


def main(picture: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        run = make_run(Path(folder), ROOT / "examples/ferry")
        command = [sys.executable, "-m", "oncourse", "serve", "--json", "--port", "0"]
        with (
            subprocess.Popen([*command, "--home", folder], stdout=subprocess.PIPE) as server,
            sync_playwright() as playwright,
        ):
            try:
                assert server.stdout
                url = json.loads(server.stdout.readline())["url"]
                browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
                page = browser.new_page(viewport={"width": 1340, "height": 900})
                page.goto(f"{url}#run={run.id}")
                page.locator(".prose .cite").first.click()
                page.locator("dialog mark").wait_for()
                page.screenshot(path=picture)
            finally:
                server.terminate()


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else ROOT / "assets/report.png")
