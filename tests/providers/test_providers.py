"""A whole goal, and its troubles, through each provider's real SDK."""

import os
import socket
from dataclasses import replace
from datetime import timedelta

import pytest

from oncourse import Agent
from oncourse.testing import ManualClock
from tests.calls.research import (
    FACTS,
    GOAL,
    attempts,
    claims,
    diligent,
    first,
    lookup,
    role_of,
    sent,
)
from tests.claude_api import CONSOLE_LIMIT, Failure, Reply, rate_limit
from tests.providers.routes import ROUTES, except_for, executing
from tests.providers.stand_in import serving

pytestmark = pytest.mark.slow

UNAVAILABLE = Failure(503, "api_error", "The service is unavailable.")
INVALID = Failure(400, "invalid_request_error", "This input is not allowed in your region.")
ACCOUNT_TROUBLE = {
    "anthropic": CONSOLE_LIMIT,
    "bedrock": Failure(403, "", "You don't have access to the model with the specified model ID."),
    "chat completions": Failure(429, "", "Check your plan.", code="insufficient_quota"),
    "responses": Failure(400, "", "Billing hard limit.", code="billing_hard_limit_reached"),
    "gemini": Failure(429, "", "Your prepayment credits are depleted."),
    "ollama": Failure(500, "", "model requires more system memory (9 GiB) than is available"),
}
KEYS = {
    "anthropic": "ANTHROPIC_API_KEY",
    "bedrock": "AWS_ACCESS_KEY_ID",
    "responses": "OPENAI_API_KEY",
    "gemini": "GOOGLE_API_KEY",
}


def route(name, respond=diligent, **options):
    kind, model = ROUTES[name]
    return serving(kind(respond), **options), model


@pytest.mark.parametrize("name", ROUTES)
def test_a_goal_is_finished_through_an_outage_a_rate_limit_and_an_empty_account(home, name):
    troubles = [UNAVAILABLE] * 3, [rate_limit(3_600)], [ACCOUNT_TROUBLE[name]]
    left = dict(zip(("planner", "executor", "writer"), troubles, strict=True))
    if name == "ollama":  # Its SDK drops the headers of an error.
        left["executor"] = []

    def respond(request):
        return waiting.pop() if (waiting := left.get(role_of(request))) else diligent(request)

    server, model = route(name, respond)
    clock = ManualClock()
    with server as api:
        agent = Agent(model, tools=[lookup], home=home, clock=clock, concurrency=1, budget="$20")
        run = agent.run(GOAL)
        # No SDK tries again behind the run.
        assert len(sent(api, "planner")) == 3
        for seconds in (30,) if name == "ollama" else (30, 3_600):
            (pause,) = run.pauses
            assert (pause.kind, pause.until) == ("cooldown", clock.now() + timedelta(0, seconds))
            clock.advance(seconds=seconds)
            run = agent.resume(run.id)
        (pause,) = run.pauses
        assert pause.kind == "user" and ACCOUNT_TROUBLE[name].message in pause.message
        run = agent.resume(run.id)
    assert (run.status, claims(run), attempts(run)) == ("completed", sorted(FACTS.values()), {1})
    assert "Coated cells lasted hundreds of cycles" in run.report
    assert all(request.tools for request in sent(api, "executor"))
    assert (run.usage.lost_calls, run.usage.unpriced_calls) == (0, 0)
    assert (run.usage.dollars > 0) == (name != "ollama")
    assert (run.usage.cached_tokens > 0) == (name not in ("gemini", "ollama"))


@pytest.mark.parametrize("name", KEYS)
def test_a_bad_key_costs_nothing_and_a_resume_takes_the_mended_one(home, name):
    server, model = route(name, refusals=True)
    with server as api:
        good, os.environ[KEYS[name]] = os.environ[KEYS[name]], "revoked-0123456789"
        agent = executing(model, home, "alumina")
        run = agent.run(GOAL)
        assert "refused the API key" in run.pauses[0].message
        assert (len(api.refused), run.usage.tokens) == (1, 0)
        os.environ[KEYS[name]] = good
        run = agent.resume(run.id)
    assert (run.status, attempts(run)) == ("completed", {1})


@pytest.mark.parametrize("name", ["bedrock", "responses", "gemini", "ollama"])
def test_a_provider_that_cannot_be_reached_is_a_cooldown_that_costs_nothing(home, name):
    server, model = route(name)
    with server as api, socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        for variable, value in api.environment.items():
            url = f"http://127.0.0.1:{deaf.getsockname()[1]}"
            os.environ[variable] = value.replace(api.url, url)
        run = executing(model, home, "alumina", clock=ManualClock()).run(GOAL)
    assert ([pause.kind for pause in run.pauses], run.usage.lost_calls) == (["cooldown"], 0)


