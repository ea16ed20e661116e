"""The agents whose reports the page's tests read."""

import json
import re
import time
from pathlib import Path

from pydantic import BaseModel

from oncourse import Agent, Artifact, Finding, Goal, Quote, Source, Verdict, tool
from oncourse.testing import ScriptedModel
from oncourse.tools import query, search
from tests import world
from tests.readers.made_pdfs import pdf, text
from tests.report.writing import is_opening, outline_of
from tests.world import found, subgoals

NAMES = ("alpha", "beta", "gamma", "delta", "kappa", "sigma", "omega", "theta")
FILMS = [f"Film {name} cracked." for name in NAMES]
FILLER = "Nothing else was written down that day, or on the next one.\n\n" * 150
PRINTED, ALSO_PRINTED = "Ceria lasted 950 cycles.", "Titania lasted 410 cycles."
SQL = "SELECT coating, cycles FROM lives ORDER BY cycles DESC"
RESULT = "coating: ceria | cycles: 950"
ANALYSIS = "So ceria is the one to buy."
FATE = "It was then taken apart in a glovebox," + " and looked at under the microscope" * 8 + "."
CLAIMS = [*FILMS, PRINTED, ALSO_PRINTED, RESULT]


def paper(first=PRINTED):
    """On its second page, `first` is a quarter of the way down, and the other fact half way."""
    lines = [first, *(f"Cell {n} was rested for a day, and then weighed again." for n in range(9))]
    page = "".join(text(60, 200 + 20 * n, words) for n, words in enumerate([*lines, ALSO_PRINTED]))
    return pdf(text(60, 100, "A paper on coatings", 20), page, text(60, 100, "The end"))


def library(folder):
    """The goal of `author`, with its sources written to this folder."""
    folder.mkdir()
    log = "".join(f"{film}\n\n{FILLER}" for film in FILMS)
    (folder / "log.md").write_text(f"# Oven log\n\nThe log begins.\n\n{log}The log ends.\n")
    (folder / "paper.pdf").write_bytes(paper())
    (folder / "lives.csv").write_text("coating,cycles\nalumina,800\nceria,950\n")
    return Goal(objective="Which coating lasts longest?", sources=[str(folder)])


def searching(brief):
    def finding(claim):
        sources = query(SQL) if claim == RESULT else search(claim)
        uri = next(each.uri for each in sources if claim in each.text)
        return Finding(claim=claim, evidence=[Quote(text=claim, uri=uri)])

    return Artifact(findings=[*map(finding, CLAIMS)])


def essay(request):
    """It holds before its second section while the file named in the goal's background is there."""
    cite = {claim.split("\n")[0]: f"[q{number}]" for number, claim in request.passages.items()}
    if "Which cracked first?" in request.text:
        return {"markdown": f"{FILMS[0]} {cite[FILMS[0]]} It was the weakest."}
    if is_opening(request):
        title = "A memo on coatings" if "as a memo" in request.text else "Coatings compared"
        return {"title": title, "markdown": f"{PRINTED} {cite[PRINTED]} {ANALYSIS}"}
    if FILMS[0] in cite:
        return {"markdown": "\n".join(f"- {film} {cite[film]}" for film in FILMS)}
    while (hold := re.search(r"\S+\.hold", request.text)) and Path(hold[0]).exists():
        time.sleep(0.02)
    both = f"Both were tested {cite[PRINTED]}{cite[ALSO_PRINTED]}."
    return {"markdown": f"{both}\n\nCeria leads the table {cite[RESULT]}."}


class Best(BaseModel):
    coating: str
    cycles: int


def best(request):
    number = next(n for n, claim in request.passages.items() if PRINTED in claim)
    support = [{"path": path, "findings": [number]} for path in ("coating", "cycles")]
    return {"value": json.dumps({"coating": "Ceria", "cycles": 950}), "support": support}


def life(n):
    return f"{n * 37 % 1009 + 1:,} cycles"


@tool
def read_tests(total: int) -> list[Source]:
    """Read the note of each test."""
    return [Source(uri=f"c{n}.txt", text=f"It lasted {life(n)}. {FATE}") for n in range(total)]


def tabulating(brief):
    """As many rows as the goal's background says."""
    findings = [
        Finding(
            claim=note.text,
            evidence=[Quote(text=part, uri=note.uri) for part in (f"It lasted {life(n)}.", FATE)],
            fields={"life": life(n), "fate": FATE},
        )
        for n, note in enumerate(read_tests(int(brief.goal.background)))
    ]
    return Artifact(findings=findings)


@tool
def read_scan(path: str) -> Source:
    """What OCR made of a scan."""
    return Source(uri="scan.pdf", text=PRINTED, page=1, ocr_pages=[1], link=Path(path).as_uri())


def scanning(brief):
    quote = Quote(text=PRINTED, uri=read_scan(brief.goal.background).uri)
    return Artifact(findings=[Finding(claim=PRINTED, evidence=[quote])])


def unsteady(brief):
    """Subgoal b fails until the file named in the goal's background appears."""
    if brief.subgoal.id == "b" and not Path(brief.goal.background).exists():
        raise ValueError("the oven is cold")
    return Artifact(findings=[found(brief.subgoal.id)])


author = Agent(
    ScriptedModel(
        writer=essay,
        outline=lambda request: outline_of(("Films", [*range(1, 9)]), ("Lives", [9, 10, 11])),
        output=best,
    ),
    planner=subgoals("read"),
    executors={"default": searching},
    judge=lambda case: Verdict(True),
    output=Best,
)
scanner = world.agent(None, subgoals("a"), scanning)
flaky = world.agent(None, subgoals("a", "b"), unsteady, max_attempts=1)
tabulator = world.agent(None, subgoals("a"), tabulating)
