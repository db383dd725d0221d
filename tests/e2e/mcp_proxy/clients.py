"""The official clients. Each connects to a command or a URL, takes some steps, and returns what it saw."""

import asyncio
import json
from pathlib import Path

from mcp import Client, StdioServerParameters
from mcp.types import ElicitResult

from support.process import INSTALLED, PATIENCE_SECONDS, program, run

NODE_FOLDER = INSTALLED / "mcp_proxy"


def typescript(target, env, mode, steps):
    script = json.dumps({"target": target, "env": env, "mode": mode, "steps": steps})
    argv = [program("node"), Path(__file__).with_name("client.mjs")]
    return json.loads(run(argv, env, stdin=script, cwd=NODE_FOLDER).stdout)


def python(target, env, mode, steps):
    async def decline(*_):
        return ElicitResult(action="decline")

    async def ignore(*_):
        pass

    async def session():
        is_url = isinstance(target, str)
        server = target if is_url else StdioServerParameters(command=target[0], args=target[1:], env=env)
        async with asyncio.timeout(PATIENCE_SECONDS), Client(server, mode=mode, elicitation_callback=decline) as client:
            take = {
                "tools": client.list_tools,
                "prompts": client.list_prompts,
                "read": client.read_resource,
                "call": lambda name, args: client.call_tool(name, args, progress_callback=ignore),
            }
            results = [(await take[step](*args)).model_dump(mode="json", by_alias=True) for step, *args in steps]
            return {"revision": client.protocol_version, "results": results}

    return asyncio.run(session())
