"""A provider's trouble is retried briefly, then waited out, and never costs an attempt."""

import os
import socket
import sqlite3
import urllib.request
import zlib
from contextlib import closing
from dataclasses import replace
from datetime import timedelta
from email.utils import format_datetime

import anthropic
import pytest
from langchain_anthropic import ChatAnthropic

from oncourse import Agent, Source, tool
from oncourse.system import secrets
from oncourse.testing import ManualClock
from tests.calls.research import (
    FACTS,
    GOAL,
    accept,
    attempts,
    claims,
    claude,
    diligent,
    first,
    lookup,
    reader,
    role_of,
    sent,
    subgoals,
)
from tests.claude_api import (
    BAD_KEY,
    KEY,
    NO_CREDIT,
    OVERLOADED,
    Failure,
    Loopback,
    Reply,
    rate_limit,
    spend_limit,
)

pytestmark = pytest.mark.slow

HALF = Reply("Let me", [("lookup", {"coating": "lead"})])
TROUBLES = {
    "429": rate_limit(2),
    "500": Failure(500, "api_error", "Internal server error"),
    "529": OVERLOADED,
    "overload in mid-stream": replace(HALF, fault=OVERLOADED),
    "timeout in mid-stream": replace(HALF, fault=Failure(504, "timeout_error", "Timed out")),
    "cut stream": replace(HALF, fault="cut"),
    "dropped connection": replace(HALF, fault="drop"),
}


@pytest.fixture
def clock():
    return ManualClock()


@pytest.fixture
def agent(tmp_path, clock):
    """Each call makes a new agent on the same home, as a restart does."""

    def make(**settings):
        return Agent(**{"tools": [lookup], "concurrency": 1} | settings, home=tmp_path, clock=clock)

    return make


def assert_done_at_first_attempt(run):
    assert (run.status, claims(run), attempts(run)) == ("completed", sorted(FACTS.values()), {1})


@pytest.mark.parametrize("trouble", TROUBLES.values(), ids=TROUBLES)
def test_brief_trouble_is_retried_and_half_a_reply_is_never_used(agent, trouble):
    with claude(first("executor", trouble, trouble)) as api:
        run = agent(planner=subgoals(), judge=accept).run(GOAL)
    assert_done_at_first_attempt(run)
    assert len(sent(api, "executor")) == 4 + 2
    # A reply that had begun may have been billed. One that was turned away was not.
    assert run.usage.lost_calls == (2 if isinstance(trouble, Reply) else 0)


def test_a_lasting_outage_becomes_ever_longer_cooldowns(agent, clock):
    waits = []
    with claude(lambda request: OVERLOADED) as api:
        run = agent(planner=subgoals(), judge=accept).run(GOAL, run_id="a")
        for _ in range(7):
            (pause,) = run.pauses
            assert (run.status, pause.kind, len(api.requests)) == ("paused", "cooldown", 3)
            waits.append(round((pause.until - clock.now()).total_seconds()))
            api.requests.clear()
            api.respond = api.respond if len(waits) < 7 else diligent
            clock.advance(seconds=waits[-1] + 1)
            run = agent(planner=subgoals(), judge=accept).resume("a")
    assert waits == [30, 60, 120, 240, 480, 900, 900]
    assert_done_at_first_attempt(run)


@pytest.mark.parametrize("role", ["planner", "executor", "judge", "writer"])
def test_an_hour_of_retry_after_is_kept_across_restarts(agent, clock, role):
    with claude(first(role, rate_limit(3_600))) as api:
        start = clock.now()
        run = agent().run(GOAL, run_id="a")
        (pause,) = run.pauses
        assert (pause.kind, pause.until) == ("cooldown", start + timedelta(hours=1))
        (limited,) = (n for n, r in enumerate(api.requests) if isinstance(r.answer, Failure))
        for seconds in (0, 3_599):
            clock.advance(seconds=seconds)
            assert agent().resume("a").pauses == [pause]
        assert api.requests[limited].model not in {r.model for r in api.requests[limited + 1 :]}
        clock.advance(seconds=1)
        assert_done_at_first_attempt(agent().resume("a"))


