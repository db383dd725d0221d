"""Catches a write whose decorator was forgotten, by its name."""

import re
from collections.abc import Mapping

from sayso._manifest import find_tools

_READS = "check count describe diff explain fetch find get inspect list lookup preview query read search show view"
_WRITES = (
    "add append apply approve archive assign cancel clear close commit create delete deploy destroy disable drain drop "
    "edit enable evict exec execute grant insert install kill merge modify move patch pay post publish purge push put "
    "reboot refund remove rename replace reset restart restore revoke rollback rotate run save scale send set start "
    "stop terminate transfer truncate uninstall update upgrade upload upsert wipe write"
)
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")


def named_like_a_write(name: str) -> bool:
    """The first verb that is known decides, so `get_deploy_status` is a read and `k8s.deletePod` a write."""
    reads, writes = _READS.split(), _WRITES.split()
    words = (word.lower() for word in _WORD.findall(name))
    return next((word in writes for word in words if word in reads or word in writes), False)


def assert_writes_declared(agent: object, *, exempt: Mapping[str, str] | None = None) -> None:
    """Fails if a tool that is named like a write is neither `@confirm` nor `@destructive`, or an exemption is stale.

    `agent` may also be a module or a list of tools. `exempt` maps a tool's name to why it is no write.
    """
    exempt = exempt or {}
    suspects = {
        tool.name: "is @read_only" if tool.declaration else "has no decorator"
        for tool in find_tools(agent)
        if named_like_a_write(tool.name) and (tool.declaration is None or tool.declaration.level == "read")
    }
    problems = [f"`{name}` is named like a write, but {how}" for name, how in suspects.items() if name not in exempt]
    problems += [f"the exemption of `{name}` is stale: no tool needs it" for name in exempt if name not in suspects]
    problems += [f"the exemption of `{name}` gives no reason" for name, why in exempt.items() if not why.strip()]
    if problems:
        raise AssertionError("\n".join(problems))
