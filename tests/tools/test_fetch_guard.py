import pytest
import trustme

from oncourse.records.errors import InputError, ToolError
from oncourse.tools import fetch, web_tools
from oncourse.tools.browse import download
from tests import world
from tests.websites import FACT, article, outcomes, web_goal

PRIVATE = "has a private or loopback address"
_, fetch_anywhere = web_tools(allow_private=True)
pytestmark = pytest.mark.usefixtures("open_site")


@pytest.mark.slow
def test_loopback_is_refused_however_it_is_spelt(home, site):
    site.serve("/", article())
    hosts = ["127.0.0.1", "localhost", "inside.test", "2130706433", "127.1", "[::ffff:127.0.0.1]"]
    for message in outcomes(home, fetch, *(site.url("/", host) for host in hosts)):
        assert PRIVATE in message and "ONCOURSE_ALLOW_PRIVATE" in message
    assert not site.asked


@pytest.mark.parametrize(
    "address",
    "10.0.0.1 172.16.0.1 192.168.1.1 169.254.0.1 100.64.0.1 0.0.0.0 224.0.0.1 "  # noqa: SIM905
    "::1 :: fe80::1 fd00::1 ::ffff:10.0.0.1 64:ff9b::a00:1 2002:a00:1::".split(),
)
def test_the_rule_on_addresses_refuses_each_private_range(address):
    """Only the rule is asked, of a literal. Nothing is fetched."""
    with pytest.raises(ToolError, match=PRIVATE):
        download.public_address(address)


@pytest.mark.parametrize("address", ["93.184.216.34", "2606:2800:220:1::1"])
def test_the_rule_on_addresses_passes_a_public_one(address):
    assert download.public_address(address) == address


def test_a_redirect_from_an_allowed_host_to_a_refused_one_is_not_followed(home, open_site):
    front, back = open_site(), open_site()
    front.redirect("/", back.serve("/", article()))
    [message] = outcomes(home, web_tools(allow_private=["a.test"])[1], front.url("/", "a.test"))
    assert f"redirects to {back.url('/')}: 127.0.0.1 {PRIVATE}" in message
    assert (len(front.asked), len(back.asked)) == (1, 0)


def test_it_connects_to_the_address_checked_and_verifies_the_name_asked_for(
    home, open_site, monkeypatch, tmp_path
):
    authority = trustme.CA()
    site = open_site(authority.issue_cert("right.example"))
    site.serve("/", article())
    site.redirect("/away", site.url("/", "wrong.example"))
    # No lookup answers for these names, so only the address that the check gave can be reached.
    monkeypatch.setattr(download, "public_address", lambda host: "127.0.0.1")
    url = site.url("/", "right.example")
    [untrusted] = outcomes(home, fetch, url)
    assert "TLS certificate failed verification" in untrusted and not site.asked

    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    away = site.url("/away", "right.example")
    page, no_scheme, misnamed = outcomes(home, fetch, url, url.removeprefix("https://"), away)
    assert FACT in page.text and page.uri == no_scheme.uri == url
    assert site.asked[0].headers["Host"] == f"right.example:{site.server_port}"
    assert "TLS certificate failed verification" in misnamed and "wrong.example" in misnamed


def test_a_proxy_in_the_environment_is_no_way_round(home, site, monkeypatch):
    for name in ("http_proxy", "all_proxy"):
        monkeypatch.setenv(name, site.url(""))
    monkeypatch.setenv("no_proxy", "")
    assert PRIVATE in outcomes(home, fetch, site.url("/", "inside.test"))[0]
    assert not site.asked


@pytest.mark.slow
def test_only_plain_http_and_https_urls_are_fetched(home, site, tmp_path):
    (file := tmp_path / "notes.txt").write_text("Mine.")
    cases = {
        file.as_uri(): "only http and https",
        site.url("/").replace("http", "ftp"): "only http and https",
        "data:text/plain,Mine.": "only http and https",
        site.redirect("/file", file.as_uri()): "only http and https",
        site.url("/", "me:secret@127.0.0.1"): "user name or password",
        site.url("/a\r\nX-Added: 1"): "not a valid URL",
        site.url("/" + "a" * 9_000): "limit of 8,000 characters",
        "": "the URL is blank",
        "best coatings": "no valid host",
    }
    for message, cause in zip(outcomes(home, fetch_anywhere, *cases), cases.values(), strict=True):
        assert message.startswith("ToolError: Cannot fetch") and cause in message
    assert [request.path for request in site.asked] == ["/file"]


