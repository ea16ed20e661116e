import json
from datetime import timedelta
from urllib.error import HTTPError

import ddgs
import pytest
from ddgs.exceptions import DDGSException, RatelimitException
from langchain_core.documents import Document
from langchain_core.runnables import RunnableLambda
from langchain_core.tools import tool as langchain_tool

from oncourse import Artifact, Finding, Quote
from oncourse.testing import ManualClock
from oncourse.tools import web_search, web_tools
from tests import world
from tests.websites import FACT, article, outcomes, web_goal

URL = "https://lab.example/trial"


@pytest.fixture
def engines(monkeypatch):
    """Stands in for the search engines: put in it what ddgs is to return or raise, in turn."""
    answers = []

    def text(self, query, **options):
        if isinstance(answer := answers.pop(0) if answers[1:] else answers[0], Exception):
            raise answer
        return answer

    monkeypatch.setattr(type(ddgs.DDGS()), "text", text)
    return answers


def quoting(text, uri):
    return Finding(claim=text, evidence=[Quote(text=text, uri=uri)])


def test_a_result_is_quotable_and_the_report_says_that_it_is_a_snippet(home, engines):
    engines.append([{"title": "Trial", "href": URL, "body": FACT}])

    def executor(brief):
        return Artifact(findings=[quoting(hit.text, hit.uri) for hit in web_search("coatings")])

    run = world.agent(home, executor=executor).run(web_goal())
    assert [(quote.uri, quote.text) for quote in run.findings[0].evidence] == [(URL, FACT)]
    assert "Search result: Trial" in run.report


def test_a_quote_in_both_a_snippet_and_its_page_cites_the_page(home, site):
    url = site.serve("/", article())
    search, fetch = web_tools(lambda query: [{"url": url, "snippet": FACT}], allow_private=True)

    def executor(brief):
        fetch(search("coatings")[0].uri)
        search("alumina")
        return Artifact(findings=[quoting(FACT, url)])

    run = world.agent(home, executor=executor).run(web_goal())
    assert run.findings[0].evidence[0].title == "Coating trial"


def test_a_query_with_no_match_fails_only_its_call(home, engines):
    engines += [DDGSException("No results found."), [{"href": URL, "body": FACT}]]
    assert "The search gave nothing" in outcomes(home, web_search, "coatings")[0]


@pytest.mark.parametrize("comes_back", [True, False])
def test_a_blocked_search_holds_its_subgoal_for_a_while_and_says_so(home, engines, comes_back):
    engines.append(DDGSException("No results found."))

    def executor(brief):
        return Artifact(findings=[quoting(hit.text, hit.uri) for hit in web_search("coatings")])

    clock = ManualClock()
    agent = world.agent(home, executor=executor, clock=clock, max_attempts=1)
    run = agent.run(web_goal())
    (pause,) = run.pauses
    assert pause.kind == "cooldown" and pause.subgoal and "answer no query" in pause.message
    if comes_back:
        engines[:] = [[{"href": URL, "body": FACT}]]
    while run.pauses:
        clock.advance(minutes=15)
        run = agent.resume(run.id)
    (merged,) = run.events(kind="merged")
    assert run.status == "completed" if comes_back else "after 8 waits" in merged.result.why


@pytest.mark.parametrize("how", ["raised", "returned", "503", "ddgs"])
def test_a_provider_that_is_down_holds_only_its_subgoal(home, engines, how):
    engines += [RatelimitException("202 Ratelimit"), [{"href": URL, "body": FACT}]]

    def down(query):
        if how == "returned":
            return {"error": ConnectionError("No route.")}
        raise HTTPError(URL, 503, "Down", {}, None) if how == "503" else TimeoutError()

    search, _ = web_tools(None if how == "ddgs" else down)
    run = world.agent(home, executor=lambda brief: search("coatings")).run(web_goal())
    (pause,) = run.pauses
    assert (pause.kind, pause.subgoal) == (
        "cooldown",
        "a",
    ) and "web_search is down" in pause.message


def test_a_provider_that_is_rate_limited_cools_down_and_goes_on(home):
    clock = ManualClock()
    opens = clock.now() + timedelta(hours=1)

    def limited(query):
        if clock.now() < opens:
            raise HTTPError(URL, 429, "Too Many Requests", {"retry-after": "3600"}, None)
        return [{"title": "Trial", "href": URL, "body": FACT}]

    search, _ = web_tools(limited)

    def executor(brief):
        return Artifact(findings=[quoting(FACT, search("coatings")[0].uri)])

    agent = world.agent(home, executor=executor, clock=clock)
    run = agent.run(web_goal())
    assert [(pause.kind, pause.until) for pause in run.pauses] == [("cooldown", opens)]
    clock.advance(hours=1)
    assert agent.resume(run.id).status == "completed"


@langchain_tool
def nested(query: str, depth: str = "basic") -> dict:
    """Results inside an object."""
    return {"query": query, "results": [{"title": "Trial", "url": URL, "content": FACT}]}


@langchain_tool
async def as_json(q: str) -> str:
    """Results as JSON text."""
    return json.dumps([{"title": "Trial", "link": URL, "snippet": FACT}])


@langchain_tool(response_format="content_and_artifact")
def with_artifact(query: str) -> tuple:
    """Prose, with the results beside it."""
    return f"snippet: {FACT}, link: {URL}", [{"title": "Trial", "link": URL, "snippet": FACT}]


retriever = RunnableLambda(lambda _: [Document(FACT, metadata={"source": URL, "title": "Trial"})])


@pytest.mark.parametrize("provider", [nested, as_json, with_artifact, retriever])
def test_any_langchain_search_gives_sources_with_their_urls(home, provider):
    [[hit]] = outcomes(home, web_tools(provider)[0], "coatings")
    assert (hit.uri, hit.text, hit.title) == (URL, FACT, "Search result: Trial")


def test_no_results_an_error_and_a_blank_query_are_told_apart(home):
    answers = {"none": {"query": "none", "results": []}, "broken": {"error": OSError("No credit")}}
    none, broken, blank = outcomes(home, web_tools(answers.get)[0], "none", "broken", " ")
    assert none == []
    assert "The search failed: No credit" in broken
    assert "A query takes 1 to 2,000 characters" in blank


def test_an_answer_with_no_urls_is_quotable_but_not_its_echo_of_the_query(home):
    made_up = "The tin coating lasted a million cycles"
    search, _ = web_tools(lambda query: f"You asked: {query}. {FACT}")

    def executor(brief):
        [answer] = search(made_up)
        return Artifact(findings=[quoting(made_up, answer.uri), quoting(FACT, answer.uri)])

    run = world.agent(home, executor=executor).run(web_goal())
    assert [finding.claim for finding in run.findings] == [FACT]


def test_the_goals_domains_apply_to_results(home):
    hosts = ["lab.example", "www.lab.example", "ads.lab.example", "notlab.example"]
    hits = [{"url": f"https://{host}/", "content": FACT} for host in hosts]
    search, _ = web_tools({"mixed": hits, "outside": hits[3:], "prose": FACT}.get)
    rules = {"allow_domains": ["lab.example"], "deny_domains": ["ads.lab.example"]}
    mixed, outside, prose = outcomes(home, search, "mixed", "outside", "prose", **rules)
    assert [hit.uri for hit in mixed] == ["https://lab.example/", "https://www.lab.example/"]
    assert "left out, because the goal allows only lab.example" in outside
    assert "Use a provider that gives URLs" in prose
