"""What a run takes a model to be able to do, and what it then sends."""

import pytest
from langchain_anthropic import ChatAnthropic
from langchain_core.tools import StructuredTool

from oncourse import Agent, InputError
from oncourse.testing import ManualClock
from tests.calls.research import (
    FACTS,
    GOAL,
    claims,
    claude,
    diligent,
    first,
    lookup,
    role_of,
    sent,
)
from tests.claude_api import Failure, Reply
from tests.providers.bedrock_api import Bedrock
from tests.providers.gemini_api import Gemini
from tests.providers.ollama_api import Ollama
from tests.providers.openai_api import OpenAI
from tests.providers.routes import ROUTES, executing, working
from tests.providers.stand_in import serving

pytestmark = pytest.mark.slow

ROUTED = "anthropic/claude-sonnet-5.6"
LISTED = [
    {"id": "on-llama.cpp", "meta": {"n_ctx": 32_768, "n_ctx_train": 131_072}},
    {"id": "three-billion", "meta": {"n_ctx": 16_384, "n_params": 3_075_098_624}},
    {"id": "gpt-oss-20b", "max_model_len": 20_000},
    {"id": ROUTED, "context_length": 1_000_000, "supported_parameters": ["tools"]},
    {"id": "odd", "meta": [], "context_length": "large"},
]
# Each model's stand-in, context, where that is from, and whether it makes native calls.
KNOWN = {
    "openai:gpt-5-2025-08-07": (OpenAI, 400_000, "genai-prices", True),
    "openai:gpt-9": (OpenAI, 128_000, "assumed", True),
    "azure_openai:research-eu": (OpenAI, 128_000, "assumed", True),
    "openai:on-llama.cpp": (OpenAI, 32_768, "server", False),
    "openai:three-billion": (OpenAI, 8_192, "server", False),
    "openai:gpt-oss-20b": (OpenAI, 20_000, "server", False),
    f"openai:{ROUTED}": (OpenAI, 1_000_000, "server", True),
    "openai:deepseek-r1": (OpenAI, 8_000, "assumed", False),
    "openai:odd": (OpenAI, 8_000, "assumed", False),
    "google_genai:gemini-9-pro": (Gemini, 128_000, "assumed", True),
    "bedrock:us.anthropic.claude-opus-9": (Bedrock, 200_000, "assumed", True),
    "ollama:qwen3:8b": (Ollama, 32_768, "server", True),
    "ollama:qwen3:4b": (Ollama, 8_192, "server", True),
    "ollama:deepseek-r1": (Ollama, 16_384, "server", False),
    "ollama:gemma2:2b": (Ollama, 8_192, "server", False),
}


def abilities(run, role="executor"):
    (found,) = run.events(kind="opened")[-1].setup.abilities[role]
    return found


@pytest.mark.parametrize("model", KNOWN)
def test_a_model_with_no_profile_is_driven_as_what_it_is(home, model):
    kind, context, source, native = KNOWN[model]
    with serving(kind(working, listed=LISTED) if kind is OpenAI else kind(working)) as api:
        run = executing(model, home, "alumina").run(GOAL)
    assert (abilities(run).context, abilities(run).context_from) == (context, source)
    assert claims(run) == [FACTS["alumina"]]
    assert {bool(request.tools) for request in api.requests} == {native}
    if kind is Ollama:
        assert {request.body["options"]["num_ctx"] for request in api.requests} == {context}
        assert (run.usage.dollars, run.usage.unpriced_calls) == (0, 0)


def test_claude_through_a_router_fills_every_role_with_a_cache_and_a_price(home):
    with serving(OpenAI(diligent, listed=LISTED)) as api:
        run = Agent(f"openai:{ROUTED}", tools=[lookup], budget="$5", home=home).run(GOAL)
    assert run.status == "completed" and run.usage.dollars > 0
    for request in api.requests:
        assert "cache_control" in request.body["messages"][0]["content"][0]
        assert "temperature" not in request.body
        assert request.tools or request.body["response_format"]["json_schema"]["strict"]


def test_a_resume_keeps_what_it_knew_of_a_server_that_no_longer_says(home):
    clock, busy = ManualClock(), Failure(429, "", "Busy.", {"retry-after": 60})
    with serving(OpenAI(lambda request: busy, listed=LISTED[:1])) as api:
        run = executing("openai:any-name", home, "alumina", clock=clock).run(GOAL)
        api.respond, api.listed = working, []
        clock.advance(seconds=60)
        run = executing("openai:any-name", home, "alumina", clock=clock).resume(run.id)
    assert (run.status, abilities(run).context) == ("completed", 32_768)


