import json
import os
import signal
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from oncourse.cli import main
from tests.programs import Program

ROOT = Path(__file__).parents[2]
GOAL = "Which coating lasts longest?"


@dataclass
class Done:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def next(self):
        """The command on the last line."""
        label, _, command = self.out.splitlines()[-1].partition(": ")
        assert label == "Next"
        return command


class Shell:
    """`oncourse` in a fresh folder: in this process when called, and in a new one by `spawn`."""

    def __init__(self, capfd):
        self._capfd = capfd
        self.children = []

    def __call__(self, *words):
        self._capfd.readouterr()
        with pytest.raises(SystemExit) as ended:
            main([*map(str, words)])
        return Done(ended.value.code, *self._capfd.readouterr())

    @staticmethod
    def words(agent, *flags, run="r"):
        return ["run", GOAL, "--agent", f"tests.cli.agents:{agent}", "--id", run, *flags]

    def start(self, agent, *flags, run="r"):
        return self(*self.words(agent, *flags, run=run))

    def pause(self, run="r"):
        """The id of the first open pause."""
        return self("status", run, "--json").json["pauses"][0]["id"]

    def spawn(self, *words, env=(), cold=False, **options):
        """With `cold`, in a new interpreter, for a test of how that starts or exits."""
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "stdin": subprocess.DEVNULL}
        options = pipes | options | {"env": os.environ | {"PYTHONPATH": str(ROOT)} | dict(env)}
        arguments = ["-m", "oncourse", *map(str, words)]
        if cold:
            child = subprocess.Popen([sys.executable, *arguments], **options)
        else:
            child = Program(arguments, **options)
        self.children.append(child)
        return child


@pytest.fixture
def cli(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    for name in (
        "FORCE_COLOR",
        "NO_COLOR",
        "TTY_COMPATIBLE",
        "TTY_INTERACTIVE",
        "COLUMNS",
        "LINES",
    ):
        monkeypatch.delenv(name, raising=False)
    # In a shell's background, pytest would pass on to its children that it ignores Ctrl-C.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield (shell := Shell(capfd))
    signal.signal(signal.SIGINT, before)
    for child in shell.children:
        with child:
            child.kill()


@pytest.fixture
def papers(tmp_path):
    (folder := tmp_path / "papers").mkdir()
    (folder / "alumina.md").write_text("Alumina cells reached 1,200 cycles at 45 °C.\n", "utf-8")
    (folder / "carbon.md").write_text("Carbon came from burnt sugar.\n")
    return folder
