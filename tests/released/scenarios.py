"""Small runs that between them send every kind of prompt.

Each takes an empty folder, and returns the requests of its models. Attempts run one at a time, so
that the order of the requests is fixed.
"""

import re
import subprocess

from langchain.agents import create_agent
from langchain_core.messages import HumanMessage

from oncourse import (
    Agent,
    Artifact,
    Command,
    Finding,
    Goal,
    ModelExecutor,
    Plan,
    Quote,
    Source,
    Subgoal,
    Verdict,
    ask,
    tool,
    wait_for,
    wait_until,
)
from oncourse.testing import ManualClock, Request, ScriptedModel, accept_all, call, finish
from oncourse.tools import read, shell

SMALL = 8_000
QUESTION = "How many cycles does each coating last?"
FACTS = {
    "alumina": "The alumina coating lasted 800 cycles.",
    "zirconia": "The zirconia coating lasted 650 cycles.",
    "ceria": "The ceria coating lasted 720 cycles.",
}


@tool(effect=True)
def order_sample(coating: str, idempotency_key: str, grams: int = 5) -> str:
    """Order a sample from the supplier."""
    return "Ordered."


def write_note(folder, name, fact):
    (folder / "notes").mkdir(exist_ok=True)
    text = f"# {name.title()}\n\nThe cells were cycled at 45 °C.\n\n{fact}\n\nNo cell swelled.\n"
    (folder / "notes" / f"{name}.md").write_text(text, encoding="utf-8")


def goal_with_sources(folder, **fields):
    for name in ("alumina", "zirconia"):
        write_note(folder, name, FACTS[name])
    return Goal(objective=QUESTION, sources=[str(folder / "notes")], **fields)


def agent(folder, model=None, **settings):
    settings.setdefault("clock", ManualClock())
    return Agent(model, home=folder / "home", concurrency=1, **settings)


def accept(case):
    return Verdict(True)


def passages_with(request, text):
    return [number for number, passage in request.passages.items() if text in passage]


def reports(fact, **rest):
    return lambda request: finish((fact, passages_with(request, fact)), **rest)


def restate_first(request):
    return {"sentences": [{"text": request.passages[1].partition("\n")[0], "findings": [1]}]}


def plans(*replies):
    """A planner's script that adds nothing more after these replies."""
    left = list(replies)
    return lambda request: left.pop(0) if left else []


def large_context(folder):
    """Every role, a goal with every part, and each kind of case for the judge."""
    goal = goal_with_sources(
        folder,
        background="The safety board picks a supplier in May.",
        done_when=["Each coating's life is known.", "The coatings are ranked."],
        constraints=["Use measured results only, because this goes to the safety board."],
        out_of_scope=["Anodes."],
    )
    first = Subgoal(id="alumina", task="Find alumina's life", done_when="It has a figure.")
    ranking = "Alumina lasted 800 cycles, and zirconia 650."

    def rank(request):
        passages = passages_with(request, FACTS["zirconia"])
        return call(
            "finish", findings=[{"claim": ranking, "passages": passages, "findings": ["alumina#1"]}]
        )

    def judge(request):
        return [
            Verdict(False, "off_goal", "It is out of scope.")
            if re.search("anode|swelled", case["text"])
            else Verdict(True)
            for case in request.cases
        ]

    model = ScriptedModel(
        planner=plans(
            "Let me think.",
            [first, Subgoal(id="anodes", task="Survey anodes")],
            Plan(
                [
                    first,
                    Subgoal(id="rank", task="Rank the coatings", serves=[2], after=["alumina"]),
                    Subgoal(id="visit", task="Ask the lab for its logs", executor="lab"),
                ],
                why="Start with the best known.",
            ),
            [],
            [Subgoal(id="ceria", task="Find ceria's life")],
        ),
        executor=[
            [call("search", query="alumina cycles"), call("order_sample", coating="alumina")],
            reports("No cell swelled."),
            [call("read", uri="alumina.md"), call("read", uri="alumina.txt")],
            "It lasted long.",
            call("write_file", path="alumina.csv", text="alumina,800\n"),
            reports(FACTS["alumina"], files=["alumina.csv"], follow_ups=["Find ceria's life"]),
            [call("findings"), call("read", uri="zirconia.md")],
            rank,
            call("search", query="ceria"),
            finish(nothing_found="I searched the sources for ceria."),
        ],
        judge=judge,
        writer=restate_first,
    )
    lab = ScriptedModel(executor=[finish(blocker="The lab is closed.")])
    executors = {
        "default": ModelExecutor(description="Reads the sources."),
        "lab": ModelExecutor(lab, tools=[], instructions="Deal with the lab.\nBe brief."),
    }
    agent(folder, model, executors=executors, tools=[order_sample]).run(goal)
    model.assert_finished()
    return [*model.requests, *lab.requests]


