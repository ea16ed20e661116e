"""`run`, `resume`, `fork` and `replay`, off a terminal."""

import re
import shlex
import sys
from pathlib import Path

import pytest

from tests.cli import agents
from tests.world import GOAL, fact

QUESTION = "How many cycles did alumina cells reach?"
OWN_AGENT = """
from pathlib import Path
from oncourse import Verdict, ask
from tests import world

def careful(brief):
    ask("Which oven?")
    return world.reader(brief)

def judge(case):
    return Verdict(ok=not Path(__file__).with_name("strict").exists())

agent = world.agent({home!r}, executor=careful, judge=judge)
"""


@pytest.fixture
def own_agent(tmp_path):
    def write(home=None):
        (tmp_path / "code").mkdir()
        (tmp_path / "code" / "own_agent.py").write_text(OWN_AGENT.format(home=home))
        return "code/own_agent.py:agent"

    yield write
    sys.modules.pop("own_agent", None)


def test_an_offline_run_prints_its_answer_with_its_sources(cli, papers):
    done = cli("run", QUESTION, "--sources", "papers", "--model", "offline", "--id", "r")

    assert done.code == 0
    assert "Alumina cells reached 1,200 cycles at 45 °C. [1]" in done.out
    assert "- [1] alumina.md, line 1" in done.out
    assert "no language model" in done.out
    assert done.out.endswith("No model was called.\nReport: .oncourse/runs/r/report.md\n")
    assert cli("report").out == Path(".oncourse/runs/r/report.md").read_text("utf-8")


def test_a_run_with_columns_names_its_table(cli, papers):
    (papers / "carbon.md").write_text("Coating: carbon\n")
    Path("goal.md").write_text("---\nsources: [papers]\ncolumns: [Coating]\n---\n# List them\n")

    done = cli("run", "goal.md", "--model", "offline")

    table = Path(re.search("(?m)^Table: (.*)", done.out)[1]).read_bytes().decode("utf-8-sig")
    assert "carbon.md,carbon" in table
    assert cli("export", "-f", "table").out == table


def test_off_a_terminal_progress_is_plain_lines_on_standard_error(cli):
    done = cli.start("failing")

    lines = [re.fullmatch(r"\d\d:\d\d:\d\d (.*)", text)[1] for text in done.err.splitlines()]
    assert lines[:2] == [
        "run r: your code as planner, executor, judge",
        "planned 3 subgoals: a, b, c",
    ]
    assert "a: done, kept 1, refused 1 (no_evidence)" in lines
    assert [text for text in lines if text.startswith("b: failed") and "the oven is cold" in text]
    assert lines[-1] == "0 of 1 criterion met"
    assert "\x1b" not in done.out + done.err


def test_an_incomplete_run_exits_4_and_names_what_is_missing(cli):
    done = cli.start("failing")

    assert done.code == 4
    assert "Subgoal b failed" in done.out.partition("## What is missing")[2]
    assert "magic" not in done.out


def test_run_resume_and_status_print_the_same_json(cli):
    run = cli.start("failing", "--json").json

    assert [*run] == ["id", "status", "subgoals", "findings", "rejected", "pauses", "usage"]
    assert (run["id"], run["status"], run["pauses"]) == ("r", "incomplete", [])
    assert [each["status"] for each in run["subgoals"]] == ["done", "failed", "cancelled"]
    assert [each["claim"] for each in run["findings"]] == [fact("a")]
    assert run["findings"][0]["evidence"][0]["uri"] == "a.txt"
    assert [(r["claim"], r["reason"]) for r in run["rejected"]] == [("It is magic.", "no_evidence")]
    assert run["usage"]["calls"] == 0
    assert cli("status", "--json").json == cli("resume", "--json").json == run


def test_what_an_executor_prints_stays_out_of_the_json(cli):
    done = cli.start("printing", "--json")

    assert done.json["status"] == "completed"
    assert "chatter" in done.err


@pytest.mark.parametrize(("agent", "code"), [("plain", 0), ("failing", 4)])
def test_resuming_an_ended_run_says_so_and_changes_nothing(cli, agent, code):
    cli.start(agent)
    before = cli("log").out

    done = cli("resume")

    assert (done.code, "has already ended" in done.err) == (code, True)
    assert cli("log").out == before


def test_resume_needs_no_flags_even_from_another_folder(cli, own_agent, tmp_path, monkeypatch):
    home = tmp_path / "my home"
    paused = cli("run", QUESTION, "--agent", own_agent(), "--home", home, "--max-attempts", 7)
    del sys.modules["own_agent"]
    sys.path.remove(str(tmp_path / "code"))
    monkeypatch.chdir(home)

    answered = cli(*shlex.split(paused.next)[1:])
    done = cli(*shlex.split(answered.next)[1:])

    assert (paused.code, answered.code, done.code) == (3, 0, 0)
    launches = cli("log", "--kind", "opened", "--json", "--home", home).json
    assert [each["setup"]["max_attempts"] for each in launches] == [7, 7]


