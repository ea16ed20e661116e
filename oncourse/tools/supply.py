"""The tools that a goal's settings call for."""

from typing import Any

from oncourse.calls.tool import Tool
from oncourse.records.goal import Goal
from oncourse.tools.sources import read, search


def supplied(goal: Goal) -> list[Tool[..., Any]]:
    return [search, read] if goal.sources else []
