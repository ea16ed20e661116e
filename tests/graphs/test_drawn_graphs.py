"""What `draw()` shows is what runs."""

import re
from datetime import timedelta

import pytest
from langgraph.checkpoint.memory import InMemorySaver

from oncourse import Artifact, Step, Verdict, ask, wait_until
from oncourse.testing import ManualClock
from tests.world import GOAL, agent, reader, subgoals


class Watching(InMemorySaver):
    """Notes each node that finishes, where it goes, and the ledger's steps that it took."""

    def __init__(self):
        super().__init__()
        self.transitions, self.taken = set(), []
        self.checkpoints = list

    def put_writes(self, config, writes, task_id, task_path=""):
        channels = [channel for channel, _ in writes]
        before = self.get_tuple(config).checkpoint["channel_values"]
        (node,) = targets_in(before) or ["__start__"]
        if "__interrupt__" not in channels:
            self.transitions |= {(node, target) for target in targets_in(channels) or ["__end__"]}
        if ":" not in config["configurable"]["thread_id"]:
            self.taken += [(node, each.node) for each in self.checkpoints()[len(self.taken) :]]
        super().put_writes(config, writes, task_id, task_path)


def targets_in(channels):
    return [each.removeprefix("branch:to:") for each in channels if each.startswith("branch:to:")]


def drawn(made):
    return set(re.findall(r"(?m)^\t(\S+) -\.?-+> (\S+);$", made.draw()))


def nodes(transitions):
    return {node for pair in transitions for node in pair}


def eventful(home, saver, steps):
    """A run with a reviewed plan, a failure, pauses, an unmet criterion, a note and an edit."""
    clock = ManualClock()

    def planner(view):
        late = ["late"] if view.criteria[0].met is False else []
        return subgoals("a", "asks", "sleeps", "raises", "empty", *late)

    def executor(brief):
        match brief.subgoal.id:
            case "asks":
                ask("Which batch?")
            case "sleeps":
                wait_until(timedelta(days=1))
            case "raises" if brief.attempt == 1:
                raise ValueError("no")
            case "empty" if brief.attempt == 1:
                return Artifact()
        return reader(brief)

    def judge(case):
        return Verdict(case.kind != "criterion" or any("late" in e.text for e in case.evidence))

    settings = {"checkpointer": saver, "clock": clock, "review_plan": True, "concurrency": 2}
    made = agent(home, planner, executor, judge=judge, steps=steps, **settings)
    saver.checkpoints = lambda: made.get("r").events(kind="checkpoint")[1:]
    run = made.run(GOAL, run_id="r")
    run.answer(run.pauses[0].id, True)
    made.resume("r")
    run.note("Mind the cost.")
    run.amend(GOAL.model_copy(update={"out_of_scope": ["Paint"]}))
    run.answer(next(pause.id for pause in run.pauses if pause.kind == "question"), "The first.")
    made.resume("r")
    clock.advance(days=2)
    assert made.resume("r").status == "completed"
    return made


OWN = [
    Step("first", lambda view: None, before="plan"),
    Step("screen", lambda view: None, before="dispatch"),
    Step("tally", lambda view: "Look at the costs too.", before="assess"),
    Step("critic", lambda view: subgoals("more"), before="report"),
    Step("last", lambda view: None, before="report"),
]


@pytest.mark.parametrize("steps", [[], OWN], ids=["built in", "with steps"])
def test_a_run_takes_only_drawn_edges_and_enters_every_drawn_node(home, steps):
    saver = Watching()
    edges = drawn(eventful(home, saver, steps))

    assert saver.transitions - edges == set()
    assert nodes(edges) == nodes(saver.transitions)
    assert {"dispatch", "wait", "gate", *(step.name for step in steps)} <= nodes(edges)
    # No node does another's work.
    assert saver.taken and [pair for pair in saver.taken if pair[0] != pair[1]] == []


def test_a_plain_run_follows_the_plain_path(home):
    saver = Watching()
    agent(home, checkpointer=saver).run(GOAL)

    path = ["__start__", "anchor", "plan", "dispatch", "wait", "merge", "plan", "assess", "report"]
    attempt = {("__start__", "execute"), ("execute", "gate"), ("gate", "__end__")}
    assert saver.transitions == {*zip(path, [*path[1:], "__end__"], strict=True), *attempt}


def test_a_step_is_drawn_as_the_only_way_to_the_one_that_it_comes_before(home):
    edges = drawn(agent(home, steps=OWN[3:]))

    assert {start for start, end in edges if end == "report"} == {"last"}
    assert {start for start, end in edges if end == "last"} == {"critic"}
    assert {("assess", "critic"), ("critic", "dispatch")} <= edges
