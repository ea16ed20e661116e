"""A strict loopback stand-in for the Anthropic Messages API, for the real SDK to talk to.

    with ClaudeAPI(lambda request: Reply("Hello.")) as api:
        ...  # with api.environment set

It is written from the SDK's types and source, and has not been compared with the live API.
"""

import hashlib
import json
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count

from tests.claude_rules import Failure, blocks, check, require

KEY = "sk-ant-stand-in-5f1c0a7e93b24d68"
SHORTEST_CACHED = 512
LOOKBACK = 20

BAD_KEY = Failure(401, "authentication_error", "invalid x-api-key")
NO_CREDIT = Failure(402, "billing_error", "There is a problem with your payment.")
OVERLOADED = Failure(529, "overloaded_error", "Overloaded")
CONSOLE_LIMIT = Failure(
    400,
    "invalid_request_error",
    "You have reached your specified API usage limits. You will regain access on 2027-01-01.",
)


def rate_limit(retry_after):
    return Failure(429, "rate_limit_error", "Too many requests.", {"retry-after": retry_after})


def spend_limit(code="enforced_spend_limit_reached"):
    return Failure(429, "rate_limit_error", "You have reached your usage limits.", code=code)


@dataclass
class Reply:
    """What the model says. `text` that is not a string is sent as JSON.

    `calls` are (name, arguments) pairs; arguments given as a string are streamed as they are.
    `fault` ends the stream after the content: "cut" ends it cleanly, "drop" breaks the connection,
    and a `Failure` is sent as an event. If a request allows fewer tokens than it `needs`, only the
    thinking comes back. `why` is a refusal's explanation.
    """

    text: object = ""
    calls: Sequence[tuple[str, dict | str]] = ()
    stop: str | None = None
    thinking: str = "Let me see."
    output_tokens: int | None = None
    fault: str | Failure | None = None
    needs: int = 0
    why: str | None = None


@dataclass
class Request:
    """A request that passed the checks, with its `answer` and `usage` once it has them."""

    body: dict
    answer: Reply | Failure | None = None
    usage: dict = field(default_factory=dict)

    def __post_init__(self):
        self.model, self.messages = self.body["model"], self.body["messages"]
        self.system = _text(self.body.get("system"))
        self.tools = [tool["name"] for tool in self.body.get("tools", [])]
        self.schema = self.body.get("output_config", {}).get("format", {}).get("schema")
        self.said = [_text(m["content"]) for m in self.messages if m["role"] == "user"]


