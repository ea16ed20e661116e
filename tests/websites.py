"""Sites on loopback, and a way to call the web tools inside a real run."""

import os
import socket
import ssl
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from oncourse import Artifact, Goal
from tests import world

FACT = "The alumina coating lasted 900 cycles at 55 °C."
FILLER = "The cells were cycled in an oven, and weighed each week by the same technician. " * 4


def article(text=FACT):
    return (
        "<html><head><title>Coating trial</title></head><body><nav><a href=/>Home</a></nav>"
        f"<article><p>{text}</p><p>{FILLER}</p></article><footer>Cookie policy</footer>"
    )


class Site(ThreadingHTTPServer):
    """`routes` has a function of the request's handler for each path. `asked` has each request."""

    def __init__(self, address, certificate=None):
        super().__init__((address, 0), _Handler)
        self.routes, self.asked, self.closing = {}, [], threading.Event()
        self.scheme = "https" if certificate else "http"
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            certificate.configure_cert(context)
            self.socket = context.wrap_socket(self.socket, server_side=True)

    def url(self, path, host=None):
        return f"{self.scheme}://{host or self.server_address[0]}:{self.server_port}{path}"

    def serve(self, path, body="", kind="text/html; charset=utf-8", status=200, **headers):
        data = body.encode() if isinstance(body, str) else body
        headers = {"Content_Type": kind, "Content_Length": len(data), **headers}

        def respond(handler):
            handler.send_response(status)
            for name, value in headers.items():
                if value is not None:
                    handler.send_header(name.replace("_", "-"), value)
            handler.end_headers()
            handler.wfile.write(data)

        self.routes[path] = respond
        return self.url(path)

    def redirect(self, path, to, **headers):
        return self.serve(path, status=302, Location=to, **headers)

    def endless(self, path, opening, piece, pause=0):
        def respond(handler):
            handler.wfile.write(opening)
            while not self.closing.wait(pause):
                handler.wfile.write(piece)

        self.routes[path] = respond
        return self.url(path)


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path == "/robots.txt" and self.path not in self.server.routes:
            self.send_error(404)
            return
        self.server.asked.append(self)
        with suppress(OSError):
            self.server.routes[self.path.partition("?")[0]](self)

    def log_message(self, *_):
        pass


@pytest.fixture
def open_site(monkeypatch):
    """Makes sites. Names under .test lead to 127.0.0.1, and no name is ever looked up.

    A connection to anything but those sites is stopped before it opens, and fails the test.
    """
    lookup, connect, sites, strays = socket.getaddrinfo, socket.socket.connect, [], []

    def connect_to_a_site(self, address):
        if address not in [site.server_address for site in sites]:
            strays.append(address)
            raise ConnectionRefusedError
        return connect(self, address)

    def resolve(host, port, family=0, type=0, proto=0, flags=0):
        name = host.decode() if isinstance(host, bytes) else host
        name = "127.0.0.1" if name.rstrip(".").endswith((".test", "localhost")) else name
        return lookup(name, port, family, type, proto, flags | socket.AI_NUMERICHOST)

    monkeypatch.setattr(socket, "getaddrinfo", resolve)
    monkeypatch.setattr(socket.socket, "connect", connect_to_a_site)
    for name in ("ONCOURSE_ALLOW_PRIVATE", "SSL_CERT_FILE", "SSL_CERT_DIR"):
        monkeypatch.delenv(name, raising=False)
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)

    def make(certificate=None):
        sites.append(site := Site("127.0.0.1", certificate))
        threading.Thread(target=site.serve_forever, args=(0.01,), daemon=True).start()
        return site

    yield make
    for site in sites:
        site.closing.set()
        site.shutdown()
        site.server_close()
    assert strays == []


@pytest.fixture
def site(open_site):
    return open_site()


def web_goal(**settings):
    return Goal(objective="Which coating lasts longest?", web=True, **settings)


def outcomes(home, tool, *arguments, **settings):
    """What `tool` returns for each argument, or the message of its error. The run must not wait."""
    got = []

    def executor(brief):
        for argument in arguments:
            try:
                got.append(tool(argument))
            except Exception as error:
                got.append(f"{type(error).__name__}: {error}")
        return Artifact()

    run = world.agent(home, executor=executor, max_attempts=1).run(web_goal(**settings))
    assert not run.pauses
    assert len(got) == len(arguments)
    return got
