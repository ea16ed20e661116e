"""A strict loopback stand-in for Anthropic's Message Batches API, beside the Messages stand-in.

Its shapes are from the SDK's types, and its limits from Anthropic's guide to batch processing. It
has not been compared with the live API.
"""

import json
import re
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from urllib.parse import parse_qs, urlsplit

from tests.claude_api import BAD_KEY, ClaudeAPI, _Handler
from tests.claude_rules import Failure, blocks, require

ROOT = "/v1/messages/batches"
MOST_REQUESTS, MOST_BYTES = 100_000, 256_000_000
EXPIRED, CANCELED = {"type": "expired"}, {"type": "canceled"}


def errored(failure):
    return {"type": "errored", "error": failure.body()}


@dataclass
class Batch:
    """`results` maps each custom id to its result, once the batch has ended."""

    id: str
    created: datetime
    requests: list
    headers: object
    results: dict | None = None
    cancelled: bool = False
    archived: bool = False
    checks: int = 0


@dataclass
class Hooks:
    """Where a test steps in. Each may raise a `Failure`, or `ConnectionAbortedError` to hang up.

    `result` is given a request's params, and may return a result in place of the model's.
    """

    before_create: object = field(default=lambda: None)
    after_create: object = field(default=lambda batch: None)
    before_check: object = field(default=lambda batch: None)
    before_line: object = field(default=lambda batch, number: None)
    result: object = field(default=lambda params: None)


class _BatchHandler(_Handler):
    def do_GET(self):
        self._serve(None)

    def do_POST(self):
        if self.path.startswith(ROOT):
            self._serve(self.rfile.read(int(self.headers.get("content-length", 0))))
        else:
            self.server.direct += 1
            super().do_POST()

    def _serve(self, body):
        try:
            try:
                status, answer = 200, self.server.route(self.path, self.headers, body)
            except Failure as failure:
                status, answer = failure.status, failure.body()
            is_json = isinstance(answer, dict)
            self.send_response(status)
            self.send_header(
                "content-type", "application/json" if is_json else "application/binary"
            )
            self.end_headers()
            for text in [json.dumps(answer)] if is_json else answer:
                self.wfile.write(text.encode())
        except ConnectionError:
            pass


