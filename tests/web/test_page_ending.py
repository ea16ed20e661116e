"""A person asks a follow-up, rewrites, retries, closes and deletes, on the page."""

from contextlib import chdir

from playwright.sync_api import expect

from oncourse import Agent, Goal
from tests.calls.research import answer, claude, role_of, sent
from tests.claude_api import Reply
from tests.web import reports
from tests.web.browsing import assert_accessible, follow, lost_reply, press, status
from tests.web.conftest import Site
from tests.web.server_process import Server
from tests.world import GOAL, fact

QUESTION, SHORTER = "How long did ceria last?", "In five words"


def respond(request):
    """Claude, with one page to read."""
    role, said = role_of(request), "\n".join([request.system, *request.said])
    if role == "planner":
        return Reply({"add": [{"id": "read", "task": "Read about ceria.", "serves": [1]}]})
    if role == "executor" and len(request.said) == 1:
        return Reply(calls=[("read", {"uri": "ceria.txt"})])
    if role == "executor":
        findings = [{"claim": reports.PRINTED, "passages": [1]}]
        return Reply(calls=[("finish", {"findings": findings})])
    if role != "writer":
        return Reply(answer(role, request.said))
    if QUESTION in said:
        return Reply({"markdown": "For 950 cycles [1]. That is a long time."})
    return Reply({"markdown": "Ceria: 950 cycles [1]." if SHORTER in said else "It lasted [1]."})


def test_claude_answers_a_follow_up_once_and_rewrites_the_report(visit, tmp_path):
    (papers := tmp_path / "papers").mkdir()
    (papers / "ceria.txt").write_text(reports.PRINTED)
    goal = Goal(objective="What is known of ceria?", sources=[papers])
    with claude(respond) as api, chdir(tmp_path), Server("--home", "home") as server:
        site = Site(tmp_path / "home", server)
        page = visit(Agent(home=site.home).run(goal, "ceria").id, at=site)
        asked = page.get_by_role("region", name="Ask a follow-up")
        asked.get_by_label("Question").fill(QUESTION)
        with lost_reply(page, "ask"):
            press(page, "Ask")
        press(page, "Ask")

        expect(asked.get_by_label("Question")).to_have_value("")
        page.reload()
        expect(asked.get_by_role("article")).to_contain_text([f"{QUESTION}For 950 cycles"])
        assert sum(QUESTION in str(each.said) for each in sent(api, "writer")) == 1
        expect(asked.locator(".analysis")).to_have_text("That is a long time.")
        asked.get_by_role("link").click()
        expect(page.locator("dialog mark")).to_have_text(reports.PRINTED)
        page.keyboard.press("Escape")

        follow(page, "Rewrite")
        page.get_by_label("How").fill(SHORTER)
        assert_accessible(page)
        page.keyboard.press("Control+Enter")
        expect(page.locator(".report")).to_contain_text("Ceria: 950 cycles")
        expect(page.locator(".head")).to_contain_text("forked from ceria")
        assert len(sent(api, "executor")) == 2
        page.goto("about:blank")  # Or it would go on asking this server during the next test.


def test_a_retry_sent_twice_makes_one_run_that_redoes_what_failed(site, visit, tmp_path):
    warm = tmp_path / "warm"
    run = site.run("flaky", GOAL.model_copy(update={"background": str(warm)}), "reports")
    warm.touch()
    page = visit(run.id)
    follow(page, "Retry")
    expect(page.get_by_role("dialog")).to_contain_text("1 failed subgoal")
    before = len(Agent(home=site.home).runs())

    with lost_reply(page, "retry"):
        press(page, "Retry")
    page.get_by_role("button", name="Retry").press("Enter")

    expect(status(page)).to_have_text("completed")
    expect(page.locator(".report")).to_contain_text(fact("b"))
    assert len(Agent(home=site.home).runs()) == before + 1
    # It has no failure, and no model to write.
    expect(page.locator(".head .button")).to_have_text(["Fork", "Delete"])


def test_a_run_is_closed_and_then_deleted(site, visit):
    run = site.run("asks")
    started = {"started": site.get(f"runs/{run.id}")["started"]}
    assert "Close it first" in site.call(f"runs/{run.id}/delete", started)[1]["error"]
    assert "has not ended" in site.call(f"runs/{run.id}/ask", {"text": "Why?"})[1]["error"]
    page = visit(run.id)

    follow(page, "Close run")
    page.get_by_label("Why").fill("Not needed")
    page.keyboard.press("Enter")
    expect(status(page)).to_have_text("abandoned")
    assert site.call(f"runs/{run.id}/close", {"text": ""})[0] == 200
    assert [each.why for each in run.events(kind="closed")] == ["Not needed"]
    assert site.call(f"runs/{run.id}/delete", {"started": "2001-01-01T00:00:00Z"})[0] == 409

    follow(page, "Delete")
    assert_accessible(page)
    page.get_by_role("button", name="Delete for good").press("Enter")
    expect(page.locator(".notice")).to_contain_text(f"Run {run.id} was deleted.")
    assert site.call(f"runs/{run.id}")[0] == 404 and not (site.home / "runs" / run.id).exists()
    press(page, "Dismiss")
