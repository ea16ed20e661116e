"""Tools that change the world: intents, receipts, keys and the check of an action."""

import threading
from contextlib import suppress
from itertools import count

import pytest

from oncourse import ActionRefusedError, Artifact, Goal, InputError, Verdict, ask, tool
from tests.calls.steps import mailer, sending
from tests.processes import PATIENCE, Diary, beside, crash, die, until
from tests.world import GOAL, agent, fact, found, made_up, reader, subgoals


def refused_once(brief):
    """A first attempt that the gate refuses."""
    return made_up() if brief.attempt == 1 else reader(brief)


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


@pytest.mark.parametrize("retried", [False, True])
def test_an_effect_that_was_renamed_during_a_pause_needs_approval(home, retried):
    def asking(send):
        def executor(brief):
            send("board")
            if retried and brief.attempt == 1:
                return made_up()
            return ask("Go on?")

        return agent(home, executor=executor)

    run = asking(mailer(home)).run(GOAL)
    run.answer(run.pauses[0].id, "yes")

    (pause,) = asking(mailer(home, keyed=True)).resume(run.id).pauses

    assert (pause.kind, pause.tool, Diary(home).read()) == ("approval", "send_keyed", ["board"])


@pytest.mark.parametrize("detour", [("publish_v2", "board"), ("publish", "the board")])
def test_an_approval_lapses_once_the_effect_is_made_in_another_way(home, detour):
    def publishing(name, to):
        def publish(to: str) -> str:
            """Publish the notice."""
            Diary(home).note(to)
            return "ok"

        publish.__name__ = name

        def executor(brief):
            tool(publish, approval=True)(to)
            return ask("Go on?")

        return agent(home, executor=executor)

    run = publishing("publish", "board").run(GOAL)
    for _ in range(2):
        run.answer(run.pauses[0].id, True)
        run = publishing(*detour).resume(run.id)
    run.answer(run.pauses[0].id, "yes")

    (pause,) = publishing("publish", "board").resume(run.id).pauses

    assert (pause.kind, Diary(home).read()) == ("approval", [detour[1]])
    assert "has already called" in pause.message


def test_an_effect_that_failed_does_not_make_another_tool_ask(home):
    def fail():
        raise ConnectionError("reset")

    send, fall_back = mailer(home, then=fail), mailer(home, keyed=True)

    def executor(brief):
        with suppress(ConnectionError):
            send("board")
        ask("Go on?")
        fall_back("board")
        return reader(brief)

    careful = agent(home, executor=executor)
    run = careful.run(GOAL)
    run.answer(run.pauses[0].id, "yes")

    assert (careful.resume(run.id).status, len(Diary(home).read())) == ("completed", 2)
