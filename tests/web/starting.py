"""A server on an empty home of its own, and what a person gives it."""

import json
from contextlib import chdir, contextmanager
from urllib.parse import urlencode
from uuid import uuid4

from tests.web.conftest import Site
from tests.web.server_process import Server

QUESTION = "How many cycles did the alumina coating last?"
FACT = "The alumina coating lasted 900 cycles."


@contextmanager
def empty_site(folder, *flags, home=None, env=()):
    with chdir(folder):
        server = Server("--home", home or "home", *flags, env=env)
    with server:
        yield Site(home or folder / "home", server)
        assert "Traceback" not in server.log, server.log


class Draft:
    """The requests that the page's form sends."""

    def __init__(self, site):
        self.site, self.id = site, str(uuid4())

    @property
    def path(self):
        return self.site.home / "uploads" / self.id

    def add(self, name, body=FACT, **headers):
        query = urlencode({"name": name, "token": self.site.server.token})
        path = f"/api/drafts/{self.id}/files?{query}"
        reply = self.site.server.request(path, "PUT", body, **headers)
        return reply.status, reply.status != 413 and json.loads(reply.body)

    def files(self, *folders):
        query = urlencode({"folder": folders, "version": uuid4()}, doseq=True)
        while "reading" in (found := self.site.get(f"drafts/{self.id}/files?{query}")):
            pass  # Each request waits for a second.
        return found

    def start(self, **choices):
        body = {"draft": self.id, "question": QUESTION, "model": "offline"} | choices
        return self.site.call("runs", body)
