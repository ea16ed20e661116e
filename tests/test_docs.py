"""The examples in the README and the docs run, and their links lead somewhere."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import oncourse
from tests import programs

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```$", page.read_text(encoding="utf-8"))


def python(*arguments, cwd, cold):
    if cold:
        done = subprocess.run([sys.executable, *arguments], cwd=cwd, capture_output=True, text=True)
    else:
        done = programs.python(*arguments, cwd=cwd)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.name)
def test_the_python_examples_of_a_page_run(page, tmp_path):
    shutil.copytree(ROOT / "docs", tmp_path / "docs")
    (tmp_path / "example.py").write_text("\n".join(blocks(page, "python")), encoding="utf-8")
    # What a newcomer runs first is run as they would, with nothing imported.
    python("example.py", cwd=tmp_path, cold=page.name == "README.md")


@pytest.mark.slow
def test_the_readmes_first_command_answers_each_question_from_the_docs(tmp_path):
    program, *arguments = shlex.split(blocks(ROOT / "README.md", "sh")[0].rpartition("&&")[2])
    assert program == ".venv/bin/oncourse"

    arguments += ["--home", str(tmp_path), "--id", "r"]
    python("-m", "oncourse", *arguments, cwd=ROOT, cold=True)

    report = (tmp_path / "runs" / "r" / "report.md").read_text(encoding="utf-8")
    answer = report.partition("## Answer")[2].partition("\n## ")[0]
    assert [word for word in ("no_evidence", "idempotency", "unmet") if word not in answer] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    prose = re.sub(r"(?ms)^```.*?^```$|`[^`\n]*`", "", page.read_text(encoding="utf-8"))
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


def test_every_public_name_imports_and_is_in_the_api_page():
    page = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    assert [getattr(oncourse, name).__name__ for name in oncourse.__all__] == oncourse.__all__
    assert [name for name in oncourse.__all__ if not re.search(rf"\b{name}\b", page)] == []
