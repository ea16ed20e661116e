"""One server and one browser, which the tests of the routes and the page share."""

import json
import os
import shutil
from contextlib import chdir
from itertools import count
from pathlib import Path

import pytest
from playwright.sync_api import Error, expect, sync_playwright

from evals.page import LEAN
from oncourse import Agent
from oncourse.agent.stored_agent import from_recipe
from oncourse.records.setup import Recipe
from tests import intervals
from tests.processes import PATIENCE
from tests.web import lab
from tests.web.server_process import Server
from tests.world import GOAL

_ids = count(1)


class Site:
    """A home, with `oncourse serve` on it."""

    def __init__(self, home, server):
        self.home, self.server = home, server
        self.code = Path(__file__).parents[2]
        self.url = f"http://127.0.0.1:{server.port}/"

    def agent(self, name, module="lab"):
        """One of the lab's, named so that the server can load it too."""
        recipe = Recipe(agent=f"tests.web.{module}:{name}", directory=str(self.code))
        made = Agent(home=self.home)
        made._launcher = from_recipe(recipe, home=self.home)
        return made

    def run(self, name, goal=GOAL, module="lab"):
        return self.agent(name, module).run(goal, f"{name}-{next(_ids)}")

    def call(self, path, body=None, key=""):
        """The status and JSON of a GET, or with a body, of a POST."""
        headers = {"Authorization": f"Bearer {self.server.token}", "Idempotency-Key": key}
        headers["Content-Type"] = "application/json"
        data = body if isinstance(body, bytes | None) else json.dumps(body)
        method = "GET" if body is None else "POST"
        response = self.server.request(f"/api/{path}", method, data, **headers)
        return response.status, json.loads(response.body)

    def get(self, path):
        status, value = self.call(path)
        assert status == 200, value
        return value


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    with chdir(folder):
        server = Server("--home", "home")
    with server:
        yield Site(folder / "home", server)
        assert [word for word in ("Traceback", "Warning") if word in server.log] == [], server.log


@pytest.fixture(scope="session")
def mixed(site):
    """An ended run with a bit of everything. No test may change it."""
    return site.run("mixed", GOAL.model_copy(update={"budget": lab.BUDGET}))


@pytest.fixture(scope="module")
def page():
    """For a module, since Playwright keeps an event loop running in this thread until it stops."""
    names = ("chromium", "chromium-browser", "google-chrome")
    path = os.environ.get("ONCOURSE_TESTS_CHROMIUM") or next(
        filter(None, map(shutil.which, names)), None
    )
    with sync_playwright() as playwright:
        try:
            chromium = playwright.chromium.launch(executable_path=path, args=LEAN)
        except Error as error:
            if os.environ.get("ONCOURSE_TESTS_NEED_ALL"):
                raise
            pytest.skip(
                "No Chromium: install one, or name it in ONCOURSE_TESTS_CHROMIUM. "
                + error.message.partition("\n")[0]
            )
        page = chromium.new_page()
        # What a test waits for may need a new process, which is slow to start on a busy machine.
        expect.set_options(timeout=PATIENCE * 1_000)
        page.set_default_timeout(PATIENCE * 1_000)
        page.add_init_script(intervals.PAGE_SCRIPT)
        yield page
        chromium.close()


@pytest.fixture
def visit(page, site):
    """Opens the printed address, at a run if given one. A fault in the page fails the test."""
    faults, urls = [], [site.url]
    listeners = {
        "pageerror": lambda error: faults.append(error.stack),
        "dialog": lambda dialog: (faults.append(dialog.message), dialog.dismiss()),
        "console": lambda said: "Failed to load" in said.text or faults.append(said.text),
        "request": lambda sent: sent.url.startswith(tuple(urls)) or faults.append(sent.url),
    }
    for event, listener in listeners.items():
        page.on(event, listener)
    page.set_viewport_size({"width": 1100, "height": 700})

    def open_page(run_id=None, rest="", at=site):
        urls.append(at.url)
        # After the first time, the page has the token.
        token = "" if page.url.startswith(at.url) else f"?token={at.server.token}"
        page.goto(f"{at.url}{token}#{f'run={run_id}{rest}' if run_id else ''}")
        return page

    yield open_page
    for event, listener in listeners.items():
        page.remove_listener(event, listener)
    page.unroute_all()
    assert faults == []