def test_resuming_with_another_model_need_not_wait_for_the_cooldown(agent):
    with claude(lambda r: rate_limit(3_600) if "opus" in r.model else diligent(r)) as api:
        (pause,) = agent().run(GOAL, run_id="a").pauses
        assert agent(planner="claude-sonnet-5-6").resume("a").pauses == [pause]
        assert_done_at_first_attempt(agent(model="claude-sonnet-5-6").resume("a"))
    assert sum("opus" in request.model for request in api.requests) == 1


def test_retry_after_may_be_a_date(agent, clock):
    when = clock.now().replace(microsecond=0) + timedelta(hours=2)
    with claude(lambda request: rate_limit(format_datetime(when, usegmt=True))):
        assert [pause.until for pause in agent().run(GOAL).pauses] == [when]


def test_parallel_executors_share_one_cooldown(agent, clock):
    settings = {"planner": subgoals(*"abcdef"), "judge": accept, "concurrency": 6}
    with claude(lambda request: rate_limit(3_600)) as api:
        assert len(agent(**settings).run(GOAL, run_id="a").pauses) == 1
        api.respond = diligent
        clock.advance(seconds=3_600)
        run = agent(**settings).resume("a")
    assert (run.status, len(run.findings), attempts(run)) == ("completed", 6, {1})


def test_an_unreachable_provider_costs_nothing(agent):
    with claude(), socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        os.environ["ANTHROPIC_BASE_URL"] = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        run = agent().run(GOAL)
    assert [pause.kind for pause in run.pauses] == ["cooldown"]
    assert (run.usage.dollars, run.usage.lost_calls) == (0, 0)


def ask_claude():
    anthropic.Anthropic(max_retries=0).messages.create(
        model="claude-haiku-5-5", max_tokens=50, messages=[{"role": "user", "content": "Hello"}]
    )


@pytest.mark.parametrize("caller", ["executor", "tool", "tool with urllib"])
def test_a_rate_limit_in_your_own_code_is_a_cooldown_too(agent, clock, caller):
    class Site(Loopback):
        def handle_post(self, *_):
            yield (200, {}) if clock.now() >= opens else (429, {"Retry-After": 3_600})

    @tool
    def consult() -> str:
        if caller == "tool":
            ask_claude()
        else:
            urllib.request.build_opener().open(site.url, b"{}").close()
        return "Consulted."

    def executor(brief):
        ask_claude() if caller == "executor" else consult()
        return reader(brief)

    opens = clock.now() + timedelta(hours=1)
    settings = {"planner": subgoals(), "judge": accept, "executors": {"default": executor}}
    limited = rate_limit(3_600)
    with claude(lambda r: Reply("Hi") if clock.now() >= opens else limited) as api, Site() as site:
        run = agent(**settings).run(GOAL, run_id="a")
        # A model's limit holds the run, and a site's holds each subgoal that meets it.
        waits = [("cooldown", opens)] * (2 if caller == "tool with urllib" else 1)
        assert [(pause.kind, pause.until) for pause in run.pauses] == waits
        assert agent(**settings).resume("a").status == "paused"
        assert len(api.requests) <= 1
        clock.advance(seconds=3_600)
        assert_done_at_first_attempt(agent(**settings).resume("a"))


def test_a_dead_link_in_your_own_code_fails_its_attempt_and_does_not_hold_the_run(agent):
    def executor(brief):
        raise ConnectionError("The lab's site is gone.")

    run = agent(planner=subgoals("alumina"), judge=accept, executors={"default": executor}).run(
        GOAL
    )
    assert (run.status, attempts(run)) == ("incomplete", {1, 2, 3})


