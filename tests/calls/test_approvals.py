"""An approval is for one call, and its answer reaches no other."""

import asyncio

import pytest
from langchain_core.messages import ToolMessage

from oncourse import InputError, tool
from oncourse.testing import ScriptedModel, call, finish
from tests.calls.steps import mailer, sending
from tests.processes import Diary, crash, die
from tests.world import GOAL, agent, fact, read_page, reader, statuses, subgoals

pytestmark = pytest.mark.slow


def test_an_approval_binds_to_the_arguments_shown(home):
    send, to = mailer(home, approval=True), ["board"]
    fickle = agent(home, executor=lambda brief: send(to[0]))
    run = fickle.run(GOAL)
    run.answer(run.pauses[0].id, True)
    to[0] = "press"

    assert [pause.arguments for pause in fickle.resume(run.id).pauses] == [{"to": "press"}]
    assert Diary(home).read() == []


def three_approvals(home, shape):
    """`a`, `b` and `c` each await approval: as three subgoals, or as one's parallel calls."""
    send = mailer(home, approval=True)
    if shape == "subgoals":
        return sending(home, send, planner=subgoals(*"abc"), max_attempts=1)
    if shape == "model":

        def script(request):
            if request.turn == 1:
                return [*(call("send", to=to) for to in "abc"), call("read_page", name="a")]
            results = [each for each in request.messages if isinstance(each, ToolMessage)]
            Diary(home, "results").note([[each.status, each.text] for each in results])
            return finish((fact("a"), [n for n, t in request.passages.items() if fact("a") in t]))

        return agent(home, executor=ScriptedModel(executor=script), tools=[send, read_page])

    @tool(approval=True)
    async def send(to: str) -> None:
        Diary(home).note(to)

    async def gathering(brief):
        await asyncio.gather(*map(send, "abc"), return_exceptions=True)
        return reader(brief)

    return agent(home, executor=gathering)


def killed_with_three_approvals(home, shape):
    three_approvals(home, shape).run(GOAL, run_id="r")
    die()


@pytest.mark.parametrize("shape", ["subgoals", "model", "function"])
def test_of_three_approvals_across_a_restart_each_answer_reaches_only_its_own(home, shape):
    crash(killed_with_three_approvals, home, shape)
    restarted = three_approvals(home, shape)
    run = restarted.get("r")
    asked = {pause.arguments["to"]: pause for pause in run.pauses}

    run.answer(asked["c"].id, True)
    run.answer(asked["a"].id, False)
    restarted.resume("r")

    assert Diary(home).read() == ["c"]
    assert (run.status, run.pauses) == ("paused", [asked["b"]])
    run.answer(asked["b"].id, True)
    restarted.resume("r")
    assert Diary(home).read() == ["c", "b"]
    assert {subgoal.attempts for subgoal in run.subgoals} == {1}
    if shape == "model":
        ((refused, *others),) = Diary(home, "results").read()
        assert refused == ["error", "Refused: a person did not approve it"]
        assert [status for status, _ in others] == ["success"] * 3
    if shape == "subgoals":
        assert statuses(run) == {"a": "failed", "b": "done", "c": "done"}


def test_an_answer_given_twice_does_not_satisfy_a_later_pause(home):
    send = mailer(home, approval=True)
    twice = agent(home, executor=lambda brief: (send("board"), send("board")))
    run = twice.run(GOAL)
    (first,) = run.pauses

    run.answer(first.id, True)
    run.answer(first.id, True)
    (second,) = twice.resume(run.id).pauses
    run.answer(first.id, True)

    assert twice.resume(run.id).pauses == [second]
    assert Diary(home).read() == ["board"]
    with pytest.raises(InputError, match="already answered True"):
        run.answer(first.id, False)


@pytest.mark.parametrize("value", ["no", "False", 1, None])
def test_only_true_or_false_answers_an_approval(home, value):
    run = sending(home, mailer(home, approval=True)).run(GOAL)
    with pytest.raises(InputError, match="True or False"):
        run.answer(run.pauses[0].id, value)
    assert len(run.pauses) == 1
