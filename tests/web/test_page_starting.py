"""From an empty home to a downloaded report, in Chromium."""

import re

import mammoth
import pytest
from playwright.sync_api import expect

from oncourse import Agent
from oncourse.runtime.uploads import MAX_FILE_BYTES
from tests.calls.research import diligent, role_of
from tests.claude_api import KEY, ClaudeAPI, Reply
from tests.web.browsing import assert_accessible, lost_reply, status
from tests.web.starting import FACT, QUESTION, empty_site
from tests.world import GOAL

pytestmark = pytest.mark.slow


@pytest.fixture
def desk(tmp_path):
    """A person's files."""
    files = {
        "papers/2024/alumina.txt": FACT,
        "papers/.DS_Store": "hidden",
        "notes/zirconia.txt": "Zirconia was not tested.",
        "broken.pdf": "%PDF-1.4 and no more",
    }
    for name, text in files.items():
        (tmp_path / "desk" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "desk" / name).write_text(text)
    return tmp_path / "desk"


def drop(page, *paths):
    """Drag real files from the desktop, and let go of them beside the form."""
    data = {"items": [], "files": list(map(str, paths)), "dragOperationsMask": 1}
    browser = page.context.new_cdp_session(page)
    for kind in ("dragEnter", "dragOver", "drop"):
        browser.send("Input.dispatchDragEvent", {"type": kind, "x": 20, "y": 200, "data": data})
    browser.detach()


def reach(page, target):
    """Move the focus there with Tab alone."""
    expect(target).to_be_visible()
    for _ in range(60):
        if target.evaluate("node => node === document.activeElement"):
            return
        page.keyboard.press("Tab")
    pytest.fail(f"Tab does not reach {target}")


def key_on(page, role, name, key="Enter"):
    reach(page, page.get_by_role(role, name=name, exact=True))
    page.keyboard.press(key)


def downloaded(page, label):
    with page.expect_download() as download:
        key_on(page, "link", "Report")
        key_on(page, "button", label)
    return download.value.path()


def tally(page):
    return page.get_by_role("region", name="Sources").get_by_role("status")


def test_offline_from_dropped_files_to_a_report_in_markdown(visit, desk, tmp_path):
    with (desk / "huge.txt").open("wb") as file:
        file.truncate(MAX_FILE_BYTES + 1)
    with empty_site(tmp_path) as site:
        page = visit(at=site)
        expect(page.get_by_label("What do you want to find out?")).to_be_focused()
        page.keyboard.type(QUESTION)
        expect(page.get_by_text("ANTHROPIC_API_KEY=your-key oncourse serve")).to_be_visible()
        expect(page.get_by_label("Model")).to_have_value("offline")
        expect(page.get_by_label("Search the web")).to_be_disabled()

        drop(page, desk / "broken.pdf", desk / "huge.txt")
        expect(tally(page)).to_have_text("1 file: 1 skipped.")
        expect(page.get_by_role("listitem")).to_contain_text("corrupt")
        expect(page.get_by_role("alert")).to_have_text("huge.txt was not added. It is over 100 MB.")
        key_on(page, "button", "Start")
        expect(page.get_by_text("None of these files can be read")).to_be_visible()
        drop(page, desk / "papers")
        expect(tally(page)).to_have_text("2 files: 1 read, 1 skipped.")
        assert_accessible(page)
        key_on(page, "button", "Remove broken.pdf")
        expect(tally(page)).to_have_text("1 file: 1 read.")

        page.reload()
        expect(page.get_by_role("listitem")).to_contain_text("papers/2024/alumina.txt")
        with lost_reply(page, "runs"):
            key_on(page, "button", "Start")
        key_on(page, "button", "Start")

        site.server.says(": completed")
        expect(status(page)).to_have_text("completed")
        expect(page.get_by_role("article", name="Report")).to_contain_text(FACT)
        assert site.get("runs")["total"] == 1
        report = downloaded(page, "Markdown").read_text()
        assert report.startswith(f"# {QUESTION}")
        assert f"[^1]: papers/2024/alumina.txt, line 1: “{FACT}”" in report

        key_on(page, "link", "oncourse")
        key_on(page, "link", "New question")
        expect(page.get_by_label("What do you want to find out?")).to_have_value("")
        drop(page, desk / "notes")
        expect(page.get_by_role("listitem")).to_contain_text("notes/zirconia.txt")
        key_on(page, "button", "Clear")
        expect(page.get_by_role("listitem")).to_have_count(0)
        assert [path.name for path in site.home.glob("uploads/**/*.txt")] == ["alumina.txt"]
        page.goto("about:blank")


