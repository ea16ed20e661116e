"""What the Anthropic Messages API refuses in a request, where the request alone shows it."""

import re
from dataclasses import dataclass, field

# The last is newer than LangChain and genai-prices.
MODELS = ("claude-opus-5-6", "claude-sonnet-5-6", "claude-haiku-5-5", "claude-opus-9")
LONGEST_REPLY = 128_000

_FIELDS = {"model", "max_tokens", "messages", "system", "tools", "tool_choice", "stream"}
_FIELDS |= {"output_config", "cache_control", "thinking", "stop_sequences", "metadata"}
_BLOCKS = {
    "text": {"text", "citations"},
    "thinking": {"thinking", "signature"},
    "tool_use": {"id", "name", "input", "caller"},
    "tool_result": {"tool_use_id", "content", "is_error"},
}
_LIMITS = {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"}
_LIMITS |= {"minLength", "maxLength", "maxItems"}


@dataclass
class Failure(Exception):
    """An error response, in the API's shape."""

    status: int
    type: str
    message: str
    headers: dict = field(default_factory=dict)
    code: str | None = None

    def body(self):
        details = {"details": {"error_code": self.code}} if self.code else {}
        error = {"type": self.type, "message": self.message, **details}
        return {"type": "error", "error": error, "request_id": "req_stand_in"}


def require(condition, message):
    if not condition:
        raise Failure(400, "invalid_request_error", message)


def blocks(content):
    """Content as a list of blocks. A plain string is one text block."""
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def check(body):
    """Raise the `Failure` that the API would give this request, if any."""
    if body.get("model") not in MODELS:
        raise Failure(404, "not_found_error", f"model: {body.get('model')}")
    for name in body:
        sampling = name in ("temperature", "top_p", "top_k")
        require(not sampling, f"`{name}` is not supported for this model.")
        require(name in _FIELDS, f"{name}: Extra inputs are not permitted")
    require(1 <= body.get("max_tokens", 0) <= LONGEST_REPLY, "max_tokens: out of range")
    forced = body.get("tool_choice", {}).get("type") in ("any", "tool")
    require(
        not forced or "haiku" in body["model"],
        'tool_choice: type "tool" and "any" are not supported for this model.',
    )
    effort = body.get("output_config", {}).get("effort", "medium")
    require(effort in ("low", "medium", "high", "xhigh", "max"), "output_config.effort: invalid")
    _check_tools(body.get("tools", []))
    if form := body.get("output_config", {}).get("format"):
        _check_schema(form["schema"], form["schema"])
    _check_blocks("system", blocks(body.get("system")))
    _check_messages(body.get("messages"))
    parts = [body, *body.get("tools", []), *blocks(body.get("system"))]
    parts += [block for message in body["messages"] for block in blocks(message["content"])]
    marks = sum("cache_control" in part for part in parts)
    require(marks <= 4, f"A maximum of 4 blocks with cache_control may be provided. Found {marks}.")


def _check_tools(tools):
    require(len({tool["name"] for tool in tools}) == len(tools), "tools: names must be unique.")
    for n, tool in enumerate(tools):
        require(
            re.fullmatch(r"[a-zA-Z0-9_-]{1,128}", tool["name"]),
            f"tools.{n}.custom.name: String should match pattern '^[a-zA-Z0-9_-]{{1,128}}$'",
        )
        schema = tool.get("input_schema", {})
        require(schema.get("type") == "object", f"tools.{n}.custom.input_schema.type: required")
        require(
            not schema.keys() & {"oneOf", "allOf", "anyOf"},
            f"tools.{n}.custom.input_schema: oneOf, allOf and anyOf are not supported at the top",
        )
        check_property_names(schema, f"tools.{n}.custom.input_schema")
        # Only a strict tool's schema is compiled, so only it is held to the limits.
        if tool.get("strict"):
            _check_schema(schema, schema)


def check_property_names(node, where):
    for name, child in node.get("properties", {}).items():
        require(
            re.fullmatch(r"[a-zA-Z0-9_.-]{1,64}", name),
            f"{where}.properties: Property keys should match pattern '^[a-zA-Z0-9_.-]{{1,64}}$'",
        )
        check_property_names(child.get("items", child), where)


def _check_schema(node, root, within=()):
    if name := node.get("$ref"):
        require(name != "#" and name not in within, "Recursive schemas are not supported.")
        target = root.get("$defs", {}).get(name.rpartition("/")[2])
        require(target, f"Schema reference {name} was not found.")
        return _check_schema(target, root, (*within, name))
    require("oneOf" not in node, "Schema type 'oneOf' is not supported.")
    limits = node.keys() & _LIMITS | ({"minItems"} if node.get("minItems", 0) > 1 else set())
    require(not limits, f"Schema properties {', '.join(sorted(limits))} are not supported.")
    if node.get("type") == "object":
        require(
            node.get("additionalProperties") is False,
            "For 'object' type, 'additionalProperties' must be explicitly set to false.",
        )
    inner = [*node.get("properties", {}).values(), *node.get("anyOf", []), *node.get("allOf", [])]
    for child in inner + ([node["items"]] if "items" in node else []):
        _check_schema(child, root, within)
    return None


def _check_blocks(where, content):
    for block in content:
        require(block.get("type") in _BLOCKS, f"{where}: unknown block type {block.get('type')}")
        extra = block.keys() - _BLOCKS[block["type"]] - {"type", "cache_control"}
        require(not extra, f"{where}.{min(extra, default='')}: Extra inputs are not permitted")
        if block["type"] == "text":
            require(block["text"].strip(), f"{where}: text content blocks must be non-empty")
        if block["type"] == "tool_result" and block.get("is_error"):
            require(block.get("content"), f"{where}: content cannot be empty if is_error is true")


def _check_messages(messages):
    require(messages, "messages: at least one message is required")
    unanswered, used = [], set()
    for n, message in enumerate(messages):
        where = f"messages.{n}"
        require(message["role"] in ("user", "assistant"), f"{where}.role: unexpected role")
        require(message["content"], f"{where}: all messages must have non-empty content")
        content = blocks(message["content"])
        _check_blocks(where, content)
        results = [block["tool_use_id"] for block in content if block["type"] == "tool_result"]
        require(
            set(results) <= set(unanswered),
            f"{where}: unexpected `tool_use_id` found in `tool_result` blocks. Each `tool_result` "
            "block must have a corresponding `tool_use` block in the previous message.",
        )
        leading = [block.get("tool_use_id", "") for block in content[: len(results)]]
        require(
            sorted(leading) == sorted(unanswered),
            f"{where}: `tool_use` ids were found without `tool_result` blocks immediately after.",
        )
        unanswered = [block["id"] for block in content if block["type"] == "tool_use"]
        require(used.isdisjoint(unanswered), f"{where}: `tool_use` ids must be unique")
        used.update(unanswered)
    require(not unanswered, f"{where}: `tool_use` ids were found without `tool_result` blocks.")
