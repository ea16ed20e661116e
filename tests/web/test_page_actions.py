"""An action on the page has one effect, its outcome stays to be read, and typed text is kept."""

import signal

import pytest
from playwright.sync_api import expect

from oncourse import Budget
from tests.web.browsing import assert_accessible, follow, lost_reply, middle, press, status, tab
from tests.web.conftest import Site
from tests.web.server_process import Server
from tests.world import GOAL


def cards(page, name="Approval"):
    return page.get_by_role("region", name=name)


def answers(run):
    return [each.value for each in run.events(kind="answered")]


def test_a_second_click_where_an_approval_was_approves_nothing_else(site, visit):
    run = site.run("orders")
    page = visit(run.id)
    page.set_viewport_size({"width": 1100, "height": 1100})
    approve = page.get_by_role("button", name="Approve")
    expect(approve).to_have_count(3)
    first, second, third = (middle(approve.nth(n)) for n in range(3))

    page.mouse.click(*first)
    expect(cards(page).first).to_contain_text("Approved. The call will be made.")
    expect(cards(page).first).to_be_focused()
    page.mouse.click(*first)
    run.answer(run.pauses[0].id, True)
    expect(cards(page).nth(1)).to_contain_text("settled elsewhere. Approved.")
    page.mouse.click(*second)

    assert middle(approve) == third
    assert (answers(run), len(run.pauses)) == ([True, True], 1)
    assert_accessible(page)


def test_a_button_that_slides_under_the_pointer_ignores_it_for_a_moment(site, visit):
    run = site.run("orders")
    page = visit(run.id)
    expect(cards(page)).to_have_count(3)
    run.answer(run.pauses[0].id, False)
    expect(cards(page).first).to_contain_text("Refused. The call will not be made.")
    cards(page).first.get_by_role("button", name="Dismiss").focus()
    second = page.get_by_role("button", name="Approve").first
    x, y = middle(second)
    # Its own clock is held, or a slow machine would let the moment pass.
    page.evaluate("() => { window.realTimeout = setTimeout; window.setTimeout = () => 0 }")

    page.keyboard.press("Enter")
    expect(cards(page)).to_have_count(2)
    assert page.evaluate("at => document.elementFromPoint(...at).textContent", [x, y]) == "Approve"
    page.mouse.click(x, y)
    page.evaluate("() => { window.setTimeout = realTimeout }")
    second.press("Enter")  # A key goes to the button that has the focus, wherever that is.

    expect(cards(page).first).to_contain_text("Approved.")
    assert answers(run) == [False, True]
    page.reload()


def test_a_refusal_that_comes_second_says_that_the_call_will_be_made(site, visit):
    run = site.run("verbose")
    page = visit(run.id)

    def approved_first(route):
        run.answer(run.pauses[0].id, True)
        route.continue_()

    page.route("**/answer", approved_first)
    press(page, "Refuse")

    said = "Your answer was not taken: this had been settled elsewhere. Approved. The call will be"
    expect(cards(page).first).to_contain_text(said)
    page.reload()
    expect(cards(page).first).to_contain_text(said)
    press(page, "Dismiss")
    expect(page.get_by_text(said)).to_have_count(0)


def test_typing_goes_on_when_the_question_is_answered_elsewhere(site, visit):
    run = site.run("asks")
    page = visit(run.id)
    answer = page.get_by_label("Your answer")
    answer.fill("   ")
    press(page, "Answer")
    expect(page.get_by_role("alert")).to_contain_text("The answer is blank")
    page.get_by_label("Your answer").fill("zir")
    page.evaluate("sessionStorage.clear()")  # As when the tab is closed.
    page.reload()
    answer.press("End")

    run.answer(run.pauses[0].id, "niobate")
    expect(cards(page, "Question")).to_contain_text("settled elsewhere. The answer: niobate")
    page.keyboard.type("conia")

    expect(answer).to_have_value("zirconia")
    expect(status(page)).to_have_text("completed")
    page.reload()
    expect(answer).to_have_value("zirconia")
    assert answers(run) == ["niobate"]


@pytest.fixture
def any_site(request, tmp_path, monkeypatch):
    if request.param == "sqlite":
        yield request.getfixturevalue("site")
        return
    url = request.getfixturevalue("url")
    monkeypatch.chdir(tmp_path)
    with Server("--home", url) as server:
        yield Site(url, server)


@pytest.mark.parametrize(
    "any_site", ["sqlite", pytest.param("postgres", marks=pytest.mark.postgres)], indirect=True
)
def test_a_note_an_edit_and_a_fork_whose_replies_are_lost_happen_once(any_site, visit):
    run = any_site.run("asks")
    run.pause()
    page = visit(run.id, at=any_site)
    runs = any_site.get("runs")["total"]

    for sheet, field, text, verb, button, outcome in (
        ("Note", "Note", "Try niobate", "note", "Send note", "Your note was sent."),
        ("Edit goal", "Goal document", "# Cheapest?", "amend", "Save goal", "goal was saved."),
    ):
        follow(page, sheet)
        page.get_by_role("textbox", name=field).fill(text)
        with lost_reply(page, verb):
            press(page, button)
        press(page, button)
        expect(page.get_by_label("Notices")).to_contain_text(outcome)
    follow(page, "Fork")
    fork = page.get_by_role("button", name="Fork from checkpoint")
    with lost_reply(page, "fork"):
        fork.click()
    page.reload()
    fork.click()
    expect(page.locator(".head")).to_contain_text(f"forked from {run.id}")

    assert [each.kind for each in run.events(kind=["noted", "goal_edited"])] == [
        "noted",
        "goal_edited",
    ]
    assert any_site.get("runs")["total"] == runs + 1
    page.goto("about:blank")


