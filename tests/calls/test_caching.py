"""What a role sends again is at the start of its prompt, marked for the cache and stored once."""

import re
from itertools import pairwise

import pytest

from oncourse import Agent, Artifact, Subgoal
from oncourse.testing import ManualClock, ScriptedModel
from tests.agent.test_trajectories import exported
from tests.calls.research import claude, diligent, role_of, sent
from tests.claude_api import Reply
from tests.providers.routes import ROUTES
from tests.providers.stand_in import serving
from tests.world import GOAL, agent, fact, found, reader, subgoals

pytestmark = pytest.mark.slow

OPUS = "claude-opus-5-6"


def one_at_a_time(names):
    """A model that plans one subgoal in each round."""
    left = list(names)

    def respond(request):
        if role_of(request) != "planner":
            return diligent(request)
        name = left and left.pop(0)
        return Reply({"add": [{"id": name, "task": name, "serves": [1]}] if name else []})

    return respond


def planned_slowly(home, model, **each_round):
    clock = ManualClock()

    def slow(brief):
        clock.advance(**each_round)
        return reader(brief)

    return agent(home, model, slow, clock=clock, timeout="1d").run(GOAL)


def cached(request):
    usage = request.usage
    return usage["cache_read_input_tokens"] + usage["cache_creation_input_tokens"]


def lifetime(request):
    """How long the request asks for the start of its message to be cached."""
    blocks = request.messages[0]["content"]
    marks = [] if isinstance(blocks, str) else [b for b in blocks if "cache_control" in b]
    return marks[0]["cache_control"].get("ttl", "5m") if marks else None


@pytest.mark.parametrize(
    ("minutes", "lifetimes"),
    [(1, ["5m"] * 5), (10, ["5m", "5m", "5m", "1h", "1h"]), (90, [None] * 5)],
)
def test_the_planners_findings_are_cached_for_as_long_as_a_round_takes(home, minutes, lifetimes):
    with claude(one_at_a_time("abcde")) as api:
        planned_slowly(home, OPUS, minutes=minutes)
    plans = sent(api, "planner")

    assert [lifetime(request) for request in plans] == [None, *lifetimes]
    for before, request in pairwise(plans):
        assert request.usage["cache_read_input_tokens"] == cached(before)
        assert (cached(request) > cached(before)) == bool(lifetimes[0])


def test_bedrock_gets_a_cache_point_after_the_findings(home):
    kind, model = ROUTES["bedrock"]
    with serving(kind(one_at_a_time("ab"))) as api:
        planned_slowly(home, model, minutes=1)

    first, second, point, rest = sent(api, "planner")[-1].body["messages"][0]["content"]
    assert first["text"].endswith(fact("a")) and second["text"].endswith(fact("b"))
    assert "cachePoint" in point and "## Criteria" in rest["text"]


def test_the_writer_and_the_judge_read_earlier_sections_from_the_cache(home):
    def respond(request):
        if role_of(request) == "outline":
            return Reply(
                {"sections": [{"heading": "I" * n, "findings": [n]} for n in (1, 2, 3, 4)]}
            )
        if role_of(request) == "writer":
            claim = re.search(r"(?m)^\[1\] (.*)", request.said[0])[1]
            return Reply({"markdown": f"{claim} [1]"})
        return diligent(request)

    with claude(respond) as api:
        roles = {"planner": subgoals(*"abcd"), "executors": {"default": reader}}
        run = Agent(OPUS, home=home, **roles).run(GOAL)
    checks = [each for each in sent(api, "judge") if "Heading." in each.said[0]]

    assert all(fact(name) in run.report for name in "abcd")
    for requests in (sent(api, "writer")[:4], checks[:4]):
        assert all(fact(name) in requests[3].said[0] for name in "abcd")
        for before, request in pairwise(requests):
            assert 0 < cached(before) == request.usage["cache_read_input_tokens"] < cached(request)


@pytest.fixture(scope="module")
def long_run(tmp_path_factory):
    """Its findings outgrow the planner's room several times. Returns its agent and its views."""

    def executor(brief):
        return Artifact(findings=[found(f"{brief.subgoal.id}-{n}-{'x' * 150}") for n in range(4)])

    rounds = [[Subgoal(id=f"s{n}", task=f"Task {n}")] for n in range(36)]
    model = ScriptedModel(planner=[*rounds, []], context=12_000)
    made = agent(tmp_path_factory.mktemp("home"), model, executor, writer=lambda view: "")
    run = made.run(GOAL, "r")
    return made, run, [request.messages[1].text for request in model.requests]


def test_the_findings_only_grow_between_rare_digests(long_run):
    made, _, views = long_run
    shown = [view.partition("\n\n## Criteria")[0] for view in views[1:]]
    anew = [n for n in range(1, len(shown)) if not shown[n].startswith(shown[n - 1])]

    assert 2 <= len(anew) <= 5
    for rounds, text in enumerate(shown, 1):
        digest, _, later = text.partition("### Every later finding")
        counted = re.search(r"The first (\d+) are too many", digest)
        listed = re.findall(r"(?m)^- s\d+#", later if counted else digest)
        assert (int(counted[1]) if counted else 0) + len(listed) == 4 * rounds
    assert made.replay("r").difference is None


def test_a_prompt_is_stored_in_parts_and_read_whole(long_run):
    _, run, views = long_run
    *_, before, last = run.events(kind="model_call")
    calls = [each for each in exported(run.folder.parents[1]) if "messages" in each]

    assert len(last.input) > 4 and last.input[:-2] == before.input[:-1]
    assert [[m["content"] for m in call["messages"][1:]] for call in calls] == [[v] for v in views]
