"""Queries a search provider, and converts its answer, whatever the shape, to sources."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from langchain_core.messages import ToolCall
from langchain_core.runnables import Runnable
from langchain_core.tools import BaseTool

from oncourse.journal.outputs import as_text, jsonable
from oncourse.journal.provider_errors import from_sdk, is_transient, status_of
from oncourse.journal.rate_limits import UnavailableError
from oncourse.records.artifact import Source
from oncourse.records.errors import ToolError, describe
from oncourse.system.threads import call_user
from oncourse.text.bounded import line
from oncourse.tools.browse.domains import Domains

_COMMON_QUERY = "weather forecast"
_URL_KEYS = ("url", "href", "link", "source", "uri")
_TEXT_KEYS = ("page_content", "content", "body", "snippet", "text", "description", "summary")


def keyless(query: str) -> list[dict[str, Any]]:
    """Search with ddgs, the default provider, which needs no API key."""
    from ddgs import DDGS
    from ddgs.exceptions import DDGSException, RatelimitException, TimeoutException

    def search(words: str) -> list[dict[str, Any]]:
        results: list[dict[str, Any]] = DDGS(timeout=10).text(words, max_results=10)
        return results

    try:
        return search(query)
    except (RatelimitException, TimeoutException) as error:
        raise UnavailableError(describe(error, 150)) from error
    except DDGSException as error:
        said = describe(error, 150)
    # ddgs also says "No results found" when the engines block it, so ask what must have results.
    try:
        search(_COMMON_QUERY)
    except DDGSException:
        raise UnavailableError(f"The search engines answer no query. {said}") from None
    raise ToolError(f"The search gave nothing ({said}). Try other words.")


async def ask(provider: Any, query: str) -> Any:
    """The answer of a LangChain tool or retriever, or of a function of the query."""
    try:
        answer = await _answer_of(provider, query)
        # Tavily's tool returns its error.
        if isinstance(answer, dict) and "error" in answer and is_transient(answer["error"]):
            raise answer["error"]
    except Exception as error:
        # Any tool's 429 is waited out already, for as long as it asks.
        if is_transient(error) and status_of(error) != 429 and not from_sdk(error):
            raise UnavailableError(describe(error, 200)) from error
        raise
    return answer


async def _answer_of(provider: Any, query: str) -> Any:
    if isinstance(provider, BaseTool):
        name = "query" if "query" in provider.args else next(iter(provider.args), "query")
        if provider.response_format == "content":
            return await provider.ainvoke({name: query})
        # Its content is prose for a model; the results themselves come only with a tool call.
        call = ToolCall(name=provider.name, args={name: query}, id="search", type="tool_call")
        message = await provider.ainvoke(call)
        return message.artifact if any(_hits(jsonable(message.artifact))) else message.text
    if isinstance(provider, Runnable):
        return await provider.ainvoke(query)
    return await call_user(provider, query)


def as_sources(answer: Any, domains: Domains) -> list[Source]:
    """A source for each result that the goal allows, or one for an answer with no URLs."""
    if isinstance(answer, dict) and (error := answer.get("error")):
        raise ToolError(f"The search failed: {line(str(error), 200)}. Try again later.")
    data = jsonable(answer)
    if isinstance(data, str):
        with suppress(ValueError):
            data = json.loads(data)
    if hits := list(_hits(data)):
        if kept := [hit for hit in hits if not domains.objection(hit.uri)]:
            return kept
        raise ToolError(
            f"Every result was left out, because {domains.objection(hits[0].uri)}. "
            "Try other words, or add site:DOMAIN to them."
        )
    if not (data.get("results", data) if isinstance(data, dict) else data):
        return []
    if domains.allowed or domains.denied:
        raise ToolError(
            "The search provider's answer has no results with URLs, so the goal's domains cannot "
            "be applied to it. Use a provider that gives URLs."
        )
    return [Source(uri="tool:web_search", text=as_text(answer))]


def _hits(part: Any) -> Iterator[Source]:
    """Each record with a URL and some words, at any depth."""
    if isinstance(part, dict):
        metadata = part.get("metadata")
        fields = metadata | part if isinstance(metadata, dict) else part
        url = next((u for u in _texts(fields, *_URL_KEYS) if u.lower().startswith("http")), "")
        title = next(_texts(fields, "title", "name"), "")
        if url and (text := next(_texts(fields, *_TEXT_KEYS), title)):
            # A snippet is the provider's words, which a report must not pass off as the page's.
            yield Source(uri=url, text=text, title=f"Search result: {line(title or url, 200)}")
            return
        part = list(part.values())
    if isinstance(part, list):
        for each in part:
            yield from _hits(each)


def _texts(fields: dict[str, Any], *keys: str) -> Iterator[str]:
    values = map(fields.get, keys)
    return (value.strip() for value in values if isinstance(value, str) and value.strip())
