"""`oncourse serve` as a real process, on the home in the current folder."""

import json
import os
import signal
import subprocess
import sys
from contextlib import suppress
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from oncourse.cli import main
from tests.claude_api import Loopback
from tests.processes import PATIENCE, until
from tests.programs import Program

AGENT = "tests.web.served:agent"


class Server:
    def __init__(self, *flags, env=(), cold=False):
        """With `cold`, in a new interpreter and with the real polling intervals."""
        arguments = ["-m", "oncourse", "serve", "--json", "--port", "0", *flags]
        launch, python = (subprocess.Popen, [sys.executable]) if cold else (Program, [])
        self._log = Path("serve.log").absolute()
        with self._log.open("w") as log:
            self.process = launch(
                [*python, *arguments],
                env=os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])} | dict(env),
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=log,
                start_new_session=True,
            )
        said = self.process.stdout.readline()
        assert said, self.log
        url = urlsplit(json.loads(said)["url"])
        self.port, self.token = url.port, url.query.removeprefix("token=")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with self.process:
            self.kill_all()

    @property
    def log(self):
        return self._log.read_text()

    def says(self, line, times=1):
        until(lambda: self.log.count(line) >= times or self.process.poll() is not None)
        assert self.log.count(line) == times, self.log

    def stop(self, number):
        """Signal the server alone, and return its exit status."""
        self.process.send_signal(number)
        return self.process.wait(PATIENCE)

    def kill_all(self):
        """The server and its run processes at once."""
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def request(self, path, method="GET", body=None, **headers):
        connection = HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)
        connection.request(method, path, body, headers)
        response = connection.getresponse()
        response.body = response.read()
        connection.close()
        return response


class Collector(Loopback):
    """Takes OTLP over HTTP. `spans` has the service, run and name of each."""

    def __init__(self):
        super().__init__()
        self.RequestHandlerClass, self.spans = _Otlp, []


class _Otlp(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        for sent in ExportTraceServiceRequest.FromString(body).resource_spans:
            service = _text(sent.resource, "service.name")
            for span in (span for scope in sent.scope_spans for span in scope.spans):
                self.server.spans.append(
                    (service, _text(span, "gen_ai.conversation.id"), span.name)
                )
        self.send_response(200)
        self.end_headers()

    def log_message(self, *_):
        pass


def _text(holder, name):
    return next((each.value.string_value for each in holder.attributes if each.key == name), None)


def oncourse(*words):
    """The exit status of a command, given in this process."""
    with pytest.raises(SystemExit) as ended:
        main([*map(str, words), "--home", "home"])
    return ended.value.code