def small_context(folder):
    """A model with no native tools and a small context, which fails to meet a criterion."""
    goal = goal_with_sources(folder, done_when=["Alumina's life is known.", "Its cost is known."])

    def judge(request):
        return [
            Verdict(False, "not_done", "No cost is given.")
            if case["kind"] == "criterion" and "cost" in case["text"]
            else Verdict(True)
            for case in request.cases
        ]

    model = ScriptedModel(
        context=SMALL,
        native_tools=False,
        planner=plans({"add": [{"serves": [2], "task": "Find alumina's life and cost"}]}),
        executor=[*[call("search", query="alumina cycles")] * 2, reports(FACTS["alumina"])],
        judge=judge,
        writer=restate_first,
    )
    agent(folder, model).run(goal)
    model.assert_finished()
    return model.requests


def schema_held(folder):
    """An executor with a large context and no native tools."""
    model = ScriptedModel(
        native_tools=False, executor=[call("read", uri="alumina.md"), reports(FACTS["alumina"])]
    )
    plan = [Subgoal(id="alumina", task="Find alumina's life")]
    ours = agent(folder, planner=plan, executors={"default": model}, judge=accept)
    ours.run(goal_with_sources(folder))
    return model.requests


def supplied_tools(folder):
    """The web's tools, the shell and the pauses, none of which is called."""
    model = ScriptedModel(executor=[finish(blocker="There is no time.")])
    ours = agent(
        folder,
        planner=[Subgoal(id="chart", task="Chart the coatings' lives", verify="true")],
        executors={"default": model},
        judge=accept,
        tools=[shell, ask, wait_for, wait_until],
    )
    ours.run(Goal(objective=QUESTION, web=True))
    return model.requests


def _table(folder, **profile):
    def fill(request):
        name = re.search(r"Record the row for (\w+)\.md", request.text)[1]
        if not request.passages:
            return call("read", uri=f"{name}.md")
        cells = {"coating": name, "cycles": re.search(r"\d+", FACTS[name])[0]}
        passages = passages_with(request, FACTS[name])
        return call(
            "finish", findings=[{"claim": FACTS[name], "passages": passages, "cells": cells}]
        )

    rows = Subgoal(id="rows", task="Record the row for {item}", each="alumina.*")
    model = ScriptedModel(
        planner=plans([rows]), executor=fill, judge=accept_all, writer=restate_first, **profile
    )
    agent(folder, model).run(goal_with_sources(folder, columns=["coating", "cycles"]))
    return model.requests


def table(folder):
    return _table(folder)


def small_table(folder):
    return _table(folder, context=SMALL, native_tools=False)


def series(folder):
    """The second run of a series, after a file was added and another edited."""
    goal, clock = goal_with_sources(folder, series="coatings"), ManualClock()

    def run(*replies):
        model = ScriptedModel(
            planner=plans([Subgoal(id="lives", task="Find how many cycles each coating lasted")]),
            executor=replies,
            judge=accept_all,
            writer=restate_first,
        )
        agent(folder, model, clock=clock).run(goal)
        return model.requests

    def both(request):
        facts = FACTS["alumina"], FACTS["zirconia"]
        return finish(*[(fact, passages_with(request, fact)) for fact in facts])

    run([call("search", query="coating cycles"), call("read", uri="ceria.md")], both)
    clock.advance(weeks=1)
    write_note(folder, "ceria", FACTS["ceria"])
    write_note(folder, "alumina", "The alumina coating lasted 1200 cycles.")
    return run(call("search_new", query="coating cycles"), reports(FACTS["ceria"]))


def steered(folder):
    """A person's note and a new goal, while a subgoal waits for an answer."""

    def work(brief):
        if brief.subgoal.id == "zirconia":
            ask("Which batch?")
        fact, page = FACTS[brief.subgoal.id], read(f"{brief.subgoal.id}.md")
        return Artifact(findings=[Finding(claim=fact, evidence=[Quote(text=fact, uri=page.uri)])])

    plan = [Subgoal(id=name, task=f"Find {name}'s life") for name in ("alumina", "zirconia")]
    model = ScriptedModel(planner=plans(plan), judge=accept_all)
    ours = agent(folder, model, executors={"default": work})
    goal = goal_with_sources(folder)
    run = ours.run(goal)
    before = len(model.requests)
    run.note("Mind the cost.")
    run.amend(goal.model_copy(update={"out_of_scope": ["Titania."]}), why="too dear")
    ours.resume(run.id)
    return model.requests[before:]


def drifting(folder):
    """What the planner is told once the gate has refused attempt after attempt."""
    plan = [Subgoal(id=f"guess{n}", task=f"Guess the life of coating {n}") for n in range(10)]
    model = ScriptedModel(planner=plans(plan))

    def guess(brief):
        return Artifact(findings=[Finding(claim="It lasts for ever.")])

    agent(folder, planner=model, executors={"default": guess}, judge=accept, max_attempts=1).run(
        QUESTION
    )
    return model.requests[-1:]