@pytest.mark.parametrize(
    ("failure", "message"),
    [
        (BAD_KEY, "refused the API key"),
        (Failure(403, "permission_error", "Not for this workspace."), "denied access"),
        (NO_CREDIT, "out of credit"),
        (spend_limit(), "spend limit"),
        (spend_limit("contract_spend_limit_reached"), "spend limit"),
        (Failure(400, "invalid_request_error", "Your credit balance is too low."), "out of credit"),
        (Failure(404, "not_found_error", "model: claude-sonnet-5-6"), "no such model"),
    ],
)
def test_trouble_that_time_will_not_cure_asks_a_person_at_once(agent, failure, message):
    with claude(first("executor", failure)) as api:
        run = agent().run(GOAL, run_id="a")
        (pause,) = run.pauses
        assert (pause.kind, pause.until, len(sent(api, "executor"))) == ("user", None, 1)
        assert message in pause.message and "claude-sonnet-5-6" in pause.message
        assert_done_at_first_attempt(agent().resume("a"))


def test_the_same_agent_picks_up_a_corrected_key(agent):
    with claude(refusals=True) as api:
        os.environ["ANTHROPIC_API_KEY"] = "sk-ant-revoked-0123456789"
        same = agent()
        assert "refused the API key" in same.run(GOAL, run_id="a").pauses[0].message
        os.environ["ANTHROPIC_API_KEY"] = KEY
        assert_done_at_first_attempt(same.resume("a"))
    assert api.refused == ["invalid x-api-key"]


def everything_in(home):
    """The bytes of each file of a home, and of each compressed text."""
    with closing(sqlite3.connect(home / "ledger.db")) as ledger:
        texts = [zlib.decompress(body) for (body,) in ledger.execute("SELECT body FROM texts")]
    return b"\n".join(texts + [path.read_bytes() for path in home.rglob("*") if path.is_file()])


@pytest.mark.parametrize("given", ["environment", "argument"])
def test_no_key_is_in_any_file_of_the_home(agent, tmp_path, clock, given):
    key = f"sk-ant-{given}-" + "7c1e9b" * 12
    # So many times that it lies across any point at which a long message is cut.
    echo = f"Echo {key} " * 40

    @tool
    def settings() -> Source:
        """Read the settings."""
        return Source(uri=f"https://lab.test/?key={key}", text=f"Settings: {echo}")

    @tool
    def crash() -> str:
        """Fail."""
        raise RuntimeError(echo)

    script = first(
        "executor",
        Failure(400, "invalid_request_error", echo),
        Failure(401, "authentication_error", echo),
        Failure(429, "rate_limit_error", echo, {"retry-after": 60}),
        Reply(calls=[("settings", {}), ("crash", {})]),
        Reply(
            calls=[("finish", {"findings": [{"claim": "There are settings.", "passages": [1]}]})]
        ),
    )
    with claude(script, key=key) as api:
        own = {"tools": [lookup, settings, crash]}
        if given == "argument":
            own["model"] = ChatAnthropic(model="claude-sonnet-5-6", api_key=key)
            del os.environ["ANTHROPIC_API_KEY"]
        agent(**own).run(GOAL, run_id="a")
        agent(**own).resume("a")
        clock.advance(seconds=60)
        run = agent(**own).resume("a")
    assert run.status == "completed" and "There are settings." in claims(run)
    stored = everything_in(tmp_path)
    assert b"Settings: Echo [key removed]" in stored
    assert key[:16].encode() not in stored
    assert not any(key[:16] in str(request.body) for request in api.requests)
    assert {role_of(request) for request in api.requests} >= {"planner", "judge", "writer"}


def test_a_key_is_removed_wherever_it_was_cut_and_other_text_is_left_alone(monkeypatch):
    key, name = "sk-ant-api03-Qx7" + "d41f8cZ" * 9, "experiment-results-2031"
    monkeypatch.setattr(secrets, "_known", frozenset())
    secrets.guard(key, f"{key}-admin", name, "anything")
    cuts = [f"Bad key {key[:end]}…" for end in range(16, len(key) + 1)] + [f"Bad key {key}-admin…"]
    assert set(map(secrets.scrub, cuts)) == {"Bad key [key removed]…"}
    others = "Keys start with sk-ant-api03-. See experiment-results-old for anything else."
    assert secrets.scrub(others) == others
