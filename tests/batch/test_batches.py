"""`batch`, through the real SDK, against the strict stand-in for the Message Batches API."""

import logging
import os

import pytest
from langchain_anthropic import ChatAnthropic

from oncourse import Agent, InputError, Plan, Price, Subgoal
from oncourse.ledger.snapshot import StateSnapshot
from oncourse.ledger.store import Store
from oncourse.testing import ScriptedModel, accept_all
from tests.batch.job import batches, coatings, next_round, planning, researcher, see_through
from tests.batch.kills import killed_at_each_stage
from tests.calls.research import (
    FACTS,
    GOAL,
    accept,
    attempts,
    billed,
    claims,
    diligent,
    first,
    lookup,
    reader,
    subgoals,
)
from tests.claude_api import KEY, NO_CREDIT, OVERLOADED, Reply
from tests.claude_batches import EXPIRED, errored
from tests.claude_rules import Failure
from tests.processes import beside, until

pytestmark = pytest.mark.slow

BOTH = sorted(FACTS.values())
SONNET = "claude-sonnet-5-6"


def executors_only(home, api, *names, **settings):
    """An agent whose only model role is the executor, which takes two calls for each subgoal."""
    roles = {"planner": subgoals(*names), "judge": accept, "executors": {"default": SONNET}}
    return researcher(home, api.clock, **roles | settings)


def in_turn(*answers):
    """A hook that raises or returns each of these once, and then does nothing."""
    left = list(answers)

    def hook(*_):
        answer = left.pop(0) if left else None
        if isinstance(answer, Exception):
            raise answer
        return answer

    return hook


def test_a_run_killed_at_each_stage_takes_few_batches_and_costs_half(home):
    with batches(planning(20)) as api:
        run = killed_at_each_stage(api, home, 20)
    assert run.status == "completed" and attempts(run) == {1}
    assert claims(run) == sorted(f"Coating {name} was not tested." for name in coatings(20))
    assert len(api.batches) <= 15 and api.sizes.count(20) == 3 and api.direct == 0
    assert len({str(request.body) for request in api.requests}) == len(api.requests)
    assert (run.usage.calls, run.usage.lost_calls) == (len(api.requests), 0)
    assert run.usage.dollars == pytest.approx(billed(api) / 2)


def test_it_ends_as_a_direct_run_does_for_half_and_replays_and_leaks_no_key(tmp_path):
    with batches(planning(4, sections=2)) as api:
        direct = researcher(tmp_path / "direct", api.clock, batch=False).run(GOAL)
        assert not api.batches
    with batches(planning(4, sections=2), minutes=2) as api:
        told = []
        agent = researcher(tmp_path / "batch", api.clock, on_pause=told.append)
        run = see_through(api, agent, agent.run(GOAL))
    assert (run.report, run.usage.calls, told) == (direct.report, direct.usage.calls, [])
    assert run.usage.dollars == pytest.approx(direct.usage.dollars / 2, rel=0.01)
    assert agent.replay(run.id).identical
    files = (path for path in tmp_path.rglob("*") if path.is_file())
    assert not any(KEY.encode() in path.read_bytes() for path in files)


@pytest.mark.parametrize(
    ("minutes", "marks"),
    [(2, ["5m"] * 5), (20, ["5m", None, None, "1h", "1h"]), (90, ["5m", *[None] * 4])],
)
def test_a_conversation_is_cached_only_for_as_long_as_can_pay(home, minutes, marks):
    with batches(planning(1, turns=5), minutes=minutes) as api:
        agent = executors_only(home, api, "alumina")
        see_through(api, agent, agent.run(GOAL))
    sent = [request.body.get("cache_control") for request in api.requests]
    assert [mark and mark.get("ttl", "5m") for mark in sent] == marks


@pytest.mark.parametrize(("minutes", "is_marked"), [(2, True), (20, False)])
def test_the_report_so_far_is_cached_only_if_batches_are_quick(home, minutes, is_marked):
    with batches(planning(4, sections=2), minutes=minutes) as api:
        agent = researcher(home, api.clock)
        see_through(api, agent, agent.run(GOAL))
    (second,) = (each for each in api.requests if "## The report so far" in each.said[0])

    assert any("cache_control" in block for block in second.messages[0]["content"]) == is_marked


