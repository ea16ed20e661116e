"""An effect happens once, or its subgoal pauses, whatever becomes of the calls around it."""

import asyncio
import threading
from contextlib import suppress
from contextvars import copy_context

import pytest
from langgraph.graph import START, MessagesState, StateGraph

from oncourse import ToolError, ask, tool
from tests.calls.steps import after, in_a_graph, mailer
from tests.processes import PATIENCE, Diary, beside, until
from tests.world import GOAL, agent, statuses, subgoals


class RateLimitError(Exception):
    status_code = 429

    def __init__(self):
        self.headers = {"retry-after": "0"}


def failing(errors, work):
    """A plain tool that does its work, and then raises each of the errors in turn."""

    @tool
    def send_and_track() -> str:
        work()
        if errors:
            raise errors.pop()
        return "Friday"

    return send_and_track


@pytest.mark.parametrize("executor", [after, in_a_graph])
@pytest.mark.parametrize("keyed", [False, True])
def test_a_tool_that_is_tried_again_gets_the_receipts_of_its_effects(home, keyed, executor):
    send, errors = mailer(home, keyed=keyed), [RateLimitError(), RateLimitError()]

    @tool
    def send_twice() -> None:
        send("board"), send("board")

    outer = failing(errors, lambda: (send("chair"), send_twice()))
    run = agent(home, executor=executor(outer), max_attempts=1).run(GOAL)

    assert (errors, run.pauses, len(Diary(home).read())) == ([], [], 3)


def test_a_tool_that_is_tried_again_makes_its_failed_calls_again(home):
    read, got = failing([ValueError()], lambda: None), []

    def work():
        with suppress(ValueError):
            got.append(read())

    agent(home, executor=after(failing([RateLimitError()], work))).run(GOAL)

    assert got == ["Friday"]


def test_a_try_that_rewords_an_inner_effect_needs_approval(home):
    send, words = mailer(home), ["second", "first"]
    outer = failing([RateLimitError()], lambda: send(words.pop()))

    run = agent(home, executor=after(outer)).run(GOAL)

    assert ([pause.kind for pause in run.pauses], Diary(home).read()) == (["approval"], ["first"])


@pytest.mark.parametrize("executor", [after, in_a_graph])
@pytest.mark.parametrize("repeatable", [False, True])
def test_calling_a_failed_tool_again_does_not_repeat_its_effect(home, repeatable, executor):
    send = mailer(home, repeatable=repeatable)
    outer = failing([ValueError()], lambda: send("board"))

    def insist():
        with suppress(ValueError):
            outer()
        outer()

    run = agent(home, executor=executor(insist)).run(GOAL)

    assert ([pause.kind for pause in run.pauses], Diary(home).read()) == (["approval"], ["board"])


def test_a_thread_that_a_failed_try_left_behind_starts_no_effect(home):
    send, go, left = mailer(home), threading.Event(), []

    def late():
        go.wait(PATIENCE)
        send("board")

    def work():
        if left:
            go.set()
            assert isinstance(left[0].exception(PATIENCE), ToolError)
            send("board")
        else:
            left.append(beside(copy_context().run, late))

    run = agent(home, executor=after(failing([RateLimitError()], work)), max_attempts=1).run(GOAL)

    assert (run.status, Diary(home).read()) == ("completed", ["board"])


def test_an_effect_inside_a_recorded_call_does_not_make_a_later_one_ask(home):
    send = mailer(home)
    outer = failing([], lambda: send("board"))
    asking = agent(home, executor=after(lambda: (outer(), ask("Go on?"), send("chair"))))
    run = asking.run(GOAL)
    run.answer(run.pauses[0].id, "yes")

    assert (asking.resume(run.id).status, Diary(home).read()) == ("completed", ["board", "chair"])


def test_of_two_calls_that_were_both_cleared_only_one_starts_the_effect(home):
    send, left, judged = mailer(home), [], threading.Semaphore(0)
    both = threading.Barrier(2, timeout=PATIENCE)

    def judge(case):
        if case.kind == "action" and len(left) < 3:
            left.append(None)
            judged.release()
            both.wait()
        return True

    def work():
        if left:
            try:
                send("board")
            finally:
                left[0].exception(PATIENCE)
        else:
            left.append(None)
            left[0] = beside(copy_context().run, send, "board")
            judged.acquire()

    agent(home, executor=after(failing([RateLimitError()], work)), judge=judge).run(GOAL)

    assert Diary(home).read() == ["board"]


def hanging(home):
    @tool(effect=True)
    async def pay() -> None:
        Diary(home).note("paid")
        if len(Diary(home).read()) == 1:
            await asyncio.Event().wait()

    return pay


@pytest.mark.parametrize("nested", [False, True])
def test_an_effect_that_its_executor_cancels_and_calls_again_is_uncertain(home, nested):
    pay = hanging(home)

    @tool
    async def check_out() -> None:
        await pay()

    async def executor(brief):
        call = check_out if nested else pay
        first = asyncio.create_task(call())
        await asyncio.to_thread(until, Diary(home).read)
        first.cancel()
        await asyncio.wait([first])
        await call()

    run = agent(home, executor=executor).run(GOAL)

    assert ([pause.kind for pause in run.pauses], Diary(home).read()) == (["uncertain"], ["paid"])


def test_the_report_names_an_effect_that_was_dropped_with_no_receipt(home):
    pay = hanging(home)

    async def executor(brief):
        await pay()

    paying = agent(home, executor=executor, judge=lambda case: not case.goal.out_of_scope)
    driving = beside(paying.run, GOAL, run_id="r")
    until(Diary(home).read)
    paying.get("r").amend(GOAL.model_copy(update={"out_of_scope": ["Coating a."]}))

    listed = driving.result(PATIENCE).report.partition("## Uncertain effects")[2]

    assert "- pay: 1 call by subgoal a" in listed
    assert paying.replay("r").identical


@pytest.mark.parametrize("nested", [False, True])
def test_an_effect_that_one_task_of_a_graph_cancels_needs_approval_in_another(home, nested):
    pay = hanging(home)

    @tool
    async def check_out() -> None:
        await pay()

    call = check_out if nested else pay

    async def gives_up(state):
        first = asyncio.create_task(call())
        await asyncio.to_thread(until, Diary(home).read)
        first.cancel()
        await asyncio.wait([first])

    async def falls_back(state):
        await call()

    graph = StateGraph(MessagesState).add_sequence([gives_up, falls_back])
    run = agent(home, executor=graph.add_edge(START, "gives_up").compile()).run(GOAL)

    assert ([pause.kind for pause in run.pauses], Diary(home).read()) == (["approval"], ["paid"])


def test_a_call_that_a_cancelled_subgoal_left_uncertain_needs_approval_in_its_successor(home):
    pay = hanging(home)

    async def executor(brief):
        await pay()

    def planner(view):
        return subgoals("b" if view.goal.out_of_scope else "a")

    def judge(case):
        return case.text not in case.goal.out_of_scope

    paying = agent(home, planner, executor, judge=judge)
    driving = beside(paying.run, GOAL, run_id="r")
    until(Diary(home).read)
    paying.get("r").amend(GOAL.model_copy(update={"out_of_scope": ["a"]}))
    run = driving.result(PATIENCE)

    assert (statuses(run), Diary(home).read()) == ({"a": "cancelled", "b": "paused"}, ["paid"])
    assert "Subgoal a began this same call" in run.pauses[0].message
