"""Pauses, from function and model executors. Cooldowns and budgets have files of their own."""

import asyncio
import json
import shlex
import sys
from datetime import timedelta
from types import SimpleNamespace

import pytest

from oncourse import Budget, InputError, OncourseError, Subgoal, ask, tool, wait_for, wait_until
from oncourse.testing import ManualClock, ScriptedModel, call, finish
from tests.calls.steps import after
from tests.processes import Diary, until
from tests.world import GOAL, agent, fact, read_page, reader, statuses, subgoals


class RateLimitError(Exception):
    status_code = 429
    response = SimpleNamespace(headers={"retry-after": "3600"})


def function_that_calls(function, arguments):
    return after(lambda: function(**arguments))


def coroutine_that_calls(function, arguments):
    async def executor(brief):
        function(**arguments)
        return reader(brief)

    return executor


def model_that_calls(function, arguments):
    def script(request):
        if request.turn == 1:
            return call(function.__name__, **json.loads(json.dumps(arguments, default=str)))
        if request.turn == 2:
            return call("read_page", name="a")
        return finish((fact("a"), [n for n, t in request.passages.items() if fact("a") in t]))

    return ScriptedModel(executor=script)


@pytest.mark.parametrize("caller", [function_that_calls, coroutine_that_calls, model_that_calls])
@pytest.mark.parametrize(
    "kind", ["approval", "question", "result", "until", "cooldown", "budget", "uncertain", "user"]
)
def test_each_kind_of_pause_stops_any_executor_and_uses_no_attempt(home, caller, kind):
    clock, calls = ManualClock(), []

    @tool(effect=kind == "uncertain", approval=kind == "approval")
    def step() -> None:
        """Take a step."""
        calls.append(kind)
        if len(calls) > 1:
            return
        if kind == "cooldown":
            raise RateLimitError
        if kind == "budget":
            clock.advance(hours=2)
        if kind == "user":
            agent(home).get("r").pause()
        if kind == "uncertain":
            raise KeyboardInterrupt

    function, arguments = {
        "question": (ask, {"question": "Which?"}),
        "result": (wait_for, {"name": "assay"}),
        "until": (wait_until, {"when": clock.now() + timedelta(hours=1)}),
    }.get(kind, (step, {}))

    def restarted():
        executor, budget = caller(function, arguments), Budget(time="1h")
        return agent(
            home, executor=executor, tools=[function, read_page], clock=clock, budget=budget
        )

    if kind == "uncertain":
        with pytest.raises(KeyboardInterrupt):
            restarted().run(GOAL, run_id="r")
        run = restarted().resume("r")
    else:
        run = restarted().run(GOAL, run_id="r")

    (pause,) = run.pauses
    assert (run.status, pause.kind, run.findings) == ("paused", kind, [])
    assert pause.subgoal == (None if kind in ("budget", "user") else "a")
    if kind != "user":
        assert restarted().resume("r").pauses == [pause]
    if pause.until:
        clock.advance(hours=1)
    elif kind != "user":
        run.answer(pause.id, {"budget": "9h", "uncertain": "done"}.get(kind, True))
    assert restarted().resume("r").status == "completed"
    assert run.subgoals[0].attempts == 1


def test_an_executor_restarts_with_its_calls_answered_and_each_answer_in_its_place(home):
    reads, got = [], []

    @tool
    def look() -> int:
        reads.append(1)
        return len(reads)

    def step():
        got.append([look(), ask("Which?"), look(), ask("Which?"), wait_for("assay")])

    asking = agent(home, executor=after(step))
    run = asking.run(GOAL)
    for answer in ["first", None, {"cycles": [800]}]:
        run.answer(run.pauses[0].id, answer)
        asking.resume(run.id)

    assert got == [[1, "first", 2, None, {"cycles": [800]}]]
    assert run.status == "completed"


def test_a_model_is_shown_the_answer_and_is_not_asked_its_earlier_turns_again(home):
    model = model_that_calls(ask, {"question": "Which?"})
    asking = agent(home, executor=model, tools=[ask, read_page])
    run = asking.run(GOAL)
    run.answer(run.pauses[0].id, "The ceramic one.")

    asking.resume(run.id)

    assert [request.turn for request in model.requests] == [1, 2, 3]
    assert "The ceramic one." in model.requests[1].messages[-1].text


def test_parallel_questions_get_their_own_answers_in_any_order(home):
    got = []

    async def executor(brief):
        got.append(await asyncio.gather(*(asyncio.to_thread(ask, each) for each in "xyz")))
        return reader(brief)

    asking = agent(home, executor=executor)
    run = asking.run(GOAL)
    while run.pauses:
        run.answer(run.pauses[-1].id, run.pauses[-1].message.upper())
        asking.resume(run.id)

    assert got == [["X", "Y", "Z"]]


def test_a_retry_gets_a_result_that_was_delivered_but_asks_its_question_afresh(home):
    got = []

    def executor(brief):
        got.append([wait_for("assay"), ask("Which?")])
        return reader(brief) if brief.attempt == 2 else None

    retrying = agent(home, executor=executor)
    run = retrying.run(GOAL)
    for answer in (800, "This one.", "That one."):
        run.answer(run.pauses[0].id, answer)
        retrying.resume(run.id)

    assert (run.status, got) == ("completed", [[800, "This one."], [800, "That one."]])


