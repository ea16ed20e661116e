"""A person reads a report on the page, and checks it against its sources."""

import csv
import io
import re
from pathlib import Path

import pypdfium2
import pytest
from playwright.sync_api import expect

from evals.page import make_run
from oncourse import Goal
from oncourse.records import events as ev
from oncourse.report.citations import quoted
from oncourse.runtime.home import Home
from tests.readers.made_pdfs import text, with_scan
from tests.report.writing import body
from tests.web import reports
from tests.web.browsing import assert_accessible, press
from tests.web.reports import ALSO_PRINTED, ANALYSIS, FATE, FILMS, PRINTED, SQL, life
from tests.web.starting import empty_site
from tests.world import GOAL, fact


@pytest.fixture(scope="module")
def papers(tmp_path_factory):
    return tmp_path_factory.mktemp("library") / "papers"


@pytest.fixture(scope="module")
def essay(site, papers):
    return site.run("author", reports.library(papers), "reports")


def marks(page):
    return page.locator(".report .cite")


def saved(page, button):
    with page.expect_download() as started:
        press(page, button)
    return started.value.suggested_filename, Path(started.value.path()).read_bytes()


def printed(page):
    with pypdfium2.PdfDocument(page.pdf()) as sheets:
        return " ".join(each.get_textpage().get_text_bounded() for each in sheets)


def address(site, run, words):
    quotes = site.get(f"runs/{run.id}/report")["quotes"].values()
    return next(each["address"] for each in quotes if each["text"] == words)


def test_an_ended_run_opens_on_its_report_with_the_marks_of_its_markdown(visit, essay):
    page = visit(essay.id)

    expect(page.get_by_role("heading", name="Coatings compared")).to_be_visible()
    written = re.findall(r"\[(.+?)\]", body(essay))
    assert {"1, p. 2", "2:5", "3"} < set(written)
    expect(marks(page)).to_have_text(written)
    expect(page.locator(".prose .analysis")).to_have_text([ANALYSIS])
    sources = page.get_by_role("region", name="Sources").get_by_role("listitem")
    expect(sources).to_contain_text(["paper.pdf", "Oven log", "Queries"])
    assert [each.get_attribute("data-number") for each in sources.all()] == ["1", "2", "3"]
    result = page.get_by_role("region", name="Typed result")
    expect(result.locator("dd")).to_have_text(["Ceria read#9", "950 read#9"])
    assert_accessible(page)

    outline = page.get_by_role("navigation", name="Outline").get_by_role("button")
    expect(outline).to_have_text(["Films", "Lives", "Typed result", "Sources", "Ask a follow-up"])
    outline.nth(1).press("Enter")
    expect(page.get_by_role("heading", name="Lives")).to_be_focused()
    expect(page.get_by_role("heading", name="Lives")).to_be_in_viewport()


def test_a_mark_shows_its_quote_and_opens_its_whole_document_beside_the_text(visit, essay):
    page = visit(essay.id)
    tip, sheet = page.get_by_role("tooltip"), page.get_by_role("dialog")
    marks(page).nth(1).hover()
    expect(tip).to_contain_text(f"{FILMS[0]}log.md, line 5")
    before = page.locator(".report").bounding_box()

    marks(page).nth(1).click()
    expect(sheet.locator("mark")).to_have_text(FILMS[0])
    assert page.locator(".report").bounding_box() == before
    assert before["x"] + before["width"] < sheet.bounding_box()["x"]

    # By keyboard, with the first still open. The run's search gave it only a passage.
    marks(page).nth(1).focus()
    page.keyboard.press("Tab")
    expect(marks(page).nth(2)).to_have_accessible_description(re.compile(FILMS[1]))
    page.keyboard.press("Enter")
    expect(sheet.locator("mark")).to_have_text(FILMS[1])
    expect(sheet.locator("mark")).to_be_in_viewport()
    expect(sheet).to_contain_text("The log begins.")
    assert_accessible(page)
    sheet.get_by_role("button", name="Last").click()
    expect(sheet).to_contain_text("The log ends.")
    press(page, "Back to the quote")
    expect(sheet.locator("mark")).to_be_in_viewport()
    page.keyboard.press("Escape")
    expect(sheet).to_be_hidden()
    expect(marks(page).nth(2)).to_be_focused()


