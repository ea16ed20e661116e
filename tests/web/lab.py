"""The agents whose runs the page's tests watch and steer."""

import time
from datetime import timedelta
from pathlib import Path

from oncourse import (
    Agent,
    Artifact,
    Budget,
    Finding,
    Goal,
    Quote,
    Source,
    Subgoal,
    Verdict,
    ask,
    tool,
    wait_for,
    wait_until,
)
from oncourse.records.usage import Price
from oncourse.testing import ScriptedModel, call, finish
from tests import world
from tests.processes import die
from tests.world import fact, found, subgoals

BUDGET = Budget(dollars=2, calls=50)
ACCOUNT = 2**63 + 1
MARKUP = '<img src=x onerror="document.title=1"><script>alert(1)</script> <b>&amp;</b>'
FILLER = "The cells were built in a glovebox 🧤, and formed for three cycles.\n" * 100


@tool(effect=True, approval=True)
def order(coating: str, account: int) -> str:
    """Order a coating."""
    return "ordered"


@tool(effect=True)
def ship(mark: str) -> str:
    """Ship the samples. The first call kills its process, so only a server may make it."""
    if not Path(mark).exists():
        Path(mark).touch()
        die()
    return "shipped"


@tool
def read_paper(name: str) -> Source:
    """Read a long paper."""
    text = f"{FILLER}Results follow. {fact(name)} So it ends.\n{FILLER}"
    return Source(uri=f"{name}.pdf", text=text, page=4)


@tool
def read_markup() -> Source:
    """Read a page that tries to become a part of this one."""
    text = f"{MARKUP} Before.\nThe coating says {MARKUP} today.\nAfter {MARKUP}"
    return Source(uri=f"{MARKUP}.txt", text=text, title=MARKUP, link="javascript:alert(1)")


def staged(brief):
    """Subgoal b works until the file named in the goal's background appears. c needs approval."""
    while brief.subgoal.id == "b" and not Path(brief.goal.background).exists():
        time.sleep(0.02)
    if brief.subgoal.id == "c":
        order("alumina", ACCOUNT)
    return world.reader(brief)


def asking(brief):
    """Subgoal b reads about whichever coating a person names."""
    name = ask("Which coating next?") if brief.subgoal.id == "b" else brief.subgoal.task
    return Artifact(findings=[found(name)])


def assayed(brief):
    ship(brief.goal.background)
    return Artifact(findings=[found(wait_for("the assay"))])


def strict(case):
    banned = case.kind == "finding" and case.goal.constraints and fact("a") in case.text
    if banned:
        return Verdict(False, "constraint", "Coating a is ruled out.")
    return Verdict("glovebox" not in case.text, why="It is not about cycle life.")


def read_then_finish(request):
    if request.turn == 1:
        return call("read_paper", name="a")
    return finish((fact("a"), [next(n for n, t in request.passages.items() if fact("a") in t)]))


def careless(brief):
    if brief.subgoal.id == "broken":
        raise ValueError("the oven is cold")
    paper = read_paper(name := brief.subgoal.task)
    claims = [fact(name), "The cells were built in a glovebox", "It is magic."]
    findings = [Finding(claim=c, evidence=[Quote(text=c, uri=paper.uri)]) for c in claims]
    return Artifact(findings=findings)


def marked_up(brief):
    if brief.subgoal.id == "asks":
        order(f"{MARKUP} \u202etxt.exe", 1)
    page = read_markup()
    claims = [f"The coating says {MARKUP} today.", f"It never said {MARKUP}."]
    findings = [Finding(claim=c, evidence=[Quote(text=c, uri=page.uri)]) for c in claims]
    return Artifact(findings=findings)


def researcher(plan):
    executors = {"default": careless, "model": ScriptedModel(executor=read_then_finish)}
    prices = {"scripted": Price(input=20, output=5)}
    return Agent(planner=plan, executors=executors, judge=strict, tools=[read_paper], prices=prices)


def chain(*names):
    return [Subgoal(id=n, task=n, after=list(names[:i][-1:])) for i, n in enumerate(names)]


live = world.agent(None, chain("a", "b", "c"), staged)
asks = world.agent(None, chain("a", "b"), asking, judge=strict)
ships = world.agent(None, subgoals("a"), assayed, review_plan=True)
modelled = researcher([Subgoal(id=name, task=name, executor="model") for name in "ab"])
mixed = researcher(
    [
        Subgoal(id="a", task="Read paper a", executor="model"),
        Subgoal(id="papers", task="{item}", each=["x", "y"], after=["a"]),
        Subgoal(id="broken", task="broken", after=["a"]),
        Subgoal(id="rank", task="rank", after=["a", "papers", "broken"]),
    ]
)
hostile = world.agent(
    None, [Subgoal(id=name, task=f"Read {MARKUP}") for name in (MARKUP, "asks")], marked_up
)
sleeps = world.agent(
    None, subgoals("a"), lambda brief: (wait_until(timedelta(days=2)), world.reader(brief))[1]
)
verbose = world.agent(None, subgoals("a"), lambda brief: order("x" * 30_000 + "the end", 1))

HOSTILE_GOAL = Goal(
    objective=f"Is {MARKUP} safe?",
    background=MARKUP,
    done_when=[f"{MARKUP} is known."],
    constraints=[f"No {MARKUP}."],
)
