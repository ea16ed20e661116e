"""Retry: a fork that keeps accepted work and receipts, and redoes only what failed."""

import json

import pytest

from oncourse import Agent, InputError, Plan, Subgoal, ask, tool
from tests.world import GOAL, agent, judge, reader, statuses, subgoals


class Job:
    """An executor that sends a message for each task, and then fails on those that are `broken`."""

    def __init__(self, *broken):
        self.broken, self.ran, self.sent = set(broken), [], []
        self.send = tool(self._send, effect=True)

    def _send(self, to: str) -> str:
        self.sent.append(to)
        return "sent"

    def __call__(self, brief):
        self.ran.append(task := brief.subgoal.task)
        self.send(task)
        if task in self.broken:
            json.loads("{")
        return reader(brief)

    def mend(self, *still_broken):
        self.broken, self.ran = set(still_broken), []


def after(name, *needs, **more):
    return Subgoal(id=name, task=name, after=list(needs), **more)


EACH = Subgoal(id="read", task="{item}", each=["x", "y", "z"])


@pytest.mark.slow
@pytest.mark.parametrize("place", ["home", pytest.param("url", marks=pytest.mark.postgres)])
def test_only_failed_and_cancelled_work_is_redone_and_no_effect_twice(place, request):
    job = Job("b", "y")
    late = Subgoal(id="late", task="{item}", each=["p", "q"], after=["c"])
    plan = [late, *subgoals("a", "b"), after("c", "a", "b"), EACH]
    mine = agent(request.getfixturevalue(place), plan, job, max_attempts=2)
    first = mine.run(GOAL)
    before = first.events()
    job.mend()

    again = mine.retry(first.id, new_id="again")

    assert (first.status, again.id, again.status) == ("incomplete", "again", "completed")
    assert (sorted(job.ran), sorted(job.sent)) == (list("bcpqy"), list("abcpqxyz"))
    assert job.ran.index("b") < job.ran.index("c") < job.ran.index("p")
    assert set(statuses(again).values()) == {"done"}
    assert len(again.findings) == 8 and "failed" not in again.report
    assert first.events() == before
    assert mine.replay(again.id).difference is None


def test_a_retry_has_its_own_attempts_and_can_be_retried(home):
    job = Job("a")
    mine = agent(home, [after("a"), after("b", "a")], job, max_attempts=2)

    second = mine.retry(mine.run(GOAL).id)
    assert [(s.status, s.attempts) for s in second.subgoals] == [("failed", 4), ("cancelled", 0)]

    job.mend()
    assert (mine.retry(second.id).status, job.sent) == ("completed", ["a", "b"])


def test_named_subgoals_are_retried_alone_and_their_dependants_wait_for_the_rest(home):
    job = Job("a", "b", "x", "y")
    mine = agent(home, [*subgoals("a", "b"), after("c", "a", "b"), EACH], job, max_attempts=1)
    run = mine.run(GOAL)
    for names, ran in ((["a", "read[2]"], "ay"), ("read", "x"), (["b"], "bc")):
        assert run.status == "incomplete"
        job.mend()
        run = mine.retry(run.id, names)
        assert sorted(job.ran) == list(ran)
    assert run.status == "completed"


def test_done_work_that_lacked_an_item_is_kept_with_a_warning(home, caplog):
    job = Job("y")
    mine = agent(home, [EACH, after("rank", "read")], job, max_attempts=1)
    first = mine.run(GOAL)
    job.mend()

    assert (mine.retry(first.id).status, job.ran) == ("completed", ["y"])
    assert "kept as they are: rank." in caplog.text


def test_a_second_retry_of_one_run_asks_before_an_effect_that_the_first_made(home):
    job = Job("a")
    mine = agent(home, [after("a"), after("b", "a")], job, max_attempts=1)
    first = mine.run(GOAL)
    job.mend()
    mine.retry(first.id)

    (pause,) = mine.retry(first.id).pauses

    assert (pause.kind, job.sent) == ("approval", ["a", "b"])
    assert "another retry" in pause.message


def test_a_failure_that_later_work_made_up_for_is_retried_only_by_name(home):
    job, rounds = Job("a"), iter([subgoals("a"), subgoals("b")])
    mine = agent(home, lambda view: next(rounds, []), job, max_attempts=1)
    first = mine.run(GOAL)
    job.mend()

    with pytest.raises(InputError, match="made up for each failure"):
        mine.retry(first.id)
    assert statuses(mine.retry(first.id, ["a"])) == {"a": "done", "b": "done"}