def test_a_pdf_opens_at_its_page_with_the_words_marked_and_a_query_with_its_sql(visit, essay):
    page = visit(essay.id)
    sheet = page.get_by_role("dialog")

    def assert_marked(words, down):
        expect(sheet.get_by_role("img")).to_have_accessible_name(f"Page 2, with the quote: {words}")
        paper, mark = sheet.locator("canvas").bounding_box(), sheet.locator("mark").bounding_box()
        assert (mark["x"] - paper["x"]) / paper["width"] == pytest.approx(0.1, abs=0.01)
        assert (mark["y"] - paper["y"]) / paper["height"] == pytest.approx(down, abs=0.015)
        assert mark["width"] / paper["width"] == pytest.approx(0.18, abs=0.02)

    page.locator(".report p", has_text="Both were tested").get_by_role("link").click()
    assert_marked(PRINTED, 0.25)
    has_ink = """canvas => canvas.getContext('2d').getImageData(150, 485, 250, 10).data
        .some((value, at, all) => value < 99 && all[at | 3])"""
    page.wait_for_function(has_ink, arg=sheet.locator("canvas").element_handle())
    sheet.get_by_role("link", name="2. paper.pdf").click()
    press(page, "Enlarge")
    assert_marked(ALSO_PRINTED, 0.5)
    assert_accessible(page)

    marks(page).last.click()
    expect(sheet.locator("pre")).to_have_text(SQL)
    expect(sheet.locator("td")).to_have_text(["ceria", "950", "alumina", "800"])
    expect(sheet.locator(".quoted td")).to_have_text(["ceria", "950"])


def test_a_quote_read_by_ocr_says_so_beside_its_scan(site, visit, tmp_path):
    (scan := tmp_path / "scan.pdf").write_bytes(with_scan("", text(50, 100, PRINTED)))
    run = site.run("scanner", GOAL.model_copy(update={"background": str(scan)}), "reports")
    page = visit(run.id)
    marks(page).click()

    sheet = page.get_by_role("dialog")
    expect(sheet.locator("canvas")).to_be_visible()
    expect(sheet.locator("blockquote")).to_have_text(PRINTED)
    expect(sheet).to_contain_text("read by OCR, so check it against the page")


@pytest.mark.parametrize(
    ("name", "words", "content", "notice"),
    [
        ("log.md", FILMS[0], None, "has gone"),
        ("log.md", FILMS[0], b"A diary.", "has changed"),
        ("log.md", FILMS[0], f"A diary. {FILMS[0]}".encode(), "still in it"),
        ("paper.pdf", PRINTED, reports.paper("Ceria lasted 95 cycles."), "has changed"),
        ("paper.pdf", PRINTED, b"A diary.", "cannot be shown (corrupt"),
    ],
    ids=["gone", "changed", "added to", "changed pdf", "corrupt pdf"],
)
def test_a_file_that_has_changed_is_said_to_have(site, essay, papers, name, words, content, notice):
    file, aside = papers / name, papers.parent / name
    file.rename(aside)
    try:
        if content:
            file.write_bytes(content)
        shown = site.get(f"runs/{essay.id}/document?id={address(site, essay, words)}")
    finally:
        aside.replace(file)

    assert notice in shown["notice"] and shown["text"][1] == words
    assert ("A diary." in shown["text"][0]) == (notice == "still in it")


def test_only_a_quote_that_the_run_cites_opens_a_file(site, essay, mixed):
    cited = address(site, essay, FILMS[0])
    elsewhere = re.sub(r"-\d+-", "-400-", cited)

    for run, name in ((mixed, cited), (essay, elsewhere), (essay, "log.md")):
        refusal = site.call(f"runs/{run.id}/document?id={name}")
        assert refusal == (400, {"error": "This run cites no such quote."})


