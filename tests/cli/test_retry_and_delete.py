"""`status` leads from a failure to its traceback and its retry, and `delete` removes a run."""

import re
from pathlib import Path


def test_status_leads_to_the_traceback_and_the_retry(cli):
    ran = cli.start("needs_a_file")
    status = cli("status").out
    assert "oncourse retry r" in ran.out and "oncourse retry r" in status

    shown = cli(*re.search(r"traceback: oncourse (.*)", status)[1].split()).out
    assert 'Path("needed.txt").read_text()' in shown

    Path("needed.txt").touch()
    assert cli("retry", "r", "--subgoal", "a", "--id", "again").code == 0
    status = cli("status").out
    assert "A retry of a." in status and "oncourse retry" not in status
    assert "nothing to retry" in cli("retry").err


def test_delete_needs_the_runs_id(cli):
    cli.start("needs_a_file")

    assert cli("delete").code == 2
    assert cli("delete", "r", "--json").json == {"id": "r", "status": "deleted"}
    assert cli("list", "--json").json == []
