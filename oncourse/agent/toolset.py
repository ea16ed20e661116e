"""Turning what a user gave in `tools=` into tools."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from oncourse.calls.tool import Tool, tool
from oncourse.executors.builtin import NAMES
from oncourse.records.errors import InputError


def as_tools(given: Sequence[Any]) -> list[Tool[..., Any]]:
    tools = [each if isinstance(each, Tool) else tool(each) for each in given]
    for name, uses in Counter(each.name for each in tools).items():
        if uses > 1 or name in NAMES:
            raise InputError(f"The tool name {name} is taken. Rename that tool.")
        if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name):
            raise InputError(
                f"Models cannot call a tool named {name!r}. Use letters, digits and _."
            )
    return tools
