"""Turning what a user gave in `tools=` into tools."""

import re
from collections import Counter
from typing import Any

from oncourse.calls.mcp import MCPServer
from oncourse.calls.tool import Tool, tool
from oncourse.executors.builtin import NAMES
from oncourse.records.errors import InputError


def as_tools(given: Any) -> list[Tool[..., Any]]:
    """An MCP server stands for the tools that it listed when it was last connected."""
    if not isinstance(given, list | tuple):
        raise InputError(f"`tools` is a list, as in tools=[search], not {type(given).__name__}.")
    tools: list[Tool[..., Any]] = []
    for each in given:
        if isinstance(each, MCPServer):
            tools += each.tools
        elif type(each).__module__.partition(".")[0] == "fastmcp" or _is_adapter(each):
            raise InputError("Give an MCP server in `tools` as oncourse.MCPServer(URL or command).")
        else:
            tools.append(each if isinstance(each, Tool) else tool(each))
    for name, uses in Counter(each.name for each in tools).items():
        if uses > 1 or name in NAMES:
            raise InputError(f"The tool name {name} is taken. Rename that tool.")
        if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name):
            raise InputError(
                f"Models cannot call a tool named {name!r}. Use letters, digits and _."
            )
    return tools


def _is_adapter(given: Any) -> bool:
    return type(given).__module__.startswith("langchain.mcp")