@pytest.mark.parametrize(
    ("value", "allowed"),
    [("true", [True, True]), ("0", [False, False]), ("other.test, HTTP://A.test/", [True, False])],
)
def test_a_person_allows_private_hosts_in_the_environment(home, site, monkeypatch, value, allowed):
    monkeypatch.setenv("ONCOURSE_ALLOW_PRIVATE", value)
    site.serve("/", article())
    got = outcomes(home, fetch, site.url("/", "a.test"), site.url("/", "b.test"))
    assert [not isinstance(each, str) for each in got] == allowed


def test_a_goal_cannot_allow_a_private_host(home, site):
    [message] = outcomes(home, fetch, site.serve("/", article()), allow_domains=["127.0.0.1"])
    assert PRIVATE in message


@pytest.mark.slow
def test_the_goals_domains_apply_to_subdomains_and_redirects(home, site):
    site.serve("/", article())
    site.redirect("/away", site.url("/", "ads.good.test"))
    hosts = ["good.test", "DOCS.Good.test.", "notgood.test", "good.test.b.test", "x.ads.good.test"]
    urls = [*(site.url("/", host) for host in hosts), site.url("/away", "good.test")]
    rules = {"allow_domains": ["good.test"], "deny_domains": ["ads.good.test"]}
    got = outcomes(home, fetch_anywhere, *urls, **rules)
    assert all(FACT in page.text for page in got[:2])
    assert all("the goal allows only good.test" in message for message in got[2:4])
    assert all("the goal denies ads.good.test" in message for message in got[4:])
    assert [request.path for request in site.asked] == ["/", "/", "/away"]


@pytest.mark.parametrize(
    "typed",
    [
        "Bücher.TEST",
        "xn--bcher-kva.test.",
        "*.bücher.test",
        ".test",
        "https://www.bücher.test:8443/",
        "one.example; bücher.test two.example",
    ],
)
def test_a_domain_counts_however_it_is_typed(home, site, typed):
    url = site.url("/", "shop.bücher.test")
    assert "the goal denies" in outcomes(home, fetch_anywhere, url, deny_domains=[typed])[0]
    assert not site.asked


@pytest.mark.parametrize(
    ("typed", "advice"),
    [("a.test/forum", "Write a.test if you mean all of it"), ("a.*", "is not a domain")],
)
def test_an_unclear_domain_stops_the_run_before_it_starts(home, typed, advice):
    with pytest.raises(InputError, match=f"`allow_domains` has .*{advice}"):
        world.agent(home).run(web_goal(allow_domains=[typed]))


def test_a_public_page_is_fetched_through_the_proxy_unless_no_proxy_names_it(
    home, open_site, monkeypatch
):
    proxy, site = open_site(), open_site()
    url = site.serve("/", article("It came direct."))
    url = url.replace("127.0.0.1", "lab.test")
    proxy.serve(url, article())
    proxy.serve(f"{url}robots.txt", status=404)
    monkeypatch.setattr(download, "public_address", lambda host: "127.0.0.1")
    monkeypatch.setenv("http_proxy", proxy.url(""))
    assert FACT in outcomes(home, fetch, url)[0].text and not site.asked
    monkeypatch.setenv("no_proxy", "lab.test")
    assert "It came direct." in outcomes(home, fetch, url)[0].text


def test_an_allowed_private_address_is_not_left_to_the_proxy(home, open_site, monkeypatch):
    proxy, site = open_site(), open_site()
    monkeypatch.setenv("http_proxy", proxy.url(""))
    monkeypatch.setenv("no_proxy", "")
    [page] = outcomes(home, fetch_anywhere, site.serve("/", article()))
    assert not proxy.asked and FACT in page.text


def test_a_refused_url_does_not_leave_its_site_without_rules(home, site):
    site.serve("/robots.txt", "User-agent: *\nDisallow: /\n", "text/plain")
    urls = site.url("/", "me:secret@127.0.0.1"), site.serve("/", article())
    refused, closed = outcomes(home, fetch_anywhere, *urls)
    assert "user name or password" in refused and "robots.txt does not allow it" in str(closed)


def test_robots_txt_is_read_once_and_kept_to_after_a_redirect_too(home, site):
    rules = "User-agent: *\nDisallow: /staff/\nDisallow: /*.cgi$\nAllow: /staff/list\n"
    site.serve("/robots.txt", rules, "text/plain")
    urls = [site.serve(path, article()) for path in ("/", "/staff/list", "/staff/pay", "/a.cgi")]
    *open_, closed, script, moved = outcomes(
        home, fetch_anywhere, *urls, site.redirect("/b", urls[2])
    )
    assert all(FACT in page.text for page in open_)
    assert all("robots.txt does not allow it" in each for each in (closed, script, moved))
    assert [each.path for each in site.asked] == ["/robots.txt", "/", "/staff/list", "/b"]
    assert FACT in outcomes(home, web_tools(allow_private=True, robots=False)[1], urls[2])[0].text