def test_a_waiting_call_frees_its_slot_and_a_check_wakes_no_subgoal(home):
    with batches() as api:
        agent = executors_only(home, api, *"abc", concurrency=1)
        run = agent.run(GOAL)
        assert (run.status, api.sizes) == ("paused", [3])
        assert {each.next for each in run.subgoals} == {"wait for a batch's replies"}
        waits = []
        for _ in range(3):
            (timer,) = run.pauses
            waits.append((timer.until - api.now()).total_seconds())
            api.clock.advance(minutes=40)
            run = agent.resume(run.id)
    assert waits == [30, 600, 900] and next(iter(api.batches)) in timer.message
    assert (api.sizes, len(run.events(kind="dispatched"))) == ([3], 3)


def test_a_run_that_sleeps_collects_each_batch_when_its_timer_ends(home):
    def one_check():
        api.clock.advance(minutes=1)
        return running.done()

    with batches() as api:
        api.hooks.before_check = lambda batch: batch.checks == 2 and api.finish()
        running = beside(executors_only(home, api).run, GOAL, wait=True)
        until(one_check)
    assert (claims(running.result()), api.sizes) == (BOTH, [2, 2])


def test_a_snapshot_keeps_the_batch_and_a_goal_edit_reaches_the_calls_after_it(home, monkeypatch):
    monkeypatch.setattr("oncourse.ledger.snapshot.LEAST_WHEN_IDLE", 1)
    with batches() as api:
        run = (agent := executors_only(home, api, "alumina")).run(GOAL)
        assert StateSnapshot(Store(home), run.id).load().batches.sent
        run.amend(GOAL.model_copy(update={"background": "Cold cells matter."}))
        run = see_through(api, agent, run)
    assert (run.status, attempts(run), run.usage.calls) == ("completed", {1}, 3)
    assert ["Cold cells" in request.system for request in api.requests] == [False, True, True]


def test_a_failed_subgoal_does_not_give_the_planner_a_batch_in_the_midst_of_the_others(home):
    def executor(brief):
        if brief.subgoal.id == "bad":
            raise ValueError("no")
        return reader(brief)

    def planner(view):
        seen.append(sum(each.status == "open" for each in view.subgoals))
        return [] if view.subgoals else subgoals("bad", *"abcd")

    seen = []
    with batches() as api:
        roles = {"executors": {"default": executor}, "planner": planner, "judge": SONNET}
        agent = researcher(home, api.clock, max_attempts=2, concurrency=2, **roles)
        agent.run(GOAL)
    assert (api.sizes, seen) == ([4], [0, 0])


@pytest.mark.parametrize("result", [EXPIRED, errored(OVERLOADED)], ids=["expired", "overloaded"])
def test_an_expired_or_failed_request_is_sent_again_and_costs_no_attempt(home, result):
    with batches() as api:
        api.hooks.result = in_turn(result)
        agent = executors_only(home, api)
        run = see_through(api, agent, agent.run(GOAL))
    assert (claims(run), attempts(run), api.sizes) == (BOTH, {1}, [2, 2, 1])
    assert (run.usage.lost_calls, run.usage.dollars) == (0, pytest.approx(billed(api) / 2))


@pytest.mark.parametrize(
    ("result", "sends", "why"),
    [
        (EXPIRED, 5, "failed in 5 batches (the last: it expired)"),
        (errored(Failure(400, "invalid_request_error", "tools.0: bad")), 1, "tools.0: bad"),
    ],
    ids=["for ever", "invalid"],
)
def test_a_request_that_cannot_succeed_fails_its_attempt(home, result, sends, why):
    with batches(lambda probe: Reply("Hello.")) as api:
        api.hooks.result = lambda params: result
        agent = executors_only(home, api, "alumina", max_attempts=1)
        run = see_through(api, agent, agent.run(GOAL))
    assert (run.status, api.sizes, run.usage.dollars) == (
        "incomplete",
        [1] * sends,
        pytest.approx(billed(api)),
    )
    assert why in run.subgoals[0].failure


