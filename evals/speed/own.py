"""oncourse on the work: the model planner, executor, judge and writer, with nothing turned off."""

import json
import os
import re
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import BaseMessage

from evals.speed import work
from oncourse import Agent, Budget, Goal, Run
from oncourse.testing import ManualClock

RUN = "speed"
_PASSAGE = re.compile(r"\n\[(\d+)\] ")
_NUMBERED = re.compile(r"^(?:Case (\d+): |\[(\d+)\] )", re.MULTILINE)
_FINDING = re.compile(r"^\[(\d+)\] (.*)", re.MULTILINE)
_SECTIONS = 5
# A reply's schema requires every field, and a model is paid for writing them.
_UNUSED = {"done_when": "", "after": [], "each_source": "", "each_item": []}
_OTHER_WORDS = {
    "a": "one",
    "also": "too",
    "and": "plus",
    "are": "remain",
    "for": "toward",
    "in": "within",
    "is": "remains",
    "that": "which",
    "the": "this",
    "use": "employ",
    "will": "shall",
    "with": "alongside",
}


class Script:
    """Every role's replies. `planned` is how many subgoals the run has already."""

    def __init__(self, text: work.Corpus, subtasks: int, batch: int, planned: int = 0) -> None:
        self.text, self.subtasks, self.batch, self.planned = text, subtasks, batch, planned
        self.on_request: Callable[[], None] = lambda: None
        self.wording: Callable[[str], str] = lambda text: text

    def __call__(self, messages: list[BaseMessage], tools: tuple[str, ...]) -> work.Turn:
        self.on_request()
        if "finish" in tools:
            return self.execute(messages)
        (shape,) = tools
        listed = [int(case or item) for case, item in _NUMBERED.findall(messages[1].text)]
        if shape == "Proposal":
            role, reply = "planner", {"add": self.plan(), "why": "More of the history is needed."}
            reply |= {"cancel": [], "form_criteria": []}
        elif shape == "Rulings":
            verdicts = [{"case": n, "ruling": "accept", "why": ""} for n in listed]
            role, reply = "judge", {"verdicts": verdicts}
        elif shape == "Shortlist":
            role, reply = "shortlist", {"keep": listed}
        elif shape == "WorkingQuestions":
            role, reply = "scope", {"questions": [work.GOAL]}
        elif shape == "OutlineDraft":
            parts = (
                {"heading": "Part " + "I" * (n + 1), "findings": listed[n::_SECTIONS]}
                for n in range(_SECTIONS)
            )
            role, reply = "writer", {"sections": list(parts)}
        elif shape == "OutlineReview":
            role, reply = "writer", {}
        else:
            found = _FINDING.findall(messages[1].text)[: work.LOOKUPS]
            sentences = [{"text": text, "findings": [int(n)]} for n, text in found]
            role, reply = "writer", {"sentences": sentences}
        return work.Turn(role, work.calling(shape, reply))

    def plan(self) -> list[dict[str, Any]]:
        first = self.planned
        self.planned = min(first + self.batch, self.subtasks)
        return [self.subgoal(number) for number in range(first, self.planned)]

    def subgoal(self, number: int) -> dict[str, Any]:
        return {"serves": [1], "id": f"t{number}", "task": self.text.take(work.TASK), **_UNUSED}

    def execute(self, messages: list[BaseMessage]) -> work.Turn:
        if len(read := work.results(messages)) < work.LOOKUPS:
            return work.Turn("executor", work.calling("lookup", {"query": "packaging"}))
        found = [each | {"claim": self.wording(each["claim"])} for each in map(_finding, read)]
        return work.Turn("executor", work.calling("finish", {"findings": found}))


def reworded(text: str) -> str:
    """Other words in place of common ones, so that a claim is no copy of its source."""
    return re.sub(r"(?<!\S)[a-z]+(?!\S)", lambda word: _OTHER_WORDS.get(word[0], word[0]), text)


def _passages(page: str) -> list[tuple[int, str]]:
    parts = _PASSAGE.split(page.removesuffix("\n</result>"))
    return list(zip(map(int, parts[1::2]), parts[2::2], strict=True))


def _finding(page: str) -> dict[str, Any]:
    """Its share of the answer, from the start of a result, with the passages that show it."""
    share, claim, cited = work.ANSWER // work.LOOKUPS, "", []
    for number, text in _passages(page):
        if len(claim) < share and any(map(str.isalnum, text)):
            claim += f"{text}\n\n"
            cited.append(number)
    # To the end of a word: the gate would rightly refuse half of a number.
    return {"claim": re.match(rf"(?s).{{,{share}}}\S*", claim)[0].strip(), "passages": cited}


def agent_for(
    script: Script, tally: work.Tally, home: str, concurrency: int, context: int = 200_000
) -> Agent:
    model = work.Counting(script=script, tally=tally, profile={"max_input_tokens": context})
    return _agent(model, script, home=home, concurrency=concurrency)


def _agent(model: BaseChatModel, script: Script, **settings: Any) -> Agent:
    return Agent(model, tools=[script.text.tool()], budget=Budget(calls=10**7), **settings)


def outcome(run: Run, subtasks: int) -> dict[str, Any]:
    """What the gate made of the work. A run that fell short has no figures."""
    done = sum(subgoal.status == "done" for subgoal in run.subgoals)
    if (run.status, done) != ("completed", subtasks):
        sys.exit(f"The run is {run.status}, with {done} of {subtasks} subgoals done.")
    return {
        "findings": len(run.findings),
        "accepted": sum(len(finding.claim) for finding in run.findings),
        "refused": len(run.rejected),
    }


def measure(
    corpus: str, home: str, subtasks: int, batch: int, dies: bool = False, position: int = 0
) -> dict[str, Any]:
    """One process. It `dies` in the last subtask; given its `position` in the text, it resumes."""
    text, tally = work.Corpus(Path(corpus), position), work.Tally()
    script = Script(text, subtasks, batch, planned=subtasks if position else 0)
    agent = agent_for(script, tally, home, batch)
    since, began, first = time.process_time(), time.monotonic(), {}

    def on_request() -> None:
        if not first:
            first.update(working=time.monotonic() - began, working_cpu=time.process_time() - since)
        if dies and tally.roles["executor"]["calls"] == subtasks * (work.LOOKUPS + 1) - 1:
            used = work.measures(tally, since)
            print(json.dumps(used | {"position": text.position}), flush=True)
            os._exit(0)

    script.on_request = on_request
    run = agent.resume(RUN) if position else agent.run(Goal(objective=work.GOAL), RUN)
    return work.measures(tally, since) | first | outcome(run, subtasks)


def bill(corpus: str, home: str, subtasks: int, batch: int, **settings: Any) -> dict[str, Any]:
    """Tokens by role. The run's clock follows the simulated time."""
    from evals.speed.billed_claude import billed_claude

    script, clock = Script(work.Corpus(Path(corpus)), subtasks, batch), ManualClock()
    script.wording = reworded
    model = billed_claude(script, batch, **settings)
    model.bill.on_time_passed = lambda seconds: clock.advance(seconds=seconds)
    agent = _agent(model, script, home=home, concurrency=batch, clock=clock)
    if refused := outcome(agent.run(Goal(objective=work.GOAL), RUN), subtasks)["refused"]:
        print(f"The gate refused {refused} statements.", file=sys.stderr)
    return model.bill.roles


if __name__ == "__main__":
    work.answer_with(measure, bill)
