"""Agents that edit under standing approvals, and a person who revokes, stops and freezes them meanwhile."""

import itertools
import json
import time

from fleet.fault_run.history import Answer, Terms
from support.rpc import grpc, pb
from support.sidecar import ALICE, BOB

SCOPE = '["edit " + args["from"], "edit " + args.to]'
RULE = {"name": "edits", "tools": ["edit"], "effect": "remember", "remember": {"scope": SCOPE, "for": "1h"}}
FILES = "abc"
PLACES = [(ALICE, "one"), (ALICE, "two"), (BOB, "one")]
# A freeze whose answer is lost cannot be lifted by its id, so each ends by itself.
FREEZE_SECONDS = 2


class Edits:
    def __init__(self, workload, pods):
        self.workload = workload
        self.pods = pods
        self.terms = {}
        self.numbers = itertools.count()
        self.ends = itertools.cycle([self.revoke, self.stop, self.freeze])

    def edit(self, client, place, files):
        """No two edits are the same call."""
        call = ("edit", json.dumps({"from": files[0], "n": next(self.numbers), "to": files[1]}))
        return call, self.workload.check(client, call, "", *place)

    def let_stand(self, client, approval_id, place, files, calls):
        person, conversation = place
        self.terms[approval_id] = Terms(person, conversation, frozenset(files), calls)
        began = time.monotonic()
        answer = client.let_stand(approval_id, person, calls=calls)
        fields = {"approval_id": approval_id, "person": person, "conversation": conversation}
        return self.workload.note_outcome("stand", began, answer, **fields)

    def agent(self, client, rng):
        """What stands has few calls, so that the pods often race for the last."""
        place = rng.choice(PLACES)
        files = rng.choices(FILES, k=2)
        call, answer = self.edit(client, place, files)
        if answer.verdict == pb.VERDICT_APPROVAL_REQUIRED:
            self.let_stand(client, answer.approval.id, place, files, rng.randint(1, 4))
        elif answer.grant and rng.random() < 0.2:
            self.workload.to_redeem.put((call, answer.grant))

    def person(self, _, rng):
        """Ends a standing approval that has uses left, and at once tries it and its grant. Each step is on any pod."""

        def any_client():
            return rng.choice(self.pods).client

        place = rng.choice(PLACES)
        # The agents race for one of its files. The other is its own, so the call is held.
        files = [rng.choice(FILES), f"file {next(self.numbers)}"]
        _, held = self.edit(any_client(), place, files)
        if not (held.approval.id and self.let_stand(any_client(), held.approval.id, place, files, 20)):
            return
        call, allowed = self.edit(any_client(), place, files)

        def try_again():
            self.edit(any_client(), place, files)
            if allowed.grant:
                self.workload.redeem(any_client(), call, allowed.grant)

        next(self.ends)(any_client(), held.approval.id, place, try_again)

    def revoke(self, client, approval_id, place, try_again):
        began = time.monotonic()
        client.revoke(approval_id, place[0])
        self.workload.note("revoke", began, "OK", approval_id=approval_id, person=place[0])
        try_again()

    def stop(self, client, approval_id, place, try_again):
        person, conversation = place
        began = time.monotonic()
        answer = client.stop(conversation, person)
        self.workload.note_outcome(
            "stop", began, answer, approval_id=approval_id, person=person, conversation=conversation
        )
        try_again()

    def freeze(self, client, _, place, try_again):
        began = time.monotonic()
        freeze = {"tool": "edit", "requester": place[0], "note": "incident"}
        freeze_id = client.call("CreateFreeze", "admin", freeze=freeze, ttl={"seconds": FREEZE_SECONDS}).freeze.id
        ended = time.monotonic()
        try:
            try_again()
        finally:
            # Only half of its time is counted on, since the authority has a clock of its own.
            held_until = min(time.monotonic(), began + FREEZE_SECONDS / 2)
            self.workload.answers.append(Answer("freeze", began, ended, "OK", person=place[0], held_until=held_until))
        try:
            client.thaw(freeze_id)
        except grpc.RpcError as error:
            # It may have ended by itself.
            if error.code() != grpc.StatusCode.NOT_FOUND:
                raise