def test_the_editor_follows_the_limits_in_force(site, visit):
    run = site.run("unpriced", GOAL.model_copy(update={"budget": Budget(calls=2, tokens=10**6)}))
    run.pause()
    page = visit(run.id)
    spend, editor = page.get_by_role("region", name="Spend"), page.get_by_label("Goal document")
    page.get_by_label("New total").fill("unlimited")
    press(page, "Answer")
    expect(cards(page, "Budget reached")).to_contain_text("The answer: unlimited")
    expect(spend.get_by_role("meter")).to_have_accessible_name("Tokens")

    follow(page, "Edit goal")
    expect(editor).to_have_value(f"---\nbudget: {Budget(tokens=10**6)}\n---\n{GOAL.markdown}")
    editor.fill(f"---\nbudget: $5\n---\n{GOAL.markdown}")
    press(page, "Save goal")
    expect(page.get_by_role("alert")).to_contain_text("needs a price")
    editor.fill(GOAL.markdown)
    press(page, "Save goal")

    expect(page.get_by_role("region", name="Waiting edit").locator("del")).to_contain_text(
        ["budget"]
    )
    tab(page, "Overview")
    expect(spend).to_contain_text("default budget")


def test_a_waiting_edit_is_shown_and_a_fork_says_which_goal_it_gets(site, visit):
    run = site.run("asks")
    run.pause()
    page = visit(run.id, "&show=amend")
    expect(page.get_by_role("dialog")).to_contain_text("A relative source is looked for in")
    page.get_by_label("Goal document").fill("---\nsources: [examples/coatings]\n---\n# Cheapest?")
    assert_accessible(page)
    press(page, "Save goal")

    edit = page.get_by_role("region", name="Waiting edit")
    expect(edit.locator("ins")).to_contain_text([str(site.code / "examples/coatings"), "Cheapest?"])
    follow(page, "Fork")
    sheet = page.get_by_role("dialog")
    expect(sheet).to_contain_text(f"The fork gets the goal as it was then: {GOAL.objective}")
    expect(sheet).to_contain_text("The goal was edited after that")
    assert_accessible(page)
    page.get_by_label("Give it another goal").check()
    page.get_by_role("button", name="Fork from checkpoint").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Cheapest?")


def test_an_edit_on_the_page_outlasts_the_mending_of_a_typo_in_the_goal_file(site, visit):
    run = site.run("asks")
    run.pause()
    file = run.folder / "goal.md"
    file.write_text(f"---\nbudget: lots\n---\n{GOAL.markdown}\n## Constraints\n- In the file.\n")
    page = visit(run.id, "&show=amend")
    expect(page.get_by_role("dialog")).to_contain_text("goal.md has an edit that was not taken")
    page.get_by_label("Goal document").fill(f"{GOAL.markdown}\n## Constraints\n- On the page.\n")
    press(page, "Save goal")
    added = page.get_by_role("region", name="Waiting edit").locator("ins")
    expect(added).to_contain_text(["On the page."])

    file.write_text(file.read_text().replace("lots", "90 calls"))

    expect(added).to_contain_text(["90 calls", "On the page.", "In the file."])


def test_every_timer_and_question_can_be_paged_to_and_answered(site, visit):
    run = site.run("crowded")
    page = visit(run.id)
    pages = page.locator(".asks").get_by_role("group", name="Pages")
    expect(pages).to_contain_text("1–5 of 25")
    last = [each for each in run.pauses if each.until][-1]

    pages.get_by_role("button", name="Last").click()
    expect(cards(page, "Timer")).to_have_count(4)
    page.get_by_role("button", name="Wake it now").last.click()

    expect(cards(page, "Timer").last).to_contain_text("The wait is over.")
    assert [each.pause for each in run.events(kind="answered")] == [last.id]
    run.close()


def test_a_suspended_server_is_noticed_and_so_is_its_return(site, visit):
    page = visit()
    expect(page.locator("#top")).to_contain_text("Live")
    site.server.process.send_signal(signal.SIGSTOP)
    try:
        # This gives up long before a request would.
        expect(page.get_by_label("Notices")).to_contain_text("The server does not answer")
    finally:
        site.server.process.send_signal(signal.SIGCONT)

    expect(page.locator("#top")).to_contain_text("Live")
    expect(page.get_by_text("does not answer")).to_have_count(0)


def test_an_old_token_gets_a_page_and_does_not_replace_the_good_one(site, visit, mixed):
    page = visit()
    expect(page.get_by_role("heading", level=1)).to_have_text("Runs")

    page.goto(f"{site.url}?token=old")

    expect(page.get_by_role("heading", level=1)).to_contain_text("no token, or an old one")
    expect(status(visit(mixed.id))).to_have_text("incomplete")


def test_back_reopens_no_sheet_that_was_closed(visit, mixed):
    page = visit(mixed.id, "&tab=overview")
    tab(page, "Findings")
    page.locator("a.said").first.press("Enter")
    sheet = page.get_by_role("dialog")
    sheet.locator(".facts a.id").press("Enter")
    expect(sheet.get_by_role("heading", level=2)).to_contain_text("Subgoal")

    page.keyboard.press("Escape")
    expect(page.locator("a.said").first).to_be_focused()
    page.go_back()

    expect(page.get_by_role("link", name="Overview")).to_have_attribute("aria-current", "page")
    expect(sheet).to_be_hidden()
