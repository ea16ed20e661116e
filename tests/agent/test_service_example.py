"""The example service as a real process, with two users, a kill and two deletions."""

import re
import zlib
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx2
import pytest

from oncourse import Agent
from oncourse.views.transcript import parts_of
from tests.ledger.test_deletion import bodies, traces
from tests.processes import PATIENCE, until
from tests.programs import Program

pytestmark = pytest.mark.slow

APP = Path(__file__).parents[2] / "examples" / "service" / "app.py"
NOTE = "We coated the cathodes with zebrite at home. The cells reached 2,400 cycles."


@contextmanager
def serving(folder):
    """A client for each of ann, bob and a stranger. The service is killed at the end."""
    log = folder / "log"
    with ExitStack() as stack:
        file = stack.enter_context(log.open("w"))
        program = stack.enter_context(Program([APP, 0], cwd=folder, stdout=file, stderr=file))
        stack.callback(program.kill)
        until(lambda: "running on" in log.read_text() or program.poll() is not None)
        said = re.search(r"running on (\S+)", log.read_text())
        assert said, log.read_text()
        options = {"base_url": said[1], "timeout": PATIENCE, "trust_env": False}
        headers = [{"Authorization": f"Bearer {name}-token"} for name in ("ann", "bob", "eve")]
        yield [stack.enter_context(httpx2.Client(headers=each, **options)) for each in headers]
        assert "Traceback" not in log.read_text()


def started(user, question):
    return user.post("/runs", json={"question": question}).raise_for_status().json()["id"]


def progress(user, run, after=0):
    """The id and kind of each event, until the run stops."""
    sent = user.get(f"/runs/{run}/events", headers={"Last-Event-ID": str(after)})
    ids, kinds = (re.findall(rf"(?m)^{field}: (\w+)", sent.text) for field in ("id", "event"))
    return list(zip(map(int, ids), kinds, strict=True))


def shown(user, run):
    return user.get(f"/runs/{run}").raise_for_status().json()


def approve(user, run):
    (pause,) = shown(user, run)["pauses"]
    user.post(f"/runs/{run}/pauses/{pause['id']}", json={"approve": True}).raise_for_status()


def orders(folder, name):
    return [
        each.split() for each in (folder / "users" / name / "orders.txt").read_text().splitlines()
    ]


def assert_whole(home, run_id):
    """Every event opens with its texts, as does each cited source."""
    run = Agent(home=home).get(run_id)
    assert all(isinstance(parts_of(run._ledger, event), dict) for event in run.events())
    (finding,) = run.findings
    assert finding.quotes and all(q.text in run._ledger.text(q.stored) for q in finding.quotes)


def test_two_users_runs_survive_a_kill_and_one_users_are_deleted(tmp_path, monkeypatch):
    monkeypatch.delenv("MODEL", raising=False)
    home, notes = tmp_path / ".oncourse", tmp_path / "users" / "ann" / "notes"
    notes.mkdir(parents=True)
    (notes / "mine.md").write_text(NOTE)

    with serving(tmp_path) as (ann, bob, stranger):
        hers, his = started(ann, "Which suits the kestrel cell?"), started(bob, "Which lasts?")
        before = progress(ann, hers)
        progress(bob, his)
        assert {"planned", "tool_call", "paused"} <= {kind for _, kind in before}
        asked = [shown(*each)["pauses"][0]["arguments"] for each in [(ann, hers), (bob, his)]]
        assert asked == [{"coating": "zebrite"}, {"coating": "alumina"}]
        assert (ann.get("/runs").json(), stranger.get("/runs").status_code) == ([hers], 401)
        refused = [bob.get(f"/runs/{hers}/events"), bob.delete(f"/runs/{hers}"), bob.get("/runs/x")]
        assert [each.status_code for each in refused] == [404] * 3
        assert ann.post(f"/runs/{hers}/pauses/p", json={"approve": True}).status_code == 400
    assert list(tmp_path.glob("users/*/orders.txt")) == []
    # As if the kill had come just after his answer was stored. Nobody asks for his run again.
    stopped = Agent(home=home).get(his)
    stopped.answer(stopped.pauses[0].id, True)

    with serving(tmp_path) as (ann, bob, _):
        approve(ann, hers)
        after = progress(ann, hers, after=before[-1][0])
        progress(bob, his)
        assert [n for n, _ in before + after] == list(range(1, len(before + after) + 1))
        assert shown(ann, hers)["output"] == {"coating": "zebrite", "cycles": 2400}
        assert shown(bob, his)["output"] == {"coating": "alumina", "cycles": 1200}
        (receipt, coating), (_, other) = *orders(tmp_path, "ann"), *orders(tmp_path, "bob")
        assert (coating, other) == ("zebrite", "alumina")

        # The fork shares her question and notes, but has an order of its own.
        fork = ann.post(f"/runs/{hers}/forks", json={"checkpoint": 1}).json()["id"]
        approve(ann, fork)
        progress(ann, fork)
        kept = {run: shown(user, run) for user, run in [(ann, fork), (bob, his)]}
        assert [each["status"] for each in kept.values()] == ["completed"] * 2

        own = needles(home, receipt)
        assert traces(home, *own)
        ann.delete(f"/runs/{hers}").raise_for_status()
        assert (traces(home, *own), ann.get(f"/runs/{hers}").status_code) == (set(), 404)
        assert {fork: shown(ann, fork), his: shown(bob, his)} == kept
        assert_whole(home, fork)

        private = [*needles(home, "zebrite"), *needles(home, "kestrel"), hers.encode()]
        assert any("/index/" in each for each in traces(home, *private))
        ann.delete(f"/runs/{fork}").raise_for_status()
        assert (traces(home, *private), ann.get("/runs").json()) == (set(), [])
        assert shown(bob, his) == kept[his]
        assert_whole(home, his)


def needles(home, word):
    """The word, and the end of each compressed text that has it, as a free page would keep it."""
    holding = [body for body in bodies(home) if word.encode() in zlib.decompress(body)]
    assert holding
    return [word.encode(), *(body[-16:] for body in holding)]
