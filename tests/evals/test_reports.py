"""The report eval, through the real SDK and a real deep agent. The replies are scripted."""

import re

import pytest

from tests.claude_api import ClaudeAPI, Reply

FACT = "The alumina coating lasted 800 cycles."


def grade(score):
    measures = dict.fromkeys(("coverage", "insight", "instructions", "readability"), score)
    return measures | {"supported": score, "direct": 10 - score, "advice": "None."}


def respond(request):
    fields, said = (request.schema or {}).get("properties", {}), "\n".join(request.said)
    if "first" in fields:
        ours_is_first = "evidence.md" in said.partition("</first>")[0]
        return Reply(
            {"first": grade(6 if ours_is_first else 9), "second": grade(9 if ours_is_first else 6)}
        )
    if "finish" in request.tools:
        if len(request.messages) == 1:
            return Reply(calls=[("read", {"uri": "a.txt"})])
        return Reply(calls=[("finish", {"findings": [{"claim": FACT, "passages": [1]}]})])
    if "verdicts" in fields:
        cases = re.findall(r"(?m)^Case (\d+): ", said)
        return Reply({"verdicts": [{"case": int(n), "ruling": "accept", "why": ""} for n in cases]})
    if "add" in fields:
        add = [] if FACT in said else [{"serves": [1], "id": "a", "task": "Read a.txt"}]
        return Reply({"add": add, "cancel": [], "why": "So."})
    if "markdown" in fields:
        return Reply({"language": "English", "title": "Alumina", "markdown": f"{FACT} [q1]"})
    return Reply("Alumina, by a.txt.")


@pytest.mark.slow
def test_both_sides_are_run_graded_and_kept(tmp_path, monkeypatch, capsys):
    from evals.reports import main

    (tmp_path / "notes").mkdir()
    (tmp_path / "notes" / "a.txt").write_text(FACT)
    (goal := tmp_path / "life.md").write_text("# Which lasts?\n## Done when\n- A life is known.")
    arguments = [str(goal), "--sources", str(tmp_path / "notes"), "--out", str(tmp_path / "out")]
    with ClaudeAPI(respond) as api:
        for name, value in api.environment.items():
            monkeypatch.setenv(name, value)
        main(arguments)
        first, calls = capsys.readouterr().out, len(api.requests)
        main(arguments)

    assert "| life | 6.00 and 9.00 | 0.40 | 6 and 9 | 4 and 1 |" in first
    assert (capsys.readouterr().out, len(api.requests)) == (first, calls)
    assert FACT in (tmp_path / "out" / "life" / "oncourse.md").read_text()
    assert not any(
        name in str(api.requests[-1].said) for name in ("oncourse", "deepagents", "file://")
    )
