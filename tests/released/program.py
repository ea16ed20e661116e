"""A user's program, whose runs are in `homes/`. Their replays depend on it, so only add to it.

`make_homes.py` runs this file with a release's Python, so it imports nothing else of the tests.
"""

import hashlib
import json
import os
import re
import signal
import socket
import sys
from contextlib import redirect_stdout, suppress
from io import StringIO
from pathlib import Path

from langchain.agents import create_agent
from langchain_core import tools as lc
from pydantic_core import to_jsonable_python

from oncourse import Agent, Goal, Source, Subgoal, Verdict, ask, tool
from oncourse.cli import main
from oncourse.testing import ManualClock, ScriptedModel, call, finish

FACTS = {
    "alumina": "The alumina coating lasted 800 cycles.",
    "zirconia": "The zirconia coating lasted 650 cycles.",
    "ceria": "The ceria coating lasted 720 cycles.",
}
REVISED = "The alumina coating lasted 1200 cycles."
STRAY = "The lottery was won by a plumber."
GOAL = Goal(
    objective="Which coating lasts longest?",
    done_when=["Each coating's life is known."],
    constraints=["Order one sample of each coating at most."],
)
SERIES_GOAL = Goal(
    objective="How many cycles did each coating last?",
    series="coatings",
    schedule="0 9 * * MON Europe/Berlin",
)
# The moment at which each of these runs is killed.
KILLS = {
    "in-plan": "judge proposal",  # The planner's reply is recorded, and its step is not.
    "in-effect": "order zirconia",  # The order is placed, and has no receipt.
    "in-gate": "judge finding",
    "in-report": "judge sentence",
    "in-graph": "graph turn 3",
    "in-attempt": "zirconia turn 3",  # The order has its receipt.
}


class Program:
    """The agent of one run. `log` gets each request that a model answered, and each effect."""

    def __init__(self, home, name, log, weeks=0, kill_at=None):
        self.name, self.log, self.kill_at = name, log, kill_at
        clock = ManualClock()
        clock.advance(weeks=weeks)
        model = ScriptedModel(
            planner=self.logged(self.plan),
            executor=self.logged(self.survey if name.startswith("week") else self.study),
            judge=self.logged(self.judge),
            writer=self.logged(self.write),
        )

        @tool
        def read_page(name: str) -> Source:
            """Read the page about one coating."""
            return Source(uri=f"{name}.txt", text=f"{FACTS[name]}\n\n{STRAY}")

        @tool(effect=True)
        def order(name: str, idempotency_key: str) -> str:
            """Order a sample."""
            log(["effect", f"order {name}", idempotency_key])
            self.reach(f"order {name}")
            return "Ordered."

        @lc.tool
        def run_trial(name: str) -> str:
            """Run a trial of one coating."""
            # Only the graph's checkpoints keep this from being called again.
            log(["effect", f"trial {name}", None])
            return FACTS[name]

        graph = create_agent(ScriptedModel(executor=self.logged(self.trial)), [run_trial, order])
        self.agent = Agent(
            model,
            executors={"default": model, "graph": graph},
            tools=[read_page, order, ask],
            home=home,
            concurrency=1,
            clock=clock,
        )

    def reach(self, moment):
        if moment == self.kill_at:
            os.kill(os.getpid(), signal.SIGKILL)

    def logged(self, script):
        def reply(request):
            answer = script(request)
            sent = json.dumps([request.tools, request.text]).encode()
            self.log(["request", request.role, hashlib.sha256(sent).hexdigest()[:16]])
            return answer

        return reply

    def plan(self, request):
        if re.search(r"\w#1\b", request.text):  # It has been shown a finding.
            return []
        if self.name.startswith("week"):
            return [Subgoal(id="all", task="Study <all> for the cycles that each coating lasted")]
        executor = "graph" if self.name == "in-graph" else "default"
        return [
            Subgoal(id="alumina", task="Study <alumina>"),
            Subgoal(id="zirconia", task="Study <zirconia>", after=["alumina"], executor=executor),
        ]

    def study(self, request):
        name = re.search(r"Study <(\w+)>", request.text)[1]
        self.reach(f"{name} turn {request.turn}")
        calls = [
            [call("read_page", name=name), call("write_file", path=f"{name}.txt", text="Read.")],
            call("order", name=name),
        ]
        if (self.name, name) == ("paused", "zirconia"):
            calls.append(call("ask", question="Which batch?"))
        if request.turn <= len(calls):
            return calls[request.turn - 1]
        return finish(*shown(request, [FACTS[name], STRAY]), files=[f"{name}.txt"])

    def trial(self, request):
        self.reach(f"graph turn {request.turn}")
        replies = [call("run_trial", name="zirconia"), call("order", name="zirconia")]
        return [*replies, FACTS["zirconia"]][request.turn - 1]

    def survey(self, request):
        if request.turn == 1:
            return [call("search", query="coating cycles"), call("read", uri="titania.md")]
        return finish(*shown(request, [*FACTS.values(), REVISED]))

    def judge(self, request):
        self.reach(f"judge {request.cases[0]['kind']}")
        return [Verdict("lottery" not in case["text"]) for case in request.cases]

    def write(self, request):
        number, claim = next((n, text) for n, text in request.passages.items() if "alumina" in text)
        cycles = re.search(r"\d+", claim)[0]
        sentence = f"Alumina lasts longest, at {cycles} cycles."
        return {"sentences": [{"text": sentence, "findings": [number]}]}


