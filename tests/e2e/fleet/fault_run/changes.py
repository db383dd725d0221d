"""A person who changes held calls, and agents that race to run both the old arguments and the new."""

import itertools
import queue
import time

from support.rpc import pb
from support.sidecar import ALICE

BACKLOG = 8


class Changes:
    def __init__(self, workload):
        self.workload = workload
        self.to_run = queue.Queue()
        self.numbers = itertools.count()

    def person(self, client, rng):
        if self.to_run.qsize() > BACKLOG:
            self.workload.stopping.wait(0.02)
            return
        number = next(self.numbers)
        old, new = (("scale", f'{{"change":{number},"size":{size}}}') for size in [9, 3])
        held = self.workload.check(client, old, conversation="changes")
        if held.verdict != pb.VERDICT_APPROVAL_REQUIRED:
            return
        fields = {"approval_id": held.approval.id, "person": ALICE}
        if rng.random() < 0.5:
            # Once it is approved, spending it races with the change.
            began = time.monotonic()
            self.workload.note_outcome("approve", began, client.vote(held.approval.id), **fields)
            self.to_run.put((old, held.approval.id))
        began = time.monotonic()
        try:
            answer = client.change(held.approval.id, {"size": 3})
            self.workload.note_outcome("change", began, answer, call=old, changed_call=new, **fields)
        finally:
            for attempt in [(new, ""), (new, ""), (old, rng.choice(["", held.approval.id]))]:
                self.to_run.put(attempt)

    def agent(self, client, _):
        call, approval_id = self.to_run.get(timeout=0.05)
        self.workload.check(client, call, approval_id, conversation="changes")
