"""What the page's tests do in the browser, and the check of its accessibility."""

from contextlib import contextmanager

from axe_playwright_python.base import AXE_SCRIPT
from playwright.sync_api import expect

from tests.processes import PATIENCE

TABS = ("Overview", "Findings", "Refused", "Goal", "Report", "Log")


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def follow(page, name):
    page.get_by_role("link", name=name).first.click()


def status(page):
    return page.locator(".head .pill")


def tab(page, name):
    link = page.get_by_role("navigation", name="Views").get_by_role("link", name=name)
    link.click()
    expect(link).to_have_attribute("aria-current", "page")
    expect(page.locator(".loading")).to_have_count(0)


def middle(locator):
    """Where a pointer would be to click it."""
    locator.hover()
    expect(locator).to_be_enabled()
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


@contextmanager
def lost_reply(page, verb):
    """Within this, the action reaches the server, and its reply never reaches the page."""

    def lose(route):
        assert route.fetch(timeout=PATIENCE * 1_000).ok
        route.abort()

    page.route(f"**/api/**/{verb}", lose, times=1)
    yield
    expect(page.get_by_role("alert")).to_contain_text("It is safe to send it again")


def assert_accessible(page):
    """axe-core finds nothing serious or critical in what is on show, in light or in dark."""
    expect(page.locator(".loading")).to_have_count(0)
    if not page.evaluate("'axe' in window"):
        page.evaluate(AXE_SCRIPT)
    page.evaluate("localStorage.removeItem('theme')")
    expect(page.locator("html")).to_have_attribute("data-theme", "auto")
    # Only colours differ between the two.
    colours = {"runOnly": ["color-contrast", "link-in-text-block"]}
    found = []
    for scheme, options in (("dark", colours), ("light", {})):
        page.emulate_media(color_scheme=scheme)
        options |= {"preload": False, "resultTypes": ["violations"]}
        violations = page.evaluate("async each => (await axe.run(each)).violations", options)
        found += [
            f"{scheme}, {rule['id']}: {node['html'][:200]} {node['failureSummary']}"
            for rule in violations
            if rule["impact"] in ("serious", "critical")
            for node in rule["nodes"]
        ]
    assert not found, "\n".join(found)
