"""One process drives a run; any number read it and write to its inbox."""

import os
import shutil
import signal
import threading
import time
from contextlib import suppress

import pytest

from oncourse import InputError, RunBusyError, StorageError, ask
from tests.calls.steps import mailer, sending
from tests.processes import PATIENCE, Diary, beside, die, exit_of, start, until
from tests.world import GOAL, agent, reader, subgoals

pytestmark = pytest.mark.slow

NOTES, QUESTIONS = 25, "abcde"


def hang(home):
    def executor(brief):
        Diary(home).note("at work")
        until(lambda: False)

    agent(home, executor=executor).run(GOAL, run_id="r")


@pytest.fixture
def holder(home):
    process = start(hang, home)
    until(Diary(home).read)
    yield process
    process.kill()


def test_a_second_resume_is_refused_by_name_until_the_holder_dies(home, holder):
    run = agent(home).get("r")
    assert run.status == "running"

    with pytest.raises(RunBusyError, match=f"process {holder.pid} on"):
        agent(home).resume("r")
    assert len(run.events(kind="opened")) == 1

    holder.kill()
    assert (exit_of(holder), run.status) == (-signal.SIGKILL, "interrupted")
    assert agent(home).resume("r").status == "completed"


def killed_with_a_child(home):
    def executor(brief):
        if child := os.fork():
            Diary(home).note(child)
            die()
        time.sleep(PATIENCE)
        os._exit(0)

    agent(home, executor=executor).run(GOAL, run_id="r")


def test_a_child_that_an_executor_forked_does_not_keep_a_dead_process_s_lease(home):
    process = start(killed_with_a_child, home)
    (child,) = until(Diary(home).read)
    try:
        until(lambda: process.exitcode and agent(home).get("r").status == "interrupted")
        assert agent(home).resume("r").status == "completed"
    finally:
        os.kill(child, signal.SIGKILL)


def test_the_lease_holds_within_one_process_too(home):
    def executor(brief):
        with pytest.raises(RunBusyError):
            driver.resume("r")
        return reader(brief)

    driver = agent(home, executor=executor)
    assert driver.run(GOAL, run_id="r").status == "completed"


def test_looking_at_a_run_never_keeps_anyone_from_driving_it(home):
    asking = agent(home, executor=lambda brief: ask("Which?"))
    run, done = asking.run(GOAL), []

    def look():
        watched = agent(home).get(run.id)
        return until(lambda: watched.status and done)

    looking = beside(look)
    try:
        for _ in range(10):
            asking.resume(run.id)
    finally:
        done.append(True)
    looking.result(PATIENCE)


def run_poll_and_answer(home, me):
    """Drive one run, while answering the next process's run and leaving notes on a shared one."""

    def executor(brief):
        Diary(home).note([me, brief.subgoal.id, ask(brief.subgoal.id)])
        return reader(brief)

    def get(run_id):
        with suppress(InputError):
            return agent(home).get(run_id)

    def serve():
        other, shared = until(lambda: get(f"r{(me + 1) % 4}")), until(lambda: get("shared"))
        for number in range(NOTES):
            shared.note(f"{me}.{number}")

        def answered():
            for pause in other.pauses:
                other.answer(pause.id, f"{pause.message} from {me}")
            return other.status == "completed"

        until(answered)

    Diary(home, "ready").note(me)
    until(lambda: len(Diary(home, "ready").read()) == 4)
    serving = beside(serve)
    if me == 0:
        agent(home, executor=lambda brief: ask("Which?")).run(GOAL, run_id="shared")
    mine = agent(home, subgoals(*QUESTIONS), executor)
    mine.run(GOAL, run_id=f"r{me}")
    until(lambda: mine.resume(f"r{me}").status == "completed")
    serving.result(PATIENCE)


def test_four_processes_in_one_new_home_see_no_lock_error_and_lose_no_event(home):
    processes = [start(run_poll_and_answer, home, me) for me in range(4)]

    assert [exit_of(process) for process in processes] == [0] * 4
    assert sorted(Diary(home).read()) == [
        [me, name, f"{name} from {(me - 1) % 4}"] for me in range(4) for name in QUESTIONS
    ]
    notes = [event.text for event in agent(home).get("shared").events(kind="noted")]
    for me in range(4):
        assert [n for n in notes if n[0] == str(me)] == [f"{me}.{n}" for n in range(NOTES)]
        run = agent(home).get(f"r{me}")
        assert [event.id for event in run.events()] == list(range(1, len(run.events()) + 1))
        assert len(run.findings) == len(run.events(kind="answered")) == len(QUESTIONS)


@pytest.mark.parametrize("deleted", ["lease.lock", "the folder"])
def test_a_holder_whose_lock_file_was_deleted_stops_before_its_effect(home, deleted):
    judging, go = threading.Event(), threading.Event()

    def slow(case):
        judging.set()
        return go.wait(PATIENCE)

    def hold_on(case):
        if case.kind == "action":
            go.set()
            first.exception(PATIENCE)
        return True

    send = mailer(home)
    first = beside(sending(home, send, judge=slow).run, GOAL, run_id="r")
    until(judging.is_set)
    state = home / "runs" / "r" / ".state"
    if deleted == "the folder":
        shutil.rmtree(state)
    else:
        (state / deleted).unlink()

    run = sending(home, send, judge=hold_on).resume("r")

    with pytest.raises(StorageError, match="was deleted while this process held it"):
        first.result()
    assert (run.status, Diary(home).read()) == ("completed", ["a"])
