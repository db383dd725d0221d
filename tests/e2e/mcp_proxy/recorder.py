"""A stdio MCP server that checks nothing, and writes each line that reaches it to `received` in its folder.

Like many servers, it takes a carriage return for the end of a line. The methods under `test/` steer it.
"""

import io
import json
import os
import sys
from pathlib import Path

SCHEMA = {"properties": {"path": {}, "options": {"items": {"properties": {"force": {}}}}}}
HINTS = {
    "look": {"readOnlyHint": True},
    "change": {"destructiveHint": False},
    "erase": {},
    "last_look": {"readOnlyHint": True, "destructiveHint": True},
}
# What every page of tools has, unless it says otherwise, and the results of other methods.
PAGE = {}
RESULTS = {}


def say(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def result_of(method, params):
    match method:
        case _ if method in RESULTS:
            return RESULTS[method]
        case "tools/list":
            page = int(params.get("cursor", 0))
            name = list(HINTS)[page]
            more = {"nextCursor": str(page + 1)} if page + 1 < len(HINTS) else {}
            return PAGE | {"tools": [{"name": name, "inputSchema": SCHEMA, "annotations": HINTS[name]}], **more}
        case "tools/call":
            return params.get("arguments", {}).get("result", {"content": [{"type": "text", "text": "ran"}]})
        case "test/hint":
            HINTS.update(params)
            say(method="notifications/tools/list_changed")
        case "test/hint_quietly":
            HINTS.update(params)
        case "test/page":
            PAGE.update(params)
        case "test/results":
            RESULTS.update(params)
        case "test/print":
            print(params["line"], flush=True)
        case "test/process":
            return {"pid": os.getpid(), "environment": dict(os.environ)}
        case "test/exit":
            sys.exit(3)
    return {}


def main():
    with Path("received").open("a", buffering=1) as received:
        for line in io.TextIOWrapper(sys.stdin.buffer, newline=None):
            received.write(line)
            message = json.loads(line)
            if "id" not in message or "method" not in message:
                continue
            if (result := result_of(message["method"], message.get("params", {}))) != "never":
                say(id=message["id"], result=result)


if __name__ == "__main__":
    main()
