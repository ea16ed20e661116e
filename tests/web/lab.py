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
LONG_IDS = [
    f"read-the-long-paper-about-{each}"
    for each in ("alumina-coatings-in-2023", "alumina-coatings-in-2024", "zirconia-2024")
]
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


def waiting(brief):
    """Four subgoals sleep, and the rest ask."""
    if int(brief.subgoal.id[1:]) < 4:
        wait_until(timedelta(days=2))
    else:
        ask("Which coating next?")
    return world.reader(brief)


def stalling(brief):
    """It asks in its first attempt, and fails in each."""
    if brief.attempt == 1:
        ask("Is the oven on?")
    raise ValueError("the oven is cold")


def citing(brief):
    """One finding with 12 quotes, and one that rests on 32 others."""
    if brief.subgoal.id == "many":
        return Artifact(findings=[found(f"m{n}") for n in range(32)])
    quotes = [found(f"q{n}").evidence[0] for n in range(12)]
    built = Finding(claim="Much is built on.", evidence=[each.id for each in brief.findings])
    return Artifact(findings=[Finding(claim="Much is quoted.", evidence=quotes), built])


def troubled_executor(brief):
    if brief.subgoal.id == "cold":
        raise ValueError("the oven is cold")
    if brief.subgoal.id == "orders":
        order("gold", 1)
    gossip = "The lottery was won by a plumber."
    idle = Finding(claim=gossip, evidence=[Quote(text=gossip, uri="a.txt")])
    return Artifact(findings=[found("a"), idle])


def fail_to_reply(request):
    raise ValueError("the model is out to lunch")


def no_lottery(request):
    return [
        Verdict("lottery" not in case["text"], why="Beside the point.") for case in request.cases
    ]


def lucky_report(request):
    sentences = [fact("a"), "It is a lucky lottery."]
    return {"sentences": [{"text": text, "findings": [1]} for text in sentences]}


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
orders = world.agent(
    None,
    subgoals("a", "b", "c"),
    lambda brief: (order(brief.subgoal.id, 1), world.reader(brief))[1],
)
crowded = world.agent(None, subgoals(*(f"s{n}" for n in range(25))), waiting)
alike = world.agent(None, [Subgoal(id=name, task="a") for name in LONG_IDS])
thorough = world.agent(None, chain("many", "few"), citing)
unpriced = Agent(
    planner=subgoals("a", "b"),
    executors={"default": ScriptedModel(executor=read_then_finish)},
    judge=strict,
    tools=[read_paper],
)
troubled = Agent(
    planner=[
        *subgoals("gossip", "cold", "orders"),
        Subgoal(id="modelled", task="Ask the model", executor="model"),
    ],
    executors={"default": troubled_executor, "model": ScriptedModel(executor=fail_to_reply)},
    judge=ScriptedModel(judge=no_lottery),
    writer=ScriptedModel(writer=lucky_report),
    max_attempts=1,
)
stubborn = world.agent(None, subgoals("a"), stalling, max_attempts=22)
verbose = world.agent(None, subgoals("a"), lambda brief: order("x" * 30_000 + "the end", 1))

HOSTILE_GOAL = Goal(
    objective=f"Is {MARKUP} safe?",
    background=MARKUP,
    done_when=[f"{MARKUP} is known."],
    constraints=[f"No {MARKUP}."],
)
