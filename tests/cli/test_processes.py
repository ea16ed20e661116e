"""What only a real process shows: a terminal, signals, locales, pipes and imports."""

import fcntl
import json
import os
import pty
import re
import signal
import struct
import subprocess
import sys
import termios
import time
from contextlib import suppress
from pathlib import Path

import pyte
import pytest

from oncourse.cli.app import app
from oncourse.ledger.lease import server_lease
from tests.world import fact

pytestmark = pytest.mark.slow


class Terminal:
    """A command on a pty, and the screen that its output draws."""

    def __init__(self, cli, *words, rows=50, columns=120):
        self._fd, theirs = pty.openpty()
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("HHHH", rows, columns, 0, 0))
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
        env = {"TERM": "xterm-256color", "PYTHONIOENCODING": "utf-8"}
        self.child = cli.spawn(*words, env=env, **streams)
        os.close(theirs)
        self.screen = pyte.HistoryScreen(columns, rows)
        self._stream = pyte.ByteStream(self.screen)

    @property
    def text(self):
        return "\n".join(row.rstrip() for row in self.screen.display).strip()

    def _read(self):
        with suppress(OSError):  # Linux's way to say that the other end has closed.
            self._stream.feed(data := os.read(self._fd, 65_536))
            return data

    def until(self, *phrases):
        while not all(phrase in self.text for phrase in phrases):
            assert self._read(), self.text
        return self.text

    def finish(self):
        while self._read():
            pass
        os.close(self._fd)
        return self.child.wait()


def until(condition, child):
    while not condition():
        assert child.poll() is None, child.communicate()
        time.sleep(0.02)


def line_with(phrase, child):
    return next(text for text in child.stderr if phrase.encode() in text).decode()


def test_the_live_tree_shows_each_step_and_ctrl_c_prints_the_way_on(cli):
    terminal = Terminal(cli, *cli.words("slow"))

    live = terminal.until("refused 1 (no_evidence)", "read_page", "Kept 1 finding, refused 1.")
    terminal.child.send_signal(signal.SIGINT)

    assert live.splitlines()[:5] == [
        "r  Which coating lasts longest?",
        "working: 1 running, 1 open, 1 done",
        "├── a  done     kept 1  refused 1 (no_evidence)  a",
        '├── b  running  read_page({"name":"b"})  b',
        "└── c  open     wait for b  c",
    ]
    assert terminal.finish() == 130
    assert terminal.text.count("Which coating") == 1
    assert terminal.text.endswith("Stopped; nothing is lost. To go on: oncourse resume r")
    assert not terminal.screen.cursor.hidden
    status = cli("status")
    assert (status.out.splitlines()[0], status.next) == ("# r: interrupted", "oncourse resume r")
    Path("go").touch()
    assert cli("resume").code == 0
    assert len(cli("log", "--kind", "tool_call", "--subgoal", "a", "--json").json) == 1


def test_a_large_plan_fits_a_small_screen(cli):
    terminal = Terminal(cli, *cli.words("wide"), rows=12, columns=40)

    live = terminal.until("b    running  read_page", "more")

    assert live.startswith("r  Which coating lasts longest?\nworking: 1 running, 301 open\n")
    assert re.search(r"└── and 29\d more", live)
    assert not terminal.screen.history.top


def test_escapes_and_markup_from_a_source_stay_text_on_a_terminal(cli):
    cli.start("hostile")
    status = Terminal(cli, "status")
    status.finish()
    cli("answer", cli.pause(), "Yes")

    resumed = Terminal(cli, "resume", columns=200)

    assert resumed.finish() == 0
    tree, _, answer = resumed.text.partition("\nAnswer\n")
    for shown in (status.text, tree, answer):
        assert "[bold red]loud[/] [/nothing] :smile:" in shown
    assert "Completed. 1 of 1" in tree
    for screen in (status.screen, resumed.screen):
        cells = [cell for row in screen.buffer.values() for cell in row.values()]
        assert (screen.title, [cell for cell in cells if cell.fg == "red"]) == ("", [])


def test_a_live_run_refuses_a_second_driver_and_stops_cleanly_on_sigterm(cli):
    child = cli.spawn(*cli.words("slow", "--json"))
    line_with("a: done", child)

    status, second = cli("status"), cli("resume")
    cli("pause")
    stopping = cli("status")
    child.terminate()
    out, err = child.communicate()

    assert status.out.startswith("# r: running") and f"process {child.pid}" in status.out
    assert (second.code, f"process {child.pid}" in second.err) == (1, True)
    assert "It will stop after its calls in flight." in stopping.out
    assert child.returncode == 143
    assert err.decode().endswith("To go on: oncourse resume r\n") and b"Traceback" not in err
    stopped = json.loads(out)
    assert (stopped["status"], stopped["findings"][0]["claim"]) == ("paused", fact("a"))


