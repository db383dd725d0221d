"""Agents, approvers and executors. They race on purpose: each approval and grant is handed to two of them."""

import json
import queue
import random
import threading
import time
from collections import Counter

from fleet.fault_run.changes import Changes
from fleet.fault_run.history import Answer, Ending, Event
from fleet.fault_run.marks import Marks
from fleet.fault_run.standing import Edits
from support.process import eventually
from support.rpc import PROTO, grpc, pb
from support.sidecar import ALICE, BOB

QUORUMS = {"scale": {ALICE}, "drop": {ALICE, BOB}}
DISTINCT_CALLS = 24
# Enough that commits go side by side, and few enough that they also meet.
CONVERSATIONS = 4
# What a fault may cause. Any other status is a failure of the run.
EXPECTED_ERRORS = {"UNAVAILABLE", "CANCELLED"}
NAMES = {
    enum: {value.number: value.name.removeprefix(prefix) for value in PROTO.enum_types_by_name[enum].values}
    for enum, prefix in [
        ("Verdict", "VERDICT_"),
        ("Reason", "REASON_"),
        ("Outcome", "OUTCOME_"),
        ("EventKind", "EVENT_KIND_"),
        ("ApprovalState", "APPROVAL_STATE_"),
    ]
}


def plain_event(event):
    return Event(
        event.chain,
        event.sequence,
        NAMES["EventKind"][event.kind],
        NAMES["Verdict"][event.verdict],
        NAMES["Reason"][event.reason],
        (event.tool, event.args_json),
        event.approval_id,
        event.decision_id,
        event.actor,
        tuple(event.standing_approval_ids),
    )


def endings(pod):
    def ending(approval):
        approvers = frozenset(vote.subject for vote in approval.votes if vote.choice == pb.CHOICE_APPROVE)
        return Ending(NAMES["ApprovalState"][approval.state], approvers)

    states = [state for state in NAMES["ApprovalState"] if state]
    return {approval.id: ending(approval) for approval in pod.approvals(states)}


