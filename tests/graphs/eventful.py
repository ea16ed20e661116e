"""A parallel run with models, pauses, a refusal, effects, a note and a goal edit."""

import re

from oncourse import Agent, Subgoal, Verdict, ask, tool, wait_until
from oncourse.testing import ManualClock, ScriptedModel, call, finish
from tests.processes import Diary
from tests.world import GOAL, fact, read_page

NARROWED = GOAL.model_copy(update={"out_of_scope": ["Coating a"]})
_FIRST = {
    "b": call("ask", question="Which batch?"),
    "c": call("wait_until", when="PT1H"),
    "d": call("send", to="lab"),
}


def _plan(request):
    names = "abcd" if "none yet" in request.text else "e" * ("Try e." in request.text)
    return [Subgoal(id=name, task=f"Study <{name}>") for name in names]


def _work(request):
    name = re.findall(r"Study <(\w)>", request.text)[0]
    if request.turn == 1:
        return [call("read_page", name=name), *([_FIRST[name]] if name in _FIRST else [])]
    cited = [number for number, text in request.passages.items() if fact(name) in text]
    strays = name == "d" and "This is attempt 2" not in request.text
    return finish(("It won the lottery." if strays else fact(name), cited))


def _rule(request):
    unwanted = ["lottery", *(["Coating a"] if "Coating a" in request.messages[0].text else [])]
    return [Verdict(not any(u in case["text"] for u in unwanted)) for case in request.cases]


def _write(request):
    return {"sentences": [{"text": text, "findings": [n]} for n, text in request.passages.items()]}


def scripted():
    return ScriptedModel(planner=_plan, executor=_work, judge=_rule, writer=_write)


def eventful_agent(home, model=None, clock=None, **more):
    @tool(approval=True)
    def send(to: str) -> str:
        """Send a sample."""
        Diary(home).note(to)
        return "Sent."

    tools = [read_page, ask, wait_until, send]
    return Agent(model or scripted(), tools=tools, home=home, clock=clock or ManualClock(), **more)


def answer_all(run):
    for pause in run.pauses:
        run.answer(pause.id, True if pause.kind == "approval" else "The first.")


def eventful_run(home, model=None):
    """Run it to its end, as "r"."""
    clock = ManualClock()
    agent = eventful_agent(home, model, clock)
    run = agent.run(GOAL, run_id="r")
    assert sorted(pause.kind for pause in run.pauses) == ["approval", "question", "until"]
    run.amend(NARROWED, why="too dear")
    run.note("Try e.")
    agent.resume("r")
    clock.advance(hours=1)
    answer_all(agent.resume("r"))
    agent.resume("r")
    assert (run.status, [each.subgoal for each in run.findings]) == ("completed", list("bcde"))
    assert [each.kind for each in run.rejected] == ["withdrawn", "finding"]
    return run
