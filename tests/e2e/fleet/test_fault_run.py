"""A short fault run, and violations planted in its history to show that the checker sees them."""

import pytest

from fleet.fault_run import checker
from fleet.fault_run.checker import answers, events, spendings
from fleet.fault_run.run import fault_run
from fleet.fault_run.world import FAULTS


@pytest.fixture(scope="module")
def outcome(tmp_path_factory):
    return fault_run(tmp_path_factory.mktemp("fault-run"), seed=1, operations=1500, faults=len(FAULTS))


def test_a_short_fault_run_breaks_no_promise(outcome):
    assert checker.violations(outcome.history) == []
    assert outcome.report["ok"], outcome.report
    assert set(outcome.summary["faults"]) == set(FAULTS)
    # The faults were felt, and the races were run.
    assert outcome.summary["errors"]["UNAVAILABLE"] > 0
    felt = {
        "check ALLOW APPROVED",
        "check DENY APPROVAL_USED",
        "check DENY STORE_UNAVAILABLE",
        "redeem DENY GRANT_USED",
    }
    assert felt <= set(outcome.summary["answers"])


def with_answer(history, answer):
    return history._replace(answers=[*history.answers, answer])


def without_events(history, kind, **fields):
    def matches(event):
        return event.kind == kind and all(getattr(event, name) == value for name, value in fields.items())

    return history._replace(events=[event for event in history.events if not matches(event)])


def with_standing(history, approval_id, **changes):
    replicas = [replica | {approval_id: replica[approval_id]._replace(**changes)} for replica in history.replicas]
    return history._replace(replicas=replicas)


def second_allow(history):
    return with_answer(history, spendings(history)[0]._replace(decision_id="again"))


def second_use_in_the_audit(history):
    return history._replace(events=[*history.events, events(history, "APPROVAL_USED")[0]])


def second_redemption(history):
    return with_answer(history, answers(history, "redeem", "ALLOW")[0])


def allow_with_no_approval(history):
    return with_answer(history, spendings(history)[0]._replace(approval_id=""))


def allow_short_of_its_quorum(history):
    spent = next(answer for answer in spendings(history) if answer.call[0] == "drop")
    return without_events(history, "APPROVAL_GIVEN", approval_id=spent.approval_id, actor=max(history.quorums["drop"]))


def allow_of_another_call(history):
    return with_answer(history, spendings(history)[0]._replace(call=("scale", '{"n":-1}')))


def redemption_with_no_grant(history):
    return with_answer(history, answers(history, "redeem", "ALLOW")[0]._replace(decision_id="never issued"))


def forgotten_vote(history):
    return with_standing(history, answers(history, "approve", "RECORDED")[0].approval_id, approvers=frozenset())


def forgotten_spending(history):
    return with_standing(history, spendings(history)[0].approval_id, state="APPROVED")


def ignored_rejection(history):
    rejection = answers(history, "reject", "RECORDED")[0]
    return with_answer(history, spendings(history)[0]._replace(approval_id=rejection.approval_id))


def asked_again(history):
    vote = answers(history, "approve", "RECORDED")[0]
    asked = answers(history, "check", "APPROVAL_REQUIRED")[0]._replace(call=("scale", "{}"), began=vote.ended + 1)
    vote = vote._replace(approval_id=asked.approval_id, person=min(history.quorums["scale"]))
    return with_answer(with_answer(history, vote), asked)


def unaudited(kind):
    def plant(history):
        return without_events(history, kind)

    plant.__name__ = f"unaudited_{kind.lower()}"
    return plant


def gap_in_a_chain(history):
    return history._replace(events=history.events[1:])


def stale_replica(history):
    first, *others = history.replicas
    return history._replace(replicas=[dict(list(first.items())[1:]), *others])


AUDITED = ["CHECKED", "APPROVAL_GIVEN", "APPROVAL_REJECTED", "GRANT_REDEEMED", "GRANT_REFUSED", "RESULT_REPORTED"]
PLANTS = [
    (second_allow, "approval_spent_twice"),
    (second_use_in_the_audit, "approval_spent_twice"),
    (second_redemption, "grant_spent_twice"),
    (allow_with_no_approval, "allowed_without_approval"),
    (allow_short_of_its_quorum, "allowed_without_approval"),
    (allow_of_another_call, "allowed_without_approval"),
    (redemption_with_no_grant, "allowed_without_approval"),
    (forgotten_vote, "decision_lost"),
    (forgotten_spending, "decision_lost"),
    (ignored_rejection, "decision_lost"),
    (asked_again, "decision_lost"),
    *((unaudited(kind), "answer_not_audited") for kind in AUDITED),
    (gap_in_a_chain, "audit_broken"),
    (stale_replica, "replicas_differ"),
]


@pytest.mark.parametrize(("plant", "rule"), PLANTS, ids=[plant.__name__ for plant, _ in PLANTS])
def test_the_checker_catches_a_planted_violation(outcome, plant, rule):
    found = set(checker.violations(plant(outcome.history))) - set(checker.violations(outcome.history))
    assert rule in {violation.partition(":")[0] for violation in found}
