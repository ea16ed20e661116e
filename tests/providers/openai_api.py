"""A stand-in for OpenAI's Chat Completions and Responses, and for servers that copy the first."""

import json
import re

from tests.claude_api import Reply
from tests.claude_rules import Failure, require
from tests.providers.stand_in import KEY, Asked, StandIn, text_of

INPUT_TOKENS, CACHED_TOKENS, OUTPUT_TOKENS = 1_000, 800, 100
_FINISHES = {"max_tokens": "length", "content_filter": "content_filter"}
_INCOMPLETE = {"max_tokens": "max_output_tokens", "content_filter": "content_filter"}


class OpenAI(StandIn):
    """`listed` is what `/v1/models` gives. Only OpenAI's own models have Responses."""

    def __init__(self, *respond, listed=()):
        super().__init__(*respond)
        self.listed, self._reasoned_before = list(listed), {}
        self.environment = {"OPENAI_API_KEY": KEY, "AZURE_OPENAI_API_KEY": KEY}
        self.environment |= dict.fromkeys(("OPENAI_BASE_URL", "OPENAI_API_BASE"), f"{self.url}/v1")
        self.environment |= {"AZURE_OPENAI_ENDPOINT": self.url, "OPENAI_API_VERSION": "2025-04-01"}

    def about(self, path, body):
        return {"object": "list", "data": self.listed} if path == "/v1/models" else None

    def error(self, failure):
        about = {"message": failure.message, "type": failure.type, "code": failure.code}
        return failure.headers, {"error": about}

    def read(self, path, headers, body):
        if KEY not in (headers["api-key"], (headers["authorization"] or "")[len("Bearer ") :]):
            raise Failure(401, "invalid_request_error", "Incorrect API key provided.")
        reasons = re.match(r"gpt-[5-9]|o\d", body["model"])
        require(
            not reasons or body.get("temperature", 1) == 1,
            "Unsupported value: 'temperature' does not support this value with this model.",
        )
        if (path := path.partition("?")[0]).endswith("/responses") and reasons:
            return self._read_response(path, body)
        if path.endswith("/chat/completions"):
            return _read_chat(path, body)
        raise Failure(404, "invalid_request_error", f"Invalid URL (POST {path})")

    def _read_response(self, path, body):
        items, form = body["input"], body.get("text", {}).get("format", {})
        calls = [each for each in items if each.get("type") == "function_call"]
        outputs = [each for each in items if each.get("type") == "function_call_output"]
        require(
            [each["call_id"] for each in calls] == [each["call_id"] for each in outputs],
            "No tool output found for function call.",
        )
        thoughts = {each["id"]: each for each in items if each.get("type") == "reasoning"}
        for call in calls:
            thought = thoughts.get(self._reasoned_before[call["call_id"]])
            require(thought, "A 'function_call' was provided without its 'reasoning' item.")
            # This stand-in keeps nothing, as for an account with no data retention.
            require(
                thought.get("encrypted_content") == f"sealed {thought['id']}",
                f"Item with id '{thought['id']}' not found.",
            )
        said = [
            _text(each.get("output") or each["content"])
            for each in items
            if each.get("role") == "user" or each in outputs
        ]
        tools = {tool["name"]: tool["parameters"] for tool in body.get("tools", [])}
        limit, effort = body.get("max_output_tokens"), body.get("reasoning", {}).get("effort")
        system = _text(items[0]["content"])
        return Asked(path, body, body["model"], system, said, tools, _schema(form), limit, effort)

    def reply(self, asked, reply):
        if reply.needs > asked.limit:
            reply = Reply(stop="max_tokens")
        calls = [(f"call_{next(self.ids)}", name, json.dumps(given)) for name, given in reply.calls]
        write = self._response if asked.path.endswith("/responses") else _completion
        return write(asked, reply, calls)

    def _response(self, asked, reply, calls):
        thought = {"type": "reasoning", "id": f"rs_{next(self.ids)}", "summary": []}
        if "reasoning.encrypted_content" in asked.body.get("include", ()):
            thought["encrypted_content"] = f"sealed {thought['id']}"
        part = {"type": "output_text", "text": text_of(reply), "annotations": []}
        if reply.stop == "refusal":
            part = {"type": "refusal", "refusal": reply.why}
        message = {"type": "message", "id": f"msg_{next(self.ids)}", "role": "assistant"}
        output = [thought, message | {"status": "completed", "content": [part]}]
        for call_id, name, arguments in calls:
            self._reasoned_before[call_id] = thought["id"]
            call = {"type": "function_call", "id": f"fc_{call_id}", "call_id": call_id}
            output.append(call | {"name": name, "arguments": arguments})
        usage = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS}
        usage["input_tokens_details"] = {"cached_tokens": CACHED_TOKENS}
        ending = {"status": "completed"}
        if reason := _INCOMPLETE.get(reply.stop):
            ending = {"status": "incomplete", "incomplete_details": {"reason": reason}}
        about = {"id": f"resp_{next(self.ids)}", "object": "response", "model": asked.model}
        return about | ending | {"output": output, "usage": usage}


