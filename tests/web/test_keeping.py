"""One real server, and what it does with the runs and requests that come its way."""

import json
import signal
import sqlite3
import stat
import sys
from contextlib import chdir, closing
from itertools import count
from pathlib import Path

import psutil
import pytest

from tests.processes import until
from tests.web.served import CLOCK, DIARY, here
from tests.web.server_process import AGENT, Collector, Server, oncourse

pytestmark = pytest.mark.slow

_numbers = count()


@pytest.fixture(scope="module")
def collector():
    with Collector() as collector:
        yield collector


@pytest.fixture(scope="module")
def server(tmp_path_factory, collector):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("served"))
        patch.setattr(sys, "path", sys.path.copy())
        CLOCK.set("2030-01-01T00:00Z")
        env = {"OTEL_EXPORTER_OTLP_ENDPOINT": collector.url}
        with Server("--agent", AGENT, "--max-runs", "2", env=env) as server:
            yield server
            assert server.stop(signal.SIGTERM) == 0
            assert server.token not in server.log


def start(name, step=None):
    """A run that waits to be told its step. With one given, `oncourse answer` tells it."""
    run = here().run(name, run_id=name)
    if step:
        assert oncourse("answer", name, run.pauses[0].id, step) == 0
    return run


def see_another_through(server):
    """Then the server has looked at every run since this was called."""
    run = start(f"other-{next(_numbers)}", "finish")
    server.says(f"{run.id}: completed")


def test_an_answer_from_another_process_is_enough_and_the_sitting_is_traced(server, collector):
    assert oncourse("run", "asked", "--agent", AGENT, "--id", "asked") == 3
    run = here().get("asked")

    assert oncourse("answer", "asked", run.pauses[0].id, "finish") == 0
    server.says("asked: completed")

    assert (run.status, len(run.findings)) == ("completed", 1)
    names = {name for *about, name in collector.spans if about == ["oncourse", "asked"]}
    tools = {"execute_tool post", "execute_tool read_page"}
    assert names == {"invoke_workflow oncourse", "invoke_agent default", "gate", *tools}


def test_commands_ask_for_a_resume_only_where_no_server_will_do_it(server, capfd, tmp_path):
    start("told", "sleep")
    assert "Next: oncourse log told" in capfd.readouterr().out
    server.says("told: paused. It waits until")
    oncourse("status", "told")
    assert "`oncourse serve` will wake it" in capfd.readouterr().out

    oncourse("pause", "told")
    oncourse("note", "told", "Later.")
    assert capfd.readouterr().out.count("Next: oncourse resume told") == 2
    oncourse("close", "told")

    with chdir(tmp_path):
        CLOCK.set("2030-01-01T00:00Z")
        with Server():
            pass  # Killed, so it tidies nothing away.
        start("alone", "finish")
    assert "Next: oncourse resume alone" in capfd.readouterr().out


def test_a_timer_is_woken_when_it_is_due_and_not_before(server):
    run = start("sleeper", "sleep")
    server.says("sleeper: paused. It waits until")

    CLOCK.advance(days=2, seconds=-1)
    see_another_through(server)
    assert (run.status, server.log.count("sleeper: going on")) == ("paused", 1)

    CLOCK.advance(seconds=1)
    server.says("sleeper: completed")


def test_a_persons_pause_is_kept_and_an_edit_of_the_goal_file_is_taken_in(server):
    held, edited = start("held"), start("edited")
    held.pause()
    held.answer(held.pauses[0].id, "finish")
    goal = edited.folder / "goal.md"
    see_another_through(server)

    goal.write_text(goal.read_text() + "\n## Constraints\n- No hearsay.\n")

    server.says("edited: paused. It has a question for you.")
    assert edited.goal.constraints == ["No hearsay."]
    assert (held.status, "held:" in server.log) == ("paused", False)


def test_runs_past_the_limit_wait_their_turn(server):
    Path("hold").touch()
    before = len(DIARY.read())
    runs = [start(f"turn-{n}", "work") for n in range(3)]
    until(lambda: sum(what == "working" for what, _ in DIARY.read()[before:]) >= 2)
    # A line about another run shows that the server has looked again.
    unlucky = start("damaged")
    (damaged := unlucky.folder / ".state" / "goal.json").unlink()
    damaged.mkdir()
    unlucky.note("Look here.")
    server.says("damaged: cannot go on")
    assert [run.status for run in runs] == ["running", "running", "paused"]

    Path("hold").unlink()

    for run in runs:
        server.says(f"{run.id}: completed")
    damaged.rmdir()
    unlucky.close()


