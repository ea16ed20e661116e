"""What was released is still there. Names, optional arguments and flags may be added.

For a release, run this file with ONCOURSE_REWRITE_SNAPSHOTS=1 to pin what was added. That writes
nothing while anything released is broken.
"""

import json

import pytest
import typer

import oncourse
from tests.released import surface
from tests.released.snapshots import SNAPSHOTS, rewriting

SURFACE = SNAPSHOTS / "surface.json"


def released():
    return json.loads(SURFACE.read_text(encoding="utf-8"))


def test_all_that_was_released_can_be_used_as_it_was(tmp_path):
    current = surface.describe(tmp_path)

    broken = surface.breaks(released(), current)
    assert not broken, "\n".join(broken)
    if rewriting():
        lines = [f"{json.dumps(name)}: {json.dumps(facts)}" for name, facts in current.items()]
        SURFACE.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


def breaks_of_resume():
    name = "oncourse.Agent.resume"
    return surface.breaks(
        {name: released()[name]}, surface.members("oncourse.Agent", oncourse.Agent)
    )


@pytest.mark.parametrize(
    ("changed", "problem"),
    [
        (lambda self, id, *, wait=False: None, "no longer takes run_id by name"),
        (lambda self, run_id, /, *, wait=False: None, "no longer takes run_id by name"),
        (lambda self, run_id: None, "no longer takes wait by name"),
        (lambda self, wait=False, run_id=None: None, "no longer takes run_id at position 1"),
        (lambda self, run_id, *, wait=True: None, "no longer defaults to wait=False"),
        (lambda self, run_id, *, wait=False, why: None, "now requires why"),
        (property(lambda self: None), "no longer is a function"),
    ],
)
def test_a_change_that_breaks_callers_is_noticed(monkeypatch, changed, problem):
    monkeypatch.setattr(oncourse.Agent, "resume", changed)
    assert f"oncourse.Agent.resume {problem}" in breaks_of_resume()


def test_a_removal_is_noticed(monkeypatch):
    monkeypatch.delattr(oncourse.Agent, "resume")
    assert breaks_of_resume() == ["oncourse.Agent.resume is gone"]


def test_a_method_may_take_more_and_require_less(monkeypatch):
    monkeypatch.setattr(oncourse.Agent, "resume", lambda self, run_id=None, wait=False, why="": 0)
    assert breaks_of_resume() == []


def test_a_command_may_gain_an_optional_flag_and_no_more():
    def facts(function):
        app = typer.Typer(add_completion=False)
        app.command()(function)
        return surface.command_facts("serve", typer.main.get_command(app))

    def before(port: int = 80): ...
    def added(port: int = 80, quiet: bool = False): ...
    def renamed(number: int = 80): ...
    def moved(port: int = 81): ...
    def demanding(port: int = 80, host: str = typer.Option()): ...

    found = [surface.breaks(facts(before), facts(f)) for f in (added, renamed, moved, demanding)]
    assert found == [
        [],
        ["serve --port is gone"],
        ["serve --port no longer defaults to 80"],
        ["serve now requires --host"],
    ]
