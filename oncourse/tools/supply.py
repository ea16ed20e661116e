"""The tools that a goal's settings call for."""

from typing import Any

from oncourse.calls.tool import Tool
from oncourse.records.goal import Goal
from oncourse.tools.sources import read, search
from oncourse.tools.web import fetch, web_search


def supplied(goal: Goal) -> list[Tool[..., Any]]:
    tools: list[Tool[..., Any]] = [search, read] if goal.sources else []
    return [*tools, web_search, fetch] if goal.web else tools
