"""The re-entry brief for each kind of pause, and the commands that steer a run."""

import json
import shlex
import sys
from pathlib import Path

import pytest

from tests.world import fact

BRIEFS = {
    "approval": (
        ["approval"],
        ["It needs your approval.", 'to: "board@example.org"', "> all is well.", "exactly this"],
        "answer r {} yes/no",
    ),
    "question": (
        ["question"],
        ["It has a question for you.", "Which oven?"],
        'answer r {} "YOUR ANSWER"',
    ),
    "result": (
        ["result"],
        ["It waits for a result from outside.", "the lab's numbers"],
        'answer r {} "THE RESULT"',
    ),
    "until": (["until", "--no-wait"], ["a resume sleeps until then", "ends by itself"], "resume r"),
    "cooldown": (
        ["cooldown", "--no-wait"],
        ["A provider is limiting calls or is down.", "slow down", "ends by itself"],
        "resume r",
    ),
    "budget": (
        ["modelled", "--budget", "1 calls"],
        ["It has reached its budget.", "Write the total in calls", "Spent 1 model call"],
        "answer r {} NEW_TOTAL",
    ),
}


@pytest.mark.parametrize("kind", BRIEFS)
def test_the_brief_is_worded_for_the_kind_of_pause(cli, kind):
    start, phrases, command = BRIEFS[kind]

    done, status = cli.start(*start), cli("status")

    (pause,) = cli("status", "--json").json["pauses"]
    assert (done.code, status.code, pause["kind"]) == (3, 0, kind)
    assert status.out == done.out
    assert status.out.startswith("# r: paused\n")
    assert [phrase for phrase in phrases if phrase not in status.out] == []
    assert status.next == "oncourse " + command.format(pause["id"])


def test_a_persons_pause_asks_only_for_a_resume(cli):
    cli.start("question")
    cli("answer", cli.pause(), "The big one")

    paused, status = cli("pause"), cli("status")

    assert "A person paused the run." in status.out
    assert paused.next == status.next == "oncourse resume r"
    assert cli("resume").code == 0


@pytest.mark.parametrize(("word", "sent"), [("yes", True), (" Y", True), ("No", False)])
def test_an_approval_takes_yes_or_no(cli, word, sent):
    cli.start("approval", "--max-attempts", 1)

    vague = cli("answer", cli.pause(), "yes/no")
    answered = cli("answer", cli.pause(), word)
    cli("resume")

    assert (vague.code, "answer yes or no" in vague.err) == (2, True)
    assert answered.next == "oncourse resume r"
    assert Path("sent.txt").exists() == ("## Effects" in cli("status").out) == sent


@pytest.mark.parametrize(
    ("words", "got"),
    [
        (["no"], "no"),
        (["007"], "007"),
        (["--", "-5 °C"], "-5 °C"),
        (["--structured", '{"cycles": [9]}'], {"cycles": [9]}),
    ],
)
def test_an_answer_is_text_unless_it_is_structured(cli, words, got):
    cli.start("result")

    cli("answer", cli.pause(), *words)

    assert cli("resume").code == 0
    assert Path("got.txt").read_text("utf-8") == repr(got)


def test_each_answer_leads_to_the_next_open_pause(cli):
    first = cli.start("questions")

    second = cli(*shlex.split(first.next)[1:])
    last = cli(*shlex.split(second.next)[1:], "--json")

    assert "2 pauses are open." in first.out
    assert last.json == {"id": "r", "status": "paused", "next": "oncourse resume r"}
    assert cli("resume").code == 0


@pytest.mark.parametrize("by_flag", [False, True])
def test_a_budget_is_raised_by_an_answer_or_a_flag(cli, by_flag):
    cli.start("modelled", "--budget", "1 calls")

    if not by_flag:
        cli("answer", cli.pause(), 5)
    done = cli("resume", *["--budget", "5 calls"] * by_flag)

    assert (done.code, "(budget 5 calls)" in done.out) == (0, True)


def test_a_run_sleeps_through_a_timer(cli):
    done = cli.start("nap")

    assert (done.code, "was ended by the clock" in done.err) == (0, True)


@pytest.mark.slow
def test_on_pause_runs_once_for_each_pause_across_resumes(cli):
    Path("tell.py").write_text("print(input(), file=open('told.txt', 'a'))")
    tell = f"{shlex.quote(sys.executable)} tell.py"
    cli.start("questions", "--review-plan", "--on-pause", tell)
    cli("resume")
    cli("answer", cli.pause(), "yes")
    cli("resume")

    still = cli("resume", "--json").json["pauses"]

    plan, *asked = map(json.loads, Path("told.txt").read_text().splitlines())
    assert plan["kind"] == "approval"
    assert [each["id"] for each in asked] == [each["id"] for each in still]
    assert len(asked) == 2


def test_an_on_pause_command_that_fails_is_told_of(cli):
    done = cli.start("question", "--on-pause", "echo no mail here; exit 7")

    assert done.code == 3
    assert "exit status 7: no mail here" in done.err
    assert "exit status 7: no mail here" in cli("status").out


def test_review_plan_shows_the_plan_before_any_executor_starts(cli):
    done = cli.start("plain", "--review-plan")

    assert done.code == 3
    assert "Its plan needs your approval." in done.out
    assert "2 subgoals" in done.out.partition("## Waiting for")[2].partition("##")[0]
    assert cli("log", "--kind", "dispatched", "--json").json == []
    cli("answer", cli.pause(), "yes")
    assert cli("resume").code == 0


def test_a_note_and_an_amendment_wait_in_the_inbox_and_are_then_shown_as_changes(cli):
    cli.start("question")

    cli("note", "Try the small oven")
    cli("amend", "r", "Which coating is cheapest?", "--why", "money is short")
    waiting, taken = cli("status"), cli("resume")

    assert "A note (Try the small oven) is in the inbox" in waiting.out
    assert "A goal edit (money is short) is in the inbox" in waiting.out
    assert waiting.next == "oncourse resume r"
    assert "Goal (version 2): Which coating is cheapest?" in taken.out
    changes = taken.out.partition("## Changes")[2]
    assert "money is short" in changes and "Try the small oven" in changes
    assert "inbox" not in changes


def test_an_amendment_says_what_it_drops(cli):
    cli.start("question")
    Path("goal.md").write_text("# Which?\n## Constraints\n- No anodes.\n- No guesses.\n")

    added, dropped = cli("amend", "goal.md"), cli("amend", "Which is cheapest?")

    assert "drops" not in added.out
    assert 'It drops or rewords 2 items under "Constraints".' in dropped.out


@pytest.mark.slow
def test_a_closed_run_keeps_its_work_and_can_be_archived(cli):
    cli.start("questions")
    cli("answer", cli.pause(), "The big one")
    (kept,) = cli("resume", "--json").json["findings"]

    early = cli("archive")
    closed = cli("close", "--as", "superseded", "--why", "a better plan")
    archived = cli("archive")

    assert (early.code, closed.code, archived.code) == (2, 0, 0)
    status = cli("status").out
    assert "a better plan" in status and "## Subgoals: 1 cancelled, 1 done" in status
    assert "(cancelled)" in status and "why: the run was closed" in status
    assert kept["claim"] in (fact("a"), fact("b")) and kept["claim"] in cli("report").out
    assert (cli("resume").code, cli("note", "Wake up").code) == (4, 2)
    assert "--all" in cli("list").out and cli("list", "--json").json == []
    assert "superseded (archived)" in cli("list", "--all").out
