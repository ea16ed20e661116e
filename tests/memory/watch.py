"""A folder that changes from day to day, and agents that watch it."""

import re

from oncourse import Agent, Artifact, Finding, Goal, Quote, Subgoal
from oncourse.testing import ManualClock, ScriptedModel, accept_all, call, finish
from oncourse.tools import read
from tests.world import judge

QUESTION = "How many cycles did each coating last?"


def note(name, cycles, more=""):
    return f"# Trial of {name}\n\nThe {name} coating lasted {cycles} cycles.{more}\n"


def lines(brief):
    """An executor that gives each sentence about cycles in its item."""
    page = read(brief.subgoal.item)
    said = re.findall(r"[A-Z][^.\n]*cycles[^.\n]*\.", page.text)
    findings = [
        Finding(claim=each, evidence=[Quote(text=page.text, uri=page.uri)]) for each in said
    ]
    return Artifact(findings=findings, nothing_found="It gives no number.")


def paraphraser():
    """A model that reads every file, and words the same facts otherwise in each run."""
    wordings = [
        "{} lasted {} cycles.",
        "Cells with {} coating reached {} cycles.",
        "{}: {} cycles.",
    ]
    runs = []

    def plan(request):
        if "none yet" not in request.text:
            return []
        runs.append(request)
        return [Subgoal(id="all", task="Find how many cycles {item} gives", each="*.md")]

    def work(request):
        if request.turn == 1:
            return call("read", uri=re.findall(r"cycles (\S+) gives", request.text)[0])
        found = [
            (wordings[len(runs) % 3].format(name.title(), cycles), [number])
            for number, text in request.passages.items()
            for name, cycles in re.findall(r"The (\w+) coating lasted (\d+)", text)
        ]
        return finish(*found, nothing_found=None if found else "It gives no number.")

    return ScriptedModel(
        planner=plan, executor=work, judge=accept_all, writer=lambda _: {"sentences": []}
    )


class Watch:
    """`day` moves the clock on, changes the files (None deletes one), and runs the series."""

    def __init__(self, tmp_path, model=None, **settings):
        self.folder, self.home, self.clock = tmp_path / "notes", tmp_path / "home", ManualClock()
        self.folder.mkdir(exist_ok=True)
        self.goal = Goal(objective=QUESTION, sources=[self.folder], series="coatings")
        if model is None:
            plan = [Subgoal(id="all", task="{item}", each="*.md")]
            settings = {"planner": plan, "executors": {"default": lines}, "judge": judge} | settings
        self.agent = Agent(model, home=self.home, clock=self.clock, **settings)
        self.days = 0

    def set(self, **settings):
        self.goal = Goal(**self.goal.model_dump() | settings)
        return self

    def write(self, **files):
        for name, text in files.items():
            path = self.folder / f"{name}.md"
            path.unlink() if text is None else path.write_text(text, encoding="utf-8")

    def day(self, **files):
        self.clock.advance(days=bool(self.days))
        self.days += 1
        self.write(**files)
        return self.agent.run(self.goal, run_id=f"day{self.days}")

    @property
    def series(self):
        return self.agent.series("coatings")

    def remembered(self, kind="finding", **options):
        return [each for each in self.series.memory(**options) if each.kind == kind]


def changes(run):
    """The lead of a report's first section, and the items under each of its headings."""
    first = run.report.split("\n## ")[1]
    title, lead, *parts = first.strip().split("\n\n")
    assert title == "What changed"
    items = (re.split(r"(?m)^- ", part)[1:] for part in parts[1::2])
    flat = ([" ".join(re.sub(r"\[\d+\]", "", item).split()) for item in each] for each in items)
    return lead, dict(zip((part.removeprefix("### ") for part in parts[::2]), flat, strict=True))
