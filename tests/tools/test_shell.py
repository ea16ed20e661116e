"""The shell tool is off unless named, and then each command waits for a person."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from oncourse import Artifact, Verdict
from oncourse.testing import ScriptedModel, call, finish
from oncourse.tools import shell
from tests.executors.coding import alive, wait_for
from tests.world import GOAL, agent, made_up


def answer(runner, value):
    run = runner.get("r")
    (pause,) = run.pauses
    run.answer(pause.id, value)
    return runner.resume("r")


def test_it_is_off_unless_named(home, tmp_path):
    model = ScriptedModel(executor=[call("shell", command=f"touch {tmp_path}/ran"), finish()])
    run = agent(home, executor=model, max_attempts=1).run(GOAL)

    assert "shell" not in [each["name"] for each in model.requests[0].tools]
    assert "there is no such tool" in model.requests[1].text
    assert (run.pauses, (tmp_path / "ran").exists()) == ([], False)


@pytest.mark.slow
def test_each_command_waits_for_approval_and_runs_once_in_the_attempts_directory(home, tmp_path):
    ran = tmp_path / "ran"
    first, second = f"echo >> {ran}; echo $((6 * 7)) | tee out; exit 3", f"rm {ran}"
    script = [call("shell", command=first), call("shell", command=second), finish(files=["out"])]
    model = ScriptedModel(executor=script)
    runner = agent(home, executor=model, tools=[shell])

    (pause,) = runner.run(GOAL, run_id="r").pauses
    assert (pause.kind, pause.arguments["command"], ran.exists()) == ("approval", first, False)
    assert answer(runner, True).pauses[0].arguments["command"] == second
    run = answer(runner, False)

    assert (run.status, ran.read_text()) == ("completed", "\n")
    assert "Exit status 3.\n42" in model.requests[1].text
    assert "a person did not approve it" in model.requests[2].text
    assert (run.folder / "workspace" / "out").read_text() == "42\n"
    assert runner.replay("r").identical


def test_a_command_that_the_judge_refuses_is_never_put_to_a_person(home, tmp_path):
    def executor(brief):
        shell(f"touch {tmp_path}/ran")

    def judge(case):
        return Verdict(ok=case.kind != "action")

    run = agent(home, executor=executor, judge=judge, max_attempts=1).run(GOAL)

    assert (run.pauses, (tmp_path / "ran").exists()) == ([], False)
    assert "shell was refused" in run.subgoals[0].failure


def test_a_retry_runs_its_command_again_in_its_own_directory(home):
    def executor(brief):
        shell("echo made > out")
        return Artifact(files=["out"]) if brief.attempt == 2 else made_up()

    runner = agent(home, executor=executor)
    runner.run(GOAL, run_id="r")

    assert answer(runner, True).status == "paused"
    assert (answer(runner, True).folder / "workspace" / "out").read_text() == "made\n"


def test_its_output_is_not_evidence(home):
    claim = "Coating a lasted 9000 cycles."
    script = [call("shell", command="echo Coating a lasted $((9 * 1000)) cycles.")]
    model = ScriptedModel(executor=[*script, finish((claim, [1]))])
    runner = agent(home, executor=model, tools=[shell], max_attempts=1)
    runner.run(GOAL, run_id="r")
    run = answer(runner, True)

    assert (run.findings, [each.reason for each in run.rejected]) == ([], ["no_evidence"])
    assert claim in run.rejected[0].evidence[0].text


@pytest.mark.parametrize("by", ["function", "model"])
def test_it_is_killed_with_its_children_when_the_run_is_closed(home, tmp_path, by):
    pids = tmp_path / "pids"
    command = f"sleep 600 & echo $$ $! > {pids}.new; mv {pids}.new {pids}; wait"
    model = ScriptedModel(executor=[call("shell", command=command)])
    executor = model if by == "model" else lambda brief: shell(command)
    runner = agent(home, executor=executor, tools=[shell])
    runner.run(GOAL, run_id="r")

    with ThreadPoolExecutor() as pool:
        running = pool.submit(answer, runner, True)
        wait_for(pids.exists)
        runner.get("r").close()

    assert running.result().status == "abandoned"
    wait_for(lambda: not alive(pids))
