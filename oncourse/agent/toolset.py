"""Converts the entries of `tools=` into `Tool` objects."""

import re
from collections import Counter
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any

from oncourse.adapters.mcp import MCPServer
from oncourse.adapters.tool_decorator import tool
from oncourse.executors.model.builtin_tools import NAMES
from oncourse.journal.tool import Tool
from oncourse.records.errors import InputError

_MCP_CLIENTS = ("fastmcp.", "langchain.mcp.")


class Toolset(list[Tool[..., Any]]):
    """One `tools=` list. An MCP server expands to the tools that it listed when last connected."""

    def __init__(self, given: Any) -> None:
        if not isinstance(given, list | tuple):
            raise InputError(
                f"`tools` is a list, as in tools=[search], not {type(given).__name__}."
            )
        self._given = [*map(_as_tool, given)]
        self.servers = [each for each in self._given if isinstance(each, MCPServer)]
        self.refresh()

    def refresh(self) -> None:
        tools = [t for g in self._given for t in (g.tools if isinstance(g, MCPServer) else [g])]
        for name, uses in Counter(each.name for each in tools).items():
            if uses > 1 or name in NAMES:
                other_fix = ", or give its MCPServer a `prefix`" if self.servers else ""
                raise InputError(f"The tool name {name} is taken. Rename that tool{other_fix}.")
            if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name):
                raise InputError(
                    f"Models cannot call a tool named {name!r}. Use letters, digits and _."
                )
        self[:] = tools


@asynccontextmanager
async def connected(toolsets: Sequence[Toolset]) -> AsyncIterator[None]:
    """Keep their MCP servers connected, with the servers' tools in the lists."""
    async with AsyncExitStack() as stack:
        for toolset in toolsets:
            for server in toolset.servers:
                await stack.enter_async_context(server.connected())
            toolset.refresh()
        yield


def _as_tool(given: Any) -> Tool[..., Any] | MCPServer:
    if isinstance(given, Tool | MCPServer):
        return given
    if type(given).__module__.startswith(_MCP_CLIENTS):
        raise InputError(
            "Give an MCP server in `tools` as oncourse.MCPServer(URL or command), or give the "
            "LangChain tools that were made from it."
        )
    return tool(given)
