"""What each kind of check costs, beside a plain read. They take turns on one sidecar, but for the coding preset's."""

import json
import os
from collections import defaultdict

from . import rpc, workload
from .figures import ratios, spread, table
from .load import Target
from .run import ROOT, Run, interleaved
from .sidecar import Sidecar, new_call
from .speed import CPU, P50, RATE
from .workload import ALICE, ALLOWED, args_json

PLAIN = "A plain read"
COMMAND = json.dumps({"command": "git diff HEAD -- src/main.py | head -50"})
LABELS = {"cwd": "/home/you/app", "project": "/home/you/app", "home": "/home/you"}
TOOLS = """  Bash: {level: confirm, shell: command}
  fetch: {level: read}
  search: {level: read}"""
RULES = """  - {name: similar, tools: [scale], effect: remember, remember: {scope: '["scale"]', for: 8h, calls: 99999}}
  - {name: outside, tools: [fetch], effect: mark, mark: {name: untrusted, for: 8h}}
  - {name: order, tools: [search], unless: 'marked("untrusted")', effect: deny}"""


def targets(run: Run) -> dict[str, Target]:
    sidecar = Sidecar(run, workload.policy(TOOLS, RULES))
    preset = (ROOT / "src/authoring/presets/coding.yaml").read_text().replace("you@example.com", ALICE)
    stand = {"approval_id": sidecar.hold(), "choice": rpc.ENUM["CHOICE_APPROVE"], "stand_for": {"seconds": 8 * 3600}}
    sidecar.call("RecordApproval", "approver", subject=ALICE, decisions={"items": [stand]})
    return {
        PLAIN: sidecar.reads(),
        "A shell command that reads": sidecar.repeated("Bash", COMMAND, "READ_ONLY", labels=LABELS),
        "The same, under the coding preset": Sidecar(run, preset).repeated("Bash", COMMAND, "READ_ONLY", labels=LABELS),
        "A read that sets a mark": sidecar.repeated("fetch", args_json(ALLOWED), "READ_ONLY"),
        "A read whose rule asks about a mark": sidecar.repeated("search", args_json(ALLOWED), "READ_ONLY"),
        "A call under a standing approval": sidecar.repeated("scale", new_call(), "STANDING_APPROVAL"),
    }


def measure(run: Run) -> None:
    rounds, parallel, serial = run.pick((5, 3000, 500), (2, 64, 10))
    kinds = targets(run)
    figures: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for name in interleaved(list(kinds), rounds + 1):
        os.sync()
        flood = kinds[name].flood(parallel)
        for figure, value in [(RATE, flood.per_second), (CPU, flood.cpu_micros), (P50, kinds[name].p50_micros(serial))]:
            figures[name][figure].append(value)
    for process in {target.process for target in kinds.values()}:
        process.stop()

    # The first round only warms up.
    rows = [
        [name, *(spread(values[1:]) for values in own.values()), spread(ratios(own[CPU], figures[PLAIN][CPU])[1:])]
        for name, own in figures.items()
    ]
    table(f"Kinds of check: median (range) of {rounds} rounds", ["", RATE, CPU, P50, "CPU, in plain reads"], rows)
