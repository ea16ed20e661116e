"""docs/reference/cli.md has every command and flag, and none that is gone."""

import re
from pathlib import Path

import pytest
import typer

from oncourse.cli.app import app

PAGE = (Path(__file__).parents[2] / "docs" / "reference" / "cli.md").read_text(encoding="utf-8")
PROGRAM = typer.main.get_command(app)
INTRODUCTION, *SECTIONS = re.split(r"(?m)^##+ ", PAGE)


def flags_in(text):
    return set(re.findall(r"`(--?[a-z][a-z-]*)", text))


def flags_of(command):
    names = (name for each in command.params for name in (*each.opts, *each.secondary_opts))
    return {name for name in names if name.startswith("-")}


def section(start):
    (found,) = (text for text in SECTIONS if text.startswith(start))
    return found


@pytest.mark.parametrize("name", PROGRAM.commands)
def test_a_command_has_a_section_with_its_usage_and_its_flags(cli, name):
    usage = cli(name, "--help").out.splitlines()[0]
    text = section(f"`{usage.removeprefix('Usage: ').removesuffix(' [OPTIONS]')}`")
    shared = section("The agent's flags") if "(#the-agents-flags)" in text else ""

    assert flags_of(PROGRAM.commands[name]) - flags_in(INTRODUCTION + text + shared) == set()


def test_the_page_names_no_command_or_flag_that_is_gone():
    flags = set().union(*map(flags_of, PROGRAM.commands.values()))

    assert set(re.findall(r"`oncourse ([a-z]+)", PAGE)) - PROGRAM.commands.keys() == set()
    assert flags_in(PAGE) - flags == {"-h", "--help"}


def test_help_cuts_no_commands_summary(cli):
    assert "..." not in cli("--help").out.partition("Commands:")[2]
