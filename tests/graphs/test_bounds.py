"""Each loop that can spend or wait has a bound, and holds up only what depends on it."""

import threading
import time
from datetime import timedelta
from functools import partial
from itertools import count
from types import SimpleNamespace

import pytest
from langchain_core.tools import tool as langchain_tool

from oncourse import Step, ask, tool
from oncourse.testing import ManualClock, ScriptedModel, accept_all
from tests.calls.steps import after, in_a_graph
from tests.processes import PATIENCE, beside, crash, die, exit_of, start
from tests.world import GOAL, agent, judge, reader, statuses, subgoals


def test_replanning_stops_after_three_fruitless_rounds_though_a_question_waits(home):
    rounds = count()

    def planner(view):
        number = next(rounds)
        return subgoals("asks", f"try{number}") if number < 20 else []

    def executor(brief):
        if brief.subgoal.id == "asks":
            ask("Which supplier?")
            return reader(brief)
        raise ConnectionError("The database is down.")

    same = agent(home, planner, executor, max_attempts=1)
    run = same.run(GOAL, run_id="r")

    assert statuses(run) == {"asks": "paused", **{f"try{n}": "failed" for n in range(4)}}
    progress = (run.folder / "progress.md").read_text()
    assert "Planning has stopped after 3 rounds" in progress and "oncourse note r " in progress

    run.note("Try the mirror.")
    assert len(same.resume("r").subgoals) == 1 + 4 + 4


class TooManyError(Exception):
    status_code = 429

    def __init__(self, retry_after=""):
        self.response = SimpleNamespace(headers={"retry-after": retry_after})


@pytest.mark.parametrize(
    ("caller", "retry_after", "minutes", "failure"),
    [
        ("tool", "", [0.5, 1, 2, 4, 8, 15, 15, 15], "still rate-limited after 8 waits"),
        ("executor", "", [0.5, 1, 2, 4, 8, 15, 15, 15], "still rate-limited after 8 waits"),
        ("tool", "36000", [600, 600], "rate-limited for over a day"),
    ],
)
def test_a_site_that_always_answers_429_holds_only_its_subgoal_and_not_for_ever(
    home, caller, retry_after, minutes, failure
):
    def get() -> str:
        """Fetch a page."""
        raise TooManyError(retry_after)

    def executor(brief):
        if brief.subgoal.id == "bad":
            (tool(get) if caller == "tool" else get)()
        return reader(brief)

    clock = ManualClock()
    plan = subgoals("bad", "b", "c")
    same = agent(home, plan, executor, clock=clock, concurrency=1, max_attempts=1)
    run = same.run(GOAL, run_id="r")
    assert statuses(run) == {"bad": "paused", "b": "done", "c": "done"}

    for wait in minutes:
        (pause,) = run.pauses
        assert (pause.kind, pause.subgoal) == ("cooldown", "bad")
        assert pause.until - clock.now() == timedelta(minutes=wait)
        clock.advance(minutes=wait)
        same.resume("r")

    assert (run.status, statuses(run)["bad"]) == ("incomplete", "failed")
    assert failure in run.subgoals[0].failure


def test_cooldowns_are_counted_for_each_call_so_a_slow_site_can_be_read_to_its_end(home):
    clock, opens = ManualClock(), {}

    @tool
    def get(page: int) -> str:
        """Fetch a page."""
        if clock.now() < opens.setdefault(page, clock.now() + timedelta(minutes=1)):
            raise TooManyError("60")
        return "A page."

    def executor(brief):
        for page in range(10):
            get(page)
        return reader(brief)

    same = agent(home, executor=executor, clock=clock, max_attempts=1)
    run = same.run(GOAL, run_id="r")
    for _ in range(10):
        clock.advance(minutes=1)
        same.resume("r")

    assert run.status == "completed"


