"""The report as one HTML file, with no script and no request. A citation opens its quote."""

import re
from collections.abc import Callable, Container
from functools import lru_cache
from html import escape
from importlib.resources import files
from string import Template

from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline

from oncourse.ledger.ledger import Ledger
from oncourse.ledger.plan_state import PlanState
from oncourse.records.artifact import Citation
from oncourse.report.citations import place
from oncourse.report.labels import report_language
from oncourse.report.stored import body_and_quotes
from oncourse.text.markdown import visible

CONTEXT = 400
_MARK = re.compile(r"\[(\d{1,9})\]")


def report_page(ledger: Ledger) -> str:
    """The run's report, with the text around each quote taken from the ledger."""
    plan = ledger.state.plan
    body, quotes = body_and_quotes(ledger)
    stored = lru_cache(maxsize=16)(ledger.text)
    # Each source is unpacked once, in whatever order the report cites it.
    by_source = sorted(quotes, key=lambda number: quotes[number].stored)
    entries = {n: _entry(n, quotes[n], stored(quotes[n].stored)) for n in by_source}
    sources = "".join(entries[number] for number in quotes)
    page = files(__package__).joinpath("report_page.html").read_text(encoding="utf-8")
    return Template(page).substitute(
        title=_text(plan.goal.objective),
        language=language_tag(plan),
        run=_text(ledger.run_id),
        date=f"{ledger.state.updated:%Y-%m-%d}",
        body=report_markdown(quotes).render(body),
        sources=sources and f'<h2>Sources</h2>\n<ol class="sources">\n{sources}</ol>',
    )


def language_tag(plan: PlanState) -> str:
    """Such as "de" for the report's language, or "" if only its name is known."""
    language = report_language(plan)
    return language if re.fullmatch(r"[a-z]{2,3}(-[A-Z]{2})?", language) else ""


def report_markdown(numbers: Container[int]) -> MarkdownIt:
    """A Markdown parser for reports: `numbers` are citations, and links and tags are off."""
    renderer = MarkdownIt("commonmark", {"html": False}).enable("table")
    renderer.disable(["image", "link", "autolink"])
    renderer.inline.ruler.before("link", "citation", _citation_rule(numbers))
    renderer.add_render_rule("table_open", lambda *_: '<div class="scroll"><table>\n')
    renderer.add_render_rule("table_close", lambda *_: "</table></div>\n")
    return renderer


def _citation_rule(numbers: Container[int]) -> Callable[[StateInline, bool], bool]:
    # A "[1]" in a claim is escaped, so the parser takes it as text before this rule sees it.
    def rule(state: StateInline, silent: bool) -> bool:
        mark = _MARK.match(state.src, state.pos)
        if not mark or int(mark[1]) not in numbers:
            return False
        if not silent:
            token = state.push("html_inline", "", 0)
            token.content = f'<a class="cite" href="#q{mark[1]}">{mark[1]}</a>'
            token.meta["citation"] = int(mark[1])
        state.pos = mark.end()
        return True

    return rule


def _entry(number: int, quote: Citation, source: str) -> str:
    before, after = around(source, quote.start, quote.start + len(quote.text), CONTEXT)
    name, target = _text(quote.call or quote.uri), quote.link or quote.uri
    # A link to a file would lead nowhere for whoever is sent the page.
    if target.lower().startswith(("http://", "https://")):
        name = f'<a href="{escape(target)}" rel="noreferrer">{name}</a>'
    named = quote.title and quote.title != quote.uri.rpartition("/")[2]
    title = f"<cite>{_text(quote.title)}</cite>" if named else ""
    return (
        f'<li><div class="source" id="q{number}"><header>'
        f'<a class="cite" href="#q{number}">{number}</a><p><b>{name}</b>{place(quote)}{title}</p>'
        '<a class="close" href="#closed">Close</a></header>'
        f'<blockquote dir="auto"><span>{_text(before)}</span>'
        f"<mark>{_text(quote.text)}</mark><span>{_text(after)}</span></blockquote></div></li>\n"
    )


def _text(text: str) -> str:
    return escape(visible(text.replace("\f", "\n")))


def around(source: str, start: int, end: int, context: int) -> tuple[str, str]:
    """Up to `context` characters before and after a quote, in whole words."""
    before, after = source[max(start - context, 0) : start], source[end : end + context]
    if start > context:
        before = "… " + re.sub(r"^\S{0,40}\s+", "", before)
    if end + context < len(source):
        after = re.sub(r"\s\S{0,40}\Z", "", after) + " …"
    return before, after