def _read_chat(path, body):
    messages, effort = body["messages"], body.get("reasoning_effort")
    require(
        not (re.match(r"gpt-(5\.6|[6-9])", body["model"]) and "tools" in body and effort != "none"),
        f"Function tools with reasoning_effort are not supported for {body['model']} in "
        "/v1/chat/completions. To use function tools, use /v1/responses.",
    )
    require(
        "claude" not in body["model"] or body.get("tool_choice", "auto") == "auto",
        'tool_choice: type "tool" and "any" are not supported for this model.',
    )
    calls = [call["id"] for each in messages for call in each.get("tool_calls", ())]
    require(
        calls == [each["tool_call_id"] for each in messages if each["role"] == "tool"],
        "An assistant message with 'tool_calls' must be followed by tool messages.",
    )
    said = [_text(each["content"]) for each in messages if each["role"] in ("user", "tool")]
    tools = {t["function"]["name"]: t["function"]["parameters"] for t in body.get("tools", [])}
    schema = _schema(body.get("response_format", {}).get("json_schema", {}))
    limit = body.get("max_completion_tokens") or body.get("max_tokens")
    system = _text(messages[0]["content"])
    return Asked(path, body, body["model"], system, said, tools, schema, limit, effort)


def _completion(asked, reply, calls):
    message = {"role": "assistant", "content": text_of(reply)}
    if reply.stop == "refusal":
        message |= {"content": None, "refusal": reply.why}
    if calls:
        message["tool_calls"] = [
            {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}
            for call_id, name, arguments in calls
        ]
    finish = _FINISHES.get(reply.stop, "tool_calls" if calls else "stop")
    usage = {"prompt_tokens": INPUT_TOKENS, "completion_tokens": OUTPUT_TOKENS}
    usage["prompt_tokens_details"] = {"cached_tokens": CACHED_TOKENS}
    choice = {"index": 0, "message": message, "finish_reason": finish}
    return {"id": "chatcmpl-1", "model": asked.model, "choices": [choice], "usage": usage}


def _schema(form):
    if form.get("strict"):
        _check_strict(form["schema"])
    return form.get("schema")


def _check_strict(node):
    require("type" in node or "anyOf" in node, "Invalid schema: it must have a 'type' key.")
    if node.get("type") == "object":
        require(
            node.get("additionalProperties") is False
            and set(node.get("required", ())) == set(node["properties"]),
            "Invalid schema: 'required' must have every key, and 'additionalProperties' be false.",
        )
    inner = [*node.get("properties", {}).values(), *node.get("anyOf", ())]
    for child in inner + ([node["items"]] if "items" in node else []):
        _check_strict(child)


def _text(content):
    return content if isinstance(content, str) else "\n".join(part["text"] for part in content)
