"""`Command` outside git: its input, its files, its failures and its end."""

import os
import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from oncourse import Agent, Artifact, Command, InputError, Subgoal
from tests.executors.coding import GOAL, alive, coder, driving, family, no_lottery, until, wait_for
from tests.world import statuses

pytestmark = pytest.mark.slow


def published(run):
    root = run.folder / "workspace"
    return {str(p.relative_to(root)): p.read_text() for p in root.rglob("*") if p.is_file()}


def test_the_brief_arrives_on_standard_input_as_plain_text(home):
    task = "Rename `$(touch ran)` to \"résumé\"; then 'stop'"
    planner = [Subgoal(id="fix", task=task, executor="fix")]
    run = coder(home, "cat > brief.txt", planner=planner).run(GOAL)

    assert run.status == "completed"
    assert list(published(run)) == ["brief.txt"]
    brief = published(run)["brief.txt"]
    assert [t for t in (GOAL.objective, *GOAL.constraints, task) if t not in brief] == []


def test_a_failed_commands_output_goes_to_its_retry_and_its_files_are_left_out(home):
    script = "cat > brief; grep -q 'attempt 2' brief || { touch half; echo no disk >&2; exit 7; }"
    agent = coder(home, script)
    run = agent.run(GOAL)

    assert (run.status, list(published(run))) == ("completed", ["brief"])
    assert "exit status 7:\nno disk" in published(run)["brief"]
    assert agent.replay(run.id).identical


def test_a_command_that_only_talks_is_not_done_and_the_person_sees_what_it_said(home):
    run = coder(home, "echo I need permission to write.", max_attempts=1).run(GOAL)

    assert (run.status, [each.reason for each in run.rejected]) == ("incomplete", ["not_done"])
    assert "I need permission to write." in run.rejected[0].why
    assert "I need permission" not in run.report


def test_only_plain_files_are_handed_back(home):
    run = coder(home, "ln -s /bin/sh link; mkfifo pipe; mkdir empty; echo a > a").run(GOAL)

    assert (run.status, published(run)) == ("completed", {"a": "a\n"})


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_file_name_that_is_not_text_is_named_as_the_cause(home):
    run = coder(home, r"touch $(printf 'caf\351')", max_attempts=1).run(GOAL)

    assert run.subgoals[0].failure == "error: The file name caf\ufffd is not UTF-8. Rename it."


def test_a_key_that_a_command_prints_or_writes_is_not_stored(home, monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", key := "sk-0123456789abcdefghij")
    script = "echo $SOME_API_KEY | tee out.txt; grep -q 'attempt 2'"
    run = coder(home, script).run(GOAL)

    assert published(run) == {"out.txt": "[key removed]\n"}
    assert key not in str([each.model_dump() for each in run.events()])


def test_accepted_files_reach_dependants_and_refused_ones_do_not(home):
    scripts = {
        "a": "if grep -q 'attempt 2'; then mkdir d; echo one > d/a; else echo lottery > bad; fi",
        "b": "grep -q 'd/a' && test ! -e bad && cat d/a d/a > b",
    }
    planner = [
        Subgoal(id="a", task="a", executor="a"),
        Subgoal(id="b", task="b", executor="b", after=["a"], verify="test -f d/a"),
    ]
    run = coder(home, scripts, planner=planner).run(GOAL)

    assert run.status == "completed"
    assert published(run) == {"d/a": "one\n", "b": "one\none\n"}


def test_naming_a_file_that_was_only_inherited_is_refused(home):
    planner = [Subgoal(id="a", task="a", executor="a"), Subgoal(id="b", task="b", after=["a"])]
    executors = {"a": Command(["touch", "a"]), "default": lambda brief: Artifact(files=["a"])}
    run = Agent(planner=planner, executors=executors, judge=no_lottery, home=home).run(GOAL)

    assert statuses(run) == {"a": "done", "b": "failed"}
    assert {each.why for each in run.rejected} == {"it never wrote a"}


def test_a_folder_outside_git_is_changed_in_place_and_refused_changes_are_judged_again(
    home, tmp_path
):
    (folder := tmp_path / "site").mkdir()
    (folder / "old.txt").write_text("old")
    script = "if grep -q 'attempt 1'; then exit 1; fi; test -e a || echo lottery > a; touch b"
    refused = coder(home, script, folder, max_attempts=2).run(GOAL)

    assert [each.why for each in refused.rejected] == ["a lottery"] * 2
    run = coder(home, "rm a old.txt; echo new > c", folder, verify="test -e c").run(GOAL)

    assert run.status == "completed"
    (changes,) = published(run).values()
    assert changes.startswith("Deleted: a\nWritten: c\nDeleted: old.txt\n")


def test_a_missing_program_or_folder_pauses_and_uses_no_attempt(home, tmp_path):
    folder, program = tmp_path / "site", tmp_path / "mend"
    executors = {"default": Command([program], cwd=folder)}
    planner = [Subgoal(id="a", task="a")]
    agent = Agent(planner=planner, executors=executors, judge=no_lottery, home=home)

    assert f"{folder}, is not a folder" in agent.run(GOAL, run_id="r").pauses[0].message
    folder.mkdir()
    assert f"{program} is not a program" in agent.resume("r").pauses[0].message
    program.write_text("#!/bin/sh\ntouch mended\n")
    program.chmod(0o755)
    run = agent.resume("r")
    assert (run.status, run.subgoals[0].attempts) == ("completed", 1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["claude -p"], "list of words"), ([[]], "list of words"), ([["a"], None, 0], "above 0")],
)
def test_bad_arguments_are_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        Command(*arguments)


