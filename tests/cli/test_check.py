"""`oncourse check`, and what the first line of a run says of its models."""

import os
import signal

import pytest

from tests.calls.research import answer, role_of
from tests.claude_api import CONSOLE_LIMIT, Failure, Reply
from tests.providers.openai_api import OpenAI
from tests.providers.routes import ROUTES
from tests.providers.stand_in import KEY, serving

pytestmark = pytest.mark.slow


def obliging(request):
    name, arguments = ("finish", {}) if request.said[1:] else ("page", {"start": 1})
    if (request.schema or {}).get("title") == "Action":
        return Reply({"action": {"tool": name, "arguments": arguments}})
    if (role := role_of(request)) == "executor":
        return Reply(calls=[(name, arguments)])
    return Reply(answer(role, request.said))


@pytest.mark.parametrize("name", ROUTES)
def test_each_kind_of_request_is_made_once_and_its_cost_is_given(cli, tmp_path, name):
    kind, model = ROUTES[name]
    with serving(kind(obliging)) as api:
        done = cli("check", "--model", model, "--json")
    (checked,) = done.json["models"]
    assert (done.code, len(api.requests), len(checked["trials"])) == (0, 8, 8)
    assert (checked["usage"]["dollars"] > 0) == (name != "ollama")
    assert list(tmp_path.iterdir()) == []


def test_an_error_of_the_account_is_given_in_the_providers_words_and_ends_the_check(cli):
    with serving(ROUTES["anthropic"][0](lambda request: CONSOLE_LIMIT)) as api:
        done = cli("check", "--model", "claude-sonnet-5-6")
    assert (done.code, len(api.requests), done.out.count("skipped")) == (1, 1, 7)
    assert CONSOLE_LIMIT.message in done.out and "0 of 8 kinds of request work" in done.out


def test_what_does_not_work_is_told_apart_from_what_does(cli):
    def respond(request):
        if request.tools:
            return Failure(400, "", f"No tools for the key {KEY}.")
        return Reply("Gladly!") if role_of(request) == "judge" else obliging(request)

    with serving(OpenAI(respond)):
        done = cli("check", "--model", "openai:gpt-4o", "--context", "50k")
    lines = [" ".join(line.split()) for line in done.out.splitlines()]
    assert (done.code, lines[0]) == (1, "openai:gpt-4o (context 50,000 tokens, as given)")
    assert lines[1] == "ok plan 1,100 tokens, $0.0025"
    assert lines[2] == "failed verdict the reply could not be used: it was not JSON"
    assert "HTTP 400: No tools for the key" in lines[7] and KEY not in done.out
    assert lines[-1] == "5 of 8 kinds of request work. Spent 6,600 tokens, $0.0150."


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "set ANTHROPIC_API_KEY"),
        (["--model", "offline"], "makes no requests"),
        (["--model", "google_genai:gemini-3.5-flash"], "GOOGLE_API_KEY"),
        (["--effort", "judge=low"], "Give one value"),
    ],
)
def test_a_check_that_cannot_start_says_why(cli, words, message):
    done = cli("check", *words)
    assert done.code == 2 and message in done.err


def test_the_first_line_of_a_run_says_what_was_assumed_and_a_resume_can_change_it(cli, papers):
    with serving(OpenAI(obliging), refusals=True):
        os.environ["OPENAI_API_KEY"] = "revoked-0123456789"
        done = cli("run", "Which lasts?", "--sources", papers, "--model", "openai:homemade")
        assert "(context 8,000 tokens, assumed; set it with --context;" in done.err.splitlines()[0]
        cli("resume", "--context", "planner=64k,judge=16,384", "--effort", "executor=low")
        line = cli("resume").err.splitlines()[0]
    assert "as planner, writer (context 64,000 tokens, as given;" in line
    assert "as judge (context 16,384 tokens" in line and "effort low" in line


def test_a_worker_on_a_system_without_unix_signals_says_so(cli, monkeypatch):
    monkeypatch.delattr(signal, "SIGHUP")
    done = cli("worker")
    assert done.code == 2 and "On Windows, run it in WSL" in done.err
