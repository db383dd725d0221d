"""Agents on every pod that race to take each ticket, which a mark lets one do, and to spend each budget."""

import itertools

BUDGET = 10
TOOLS = {"take": "read", "pay": "confirm"}
RULES = [
    {"name": "takes", "tools": ["take"], "effect": "mark", "mark": {"name": "taken", "value": "args.n", "for": "1d"}},
    {"name": "take-once", "tools": ["take"], "when": 'marked("taken", args.n)', "effect": "deny"},
    {"name": "pays", "tools": ["pay"], "effect": "unattended"},
    {
        "name": "budget",
        "tools": ["pay"],
        "effect": "limit",
        "limit": {"sum": "args.amount", "max": BUDGET, "per": "1d", "by": "conversation"},
    },
]


class Marks:
    def __init__(self, workload):
        self.workload = workload
        self.numbers = itertools.count()

    def agent(self, client, rng):
        number = next(self.numbers)
        budget = number // 12
        if number % 2:
            call = "take", f'{{"n":{number // 6}}}'
        else:
            call = "pay", f'{{"amount":{rng.randint(2, 5)},"budget":{budget}}}'
        self.workload.check(client, call, conversation=f"budget {budget}")
        self.workload.stopping.wait(0.01)
