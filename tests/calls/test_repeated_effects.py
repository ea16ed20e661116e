"""An effect that comes again under another name is known by its arguments, keys and all."""

import pytest

from tests.calls.steps import after, mailer
from tests.processes import Diary
from tests.world import GOAL, agent

PASSWORD = "made-up-7-for-the-mailer"


@pytest.fixture(params=["board", f"board:{PASSWORD}"])
def to(request, monkeypatch):
    monkeypatch.setenv("MAILER_PASSWORD", PASSWORD)
    return request.param


def test_a_fork_asks_before_it_repeats_its_parents_effect_under_a_new_name(home, to):
    send, renamed = mailer(home), mailer(home, keyed=True)
    parent = agent(home, executor=after(lambda: send(to))).run(GOAL)

    def send_two():
        renamed("someone else")
        renamed(to)

    fork = agent(home, executor=after(send_two)).fork(parent.id, parent.checkpoints()[0].id)

    (pause,) = fork.pauses
    assert "went on to call send with these arguments" in pause.message
    assert [Diary(home).read()[0], len(Diary(home).read())] == [to, 2]


def test_a_retry_asks_before_it_repeats_an_effect_under_a_new_name(home, to):
    send, renamed = mailer(home), mailer(home, keyed=True)

    def executor(brief):
        (send if brief.attempt == 1 else renamed)(to)
        raise ConnectionError("reset")

    (pause,) = agent(home, executor=executor).run(GOAL).pauses

    assert (pause.kind, pause.tool, Diary(home).read()) == ("approval", "send_keyed", [to])
