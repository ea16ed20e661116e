"""A stand-in for Claude behind Bedrock's Converse API."""

import json
import os
import re
from urllib.parse import unquote

from tests.calls.research import ROLES
from tests.claude_api import Reply
from tests.claude_rules import Failure, check_property_names, require
from tests.providers.stand_in import KEY, Asked, StandIn, text_of, tokens_in

ACCESS_KEY_ID = "STANDINACCESSKEYID01"
_CODES = {400: "ValidationException", 403: "AccessDeniedException", 429: "ThrottlingException"}
_CODES |= {404: "ResourceNotFoundException", 503: "ServiceUnavailableException"}
_STOPS = {"content_filter": "content_filtered"}


class Bedrock(StandIn):
    def __init__(self, *respond):
        super().__init__(*respond)
        self._cache = set()
        self.environment = {
            "AWS_ENDPOINT_URL": self.url,
            "AWS_REGION": "us-east-1",
            "AWS_ACCESS_KEY_ID": ACCESS_KEY_ID,
            "AWS_SECRET_ACCESS_KEY": KEY,
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        }

    def error(self, failure):
        code = failure.code or _CODES[failure.status]
        return {"x-amzn-errortype": code, **failure.headers}, {"message": failure.message}

    def read(self, path, headers, body):
        if f"Credential={ACCESS_KEY_ID}/" not in headers["authorization"]:
            said = "The security token included in the request is invalid."
            raise Failure(403, "", said, code="UnrecognizedClientException")
        route = re.fullmatch(
            r"/model/((?:us|global)\.anthropic\.claude-.+)/converse", unquote(path)
        )
        require(route, "The provided model identifier is invalid.")
        config, extra = body.get("toolConfig", {}), body.get("additionalModelRequestFields", {})
        require(
            "auto" in config.get("toolChoice", {"auto": {}}),
            'tool_choice: type "tool" and "any" are not supported for this model.',
        )
        require("outputConfig" not in body, "output_config.format: Extra inputs are not permitted")
        require("cache_control" not in extra, "cache_control: Extra inputs are not permitted")
        require("temperature" not in body["inferenceConfig"], "`temperature` is not supported.")
        require(json.dumps(body).count('"cachePoint"') <= 4, "A maximum of 4 cache points.")
        specs = [each["toolSpec"] for each in config.get("tools", []) if "toolSpec" in each]
        for spec in specs:
            require("strict" not in spec, "tools.0.custom.strict: Extra inputs are not permitted")
            check_property_names(spec["inputSchema"]["json"], "tools.0.custom.input_schema")
        _check_turns(body["messages"])
        tools = {spec["name"]: spec["inputSchema"]["json"] for spec in specs}
        said = [_text(each["content"]) for each in body["messages"] if each["role"] == "user"]
        # The one tool of a role that replies to a schema.
        schema = next(({"title": name} for name in tools if name in ROLES), None)
        limit = body["inferenceConfig"]["maxTokens"]
        effort = extra.get("output_config", {}).get("effort")
        return Asked(
            path, body, route[1], _text(body["system"]), said, tools, schema, limit, effort
        )

    def reply(self, asked, reply):
        if reply.needs > asked.limit:
            reply = Reply(stop="max_tokens")
        if asked.schema and not isinstance(reply.text, str):
            reply = Reply(calls=[(asked.schema["title"], reply.text)])
        thought = {"text": reply.thinking, "signature": f"signed {reply.thinking}"}
        content = [{"reasoningContent": {"reasoningText": thought}}]
        content += [{"text": text_of(reply)}] if reply.text else []
        for name, given in reply.calls:
            call = {"toolUseId": f"tooluse_{next(self.ids)}", "name": name, "input": given}
            content.append({"toolUse": call})
        stop = _STOPS.get(reply.stop, reply.stop) or ("tool_use" if reply.calls else "end_turn")
        message = {"role": "assistant", "content": content}
        return {"output": {"message": message}, "stopReason": stop, "usage": self._usage(asked)}

    def _usage(self, asked):
        """Only the system prompt's cache is kept."""
        marked = any("cachePoint" in block for block in asked.body["system"])
        cached = tokens_in(asked.system) if marked else 0
        kind = "cacheReadInputTokens" if asked.system in self._cache else "cacheWriteInputTokens"
        self._cache.add(asked.system)
        return {"inputTokens": tokens_in(asked.body) - cached, "outputTokens": 100, kind: cached}


def _check_turns(messages):
    roles, waiting = [each["role"] for each in messages], []
    require(
        roles == ["user", "assistant"] * (len(roles) // 2) + ["user"],
        "A conversation must alternate between user and assistant roles, and end with a user's.",
    )
    for message in messages:
        blocks = message["content"]
        require(all(block.get("text", "x").strip() for block in blocks), "A text field is blank.")
        results = [block["toolResult"]["toolUseId"] for block in blocks if "toolResult" in block]
        require(results == waiting, "Expected toolResult blocks for each toolUse id.")
        if waiting := [block["toolUse"]["toolUseId"] for block in blocks if "toolUse" in block]:
            thought = blocks[0].get("reasoningContent", {}).get("reasoningText", {})
            signed = thought.get("signature") == f"signed {thought.get('text')}"
            require(signed, "Expected a `thinking` block with its signature.")


def _text(blocks):
    texts = (b.get("text") or _text(b.get("toolResult", {}).get("content", [])) for b in blocks)
    return "\n".join(filter(None, texts))
