"""A real git repository, shell scripts as coding agents, and runs in processes of their own."""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager

import psutil

from oncourse import Agent, Command, Goal, Subgoal, Verdict
from tests.processes import start

GOAL = Goal(objective="Mend the app.", constraints=["Keep it small, for the reviewers."])


def git(folder, *arguments):
    done = subprocess.run(["git", *arguments], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def repository(folder):
    folder.mkdir()
    git(folder, "init", "-q", "-b", "main")
    git(folder, "config", "user.name", "Tester")
    git(folder, "config", "user.email", "tester@example.org")
    commit(folder, {"app.txt": "broken\n", "notes.txt": "notes\n", ".gitignore": "build/\n"})
    return folder


def commit(folder, files, message="Start"):
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    git(folder, "add", *files)
    git(folder, "commit", "-q", "-m", message)


def subjects(folder, branch="main"):
    return git(folder, "log", "--reverse", "--format=%s", branch).splitlines()


def is_tidy(folder):
    """Nothing uncommitted, and no worktree or branch left behind."""
    lists = (git(folder, *words) for words in (["worktree", "list"], ["branch"]))
    return not git(folder, "status", "--porcelain") and all("\n" not in each for each in lists)


def no_lottery(case):
    return Verdict(ok=not any("lottery" in each.text for each in case.evidence), why="a lottery")


def coder(home, script, cwd=None, *, verify=None, timeout=None, **settings):
    """An agent whose executor is a shell script. A dict of scripts makes a subgoal for each."""
    scripts = script if isinstance(script, dict) else {"fix": script}
    planner = [Subgoal(id=name, task=name, executor=name, verify=verify) for name in scripts]
    executors = {name: Command(["sh", "-c", each], cwd, timeout) for name, each in scripts.items()}
    settings = {"planner": planner, "judge": no_lottery} | settings
    return Agent(executors=executors, home=home, **settings)


def until(test):
    """A line of shell that waits for a condition."""
    return f"until {test}; do sleep 0.02; done"


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def family(file):
    """A script that hangs, with a child, an orphan in its own session and one deaf to SIGTERM."""
    alone = f"{sys.executable} -Sc 'import os, time; os.setsid(); time.sleep(600)'"
    return (
        f"sleep 600 & a=$!; b=$({alone} >/dev/null & echo $!); "
        f"(trap '' TERM; exec sleep 600) & echo $$ $a $b $! >{file}.new; mv {file}.new {file}; wait"
    )


def alive(file):
    """Those of the processes listed in a file that still run."""
    pids = {*map(int, file.read_text().split())}
    assert pids
    found = (each for each in psutil.process_iter(["status"]) if each.pid in pids)
    return [each.pid for each in found if each.info["status"] != psutil.STATUS_ZOMBIE]


def _drive(environment, arguments, settings):
    os.environ.clear()
    os.environ.update(environment)
    os.setsid()
    signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        coder(*arguments, **settings).run(GOAL, run_id="r")
    except KeyboardInterrupt:
        sys.exit(130)


@contextmanager
def driving(*arguments, environment=None, **settings):
    """The run "r" of `coder`, in a process that leads its own group, as one in a terminal does."""
    environment = os.environ | (environment or {})
    process = start(_drive, environment, arguments, settings)
    try:
        yield process
    finally:
        process.kill()
        process.join()
