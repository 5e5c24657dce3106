"""An MCP server that notes each purge in the file `purged`."""

import asyncio
import sys
from pathlib import Path

from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from mcp.types import ToolAnnotations

server = MCPServer("queues")


@server.tool()
def depth(queue: str) -> int:
    """How many messages wait."""
    return {"mail": 42}[queue]


@server.tool()
def whoami(context: Context) -> str:
    return f"You sent {context.request_context.request.headers['authorization'].split()[1]}"


@server.tool()
async def slow() -> str:
    await asyncio.sleep(600)
    return "late"


@server.tool()
def flood() -> str:
    return "x " * 2_000_000


@server.tool(annotations=ToolAnnotations(destructive_hint=True))
def purge() -> str:
    Path("purged").touch()
    return "purged"


server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[1]))
