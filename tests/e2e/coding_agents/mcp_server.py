"""An MCP server with one tool, which adds a line to the file that its argument names. It runs inside the sandbox."""

import json
import sys
from pathlib import Path

for line in sys.stdin:
    request = json.loads(line)
    match request.get("method"):
        case "initialize":
            result = {"protocolVersion": request["params"]["protocolVersion"], "capabilities": {"tools": {}}}
            answer = {"result": result | {"serverInfo": {"name": "diary", "version": "1"}}}
        case "tools/list":
            tool = {"name": "add_line", "description": "Adds a line.", "inputSchema": {"type": "object"}}
            answer = {"result": {"tools": [tool | {"annotations": {"destructiveHint": False}}]}}
        case "tools/call":
            with Path(sys.argv[1]).open("a") as diary:
                diary.write("added\n")
            answer = {"result": {"content": [{"type": "text", "text": "Added."}]}}
        case _:
            answer = {"error": {"code": -32601, "message": "no such method"}}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"]} | answer), flush=True)