class Workload:
    def __init__(self, pods, seed):
        self.answers, self.errors, self.refusals, self.redemptions = [], [], [], []
        self.to_vote, self.to_spend, self.to_redeem = queue.Queue(), queue.Queue(), queue.Queue()
        self.stopping, self.failure = threading.Event(), None
        self.edits = Edits(self, pods)
        self.pods, self.seed, self.threads = pods, seed, []

    def __enter__(self):
        """Begins with what the first release understands too."""
        self.start([[self.agent, self.agent, self.approver, self.approver, self.executor]] * 3)
        return self

    def start_the_rest(self):
        changes = Changes(self)
        usual = [self.edits.agent, changes.agent, Marks(self).agent]
        self.start([[*usual, self.edits.person], [*usual, changes.person], usual])

    def start(self, roles_by_pod):
        for home, roles in enumerate(roles_by_pod):
            for role in roles:
                rng = random.Random(f"{self.seed}/{len(self.threads)}")
                thread = threading.Thread(target=self.repeat, args=[role, self.pods[home % len(self.pods)], rng])
                thread.start()
                self.threads.append(thread)

    def __exit__(self, *_):
        self.stopping.set()
        for thread in self.threads:
            thread.join()
        if self.failure:
            raise self.failure

    def served(self):
        """Operations that were answered on their merits, so that an outage does not use up the run."""
        if self.failure:
            raise self.failure
        return len(self.answers) - len(self.refusals)

    def await_redemption(self):
        spent = len(self.redemptions)
        eventually("a grant to be spent", lambda: self.served() and len(self.redemptions) > spent)

    def answer_counts(self):
        self.served()
        return dict(sorted(Counter(f"{a.operation} {a.result} {a.reason}" for a in list(self.answers)).items()))

    def error_counts(self):
        return dict(Counter(self.errors))

    def repeat(self, role, pod, rng):
        try:
            while not self.stopping.is_set():
                self.attempt(role, pod.client, rng)
        except Exception as failure:
            self.failure = failure

    def attempt(self, role, client, rng):
        try:
            role(client, rng)
        except queue.Empty:
            return
        except grpc.RpcError as error:
            if error.code().name not in EXPECTED_ERRORS:
                raise
            self.errors.append(error.code().name)
            self.stopping.wait(0.05)
        except ValueError as error:
            # Its pod has been restarted meanwhile.
            if "closed" not in str(error).lower():
                raise

    def note(self, operation, began, result, reason=0, **fields):
        self.answers.append(Answer(operation, began, time.monotonic(), result, NAMES["Reason"][reason], **fields))

    def note_outcome(self, operation, began, answer, **fields):
        """Returns whether the person's answer was recorded."""
        self.note(operation, began, NAMES["Outcome"][answer.outcome], answer.reason, **fields)
        return answer.outcome == pb.OUTCOME_RECORDED

    def check(self, client, call, approval_id="", person=ALICE, conversation="thread"):
        began = time.monotonic()
        answer = client.check(
            call[0], args_json=call[1], approval_id=approval_id, subject=person, conversation=conversation
        )
        asked = {"call": call, "person": person, "conversation": conversation}
        ids = {
            "approval_id": answer.approval.id,
            "decision_id": answer.decision_id,
            "standing_ids": tuple(answer.standing_approval_ids),
        }
        self.note("check", began, NAMES["Verdict"][answer.verdict], answer.reason, **asked, **ids)
        if answer.reason == pb.REASON_STORE_UNAVAILABLE:
            self.refusals.append(answer.decision_id)
            self.stopping.wait(0.05)
        return answer

    def redeem(self, client, call, grant):
        began = time.monotonic()
        answer = client.redeem(grant, call[0], json.loads(call[1]))
        self.note(
            "redeem", began, NAMES["Verdict"][answer.verdict], answer.reason, call=call, decision_id=answer.decision_id
        )
        return answer

    def agent(self, client, rng):
        try:
            call, approval_id = self.to_spend.get_nowait()
        except queue.Empty:
            is_backed_up = self.to_vote.qsize() + self.to_redeem.qsize() > 2 * DISTINCT_CALLS
            if is_backed_up and self.stopping.wait(0.02):
                return
            tool = "get" if is_backed_up else rng.choices(["scale", "drop", "restart", "get"], [5, 3, 1, 2])[0]
            call, approval_id = (tool, f'{{"n":{rng.randrange(DISTINCT_CALLS)}}}'), ""
        conversation = f"thread {json.loads(call[1])['n'] % CONVERSATIONS}"
        answer = self.check(client, call, approval_id if rng.random() < 0.8 else "", conversation=conversation)
        if answer.verdict == pb.VERDICT_APPROVAL_REQUIRED:
            for person in sorted(QUORUMS[call[0]]):
                self.to_vote.put((call, answer.approval.id, person))
        elif answer.grant:
            for _ in range(2):
                self.to_redeem.put((call, answer.grant))

    def approver(self, client, rng):
        call, approval_id, person = self.to_vote.get(timeout=0.05)
        operation, choice = ("reject", pb.CHOICE_REJECT) if rng.random() < 0.1 else ("approve", pb.CHOICE_APPROVE)
        began = time.monotonic()
        answer = client.vote(approval_id, person, choice)
        is_recorded = self.note_outcome(operation, began, answer, approval_id=approval_id, person=person)
        if is_recorded and answer.approvals[0].state != pb.APPROVAL_STATE_PENDING:
            for _ in range(2):
                self.to_spend.put((call, approval_id))

    def executor(self, client, rng):
        call, grant = self.to_redeem.get(timeout=0.05)
        answer = self.redeem(client, call, grant)
        if answer.verdict != pb.VERDICT_ALLOW:
            return
        self.redemptions.append(answer.decision_id)
        if rng.random() < 0.3:
            began = time.monotonic()
            client.report(answer.decision_id)
            self.note("report", began, "OK", decision_id=answer.decision_id)