def test_the_next_command_names_the_home_that_an_agent_chose(cli, own_agent, tmp_path):
    paused = cli("run", QUESTION, "--agent", own_agent(home="theirs"))

    assert paused.next.endswith(f"--home {tmp_path / 'theirs'}")
    assert not Path(".oncourse").exists()


def test_the_home_can_come_from_the_environment(cli, monkeypatch):
    monkeypatch.setenv("ONCOURSE_HOME", "elsewhere")

    assert "--home" not in cli.start("question").next
    assert Path("elsewhere/runs/r/goal.md").exists()


def test_a_run_started_from_code_asks_for_its_agent(cli):
    agents.agent(agents.first(lambda: agents.ask("Which oven?"))).run(GOAL, "r")
    cli("answer", cli.pause(), "The big one")

    refused = cli("resume")

    assert (refused.code, "--agent MODULE:NAME" in refused.err) == (2, True)
    assert cli("resume", "--agent", "tests.cli.agents:question").code == 0


def test_a_fault_in_a_planner_keeps_its_traceback_and_names_the_way_on(cli):
    with pytest.raises(FileNotFoundError) as raised:
        cli.start("stuck")
    Path("plan.txt").write_text("a")

    assert raised.value.__notes__[-1].endswith("oncourse resume r")
    assert cli("resume").code == 0


def test_a_graph_that_exits_with_0_does_not_pass_for_a_completed_run(cli):
    Path("quitting.py").write_text(
        "import sys\n"
        "from langgraph.graph import START, MessagesState, StateGraph\n"
        "from tests.cli.agents import agent\n"
        "graph = StateGraph(MessagesState).add_node('n', lambda state: sys.exit(0))\n"
        "quitter = agent(graph.add_edge(START, 'n').compile())\n"
    )

    child = cli.spawn("run", "Which coating?", "--agent", "quitting:quitter", "--id", "r")
    said = child.communicate()[1].decode()

    assert child.returncode == 1
    assert "Traceback" not in said
    assert "SystemExit: 0 (at quitting.py:4). Once that is mended: oncourse resume r" in said


def test_a_fork_goes_on_from_a_checkpoint_with_another_goal(cli):
    cli.start("plain")
    before = cli("log", "r").out

    fork = cli("fork", "--checkpoint", 1, "--goal", "Which is cheapest?", "--id", "f")

    assert (fork.code, fork.out.splitlines()[0]) == (0, "# Which is cheapest?")
    assert "planned 2" not in fork.err
    assert "Forked from r at checkpoint 1." in cli("status", "f").out
    assert cli("log", "r").out == before


@pytest.mark.slow
def test_replay_exits_1_at_the_first_difference(cli, own_agent):
    cli("run", QUESTION, "--agent", own_agent(), "--id", "r")
    cli("answer", cli.pause(), "The big one")
    cli("resume")

    same = cli("replay")
    Path("code/strict").touch()
    different = cli("replay")

    assert (same.code, same.out.split(":")[0]) == (0, "Identical")
    assert (different.code, different.out.split(",")[0]) == (1, "Different")
    assert cli("replay", "--json").json["identical"] is False


def test_flags_replace_the_goals_keys_which_an_edit_keeps_unless_it_sets_them(cli):
    Path("goal.md").write_text("---\ndepth: deep\nlanguage: Welsh\n---\nWhich coating lasts?")
    flags = ["--depth", "quick", "--length", "300", "--review-plan", "--id", "r"]
    assert cli("run", "goal.md", "--agent", "tests.cli.agents:plain", *flags).code == 3
    shown = Path(".oncourse/runs/r/goal.md")
    assert shown.read_text().startswith("---\ndepth: quick\nlength: 300\nlanguage: Welsh\n---\n")

    Path("goal.md").write_text("---\ndepth: normal\nlength: 900\n---\nWhich coating is cheap?")
    cli("amend", "r", "goal.md")
    assert shown.read_text().startswith("---\nlength: 900\nlanguage: Welsh\n---\n")


@pytest.mark.parametrize(
    ("flag", "value", "fix"),
    [
        ("--depth", "thorough", "write quick, normal or deep"),
        ("--length", "-5", "write a number of words"),
        ("--language", " ", "write one language's name"),
    ],
)
def test_a_bad_depth_length_or_language_names_the_flag_and_the_fix(cli, flag, value, fix):
    done = cli.start("plain", flag, value)

    assert done.code == 2 and flag in done.err and fix in done.err


def test_clarify_asks_first_and_plans_with_the_answer(cli):
    paused = cli.start("unsure", "--clarify")
    assert paused.code == 3 and "For which cells?" in paused.out

    cli("answer", cli.pause(), "Pouch cells.")
    done = cli("resume")
    assert done.code == 0 and "working questions: Which lasts in pouch cells?" in done.err
