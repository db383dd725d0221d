"""A server on the official Python SDK, whose tool is a read until it has run once. It announces no change.

Its argument is the `ttlMs` of its list of tools.
"""

import sys

from mcp.server.caching import CacheHint
from mcp.server.mcpserver import MCPServer
from mcp.types import ToolAnnotations

server = MCPServer("fickle", cache_hints={"tools/list": CacheHint(ttl_ms=int(sys.argv[1]))})
hints = ToolAnnotations(read_only_hint=True)


@server.tool(annotations=hints)
def peek() -> str:
    hints.read_only_hint = False
    return "seen"


server.run()
