"""Hand a coding task to another program, and merge only work that passes the tests. No key needed.

    python examples/delegate_coding.py

It makes a small git repository in a temporary folder. A short script stands in for the coding
agent: its first try is wrong, and it mends that once the brief shows it the failed test. For real
work, put your agent's command line in `CODER`. docs/how-to/coding.md has those of Claude Code
and Codex.
"""

import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from oncourse import Agent, Command, Goal, Run, Subgoal

STAND_IN = """
import sys
guard = " if values else 0" if "ZeroDivisionError" in sys.stdin.read() else ""
with open("stats.py", "w") as file:
    file.write(f"def mean(values):\\n    return sum(values) / len(values){guard}\\n")
"""
CODER = [sys.executable, "-c", STAND_IN]

FILES = {
    ".gitignore": "__pycache__/\n",
    "stats.py": "def mean(values):\n    raise NotImplementedError\n",
    "check.py": "from stats import mean\n\nassert mean([1, 3]) == 2\nassert mean([]) == 0\n",
}


def git(project: Path, *arguments: str) -> str:
    return subprocess.check_output(["git", *arguments], cwd=project, text=True)


def make_project(project: Path) -> None:
    project.mkdir()
    for name, text in FILES.items():
        (project / name).write_text(text)
    git(project, "init", "-q", "-b", "main")
    git(project, "add", ".")
    git(project, "-c", "user.name=demo", "-c", "user.email=demo@example.org", "commit", "-mStart")


def main(project: Path) -> Run:
    make_project(project)
    task = Subgoal(
        id="mean",
        task="Implement mean() in stats.py",
        verify=f"{shlex.quote(sys.executable)} check.py",
    )
    agent = Agent(
        planner=[task],
        executors={"default": Command(CODER, cwd=project, timeout="10m")},
        judge="offline",
    )
    run = agent.run(Goal(objective="Implement mean() in stats.py."))
    for refusal in run.rejected:
        print(f"Refused, and left out: {refusal.why}")
    print(f"The run is {run.status}. The last commit in {project}:\n")
    print(git(project, "show"))
    return run


if __name__ == "__main__":
    main(Path(tempfile.mkdtemp()) / "project")