def test_if_every_request_is_rejected_the_run_pauses_and_a_resume_sends_them_again(home):
    rejection = Failure(400, "invalid_request_error", "This account is not set up.")
    with batches(lambda request: rejection) as api:
        agent = executors_only(home, api)
        run = see_through(api, agent, agent.run(GOAL))
        assert "rejects every request" in run.pauses[0].message
        api.respond = diligent
        run = see_through(api, agent, agent.resume(run.id))
    assert (claims(run), attempts(run), api.sizes) == (BOTH, {1}, [2, 2, 2])


def test_a_refusal_keeps_its_reason_and_a_reply_that_was_cut_off_gets_more_room(home):
    script = first("executor", Reply(needs=20_000), Reply(stop="refusal", why="Not that."))
    with batches(script) as api:
        agent = executors_only(home, api, "alumina", max_attempts=1)
        run = see_through(api, agent, agent.run(GOAL))
    before, after = (request.body["max_tokens"] for request in api.requests)
    assert after > before and "Not that." in run.subgoals[0].failure


def test_a_prompt_that_is_too_long_is_an_overflow_as_in_a_direct_call(home):
    too_long = errored(Failure(400, "invalid_request_error", "prompt is too long: 9 > 8 maximum"))
    with batches() as api:
        api.hooks.result = in_turn(too_long)
        agent = executors_only(home, api, "alumina")
        run = next_round(api, agent, agent.run(GOAL))
    assert [each.status for each in run.events(kind="model_call")] == ["overflow"]


@pytest.mark.parametrize("where", ["result", "before_create", "before_check"])
def test_no_credit_pauses_the_run_once_and_a_resume_goes_on(home, where):
    with batches() as api:
        fault = [errored(NO_CREDIT)] * 2 if where == "result" else [NO_CREDIT]
        setattr(api.hooks, where, in_turn(*fault))
        agent = executors_only(home, api)
        run = see_through(api, agent, agent.run(GOAL))
        (stop,) = [pause for pause in run.pauses if pause.kind == "user"]
        assert "problem with your payment" in stop.message
        run = see_through(api, agent, agent.resume(run.id))
    assert (claims(run), attempts(run), len(api.requests)) == (BOTH, {1}, 4)


@pytest.mark.parametrize("where", ["before_create", "before_check"])
def test_an_outage_of_the_api_is_waited_out(home, where):
    with batches() as api:
        setattr(api.hooks, where, in_turn(*[OVERLOADED] * 4))
        agent = executors_only(home, api)
        run = see_through(api, agent, agent.run(GOAL))
    assert (claims(run), api.sizes) == (BOTH, [2, 2])
    assert "cooldown" in {each.pause.kind for each in run.events(kind="paused")}


@pytest.mark.parametrize("fault", [ConnectionAbortedError(), Failure(500, "api_error", "Oops")])
def test_a_batch_with_no_id_is_uncertain_and_is_told_from_another_runs(home, fault):
    with batches() as api:
        api.hooks.after_create = in_turn(fault)
        agent = executors_only(home, api)
        run = agent.run(GOAL)
        assert [pause.kind for pause in agent.resume(run.id).pauses] == ["uncertain"]
        executors_only(home, api, "a", "b").run(GOAL)
        run.answer(run.pauses[0].id, "done")
        run = see_through(api, agent, agent.resume(run.id))
    assert (claims(run), api.sizes, run.usage.lost_calls) == (BOTH, [2, 2, 2], 0)
    assert "send_batch" not in run.report


def test_done_for_a_batch_that_never_arrived_asks_again(home):
    with batches() as api:
        api.hooks.before_create = in_turn(ConnectionAbortedError())
        agent = executors_only(home, api)
        run = agent.run(GOAL)
        run.answer(run.pauses[0].id, "done")
        (again,) = agent.resume(run.id).pauses
        assert "has no such batch" in again.message and not api.batches
        run.answer(again.id, "retry")
        run = see_through(api, agent, agent.resume(run.id))
    assert (claims(run), api.sizes, run.usage.lost_calls) == (BOTH, [2, 2], 0)


