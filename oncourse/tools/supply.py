"""Chooses the supplied tools that a model executor gets, from the goal's settings."""

from collections.abc import Sequence
from typing import Any

from oncourse.journal.tool import Tool
from oncourse.records.goal import Goal
from oncourse.text.bounded import size
from oncourse.tools.file_tools import read_file, write_file
from oncourse.tools.source_tools import grep, list_sources, outline, query, read, search
from oncourse.tools.sources.library import Library
from oncourse.tools.sources.retrievers import Retrievers
from oncourse.tools.web_tools import fetch, web_search


def supplied(goal: Goal, retrievers: Retrievers) -> list[Tool[..., Any]]:
    tools: list[Tool[..., Any]] = [search, read] if goal.sources else []
    if retrievers.given and not tools:
        tools = [search]
    return [*tools, web_search, fetch] if goal.web else tools


def spare(goal: Goal) -> list[Tool[..., Any]]:
    """The extra tools that a model gets, unless it is a small one."""
    tools: list[Tool[..., Any]] = [list_sources, grep, outline, query] if goal.sources else []
    return [*tools, write_file, read_file]


def catalogue_for(library: Library, tools: Sequence[Tool[..., Any]], limit: int) -> str:
    """What these tools have to work on, in about `limit` bytes, or "" if none reads the sources."""
    # Compare functions, since a user's tool may have the name of a supplied one.
    functions = [tool.function for tool in tools]
    if not any(t.function in functions for t in (search, read, list_sources, grep, outline, query)):
        return ""
    tables = ""
    if query.function in functions:
        tables = f"\nThe tables of `query`:\n{library.tables().describe(limit // 3)}"
    return library.catalogue(limit - size(tables)) + tables
