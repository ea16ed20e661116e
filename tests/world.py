"""A tiny world for tests: pages to read, and the parts of an agent that reads them."""

from oncourse import Agent, Artifact, Finding, Goal, Quote, Source, Subgoal, Verdict, tool

GOAL = Goal(objective="Which coating lasts longest?", done_when=["Each coating's life is known."])


def fact(name):
    return f"Coating {name} lasted {100 + sum(name.encode())} cycles."


@tool
def read_page(name: str) -> Source:
    """Read the page about one coating."""
    return Source(uri=f"{name}.txt", text=f"{fact(name)}\nThe lottery was won by a plumber.")


def found(name):
    """A true finding, read through the tool."""
    page = read_page(name)
    return Finding(claim=fact(name), evidence=[Quote(text=fact(name), uri=page.uri)])


def reader(brief):
    return Artifact(findings=[found(brief.subgoal.task)])


def made_up():
    """Work that the gate refuses, even from an attempt that has receipts."""
    return Artifact(findings=[Finding(claim=fact("z"), evidence=[Quote(text="z", uri="z.txt")])])


def judge(case):
    return Verdict(ok="lottery" not in case.text)


def subgoals(*names):
    return [Subgoal(id=name, task=name) for name in names]


def agent(home, planner=None, executor=reader, **settings):
    settings.setdefault("judge", judge)
    planner = subgoals("a") if planner is None else planner
    return Agent(planner=planner, executors={"default": executor}, home=home, **settings)


def statuses(run):
    return {subgoal.id: subgoal.status for subgoal in run.subgoals}


def evidence_of(run):
    return (run.folder / "evidence.md").read_text(encoding="utf-8")
