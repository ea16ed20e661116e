"""A person reads runs on the page, in real Chromium, against a real `oncourse serve`."""

from datetime import UTC, datetime
from itertools import combinations

from playwright.sync_api import expect

from evals.page import make_run
from oncourse import Goal
from oncourse.memory.membership import enrol
from oncourse.runtime.home import Home
from tests.web.browsing import TABS, tab
from tests.web.lab import HOSTILE_GOAL, MARKUP
from tests.web.starting import empty_site
from tests.world import GOAL, fact


def node(page, name):
    return page.locator(".node").filter(has=page.locator("b").get_by_text(name, exact=True))


def style(locator, name):
    return locator.evaluate("(node, name) => getComputedStyle(node)[name]", name)


def test_runs_that_need_a_person_come_first(site, visit, mixed):
    asking, sleeping = site.run("asks"), site.run("sleeps")
    page = visit()

    groups = page.get_by_role("heading", level=2)
    expect(groups).to_have_text(["Needs you", "Under way", "Ended"])
    for group, run in (("Needs you", asking), ("Under way", sleeping), ("Ended", mixed)):
        expect(
            page.get_by_role("region", name=group).get_by_text(run.id, exact=True)
        ).to_be_visible()


def test_every_schedule_can_be_paged_to(visit, tmp_path):
    with empty_site(tmp_path) as site:
        (run := site.run("sleeps")).pause()
        store = Home(site.home).store
        for n in range(51):
            goal = Goal(objective="Any news?", series=f"s{n}", schedule=f"{n} 0 1 1 *")
            enrol(store, f"{run.id}-{n}", goal, datetime(2100, 6, 1, tzinfo=UTC))
        page = visit(at=site)
        schedules = page.get_by_role("region", name="Schedules")

        expect(schedules.get_by_role("link")).to_have_count(50)
        schedules.get_by_role("button", name="Next").click()
        expect(schedules.get_by_role("heading", level=3)).to_have_text(["s50"])
        page.goto("about:blank")


def test_every_attempt_of_a_subgoal_can_be_paged_to_and_is_listed_once(site, visit):
    run = site.run("stubborn")
    run.answer(run.pauses[0].id, "Yes")
    page = visit(run.id, "&tab=overview&show=subgoal&id=a")
    attempts = page.get_by_role("dialog").get_by_role("region", name="Attempts")

    expect(attempts).to_contain_text("3–22 of 22")
    attempts.get_by_role("button", name="First").click()
    expect(attempts.locator("b")).to_have_text([f"Attempt {n}" for n in range(1, 21)])
    expect(attempts.locator(".pill").first).to_have_text("fell short")


def test_the_overview_has_the_graph_the_attempts_the_spend_and_the_drift(visit, mixed):
    page = visit(mixed.id, "&tab=overview")

    nodes = [node(page, name) for name in ("a", "papers", "broken", "rank")]
    for each, state in zip(nodes, ("done", "2 of 2 done", "failed", "cancelled"), strict=True):
        expect(each.locator("small")).to_contain_text(state)
    assert len({style(each, "borderColor") for each in nodes}) == 3
    a, papers, broken, rank = boxes = [each.bounding_box() for each in nodes]
    assert a["x"] < papers["x"] == broken["x"] < rank["x"]
    for one, other in combinations(boxes, 2):
        assert any(
            abs(one[at] - other[at]) > one[by] for at, by in (("x", "width"), ("y", "height"))
        )
    expect(page.locator(".bar")).to_have_count(len(mixed.events(kind="dispatched")))
    spend = page.get_by_role("region", name="Spend")
    expect(spend).to_contain_text(f"${mixed.usage.dollars:.2f} of $2.00")
    expect(spend).to_contain_text("2 of 50")
    drift = page.get_by_role("region", name="Drift").get_by_role("img")
    expect(drift).to_have_accessible_name("3 kept, 2 no evidence, 2 off goal")

    page.get_by_role("button", name="1 failed").click()
    expect(page.locator(".node b")).to_have_text(["broken"])
    page.locator(".node").click()
    expect(page.get_by_role("dialog")).to_contain_text("the oven is cold")