def test_runs_that_crash_at_every_resume_wait_longer_each_time(server):
    faults = {
        "die": "Its process died (signal 9).",
        "exit": "Its process died (exit status 0).",
        "terminate": "Its process was told to stop (SIGTERM).",
        "raise": "ValueError: the planner has a bug (at served.py:",
    }
    runs = [start(step, step) for step in faults]

    def tries(name):
        return sum(line.startswith(f"{name}: going on") for line in server.log.splitlines())

    for step, message in faults.items():
        server.says(f"{step}: cannot go on")
        assert message in server.log
    see_another_through(server)
    assert [tries(step) for step in faults] == [1, 1, 1, 1]

    for run in runs[1:3]:
        run.close()
    CLOCK.advance(seconds=5)
    server.says("die: cannot go on", times=2)
    server.says("raise: cannot go on", times=2)
    CLOCK.advance(seconds=29)
    # Another process's try is no reason to hurry, or two servers would spin each other.
    with pytest.raises(ValueError, match="has a bug"):
        here().resume("raise")
    see_another_through(server)
    assert (tries("die"), tries("raise")) == (2, 2)

    # A person who steers it need not wait.
    runs[0].note("Try again.")
    server.says("die: cannot go on", times=3)
    runs[0].close()
    Path("raise").unlink()
    CLOCK.advance(seconds=1)
    server.says("raise: completed")
    assert DIARY.read().count(["post", "die"]) == 1


def test_a_run_with_a_damaged_record_is_named_once_and_the_rest_go_on(server):
    start("unreadable").note("To be damaged.")
    server.says("unreadable: paused")
    with closing(sqlite3.connect("home/ledger.db")) as sql, sql:
        last = "SELECT run, id + 1, at, 'unheard_of', NULL, NULL, NULL, '{}' FROM events"
        sql.execute(f"INSERT INTO events {last} ORDER BY run DESC, id DESC LIMIT 1")

    see_another_through(server)

    server.says("unreadable: cannot go on")


def test_it_listens_on_loopback_alone(server):
    sockets = psutil.Process(server.process.pid).net_connections()

    assert [each.laddr for each in sockets if each.status == "LISTEN"] == [
        ("127.0.0.1", server.port)
    ]


@pytest.mark.parametrize("method", ["GET", "POST", "OPTIONS"])
@pytest.mark.parametrize("path", ["/", "/api/runs", "/page/index.html", "/nothing"])
def test_a_foreign_host_or_origin_is_refused_first_and_then_a_missing_token(server, method, path):
    def status(**headers):
        return server.request(path, method, **headers).status

    own = f"127.0.0.1:{server.port}"
    for token in ({}, {"Authorization": f"Bearer {server.token}"}):
        for host in ("example.org", f"example.org:{server.port}", "127.0.0.1.example.org", ""):
            assert status(Host=host, **token) == 400
        for origin in ("http://example.org", "null", "http://127.0.0.1:1", f"https://{own}", ""):
            assert status(Origin=origin, **token) == 403
    assert status() == status(Origin=f"http://{own}") == 401
    for wrong in ("Bearer", f"Bearer {server.token[:-1]}", f"Basic {server.token}", "Bearer é"):
        assert status(Authorization=wrong) == 401


def test_the_token_lets_a_request_in_and_the_pages_cookie_opens_no_data(server):
    page = server.request(f"/?token={server.token}")
    cookie = page.headers["set-cookie"].partition(";")[0]
    tunnel = {"Host": "localhost:9000", "Origin": "http://localhost:9000"}
    runs = server.request("/api/runs", Authorization=f"Bearer {server.token}", **tunnel)

    assert (page.status, runs.status, "items" in json.loads(runs.body)) == (200, 200, True)
    assert [server.request(path, Cookie=cookie).status for path in ("/", "/api/runs")] == [200, 401]
    assert server.token not in cookie
    assert stat.S_IMODE(Path("home/serve.token").stat().st_mode) == 0o600


def test_a_port_in_use_gets_one_line(server, capfd):
    assert oncourse("serve", "--port", server.port) == 2

    assert capfd.readouterr() == (
        "",
        f"Error: Cannot listen on port {server.port}: Address already in use. Pass another with "
        "--port N, or --port 0 for any that is free.\n",
    )


@pytest.mark.parametrize("package", ["fastapi", "uvicorn"])
def test_a_missing_extra_gets_one_line(package, monkeypatch, capfd):
    monkeypatch.setitem(sys.modules, package, None)

    assert oncourse("serve") == 2

    said = "Error: `oncourse serve` needs an extra: pip install 'oncourse[web]'\n"
    assert capfd.readouterr() == ("", said)
