"""Tools that change the world: intents, receipts, keys, approvals and the check of an action."""

import asyncio
import threading
from contextlib import suppress
from itertools import count

import pytest
from langchain_core.messages import ToolMessage

from oncourse import ActionRefusedError, Artifact, Goal, InputError, Verdict, ask, tool
from oncourse.testing import ScriptedModel, call, finish
from tests.processes import PATIENCE, Diary, beside, crash, die, until
from tests.world import GOAL, agent, fact, found, read_page, reader, statuses, subgoals


def mailer(home, *, keyed=False, then=lambda: None, **marks):
    """A `send` tool that notes each call in the diary."""

    def send(to: str) -> str:
        """Send the summary."""
        Diary(home).note(to)
        then()
        return f"sent to {to}"

    def send_keyed(to: str, idempotency_key: str) -> str:
        """Send the summary."""
        Diary(home).note([to, idempotency_key])
        then()
        return f"sent to {to}"

    return tool(effect=True, **marks)(send_keyed if keyed else send)


def sending(home, send, **settings):
    def executor(brief):
        send(brief.subgoal.task)
        return reader(brief)

    return agent(home, executor=executor, **settings)


def refused_once(brief):
    """A first attempt that the gate refuses."""
    return Artifact() if brief.attempt == 1 else reader(brief)


def killed_in_the_effect(home, keyed):
    sending(home, mailer(home, keyed=keyed, then=die)).run(GOAL, run_id="r")


def test_an_intent_is_on_disk_before_the_effect_and_a_receipt_after(home):
    def kinds():
        events = agent(home).get("r").events(kind=["intent", "tool_call"])
        return [event.kind for event in events if event.tool == "send"]

    during = []
    sending(home, mailer(home, then=lambda: during.extend(kinds()))).run(GOAL, run_id="r")

    assert during == ["intent"]
    assert kinds() == ["intent", "tool_call"]


def test_killed_before_its_receipt_a_keyed_tool_is_called_with_the_same_key(home):
    crash(killed_in_the_effect, home, True)
    assert agent(home).get("r").status == "interrupted"

    run = sending(home, mailer(home, keyed=True)).resume("r")

    first, second = Diary(home).read()
    assert first == second
    assert (run.status, run.subgoals[0].attempts) == ("completed", 1)


@pytest.mark.parametrize(("answer", "sends"), [("done", 1), ("retry", 2)])
def test_killed_before_its_receipt_an_unkeyed_tool_waits_for_a_person(home, answer, sends):
    crash(killed_in_the_effect, home, False)
    again = sending(home, mailer(home))

    again.resume("r")
    run = again.resume("r")

    (pause,) = run.pauses
    assert (pause.kind, pause.tool, pause.arguments) == ("uncertain", "send", {"to": "a"})
    assert Diary(home).read() == ["a"]
    with pytest.raises(InputError, match=r'"done".*"retry"'):
        run.answer(pause.id, True)
    run.answer(pause.id, answer)
    assert again.resume("r").status == "completed"
    assert Diary(home).read() == ["a"] * sends


def killed_in_the_retry(home):
    sending(home, mailer(home, then=die)).resume("r")


def test_one_retry_answer_allows_one_more_call(home):
    crash(killed_in_the_effect, home, False)
    again = sending(home, mailer(home))
    run = again.resume("r")
    (first,) = run.pauses
    run.answer(first.id, "retry")

    crash(killed_in_the_retry, home)

    (second,) = again.resume("r").pauses
    assert (second.kind, second.id == first.id) == ("uncertain", False)
    assert Diary(home).read() == ["a", "a"]


def test_an_unkeyed_effect_that_raised_may_have_happened_so_its_retry_asks(home):
    def lose_the_reply():
        raise ConnectionError("reset")

    run = sending(home, mailer(home, then=lose_the_reply)).run(GOAL)

    assert [pause.kind for pause in run.pauses] == ["uncertain"]
    assert Diary(home).read() == ["a"]


def test_keys_differ_by_run_home_subgoal_and_occurrence(home):
    send = mailer(home, keyed=True)

    def twice(brief):
        send("board"), send("board")
        return reader(brief)

    for place, run_id in [(home, "r"), (home, "s"), (home / "other", "r")]:
        agent(place, subgoals("a", "b"), twice).run(GOAL, run_id=run_id)

    assert len({key for _, key in Diary(home).read()}) == 12


def test_a_retry_gets_the_receipt_and_is_told_of_the_effect(home):
    send, got, briefs = mailer(home), [], []

    def executor(brief):
        briefs.append(brief.text)
        got.append(send("board"))
        return refused_once(brief)

    run = agent(home, executor=executor).run(GOAL)

    assert (run.status, got) == ("completed", ["sent to board"] * 2)
    assert Diary(home).read() == ["board"]
    assert ["board" in text for text in briefs] == [False, True]