def full_context(folder):
    """An executor pages through a long source until it must take notes and start afresh."""

    @tool
    def read_log() -> Source:
        """Read the lab's log."""
        days = (f"On day {n} the alumina cell was charged, rested and weighed." for n in range(400))
        return Source(uri="log.txt", text="\n\n".join([FACTS["alumina"], *days]))

    def work(request):
        if "Your notes so far" in request.text:
            return finish((FACTS["alumina"], [1]))
        if request.turn == 1:
            return call("read_log")
        return call("page", start=max(request.passages) + 1)

    notes = {
        "facts": [{"claim": FACTS["alumina"], "passages": [1]}],
        "narrative": "I read the start of the log.",
        "broken_constraints": ["Read each page once."],
    }
    model = ScriptedModel(context=5_000, executor=work, notes=[notes])
    plan = [Subgoal(id="alumina", task="Find alumina's life")]
    ours = agent(folder, planner=plan, executors={"default": model}, judge=accept, tools=[read_log])
    ours.run(Goal(objective=QUESTION, constraints=["Read each page once."]))
    model.assert_finished()
    return model.requests


def many_findings(folder):
    """More findings than the judge of a criterion or the writer can be shown."""
    method = "when it was charged at a steady rate, rested for an hour and then fully discharged"
    facts = [f"Coating {n} lasted {500 + n} cycles {method}." for n in range(1, 61)]

    @tool
    def read_results() -> Source:
        """Read the results."""
        return Source(uri="results.txt", text="\n\n".join(facts))

    def work(brief):
        uri = read_results().uri
        found = [Finding(claim=fact, evidence=[Quote(text=fact, uri=uri)]) for fact in facts]
        return Artifact(findings=found)

    model = ScriptedModel(
        context=3_000, judge=accept_all, shortlist=lambda _: {"keep": [1, 2]}, writer=restate_first
    )
    plan = [Subgoal(id="all", task="Find each coating's life")]
    agent(folder, model, planner=plan, executors={"default": work}).run(QUESTION)
    return [each for each in model.requests if '"kind": "finding"' not in each.text]


def report_stages(folder):
    """Working questions, an outline and its review, a repair, and a report in another language."""

    def judge(request):
        return [Verdict("best" not in case["text"], why="Not shown.") for case in request.cases]

    def work(request):
        (name,) = re.findall(r"Read about (\w+)", request.text)[:1]
        return reports(FACTS[name])(request) if request.turn > 1 else call("read", uri=f"{name}.md")

    def translate(request):
        return {"translations": list(request.passages.values())}

    names = "alumina", "zirconia"
    section = "| Coating | Cycles |\n|---|---|\n| Alumina | 800 [q1] |\n\nIt is the best."
    model = ScriptedModel(
        scope=[{"questions": ["How long does alumina last?", "How long does zirconia last?"]}],
        planner=[[Subgoal(id=name, task=f"Read about {name}") for name in names], []],
        executor=work,
        judge=judge,
        outline=[{"sections": [{"heading": "Lives", "findings": [1]}], "left_out": [2]}],
        review=[{"notes": ["Both figures are from one lab."]}],
        writer=[{"markdown": section}, {"language": "Scots", "markdown": "Alumina: 800 [q1]."}],
        repair=[{"repairs": [{"statement": 1, "markdown": "It lasts longer."}]}],
        translate=translate,
    )
    run = agent(folder, model).run(goal_with_sources(folder, length=200))
    model.assert_finished()
    assert run.status == "completed"
    return model.requests


def graph(folder):
    """The message that a user's own graph starts from."""
    model = ScriptedModel(executor=["I cannot tell."])
    ours = agent(
        folder,
        planner=[Subgoal(id="alumina", task="Find alumina's life")],
        executors={"default": create_agent(model, [])},
        judge=accept,
        max_attempts=1,
    )
    ours.run(Goal(objective=QUESTION, constraints=["Use measured results only."]))
    return model.requests


def command(folder):
    """A `Command`'s standard input, in its own directory and then in a git worktree."""
    repository = folder / "repository"
    subprocess.run(["git", "init", "-q", repository], check=True)
    identity = ["-c", "user.name=Ann", "-c", "user.email=ann@example.org"]
    commit = ["commit", "-q", "--allow-empty", "--no-gpg-sign", "-m", "Start"]
    subprocess.run(["git", "-C", repository, *identity, *commit], check=True)
    places = {"alone": None, "worktree": repository}
    executors = {
        name: Command(["sh", "-c", 'cat > "$0"', folder / f"{name}.txt"], cwd)
        for name, cwd in places.items()
    }
    plan = [Subgoal(id=name, task="Chart the coatings' lives", executor=name) for name in places]
    agent(folder, planner=plan, executors=executors, judge=accept, max_attempts=1).run(QUESTION)
    texts = [(folder / f"{name}.txt").read_text(encoding="utf-8") for name in places]
    return [Request("executor", [HumanMessage(text)], []) for text in texts]


SCENARIOS = [
    large_context,
    small_context,
    schema_held,
    supplied_tools,
    table,
    small_table,
    series,
    steered,
    drifting,
    full_context,
    many_findings,
    report_stages,
    graph,
    command,
]
