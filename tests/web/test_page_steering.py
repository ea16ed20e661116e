"""A person steers runs from the page, in real Chromium, against a real `oncourse serve`."""

import re

from playwright.sync_api import expect

from oncourse import Budget
from tests.processes import beside, until
from tests.web.browsing import follow, press, status
from tests.web.lab import ACCOUNT
from tests.world import GOAL, fact


def states(page):
    return page.locator(".graph .node small")


def test_a_live_run_is_watched_from_its_start_and_approved(site, visit, tmp_path):
    page = visit()
    goal = GOAL.model_copy(update={"background": str(tmp_path / "go")})
    started = beside(site.agent("live").run, goal, "watched")
    try:
        page.get_by_role("region", name="Under way").get_by_text("watched").click()
        expect(status(page)).to_have_text("running")
        expect(states(page)).to_have_text(["done", "running", "open"])
        expect(page.locator(".bar.is-running")).to_have_count(1)
    finally:
        (tmp_path / "go").touch()
    run = started.result()

    approval = page.get_by_role("region", name="Approval")
    expect(approval.locator("dd")).to_have_text(["alumina", str(ACCOUNT)])
    expect(states(page)).to_have_text(["done", "done", "paused"])
    assert run.events(kind="intent") == []
    press(page, "Approve")

    expect(status(page)).to_have_text("completed")
    expect(states(page)).to_have_text(["done"] * 3)
    expect(page.get_by_role("region", name="Done when").locator(".pill")).to_have_text("met")
    assert [e.input for e in run.events(kind="intent")] == [
        {"coating": "alumina", "account": ACCOUNT}
    ]


def test_a_refused_call_is_not_made(site, visit):
    run = site.run("verbose")
    page = visit(run.id)
    # Its arguments are too long for the card, which must not show only a part of them.
    expect(page.get_by_role("region", name="Approval").locator("dd")).to_have_count(0)
    follow(page, "Read all of it first")
    expect(page.get_by_role("dialog")).to_contain_text("xthe end")
    page.keyboard.press("Escape")

    press(page, "Refuse")

    assert until(lambda: run.events(kind="answered"))[0].value is False
    until(lambda: run.events(kind="merged"))
    assert run.events(kind="intent") == []


def test_a_plan_an_uncertain_effect_and_a_result_are_each_answered(site, visit, tmp_path):
    run = site.run("ships", GOAL.model_copy(update={"background": str(tmp_path / "sent")}))
    page = visit(run.id)
    expect(page.get_by_role("region", name="Approval")).to_contain_text("tells the planner why")
    expect(page.get_by_role("region", name="Approval")).to_contain_text("Cost unknown")
    assert run.events(kind="intent") == []
    press(page, "Approve")

    until(lambda: f"{run.id}: cannot go on" in site.server.log)
    site.call(f"runs/{run.id}/resume", {})  # Sooner than the server would try again.
    doubt = page.get_by_role("region", name="Did this happen?")
    expect(doubt.locator("dd")).to_have_text([str(tmp_path / "sent")])
    press(page, "It happened")

    expect(page.get_by_role("region", name="Waiting for a result")).to_contain_text("the assay")
    page.get_by_label("Your answer").fill("z")
    press(page, "Answer")

    expect(status(page)).to_have_text("completed")
    assert [each.claim for each in run.findings] == [fact("z")]
    assert [each.value for each in run.events(kind="answered")] == [True, "done", "z"]


def test_an_edit_of_the_goal_shows_its_difference_and_withdraws_a_finding(site, visit):
    run = site.run("asks")
    page = visit(run.id)
    follow(page, "Edit goal")
    editor = page.get_by_label("Goal document")
    expect(editor).to_have_value(GOAL.markdown)

    editor.fill(f"---\nbudget: lots\n---\n{GOAL.markdown}")
    press(page, "Save goal")
    expect(page.get_by_role("alert")).to_contain_text("is not a budget")
    expect(editor).to_have_value(re.compile("budget: lots"))

    editor.fill(GOAL.markdown.replace("longest", "best") + "\n## Constraints\n- Not coating a.\n")
    page.get_by_label("Why").fill("a is toxic")
    press(page, "Save goal")

    version = page.get_by_role("article", name="Version 2")
    expect(version).to_contain_text("a is toxic")
    expect(version.locator("del")).to_have_text(["# Which coating lasts longest?"])
    expect(version.locator("ins")).to_contain_text(["lasts best?", "- Not coating a."])
    expect(page.get_by_role("heading", level=1)).to_have_text("Which coating lasts best?")
    follow(page, "Refused")
    expect(page.locator(".claim")).to_contain_text([f"{fact('a')}breaks a constraint"])
    visit(run.id, "&show=finding&id=a%231")  # Its address still leads to it.
    expect(page.get_by_role("dialog")).to_contain_text(f"{fact('a')}breaks a constraint")
    assert (run.goal.constraints, run.findings) == (["Not coating a."], [])