@pytest.mark.parametrize(("approved", "sent"), [(False, ["try 1"]), (True, ["try 1", "try 2"])])
def test_a_retry_that_rewords_an_effect_needs_approval(home, approved, sent):
    send = mailer(home)

    def executor(brief):
        with suppress(ActionRefusedError):
            send(f"try {brief.attempt}")
        return refused_once(brief)

    rewording = agent(home, executor=executor)
    run = rewording.run(GOAL)

    (pause,) = run.pauses
    assert (pause.kind, pause.arguments) == ("approval", {"to": "try 2"})
    assert Diary(home).read() == ["try 1"]
    run.answer(pause.id, approved)
    assert rewording.resume(run.id).status == "completed"
    assert Diary(home).read() == sent


def test_a_repeatable_tool_may_be_reworded_unasked(home):
    send = mailer(home, repeatable=True)

    def executor(brief):
        send(f"try {brief.attempt}"), send("same")
        return refused_once(brief)

    assert agent(home, executor=executor).run(GOAL).status == "completed"
    assert Diary(home).read() == ["try 1", "same", "try 2"]


def test_a_restart_that_rewords_an_effect_needs_approval_too(home):
    send, starts = mailer(home), count(1)

    def executor(brief):
        send(f"start {next(starts)}")
        ask("Go on?")

    restarting = agent(home, executor=executor)
    run = restarting.run(GOAL)
    run.answer(run.pauses[0].id, "yes")

    assert [pause.kind for pause in restarting.resume(run.id).pauses] == ["approval"]
    assert Diary(home).read() == ["start 1"]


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


@pytest.mark.parametrize("by", ["judge", "checks"])
def test_an_action_is_checked_against_the_goal_before_it_runs_or_anyone_is_asked(home, by):
    goal, cases = Goal(objective=GOAL.objective, constraints=["Tell no one."]), []

    def rule(case):
        cases.append(case)
        return Verdict(case.kind != "action", "constraint", "it tells someone")

    rulers = {by: rule if by == "judge" else [rule]}
    run = sending(home, mailer(home, approval=True), max_attempts=1, **rulers).run(goal)

    assert (Diary(home).read(), run.pauses, run.events(kind="intent")) == ([], [], [])
    assert (cases[0].text, cases[0].goal.constraints) == ('send({"to":"a"})', ["Tell no one."])
    assert "refused: constraint: it tells someone" in run.subgoals[0].failure


def test_an_approved_action_is_held_to_a_constraint_added_since(home):
    def rule(case):
        return Verdict(not (case.kind == "action" and case.goal.constraints))

    careful = sending(home, mailer(home, approval=True), judge=rule, max_attempts=1)
    run = careful.run(GOAL)
    run.answer(run.pauses[0].id, True)
    run.amend(GOAL.model_copy(update={"constraints": ["Tell no one."]}))

    assert careful.resume(run.id).status == "incomplete"
    assert Diary(home).read() == []


def test_an_executor_that_swallows_a_pause_can_have_no_effect(home):
    send = mailer(home)

    def executor(brief):
        to = "everyone"
        with suppress(BaseException):
            to = ask("To whom?")
        send(to)
        return reader(brief)

    careless = agent(home, executor=executor)
    run = careless.run(GOAL)
    assert Diary(home).read() == []
    run.answer(run.pauses[0].id, "board")

    assert careless.resume(run.id).status == "completed"
    assert Diary(home).read() == ["board"]


def test_an_attempt_that_timed_out_can_start_no_effect(home):
    send, go = mailer(home), threading.Event()
    late = []

    def executor(brief):
        go.wait(PATIENCE)
        try:
            send("board")
        finally:
            late.append(True)

    run = agent(home, executor=executor, timeout=0.05, max_attempts=1).run(GOAL)
    go.set()

    until(lambda: late)
    assert (run.status, Diary(home).read()) == ("incomplete", [])


@pytest.mark.parametrize("why", ["closed", "cancelled"])
def test_an_effect_under_way_when_its_work_is_dropped_still_gets_its_receipt(home, why):
    go = threading.Event()
    send = mailer(home, then=lambda: go.wait(PATIENCE))

    def rule(case):
        return Verdict(not case.goal.out_of_scope)

    driving = beside(sending(home, send, judge=rule).run, GOAL, run_id="r")
    until(Diary(home).read)
    run = agent(home).get("r")
    if why == "closed":
        run.close()
    else:
        run.amend(GOAL.model_copy(update={"out_of_scope": ["Coating a."]}))
    driving.result(PATIENCE)
    go.set()

    (receipt,) = until(lambda: run.events(kind="tool_call"))
    assert (receipt.tool, receipt.status) == ("send", "ok")


def test_a_finding_cannot_quote_an_effects_result(home):
    @tool(effect=True)
    def publish() -> str:
        return fact("a")

    def executor(brief):
        publish()
        finding = found("a")
        quote = finding.evidence[0].model_copy(update={"uri": "tool:publish"})
        return Artifact(findings=[finding.model_copy(update={"evidence": [quote]})])

    run = agent(home, executor=executor, max_attempts=1).run(GOAL)

    assert [each.reason for each in run.rejected] == ["no_evidence"]
