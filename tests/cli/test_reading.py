"""`status`, `list`, `log`, `show`, `checkpoints`, `report` and `export`."""

import csv
import io
import json
import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from oncourse import Subgoal, ask
from oncourse.testing import ManualClock
from tests import world
from tests.cli import agents
from tests.world import GOAL, fact


def event(cli, *filters):
    return cli("log", *filters, "--json").json[0]["id"]


def test_status_gives_each_subgoals_last_failure(cli):
    cli.start("failing")

    status = cli("status")

    assert status.out.startswith("# r: incomplete\n")
    assert "- b (failed): b\n  last failure: error: ValueError: the oven is cold" in status.out
    assert "- c (cancelled): c\n  why: it needs b" in status.out
    assert "UNMET: Which coating lasts longest?" in status.out
    assert "1 no_evidence" in status.out.partition("## Drift")[2]
    assert status.next == "oncourse report r"


def test_the_brief_of_a_large_plan_is_short_and_starts_with_what_needs_a_look(cli):
    rest = Subgoal(id="all", task="{item}", each=[*map(str, range(300))], after=["z"])
    plan = [rest, *world.subgoals("z")]
    agents.agent(agents.first(lambda: ask("Which oven?")), plan).run(GOAL)

    subgoals = cli("status").out.partition("## Subgoals: 1 paused, 301 open\n")[2]

    assert subgoals.startswith("- z (paused)")
    assert "- and 277 more" in subgoals


def test_list_shows_each_run_and_the_latest_is_the_default(cli):
    assert "no runs" in cli("list").out and not Path(".oncourse").exists()
    cli.start("plain", run="z")
    cli.start("question", run="a")

    table = [re.split(r"  +", text) for text in cli("list").out.splitlines()]

    assert [row[:2] + row[3:] for row in table] == [
        ["RUN", "STATUS", "FINDINGS", "GOAL"],
        ["z", "completed", "2", GOAL.objective],
        ["a", "paused", "0", GOAL.objective],
    ]
    first = cli("list", "--json").json[0]
    assert [*first] == ["id", "status", "archived", "started", "updated", "findings", "objective"]
    assert cli("status", "--json").json["id"] == "a"


def test_the_log_is_filtered_by_subgoal_and_kind(cli):
    cli.start("failing")

    def found(*filters):
        return [(each["subgoal"], each["kind"]) for each in cli("log", *filters, "--json").json]

    assert found("--subgoal", "b", "--kind", "merged") == [("b", "merged")] * 3
    assert {name for name, _ in found("--subgoal", "a")} == {"a"}
    both = [(None, "started"), (None, "ended")]
    assert found("--kind", "ended,started") == found("--kind", "ended", "--kind", "started") == both
    numbers = [int(text.split()[0]) for text in cli("log").out.splitlines()]
    assert numbers == list(range(1, len(found()) + 1))
    nothing = cli("log", "--kind", "noted")
    assert (nothing.code, nothing.out, nothing.err) == (0, "", "No event of r matches.\n")


def test_the_log_is_filtered_by_time(cli):
    start = (datetime.now(UTC) - timedelta(days=10)).astimezone().replace(hour=12, minute=0)
    clock = ManualClock(start)
    run = agents.agent(agents.first(lambda: ask("Which oven?")), clock=clock).run(GOAL)
    for text in ("first", "second", "third"):
        run.note(text)
        clock.advance(days=3)
    day = f"{start + timedelta(days=3):%Y-%m-%d}"

    def notes(*filters):
        return [each["text"] for each in cli("log", "--kind", "noted", *filters, "--json").json]

    assert notes("--since", day) == notes("--since", "8.5 days ago") == ["second", "third"]
    assert notes("--until", day) == ["first", "second"]
    assert notes("--since", f"{day} 9:00", "--until", f"{day}T15:00") == ["second"]
    assert notes("--since", "2h") == notes("--since", "yesterday") == []


