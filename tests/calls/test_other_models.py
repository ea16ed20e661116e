"""Models other than Claude: one behind an OpenAI-style endpoint, and a plain LangChain one."""

import json
import sys
from itertools import count

import pytest
from langchain_core.language_models import SimpleChatModel
from langchain_openai import ChatOpenAI

from oncourse import Agent, InputError, ModelExecutor
from oncourse.testing import ManualClock
from tests.calls.research import (
    FACTS,
    GOAL,
    ROLES,
    accept,
    action,
    answer,
    attempts,
    claims,
    lookup,
    subgoals,
)
from tests.claude_api import Loopback

USAGE = {"prompt_tokens": 1_000, "completion_tokens": 100, "total_tokens": 1_100}


def as_action(said):
    name, arguments = action(said)
    return {"action": {"tool": name, "arguments": arguments}}


class OpenAIStyle(Loopback):
    """Does the job, after looking up its `detours`.

    Each of `script` is a (status, headers, error) or a finish reason, used first.
    """

    def __init__(self):
        super().__init__()
        self.requests, self.script, self.detours, self._ids = [], [], [], count()

    def handle_post(self, path, headers, body):
        self.requests.append(body)
        scripted = self.script.pop(0) if self.script else None
        if isinstance(scripted, tuple):
            yield scripted[:2]
            yield json.dumps({"error": scripted[2]})
            return
        message = {"role": "assistant", **self._reply(body)}
        choice = {"index": 0, "message": message, "finish_reason": scripted or "stop"}
        usage = USAGE | {"prompt_tokens_details": {"cached_tokens": 800}}
        yield 200, {}
        yield json.dumps({"id": "1", "model": body["model"], "choices": [choice], "usage": usage})

    def _reply(self, body):
        said = [each["content"] for each in body["messages"] if each["role"] in ("user", "tool")]
        if "tools" in body:
            detour = self.detours and ("lookup", {"coating": self.detours.pop()})
            name, arguments = detour or action(said)
            call = {"name": name, "arguments": json.dumps(arguments)}
            calls = [{"id": f"call_{next(self._ids)}", "type": "function", "function": call}]
            return {"content": None, "tool_calls": calls}
        role = ROLES.get(body["response_format"]["json_schema"]["name"])
        return {"content": json.dumps(answer(role, said) if role else as_action(said))}


@pytest.fixture
def server(monkeypatch):
    with OpenAIStyle() as server:
        for name in ("OPENAI_BASE_URL", "OPENAI_API_BASE"):
            monkeypatch.setenv(name, f"{server.url}/v1")
        monkeypatch.setenv("OPENAI_API_KEY", "anything")
        monkeypatch.setenv("no_proxy", "*")
        yield server


def executing(model, home, **settings):
    """A run in which the model is only the executor of one subgoal."""
    roles = {"planner": subgoals("alumina"), "executors": {"default": model}, "judge": accept}
    return Agent(**roles, tools=[lookup], home=home, **settings).run(GOAL)


@pytest.mark.slow
def test_a_known_openai_model_makes_native_calls_and_is_priced(server, tmp_path):
    run = Agent("openai:gpt-4o", tools=[lookup], budget="$1", home=tmp_path).run(GOAL)
    assert (run.status, claims(run)) == ("completed", sorted(FACTS.values()))
    assert sum("tools" in body for body in server.requests) == 4
    each = (200 * 2.5 + 800 * 1.25 + 100 * 10) / 1e6
    assert run.usage.dollars == pytest.approx(len(server.requests) * each)


def test_an_unknown_model_acts_through_a_schema_within_a_small_context(server, tmp_path):
    run = Agent("openai:homemade", tools=[lookup], home=tmp_path).run(GOAL)
    assert (run.status, claims(run)) == ("completed", sorted(FACTS.values()))
    assert not any("tools" in body for body in server.requests)
    assert {body["max_completion_tokens"] for body in server.requests} == {1_000}
    assert run.usage.unpriced_calls == len(server.requests)


@pytest.mark.parametrize("model", ["openai:homemade", "openai:gpt-4o", "own"])
def test_only_an_unknown_local_model_given_by_name_gets_a_low_temperature(server, tmp_path, model):
    executing(ChatOpenAI(model="homemade") if model == "own" else model, tmp_path)
    expected = 0.2 if model == "openai:homemade" else None
    assert {body.get("temperature") for body in server.requests} == {expected}


@pytest.mark.parametrize("said_by", ["profile", "executor"])
def test_an_unknown_model_can_be_said_to_make_native_calls(server, tmp_path, said_by):
    profile = {
        "max_input_tokens": 32_000,
        **({"tool_calling": True} if said_by == "profile" else {}),
    }
    model = ChatOpenAI(model="homemade", profile=profile)
    executor = ModelExecutor(model, native_tools=True if said_by == "executor" else None)
    assert executing(executor, tmp_path).status == "completed"
    # Without a limit on the reply, no worst case could be reserved for it.
    assert [("tools" in b, b["max_completion_tokens"]) for b in server.requests] == [
        (True, 4_000)
    ] * 2
    assert model.max_tokens is None


