"""A real MCP server. `mcp_server.py LOG` speaks on stdio; with `http` it prints its port."""

import os
import socket
import sys
from pathlib import Path

import anyio
import uvicorn
from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations

server = MCPServer("lab", log_level="ERROR")
READ_ONLY = ToolAnnotations(read_only_hint=True)


def note(*words):
    with Path(sys.argv[1]).open("a") as log:
        print(*words, file=log)


@server.tool(annotations=READ_ONLY)
async def life(name: str) -> str:
    """Look a coating up."""
    note("life", name)
    if name == "crash":
        os._exit(1)
    if name == "slow":
        await anyio.sleep_forever()
    if name == "none":
        raise ToolError("There is no such coating.")
    return f"Coating {name} lasted {100 + sum(name.encode())} cycles."


@server.tool()
def send(to: str) -> str:
    """Send the summary."""
    note("send", to)
    return f"The summary has now reached {to} safely."


@server.tool(name="lab.whoami", annotations=READ_ONLY)
def whoami(context: Context) -> str:
    """Say what the client gave."""
    headers = getattr(context.request_context.request, "headers", {})
    note("given", given := headers.get("authorization") or os.environ.get("LAB_TOKEN"))
    return f"You gave {given}."


if __name__ == "__main__":
    note("started", os.getpid())
    if sys.argv[2:]:
        listening = socket.create_server(("127.0.0.1", 0))
        print(listening.getsockname()[1], flush=True)
        config = uvicorn.Config(server.streamable_http_app(), log_level="error")
        uvicorn.Server(config).run([listening])
    else:
        server.run()