@pytest.mark.usefixtures("pandoc_installed")
def test_it_downloads_prints_and_fits_a_phone(visit, essay):
    page = visit(essay.id)
    forms = {"Markdown": b"[^1]", "HTML": b"<html", "Word": b"word/", "BibTeX": b"@"}
    files = [saved(page, button) for button in forms]
    assert [name for name, _ in files] == [f"{essay.id}.{e}" for e in ("md", "html", "docx", "bib")]
    assert all(part in data for part, (_, data) in zip(forms.values(), files, strict=True))

    words = printed(page)
    assert all(each in words for each in ("Coatings compared", FILMS[7], "[2:5]", "Oven log"))
    assert not any(each in words for each in ("Overview", "Outline", "follow-up", "Theme"))
    assert "Only this part" not in words

    page.set_viewport_size({"width": 340, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 340
    marks(page).nth(1).click()
    expect(page.locator("dialog:modal mark")).to_be_in_viewport()


def test_on_a_live_run_the_outline_fills_in_and_a_citation_stays(site, visit, essay, tmp_path):
    (hold := tmp_path / "writer.hold").touch()
    goal = essay.goal.model_copy(update={"background": str(hold)})
    run = site.agent("author", "reports").start(goal)
    try:
        page = visit(run.id, "&tab=report")
        entries = page.get_by_role("navigation", name="Outline").get_by_role("listitem")
        expect(entries).to_contain_text(["Films", "Livesto be written"])
        mark = page.locator(".report li", has_text=FILMS[1]).get_by_role("link")
        label = mark.inner_text()
        mark.click()
        expect(page.locator("dialog mark")).to_have_text(FILMS[1])
    finally:
        hold.unlink()

    expect(page.get_by_role("heading", name="Coatings compared")).to_be_visible()
    expect(mark).not_to_have_text(label)
    page.reload()
    expect(page.locator("dialog mark")).to_have_text(FILMS[1])
    expect(page.locator(".planned")).to_have_count(0)


def test_each_citation_in_a_range_of_a_released_report_opens(site, visit):
    make_run(site.home, "released", 20)
    ledger = Home(site.home).ledger("released")
    quotes = [finding.quotes[0] for finding in ledger.state.plan.findings.values()]
    listed = "\n\n".join(f"[{n}] {quoted(each)}" for n, each in enumerate(quotes, 1))
    report = (
        f"# Lives\n\nFive agree. [1]–[5]\n\nSo do the rest. [6]–[20]\n\n## Sources\n\n{listed}\n"
    )
    ledger.append(ev.Ended(status="completed", output=ledger.put(report)))
    page = visit("released")

    expect(marks(page)).to_have_text(["1", "2", "3", "4", "5", "6–20"])
    marks(page).nth(2).click()
    expect(page.locator("dialog mark")).to_have_text(quotes[2].text)
    marks(page).last.click()
    page.get_by_role("dialog").get_by_role("link", name="12.pdf").click()
    expect(page.locator("dialog mark")).to_have_text(quotes[11].text)


def test_a_long_report_is_served_in_parts_that_lose_nothing(site):
    make_run(site.home, "long", 3_000)
    first = site.get("runs/long/report")
    parts = [first, *(site.get(f"runs/long/report?offset={n}") for n in range(1, first["total"]))]

    assert len(parts) > 1
    assert sorted(int(n) for part in parts for n in part["quotes"]) == [*range(1, 3_001)]


def test_a_table_pages_sorts_filters_downloads_and_opens_each_cell(site, visit):
    goal = Goal(objective=fact("a"), background="200", columns=["life", "fate"])
    page = visit(site.run("tabulator", goal, "reports").id)
    table = page.get_by_role("region", name="Rows")
    items = table.get_by_role("rowheader")
    by_life = sorted(range(200), key=lambda n: -int(re.sub(r"\D", "", life(n))))

    table.get_by_role("button", name="Last").click()
    expect(items.last).to_have_text("c199.txt")
    press(page, "life")
    expect(items.first).to_have_text("c0.txt")
    press(page, "life")
    expect(items).to_have_text([f"c{n}.txt" for n in by_life[:50]])
    assert "1–50 of 200 Only this part is printed." in printed(page)
    page.get_by_role("searchbox").fill("c19")
    chosen = [f"c{n}.txt" for n in by_life if str(n).startswith("19")]
    expect(items).to_have_text(chosen)
    rows = list(csv.reader(io.StringIO(saved(page, "Download these rows")[1].decode("utf-8-sig"))))
    assert [row[0] for row in rows] == ["item", *chosen]
    assert "Only the rows that match “c19”" in printed(page)
    assert_accessible(page)

    cells = table.get_by_role("row").filter(has_text="c199.txt").get_by_role("link")
    for cell, words in ((cells.last, FATE), (cells.first, f"It lasted {life(199)}.")):
        cell.press("Enter")
        expect(page.locator("dialog mark")).to_have_text(words)


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_a_table_of_ten_thousand_rows_sorts_filters_and_downloads(visit, tmp_path):
    with empty_site(tmp_path) as site:
        make_run(site.home, "large", 10_000, Goal(objective="How long?", columns=["life"]))
        page = visit("large", "&tab=report&sort=1&descending=true", at=site)
        table = page.get_by_role("region", name="Rows")
        items = table.get_by_role("rowheader")

        expect(items).to_have_text([f"{n}.pdf" for n in range(10_000, 9_950, -1)])
        rows = csv.reader(io.StringIO(saved(page, "Download CSV")[1].decode("utf-8-sig")))
        assert [row[0] for row in rows][1:] == [f"{n}.pdf" for n in range(10_000, 0, -1)]
        page.get_by_role("searchbox").fill("7777")
        expect(items).to_have_text(["7777.pdf", "7677.pdf"])
        table.get_by_role("link", name="7777 cycles").click()
        expect(page.locator("dialog mark")).to_have_text("Coating 7677 lasted 7777 cycles.")
        page.goto("about:blank")