def test_of_several_tries_at_one_task_only_the_last_is_redone(home):
    def planner(view):
        todo = not view.findings
        return [Subgoal(id=f"try{len(view.subgoals)}", task="a")] if todo else []

    job = Job("a")
    mine = agent(home, planner, job, max_attempts=1)
    first = mine.run(GOAL)
    job.mend()

    assert len(first.subgoals) > 2
    assert (mine.retry(first.id).status, job.ran) == ("completed", ["a"])


def test_what_the_planner_cancelled_stays_cancelled(home):
    job = Job("a")
    rounds = iter([Plan([after("a"), after("b", "a")], cancel=["b"])])
    mine = agent(home, lambda view: next(rounds, []), job, max_attempts=1)
    first = mine.run(GOAL)
    job.mend()

    assert statuses(mine.retry(first.id)) == {"a": "done", "b": "cancelled"}


def test_a_closed_run_is_retried_with_its_unfinished_work(home):
    job = Job("y")

    def executor(brief):
        if brief.subgoal.id == "slow":
            ask("Go on?")
        return job(brief)

    plan = [EACH, after("slow", "read"), after("last", "read", "slow")]
    mine = agent(home, plan, executor, max_attempts=1)
    first = mine.run(GOAL)
    with pytest.raises(InputError, match="has not ended"):
        mine.retry(first.id)
    first.close()
    job.mend()

    again = mine.retry(first.id)
    again.answer(again.pauses[0].id, "yes")

    assert (mine.resume(again.id).status, job.ran) == ("completed", ["y", "slow", "last"])


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["z"], "no subgoal 'z'. These failed: a."),
        (["b"], "b did not fail: it is done"),
        (["c"], r"cancelled \(it needs a, which is failed\)"),
        ([], "No subgoal was named"),
    ],
)
def test_a_retry_of_what_did_not_fail_is_refused_and_makes_no_run(home, names, message):
    mine = agent(home, [*subgoals("a", "b"), after("c", "a")], Job("a"), max_attempts=1)
    first = mine.run(GOAL)

    with pytest.raises(InputError, match=message):
        mine.retry(first.id, names, "again")
    assert not (home / "runs" / "again").exists()


def test_a_retry_takes_the_mended_subgoal_of_a_fixed_plan(home, caplog):
    def checked_by(command):
        return agent(home, [EACH.model_copy(update={"verify": command})], max_attempts=1)

    first = checked_by("test {item} != y").run(GOAL)
    again = checked_by("test -n {item}").retry(first.id)

    assert [each.verify for each in again.subgoals[1:3]] == ["test x != y", "test -n y"]
    assert (again.status, caplog.text) == ("completed", "")


def test_an_error_names_the_users_line_and_keeps_a_traceback_with_no_key(home, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", key := "sk-ant-api03-" + "k3Y" * 20)

    def executor(brief):
        try:
            raise ValueError(f"{'long ' * 9_000} bad key {key}")
        except ValueError:
            json.loads("{")

    run = agent(home, executor=executor, max_attempts=1).run(GOAL)

    (failed,) = run.subgoals
    assert failed.failure.endswith(f"(at test_retry.py:{executor.__code__.co_firstlineno + 4})")
    assert 'json.loads("{")' in failed.traceback and "bad key" in failed.traceback
    assert "k3Y" not in failed.traceback and len(failed.traceback) < 20_010
    assert "attempt_steps.py" not in failed.traceback and "json.loads" not in run.report


def asking(brief):
    ask("Go on?")
    return reader(brief)


def test_a_resume_with_another_fixed_plan_warns_and_goes_on(home, caplog):
    run = agent(home, subgoals("a", "b"), asking).run(GOAL)
    agent(home, subgoals("a", "b"), asking).resume(run.id)
    assert caplog.text == ""
    for pause in run.pauses:
        run.answer(pause.id, "yes")

    agent(home, [after("a", verify="false"), after("c")], asking).resume(run.id)

    assert statuses(run) == {"a": "done", "b": "done"}
    assert "(changed: a; added: c; removed: b)" in caplog.text


@pytest.mark.parametrize("verb", ["resume", "fork"])
def test_an_agent_without_a_needed_executor_is_refused_and_uses_no_attempt(home, verb):
    mine = agent(home, executor=asking, max_attempts=1)
    run = mine.run(GOAL)
    run.answer(run.pauses[0].id, "yes")
    before = run.events()
    renamed = Agent(planner=subgoals("a"), executors={"other": asking}, judge=judge, home=home)

    with pytest.raises(InputError, match="needs the executor 'default'"):
        getattr(renamed, verb)(run.id)

    assert run.events() == before
    assert mine.resume(run.id).status == "completed"
