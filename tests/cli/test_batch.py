"""`--batch` from the shell: the run parks with no process, and `serve` or `resume` collects."""

import os
import signal

import pytest

from oncourse import Agent
from tests.batch.job import batches
from tests.calls.research import diligent, role_of
from tests.processes import until
from tests.web.server_process import Server

pytestmark = pytest.mark.slow

RUN = "run", "How long did alumina last?", "--sources", "papers", "--id", "r", "--batch"


def judge_only(request):
    assert role_of(request) == "judge"
    return diligent(request)


@pytest.fixture
def api(cli, papers):
    with batches(judge_only) as api:
        yield api


def start(cli):
    return cli(*RUN, "--model", "offline", "--judge", "claude-sonnet-5-6", "--home", "home")


def test_the_run_exits_status_names_the_batch_and_a_resume_collects(cli, api):
    done = start(cli)
    (batch,) = api.batches
    status = cli("status", "--home", "home")
    assert (done.code, status.next.partition(" --")[0]) == (3, "oncourse resume r")
    assert "It waits for the replies to 1 model call" in status.out and batch in status.out
    assert "THE RESULT" not in done.err and "send_batch" not in status.out
    while done.code == 3:
        api.finish()
        done = cli("resume", "--no-wait", "--home", "home")
    assert (done.code, api.direct) == (0, 0) and "1,200 cycles" in done.out


def test_serve_collects_when_the_timer_ends(cli, api):
    start(cli)
    run = Agent(home="home").get("r")
    with Server("--home", "home") as server:
        while until(lambda: run.status == "completed" or run.pauses) is not True:
            if run.status == "paused":
                api.finish()
                run.answer(run.pauses[0].id, "now")
        assert server.stop(signal.SIGTERM) == 0
    assert run.findings and run.usage.calls == len(api.requests) > 1 and api.direct == 0


def test_close_with_no_key_prints_the_batch(cli, api):
    start(cli)
    del os.environ["ANTHROPIC_API_KEY"]
    with cli.spawn("close", "r", "--home", "home") as child:
        _, err = child.communicate()
    assert child.returncode == 0 and next(iter(api.batches)) in err.decode()


def test_a_model_that_is_not_claude_is_refused(cli, papers):
    done = cli(*RUN, "--model", "openai:gpt-5.6")
    assert done.code == 2 and "This run has openai:gpt-5.6" in done.err
