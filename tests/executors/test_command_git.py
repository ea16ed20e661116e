"""`Command` in a real git repository: worktrees, the gate, and merging once."""

import fcntl
import runpy
import shutil
import signal
from pathlib import Path

import pytest

from oncourse import Subgoal, Verdict
from tests.executors.coding import (
    GOAL,
    coder,
    commit,
    driving,
    git,
    is_tidy,
    repository,
    subjects,
    until,
    wait_for,
)
from tests.world import statuses

pytestmark = pytest.mark.slow

FIX = "echo fixed > app.txt"


@pytest.fixture(autouse=True)
def no_personal_git_settings(monkeypatch, tmp_path):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "none"))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    for role in ("AUTHOR", "COMMITTER"):
        for part in ("NAME", "EMAIL"):
            monkeypatch.delenv(f"GIT_{role}_{part}", raising=False)


@pytest.fixture
def repo(tmp_path):
    return repository(tmp_path / "my répo")


def together(tmp_path, **scripts):
    """Scripts that all start before any goes on, so that they begin from the same commit."""
    (started := tmp_path / "started").mkdir()
    wait = until(f"test $(ls {started} | wc -l) = {len(scripts)}")
    return {name: f"pwd > {started}/{name}; {wait}; {each}" for name, each in scripts.items()}


def test_accepted_work_is_one_commit_and_replay_runs_no_command(repo, tmp_path):
    script = (
        f"echo >> {tmp_path}/ran; {FIX}; git commit -qam 'Its own'; rm notes.txt; "
        "echo new > 'new é.txt'; mkdir build; touch build/junk"
    )
    # The default place of a home is inside the repository.
    agent = coder(repo / ".oncourse", script, repo, verify="grep -q fixed app.txt")
    run = agent.run(GOAL)

    assert (run.status, subjects(repo), is_tidy(repo)) == ("completed", ["Start", "fix"], True)
    names = {".git", ".gitignore", ".oncourse", "app.txt", "new é.txt"}
    assert {each.name for each in repo.iterdir()} == names
    assert (repo / "app.txt").read_text() == "fixed\n"
    assert git(repo, "log", "-1", "--format=%an") == "Tester"
    (diff,) = (run.folder / "workspace" / "changes").iterdir()
    assert "-broken\n+fixed" in diff.read_text()

    shutil.rmtree(repo / ".git")
    assert agent.replay(run.id).identical
    assert (tmp_path / "ran").read_text() == "\n"


def test_verify_decides_and_its_output_goes_to_a_retry_that_starts_afresh(home, repo):
    script = (
        f"if grep -q 'wanted fixed, got nearly'; then {FIX}; else echo nearly | tee *.txt x; fi"
    )
    verify = 'grep -q fixed app.txt || { echo "wanted fixed, got $(cat app.txt)"; exit 1; }'
    run = coder(home, script, repo, verify=verify).run(GOAL)

    assert (run.status, run.subgoals[0].attempts) == ("completed", 2)
    assert [each.reason for each in run.rejected] == ["not_done"]
    assert git(repo, "diff", "--name-only", "HEAD~") == "app.txt"
    assert "nearly" not in run.report


@pytest.mark.parametrize(
    ("script", "verify", "failure"),
    [
        ("echo lottery > app.txt", None, "not_done: a lottery"),
        ("echo lottery > app.txt; git commit -qam Mine", "true", "not_done: a lottery"),
        (FIX, "false", "not_done: `false` failed"),
        (f"{FIX}; exit 3", "true", "error: The command ended with exit status 3"),
        ("true", None, "not_done: it handed back nothing"),
        (f"{FIX}; mkdir build; touch build/a", "test -e build/a", "not_done: `test -e"),
        (f"{FIX}; rm .git", "true", "error: git, in "),
    ],
    ids=["judge", "despite verify", "verify", "exit", "idle", "ignored file", "no .git"],
)
def test_refused_work_is_left_out(repo, script, verify, failure):
    run = coder(repo / ".oncourse", script, repo, verify=verify, max_attempts=1).run(GOAL)

    assert (run.status, subjects(repo), is_tidy(repo)) == ("incomplete", ["Start"], True)
    assert run.subgoals[0].failure.startswith(failure)
    assert list((run.folder / "workspace").iterdir()) == []


def test_parallel_attempts_have_a_worktree_each_and_a_dependant_sees_their_work(
    home, repo, tmp_path
):
    scripts = together(tmp_path, a="touch a", b="touch b", c="touch c")
    planner = [Subgoal(id=name, task=name, executor=name) for name in scripts]
    planner.append(Subgoal(id="d", task="d", executor="d", after=list(scripts)))
    run = coder(home, scripts | {"d": "ls a b c > d"}, repo, planner=planner).run(GOAL)

    assert [(each.status, each.attempts) for each in run.subgoals] == [("done", 1)] * 4
    assert len({each.read_text() for each in (tmp_path / "started").iterdir()}) == 3
    assert (sorted(subjects(repo)), is_tidy(repo)) == (["Start", "a", "b", "c", "d"], True)
    assert (repo / "d").read_text() == "a\nb\nc\n"


