"""The docs' examples run, their links lead somewhere, and the API reference is up to date."""

import ast
import inspect
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from oncourse import Artifact, Finding, Goal
from oncourse.handoff.gate import CHECKS
from oncourse.records.events import KINDS
from scripts import build_api_reference as reference
from tests import programs

ROOT = Path(__file__).parent.parent
DOCS = ROOT / "docs"
README = ROOT / "README.md"
PAGES = [README, ROOT / "CONTRIBUTING.md", *sorted(DOCS.rglob("*.md"))]
TUTORIAL = DOCS / "tutorial" / "first-agent.md"
EXPORTS = [each for package in reference.PACKAGES for each in reference.exports(package).values()]
DOCUMENTED = [each for things in reference.documented().values() for each in things]


def text_of(page):
    return page.read_text(encoding="utf-8")


def blocks(text, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```$", text)


def without_blocks(page):
    return re.sub(r"(?ms)^```.*?^```$", "", text_of(page))


def python(*arguments, cwd, cold, status=0):
    if cold:
        done = subprocess.run([sys.executable, *arguments], cwd=cwd, capture_output=True, text=True)
    else:
        done = programs.python(*arguments, cwd=cwd)
    assert done.returncode == status, done.stdout + done.stderr


@pytest.fixture
def checkout(tmp_path):
    """A folder with what the examples read of a checkout."""
    for folder in ("docs", "examples/coatings", "examples/ferry"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    return tmp_path


# The pages


@pytest.mark.parametrize(
    "page",
    [p for p in PAGES if blocks(text_of(p), "python") and p not in (TUTORIAL, reference.PAGE)],
    ids=lambda page: page.name,
)
def test_the_python_examples_of_a_page_run(page, checkout):
    program = "\n".join(blocks(text_of(page), "python"))
    (checkout / "example.py").write_text(program, encoding="utf-8")
    # What a newcomer runs first is run as they would, with nothing imported.
    python("example.py", cwd=checkout, cold=page == README)


@pytest.mark.slow
def test_the_readmes_first_command_finds_passages_and_claims_no_more(tmp_path):
    program, *arguments = shlex.split(blocks(text_of(README), "sh")[0].rpartition("&&")[2])
    assert program == ".venv/bin/oncourse"

    arguments += ["--home", str(tmp_path), "--id", "r"]
    python("-m", "oncourse", *arguments, cwd=ROOT, cold=True, status=4)

    report = text_of(tmp_path / "runs" / "r" / "report.md")
    answer = report.partition("## Answer")[2].partition("\n## ")[0]
    assert [text for text in ("April 2029", "58 decibels", "40%") if text not in answer] == []
    assert "No close match for: How many crew" in report and "criteri" not in report


@pytest.mark.slow
def test_the_tutorials_commands_print_what_it_shows(checkout):
    page = text_of(TUTORIAL)
    (checkout / "goal.md").write_text(*blocks(page, "markdown"), encoding="utf-8")
    (checkout / "my_agent.py").write_text(*blocks(page, "python"), encoding="utf-8")

    statuses = []
    for example in re.split(r"(?m)^\$ ", "".join(blocks(page, "console")))[1:]:
        command, *shown = example.splitlines()
        settings, _, arguments = command.partition("oncourse ")
        env = os.environ | dict(each.split("=") for each in settings.split())
        with programs.Program(["-m", "oncourse", *arguments.split()], env=env, cwd=checkout) as run:
            printed = b"".join(run.communicate()).decode().splitlines()
        statuses.append(run.returncode)

        assert [line for line in shown if line not in printed] == [], printed
        assert [line for line in printed if line.startswith("opening") and line not in shown] == []
    assert statuses == [0, -signal.SIGKILL, 0, 0]


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", without_blocks(page))
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    prose = re.sub(r"`[^`\n]*`", "", without_blocks(page))
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors(target), target


def test_each_python_file_that_a_page_names_is_there():
    named = {name for page in PAGES for name in re.findall(r"`(\w+/[\w/]+\.py)`", text_of(page))}
    missing = [n for n in named if not ((ROOT / n).exists() or (ROOT / "oncourse" / n).exists())]
    assert named and missing == []


def test_each_page_that_the_code_names_is_there():
    files = [
        file for top in ("oncourse", "evals", "examples") for file in (ROOT / top).rglob("*.py")
    ]
    named = {name for file in files for name in re.findall(r"\bdocs/[\w/-]+\.md", text_of(file))}
    assert named and [name for name in named if not (ROOT / name).exists()] == []


def test_the_readme_lists_every_page():
    paths = [page.relative_to(ROOT).as_posix() for page in PAGES if page != README]
    assert [path for path in paths if f"({path})" not in text_of(README)] == []


def test_the_page_on_storage_has_every_kind_of_event():
    page = text_of(DOCS / "reference" / "storage.md")
    assert [kind for kind in KINDS if f"`{kind}`" not in page] == []


# The docstrings


def test_the_page_on_the_gate_has_its_checks_in_their_order():
    table = text_of(DOCS / "explanation" / "gate.md").partition("\n## ")[0]

    assert re.findall(r"(?m)^\| `(\w+)` \|", table) == [check.__name__ for check in CHECKS]


def test_the_api_reference_is_up_to_date():
    advice = "Run: python -m scripts.build_api_reference"
    assert text_of(reference.PAGE) == reference.build(), advice


def test_each_supplied_tool_is_in_the_page_on_tools():
    page = text_of(DOCS / "reference" / "tools.md")
    calls = [reference.usage(each.__name__, each) for each in EXPORTS if reference.is_tool(each)]
    assert calls and [call for call in calls if f"| `{call}` |" not in page] == []


def is_async_twin(thing):
    return reference.is_async(thing) and "for async code" in thing.__doc__


@pytest.mark.parametrize("thing", DOCUMENTED, ids=lambda thing: thing.__name__)
def test_a_docstring_covers_each_argument_and_none_that_is_gone(thing):
    members = [reference.function_of(each) for each in reference.members(thing).values()]
    assert [each for each in (thing, *members) if not each.__doc__] == []

    if not reference.is_error(thing) and reference.takes_arguments(thing):
        members.append(thing)
    for each in members:
        taken = {parameter.name for parameter in reference.parameters(each)} - {"cls"}
        listed = {argument.arg_name.lstrip("*") for argument in reference.parsed(each).params}
        in_prose = set(re.findall(r"`(\w+)`", each.__doc__))
        assert listed - taken == set(), each
        assert is_async_twin(each) or taken - listed - in_prose == set(), each


@pytest.mark.parametrize(
    "thing",
    [t for t in DOCUMENTED if t in EXPORTS and not (reference.is_error(t) or is_async_twin(t))],
    ids=lambda thing: thing.__name__,
)
def test_a_public_name_has_an_example_that_runs(thing, checkout, monkeypatch):
    monkeypatch.chdir(checkout)
    (example,) = reference.parsed(thing).examples
    (program,) = blocks(example.description, "python")

    exec(program, {"__name__": "example"})


@pytest.mark.parametrize("record", [Goal, Finding, Artifact], ids=lambda record: record.__name__)
def test_the_constructor_that_a_type_checker_sees_has_each_field(record):
    functions = ast.walk(ast.parse(inspect.getsource(record)))
    (init,) = (each for each in functions if getattr(each, "name", "") == "__init__")

    assert [each.arg for each in init.args.kwonlyargs] == list(record.model_fields)
