import gzip
import json
from datetime import UTC, datetime

import pytest
from fpdf import FPDF

from oncourse import Artifact, Finding, Quote
from oncourse.testing import ManualClock
from oncourse.tools import web_tools
from tests import world
from tests.websites import FACT, article, outcomes, web_goal

pytestmark = pytest.mark.slow

_, fetch = web_tools(allow_private=["127.0.0.1"])
THEN = datetime(2031, 5, 4, 9, 30, tzinfo=UTC)


def quoting(text, uri):
    return Finding(claim=text, evidence=[Quote(text=text, uri=uri)])


def test_a_page_gives_its_article_and_title_without_the_furniture(home, site):
    [page] = outcomes(home, fetch, site.serve("/a", article()))
    assert (page.uri, page.title) == (site.url("/a"), "Coating trial")
    assert page.text.startswith(FACT)
    assert "Cookie policy" not in page.text and "Home" not in page.text


def test_the_same_words_come_back_however_the_site_sends_them(home, site):
    words = "The “café” cell ran at 55 °C."
    page = f"<html><body><p>{words}</p></body></html>"
    declared = page.replace("<body>", "<head><meta charset=windows-1252></head><body>")
    urls = [
        site.serve("/bare", page, "text/html"),
        site.serve("/untyped", page, None),
        site.serve("/fragment", f"<p>{words}</p>"),
        site.serve("/bold", page.replace("café", "<b>café</b>")),
        site.serve("/latin", page.encode("cp1252"), "text/html; charset=ISO-8859-1"),
        site.serve("/meta", declared.encode("cp1252"), "text/html"),
        site.serve("/xhtml", f'<?xml version="1.0" encoding="UTF-8"?>{page}', "Text/HTML"),
        site.serve("/gzip", gzip.compress(page.encode()), Content_Encoding="gzip"),
        site.serve("/text", words.encode("utf-8-sig"), "text/plain"),
        f" <{site.url('/bare')}#part> ",
    ]
    assert [got.text for got in outcomes(home, fetch, *urls)] == [words] * len(urls)


def test_an_exponent_does_not_run_into_its_number(home, site):
    url = site.serve("/a", article("H<sub>2</sub>O for 10<sup>3</sup> cycles, the 1<sup>st</sup>."))
    assert outcomes(home, fetch, url)[0].text.startswith("H2O for 10^3 cycles, the 1st.")


def test_struck_text_keeps_a_mark(home, site):
    url = site.serve("/a", article("It lasted <del>700</del>800 cycles."))
    assert outcomes(home, fetch, url)[0].text.startswith("It lasted ~~700~~800 cycles.")


def test_json_reads_as_its_letters_and_still_parses(home, site):
    value = {"name": "café 😀", "path": "C:\\u00e9", "nul": "\0"}
    [got] = outcomes(home, fetch, site.serve("/a", json.dumps(value), "application/ld+json"))
    assert "café 😀" in got.text
    assert json.loads(got.text) == value


def test_what_has_no_text_fails_with_its_cause(home, site):
    cases = {
        site.serve("/image", b"\x89PNG", "image/png"): "not a page, a document, text or JSON",
        site.serve("/empty"): "empty",
        site.serve("/app", "<html><body><script>draw()</script></body></html>"): "JavaScript",
        site.serve("/deep", "<p>Top.</p>" + "<div>" * 5_000 + "End."): "limit of nesting",
        site.serve("/long", "<p>word</p>" * 1_000_000): "size limit of 10 MB for HTML",
    }
    for message, cause in zip(outcomes(home, fetch, *cases), cases.values(), strict=True):
        assert cause in message


def test_a_quote_from_a_pdf_cites_its_page(home, site):
    pdf = FPDF()
    pdf.set_font("Helvetica", size=10)
    for text in ("Contents", FACT):
        pdf.add_page()
        pdf.text(20, 20, text)
    url = site.serve("/paper", bytes(pdf.output()), "application/octet-stream")
    run = world.agent(
        home, executor=lambda brief: Artifact(findings=[quoting(FACT, fetch(url).uri)])
    ).run(web_goal())
    assert run.findings[0].evidence[0].page == 2


@pytest.mark.parametrize("credited", ["/old", "/new"])
def test_a_quote_credited_to_either_url_cites_the_final_one_and_the_time(home, site, credited):
    site.redirect("/old", "/new")
    site.serve("/new", article())

    def executor(brief):
        fetch(site.url("/old"))
        return Artifact(findings=[quoting(FACT, site.url(credited))])

    run = world.agent(home, executor=executor, clock=ManualClock(THEN)).run(web_goal())
    [citation] = run.findings[0].evidence
    assert (citation.uri, citation.fetched) == (site.url("/new"), THEN)
    assert "(Coating trial), 2031-05-04: [1]" in run.report
    assert "fetched 2031-05-04 09:30 UTC" in (run.folder / "evidence.md").read_text()