def test_a_conflict_is_retried_on_the_merged_work_and_replay_judges_it_again(home, repo, tmp_path):
    scripts = {name: f"cat >> {tmp_path}/briefs; echo {name} >> app.txt" for name in "ab"}
    agent = coder(home, scripts := together(tmp_path, **scripts), repo)
    run = agent.run(GOAL)

    assert (run.status, sorted(each.attempts for each in run.subgoals)) == ("completed", [1, 2])
    assert sorted((repo / "app.txt").read_text().split()) == ["a", "b", "broken"]
    assert "conflict with work that was merged meanwhile, in app.txt" in (
        (tmp_path / "briefs").read_text()
    )
    assert (len(list((run.folder / "workspace" / "changes").iterdir())), is_tidy(repo)) == (2, True)
    assert agent.replay(run.id).identical

    loser = max(run.subgoals, key=lambda each: each.attempts).id

    def stricter(case):
        return Verdict(ok=not (case.subgoal and case.subgoal.id == loser))

    difference = coder(home, scripts, repo, judge=stricter).replay(run.id).difference
    assert f"the gate rules otherwise on {loser}, attempt 1" in difference


def test_changes_that_pass_verify_alone_but_not_together_are_not_both_merged(home, repo, tmp_path):
    scripts = together(tmp_path, a="touch a", b="touch b")
    verify = "if test -e a -a -e b; then echo they clash; exit 1; fi"
    run = coder(home, scripts, repo, verify=verify, max_attempts=1).run(GOAL)

    (failed,) = (each for each in run.subgoals if each.status == "failed")
    assert failed.failure.startswith("conflict: Together with work that was merged meanwhile")
    assert failed.failure.endswith("they clash")
    assert (len(subjects(repo)), (repo / failed.id).exists(), is_tidy(repo)) == (2, False, True)


def test_a_verify_that_hangs_at_the_merge_times_out(home, repo):
    script = f"git -C '{repo}' commit -q --allow-empty -m Meanwhile; {FIX}"
    verify = "if git log | grep -q Meanwhile; then sleep 600; fi"
    failure, timeout = "timeout", 0.25
    # On a busy machine the time can run out before the merge.
    while failure.startswith("timeout"):
        git(repo, "reset", "-q", "--hard", git(repo, "rev-list", "--max-parents=0", "HEAD"))
        timeout *= 4
        run = coder(home, script, repo, verify=verify, timeout=timeout, max_attempts=1).run(GOAL)
        failure = run.subgoals[0].failure

    assert failure.startswith("conflict")
    assert failure.endswith(f"it ran past {timeout:g} s")
    assert (subjects(repo), is_tidy(repo)) == (["Start", "Meanwhile"], True)


def test_a_persons_uncommitted_work_is_neither_seen_nor_touched(home, repo):
    (repo / "notes.txt").write_text("edited\n")
    (repo / "staged.txt").write_text("staged\n")
    git(repo, "add", "staged.txt")
    (repo / "loose.txt").write_text("loose\n")
    before = git(repo, "status", "--porcelain")
    run = coder(home, "cat [lns]*.txt > app.txt", repo).run(GOAL)

    assert (run.status, (repo / "app.txt").read_text()) == ("completed", "notes\n")
    assert git(repo, "status", "--porcelain") == before


@pytest.mark.parametrize("name", ["app.txt", "untracked.txt"])
def test_an_uncommitted_file_in_the_way_pauses_the_merge(home, repo, tmp_path, name):
    (repo / name).write_text("mine\n")
    agent = coder(home, f"echo >> {tmp_path}/ran; echo fixed > {name}", repo)
    run = agent.run(GOAL)

    assert (statuses(run), (repo / name).read_text()) == ({"fix": "paused"}, "mine\n")
    assert name in run.pauses[0].message
    git(repo, "stash", "-u")
    assert agent.resume(run.id).status == "completed"
    assert ((repo / name).read_text(), (tmp_path / "ran").read_text()) == ("fixed\n", "\n")
    assert agent.replay(run.id).identical


def test_with_no_git_identity_the_author_is_oncourse(home, repo):
    git(repo, "config", "--remove-section", "user")
    git(repo, "config", "user.useConfigOnly", "true")

    assert coder(home, FIX, repo).run(GOAL).status == "completed"
    assert git(repo, "log", "-1", "--format=%an") == "oncourse"