@pytest.mark.parametrize("model", ["openai:gpt-4o", "openai:homemade"])
@pytest.mark.parametrize("reason", ["length", "content_filter"])
def test_a_cut_off_or_filtered_reply_runs_no_tool_and_is_paid_for(server, tmp_path, model, reason):
    server.script = [reason]
    run = executing(model, tmp_path)
    assert (run.status, len(server.requests), attempts(run)) == ("completed", 3, {1})
    assert "Your reply was not used" in server.requests[1]["messages"][-1]["content"]
    # With a schema the SDK raises and the count is lost, so the longest reply is assumed.
    lost = run.usage.tokens - 3 * USAGE["total_tokens"]
    assert lost == 0 if model == "openai:gpt-4o" else lost > 0


@pytest.mark.parametrize(
    ("code", "said"),
    [
        ("context_length_exceeded", "Too long."),
        ("exceed_context_size_error", "Too long."),
        ("BadRequestError", "This model's maximum context length is 8192 tokens."),
    ],
)
def test_a_request_over_the_context_is_followed_by_notes_and_costs_nothing(
    server, tmp_path, code, said
):
    server.detours = list("abcdefgh")
    server.script = [None] * 8 + [(400, {}, {"message": said, "type": code, "code": code})]
    run = executing("openai:gpt-4o", tmp_path)
    assert server.requests[9]["response_format"]["json_schema"]["name"] == "Notes"
    assert run.usage.tokens == (len(server.requests) - 1) * USAGE["total_tokens"]
    assert (run.status, claims(run), attempts(run)) == ("completed", [FACTS["alumina"]], {1})


@pytest.mark.parametrize("own", [False, True])
def test_a_rate_limit_is_left_to_the_run_and_not_to_the_sdk(server, tmp_path, own):
    server.script = [(429, {"retry-after": 0}, {"message": "Slow down."})] * 9
    model = ChatOpenAI(model="gpt-4o") if own else "openai:gpt-4o"
    run = executing(model, tmp_path, clock=ManualClock())
    assert ([pause.kind for pause in run.pauses], len(server.requests)) == (["cooldown"], 3)


def test_an_exhausted_openai_account_asks_a_person(server, tmp_path):
    server.script = [(429, {}, {"message": "Check your plan.", "code": "insufficient_quota"})]
    (pause,) = executing("openai:gpt-4o", tmp_path).pauses
    assert pause.kind == "user" and "out of credit" in pause.message


class Plain(SimpleChatModel):
    """Text in and text out: no tools, no async, no usage, and prose around its JSON."""

    @property
    def _llm_type(self):
        return "plain"

    def _call(self, messages, *_, **options):
        assert options == {"stop": None, "run_manager": options["run_manager"]}
        said = [each.text for each in messages if each.type == "human"]
        signs = {"You plan": "planner", "You are the gate": "judge", "You write": "writer"}
        role = next(
            (role for sign, role in signs.items() if messages[0].text.startswith(sign)), None
        )
        reply = json.dumps(answer(role, said) if role else as_action(said))
        return f"Here you are:\n```json\n{reply}\n```"


def test_a_plain_langchain_model_with_no_tools_fills_every_role(tmp_path):
    run = Agent(Plain(), tools=[lookup], home=tmp_path).run(GOAL)
    assert (run.status, claims(run)) == ("completed", sorted(FACTS.values()))
    assert "Coated cells lasted hundreds of cycles" in run.report
    assert run.usage.tokens > 1_000 and run.usage.unpriced_calls == run.usage.calls


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("gpt-4o", "Use provider:name"),
        ("openai:", "Use provider:name"),
        ("antropic:claude-sonnet-5-6", "Cannot use the model antropic"),
        ("openai:gpt-4o", "set OPENAI_API_KEY"),
    ],
)
def test_a_model_that_cannot_be_used_is_one_clear_line(tmp_path, model, message):
    with pytest.raises(InputError, match=message) as error:
        Agent(model, home=tmp_path).run(GOAL)
    assert "\n" not in str(error.value)


def test_a_missing_extra_is_named(server, tmp_path, monkeypatch):
    from langchain.chat_models import base

    for cached in vars(base).values():
        getattr(cached, "cache_clear", lambda: None)()
    monkeypatch.setitem(sys.modules, "langchain_openai", None)
    with pytest.raises(InputError, match=r"pip install 'oncourse\[openai\]'"):
        Agent("openai:gpt-4o", home=tmp_path).run(GOAL)