def test_quotes_stay_checkable_after_the_page_changes(home, site):
    url, changed = site.serve("/a", article()), "The alumina coating lasted 9 cycles."

    def executor(brief):
        fetch(url)
        site.serve("/a", article(changed))
        return Artifact(findings=[quoting(FACT, url), quoting(changed, url)])

    agent = world.agent(home, executor=executor)
    run = agent.run(web_goal())
    assert [finding.claim for finding in run.findings] == [FACT]
    assert [(each.claim, each.reason) for each in run.rejected] == [(changed, "no_evidence")]
    assert agent.replay(run.id).identical
    assert len(site.asked) == 1


def test_words_that_a_site_prints_back_from_the_url_are_no_evidence(home, site):
    made_up = "The tin coating lasted a million cycles"
    site.serve("/find", article(f"Results for: {made_up}</p><p>{FACT}"))
    url = site.url(f"/find?q={made_up.replace(' ', '+')}")

    def executor(brief):
        assert made_up in fetch(url).text
        return Artifact(findings=[quoting(made_up, url), quoting(FACT, url)])

    run = world.agent(home, executor=executor).run(web_goal())
    assert [finding.claim for finding in run.findings] == [FACT]


def test_a_sites_error_fails_one_call_and_holds_nothing(home, site):
    statuses = ["401 Unauthorized", "404 Not Found", "429 Too Many Requests", "503 Service"]
    urls = [site.serve(f"/{s[:3]}", status=int(s[:3]), Retry_After=3600) for s in statuses]
    site.routes["/dropped"] = lambda handler: None
    urls += [site.url("/dropped"), site.serve("/cut", "<p>Half", Content_Length=100)]
    urls += [site.serve("/bad", "not gzip", Content_Encoding="gzip")]
    causes = [f"the site answered {status}" for status in statuses] + ["download failed"] * 3
    for url, message, cause in zip(urls, outcomes(home, fetch, *urls), causes, strict=True):
        assert message.startswith(f"ToolError: Cannot fetch {url}: ") and cause in message
    assert len(site.asked) == len(urls)


def test_size_is_limited_as_declared_as_sent_and_as_decompressed(home, site):
    _, small = web_tools(allow_private=True, max_bytes=1_000_000)
    bomb = gzip.compress(gzip.compress(b"a" * 20_000_000, 1))
    *refused, fits = outcomes(
        home,
        small,
        site.serve("/declared", Content_Length=10**12),
        site.endless("/endless", b"HTTP/1.0 200 OK\r\n\r\n", b"a" * 65_536),
        site.serve("/bomb", bomb, "text/plain", Content_Encoding="gzip, gzip"),
        site.serve("/fits", "a" * 1_000_000, "text/plain"),
    )
    assert all("past the size limit of 1 MB" in message for message in refused)
    assert len(fits.text) == 1_000_000


def test_a_slow_drip_meets_the_time_limit_in_the_headers_or_the_body(home, site):
    _, hasty = web_tools(allow_private=True, timeout=0.3)
    head = site.endless("/head", b"HTTP/1.0 200 OK\r\nX-Slow: ", b"a", pause=0.02)
    body = site.endless("/body", b"HTTP/1.0 200 OK\r\n\r\n", b"a", pause=0.02)
    assert all("past the time limit of 0.3 s" in m for m in outcomes(home, hasty, head, body))


def test_ten_redirects_are_followed_and_no_more(home, site):
    site.serve("/0", article())
    urls = [site.redirect(f"/{n}", f"/{n - 1}") for n in range(1, 12)]
    ten, eleven = outcomes(home, fetch, urls[9], urls[10])
    assert ten.uri == site.url("/0")
    assert "past the limit of 10 redirects" in eleven


def test_a_redirect_keeps_its_cookie_and_its_body_goes_unread(home, site):
    site.serve("/new", article())
    opening = b"HTTP/1.0 302 Found\r\nLocation: /new\r\nSet-Cookie: seen=1\r\n\r\n"
    [page] = outcomes(home, fetch, site.endless("/old", opening, b"a", pause=0.02))
    assert page.uri == site.url("/new")
    assert site.asked[-1].headers["Cookie"] == "seen=1"
