"""A small research job, and the replies of a model that does it well in every role."""

import os
import re
from contextlib import contextmanager
from unittest.mock import patch

from oncourse import Artifact, Finding, Goal, Quote, Source, Subgoal, Verdict, tool
from tests.claude_api import ClaudeAPI, Reply

GOAL = Goal(
    objective="Which coatings extend cycle life?",
    done_when=["Each coating has its cycle life recorded."],
    constraints=["Use the lab's own pages only."],
)
FACTS = {"alumina": "Alumina lasted 900 cycles.", "zirconia": "Zirconia lasted 700 cycles."}
ROLES = {"Proposal": "planner", "Rulings": "judge", "Prose": "writer", "Notes": "notes"}
ROLES |= {"WorkingQuestions": "scope", "OutlineDraft": "outline", "OutlineReview": "review"}


@tool
def lookup(coating: str) -> Source:
    """Read the lab's page on a coating."""
    text = FACTS.get(coating, f"Coating {coating} was not tested.")
    return Source(uri=f"lab/{coating}", text=f"{text}\n\n" + "The cell was then rested. " * 100)


def reader(brief):
    """A function executor that needs no model."""
    page = lookup(coating_in(brief.subgoal.task))
    fact = page.text.splitlines()[0]
    return Artifact(findings=[Finding(claim=fact, evidence=[Quote(text=fact, uri=page.uri)])])


def accept(case):
    return Verdict(ok=True)


def subgoals(*coatings):
    return [Subgoal(id=name, task=f"Look up the coating {name}.") for name in coatings or FACTS]


def coating_in(text):
    return re.search(r"Look up the coating (\w+)", text)[1]


def action(said):
    """An executor's next tool call, given the messages to it so far."""
    if shown := re.search(r"\[(\d+)\] ([^.]+\.)", "\n".join(said[1:])):
        return "finish", {"findings": [{"claim": shown[2], "passages": [int(shown[1])]}]}
    return "lookup", {"coating": coating_in(said[0])}


def answer(role, said):
    """The JSON that a role other than the executor replies with."""
    if role == "planner":
        new = [] if "alumina" in said[0].lower() else subgoals()
        return {"add": [{"id": each.id, "task": each.task, "serves": [1]} for each in new]}
    if role == "judge":
        cases = re.findall(r"(?m)^Case (\d+):", said[0])
        return {"verdicts": [{"case": int(case), "ruling": "accept"} for case in cases]}
    if role == "writer":
        return {"sentences": [{"text": "Coated cells lasted hundreds of cycles.", "findings": [1]}]}
    if role in ("scope", "outline", "review"):
        return {"scope": {"questions": []}, "outline": {"sections": []}, "review": {}}[role]
    return {"facts": [], "narrative": "I read some pages."}


def role_of(request):
    return ROLES.get((request.schema or {}).get("title"), "executor")


def diligent(request):
    """Claude, doing the job."""
    if (role := role_of(request)) == "executor":
        return Reply("I will check.", [action(request.said)])
    return Reply(answer(role, request.said))


def first(role, *answers):
    """Like `diligent`, except that a role's first requests get these answers."""
    left = list(answers)
    return lambda request: left.pop(0) if left and role_of(request) == role else diligent(request)


@contextmanager
def claude(respond=diligent, *, refusals=False, **settings):
    """The stand-in, as the only Claude there is. It must refuse nothing, unless `refusals`."""
    others = {k: v for k, v in os.environ.items() if not k.startswith(("ANTHROPIC", "LANGSMITH"))}
    with (
        ClaudeAPI(respond, **settings) as api,
        patch.dict(os.environ, others | api.environment, clear=True),
    ):
        yield api
    assert refusals or api.refused == []


def sent(api, role):
    return [request for request in api.requests if role_of(request) == role]


def claims(run):
    return sorted(finding.claim for finding in run.findings)


def attempts(run):
    """The attempt numbers that any of the run's events belong to."""
    return {event.attempt for event in run.events()} - {None}


def billed(api):
    """What the stand-in's replies cost at list prices, worked out apart from oncourse."""
    total = 0.0
    for request in api.requests:
        if usage := request.usage:
            weighted = usage["input_tokens"] + 5 * usage["output_tokens"]
            weighted += 0.05 * usage["cache_read_input_tokens"]
            weighted += 1.25 * usage["cache_creation_input_tokens"]
            total += weighted * {"claude-opus-5-6": 4, "claude-sonnet-5-6": 2}[request.model] / 1e6
    return total
