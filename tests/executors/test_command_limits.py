"""A coding agent that is at its limit, or signed out, holds its subgoal and uses no attempt."""

from datetime import timedelta
from zoneinfo import ZoneInfo

import pytest

from oncourse.testing import ManualClock
from tests.calls.research import attempts
from tests.executors.coding import GOAL, coder, repository

pytestmark = pytest.mark.slow


def limited(tmp_path, said):
    """A script that says this and fails, for as long as the file that it returns exists."""
    (limit := tmp_path / "limit").write_text(said)
    return f"echo >> {tmp_path}/starts; cat {limit} && exit 1; echo mended > app.txt", limit


@pytest.mark.parametrize("in_git", [False, True])
def test_a_usage_limit_is_waited_out_until_its_reset_while_the_rest_go_on(home, tmp_path, in_git):
    script, limit = limited(tmp_path, "You've hit your session limit · resets 8:30pm (Asia/Tokyo)")
    clock, cwd = ManualClock(), repository(tmp_path / "app") if in_git else None
    agent = coder(home, {"fix": script, "other": "echo hi > other.txt"}, cwd, clock=clock)
    run = agent.run(GOAL)
    (pause,) = run.pauses
    assert (pause.kind, pause.subgoal, run.subgoals[1].status) == ("cooldown", "fix", "done")
    assert f"{pause.until.astimezone(ZoneInfo('Asia/Tokyo')):%H:%M}" == "20:30"
    assert "hit your session limit" in pause.message
    limit.unlink()
    clock.advance(days=1)
    assert (agent.resume(run.id).status, attempts(run)) == ("completed", {1})
    assert (tmp_path / "starts").read_text() == "\n" * 2


def test_a_limit_that_never_ends_fails_the_attempt_within_a_day(home, tmp_path):
    script, _ = limited(tmp_path, "ERROR: You've hit your usage limit. Try again later.")
    clock = ManualClock()
    agent = coder(home, script, clock=clock, max_attempts=1)
    start, run = clock.now(), agent.run(GOAL)
    while run.pauses:
        clock.advance(seconds=(run.pauses[0].until - clock.now()).total_seconds())
        run = agent.resume(run.id)
    assert timedelta(hours=20) < clock.now() - start < timedelta(days=1)
    assert "usage limit or unreachable after 8 waits" in run.events(kind="merged")[0].result.why


def test_a_missing_login_waits_for_a_person(home, tmp_path):
    script, limit = limited(tmp_path, "Invalid API key · Please run /login")
    run = (agent := coder(home, script)).run(GOAL)
    assert [(pause.kind, "/login" in pause.message) for pause in run.pauses] == [("user", True)]
    limit.unlink()
    assert (agent.resume(run.id).status, attempts(run)) == ("completed", {1})


def test_such_words_earlier_in_the_output_are_an_ordinary_failure(home, tmp_path):
    script, _ = limited(tmp_path, "expected: usage limit reached\n1 failed\n2 passed\nin 3 s\n")
    run = coder(home, script, max_attempts=1).run(GOAL)
    assert (run.status, run.pauses) == ("incomplete", [])