def test_a_timeout_may_be_a_duration():
    assert Command(["a"], timeout="20m").timeout == 1_200


@pytest.mark.parametrize("hangs", ["command", "verify"])
def test_a_timeout_kills_it_with_its_children(home, tmp_path, hangs):
    pids, timeout = tmp_path / "pids", 1
    script, verify = (family(pids), None) if hangs == "command" else ("true", family(pids))
    # On a busy machine the time can run out before the children have started.
    while not pids.exists():
        run = coder(home, script, verify=verify, timeout=timeout, max_attempts=1).run(GOAL)
        assert run.subgoals[0].failure == f"timeout: it ran past {timeout} s"
        timeout *= 3

    assert alive(pids) == []


def test_what_a_finished_command_left_running_is_killed(home, tmp_path):
    pids = tmp_path / "pids"
    run = coder(home, f"sleep 600 & echo $! | tee {pids} > out").run(GOAL)

    assert (run.status, alive(pids)) == ("completed", [])


def test_a_pause_lets_it_finish_and_it_is_not_run_again(home, tmp_path):
    ran, go = tmp_path / "ran", tmp_path / "go"
    agent = coder(home, f"echo >> {ran}; {until(f'test -e {go}')}; touch a")
    with ThreadPoolExecutor() as pool:
        running = pool.submit(agent.run, GOAL, run_id="r")
        wait_for(ran.exists)
        agent.get("r").pause()
        go.touch()

    assert running.result().status == "paused"
    assert (agent.resume("r").status, ran.read_text()) == ("completed", "\n")


def test_closing_the_run_kills_it_with_its_children(home, tmp_path):
    agent = coder(home, family(pids := tmp_path / "pids"))
    with ThreadPoolExecutor() as pool:
        running = pool.submit(agent.run, GOAL, run_id="r")
        wait_for(pids.exists)
        agent.get("r").close()

    assert (running.result().status, alive(pids)) == ("abandoned", [])


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL], ids=["ctrl-c", "kill"])
def test_it_dies_with_oncourse_and_a_resume_starts_it_again_uncharged(home, tmp_path, stop):
    pids = tmp_path / "pids"
    with driving(home, family(pids)) as process:
        wait_for(pids.exists)
        assert len(alive(pids)) == 4
        os.killpg(process.pid, stop)
        process.join()
    if stop == signal.SIGINT:
        assert (process.exitcode, alive(pids)) == (130, [])

    # The new command must never run beside the old one.
    run = coder(home, f"for p in $(cat {pids}); do kill -0 $p && exit 1; done; touch a").resume("r")
    assert (run.status, run.subgoals[0].attempts, alive(pids)) == ("completed", 1, [])
