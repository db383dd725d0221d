"""The tools that an adapter cannot check. Each stops its agent, unless the host has accepted it by name."""

import json
from collections.abc import Iterable
from dataclasses import dataclass

AT_THE_PROVIDER = "runs at the model's provider"


@dataclass(frozen=True)
class Uncheckable:
    name: str
    why: str = AT_THE_PROVIDER
    """Completes "`name` ..."."""


def require_accepted(tools: Iterable[Uncheckable], accepted: frozenset[str], adapter: str) -> None:
    """The error is no `SaysoError`, since those go to the model and this one is for the host."""
    refused = {tool.name: tool.why for tool in tools if tool.name not in accepted}
    if refused:
        reasons = "; ".join(f"`{name}` {why}" for name, why in refused.items())
        names = json.dumps(sorted({*accepted, *refused}), ensure_ascii=False)
        raise TypeError(
            f"Sayso cannot check every tool: {reasons}. "
            f"To run with no policy, freeze or audit there, pass `unchecked={names}` to `{adapter}`"
        )
