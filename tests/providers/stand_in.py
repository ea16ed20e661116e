"""What the strict loopback stand-ins for OpenAI, Bedrock, Gemini and Ollama have in common.

Each is written from its SDK's source and from errors that its users have reported. None has been
compared with the live API.
"""

import json
import os
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler
from itertools import count
from unittest.mock import patch

from tests.calls.research import diligent
from tests.claude_api import Loopback
from tests.claude_rules import Failure

KEY = "stand-in-7d2e91b4c06a58f3"


@dataclass
class Asked:
    """A valid request, in the same terms for every provider. `limit` is on the reply's tokens."""

    path: str
    body: dict
    model: str
    system: str
    said: list[str]
    tools: dict[str, dict] = field(default_factory=dict)
    schema: dict | None = None
    limit: int | None = None
    effort: str | None = None


class StandIn(Loopback):
    """`respond` maps each `Asked` to a `Reply` or a `Failure`, as for Claude's stand-in.

    A subclass has the `environment` that points its SDK here, reads a request with `read`, and
    writes a `reply` or an `error`. `about` answers a question about the model.
    """

    def __init__(self, respond=diligent):
        super().__init__()
        self.RequestHandlerClass = _Handler
        self.respond, self.requests, self.refused, self.ids = respond, [], [], count(1)

    def about(self, path, body):
        return None

    def answer(self, path, headers, body):
        try:
            if (about := self.about(path, body)) is not None:
                return 200, {}, about
            if body is None:
                return 404, {}, {}
            self.requests.append(asked := self.read(path, headers, body))
        except Failure as failure:
            self.refused.append(failure.message)
            return failure.status, *self.error(failure)
        if isinstance(reply := self.respond(asked), Failure):
            return reply.status, *self.error(reply)
        return 200, {}, self.reply(asked, reply)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        sent = self.rfile.read(int(self.headers["content-length"] or 0))
        status, headers, body = self.server.answer(
            self.path, self.headers, json.loads(sent or "null")
        )
        data = (body if isinstance(body, str) else json.dumps(body)).encode()
        self.send_response(status)
        headers = {"content-type": "application/json", "content-length": len(data), **headers}
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_POST

    def log_message(self, *_):
        pass


@contextmanager
def serving(api, refusals=False):
    """The stand-in, as the only such provider. It must refuse nothing, unless `refusals`."""
    with api, patch.dict(os.environ, api.environment | {"no_proxy": "*"}):
        yield api
    assert refusals or api.refused == []


def text_of(reply):
    return reply.text if isinstance(reply.text, str) else json.dumps(reply.text)


def tokens_in(value):
    return len(json.dumps(value)) // 4
