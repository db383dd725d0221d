"""Spreads the faults over the operations, then gathers the history."""

import math
import random
import sys
import time
from collections import Counter
from typing import NamedTuple

from fleet.fault_run.history import History
from fleet.fault_run.upgrade import upgrade
from fleet.fault_run.workload import QUORUMS, Workload, endings, plain_event
from fleet.fault_run.world import FAULTS, LONE_FAULTS, running_world
from fleet.moves import catch_up
from support.pod import verify
from support.process import eventually
from support.rpc import pb, status_of

NEEDED = {
    "check ALLOW STANDING_APPROVAL",
    "check DENY APPROVAL_CHANGED",
    "check DENY FROZEN",
    "redeem DENY GRANT_REVOKED",
    "reject RECORDED UNSPECIFIED",
    "revoke OK UNSPECIFIED",
    "stop RECORDED UNSPECIFIED",
}
MOST_BEFORE_AN_UPGRADE = 5000


class Outcome(NamedTuple):
    history: History
    # Of `audit verify`.
    report: dict
    summary: dict


def schedule(rng, kinds, count):
    """Every kind comes once before any comes again."""
    rounds = range(-(-count // len(kinds)))
    return [fault for _ in rounds for fault in rng.sample(kinds, len(kinds))][:count]


def serve_until(workload, count):
    """Fails only if the fleet stops making progress."""
    while (served := workload.served()) < count:
        eventually("the fleet to serve again", lambda served=served: workload.served() > served)


def gather(world, workload, inherited):
    for pod in world.pods:
        pod.ready()
        # One that was wiped late in a long run may be far behind, though it is ready.
        eventually("a replica to catch up", lambda pod=pod: status_of(lambda: catch_up(pod)) == "OK")
    # Nothing may expire while the replicas are compared.
    for approval in world.pods[0].approvals([pb.APPROVAL_STATE_PENDING]):
        world.pods[0].cancel(approval.id)
    for pod in world.pods:
        eventually("a last check", lambda pod=pod: pod.check("restart").verdict == pb.VERDICT_ALLOW)
        catch_up(pod)
        # Opening a stream ships the journal.
        pod.audit(since={"seconds": int(time.time()) + 3600})
        if world.url:
            eventually("the journal to be shipped", lambda pod=pod: pod.metric("shipping_backlog_events") == 0)
    replicas = [endings(pod) for pod in world.pods]
    events = [plain_event(item.event) for item in world.pods[0].stream()]
    return History(workload.answers, events, replicas, QUORUMS, workload.edits.terms, inherited)


def fault_run(folder, seed, operations, faults, is_lone=False, first_release=None, minutes=math.inf):
    """The seed fixes the faults and each client's choices, but not how their threads interleave."""
    rng, began = random.Random(seed), time.monotonic()
    plan = schedule(rng, LONE_FAULTS if is_lone else FAULTS, faults)
    befell, inherited = Counter(), frozenset()

    def progress(step):
        print(f"{time.monotonic() - began:5.0f} s {workload.served():8} operations: {step}", file=sys.stderr)

    with running_world(folder, is_lone, first_release) as world:
        with Workload(world.pods, seed) as workload:
            if first_release:
                serve_until(workload, min(operations // 5, MOST_BEFORE_AN_UPGRADE))
                progress("upgrade")
                inherited = upgrade(world, workload, rng)
            workload.start_the_rest()
            for done, fault in enumerate([*plan, None], start=1):
                serve_until(workload, operations * done // (faults + 1))
                # However long the last fault took, writes must be flowing again before the next.
                workload.await_redemption()
                if not fault or time.monotonic() - began > 60 * minutes:
                    break
                progress(fault)
                getattr(world, fault)(rng)
                befell[fault] += 1
            # A short run on a slow machine must still put every rule to the test.
            eventually("every kind of answer", lambda: workload.answer_counts().keys() >= NEEDED)
        progress("gathering")
        history = gather(world, workload, inherited)
        progress("verifying")
        report = verify(world.url, world.pods)
    summary = {
        "seed": seed,
        "seconds": round(time.monotonic() - began),
        "operations": workload.served(),
        "refused_in_outages": len(workload.refusals),
        "errors": workload.error_counts(),
        "answers": workload.answer_counts(),
        "faults": dict(sorted(befell.items())),
        "inherited": len(inherited),
        "events": len(history.events),
    }
    return Outcome(history, report, summary)