def test_the_hints_of_ctrl_c_and_detach_know_that_a_server_is_running(cli):
    with server_lease(Path(".oncourse")).held():
        child = cli.spawn(*cli.words("slow"))
        line_with("a: done", child)
        child.send_signal(signal.SIGINT)
        stopped = child.communicate()[1].decode()
        detached = cli.start("slow", "--detach", run="later")

    assert stopped.endswith("`oncourse serve` goes on with it. To hold it: oncourse pause r\n")
    assert "`oncourse serve` is running, and will start it." in detached.out


def test_a_second_ctrl_c_stops_code_that_ignores_the_first(cli):
    child = cli.spawn(*cli.words("deaf"), cold=True)

    for phrase in ("working", "ignored"):
        line_with(phrase, child)
        child.send_signal(signal.SIGINT)

    assert line_with("Stopped", child).endswith("oncourse resume r\n")
    assert child.wait() == 130


def test_after_a_kill_inside_an_effect_the_brief_asks_whether_it_happened(cli):
    child = cli.spawn(*cli.words("uncertain"))
    until(lambda: Path("sent.txt").exists() and Path("sent.txt").read_text(), child)
    child.kill()
    child.wait()

    done = cli("resume")

    assert done.code == 3
    assert "It cannot tell whether an effect took place." in done.out
    assert 'to: "board@example.org"' in done.out and ": no receipt" in done.out
    assert done.next == f"oncourse answer r {cli.pause()} done/retry"
    cli("answer", cli.pause(), "Done")
    assert cli("resume").code == 0
    assert Path("sent.txt").read_text() == "board@example.org\n"


def test_an_ascii_locale_gets_escapes_and_files_stay_utf8(cli, papers):
    env = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0", "PYTHONIOENCODING": ""}
    goal = "# Café: how many cycles did alumina cells reach?\n## Done when\n- Alumina cycles?\n"
    Path("goal.md").write_text(goal, "utf-8")

    words = ["run", "goal.md", "--sources", "papers", "--model", "offline"]
    run = cli.spawn(*words, env=env, cold=True)
    out, err = run.communicate()
    exported, _ = cli.spawn("export", "-f", "csv", env=env, cold=True).communicate()

    assert run.returncode == 0, err
    assert r"Caf\xe9" in out.decode("ascii") and r"45 \xb0C" in out.decode("ascii")
    assert "45 °C" in exported.decode() and "45 °C" in cli("report").out


def test_a_run_goes_on_when_nobody_reads_it_and_a_closed_pipe_is_no_error(cli):
    reader, writer = os.pipe()
    os.close(reader)

    run = cli.spawn(*cli.words("plain"), stdout=writer, stderr=writer, cold=True)
    assert run.wait() == 0
    log = cli.spawn("log", stdout=writer, cold=True)
    os.close(writer)

    assert (log.communicate()[1], log.returncode) == (b"", 0)
    assert cli("status", "--json").json["status"] == "completed"


LOADED = """
import json, sys
from oncourse.cli import main
for words in json.loads(sys.argv[1]):
    try:
        main(words)
    except SystemExit as ended:
        assert ended.code == 0, words
    heavy = {name for name in sys.modules if name.startswith(tuple(sys.argv[2:]))}
    assert not heavy, (words, sorted(heavy)[:3])
"""


def assert_not_loaded(commands, *packages):
    words = [sys.executable, "-c", LOADED, json.dumps(commands), *packages]
    done = subprocess.run(words, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.usefixtures("cli")
def test_help_loads_no_engine():
    helps = [[each.name, "--help"] for each in app.registered_commands]

    assert_not_loaded([[], ["--help"], ["--version"], *helps], "lang", "oncourse.agent")


def test_reading_and_answering_load_no_langgraph_or_langchain(cli):
    cli.start("modelled", "--budget", "1 calls")
    calls = cli("log", "--kind", "model_call,tool_call", "--json").json
    shows = [["show", str(each["id"])] for each in calls]
    reads = [[name] for name in ("status", "list", "log", "report", "export", "checkpoints")]
    steers = [["answer", cli.pause(), "5"], ["note", "Hurry"], ["pause"], ["close"], ["archive"]]

    assert len(shows) == 2
    assert_not_loaded([*reads, *shows, *steers], "lang", "anthropic", "numpy")
