"""`web_search` and `fetch`. What they need is imported at the first call, since it is an extra."""

from collections.abc import Callable, Sequence
from datetime import date
from functools import lru_cache
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from langchain_core.runnables import Runnable

from oncourse.adapters.tool_decorator import tool
from oncourse.journal.attempt import current
from oncourse.journal.tool import Tool
from oncourse.readers.document import UnreadableError
from oncourse.records.artifact import Source
from oncourse.records.errors import InputError, ToolError
from oncourse.records.goal import Goal
from oncourse.system.threads import block_on
from oncourse.text.bounded import line
from oncourse.text.csv_text import CsvText
from oncourse.tools.browse.domains import Domains, PrivateHosts
from oncourse.tools.browse.search_providers import as_sources, ask, keyless

if TYPE_CHECKING:
    from oncourse.tools.browse.robots import Robots

MAX_QUERY = 2_000

_BROWSE = ("ddgs", "protego", "requests_hardened", "trafilatura", "w3lib")


def web_tools(
    search: Runnable[Any, Any] | Callable[[str], Any] | None = None,
    *,
    allow_private: bool | Sequence[str] | None = None,
    timeout: float = 60,
    max_bytes: int = 50_000_000,
    robots: bool = True,
) -> tuple[Tool[[str], list[Source]], Tool[[str], Source]]:
    """`web_search` and `fetch` with settings of your own. In `tools=` they replace the usual two.

    Args:
        search: A LangChain search tool or retriever, or a function of the query. ddgs by default.
        allow_private: The hosts that may have private addresses, or True for all. By default, those
            in `$ONCOURSE_ALLOW_PRIVATE`.
        timeout: Seconds for one whole download, with its redirects.
        max_bytes: The largest body, once decompressed.
        robots: Fetch only what a site's robots.txt allows.

    Example:
        ```python
        from oncourse import Agent
        from oncourse.tools import web_tools

        def catalogue(query):
            return [{"url": "https://lab.example/trial", "snippet": "900 cycles."}]

        agent = Agent(tools=web_tools(catalogue, timeout=30))
        ```
    """
    if not (search is None or isinstance(search, Runnable) or callable(search)):
        raise InputError(
            f"`search` cannot be {type(search).__name__}. Give a LangChain tool or a function."
        )
    if not (timeout > 0 and max_bytes > 0):
        raise InputError("`timeout` and `max_bytes` must be above zero.")
    private = None if allow_private is None else PrivateHosts.of(allow_private)

    @tool
    def web_search(query: str) -> list[Source]:
        """Search the web, and get each result's URL and a snippet. Fetch a page to read it."""
        domains = Domains.of(current("web_search").need(Goal))
        if not 0 < len(query.strip()) <= MAX_QUERY:
            raise ToolError(f"A query takes 1 to {MAX_QUERY:,} characters. Give a few words.")
        if search is None:
            _require_browse()
        return as_sources(block_on(ask(keyless if search is None else search, query)), domains)

    @tool
    def fetch(url: str) -> Source:
        """Read a web page, PDF, Office file, text file or JSON, by its http or https URL."""
        _require_browse()
        from oncourse.tools.browse.download import Downloader
        from oncourse.tools.browse.pages import is_csv, read_body

        attempt = current("fetch")
        domains = Domains.of(attempt.need(Goal))
        rules = _rules_of(attempt.ledger.run_id, attempt.ledger.clock.now().date())
        hosts = private or PrivateHosts.of(None)
        downloader = Downloader(domains, hosts, timeout, max_bytes, rules if robots else None)
        body = block_on(downloader.get(url))
        fetched = attempt.ledger.clock.now()
        try:
            document = read_body(body)
        except UnreadableError as error:
            raise ToolError(f"Cannot read {line(url, 100)}: {error}. Use another source.") from None
        return Source(
            uri=body.url,
            text=document.text,
            title=line(document.title, 200),
            page=1 if document.paged else None,
            requested="" if url == body.url else url,
            fetched=fetched,
            unread=list(document.unread),
            ocr_pages=list(document.ocr_pages),
            encoding=document.encoding,
            table_head=CsvText(document.text).separator_line if is_csv(body) else "",
        )

    return web_search, fetch


web_search, fetch = web_tools()


@lru_cache(maxsize=16)
def _rules_of(run_id: str, day: date) -> "Robots":
    """A run reads each site's robots.txt once a day."""
    from oncourse.tools.browse.robots import Robots

    return Robots()


def check_web(goal: Goal, own_tools: Sequence[Tool[..., Any]], offline: bool) -> None:
    """Raise `InputError` early for a setup in which every search or fetch would fail."""
    Domains.of(goal)
    if not goal.web:
        return
    if offline and not goal.sources:
        raise InputError(
            "An offline run reads only a folder: choosing what to search for and fetch takes a "
            "model. Pass --model PROVIDER:NAME, or give it a folder with --sources DIR."
        )
    PrivateHosts.of(None)
    if not offline and {"web_search", "fetch"} - {each.name for each in own_tools}:
        _require_browse()


def _require_browse() -> None:
    if not all(map(find_spec, _BROWSE)):
        raise InputError("Research on the web needs an extra: pip install 'oncourse[browse]'")
