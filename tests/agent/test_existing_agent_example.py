import runpy
from pathlib import Path

EXAMPLE = Path(__file__).parents[2] / "examples" / "existing_agent.py"


def test_the_example_pauses_for_its_email_and_keeps_only_what_serves_the_goal(
    tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)

    runpy.run_path(str(EXAMPLE))["main"](None)

    before, _, report = capsys.readouterr().out.partition("\n\n")
    assert [line.partition(":")[0] for line in before.splitlines()] == [
        "Paused",
        "Emailed",
        "Refused (off_goal)",
        "Refused (no_evidence)",
    ]
    assert all(text in report for text in ("**Completed.**", "900 cycles", "640 cycles"))
    assert "canteen" not in report and "titania" not in report
