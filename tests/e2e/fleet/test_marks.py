"""Marks and budgets across the pods and agents of a fleet."""

from fleet.fault_run.marks import BUDGET, RULES, TOOLS
from fleet.moves import at_once
from support.pod import policy
from support.rpc import pb

TESTED = [
    {"name": "passed", "tools": ["get"], "when": "has(args.test)", "effect": "mark"}
    | {"mark": {"name": "tested", "for": "1h", "after": "success"}},
    {"name": "test-first", "tools": ["restart"], "unless": 'marked("tested")', "effect": "deny"},
]
POLICY = policy(*RULES, *TESTED, more_tools=TOOLS)


def take(pod, number):
    return pod.check("take", {"n": number}).reason


def test_a_mark_set_on_one_pod_holds_on_the_next_call_at_another(pods):
    fleet = pods(3, policy=POLICY)
    for number in range(20):
        assert [take(fleet[(number + step) % 3], number) for step in range(2)] == [
            pb.REASON_READ_ONLY,
            pb.REASON_RULE_DENIED,
        ]
    assert fleet[0].call("ClearMark", "admin", name="taken", conversation="thread", value="3").cleared == 1
    assert len(fleet[1].call("ListMarks", "admin").marks) == 19
    assert take(fleet[2], 3) == pb.REASON_READ_ONLY

    test = fleet[0].check("get", {"test": 1})
    assert fleet[1].check("restart").reason == pb.REASON_RULE_DENIED
    fleet[1].call("ReportResult", "agent", decision_id=test.decision_id, succeeded=True)
    assert fleet[2].check("restart").reason == pb.REASON_UNATTENDED


def test_pods_that_race_get_the_answers_of_one_order(pods):
    fleet = pods(3, policy=POLICY)
    for number in range(5):
        reasons = at_once(lambda n, number=number: take(fleet[n % 3], number), range(9))
        assert sorted(reasons) == [pb.REASON_READ_ONLY] + [pb.REASON_RULE_DENIED] * 8
    paid = at_once(lambda n: fleet[n % 3].check("pay", {"amount": 3}).reason, range(9))
    assert paid.count(pb.REASON_UNATTENDED) == BUDGET // 3 == 9 - paid.count(pb.REASON_RATE_LIMITED)


def test_in_an_outage_only_the_reads_that_no_mark_concerns_go_on(pods, database, proxy):
    [pod] = pods(1, database.url(proxy), policy=POLICY)
    proxy.mode = "down"
    assert take(pod, 1) == pod.check("get", {"test": 1}).reason == pb.REASON_STORE_UNAVAILABLE
    assert pod.check("get").reason == pb.REASON_READ_ONLY


def test_a_lone_sidecar_brings_its_marks_and_sums_and_another_agent_has_its_own(new_pod, database):
    pod = new_pod("", policy=POLICY).start()
    assert (take(pod, 1), pod.check("pay", {"amount": BUDGET}).reason) == (pb.REASON_READ_ONLY, pb.REASON_UNATTENDED)
    pod.drain()
    pod.url = database.url()
    pod.start()
    assert (take(pod, 1), pod.check("pay", {"amount": 1}).reason) == (pb.REASON_RULE_DENIED, pb.REASON_RATE_LIMITED)
    assert take(new_pod(None, "--agent=other", policy=POLICY).start(), 1) == pb.REASON_READ_ONLY


def test_a_sidecar_that_joins_shortens_none_of_the_fleets_marks(new_pod, database):
    lone = new_pod("", policy=POLICY.replace('"args.n", "for": "1d"', '"args.n", "for": "1h"')).start()
    member = new_pod(policy=POLICY).start()
    assert [take(lone, 1), take(lone, 2), take(member, 1)] == [pb.REASON_READ_ONLY] * 3
    lone.drain()
    lone.url = database.url()
    lone.start()
    marks = member.call("ListMarks", "admin").marks
    assert {mark.value: mark.expire_time.seconds - mark.set_time.seconds for mark in marks} == {"1": 86400, "2": 3600}