def test_a_finding_and_a_citation_open_the_quote_in_its_source(visit, mixed):
    page = visit(mixed.id, "&tab=findings")
    page.get_by_role("link", name=fact("x")).click()

    quote = page.get_by_role("dialog").locator("mark")
    expect(quote).to_have_text(fact("x"))
    expect(quote).to_be_in_viewport()
    expect(page.locator(".passage")).to_contain_text(f"Results follow. {fact('x')} So it ends.")
    expect(page.locator("figcaption")).to_contain_text("x.pdf, page 4")
    page.go_back()
    expect(page.get_by_role("dialog")).to_be_hidden()

    tab(page, "Report")
    page.get_by_role("listitem").filter(has_text=fact("y")).get_by_role("link").last.click()
    expect(quote).to_have_text(fact("y"))


def test_refused_findings_say_why(visit, mixed):
    page = visit(mixed.id, "&tab=refused")
    claims = page.locator(".claim")
    expect(claims).to_have_count(4)

    page.get_by_role("searchbox").press_sequentially("glove")

    expect(claims.locator(".status")).to_have_text(["off goalIt is not about cycle life."] * 2)


def test_an_attempt_opens_its_prompts_and_calls(visit, mixed):
    page = visit(mixed.id, "&tab=overview")
    page.get_by_role("link", name="a, attempt 1: done").click()

    for kind, title, text in (
        ("model_call", "prompt", GOAL.objective),
        ("tool_call", "result", fact("a")),
    ):
        event = page.locator(f"dialog .{kind}").first
        event.locator("summary").click()
        expect(event.locator(f"h3:text-is('{title}') + pre")).to_contain_text(text)


def test_markup_from_any_side_is_shown_as_text(site, visit):
    run = site.run("hostile", HOSTILE_GOAL)
    page = visit()

    def shows_it(*selectors):
        for selector in selectors:
            expect(page.locator(selector).filter(has_text=MARKUP).first).to_be_visible()
        made = ":is(main, dialog) :is(img, script, b:text-is('&'), [href^=javascript])"
        assert page.locator(made).count() == 0

    shows_it(".row h3")
    page.get_by_text(run.id).click()
    shows_it("h1", ".criteria", ".node b", ".node span", ".lane", ".call")
    expect(page.locator(".call")).to_contain_text("[U+202E]txt.exe")
    page.locator(".node.is-done").click()
    shows_it("dialog h2", "dialog dd")
    page.locator("dialog a.said").last.click()
    shows_it("dialog .said", "dialog blockquote")
    page.go_back()
    page.locator("dialog a.said").first.click()
    shows_it("mark", "figcaption b", "figcaption .facts")
    page.keyboard.press("Escape")
    places = ".claim .said", ".claim blockquote", ".diff", ".report p", ".event"
    for name, selector in zip(TABS[1:], places, strict=True):
        tab(page, name)
        shows_it(selector)


def test_it_fits_a_narrow_window_in_light_and_dark(visit, mixed):
    page = visit(mixed.id, "&tab=overview")
    page.set_viewport_size({"width": 340, "height": 700})
    for name in TABS:
        tab(page, name)
        assert page.evaluate("document.documentElement.scrollWidth") <= 340, name

    body = page.locator("body")
    light = style(body, "backgroundColor")
    page.emulate_media(color_scheme="dark")
    expect(body).not_to_have_css("background-color", light)
    page.get_by_role("button", name="Theme").click()
    expect(body).to_have_css("background-color", light)


def test_a_large_run_is_shown_a_window_at_a_time(site, visit):
    make_run(site.home, "large", 400)
    page = visit("large")
    subgoals = page.get_by_role("region", name="Subgoals")
    expect(subgoals).to_contain_text("1–60 of 400")
    expect(page.get_by_role("region", name="Attempts")).to_contain_text("381–400 of 400")
    assert page.locator("*").count() < 1_000

    subgoals.get_by_role("button", name="Last").click()
    expect(node(page, "s400")).to_be_visible()
    page.get_by_role("searchbox").fill("s333")
    expect(page.locator(".node b")).to_have_text(["s333"])


def test_a_run_that_is_not_there_gets_one_line(visit):
    expect(visit("nothing").get_by_role("alert")).to_have_text("There is no run 'nothing' here.")


def test_a_deleted_run_leaves_the_page(site, visit):
    run = site.run("asks")
    page = visit(run.id)
    expect(page.get_by_role("heading", level=1)).to_have_text(GOAL.objective)

    run.delete()

    expect(page.locator("main")).to_contain_text(f"There is no run '{run.id}'")
    expect(page.get_by_text(GOAL.objective)).to_have_count(0)
