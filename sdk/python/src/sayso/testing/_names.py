"""Catches a write whose decorator was forgotten, by its name. `sayso policy lint` judges the names."""

import json
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path

from sayso._declaration import Declaration
from sayso._manifest import find_tools
from sayso.testing._binary import environment, find_binary


def assert_writes_declared(agent: object, *, exempt: Mapping[str, str] | None = None) -> None:
    """Fails if a tool that is named like a write is neither `@confirm` nor `@destructive`, or an exemption is stale.

    `agent` may also be a module or a list of tools. `exempt` maps a tool's name to why it is no write.
    """
    reads = {
        tool.name: "is @read_only" if tool.declaration else "has no decorator"
        for tool in find_tools(agent)
        if tool.declaration is None or _always_reads(tool.declaration)
    }
    tools = {name: {"level": "read"} for name in reads}
    for name, why in (exempt or {}).items():
        # Any other name is a declared write's or no tool's, and needs no exemption either way.
        tools.setdefault(name, {"level": "confirm"})["lint_exempt"] = why
    if findings := _lint(tools):
        raise AssertionError("\n".join(_explain(finding, reads) for finding in findings))


def _always_reads(declared: Declaration) -> bool:
    return declared.level == "read" and not (declared.content and declared.content.decides_level)


def _lint(tools: Mapping[str, object]) -> list[dict[str, str]]:
    with tempfile.TemporaryDirectory(prefix="sayso-") as folder:
        policy = Path(folder, "policy.yaml")
        policy.write_text(json.dumps({"version": 1, "tools": tools}, ensure_ascii=False, indent=1), encoding="utf-8")
        command = [find_binary(), "policy", "lint", str(policy), "--format", "json"]
        done = subprocess.run(command, env=environment(), capture_output=True, encoding="utf-8", timeout=60)
    try:
        findings: list[dict[str, str]] = json.loads(done.stdout)["findings"]
        if done.returncode == (1 if findings else 0):
            return findings
    except (ValueError, KeyError, TypeError):
        pass
    raise RuntimeError(f"`sayso policy lint` gave no verdict, and exited {done.returncode}:\n{done.stderr}")


def _explain(finding: dict[str, str], reads: Mapping[str, str]) -> str:
    match finding:
        case {"check": "read-tool-writes", "tool": name}:
            return f"`{name}` is named like a write, but {reads[name]}"
        case {"check": "stale-exemption", "tool": name}:
            return f"the exemption of `{name}` is stale: no tool needs it"
        case {"check": "exemption-without-reason", "tool": name}:
            return f"the exemption of `{name}` gives no reason"
    return f"the tools cannot be listed in a policy: {finding['message']}"
