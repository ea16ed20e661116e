"""A person finds out on the page why a run did what it did."""

import pytest
from playwright.sync_api import expect

from tests.processes import beside, until
from tests.web.browsing import TABS, assert_accessible, follow, press, tab
from tests.web.lab import LONG_IDS
from tests.world import GOAL, fact


@pytest.fixture(scope="module")
def troubled(site):
    """An ended run in which all sorts of things failed or were refused."""
    run = site.run("troubled")
    run.answer(run.pauses[0].id, False)
    until(lambda: run.report)
    return run


@pytest.fixture(scope="module")
def thorough(site):
    return site.run("thorough")


def search(page, words):
    page.get_by_role("searchbox").fill(words)
    return page.locator("main .claim .said")


def opened(page, kind, title):
    event = page.locator(f".event.{kind}").first
    if event.get_attribute("open") is None:
        event.locator("summary").press("Enter")
    return event.locator(f"h3:text-is('{title}') + pre")


def test_all_the_evidence_of_a_finding_opens(visit, thorough):
    page = visit(thorough.id, "&tab=findings&search=quoted")
    sheet = page.get_by_role("dialog")
    follow(page, "2 more quotes")
    sheet.get_by_role("link", name="q11.txt").click()
    expect(sheet.locator("mark")).to_have_text(fact("q11"))
    assert_accessible(page)
    press(page, "Close")

    search(page, "built")
    follow(page, "22 more findings")
    sheet.get_by_role("button", name="Next").click()
    expect(sheet.locator(".cite")).to_have_text(["rests on many#31", "rests on many#32"])
    sheet.locator(".cite").last.click()
    expect(sheet.locator("mark")).to_have_text(fact("m31"))


def test_a_search_finds_files_quotes_reasons_and_subgoals(visit, thorough, mixed):
    page = visit(thorough.id, "&tab=findings")
    expect(search(page, "M7.TXT")).to_have_text([fact("m7")])
    expect(search(page, "coating  q11")).to_have_text(["Much is quoted."])

    visit(mixed.id, "&tab=refused")
    expect(search(page, "off goal")).to_have_text(["The cells were built in a glovebox"] * 2)
    expect(search(page, "papers[2]")).to_contain_text(["glovebox", "It is magic."])


def test_a_refusal_leads_to_its_attempt_and_the_judges_prompt(visit, troubled):
    page = visit(troubled.id, "&tab=refused")
    sheet = page.get_by_role("dialog")
    expect(search(page, "a person")).to_have_text(['order({"account":1,"coating":"gold"})'])

    for words, kind in (("plumber", "finding"), ("lucky", "sentence")):
        search(page, words).filter(has_text=words).click()
        expect(sheet.locator(".facts").first).to_contain_text(kind)
        expect(opened(page, "model_call", "prompt")).to_contain_text(words)
        expect(sheet.locator(".event summary").first).to_contain_text("judge")
        press(page, "Close")

    search(page, "plumber").filter(has_text="plumber").click()
    expect(opened(page, "model_call", "prompt")).to_be_visible()
    assert_accessible(page)
    sheet.get_by_role("link", name="attempt 1").click()
    expect(sheet.get_by_role("heading", level=2)).to_have_text("gossip, attempt 1")


def test_a_failure_opens_with_its_request_or_brief_and_its_traceback(visit, troubled):
    page = visit(troubled.id, "&show=attempt&id=cold&n=1")
    expect(opened(page, "briefed", "brief")).to_contain_text("Your subgoal\ncold")
    expect(opened(page, "attempt_ended", "traceback")).to_contain_text("in troubled_executor")

    visit(troubled.id, "&show=attempt&id=modelled&n=1")
    expect(opened(page, "model_failed", "prompt")).to_contain_text("Ask the model")
    expect(opened(page, "model_failed", "traceback")).to_contain_text("in fail_to_reply")


def test_the_log_is_filtered_to_its_errors_and_searched(visit, troubled):
    page = visit(troubled.id, "&tab=log")
    kinds = page.locator(".event summary b")
    expect(kinds.first).to_have_text("checkpoint")
    press(page, "Errors")
    expect(kinds.filter(has_text="checkpoint")).to_have_count(0)
    assert set(kinds.all_inner_texts()) == {"model failed", "attempt ended", "tool call"}
    assert_accessible(page)
    search(page, "no reply")
    expect(kinds).to_have_text(["model failed"])


def test_ids_with_a_common_start_are_told_apart(site, visit):
    page = visit(site.run("alike").id, "&tab=overview")

    for labels in (page.locator(".node b"), page.locator(".lane > .id")):
        expect(labels).to_have_count(len(LONG_IDS))
        assert sorted(labels.all_inner_texts()) == ["…alum…2023", "…alum…2024", "…zirconia-2024"]


def test_working_time_goes_on_during_a_call(site, visit, tmp_path):
    goal = GOAL.model_copy(update={"background": str(tmp_path / "go")})
    started = beside(site.agent("live").run, goal, "timed")
    try:
        page = visit("timed")
        expect(page.locator(".graph small")).to_have_text(["done", "running", "open"])
        worked = page.locator(".gauge", has_text="Working time").locator("b")
        run = site.agent("live").get("timed")
        (briefed,) = until(lambda: run.events(kind="briefed", subgoal="b"))
        for _ in range(2):
            expect(worked).not_to_have_text(worked.inner_text())
        assert run.events(after=briefed.id) == []
    finally:
        (tmp_path / "go").touch()
    started.result().close()


def test_every_view_is_accessible_and_fits_a_phone_with_large_text(visit, mixed):
    page = visit()
    expect(page.locator(".row").first).to_be_visible()
    assert_accessible(page)
    visit(mixed.id, "&tab=overview")
    for name in TABS[:-1]:  # The log is checked with its errors on show.
        tab(page, name)
        assert_accessible(page)
    visit(mixed.id, "&show=subgoal&id=papers")
    expect(page.get_by_role("region", name="Items")).to_be_visible()
    assert_accessible(page)

    visit(mixed.id, "&tab=overview")
    page.set_viewport_size({"width": 340, "height": 700})
    page.evaluate("document.documentElement.style.fontSize = '200%'")
    try:
        for name in TABS:
            tab(page, name)
            assert page.evaluate("document.documentElement.scrollWidth") <= 340, name
    finally:
        page.evaluate("document.documentElement.style.fontSize = ''")
