"""The three tools, and the arguments that each takes."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

Json = dict[str, Any]

SCALE = "scale_deployment"
RESTART = "restart_deployment"
ROLLBACK = "rollback_deployment"

LABEL = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?"


class CallError(Exception):
    """Why a call cannot go on. The text is fit for the agent and the audit."""


def is_name(value: object) -> bool:
    """Whether this is a Kubernetes name, which can be neither a path nor a flag."""
    return isinstance(value, str) and len(value) <= 253 and re.fullmatch(rf"{LABEL}(\.{LABEL})*", value) is not None


def is_count(value: object) -> bool:
    return type(value) is int and 0 <= value < 2**31


def is_images(value: object) -> bool:
    return isinstance(value, list) and all(isinstance(image, str) for image in value)


# The agent writes the preview and could lie in it. So the facts that a person relies on are arguments too: the grant
# covers them, and the executor holds them against the cluster.
ARGUMENTS: dict[str, dict[str, Callable[[object], bool]]] = {
    SCALE: {"from_replicas": is_count, "to_replicas": is_count},
    RESTART: {"from_revision": is_count},
    ROLLBACK: {"from_revision": is_count, "from_images": is_images, "to_revision": is_count, "to_images": is_images},
}


@dataclass(frozen=True)
class Call:
    tool: str
    args: Json


def parse_call(tool: object, args: object) -> Call:
    """Accepts a known tool with exactly its arguments."""
    if not isinstance(tool, str) or tool not in ARGUMENTS:
        raise CallError(f"the tool must be one of {', '.join(ARGUMENTS)}")
    checks = {"namespace": is_name, "name": is_name, **ARGUMENTS[tool]}
    if not isinstance(args, dict) or args.keys() != checks.keys():
        raise CallError(f"{tool} takes exactly {', '.join(checks)}")
    for key, is_valid in checks.items():
        if not is_valid(args[key]):
            raise CallError(f"the argument {key} is not valid")
    return Call(tool, args)
