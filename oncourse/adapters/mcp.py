"""Connects to an MCP server and exposes its tools."""

import asyncio
import os
import re
import warnings
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any

from langchain_core.tools import BaseTool

from oncourse.adapters.langchain_tools import as_function, callable_name, is_effect, schema_of
from oncourse.journal.attempt import current
from oncourse.journal.tool import Tool
from oncourse.records.awake import awake_timeout
from oncourse.records.errors import InputError, OncourseError, ToolError, describe
from oncourse.system.secrets import guard
from oncourse.system.threads import block_on, on_calls_loop

_START_SECONDS = 60
_SECRET_NAME = re.compile("key|token|secret|password|authorization", re.IGNORECASE)


class MCPServer:
    """An MCP server, for `tools=`. It is connected only while a run is being driven.

    Args:
        target: An http(s) URL, or the command that starts the server, as a list.
        env: For a command, which inherits only basics such as `PATH` and `HOME`.
        cwd: For a command.
        headers: For a URL.
        prefix: Starts each tool's name, for servers whose names clash.
        approval: A person approves each call of a tool that is not marked read-only.
        timeout: Seconds for each call.

    Example:
        ```python
        from oncourse import Agent, MCPServer

        agent = Agent(tools=[MCPServer(["python", "lab.py"], env={"SITE": "north"}, prefix="lab_")])
        ```
    """

    def __init__(
        self,
        target: str | Sequence[str | os.PathLike[str]],
        *,
        env: Mapping[str, str] | None = None,
        cwd: str | os.PathLike[str] | None = None,
        headers: Mapping[str, str] | None = None,
        prefix: str = "",
        approval: bool = False,
        timeout: float = 300,
    ) -> None:
        is_url = isinstance(target, str) and target.startswith(("http://", "https://"))
        if not (is_url or (isinstance(target, list | tuple) and target)):
            raise InputError(
                "An MCP server is an http(s) URL, or its command as a list, as in "
                'MCPServer(["python", "server.py"]).'
            )
        if (env or cwd) if is_url else headers:
            raise InputError("An MCP server takes `headers` with a URL, `env` or `cwd` without.")
        self._target, self._env, self._cwd, self._headers = target, env, cwd, headers
        self._prefix, self._approval, self._timeout = prefix, approval, timeout
        for name, value in {**(env or {}), **(headers or {})}.items():
            if not isinstance(value, str):
                raise InputError(f"The MCP server's {name} is {type(value).__name__}, not text.")
            if _SECRET_NAME.search(name):
                guard(value.rpartition(" ")[2])
        self.tools: list[Tool[..., Any]] = []
        # These are used only on the calls loop, since a connection is bound to its loop.
        self._users = 0
        self._client: Any = None
        self._remote: dict[str, BaseTool] = {}
        self._changing = asyncio.Lock()

    def __repr__(self) -> str:
        # The rest of a URL or a command may hold a key.
        if isinstance(self._target, str):
            return f"MCPServer({self._target.split('/')[2].partition('?')[0].rpartition('@')[2]})"
        return f"MCPServer({self._target[0]})"

    def call(self, name: str, /, **arguments: Any) -> Any:
        """Call the tool `name` with `arguments`, from a function executor. It is journaled."""
        return block_on(self.acall(name, **arguments))

    async def acall(self, name: str, /, **arguments: Any) -> Any:
        """`call`, for async code."""
        current(f"The tool {name}")
        async with self.connected():
            tools = {each.name: each for each in self.tools}
            if (name := callable_name(self._prefix + name)) not in tools:
                raise ToolError(f"{self} has no tool {name}. It has {', '.join(tools)}.")
            return await tools[name](**arguments)

    @asynccontextmanager
    async def connected(self) -> AsyncIterator[None]:
        """Stay connected, with `tools` listed. The last user to exit ends the server's process."""
        try:
            await on_calls_loop(self._join())
            yield
        finally:
            await asyncio.shield(on_calls_loop(self._leave()))

    async def _join(self) -> None:
        self._users += 1
        await self._connect()

    async def _leave(self) -> None:
        self._users -= 1
        async with self._changing:
            if not self._users:
                await self._close()

    async def _close(self) -> None:
        if client := self._client:
            self._client, self._remote = None, {}
            # Closing re-raises the error that broke the connection, which was already reported.
            with suppress(Exception):
                await client.close()

    async def _connect(self) -> None:
        async with self._changing:
            if self._remote:
                return
            await self._close()
            self._client, convert = self._new_client()
            try:
                async with awake_timeout(_START_SECONDS):
                    await self._client.__aenter__()
                    listed = [
                        await convert(t, self._client) for t in await self._client.list_tools()
                    ]
            except Exception as error:
                why = describe(error.__cause__ or error, 200)
                if isinstance(self._target, str):
                    why = why.replace(self._target, "its URL")
                raise OncourseError(
                    f"Cannot connect to {self} ({why}). Check its command or URL."
                ) from error
            self._remote = {each.name: each for each in listed}
            self.tools = [*map(self._as_tool, listed)]

    def _new_client(self) -> tuple[Any, Any]:
        warnings.filterwarnings("ignore", "`langchain.mcp` is in beta")
        try:
            from fastmcp import Client
            from fastmcp.client.transports import StdioTransport
            from fastmcp.mcp_config import RemoteMCPServer
            from langchain.mcp import as_langchain_tool
        except ImportError as error:
            raise OncourseError("MCP servers need: pip install 'oncourse[mcp]'") from error
        transport: Any
        if isinstance(self._target, str):
            remote = RemoteMCPServer(url=self._target, headers=dict(self._headers or {}))
            transport = remote.to_transport()
        else:
            command, *arguments = map(str, self._target)
            cwd = None if self._cwd is None else str(self._cwd)
            transport = StdioTransport(command, arguments, dict(self._env or {}), cwd)
        return Client(transport), as_langchain_tool

    def _as_tool(self, remote: BaseTool) -> Tool[..., Any]:
        async def request(arguments: dict[str, Any]) -> Any:
            if not self._users:
                raise ToolError(f"{self} is not connected: its run is over.")
            await self._connect()
            client = self._client
            try:
                async with awake_timeout(self._timeout):
                    return await as_function(self._remote[remote.name])(**arguments)
            except TimeoutError:
                why = f"It timed out after {self._timeout:g} s, and may still be running."
                raise ToolError(why) from None
            except Exception as error:
                # LangChain gives a cause only if the server did not answer. It may have died.
                if _is_lost(error.__cause__) and client is self._client:
                    self._remote = {}
                raise ToolError(str(error)) from error

        async def call(**arguments: Any) -> Any:
            return await on_calls_loop(request(arguments))

        model, effect = as_function(remote), is_effect(remote)
        vars(call).update(vars(model))
        call.__doc__ = model.__doc__
        approval, name = effect and self._approval, callable_name(self._prefix + remote.name)
        return Tool(call, effect=effect, approval=approval, name=name, schema=schema_of(remote))


def _is_lost(cause: BaseException | None) -> bool:
    from mcp.types import CONNECTION_CLOSED

    return cause is not None and getattr(cause, "code", CONNECTION_CLOSED) == CONNECTION_CLOSED