class BatchAPI(ClaudeAPI):
    """A batch stays in progress until `finish`. `direct` counts the calls made outside any.

    Each round of batches takes `minutes`, in which shorter-lived entries of the cache expire.
    """

    def __init__(self, respond, *, clock=None, minutes=20, **settings):
        super().__init__(respond, **settings)
        self.RequestHandlerClass = _BatchHandler
        self.now = clock.now if clock else lambda: datetime.now(UTC)
        self.minutes, self._for_an_hour = minutes, set()
        self.batches, self.hooks, self.direct = {}, Hooks(), 0

    @property
    def sizes(self):
        return [len(batch.requests) for batch in self.batches.values()]

    def finish(self):
        """End every batch in progress. Only now are its requests checked, as the API does it."""
        if self.minutes >= 5:
            self._cache &= self._for_an_hour if self.minutes < 60 else set()
        for batch in [each for each in self.batches.values() if each.results is None]:
            batch.results = {
                each["custom_id"]: CANCELED if batch.cancelled else self._run(batch, each["params"])
                for each in batch.requests
            }

    def _run(self, batch, params):
        if result := self.hooks.result(params):
            return result
        cached = self._cache.copy()
        answer = self._answer("/v1/messages", batch.headers, params)
        if params.get("cache_control", {}).get("ttl") == "1h":
            self._for_an_hour |= self._cache - cached
        if isinstance(answer, Failure):
            return errored(answer)
        usage = answer[0]["usage"] | {"service_tier": "batch"}
        return {"type": "succeeded", "message": answer[0] | {"usage": usage}}

    def route(self, path, headers, body):
        if self.key != (headers["x-api-key"] or headers["authorization"].split()[-1]):
            raise Failure(BAD_KEY.status, BAD_KEY.type, BAD_KEY.message)
        require(headers["anthropic-version"], "anthropic-version: header is required")
        url = urlsplit(path)
        match url.path.removeprefix(ROOT).split("/")[1:], body:
            case [], None:
                return self._list({name: value[0] for name, value in parse_qs(url.query).items()})
            case [], _:
                return self._create(headers, body)
            case [name], None if name in self.batches:
                self.batches[name].checks += 1
                self.hooks.before_check(self.batches[name])
                return self._shown(self.batches[name])
            case [name, "cancel"], bytes() if name in self.batches:
                require(self.batches[name].results is None, "The batch has already ended.")
                self.batches[name].cancelled = True
                return self._shown(self.batches[name])
            case [name, "results"], None if (batch := self.batches.get(name)) and batch.results:
                if not batch.archived:
                    return self._lines(batch)
        raise Failure(404, "not_found_error", "Not found")

    def _create(self, headers, body):
        self.hooks.before_create()
        if len(body) > MOST_BYTES:
            raise Failure(413, "request_too_large", "Request exceeds the maximum size")
        try:
            _check(given := json.loads(body))
        except Failure as failure:
            self.refused.append(failure.message)
            raise
        name = f"msgbatch_{next(self._ids):024d}"
        batch = self.batches[name] = Batch(name, self.now(), given["requests"], headers)
        self.hooks.after_create(batch)
        return self._shown(batch)

    def _list(self, query):
        limit, names = int(query.get("limit", 20)), list(self.batches)[::-1]
        require(1 <= limit <= 1_000, "limit: out of range")
        names = names[names.index(query["after_id"]) + 1 :] if "after_id" in query else names
        page = names[:limit]
        return {
            "data": [self._shown(self.batches[name]) for name in page],
            "has_more": len(names) > limit,
            "first_id": page[0] if page else None,
            "last_id": page[-1] if page else None,
        }

    def _shown(self, batch):
        ended, now = batch.results is not None, self.now().isoformat()
        kinds = [each["type"] for each in (batch.results or {}).values()]
        counts = {
            name: kinds.count(name) for name in ("succeeded", "errored", "canceled", "expired")
        }
        working = "canceling" if batch.cancelled else "in_progress"
        return {
            "id": batch.id,
            "type": "message_batch",
            "processing_status": "ended" if ended else working,
            "request_counts": counts | {"processing": 0 if ended else len(batch.requests)},
            "created_at": batch.created.isoformat(),
            "expires_at": (batch.created + timedelta(days=1)).isoformat(),
            "ended_at": now if ended else None,
            "archived_at": now if batch.archived else None,
            "cancel_initiated_at": now if batch.cancelled else None,
            "results_url": f"{self.url}{ROOT}/{batch.id}/results" if ended else None,
        }

    def _lines(self, batch):
        """In the reverse of the requests' order, since the API promises none."""
        for number, (name, result) in enumerate(reversed(batch.results.items())):
            self.hooks.before_line(batch, number)
            yield json.dumps({"custom_id": name, "result": result}) + "\n"


def _check(body):
    require(body.keys() == {"requests"}, "Extra inputs are not permitted")
    require(1 <= len(body["requests"]) <= MOST_REQUESTS, "requests: out of range")
    for n, each in enumerate(body["requests"]):
        require(each.keys() == {"custom_id", "params"}, f"requests.{n}: wrong fields")
        require(
            re.fullmatch(r"[\w-]{1,64}", each["custom_id"], re.ASCII), f"requests.{n}.custom_id"
        )
        require(not each["params"].get("stream"), f"requests.{n}: streaming is not supported")
        parts = [*blocks(each["params"].get("system")), each["params"]]
        lives = [
            part["cache_control"].get("ttl", "5m") for part in parts if "cache_control" in part
        ]
        require(lives == sorted(lives), f"requests.{n}: a 1h cache_control cannot follow a 5m one")
    names = {each["custom_id"] for each in body["requests"]}
    require(len(names) == len(body["requests"]), "requests: each custom_id must be unique")