@pytest.mark.parametrize("how", ["archived", "unknown"])
def test_results_that_are_gone_count_at_their_worst_and_are_asked_for_again(home, how):
    with batches() as api:
        agent = executors_only(home, api)
        run = agent.run(GOAL)
        (batch,) = api.batches.values()
        api.finish()
        if how == "archived":
            batch.archived = True
        else:
            del api.batches[batch.id]
            (pause,) = next_round(api, agent, run).pauses
            assert pause.kind == "uncertain" and batch.id in pause.message
            run.answer(pause.id, "retry")
        run = see_through(api, agent, agent.resume(run.id))
    assert (claims(run), run.usage.lost_calls) == (BOTH, 2)


def test_results_that_break_off_between_lines_are_read_again_and_not_paid_for_again(home):
    with batches() as api:
        api.hooks.before_line = in_turn(None, ConnectionAbortedError())
        agent = executors_only(home, api)
        run = see_through(api, agent, agent.run(GOAL))
    assert (claims(run), api.sizes, run.usage.lost_calls) == (BOTH, [2, 2], 0)


def test_a_call_that_is_cached_for_an_hour_reserves_that_dearer_write(home):
    prices = {SONNET: Price(input=1, output=0, cache_write=1.25, cache_write_1h=2)}
    with batches(planning(1, turns=4), minutes=20) as api:
        agent = executors_only(home, api, "alumina", prices=prices)
        run = see_through(api, agent, agent.run(GOAL))
    rates = [
        each.worst.dollars * 1e6 / (each.worst.tokens - request.body["max_tokens"])
        for each, request in zip(run.events(kind="reserved"), api.requests, strict=True)
    ]
    assert rates == pytest.approx([1.25 / 2] * 3 + [2 / 2])


def test_reservations_survive_a_resume_and_what_the_budget_cannot_reserve_waits(home):
    with batches() as api:
        agent = executors_only(home, api, *"abcde", budget="$0.25")
        run = agent.resume(agent.run(GOAL).id)
        assert (api.sizes, run.usage.dollars, run.usage.lost_calls) == ([2], 0, 0)
        assert sum(each.worst.dollars for each in run.events(kind="reserved")) <= 0.25
        run = see_through(api, agent, run)
    assert (run.status, len(run.findings), max(api.sizes)) == ("completed", 5, 2)


def test_a_budget_that_covers_no_call_pauses_until_it_is_raised(home):
    with batches() as api:
        agent = executors_only(home, api, budget="$0.05")
        (pause,) = (run := agent.run(GOAL)).pauses
        assert (pause.kind, api.sizes) == ("budget", [])
        run.answer(pause.id, 1)
        assert claims(see_through(api, agent, agent.resume(run.id))) == BOTH


def test_calls_past_a_batchs_limit_go_in_another(home, monkeypatch):
    monkeypatch.setattr("oncourse.models.batch_api.MOST_REQUESTS", 2)
    with batches() as api:
        agent = executors_only(home, api, *"abc")
        run = see_through(api, agent, agent.run(GOAL))
    assert (len(run.findings), api.sizes) == (3, [2, 1, 2, 1])


def test_without_batch_a_resume_waits_for_what_was_sent_and_then_calls_directly(home):
    with batches() as api:
        run = executors_only(home, api).run(GOAL)
        agent = executors_only(home, api, batch=False)
        assert agent.resume(run.id).status == "paused"
        run = next_round(api, agent, run)
    assert (claims(run), api.sizes, api.direct) == (BOTH, [2], 2)


@pytest.mark.parametrize("end", ["close", "delete"])
def test_ending_a_run_cancels_its_batches(home, end, caplog):
    with batches() as api:
        getattr(executors_only(home, api).run(GOAL), end)()
    assert [batch.cancelled for batch in api.batches.values()] == [True] and not caplog.text


@pytest.mark.parametrize("key", ["", "sk-ant-another-key-0123456789"], ids=["none", "wrong"])
def test_closing_with_no_working_key_names_the_batches(home, key, caplog):
    with batches() as api:
        run = executors_only(home, api).run(GOAL)
        os.environ["ANTHROPIC_API_KEY"] = key
        run.close()
    (batch,) = api.batches.values()
    assert (run.status, batch.cancelled, run.usage.lost_calls) == ("abandoned", False, 2)
    assert batch.id in caplog.text and batch.id in (run.folder / "progress.md").read_text()