def shown(request, facts):
    """Those of the facts that a passage has, each with its passages' numbers."""
    found = [(fact, [n for n, text in request.passages.items() if fact in text]) for fact in facts]
    return [(fact, numbers) for fact, numbers in found if numbers]


def write_sources(folder, week):
    """The series' sources. In its second week one is edited and one is added."""
    facts = {"alumina": FACTS["alumina"], "zirconia": FACTS["zirconia"]}
    if week > 1:
        facts |= {"alumina": REVISED, "ceria": FACTS["ceria"]}
    folder.mkdir(exist_ok=True)
    for name, fact in facts.items():
        (folder / f"{name}.md").write_text(f"# {name.title()}\n\n{fact}\n")
    return SERIES_GOAL.model_copy(update={"sources": [str(folder)]})


def printed(*words):
    with redirect_stdout(StringIO()) as out, suppress(SystemExit):
        main([*map(str, words), "--json"])
    return json.loads(out.getvalue())


def read_run(home, name):
    """All that can be read of a run, as JSON. Its trajectories have its stored texts."""
    agent = Agent("offline", home=home, clock=ManualClock())
    run = agent.get(name)
    members = ("status", "goal", "report", "subgoals", "findings", "rejected", "pauses", "usage")
    read = {member: getattr(run, member) for member in members}
    read |= {"events": run.events(), "checkpoints": run.checkpoints()}
    steps = printed("export", name, "--trajectories", "--home", home)["text"]
    read["trajectories"] = [json.loads(line) for line in steps.splitlines()]
    files = sorted((run.folder / "workspace").glob("*"))
    read["workspace"] = [[path.name, path.read_text()] for path in files]
    if run.goal.series:
        series = agent.series(run.goal.series)
        read["series"] = [series.runs, series.schedule, series.memory(history=True)]
    return to_jsonable_python(read)


def make_run(home, name, log_path, sources):
    def log(entry):
        with Path(log_path).open("a") as file:
            file.write(json.dumps(entry) + "\n")

    week = int(name.removeprefix("week-")) if name.startswith("week") else 0
    goal = write_sources(Path(sources), week) if week else GOAL
    Program(home, name, log, weeks=week, kill_at=KILLS.get(name)).agent.run(goal, run_id=name)


if __name__ == "__main__":
    # A lease has its holder's name.
    socket.gethostname = lambda: "example"
    if sys.argv[1] == "run":
        make_run(*sys.argv[2:])
    else:
        print(json.dumps({name: read_run(sys.argv[2], name) for name in sys.argv[3:]}))