def test_show_gives_the_exact_prompt_reply_and_result(cli):
    cli.start("modelled")
    request = agents.MODEL.requests[-2]

    call = cli("show", event(cli, "--kind", "model_call"), "--json").json
    read = cli("show", "r", event(cli, "--kind", "tool_call"))

    assert [m.text for m in request.messages if m.text not in call["parts"]["prompt"]] == []
    assert call["parts"]["reply"] == '[ai]\nread_page({"name":"a"})'
    assert f"--- result ---\n[a.txt]\n{fact('a')}\nThe lottery" in read.out


def test_show_gives_the_gates_verdict_with_what_it_refused(cli):
    cli.start("failing")

    shown = cli("show", event(cli, "--kind", "merged", "--subgoal", "a")).out

    kept, _, refused = shown.partition("--- refused ---")
    assert fact("a") in kept
    assert "It is magic." in refused and "no_evidence" in refused


@pytest.mark.slow
def test_every_event_of_a_run_can_be_shown(cli):
    cli.start("modelled", "--budget", "1 calls", "--review-plan")
    cli("answer", cli.pause(), "yes")
    cli("resume")
    cli("answer", cli.pause(), "5")
    cli("note", "Hurry")
    cli("resume")
    firsts = {each["kind"]: each["id"] for each in cli("log", "--json").json}

    shown = {kind: cli("show", number).out.split()[3] for kind, number in firsts.items()}

    assert [*shown.values()] == [*firsts]
    assert {"paused", "answered", "note_taken", "model_call", "ended"} <= shown.keys()


def test_checkpoints_have_a_time_and_a_summary(cli):
    cli.start("plain")

    points, lines = cli("checkpoints", "--json").json, cli("checkpoints").out.splitlines()

    assert [*points[1]] == ["id", "at", "summary"]
    assert re.fullmatch(r" +1  [\d-]{10} [\d:]{8}  planned 2 subgoals: a, b", lines[1])
    assert len(lines) == len(points)


def test_the_report_of_an_unfinished_run_says_that_it_is(cli):
    cli.start("question")

    report = cli("report", "--json").json

    assert (report["id"], report["status"]) == ("r", "paused")
    assert "**Unfinished.**" in report["report"]


@pytest.mark.parametrize("form", ["html", "csv", "jsonl"])
def test_a_piped_export_is_what_the_file_would_hold(cli, form):
    cli.start("plain")

    saved, piped = cli("export", "-o", f"out.{form}"), cli("export", "-f", form)

    assert (saved.out, saved.err) == ("", f"Wrote out.{form}.\n")
    assert piped.out == Path(f"out.{form}").read_bytes().decode("utf-8-sig")
    assert piped.out == cli("export", "-f", form, "--json").json["text"]
    assert fact("b") in piped.out
    if form == "csv":
        rows = csv.DictReader(io.StringIO(piped.out, newline=""))
        assert [row["quotes"] for row in rows] == [fact("a"), fact("b")]


def test_trajectories_are_json_lines_with_discounted_returns(cli):
    cli.start("modelled")

    lines = cli("export", "--trajectories", "--discount", 0.5).out.splitlines()

    steps = [each for each in map(json.loads, lines) if each["role"] == "executor"]
    assert [each["return"] for each in steps] == [0.5, 1]


@pytest.mark.slow
def test_control_characters_are_written_out_and_json_keeps_them(cli):
    started = cli.start("hostile")
    pause = cli("status", "--json").json["pauses"][0]
    cli("answer", pause["id"], agents.ACTIVE)
    resumed = cli("resume")
    read = cli("show", event(cli, "--kind", "tool_call"))

    printed = [started, resumed, read, *map(cli, ("status", "log", "report", "checkpoints"))]

    assert resumed.code == 0
    assert re.findall("[\x1b\x07\x9b\u202e]", "".join(d.out + d.err for d in printed)) == []
    assert r"\x1b[31mred" in read.out and "[bold red]loud[/]" in read.out
    assert agents.ACTIVE in pause["message"]
    assert re.findall("(?m)^Next: .*", started.out) == [f"Next: {started.next}"]
