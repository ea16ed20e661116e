"""Agents for `--agent`, among them one that pauses in each way. They work in the current folder."""

import asyncio
import time
from datetime import timedelta
from pathlib import Path
from types import SimpleNamespace

from oncourse import Artifact, Finding, Quote, Source, Subgoal, ask, tool, wait_for, wait_until
from oncourse.testing import ScriptedModel, call, finish
from tests import world
from tests.world import found, read_page, subgoals

# What a terminal or Rich would obey: a title, a colour, a cleared screen, a bell, markup.
ACTIVE = "\x1b]0;title\x07 \x1b[31mred \x9b2J [bold red]loud[/] [/nothing] :smile: \u202eback"


def agent(executor=world.reader, planner=None, **settings):
    return world.agent(None, planner, executor, **settings)


def first(step):
    """An executor that takes `step`, writes down what it returned, and finds its fact."""

    def executor(brief):
        Path("got.txt").write_text(repr(step()))
        return world.reader(brief)

    return executor


def until_there_is(name):
    while not Path(name).exists():
        time.sleep(0.01)


def post(to, body):
    with Path("sent.txt").open("a") as file:
        file.write(f"{to}\n")
    return "sent"


@tool(effect=True, approval=True)
def send(to: str, body: str) -> str:
    """Send a message."""
    return post(to, body)


@tool(effect=True)
def send_slowly(to: str) -> str:
    """Send a message, and hang before the receipt."""
    post(to, "")
    until_there_is("go")
    return "sent"


class TooManyRequestsError(Exception):
    status_code = 429
    response = SimpleNamespace(headers={"retry-after": "3600"})


@tool
def limited() -> str:
    """A service that is over its rate limit."""
    raise TooManyRequestsError("slow down")


@tool
def read_active() -> Source:
    """A page that tries to drive the terminal."""
    return Source(uri=f"[link]{ACTIVE}.txt", text=f"The coating says {ACTIVE}.")


def careless(brief):
    """a: a true finding and an invented one. b: raises. Others: as they should."""
    if brief.subgoal.id == "b":
        raise ValueError("the oven is cold")
    invented = Finding(claim="It is magic.", evidence=[Quote(text="It is magic.", uri="a.txt")])
    return Artifact(findings=[found(brief.subgoal.task), *[invented] * (brief.subgoal.id == "a")])


def held(brief):
    """Subgoal b works until the file `go` appears."""
    if brief.subgoal.id == "b":
        read_page("b")
        until_there_is("go")
        return world.reader(brief)
    return careless(brief)


async def stubborn(brief):
    """It will not be cancelled."""
    print("working")
    while True:
        try:
            await asyncio.sleep(60)
        except asyncio.CancelledError:
            print("ignored")


def chatty(brief):
    print("chatter")
    return world.reader(brief)


def active(brief):
    page = read_active()
    ask(f"Is this safe? {ACTIVE}\nNext: rm -rf")
    return Artifact(
        findings=[Finding(claim=page.text, evidence=[Quote(text=page.text, uri=page.uri)])]
    )


def read_then_finish(request):
    if request.turn == 1:
        return call("read_page", name="a")
    return finish((world.fact("a"), [1]))


def scope(request):
    if "Pouch cells." in request.text:
        return {"questions": ["Which lasts in pouch cells?"]}
    return {"unclear": ["For which cells?"]}


def prose(request):
    return {"sentences": []}


plain = agent(planner=subgoals("a", "b"))
failing = agent(careless, [*subgoals("a", "b"), Subgoal(id="c", task="c", after=["b"])])
slow = agent(held, [*subgoals("a", "b"), Subgoal(id="c", task="c", after=["b"])])
wide = agent(
    held,
    [*subgoals("b"), Subgoal(id="all", task="{item}", each=[*map(str, range(300))], after=["b"])],
)
deaf = agent(stubborn)
printing = agent(chatty)
hostile = agent(active, [Subgoal(id="a", task=f"Read {ACTIVE}")])
MODEL = ScriptedModel(executor=read_then_finish)
modelled = agent(MODEL, tools=[read_page])
unsure = agent(planner=ScriptedModel(scope=scope, planner=lambda _: subgoals("a"), writer=prose))

approval = agent(first(lambda: send("board@example.org", "Dear board,\nall is well.")))
question = agent(first(lambda: ask("Which oven?")))
questions = agent(first(lambda: ask("Which oven?")), subgoals("a", "b"))
result = agent(first(lambda: wait_for("the lab's numbers")))
until = agent(first(lambda: wait_until(timedelta(days=2))))
nap = agent(first(lambda: wait_until(timedelta(seconds=0.3))))
cooldown = agent(first(limited))
uncertain = agent(first(lambda: send_slowly("board@example.org")))
stuck = agent(planner=lambda view: subgoals(Path("plan.txt").read_text()))


needs_a_file = agent(first(lambda: Path("needed.txt").read_text()))