def poisoned(home):
    """Subgoal b kills its process. If c is in that process, it is still at work by then."""
    c_began = threading.Event()

    def executor(brief):
        name = brief.subgoal.id
        restarts = [e for e in same.get("r").events(kind="taken") if e.subgoal == name]
        together = len(restarts) <= 2
        if name == "b":
            if together:
                c_began.wait(PATIENCE)
            die()
        if name == "c" and together:
            c_began.set()
            threading.Event().wait(PATIENCE)
        return reader(brief)

    same = agent(home, subgoals("b", "c", "d"), executor, concurrency=2)
    return same


def start_or_resume(make, home):
    return make(home).resume("r") if home.exists() else make(home).run(GOAL, run_id="r")


def test_a_subgoal_that_keeps_killing_its_process_fails_and_its_neighbours_do_not(home):
    for _ in range(6):
        crash(start_or_resume, poisoned, home)
    assert exit_of(start(start_or_resume, poisoned, home)) == 0

    run = agent(home).get("r")
    assert statuses(run) == {"b": "failed", "c": "done", "d": "done"}
    assert [each.attempts for each in run.subgoals] == [1, 1, 1]
    assert "crashed: 5 processes" in run.subgoals[0].failure
    assert "`oncourse retry r`" in (run.folder / "progress.md").read_text()
    assert poisoned(home).replay("r").identical


def advancing(home):
    """Its process dies after each new call."""
    fresh = []

    @tool
    def step(number: int) -> None:
        """Take a step."""
        fresh.append(number)

    def executor(brief):
        for number in range(7):
            step(number)
            if fresh:
                die()
        return reader(brief)

    return agent(home, executor=executor)


def test_deaths_between_which_an_attempt_gets_further_do_not_fail_it(home):
    for _ in range(7):
        crash(start_or_resume, advancing, home)
    run = advancing(home).resume("r")
    assert (run.status, run.subgoals[0].attempts) == ("completed", 1)


def test_ctrl_c_is_not_a_death_however_often(home):
    starts = count()

    def executor(brief):
        if next(starts) < 7:
            raise KeyboardInterrupt
        return reader(brief)

    for _ in range(7):
        with pytest.raises(KeyboardInterrupt):
            start_or_resume(lambda home: agent(home, executor=executor), home)
    run = agent(home, executor=executor).resume("r")
    assert (run.status, run.subgoals[0].attempts) == ("completed", 1)


@pytest.fixture
def short_grace(monkeypatch):
    monkeypatch.setattr("oncourse.journal.role_calls.LOOK_SECONDS", 0.05)
    monkeypatch.setattr("oncourse.journal.role_calls.GRACE_SECONDS", 0.1)


@pytest.mark.parametrize("role", ["planner", "judge", "check", "assessment"])
@pytest.mark.parametrize("stop", ["timeout", "budget", "pause", "close"])
def test_a_function_role_that_hangs_can_be_stopped(home, short_grace, role, stop):
    clock, hung, released = ManualClock(), threading.Event(), threading.Event()

    def hanging(function, when=lambda _: True):
        def call(argument):
            if when(argument):
                hung.set()
                released.wait()
            return function(argument)

        return call

    roles = {
        "planner": {"planner": hanging(lambda view: subgoals("a"))},
        "judge": {"judge": hanging(judge)},
        "check": {"checks": [hanging(judge)]},
        "assessment": {"judge": hanging(judge, lambda case: case.kind == "criterion")},
    }[role]
    timeout = 1 if stop == "timeout" else "1h"
    same = agent(home, clock=clock, budget="2h", timeout=timeout, **roles)
    running = beside(same.run, GOAL, run_id="r")
    assert hung.wait(PATIENCE)
    if stop == "budget":
        clock.advance(hours=3)
    elif stop != "timeout":
        getattr(same.get("r"), stop)()
    run = running.result(PATIENCE)
    released.set()

    if stop == "close":
        assert run.status == "abandoned"
        return
    (pause,) = run.pauses
    said = {"timeout": "ran past the timeout of 1 s", "budget": "used up", "pause": "A person"}
    assert run.status == "paused" and said[stop] in pause.message
    if stop == "budget":
        run.answer(pause.id, "9h")
    assert (same.resume("r").status, run.subgoals[0].attempts) == ("completed", 1)