def test_a_repository_with_no_commit_pauses_until_it_has_one(home, repo):
    git(repo, "update-ref", "-d", "HEAD")
    agent = coder(home, FIX, repo)

    assert "has no commit on main" in agent.run(GOAL, run_id="r").pauses[0].message
    git(repo, "commit", "-qm", "First")
    assert (agent.resume("r").status, subjects(repo)) == ("completed", ["First", "fix"])


def test_work_lands_on_the_branch_that_the_run_began_on(home, repo):
    run = coder(home, f"git -C '{repo}' switch -qc other; {FIX}", repo).run(GOAL)

    assert (run.status, subjects(repo, "main")) == ("completed", ["Start", "fix"])
    assert (subjects(repo, "other"), (repo / "app.txt").read_text()) == (["Start"], "broken\n")


def test_a_cwd_below_the_top_is_the_same_folder_of_the_worktree(home, repo):
    commit(repo, {"lib/app.txt": "broken\n"}, "Add lib")
    run = coder(home, FIX, repo / "lib", verify="grep -q fixed app.txt").run(GOAL)

    assert (run.status, git(repo, "diff", "--name-only", "HEAD~")) == ("completed", "lib/app.txt")


def killed_at(step, git_runs, home, repo, tmp_path):
    """Start the run "r", and kill its process when it asks git for this step."""
    (shim := tmp_path / "bin").mkdir()
    ran, real = tmp_path / "ran", shutil.which("git")
    due = f"test -e {ran}" if step == "worktree remove" else "true"
    die = f"kill -9 $PPID; {'true' if git_runs else 'exit'}"
    lines = ["#!/bin/sh", f'case "$* " in *" {step} "*) if {due}; then {die}; fi; esac']
    (shim / "git").write_text("\n".join([*lines, f'exec {real} "$@"']))
    (shim / "git").chmod(0o755)
    script = f"echo >> {ran}; echo more >> app.txt"
    path = {"PATH": f"{shim}:{Path(shutil.which('sh')).parent}"}
    with driving(home, script, repo, environment=path) as process:
        process.join()
    assert process.exitcode == -signal.SIGKILL
    return script, ran


@pytest.mark.parametrize(
    ("step", "git_runs"),
    [
        ("worktree add", True),
        ("add -A", False),
        ("clean", True),
        ("worktree remove", False),
        ("merge --ff-only", False),
        ("merge --ff-only", True),
    ],
)
def test_work_is_done_once_and_merged_once_across_a_kill(home, repo, tmp_path, step, git_runs):
    script, ran = killed_at(step, git_runs, home, repo, tmp_path)
    agent = coder(home, script, repo)
    run = agent.resume("r")
    assert (run.status, run.subgoals[0].attempts, ran.read_text()) == ("completed", 1, "\n")
    assert (subjects(repo), is_tidy(repo)) == (["Start", "fix"], True)
    assert (repo / "app.txt").read_text() == "broken\nmore\n"
    assert agent.replay("r").identical


def test_a_merge_that_a_person_reverts_before_the_resume_is_not_made_again(home, repo, tmp_path):
    script, _ = killed_at("merge --ff-only", True, home, repo, tmp_path)
    with (repo / ".git" / "oncourse-merge").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # Git outlives the kill, and holds this until it is done.
    git(repo, "revert", "--no-edit", "HEAD")

    assert coder(home, script, repo).resume("r").status == "completed"
    assert subjects(repo) == ["Start", "fix", 'Revert "fix"']


@pytest.mark.parametrize(("during", "runs"), [("command", 2), ("verify", 1)])
def test_what_was_half_written_at_a_kill_is_left_out(home, repo, tmp_path, during, runs):
    ran, hung = tmp_path / "ran", tmp_path / "hung"
    steps = {"command": f"echo >> {ran}; echo more >> app.txt", "verify": "test ! -e half"}
    steps[during] += f" && {{ test -e {hung} || {{ touch half {hung}; sleep 600; }}; }}"
    with driving(home, steps["command"], repo, verify=steps["verify"]):
        wait_for(hung.exists)

    run = coder(home, steps["command"], repo, verify=steps["verify"]).resume("r")
    assert (run.status, run.subgoals[0].attempts, ran.read_text()) == ("completed", 1, "\n" * runs)
    assert git(repo, "diff", "--numstat", "HEAD~") == "1\t0\tapp.txt"


def test_the_example_merges_only_the_work_that_passes(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "delegate_coding.py"))
    run = example["main"](tmp_path / "project")

    assert (run.status, run.subgoals[0].attempts) == ("completed", 2)
    assert len(subjects(tmp_path / "project")) == 2
    assert "ZeroDivisionError" in capsys.readouterr().out
