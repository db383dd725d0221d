"""A server on the official Python SDK, which speaks both revisions. It serves stdio, or HTTP on a given port."""

import sys
from pathlib import Path
from typing import Annotated

import uvicorn
from mcp.server.mcpserver import Context, MCPServer
from mcp.types import ToolAnnotations
from pydantic import Field
from starlette.responses import Response

KEY = "Bearer for-the-server"
server = MCPServer("notes", version="1")


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
async def greet(name: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Name"})], context: Context) -> str:
    await context.report_progress(1, 1)
    return f"hello {name}"


@server.tool()
def append(path: str, content: str) -> str:
    with Path(path).open("a") as file:
        file.write(content)
    return "appended"


@server.resource("note://first")
def first() -> str:
    return "a note"


def serve_http(port):
    app = server.streamable_http_app()

    async def with_a_locked_door(scope, receive, send):
        if scope.get("path") != "/locked":
            await app(scope, receive, send)
        elif (b"authorization", KEY.encode()) in scope["headers"]:
            await app(scope | {"path": "/mcp"}, receive, send)
        else:
            await Response(status_code=401)(scope, receive, send)

    uvicorn.run(with_a_locked_door, host="127.0.0.1", port=port)


if __name__ == "__main__":
    if sys.argv[1:]:
        serve_http(int(sys.argv[1]))
    else:
        server.run()
