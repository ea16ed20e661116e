"""Claude in every role, through the real SDK, against the strict stand-in."""

import os

import anthropic
import pytest
from langchain_anthropic import ChatAnthropic

from oncourse import Agent, InputError, ModelExecutor, Source, tool
from oncourse.testing import ManualClock
from tests.calls.research import (
    FACTS,
    GOAL,
    accept,
    action,
    attempts,
    billed,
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
from tests.claude_api import KEY, Reply, rate_limit

pytestmark = pytest.mark.slow

SONNET = "claude-sonnet-5-6"
UNFINISHED = ["max_tokens", "schema_enforcement_failed", "model_context_window_exceeded"]


def one_executor(home, **settings):
    """An agent whose only model role is the executor of one subgoal."""
    settings = {"tools": [lookup], "planner": subgoals("alumina"), "judge": accept} | settings
    return Agent(home=home, **settings)


def test_a_goal_becomes_a_cited_report_with_the_right_model_in_each_role(tmp_path):
    with claude() as api:
        run = Agent(tools=[lookup], home=tmp_path).run(GOAL)
    assert (run.status, claims(run)) == ("completed", sorted(FACTS.values()))
    assert "Coated cells lasted hundreds of cycles" in run.report
    assert (
        "lab/alumina" in run.report and "lab/zirconia" in (run.folder / "evidence.md").read_text()
    )
    assert {(role_of(request), request.model) for request in api.requests} == {
        ("planner", "claude-opus-5-6"),
        ("executor", SONNET),
        ("judge", "claude-opus-5-6"),
        ("writer", "claude-opus-5-6"),
    }
    for request in api.requests:
        assert GOAL.objective in request.system and GOAL.constraints[0] in request.system
        assert request.body["stream"] and request.body["max_tokens"] == 16_000
    assert run.usage.calls == len(api.requests)
    assert run.usage.dollars == pytest.approx(billed(api))


def test_each_role_can_have_its_own_model(tmp_path):
    with claude() as api:
        executors = {"default": ModelExecutor(model="claude-haiku-5-5")}
        run = Agent(judge=SONNET, executors=executors, tools=[lookup], home=tmp_path).run(GOAL)
    assert run.status == "completed"
    used = {role: {r.model for r in sent(api, role)} for role in ("planner", "executor", "judge")}
    assert used == {
        "planner": {"claude-opus-5-6"},
        "executor": {"claude-haiku-5-5"},
        "judge": {SONNET},
    }


def test_later_turns_and_later_attempts_read_the_cache_and_pay_its_price(tmp_path):
    with claude() as api:
        run = one_executor(tmp_path, planner=subgoals(), concurrency=1).run(GOAL)
    opening, second, other_opening, _ = (request.usage for request in sent(api, "executor"))
    assert (opening["cache_read_input_tokens"], opening["input_tokens"]) == (0, 0)
    assert second["cache_read_input_tokens"] == opening["cache_creation_input_tokens"] > 0
    assert 0 < other_opening["cache_read_input_tokens"] < second["cache_read_input_tokens"]
    assert run.usage.cached_tokens == sum(r.usage["cache_read_input_tokens"] for r in api.requests)
    assert run.usage.dollars == pytest.approx(billed(api))


@pytest.mark.parametrize("stop", [*UNFINISHED, "pause_turn"])
def test_an_unfinished_reply_runs_no_tool(tmp_path, stop):
    wiped = []

    @tool
    def wipe(path: str) -> str:
        """Delete a folder."""
        wiped.append(path)
        return "Wiped."

    unfinished = Reply("First I", [("wipe", {"path": "a"}), ("wipe", '{"path": "/ho')], stop)
    with claude(first("executor", unfinished)):
        run = one_executor(tmp_path, tools=[lookup, wipe]).run(GOAL)
    assert (wiped, run.status, claims(run)) == ([], "completed", [FACTS["alumina"]])
    # A context that is full at the first turn has nothing to give up, so that attempt fails.
    assert attempts(run) == ({1, 2} if stop == "model_context_window_exceeded" else {1})


@pytest.mark.parametrize(
    "reply",
    [
        Reply("I think it lasted long.", stop="end_turn"),
        Reply("", stop="end_turn", thinking=""),
        Reply("Up to here", stop="stop_sequence"),
        Reply("Still searching", stop="pause_turn"),
        Reply(calls=[("lookup", "{coating: alumina}")]),
        Reply(calls=[("lookup", {"metal": 3}), ("no_such_tool", {}), ("finish", {})]),
        Reply(" \n", [("lookup", "")], thinking=""),
    ],
    ids=["no tool", "empty", "sequence", "paused", "not JSON", "wrong calls", "no arguments"],
)
def test_an_executor_goes_on_after_a_reply_that_gets_nowhere(tmp_path, reply):
    with claude(first("executor", reply)) as api:
        run = one_executor(tmp_path).run(GOAL)
    assert (run.status, claims(run), attempts(run)) == ("completed", [FACTS["alumina"]], {1})
    assert len(sent(api, "executor")) == 3


def test_a_refusal_runs_no_tool_and_ends_its_subgoal(tmp_path):
    refusal = Reply("First I", [("lookup", {"coating": "alumina"})], "refusal")
    with claude(lambda request: refusal) as api:
        run = one_executor(tmp_path, max_attempts=2).run(GOAL)
    assert (run.status, len(api.requests), run.events(kind="tool_call")) == ("incomplete", 1, [])


@pytest.mark.parametrize("stop", [*UNFINISHED, "pause_turn"])
def test_an_unfinished_plan_is_not_used_even_if_it_parses(tmp_path, stop):
    plan = {"add": [{"id": "lead", "task": "Look up the coating lead.", "serves": [1]}]}
    with claude(first("planner", Reply(plan, stop=stop))):
        run = Agent(executors={"default": reader}, home=tmp_path).run(GOAL)
    assert (run.status, [each.id for each in run.subgoals]) == ("completed", list(FACTS))


@pytest.mark.parametrize("role", ["planner", "judge"])
def test_malformed_output_is_asked_for_three_times_and_the_run_then_resumes(tmp_path, role):
    broken = [Reply("Sure! Here it is:"), Reply('{"add": [{"id'), Reply({"verdicts": 7})]
    agent = Agent(executors={"default": reader}, home=tmp_path, concurrency=1)
    with claude(lambda r: broken[len(r.said[0]) % 3] if role_of(r) == role else diligent(r)) as api:
        run = agent.run(GOAL, run_id="a")
        assert (run.status, run.findings) == ("paused", [])
        assert {pause.kind for pause in run.pauses} == {"user"}
        assert len(sent(api, role)) == 3 * len(run.pauses)
        assert "no usable reply in 3 tries" in run.pauses[0].message
        assert "Your reply was not used" in sent(api, role)[1].said[0]
        api.respond = diligent
        run = agent.resume("a")
    assert (run.status, claims(run), attempts(run)) == ("completed", sorted(FACTS.values()), {1})


@pytest.mark.parametrize("stated", [True, False], ids=["context stated", "context overstated"])
def test_a_full_context_rolls_over_into_a_conversation_that_the_api_accepts(tmp_path, stated):
    pages = []

    @tool
    def log(number: int) -> Source:
        """Read a page of the lab's log."""
        pages.append(number)
        return Source(uri=f"log/{number}", text=f"Nothing happened on day {number}.\n\n" * 150)

    def respond(request):
        if role_of(request) != "executor":
            return diligent(request)
        if len(pages) < 20:
            return Reply("Reading on.", [("log", {"number": len(pages)})])
        found = FACTS["alumina"] in request.said[-1]
        return Reply(calls=[action([request.said[0], request.said[-1] if found else ""])])

    with claude(respond, window=12_000, refusals=not stated) as api:
        profile = {"profile": {"max_input_tokens": 12_000}} if stated else {}
        executor = ModelExecutor(model=ChatAnthropic(model=SONNET, **profile))
        run = one_executor(tmp_path, tools=[lookup, log], executors={"default": executor}).run(GOAL)
    assert (run.status, claims(run), attempts(run)) == ("completed", [FACTS["alumina"]], {1})
    assert pages == list(range(20)) and len(sent(api, "notes")) >= 2
    assert all("prompt is too long" in message for message in api.refused)
    assert all(GOAL.constraints[0] in request.system for request in api.requests)
    assert "I read some pages." in sent(api, "executor")[-1].said[0]


def test_a_conversation_rebuilt_from_the_ledger_keeps_its_thinking_blocks_valid(tmp_path):
    clock = ManualClock()
    calls = [("lookup", {"coating": "alumina"}), ("page", {"start": 1, "find": "résumé 電池"})]
    with claude(first("executor", Reply("Two at once. ", calls), rate_limit(60))) as api:
        assert one_executor(tmp_path, clock=clock).run(GOAL, run_id="a").status == "paused"
        clock.advance(seconds=61)
        assert one_executor(tmp_path, clock=clock).resume("a").status == "completed"
    _, limited, again = sent(api, "executor")
    assert again.body == limited.body
    assert again.messages[1]["content"][0]["type"] == "thinking"


def test_your_own_claude_keeps_its_settings_and_is_left_unchanged(tmp_path):
    with claude() as api:
        mine = ChatAnthropic(model=SONNET, max_tokens=900, effort="low", stream_usage=False)
        mine.invoke("Look up the coating alumina.")
        api.requests.clear()
        run = Agent(model=mine, tools=[lookup], home=tmp_path).run(GOAL)
    assert run.status == "completed"
    asked = {
        (r.model, r.body["max_tokens"], r.body["output_config"]["effort"]) for r in api.requests
    }
    assert asked == {(SONNET, 900, "low")}
    assert run.usage.dollars == pytest.approx(billed(api))
    assert (mine.max_retries, mine.streaming) == (2, False)


@pytest.mark.parametrize("own_client", [False, True])
def test_your_own_claude_does_not_retry_behind_the_run(tmp_path, own_client):
    with claude(lambda request: rate_limit(0)) as api:
        client = {"async_client": anthropic.AsyncAnthropic()} if own_client else {}
        model = ChatAnthropic(model=SONNET, **client)
        run = Agent(model=model, home=tmp_path, clock=ManualClock()).run(GOAL)
    assert ([pause.kind for pause in run.pauses], len(api.requests)) == (["cooldown"], 3)


def test_one_agent_makes_two_sync_runs_in_one_process(tmp_path):
    with claude() as api:
        agent = Agent(tools=[lookup], home=tmp_path)
        runs = [agent.run(GOAL), agent.run(GOAL)]
    assert [(run.status, run.usage.lost_calls) for run in runs] == [("completed", 0)] * 2
    assert runs[0].usage.calls == runs[1].usage.calls == len(api.requests) / 2


@pytest.mark.parametrize("name", ["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"])
def test_a_key_saved_with_stray_whitespace_works(tmp_path, name):
    with claude():
        del os.environ["ANTHROPIC_API_KEY"]
        os.environ[name] = f" {KEY}\r\n"
        assert one_executor(tmp_path).run(GOAL).status == "completed"


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ("", "set ANTHROPIC_API_KEY.*--model offline"),
        ("sk-ant-api03-abc…xyz", "ANTHROPIC_API_KEY has a character that no key has"),
    ],
)
def test_a_missing_or_mangled_key_is_named_before_any_request(tmp_path, typed, message):
    with claude() as api, pytest.raises(InputError, match=message):
        os.environ["ANTHROPIC_API_KEY"] = typed
        Agent(home=tmp_path).run(GOAL)
    assert api.requests == []


def test_your_own_claude_with_no_key_asks_a_person_and_costs_nothing(tmp_path):
    with claude() as api:
        del os.environ["ANTHROPIC_API_KEY"]
        os.environ["HOME"] = os.environ["XDG_CONFIG_HOME"] = str(tmp_path)  # No SDK profile.
        run = one_executor(tmp_path, model=ChatAnthropic(model=SONNET)).run(GOAL)
    assert "was given no API key" in run.pauses[0].message
    assert (api.requests, run.usage.lost_calls, attempts(run)) == ([], 0, {1})
