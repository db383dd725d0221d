"""Closed approvals and grants, which replicas drop and the database keeps."""

import json
import secrets
from concurrent.futures import ThreadPoolExecutor

import pytest

from fleet.moves import catch_up
from support import jwt
from support.rpc import pb, status_of


@pytest.mark.parametrize("reader", ["restarted", "running", "new"])
def test_they_serve_as_if_they_were_at_hand(pods, reader):
    first, second = pods(2)
    args = {"text": secrets.token_hex(8)}
    grant = first.grant(args=args)
    [used] = first.approvals([pb.APPROVAL_STATE_USED])
    first.kill()
    pod = second if reader == "running" else first.start() if reader == "restarted" else pods(1)[0]

    assert pod.get(used.id) == next(pod.watch(used.id)) == used
    assert (pod.approvals([pb.APPROVAL_STATE_USED]), json.loads(used.args_json)) == ([used], args)
    assert pod.check(args=args, approval_id=used.id).reason == pb.REASON_APPROVAL_USED
    again = pod.check(args=args).approval
    assert (again.state, again.repeats_id) == (pb.APPROVAL_STATE_PENDING, used.id)

    # A late copy of the reply that approved the first call must not approve its repeat.
    reply = {"conversation": "thread", "text": "approve", "send_time": used.votes[0].time}
    reply["send_time"].FromMicroseconds(reply["send_time"].ToMicroseconds() - 1)
    replied = pod.call("RecordApproval", "approver", subject=used.requester, reply=reply)
    assert [approval.id for approval in replied.approvals] == [used.id], replied
    assert pod.get(again.id) == again

    assert [one.redeem(grant, args=args).reason for one in [pod, second, pod]] == [
        pb.REASON_APPROVED,
        pb.REASON_GRANT_USED,
        pb.REASON_GRANT_USED,
    ]
    decision_id = jwt.claims(grant)["jti"]
    reports = [status_of(lambda one=one: one.report(decision_id, "done")) for one in [pod, second]]
    assert reports == ["OK", "FAILED_PRECONDITION"]
    assert second.get(used.id).result.summary == "done"


def test_pages_run_through_live_and_archived_approvals_with_equal_times(pods):
    first, second = pods(2)
    with ThreadPoolExecutor(32) as pool:
        # Calls that share a commit share their time. One step of a list reads 128 of each kind.
        raised = list(pool.map(lambda n: first.check(args={"n": n}).approval, range(280)))
        cancelled = [approval.id for approval in raised[::2]]
        list(pool.map(first.cancel, cancelled))
    order = sorted((approval.create_time.ToMicroseconds(), approval.id) for approval in raised)
    assert len({time for time, _ in order}) < len(order) / 2
    catch_up(second)

    def listed(pod, states, page_size):
        return [approval.id for approval in pod.approvals(states, page_size)]

    both = [pb.APPROVAL_STATE_PENDING, pb.APPROVAL_STATE_CANCELLED]
    assert listed(first, both, 1000) == listed(second, both, 37) == [approval_id for _, approval_id in order]
    assert listed(second, both[1:], 129) == [approval_id for _, approval_id in order if approval_id in cancelled]
