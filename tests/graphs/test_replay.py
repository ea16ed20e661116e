"""Replay: the planner and the gate again, on the record alone."""

import random
import socket

import pytest

from oncourse import Agent, InputError, Verdict, ask
from oncourse.planner import model_planner
from oncourse.testing import ManualClock
from tests.graphs.eventful import NARROWED, answer_all, eventful_agent, eventful_run, scripted
from tests.processes import Diary
from tests.world import GOAL, agent, fact, reader, subgoals

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    home = tmp_path_factory.mktemp("recorded") / "home"
    return home, eventful_run(home)


@pytest.fixture
def no_network(monkeypatch):
    def refuse(*arguments, **named):
        pytest.fail("a replay used the network")

    monkeypatch.setattr(socket.socket, "connect", refuse)
    monkeypatch.setattr(socket, "getaddrinfo", refuse)


def test_replay_from_every_checkpoint_is_identical_with_no_key_and_no_network(recorded, no_network):
    home, run = recorded
    checkpoints, events = run.checkpoints(), run.events()
    claude = Agent("anthropic:claude-sonnet-5-6", home=home)

    replays = [claude.replay("r", checkpoint.id) for checkpoint in checkpoints]

    assert [each.difference for each in replays if not each.identical] == []
    assert [each.steps for each in replays] == list(reversed(range(len(checkpoints))))
    assert (run.events(), Diary(home).read()) == (events, ["lab"])


def test_checkpoints_have_a_time_and_say_what_happened(recorded):
    checkpoints = recorded[1].checkpoints()
    summaries = [each.summary for each in checkpoints]

    assert summaries[:2] == ["started", "planned 4 subgoals: a, b, c, d"]
    assert summaries[-1] == "ended completed"
    assert any("goal version 2: kept 0 findings, withdrew 1" in each for each in summaries)
    assert (checkpoints[-1].at - checkpoints[0].at).total_seconds() == 3_600


def test_events_are_filtered_by_subgoal_kind_and_time(recorded):
    run = recorded[1]
    start, end = run.checkpoints()[0].at, run.checkpoints()[-1].at

    assert [each.next for each in run.events(subgoal="d", kind="merged")] == ["retry", "done"]
    assert [each.subgoal for each in run.events(kind="merged", until=start)] == ["a", "e"]
    assert run.events(until=start) + run.events(since=end) == run.events()
    with pytest.raises(InputError, match="no kind of event 'merge'"):
        run.events(kind="merge")


def test_a_changed_prompt_shows_as_the_first_difference(recorded, monkeypatch):
    packaged = model_planner.prompt
    monkeypatch.setattr(model_planner, "prompt", lambda *a, **k: packaged(*a, **k) + "\nBe bold.")

    replay = eventful_agent(recorded[0]).replay("r")

    assert (replay.identical, replay.steps) == (False, 0)
    assert replay.difference.startswith("At checkpoint 1, the planner's request differs from event")
    assert "\n+Be bold." in replay.difference
    assert "older prompts" not in replay.difference


def test_a_changed_check_shows_the_first_verdict_that_it_changes(home):
    run = agent(home, subgoals("a", "b", "c"), concurrency=1).run(GOAL)
    merged = next(each for each in run.checkpoints() if each.summary.startswith("b done"))
    stricter = agent(
        home, subgoals("a", "b", "c"), checks=[lambda case: Verdict(case.text != fact("b"))]
    )

    replay = stricter.replay(run.id)

    first, *diff = replay.difference.splitlines()
    assert first.startswith(f"At checkpoint {merged.id}, the gate rules otherwise on b, attempt 1")
    assert any(line.startswith("+") and "constraint" in line for line in diff)
    assert stricter.replay(run.id, merged.id).identical


def test_a_changed_check_before_a_model_judge_shows_what_the_judge_would_not_be_asked(recorded):
    def check(case):
        return Verdict(case.text != fact("e"))

    replay = eventful_agent(recorded[0], checks=[check]).replay("r")

    assert not replay.identical
    assert fact("e") in replay.difference


def test_a_changed_planner_function_shows_the_plan_that_differs(home):
    run = agent(home, lambda view: subgoals("a")).run(GOAL)
    replay = agent(home, lambda view: subgoals("b")).replay(run.id)

    assert replay.difference.startswith("At checkpoint 1, the plan step decides otherwise.")
    assert '+   "id": "b"' in replay.difference


def test_a_judge_that_now_fails_is_a_difference(home):
    run = agent(home).run(GOAL)
    replay = agent(home, judge=lambda case: 1 / 0).replay(run.id)
    assert "ZeroDivisionError" in replay.difference


def test_replay_runs_no_executor_and_takes_a_run_that_has_not_ended(home):
    def executor(brief):
        return ask("Which?") if brief.subgoal.id == "b" else reader(brief)

    run = agent(home, subgoals("a", "b"), executor).run(GOAL)
    replaying = agent(home, subgoals("a", "b"), lambda brief: pytest.fail("an executor ran"))

    assert replaying.replay(run.id).identical
    run.close()
    assert replaying.replay(run.id).identical


def test_an_unknown_checkpoint_is_an_error_that_gives_the_range(recorded):
    with pytest.raises(InputError, match=r"no checkpoint '999'; it has 0 to \d+"):
        eventful_agent(recorded[0]).replay("r", "999")


def steered_at_random(home, seed):
    """A run that a person steers from inside its model calls, so in the middle of any step."""
    chance, clock, model = random.Random(seed), ManualClock(), scripted()
    moves = [
        lambda run: run.note("Try e."),
        lambda run: run.amend(NARROWED),
        lambda run: run.amend(GOAL.model_copy(update={"done_when": [*GOAL.done_when, "Ranked."]})),
        lambda run: run.amend(GOAL),
        lambda run: run.pause(),
        lambda run: clock.advance(hours=1),
        answer_all,
    ]
    chance.shuffle(moves)

    def meddling(script):
        def reply(request):
            if moves and chance.random() < 0.3:
                moves.pop()(steered.get("r"))
            return script(request)

        return reply

    for role in ("planner", "executor", "judge", "writer"):
        setattr(model, role, meddling(getattr(model, role)))
    steered = eventful_agent(home, model, clock)
    run = steered.run(GOAL, run_id="r")
    while run.status == "paused":
        answer_all(run)
        steered.resume("r")
    return run


@pytest.mark.parametrize("seed", [1, 2])
def test_a_run_that_was_steered_in_the_middle_of_its_steps_replays(home, seed):
    run = steered_at_random(home, seed)

    # No subgoal serves the added criterion.
    ending = "incomplete" if "Ranked." in run.goal.criteria else "completed"
    assert (run.status, Diary(home).read()) == (ending, ["lab"])
    assert run.events(kind="goal_version")
    assert eventful_agent(home).replay("r").difference is None
