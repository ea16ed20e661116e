"""A research job of any number of items, with Claude in every role, and a way to see it through."""

import os
from contextlib import contextmanager
from datetime import UTC, datetime
from unittest.mock import patch

from oncourse import Agent
from oncourse.testing import ManualClock
from tests.calls.research import coating_in, diligent, lookup, role_of
from tests.claude_api import Reply
from tests.claude_batches import BatchAPI


def coatings(items):
    return [f"c{number}" for number in range(items)]


def planning(items, sections=0, turns=2):
    """Claude, which plans a subgoal for each of this many items, and does each in `turns`."""
    subgoal = {"id": "life", "task": "Look up the coating {item}.", "serves": [1]}

    def respond(request):
        role = role_of(request)
        if role == "planner":
            is_first = "Look up the coating" not in request.said[0]
            return Reply({"add": [subgoal | {"each_item": coatings(items)}] if is_first else []})
        if role == "outline" and sections:
            parts = [[*range(n + 1, items + 1, sections)] for n in range(sections)]
            listed = [{"heading": f"Group {p[0]}", "findings": p} for p in parts]
            return Reply({"sections": listed})
        if role == "executor" and 1 < (turn := len(request.said)) < turns:
            return Reply("", [("lookup", {"coating": f"{coating_in(request.said[0])}x{turn}"})])
        return diligent(request)

    return respond


@contextmanager
def batches(respond=diligent, *, refusals=False, clock=None, **settings):
    """The stand-in, as the only Claude there is. Its `clock` is the agents' too."""
    clock = clock or ManualClock(datetime.now(UTC))
    others = {k: v for k, v in os.environ.items() if not k.startswith(("ANTHROPIC", "LANGSMITH"))}
    with (
        BatchAPI(respond, clock=clock, **settings) as api,
        patch.dict(os.environ, others | api.environment, clear=True),
    ):
        api.clock = clock
        yield api
    assert refusals or api.refused == []


def researcher(home, clock, **settings):
    return Agent(home=home, clock=clock, **{"tools": [lookup], "batch": True} | settings)


def next_round(api, agent, run):
    """Let the batches end, and resume."""
    api.finish()
    api.clock.advance(minutes=api.minutes)
    return agent.resume(run.id)


def see_through(api, agent, run):
    """Go on until the run ends, or needs a person."""
    while run.status == "paused" and all(pause.until for pause in run.pauses):
        run = next_round(api, agent, run)
    return run