@pytest.mark.parametrize("name", ROUTES)
def test_a_request_that_is_rejected_fails_its_subgoal_once_and_the_rest_go_on(home, name):
    server, model = route(name, except_for("zirconia", INVALID))
    with server as api:
        run = executing(model, home).run(GOAL)
    assert (claims(run), attempts(run), run.pauses) == ([FACTS["alumina"]], {1}, [])
    assert sum("zirconia" in request.said[0] for request in api.requests) == 1
    (merged,) = run.events(kind="merged", subgoal="zirconia")
    assert merged.result.failure == "declined" and INVALID.message in merged.result.why


@pytest.mark.parametrize("name", ["anthropic", "bedrock", "gemini"])
def test_an_unknown_error_that_every_request_meets_pauses_the_run(home, name):
    server, model = route(name, lambda request: INVALID)
    with server as api:
        agent = executing(model, home, *"abcdef", concurrency=2)
        run = agent.run(GOAL)
        (pause,) = run.pauses
        assert pause.kind == "user" and INVALID.message in pause.message
        assert len(api.requests) <= 4 and run.usage.tokens == 0
        api.respond = diligent
        run = agent.resume(run.id)
    assert (run.status, len(run.findings), attempts(run)) == ("completed", 6, {1})


def test_a_case_that_the_judges_provider_rejects_does_not_take_the_others_with_it(home):
    def respond(request):
        rejected = role_of(request) == "judge" and FACTS["zirconia"] in request.said[0]
        return INVALID if rejected else diligent(request)

    server, model = route("anthropic", respond)
    with server:
        agent = executing(model, home, judge=model, max_attempts=1)
        run = agent.run(GOAL)
    assert (claims(run), run.pauses) == ([FACTS["alumina"]], [])
    assert agent.replay(run.id).identical


@pytest.mark.parametrize("name", ["anthropic", "chat completions", "responses", "gemini"])
def test_a_refusal_is_not_asked_for_again_and_its_reason_is_given(home, name):
    refusal = Reply(stop="refusal", why="It concerns a pathogen.")
    server, model = route(name, except_for("zirconia", refusal))
    with server as api:
        run = executing(model, home).run(GOAL)
    assert (claims(run), len(api.requests)) == ([FACTS["alumina"]], 2 + 1)
    (merged,) = run.events(kind="merged", subgoal="zirconia")
    assert refusal.why in merged.result.why
    assert name != "anthropic" or "bio: " in merged.result.why


def test_a_refused_plan_pauses_the_run_with_the_reason(home):
    server, model = route("anthropic", first("planner", Reply(stop="refusal", why="Not this.")))
    with server as api:
        (pause,) = Agent(model, tools=[lookup], home=home).run(GOAL).pauses
    assert "bio: Not this." in pause.message and len(api.requests) == 1


@pytest.mark.parametrize("name", ["bedrock", "responses", "gemini"])
def test_a_filtered_reply_is_asked_for_in_other_words(home, name):
    server, model = route(name, first("executor", Reply("It", stop="content_filter")))
    with server as api:
        run = executing(model, home, "alumina").run(GOAL)
    assert (run.status, attempts(run)) == ("completed", {1})
    assert "content filter" in api.requests[1].said[-1]


@pytest.mark.parametrize("name", ["anthropic", "bedrock", "responses", "gemini", "ollama"])
def test_a_reply_that_thinks_past_its_limit_is_given_more_room(home, name):
    thought = 10_000 if name == "ollama" else 40_000
    server, model = route(name, lambda request: replace(diligent(request), needs=thought))
    with server as api:
        run = executing(model, home, "alumina").run(GOAL)
    assert (run.status, attempts(run), len(api.requests)) == ("completed", {1}, 1 + 2)


def test_a_reply_is_given_no_more_room_than_the_budget_can_reserve(home):
    server, model = route("anthropic", first("executor", Reply("It", stop="max_tokens")))
    with server as api:
        run = executing(model, home, "alumina", budget="$0.5").run(GOAL)
    assert run.status == "completed"
    assert {request.body["max_tokens"] for request in api.requests} == {16_000}


def test_half_a_reply_from_ollama_is_never_used(home):
    half = Reply(calls=[("lookup", {"coating": "lead"})], fault="cut")
    server, model = route("ollama", first("executor", half))
    with server:
        run = executing(model, home, "alumina", clock=ManualClock()).run(GOAL)
    assert claims(run) == [FACTS["alumina"]]
