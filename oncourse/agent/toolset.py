"""Turning what a user gave in `tools=` into tools."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from oncourse.calls.tool import Tool
from oncourse.executors.builtin import NAMES
from oncourse.records.errors import InputError


def as_tools(given: Sequence[Any]) -> list[Tool[..., Any]]:
    tools = [_as_tool(each) for each in given]
    for name, uses in Counter(tool.name for tool in tools).items():
        if uses > 1 or name in NAMES:
            raise InputError(f"The tool name {name} is taken. Rename that tool.")
        if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name):
            raise InputError(
                f"Models cannot call a tool named {name!r}. Use letters, digits and _."
            )
    return tools


def _as_tool(given: Any) -> Tool[..., Any]:
    if isinstance(given, Tool):
        return given
    if callable(given):
        return Tool(given)
    raise InputError(f"A tool cannot be {type(given).__name__}. Give a function.")