def test_an_edit_does_not_overwrite_one_made_elsewhere_meanwhile(site, visit):
    run = site.run("asks")
    run.pause()
    page = visit(run.id, "&show=amend")
    editor = page.get_by_label("Goal document")
    editor.fill("# Mine")

    run.amend("Theirs", "from the shell")
    expect(page.locator(".inbox")).to_contain_text("from the shell")
    press(page, "Save goal")

    expect(page.get_by_role("alert")).to_contain_text("changed elsewhere")
    expect(editor).to_have_value("# Mine")
    expect(page.get_by_role("region", name="The new version")).to_contain_text("Theirs")
    press(page, "Discard")
    follow(page, "Edit goal")
    expect(editor).to_have_value(re.compile("Theirs"))


def test_what_is_being_typed_outlasts_a_refresh_a_lost_connection_and_a_reload(site, visit):
    run = site.run("asks")
    page = visit(run.id)
    answer = page.get_by_label("Your answer")
    answer.press_sequentially("zirnia")
    for _ in "nia":
        page.keyboard.press("ArrowLeft")

    run.pause()  # Its card goes in beside the one that is being answered.
    expect(page.get_by_role("region", name="Paused")).to_be_visible()
    page.keyboard.type("co")
    expect(answer).to_have_value("zirconia")
    page.reload()
    expect(answer).to_have_value("zirconia")
    assert site.server.token not in page.url

    page.route("**/api/**", lambda route: route.abort())
    expect(page.locator("#top")).to_contain_text("Offline")
    press(page, "Answer")
    expect(page.locator("form")).to_contain_text("does not answer")
    page.unroute("**/api/**")
    expect(page.locator("#top")).to_contain_text("Live")
    expect(page.get_by_text("does not answer")).to_have_count(0)
    answer.press("Control+Enter")
    expect(answer).to_have_count(0)
    press(page, "Resume")

    expect(status(page)).to_have_text("completed")
    assert run.findings[-1].claim == fact("zirconia")


def test_a_paused_run_keeps_a_note_until_it_is_resumed_all_by_keyboard(site, visit):
    run = site.run("sleeps")
    page = visit(run.id)
    keys = page.keyboard
    page.get_by_role("button", name="Pause", exact=True).focus()
    keys.press("Enter")
    expect(page.get_by_role("button", name="Resume")).to_be_focused()

    keys.press("Tab")
    keys.press("Enter")
    expect(page.get_by_role("textbox", name="Note")).to_be_focused()
    keys.type("Try niobate")
    keys.press("Control+Enter")
    expect(page.locator(".inbox")).to_contain_text("Try niobate")
    expect(page.get_by_role("link", name="Note")).to_be_focused()
    assert run.events(kind="note_taken") == []

    keys.press("Shift+Tab")
    keys.press("Enter")
    assert until(lambda: run.events(kind="note_taken"))[0].text == "Try niobate"
    press(page, "Wake it now")
    expect(status(page)).to_have_text("completed")


def test_a_spent_budget_is_shown_and_raised(site, visit):
    run = site.run("modelled", GOAL.model_copy(update={"budget": Budget(calls=2)}))
    page = visit(run.id)
    expect(page.get_by_role("region", name="Spend")).to_contain_text(f"{run.usage.calls} of 2")

    page.get_by_label("New total").fill("plenty")
    press(page, "Answer")
    expect(page.get_by_role("alert")).to_contain_text("is not a budget")
    page.get_by_label("New total").fill("40")
    press(page, "Answer")

    expect(status(page)).to_have_text("completed")
    expect(page.get_by_role("meter", name="Model calls")).to_have_attribute("aria-valuenow", "10")


def test_a_fork_from_a_checkpoint_goes_on_with_another_goal(site, visit):
    parent = site.run("asks")
    cut = next(each for each in parent.checkpoints() if each.summary.startswith("a done"))
    page = visit(parent.id)
    follow(page, "Fork")
    page.get_by_label(cut.summary).check()
    page.get_by_label("Give it another goal").check()
    page.get_by_label("Goal document").fill("# Which coating is cheapest?")
    page.get_by_label("Id of the new run").fill(parent.id)
    press(page, f"Fork from checkpoint {cut.id}")
    expect(page.get_by_role("alert")).to_contain_text("is in use")

    page.get_by_label("Id of the new run").fill("cheaper")
    press(page, f"Fork from checkpoint {cut.id}")

    expect(page.get_by_role("heading", level=1)).to_have_text("Which coating is cheapest?")
    expect(page.locator(".head")).to_contain_text(f"from {parent.id} at checkpoint {cut.id}")
    page.get_by_label("Your answer").fill("z")
    press(page, "Answer")
    expect(status(page)).to_have_text("completed")
    fork = site.agent("asks").get("cheaper")
    assert [each.claim for each in fork.findings] == [fact("a"), fact("z")]
    assert (parent.status, parent.goal) == ("paused", GOAL)