class Loopback(ThreadingHTTPServer):
    """A server on a free loopback port. `handle_post` yields (status, headers), then the body."""

    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        parts = self.server.handle_post(self.path, self.headers, body)
        status, headers = next(parts)
        self.send_response(status)
        for name, value in {"content-type": "application/json", **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        for part in parts:
            self.wfile.write(part.encode())

    def log_message(self, *_):
        pass


class ClaudeAPI(Loopback):
    """`respond` maps each valid `Request` to a `Reply` or a `Failure`.

    `requests` has the valid ones in order, and `refused` the message for each invalid one.
    """

    def __init__(self, respond, *, key=KEY, window=1_000_000):
        super().__init__()
        self.respond, self.key, self.window = respond, key, window
        self.environment = {"ANTHROPIC_BASE_URL": self.url, "ANTHROPIC_API_KEY": key}
        self.environment["no_proxy"] = "*"
        self.requests, self.refused = [], []
        self._cache, self._thought_after, self._paused_after = set(), set(), set()
        self._ids = count(1)

    def handle_post(self, path, headers, body):
        answer = self._answer(path, headers, body)
        if isinstance(answer, Failure):
            yield answer.status, answer.headers
            yield json.dumps(answer.body())
        elif body.get("stream"):
            promised = {"content-length": 10**9} if answer[1] == "drop" else {}
            yield 200, {"content-type": "text/event-stream", **promised}
            for event in _events(*answer):
                yield f"event: {event['type']}\ndata: {json.dumps(event)}\n\n"
        else:
            yield 200, {}
            yield json.dumps(answer[0])

    def _answer(self, path, headers, body):
        try:
            if path.partition("?")[0] != "/v1/messages":
                raise Failure(404, "not_found_error", "Not found")
            if self.key != (headers["x-api-key"] or headers["authorization"].split()[-1]):
                raise Failure(BAD_KEY.status, BAD_KEY.type, BAD_KEY.message)
            require(headers["anthropic-version"], "anthropic-version: header is required")
            check(body)
            prefixes = self._prefixes(body)
            tokens = prefixes[-1].tokens
            require(tokens <= self.window, f"prompt is too long: {tokens} > {self.window} maximum")
        except Failure as failure:
            self.refused.append(failure.message)
            return failure
        self.requests.append(request := Request(body))
        reply = request.answer = self.respond(request)
        if isinstance(reply, Failure):
            return reply
        if reply.needs > body["max_tokens"]:
            reply = replace(reply, text="", calls=(), stop="max_tokens")
        content = self._content(reply, prefixes[-1].name)
        written = min(reply.output_tokens or _tokens(content), body["max_tokens"])
        request.usage = {**self._input_usage(body, prefixes), "output_tokens": written}
        stop = reply.stop or ("tool_use" if reply.calls else "end_turn")
        message = {"id": f"msg_{next(self._ids)}", "type": "message", "role": "assistant"}
        message |= {"model": request.model, "content": content, "usage": request.usage}
        if stop == "refusal":
            category = reply.why and "bio"
            message["stop_details"] = {"type": stop, "category": category, "explanation": reply.why}
        return {**message, "stop_reason": stop, "stop_sequence": None}, reply.fault

    def _prefixes(self, body):
        """The prompt up to each of its blocks. On the way, the model's turns are checked."""
        prefixes = [_Prefix(body["model"], 0, None)]

        def extend(role, content):
            for block in content:
                bare = {name: value for name, value in block.items() if name != "cache_control"}
                name, tokens = _hash(prefixes[-1].name, role, bare), prefixes[-1].tokens
                prefixes.append(_Prefix(name, tokens + _tokens(bare), block.get("cache_control")))

        extend("tools", body.get("tools", []))
        extend("format", filter(None, [body.get("output_config", {}).get("format")]))
        extend("system", blocks(body.get("system")))
        for n, message in enumerate(body["messages"]):
            content, before = blocks(message["content"]), prefixes[-1].name
            last = n == len(body["messages"]) - 1
            require(
                not last or message["role"] == "user" or before in self._paused_after,
                "This model does not support assistant message prefill.",
            )
            thoughts = [block for block in content if block["type"] == "thinking"]
            origins = {before, *(block.get("id") for block in content)}
            if message["role"] == "assistant" and origins & self._thought_after:
                require(thoughts, f"messages.{n}: `thinking` blocks cannot be removed.")
            for thought in thoughts:
                require(
                    thought.get("signature") == _hash(before, thought["thinking"]),
                    f"messages.{n}: Invalid `signature` in `thinking` block",
                )
            extend(message["role"], content)
        return prefixes

    def _content(self, reply, before):
        text = reply.text if isinstance(reply.text, str) else json.dumps(reply.text)
        signature = _hash(before, reply.thinking)
        calls = [
            {"type": "tool_use", "id": f"toolu_{next(self._ids)}", "name": name, "input": given}
            for name, given in reply.calls
        ]
        self._thought_after |= {before, *(call["id"] for call in calls)}
        if reply.stop == "pause_turn":
            self._paused_after.add(before)
        thought = {"type": "thinking", "thinking": reply.thinking, "signature": signature}
        return [thought, *([{"type": "text", "text": text}] if text else []), *calls]

    def _input_usage(self, body, prefixes):
        """Read the longest cached prefix near a breakpoint, and write up to the last breakpoint."""
        prefixes[-1].mark = prefixes[-1].mark or body.get("cache_control")
        marked = [n for n, p in enumerate(prefixes) if p.mark and p.tokens >= SHORTEST_CACHED]
        near = [p for n in marked for p in prefixes[max(n - LOOKBACK, 0) : n + 1]]
        covered = read = max((p.tokens for p in near if p.name in self._cache), default=0)
        split = {"ephemeral_5m_input_tokens": 0, "ephemeral_1h_input_tokens": 0}
        for prefix in (prefixes[n] for n in marked):
            lifetime = prefix.mark.get("ttl", "5m")
            split[f"ephemeral_{lifetime}_input_tokens"] += max(prefix.tokens - covered, 0)
            covered = max(covered, prefix.tokens)
            self._cache.add(prefix.name)
        return {
            "input_tokens": prefixes[-1].tokens - covered,
            "cache_read_input_tokens": read,
            "cache_creation_input_tokens": covered - read,
            "cache_creation": split,
        }


@dataclass
class _Prefix:
    name: str
    tokens: int
    mark: dict | None


def _events(message, fault):
    usage = message["usage"]
    opening = {"content": [], "stop_reason": None, "usage": {**usage, "output_tokens": 1}}
    opening["stop_details"] = None
    yield {"type": "message_start", "message": message | opening}
    yield {"type": "ping"}
    for index, block in enumerate(message["content"]):
        if block["type"] == "thinking":
            start, whole = {"thinking": "", "signature": ""}, block["thinking"]
            kind, name = "thinking_delta", "thinking"
        elif block["type"] == "text":
            start, whole, kind, name = {"text": ""}, block["text"], "text_delta", "text"
        else:
            given = block["input"]
            start, whole = {"input": {}}, given if isinstance(given, str) else json.dumps(given)
            kind, name = "input_json_delta", "partial_json"
        yield {"type": "content_block_start", "index": index, "content_block": block | start}
        half = len(whole) // 2
        deltas = [{"type": kind, name: piece} for piece in (whole[:half], whole[half:]) if piece]
        if block["type"] == "thinking":
            deltas.append({"type": "signature_delta", "signature": block["signature"]})
        for delta in deltas:
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    if isinstance(fault, Failure):
        yield fault.body()
    if fault:
        return
    # As in the SDK's types, only the opening event splits cache writes by lifetime.
    totals = {name: value for name, value in usage.items() if name != "cache_creation"}
    ending = {"stop_reason": message["stop_reason"], "stop_sequence": None}
    ending["stop_details"] = message.get("stop_details")
    yield {"type": "message_delta", "delta": ending, "usage": totals}
    yield {"type": "message_stop"}


def _text(content):
    """The text in some content, with that of its tool results."""
    return "\n".join(b.get("text") or _text(b.get("content")) for b in blocks(content))


def _tokens(value):
    return len(json.dumps(value, ensure_ascii=False).encode()) // 4 + 1


def _hash(*values):
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()