def doing(role, work):
    """An agent's arguments, for `work` to be done in this role."""
    return {
        "executor": {"executor": after(work)},
        "graph": {"executor": in_a_graph(work), "max_attempts": 1},
        "step": {"steps": [Step("critic", lambda view: work(), before="report")]},
        "planner": {"planner": lambda view: work() or subgoals("a")},
    }[role]


@pytest.mark.parametrize("role", ["executor", "graph", "step"])
@pytest.mark.parametrize("stop", ["pause", "close"])
def test_an_executor_or_a_step_that_hangs_can_be_stopped(home, short_grace, role, stop):
    hung, released = threading.Event(), threading.Event()

    def hang():
        hung.set()
        released.wait()

    same = agent(home, **doing(role, hang))
    running = beside(same.run, GOAL, run_id="r")
    assert hung.wait(PATIENCE)
    getattr(same.get("r"), stop)()
    run = running.result(PATIENCE)
    released.set()

    assert run.status == {"pause": "paused", "close": "abandoned"}[stop]
    if stop == "pause":
        same.resume("r")
        assert (bool(run.report), run.subgoals[0].attempts) == (True, 1)


@pytest.mark.parametrize("role", ["executor", "graph", "step"])
def test_a_pause_lets_a_long_call_finish(home, short_grace, role):
    def pay() -> None:
        """Pay."""
        same.get("r").pause()
        time.sleep(0.4)

    work = (lambda: langchain_tool(pay).invoke({})) if role == "graph" else tool(effect=True)(pay)
    same = agent(home, **doing(role, work))
    run = same.run(GOAL, run_id="r")

    paid = [each.status for each in run.events(kind="tool_call") if each.tool == "pay"]
    assert ([pause.kind for pause in run.pauses], paid) == (["user"], ["ok"])


def deadly(home, role):
    def work():
        if not (home / "mended").exists():
            die()

    return agent(home, **doing(role, work))


@pytest.mark.slow
@pytest.mark.parametrize(("role", "node"), [("planner", "plan"), ("step", "critic")])
def test_a_planner_or_a_step_that_keeps_killing_its_process_asks_a_person(home, role, node):
    make = partial(deadly, role=role)
    for _ in range(6):
        crash(start_or_resume, make, home)
    assert exit_of(start(start_or_resume, make, home)) == 0

    (pause,) = agent(home).get("r").pauses
    assert pause.kind == "user"
    assert f"5 processes died in the step `{node}`" in pause.message
    assert "`oncourse resume r`" in pause.message
    (home / "mended").touch()
    assert make(home).resume("r").status == "completed"
    assert make(home).replay("r").identical


def test_a_planner_that_raises_is_not_taken_for_a_death_however_often(home):
    starts = count()

    def planner(view):
        if next(starts) < 7:
            raise ValueError("a bug")
        return subgoals("a")

    for _ in range(7):
        with pytest.raises(ValueError, match="a bug"):
            start_or_resume(lambda home: agent(home, planner), home)
    assert agent(home, planner).resume("r").status == "completed"


def test_a_model_that_is_down_for_a_day_asks_a_person_and_a_resume_tries_for_another(home):
    clock, down = ManualClock(), True
    model = ScriptedModel(judge=lambda r: TooManyError("43200") if down else accept_all(r))
    same = agent(home, judge=model, clock=clock)
    run = same.run(GOAL, run_id="r")

    for _ in range(2):
        for _ in range(2):
            assert [pause.kind for pause in run.pauses] == ["cooldown"]
            clock.advance(days=5)  # Only the 12 hours of the cooldown count.
            same.resume("r")
        (pause,) = run.pauses
        assert (pause.kind, "unreachable for a day" in pause.message) == ("user", True)
        assert "`oncourse resume r`" in pause.message
        same.resume("r")

    down = False
    clock.advance(hours=12)
    assert (same.resume("r").status, run.subgoals[0].attempts) == ("completed", 1)