def test_except_exception_does_not_swallow_a_pause(home):
    went_on = []

    def step():
        try:
            ask("Which?")
        except Exception:
            went_on.append(True)

    assert agent(home, executor=after(step)).run(GOAL).status == "paused"
    assert went_on == []


def test_a_paused_subgoal_frees_its_slot_and_holds_up_only_its_dependants(home):
    def executor(brief):
        if brief.subgoal.id == "a":
            ask("Which?")
        return reader(brief)

    plan = [*subgoals("a", "b"), Subgoal(id="c", task="c", after=["a"])]
    run = agent(home, plan, executor, concurrency=1).run(GOAL)

    assert statuses(run) == {"a": "paused", "b": "done", "c": "open"}


def test_a_live_run_takes_an_answer_with_no_resume(home):
    def executor(brief):
        if brief.subgoal.id == "a":
            ask("Which?")
        else:
            run = agent(home).get("r")
            run.answer(until(lambda: run.pauses)[0].id, "This one.")
            until(lambda: statuses(run)["a"] == "done")
        return reader(brief)

    assert agent(home, subgoals("a", "b"), executor).run(GOAL, run_id="r").status == "completed"


def test_silence_never_ends_a_run(home):
    clock = ManualClock()
    asking = agent(home, executor=after(lambda: ask("Which?")), clock=clock, timeout="1h")
    run = asking.run(GOAL)
    pauses = run.pauses
    clock.advance(weeks=520)

    assert asking.resume(run.id, wait=True).pauses == pauses
    run.answer(pauses[0].id, "This one.")
    assert asking.resume(run.id).status == "completed"


@pytest.mark.parametrize(
    ("function", "value", "message"),
    [
        (ask, " ", "ask takes a text"),
        (wait_for, "x" * 20_001, "wait_for takes a text"),
        (wait_until, "tomorrow", "a datetime or a timedelta"),
        (wait_until, timedelta.max, "too far"),
    ],
    ids=["blank", "long", "text", "endless"],
)
def test_a_pause_that_makes_no_sense_fails_its_attempt_and_says_why(home, function, value, message):
    run = agent(home, executor=after(lambda: function(value)), max_attempts=1).run(GOAL)
    assert message in run.subgoals[0].failure


def test_pausing_outside_an_attempt_is_an_error():
    with pytest.raises(OncourseError, match="ask was called outside an attempt"):
        ask("Which?")


def test_a_bad_answer_is_refused_and_the_pause_stays_open(home):
    run = agent(home, executor=after(lambda: ask("Which?"))).run(GOAL)
    (pause,) = run.pauses
    nested = []
    for _ in range(5_000):
        nested = [nested]

    with pytest.raises(InputError, match=f"Open now: {pause.id}"):
        run.answer("p0", "yes")
    for value in (object(), "x" * 1_000_001, nested, b"\xff"):
        with pytest.raises(InputError):
            run.answer(pause.id, value)
    assert run.pauses == [pause]


def test_on_pause_tells_once_for_each_pause_and_a_question_stays_text(home, tmp_path):
    question = f"$(touch {tmp_path}/ran); `touch {tmp_path}/ran` 'Which?'"
    script = (
        "import json, os, sys; "
        "print(json.dumps([os.environ['ONCOURSE_PAUSE_MESSAGE'], json.load(sys.stdin)['kind']]))"
    )
    command = shlex.join([sys.executable, "-Sc", script]) + f" >> {tmp_path}/diary.jsonl"

    def restarted():
        executor = after(lambda: (ask(question), wait_for("assay")))
        return agent(home, executor=executor, on_pause=command)

    run = restarted().run(GOAL)
    restarted().resume(run.id)
    run.answer(run.pauses[0].id, "This one.")
    restarted().resume(run.id)
    restarted().resume(run.id)

    assert Diary(home).read() == [[question, "question"], ["assay", "result"]]
    assert not (tmp_path / "ran").exists()


def test_an_on_pause_that_fails_is_reported_and_does_not_stop_the_run(home):
    run = agent(home, executor=after(lambda: ask("Which?")), on_pause="exit 7").run(GOAL)
    assert run.status == "paused"
    assert "exit status 7" in (run.folder / "progress.md").read_text()


def test_on_pause_may_answer(home):
    def approve(pause):
        agent(home).get("r").answer(pause.id, "This one.")

    asking = agent(home, executor=after(lambda: ask("Which?")), on_pause=approve)
    assert asking.run(GOAL, run_id="r").status == "completed"


def test_no_executor_starts_until_a_person_approves_a_plan(home):
    started = []

    def planner(view):
        return subgoals("c") if "refused that plan" in view.text else subgoals("a", "b")

    reviewed = agent(home, planner, after(lambda: started.append(1)), review_plan=True)
    run = reviewed.run(GOAL)
    (first,) = run.pauses
    assert (first.kind, first.subgoal, "2 subgoals" in first.message) == ("approval", None, True)

    run.answer(first.id, False)
    (second,) = reviewed.resume(run.id).pauses
    assert ("- c: c" in second.message, started) == (True, [])
    run.answer(second.id, True)

    assert reviewed.resume(run.id).status == "completed"
    assert statuses(run) == {"a": "cancelled", "b": "cancelled", "c": "done"}
    assert reviewed.replay(run.id).difference is None
