"""Bad input gets one line that names the fix, exit status 2, and no run."""

import shlex
from pathlib import Path

import pytest

OFFLINE = "--model offline --sources papers"
BEFORE_A_RUN = {
    f"run '' {OFFLINE}": "the goal is empty; write a line",
    f"run empty.md {OFFLINE}": "empty.md: the goal is empty",
    f"run gaol.md {OFFLINE}": "gaol.md: there is no such file",
    "run misspelt.md --model offline": "did you mean 'sources'?",
    "run Why? --model offline --sources nowhere": "nowhere does not exist. Correct its path",
    "run Why? --model offline --sources empty": "has no file that can be read. Name a folder",
    "run Why? --model offline --sources ''": "Name a folder",
    "run Why? --model offline": "Pass --sources DIR",
    "run Why? --sources papers": "set ANTHROPIC_API_KEY. To run with no key, use --model offline",
    "run Why? --sources papers --model ofline": "Use provider:name",
    f"run Why is it so {OFFLINE}": "Put quotes around",
    f"run Why? {OFFLINE} --budget ''": "'$20' in single quotes",
    f"run Why? {OFFLINE} --budget lots": "2M tokens",
    f"run Why? {OFFLINE} --concurrency 0": "'--concurrency': it must be 1 or more",
    f"run Why? {OFFLINE} --timeout soon": "'--timeout': write a length of time",
    f"run Why? {OFFLINE} --id ../up": "cannot be a run's id",
    f"run Why? {OFFLINE} --home empty.md": "is a file. Name the folder",
    "run Why? --source papers": "--sources",
    "run Why? --agent research": "MODULE:NAME",
    "run Why? --agent nowhere:agent": "There is no module nowhere",
    "run Why? --agent needy:agent": "No module named 'its_dependency'",
    "run Why? --agent tests.cli.agents:nobody": "has no nobody",
    "run Why? --agent tests.cli.agents:ACTIVE": "is str, not an Agent",
    "run": "oncourse run --help",
    "stats": "Did you mean 'status'?",
    "status": "Start one with `oncourse run`",
}
WITH_A_PAUSED_RUN = {
    "status other": "`oncourse list` shows",
    "run Why? --agent tests.cli.agents:plain --id r": "is in use",
    "answer yes": "Expected [RUN] PAUSE VALUE",
    "answer p0 yes": "Open now: p",
    "answer p0 --structured {": "is not JSON",
    "note try the small oven": "Put quotes around",
    "note caf\udce9": "LC_ALL=C.UTF-8",
    "amend r": "r is a run's id",
    "close --as done": "abandoned or superseded",
    "log --kind merge": "merged",
    "log --subgoal z": "has no subgoal 'z'",
    "log --since 5": "Write it like 2h",
    "log --since 2026-02-30": "Write it like 2h",
    "show 999": "it has 1 to",
    "fork --checkpoint 99": "it has 0 to",
    "export -o out.pdf": "Add --format",
    "export -o nowhere/out.html": "Cannot write nowhere/out.html",
    "export -f docx": "-o report.docx",
    "export --trajectories -f csv": "Drop --format",
    "export --trajectories -o out.csv": "End out.csv in .jsonl",
    "export --trajectories -o out.json": "End out.json in .jsonl",
    "export --trajectories --discount 2 -o out.jsonl": "from 0 to 1",
    "export --discount 0.5": "Add --trajectories",
}


def assert_refused(done, fix):
    assert (done.code, done.out) == (2, "")
    assert done.err.startswith("Error: ") and done.err.count("\n") == 1
    assert fix in done.err


@pytest.mark.parametrize("command", BEFORE_A_RUN)
def test_a_run_that_cannot_start_leaves_nothing_behind(cli, papers, command):
    Path("empty").mkdir()
    Path("empty.md").write_text("\n")
    Path("misspelt.md").write_text("---\nsourcs: [papers]\n---\n# Why?\n")
    Path("needy.py").write_text("import its_dependency")

    assert_refused(cli(*shlex.split(command)), BEFORE_A_RUN[command])
    assert not Path(".oncourse").exists()


@pytest.mark.slow
def test_a_bad_command_leaves_the_run_as_it_was(cli, subtests):
    cli.start("question")
    before = cli("log").out

    for command, fix in WITH_A_PAUSED_RUN.items():
        with subtests.test(ascii(command)):
            assert_refused(cli(*shlex.split(command)), fix)

    assert cli("log").out == before
    assert [path.name for path in Path().iterdir()] == [".oncourse"]


def test_an_answer_meant_for_an_older_run_asks_for_its_name(cli):
    cli.start("question")
    cli.start("plain", run="newer")

    assert_refused(cli("answer", cli.pause("r"), "The big one"), "Name the run before the pause")


@pytest.mark.parametrize("command", ["status --json", "status --json --no-such-flag"])
def test_with_json_an_error_is_json_too(cli, command):
    done = cli(*command.split())

    assert (done.code, done.err) == (2, f"Error: {done.json['error']}\n")


def test_a_home_that_cannot_be_read_exits_1(cli):
    Path(".oncourse").mkdir()
    Path(".oncourse/ledger.db").write_text("This is not a database. " * 100)

    done = cli("status")

    assert (done.code, done.err.count("\n"), "ledger.db" in done.err) == (1, 1, True)


def test_an_unreadable_source_is_listed_and_skipped(cli, papers):
    (papers / "scan.txt").write_bytes(b"\0\1\2\3")

    done = cli("run", "How many cycles did alumina cells reach?", *OFFLINE.split())

    assert done.code == 0
    assert "indexed 2 documents, skipped 1: scan.txt" in done.err
    assert "scan.txt was skipped: binary" in done.out
    assert "## Skipped sources\n- scan.txt: binary" in cli("status").out
