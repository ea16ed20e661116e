"""A run whose research is done by code, and whose report a scripted model writes."""

import re

from oncourse import Agent, Artifact, Finding, Quote, Source, Verdict, tool
from oncourse.testing import ScriptedModel
from tests.world import GOAL, fact, reader, subgoals

NAMES = ("a", "b", "c", "d")


def strict(request):
    """A judge's script that refuses whatever speaks of the lottery."""
    return [
        Verdict("lottery" not in case["text"], "unsupported", "No source says so.")
        for case in request.cases
    ]


def outline_of(*sections, **rest):
    return {
        "sections": [{"heading": name, "findings": numbers} for name, numbers in sections],
        **rest,
    }


def is_opening(request):
    return "## Your part\nThe opening answer." in request.text


def restates(request):
    """A writer's script that gives each finding as it is, and opens with the first."""
    shown = list(request.passages.items())[: 1 if is_opening(request) else None]
    said = " ".join(f"{claim} [{number}]" for number, claim in shown)
    return {"title": "Coatings", "language": "English", "markdown": said}


def writes(*sections, opening="Coating a is known [1].", **more):
    """A writer's script with this Markdown for each section."""
    last = {"title": "Coatings", "language": "English", "markdown": opening} | more
    return [*({"markdown": each} for each in sections), last]


def writing(home, *, names=NAMES, executor=reader, settings=None, **scripts):
    """The agent, and its model."""
    scripts = {"judge": strict, "writer": restates} | scripts
    scripts.setdefault("outline", [outline_of(("Lives", [1, 2, 3, 4]))])
    model = ScriptedModel(**scripts)
    roles = {"planner": subgoals(*names), "executors": {"default": executor}}
    return Agent(model, home=home, **roles | (settings or {})), model


def written(home, goal=GOAL, **scripts):
    made, model = writing(home, **scripts)
    return made.run(goal, run_id="r"), model


def asked(model, role):
    return [request for request in model.requests if request.role == role]


def body(run):
    return run.report.partition("\n## Sources")[0]


def quoting(text, claim=None, **about):
    """An executor with one finding for each subgoal, which quotes the whole of this text."""

    @tool
    def look(name: str) -> Source:
        """Read a page."""
        return Source(**{"uri": f"{name}.txt", "text": text} | about)

    def executor(brief):
        page = look(brief.subgoal.id)
        said = claim or fact(brief.subgoal.id)
        return Artifact(findings=[Finding(claim=said, evidence=[Quote(text=text, uri=page.uri)])])

    return executor


def marks(text):
    return [int(number) for number in re.findall(r"(?<!\\)\[(\d+)\]", text)]