def test_a_run_with_no_process_yet_is_starting_or_queued(visit, tmp_path):
    (hold := tmp_path / "hold").touch()
    with empty_site(tmp_path, "--max-runs", "1", env={"HOLD": str(hold)}) as site:
        launcher = site.agent("agent", "slow_to_load")._launcher
        launcher.make(GOAL, "first")
        site.server.says("first: going on")
        launcher.make(GOAL, "second")

        page = visit(at=site)
        expect(page.locator(".row .pill")).to_have_text(["queued", "starting"])
        visit("first", at=site)
        expect(status(page)).to_have_text("starting")
        hold.unlink()
        expect(status(page)).to_have_text("completed")
        page.goto("about:blank")


def researcher(request):
    """Claude, which searches the sources once, and reports the passage on alumina."""
    if role_of(request) == "planner":
        task = {"id": "life", "task": "Find the coating's life.", "serves": [1]}
        return Reply({"add": [] if FACT in request.said[0] else [task]})
    if role_of(request) != "executor":
        return diligent(request)
    if shown := re.search(rf"\[(\d+)\] {FACT}", "\n".join(request.said[1:])):
        return Reply(
            calls=[("finish", {"findings": [{"claim": FACT, "passages": [int(shown[1])]}]})]
        )
    return Reply(calls=[("search", {"query": "alumina cycles"})])


@pytest.mark.usefixtures("pandoc_installed")
def test_with_claude_by_keyboard_from_a_picked_folder_to_a_word_file(visit, desk, tmp_path):
    with (
        ClaudeAPI(researcher) as api,
        empty_site(tmp_path, "--sources", "desk", env=api.environment) as site,
    ):
        page = visit(at=site)
        page.set_viewport_size({"width": 360, "height": 700})
        expect(page.get_by_label("What do you want to find out?")).to_be_focused()
        page.keyboard.type(QUESTION)
        with page.expect_file_chooser() as chooser:
            key_on(page, "button", "Choose files")
        chooser.value.set_files(desk / "notes" / "zirconia.txt")
        key_on(page, "button", "Folders in desk")
        key_on(page, "checkbox", "papers", "Space")
        expect(tally(page)).to_have_text("2 files: 2 read.")
        key_on(page, "combobox", "Model", "ArrowDown")
        key_on(page, "combobox", "Depth", "ArrowUp")
        reach(page, page.get_by_label("Budget"))
        page.keyboard.type("lots")
        key_on(page, "checkbox", "Search the web", "Space")
        page.keyboard.press("Control+Enter")
        expect(page.get_by_role("alert")).to_contain_text("'lots' is not a budget")
        assert_accessible(page)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        assert KEY not in page.content() + str(site.get("choices"))
        page.get_by_label("Budget").fill("$3")
        page.keyboard.press("Control+Enter")

        site.server.says(": completed")
        expect(status(page)).to_have_text("completed")
        with downloaded(page, "Word").open("rb") as file:
            report = mammoth.convert_to_html(file).value
        assert "Coated cells lasted hundreds of cycles" in report
        assert re.search(f'<li id="footnote.*papers/2024/alumina.txt, line 1: “{FACT}”', report)
        (goal,) = (run.goal for run in Agent(home=site.home).runs())
        assert (goal.web, goal.depth, goal.budget.dollars) == (True, "quick", 3)
        assert ({each.model for each in api.requests}, api.refused) == ({"claude-sonnet-5-6"}, [])
        page.goto("about:blank")