def test_a_run_that_ends_before_its_batch_does_cancels_it(home):
    def planner(view):
        return Plan(cancel=["alumina"]) if view.subgoals else subgoals("alumina")

    with batches() as api:
        agent = executors_only(home, api, planner=planner)
        (run := agent.run(GOAL)).note("Never mind.")
        assert agent.resume(run.id).status == "incomplete"
    assert [batch.cancelled for batch in api.batches.values()] == [True]


def test_a_fork_sends_its_own_batches_and_leaves_its_parents_alone(home):
    with batches() as api:
        agent = executors_only(home, api)
        run = agent.run(GOAL)
        api.clock.advance(minutes=1)
        agent.resume(run.id)  # Its last checkpoint now comes after the batch was sent.
        agent.fork(run.id).close()
        assert [batch.cancelled for batch in api.batches.values()] == [False, True]
        forked = see_through(api, agent, agent.fork(run.id))
        run = see_through(api, agent, run)
    assert claims(forked) == claims(run) == BOTH
    assert (forked.usage.calls, forked.usage.lost_calls, run.usage.calls) == (4, 0, 4)


def test_a_follow_up_question_is_answered_at_once(home):
    with batches() as api:
        agent = researcher(home, api.clock, planner=subgoals(), executors={"default": reader})
        run = see_through(api, agent, agent.run(GOAL))
        sent = len(api.batches)
        assert "hundreds of cycles" in run.ask("How long did they last?").text
    assert len(api.batches) == sent and api.direct


def test_a_model_objects_settings_and_betas_reach_the_batch(home):
    with batches(diligent) as api:
        model = ChatAnthropic(model=SONNET, max_tokens=900, betas=["some-beta"])
        bound = model.bind(stop_sequences=["END"])
        executors_only(home, api, executors={"default": bound}).run(GOAL)
        api.finish()
    (batch,) = api.batches.values()
    assert batch.headers["anthropic-beta"] == "some-beta"
    assert {(r.body["max_tokens"], *r.body["stop_sequences"]) for r in api.requests} == {
        (900, "END")
    }


def test_a_nested_agent_calls_directly_and_waits_for_what_a_batch_has_reserved(home):
    with pytest.raises(InputError, match="cannot have batch=True"):
        Agent(executors={"default": Agent(batch=True)})
    roles = {"judge": accept, "tools": [lookup], "executors": {"default": SONNET}}
    executors = {"default": SONNET, "inner": Agent(planner=subgoals("zirconia"), **roles)}
    plan = [*subgoals("alumina"), Subgoal(id="z", task="Do zirconia.", executor="inner")]
    with batches() as api:
        settings = {"planner": plan, "executors": executors, "concurrency": 1, "budget": "$0.25"}
        run = (agent := executors_only(home, api, **settings)).run(GOAL)
        assert (api.sizes, api.direct) == ([1], 0)
        run = see_through(api, agent, run)
    assert (claims(run), api.sizes, api.direct) == (BOTH, [1, 1], 2)


def test_a_postgres_home_sends_and_collects_batches(url):
    with batches() as api:
        agent = executors_only(url, api)
        run = see_through(api, agent, agent.run(GOAL))
    assert (claims(run), api.sizes, run.usage.lost_calls) == (BOTH, [2, 2], 0)
    assert run.usage.dollars == pytest.approx(billed(api) / 2)


@pytest.mark.parametrize("model", ["offline", "openai:gpt-5.6"])
def test_a_run_with_no_claude_is_refused(home, model):
    with pytest.raises(InputError, match="needs a Claude model"):
        Agent(model, home=home, batch=True).run(GOAL)


def test_another_model_beside_claude_is_called_directly_with_a_warning(home, caplog):
    with batches() as api, caplog.at_level(logging.WARNING):
        agent = executors_only(home, api, judge=ScriptedModel(judge=accept_all))
        run = see_through(api, agent, agent.run(GOAL))
    assert (claims(run), api.sizes) == (BOTH, [2, 2])
    assert caplog.text.count("called directly, at full price") == 1