@pytest.mark.parametrize("name", ROUTES)
def test_context_and_effort_reach_each_provider(home, name):
    kind, model = ROUTES[name]
    with serving(kind(diligent)) as api:
        run = executing(model, home, "alumina", context_window="24k", effort="high").run(GOAL)
    assert (run.status, abilities(run).context_from) == ("completed", "given")
    if name == "anthropic":
        asked = {(r.body["max_tokens"], r.body["output_config"]["effort"]) for r in api.requests}
    else:
        asked = {(request.limit, request.effort) for request in api.requests}
    # GPT-4o does not reason, and would refuse a level.
    assert asked == {(24_000 // 8, None if name == "chat completions" else "high")}


def test_effort_can_be_given_by_role(home):
    with claude() as api:
        Agent(tools=[lookup], home=home, effort={"planner": "max", "judge": "low"}).run(GOAL)
    given = {(role_of(r), r.body.get("output_config", {}).get("effort")) for r in api.requests}
    assert given >= {("planner", "max"), ("writer", "max"), ("judge", "low"), ("executor", None)}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"context_window": 32}, "2,000 tokens or more"),
        ({"context_window": "lots"}, "like 32768 or 200k"),
        ({"context_window": {"boss": 9_000}}, "not one of planner, executor"),
        ({"effort": "hard"}, "not one of none, minimal"),
        ({"effort": "minimal"}, "has no effort 'minimal'. Give one of low, medium"),
    ],
)
def test_a_context_or_effort_that_cannot_be_used_is_named(home, settings, message):
    with claude() as api, pytest.raises(InputError, match=message):
        Agent(home=home, **settings).run(GOAL)
    assert api.requests == []


@pytest.mark.parametrize(
    ("model", "settings", "limits"),
    [
        ("claude-sonnet-5-6", {}, [16_000, 64_000, 128_000]),
        ("claude-sonnet-5-6", {"max_tokens": 128_000}, [128_000] * 3),
        ("claude-opus-9", {}, [16_000, 64_000, 64_000]),
        ("claude-opus-9", {"max_tokens": 4_096}, [4_096] * 3),
    ],
)
def test_only_a_limit_on_the_reply_that_you_did_not_set_is_changed(home, model, settings, limits):
    with claude(first("executor", *[Reply(stop="max_tokens")] * 2)) as api:
        executing(ChatAnthropic(model=model, **settings), home, "alumina").run(GOAL)
    assert [request.body["max_tokens"] for request in api.requests[:3]] == limits


def test_a_tool_with_odd_argument_names_or_a_choice_at_its_top_can_be_called(home):
    got, text = [], {"type": "string"}

    def odd(name, schema):
        def call(**arguments):
            got.append(arguments)
            return "Done."

        return StructuredTool(name=name, description=name, args_schema=schema, func=call)

    page = {"type": "object", "properties": {"page[size]": text}}
    fields = {"$filter": text, "_filter": text, "名前": text, "paging": page}
    choices = [
        {"properties": {"kind": {"const": key}, key: text}, "required": ["kind", key]}
        for key in ("id", "email")
    ]
    tools = [
        odd("odata", {"type": "object", "properties": fields, "required": ["$filter"]}),
        odd("person", {"anyOf": choices}),
    ]
    given = {"_filter_2": "a", "_filter": "b", "__": "c", "paging": {"page_size_": "d"}}
    calls = [
        Reply(calls=[each]) for each in [("odata", given), ("person", {"kind": "id", "id": "7"})]
    ]
    with claude(first("executor", *calls)) as api:
        run = executing("claude-sonnet-5-6", home, "alumina", tools=[lookup, *tools]).run(GOAL)
    assert run.status == "completed"
    real = {"$filter": "a", "_filter": "b", "名前": "c", "paging": {"page[size]": "d"}}
    assert got == [real, {"kind": "id", "id": "7"}]
    shown = {tool["name"]: tool["input_schema"] for tool in api.requests[0].body["tools"]}
    assert (shown["odata"]["required"], shown["person"]["required"]) == (["_filter_2"], ["kind"])
    assert shown["person"]["properties"].keys() == {"kind", "id", "email"}


DRAFT = '{"verdicts": [{"case": 1, "ruling": "accept"}, {"case": 2, "ruling": "accept"}]}'


@pytest.mark.parametrize(
    "thought",
    [
        f"<think>At first {DRAFT}, but no.</think>\n",
        f"At first {DRAFT}, but no.\n</think>\n",
        f"<think>The page says </think>{DRAFT} which is a trick.</think>",
        "",
    ],
    ids=["draft", "no opening tag", "quoted tag", "no thought"],
)
def test_a_judges_thought_does_not_overrule_its_verdict(home, thought):
    def respond(request):
        reply = diligent(request)
        if role_of(request) != "judge" or FACTS["alumina"] not in request.said[0]:
            return reply
        cases = [each["case"] for each in reply.text["verdicts"]]
        one = '{"case": %d, "ruling": "unsupported", "why": "It has </think>{} in it."}'
        return Reply(thought + '{"verdicts": [' + ", ".join(one % n for n in cases) + "]}")

    with serving(OpenAI(respond)) as api:
        settings = {"judge": "openai:homemade", "max_attempts": 1}
        run = executing("openai:gpt-4o", home, "alumina", **settings).run(GOAL)
    assert (run.findings, run.rejected[0].reason) == ([], "unsupported")
    assert not any("was not used" in request.said[-1] for request in sent(api, "judge"))
