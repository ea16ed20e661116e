"""The stand-in for Claude refuses what the API refuses, so tests that pass through it can fail."""

import anthropic
import pytest

from tests.claude_api import KEY, OVERLOADED, ClaudeAPI, Reply, rate_limit

LOOK = {"name": "look", "input_schema": {"type": "object"}}
ASK = {"role": "user", "content": "Look it up."}
FIRST = {"model": "claude-sonnet-5-6", "max_tokens": 500, "system": "Be brief.", "tools": [LOOK]}
MARK = {"cache_control": {"type": "ephemeral"}}
CLOSED = {"type": "object", "additionalProperties": False}


@pytest.fixture(scope="module")
def server():
    with ClaudeAPI(None, window=5_000) as api:
        yield api, anthropic.Anthropic(base_url=api.url, api_key=KEY, max_retries=0)


@pytest.fixture
def api(server):
    server[0].respond = lambda request: Reply("Looking.", [("look", {"for": "zinc"})])
    return server[0]


@pytest.fixture
def send(api, server):
    def send(key=KEY, **changes):
        client = server[1].with_options(api_key=key)
        with client.messages.stream(**FIRST, messages=[ASK], extra_body=changes) as stream:
            return stream.get_final_message()

    return send


def second_turn(first):
    said = [block.model_dump(exclude_none=True) for block in first.content]
    result = {"type": "tool_result", "tool_use_id": said[-1]["id"], "content": "Found."}
    return [
        dict(ASK),
        {"role": "assistant", "content": said},
        {"role": "user", "content": [result]},
    ]


def shaped(**properties):
    schema = {**CLOSED, "properties": properties}
    return {"output_config": {"format": {"type": "json_schema", "schema": schema}}}


def test_it_streams_a_reply_and_takes_it_back_unchanged(send):
    first = send()
    assert [block.type for block in first.content] == ["thinking", "text", "tool_use"]
    assert (first.content[2].input, first.stop_reason) == ({"for": "zinc"}, "tool_use")
    assert send(messages=second_turn(first)).content[1].text == "Looking."
    assert send(**shaped(a={"type": "integer"})).content


@pytest.mark.parametrize(
    ("changes", "status", "message"),
    [
        ({"temperature": 0}, 400, "temperature"),
        ({"messages": [ASK, {"role": "assistant", "content": "{"}]}, 400, "prefill"),
        ({"tool_choice": {"type": "any"}}, 400, "tool_choice"),
        (shaped(a={"$ref": "#"}), 400, "Recursive"),
        (shaped(a={"oneOf": [{"type": "string"}]}), 400, "oneOf"),
        (shaped(a={"type": "integer", "minimum": 1}), 400, "minimum"),
        (shaped(a={"type": "array", "items": {"type": "string", "maxLength": 9}}), 400, "maxLe"),
        (shaped(a={"type": "object"}), 400, "additionalProperties"),
        ({"messages": [{"role": "user", "content": []}]}, 400, "non-empty content"),
        ({"system": [{"type": "text", "text": " "}]}, 400, "must be non-empty"),
        ({"system": [{"type": "text", "text": "a", **MARK}] * 4, **MARK}, 400, "maximum of 4"),
        ({"tools": [{**LOOK, "name": "look.up"}]}, 400, "match pattern"),
        ({"system": "word " * 5_000}, 400, "prompt is too long"),
        ({"model": "claude-sonnet-9"}, 404, "claude-sonnet-9"),
        ({"key": "another"}, 401, "invalid x-api-key"),
    ],
)
def test_it_refuses_a_bad_request(api, send, changes, status, message):
    with pytest.raises(anthropic.APIStatusError, match=message) as refusal:
        send(**changes)
    assert refusal.value.status_code == status
    assert message in api.refused[-1]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda r: r["messages"][1]["content"][0].update(thinking="Hm."), "Invalid `signature`"),
        (lambda r: r["messages"][1]["content"].pop(0), "cannot be removed"),
        (lambda r: r.update(system="Be long."), "Invalid `signature`"),
        (lambda r: r.update(tools=[LOOK, {**LOOK, "name": "see"}]), "Invalid `signature`"),
        (lambda r: r["messages"][0].update(content="Look again."), "Invalid `signature`"),
        (lambda r: r["messages"][2].update(content="Go on."), "without `tool_result`"),
        (lambda r: r["messages"][1]["content"].pop(), "unexpected `tool_use_id`"),
    ],
)
def test_it_refuses_a_changed_conversation(send, spoil, message):
    request = {"messages": second_turn(send())}
    spoil(request)
    with pytest.raises(anthropic.BadRequestError, match=message):
        send(**request)


def test_it_caches_only_a_marked_prefix_that_is_long_enough(send):
    def usage(text, **mark):
        return send(system=[{"type": "text", "text": text, **mark}]).usage

    long = "stable " * 400
    assert usage("short", **MARK).cache_creation_input_tokens == 0
    assert usage(long).cache_creation_input_tokens == 0
    written = usage(long, **MARK).cache_creation.ephemeral_5m_input_tokens
    assert usage(long, **MARK).cache_read_input_tokens == written > 700
    changed = usage("un" + long, cache_control={"type": "ephemeral", "ttl": "1h"})
    assert changed.cache_read_input_tokens == 0
    assert changed.cache_creation.ephemeral_1h_input_tokens > 700


def test_it_fails_as_scripted(api, send):
    api.respond = lambda request: rate_limit(3_600)
    with pytest.raises(anthropic.RateLimitError) as limited:
        send()
    assert limited.value.response.headers["retry-after"] == "3600"
    api.respond = lambda request: Reply("Half", fault=OVERLOADED)
    with pytest.raises(anthropic.APIStatusError, match="overloaded_error") as overloaded:
        send()
    assert overloaded.value.status_code == 200
    api.respond = lambda request: Reply("Half", fault="cut")
    assert send().stop_reason is None
