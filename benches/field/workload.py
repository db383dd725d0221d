"""The policy and the read check that every benchmark uses. They match those of benches/support/mod.rs."""

import json
from typing import Any

ALICE = "alice@example.com"
TOOL = "list_pods"
CONVERSATION = "thread-1"
NAMESPACES = json.dumps(["payments", "web", "checkout"])
ALLOWED, DENIED = "web", "kube-system"


def policy(tools: str = "", rules: str = "", more: str = "") -> str:
    return f"""version: 1
tools:
  {TOOL}: {{level: read}}
  scale: {{level: confirm}}
{tools}
roles:
  operator: [{ALICE}]
rules:
  - {{name: namespaces, tools: [{TOOL}], unless: 'args.namespace in {NAMESPACES}', effect: deny}}
{rules}
{more}
"""


def args_json(namespace: str) -> str:
    """300 bytes, not in canonical form."""
    args: dict[str, Any] = {
        "namespace": namespace,
        "limit": 50,
        "watch": False,
        "labels": {"app": "storefront", "tier": "frontend", "track": "stable"},
        "fields": ["metadata.name", "status.phase", "spec.nodeName"],
        "continue": "",
    }
    args["continue"] = "x" * (300 - len(json.dumps(args)))
    return json.dumps(args)


def large_args_json(size: int) -> str:
    """About that many bytes of small objects, which cost more than one long string would."""
    item = {"name": "storefront-0123456789", "replicas": 3, "ready": True, "image": "storefront:1.2.3"}
    return json.dumps({"namespace": ALLOWED, "items": [item] * (size // (len(json.dumps(item)) + 2))})
