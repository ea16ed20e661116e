"""The tools that a goal's settings call for."""

from typing import Any

from oncourse.journal.tool import Tool
from oncourse.records.goal import Goal
from oncourse.tools.source_tools import read, search
from oncourse.tools.web_tools import fetch, web_search


def supplied(goal: Goal) -> list[Tool[..., Any]]:
    tools: list[Tool[..., Any]] = [search, read] if goal.sources else []
    return [*tools, web_search, fetch] if goal.web else tools
