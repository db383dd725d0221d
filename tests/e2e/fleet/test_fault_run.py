"""A short fault run, and violations planted in its history to show that the checker sees them."""

import json

import pytest

from fleet.fault_run import checker
from fleet.fault_run.checker import answers, events, spendings, uses
from fleet.fault_run.run import fault_run
from fleet.fault_run.world import FAULTS, LONE_FAULTS
from support.sidecar import CAROL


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
        "check DENY RATE_LIMITED",
        "check DENY RULE_DENIED",
        "check DENY STORE_UNAVAILABLE",
        "redeem DENY GRANT_USED",
    }
    assert felt <= set(outcome.summary["answers"])


def test_a_short_fault_run_of_a_lone_sidecar_breaks_no_promise(tmp_path):
    outcome = fault_run(tmp_path, seed=1, operations=600, faults=len(LONE_FAULTS), is_lone=True)
    assert checker.violations(outcome.history) == []
    assert outcome.report["ok"], outcome.report
    assert outcome.summary["errors"]["UNAVAILABLE"] > 0


def with_answer(history, answer):
    return history._replace(answers=[*history.answers, answer])


def without_events(history, kind, **fields):
    def matches(event):
        return event.kind == kind and all(getattr(event, name) == value for name, value in fields.items())

    return history._replace(events=[event for event in history.events if not matches(event)])


def with_ending(history, approval_id, **changes):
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
    return with_ending(history, answers(history, "approve", "RECORDED")[0].approval_id, approvers=frozenset())


def forgotten_spending(history):
    return with_ending(history, spendings(history)[0].approval_id, state="APPROVED")


def ignored_rejection(history):
    rejection = answers(history, "reject", "RECORDED")[0]
    return with_answer(history, spendings(history)[0]._replace(approval_id=rejection.approval_id))


def asked_again(history):
    vote = answers(history, "approve", "RECORDED")[0]
    asked = answers(history, "check", "APPROVAL_REQUIRED")[0]._replace(call=("scale", "{}"), began=vote.ended + 1)
    vote = vote._replace(approval_id=asked.approval_id, person=min(history.quorums["scale"]))
    return with_answer(with_answer(history, vote), asked)


def inheritance_never_spent(history):
    return history._replace(inherited={spendings(history)[0].approval_id, "left by the first release"})


def with_use(history, **changes):
    return with_answer(history, uses(history)[0]._replace(**changes))


def extra_ids(history):
    """Ids for as many more uses as the first standing approval to be used may have in all."""
    return [f"extra {n}" for n in range(history.terms[uses(history)[0].standing_ids[0]].calls)]


def uses_past_the_last(history):
    extra = [uses(history)[0]._replace(decision_id=decision_id) for decision_id in extra_ids(history)]
    return history._replace(answers=history.answers + extra)


def unanswered_uses_past_the_last(history):
    event = next(event for event in events(history, "CHECKED") if event.decision_id == uses(history)[0].decision_id)
    extra = [event._replace(decision_id=decision_id) for decision_id in extra_ids(history)]
    return history._replace(events=history.events + extra)


def use_for_another_file(history):
    tool, args_json = uses(history)[0].call
    return with_use(history, call=(tool, json.dumps(json.loads(args_json) | {"to": "another"})))


def use_for_another_requester(history):
    return with_use(history, person=CAROL)


def use_in_another_conversation(history):
    return with_use(history, conversation="another")


def use_of_what_never_stood(history):
    return with_use(history, standing_ids=(*uses(history)[0].standing_ids, spendings(history)[0].approval_id))


def use_after_a_revocation(history):
    revocation = answers(history, "revoke", "OK")[0]
    return with_use(history, standing_ids=(revocation.approval_id,), began=revocation.ended + 0.001)


def use_after_a_stop(history):
    stop = answers(history, "stop", "RECORDED")[0]
    return with_use(history, standing_ids=(stop.approval_id,), began=stop.ended + 0.001)


def redemption_after_an_end(history):
    refused = next(answer for answer in answers(history, "redeem", "DENY") if answer.reason == "GRANT_REVOKED")
    return with_answer(history, refused._replace(result="ALLOW", began=history.answers[-1].ended + 1))


def use_in_a_freeze(history):
    freeze = next(freeze for freeze in answers(history, "freeze", "OK") if freeze.ended < freeze.held_until)
    moment = (freeze.ended + freeze.held_until) / 2
    return with_use(history, person=freeze.person, began=moment, ended=moment)


def use_whose_event_names_nothing(history):
    return history._replace(events=[event._replace(standing_ids=()) for event in history.events])


def use_of_what_was_never_created(history):
    return without_events(history, "STANDING_APPROVAL_CREATED", approval_id=uses(history)[0].standing_ids[0])


def run_of_the_old_arguments(history):
    return with_answer(history, spendings(history)[0]._replace(call=answers(history, "change", "RECORDED")[0].call))


def second_run_of_the_new_arguments(history):
    changed = {change.changed_call for change in answers(history, "change", "RECORDED")}
    run = next(answer for answer in spendings(history) if answer.call in changed)
    return with_answer(history, run._replace(decision_id="again", approval_id="another"))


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


AUDITED = [
    "CHECKED",
    "APPROVAL_GIVEN",
    "APPROVAL_REJECTED",
    "GRANT_REDEEMED",
    "GRANT_REFUSED",
    "RESULT_REPORTED",
    "STANDING_APPROVAL_CREATED",
    "STANDING_APPROVAL_ENDED",
    "APPROVAL_CHANGED",
    "FREEZE_CREATED",
]


def with_check(history, result, reason, tool, **args):
    answer = history.answers[0]._replace(operation="check", result=result, reason=reason, call=(tool, json.dumps(args)))
    return with_answer(history, answer._replace(decision_id="planted"))


def second_taking(history):
    return with_check(
        history, "ALLOW", "READ_ONLY", "take", **next(iter(checker.allowed_calls(history, "take").values()))
    )


def denial_of_a_free_ticket(history):
    return with_check(history, "DENY", "RULE_DENIED", "take", n=-1)


def payment_past_the_budget(history):
    return with_check(history, "ALLOW", "UNATTENDED", "pay", budget=0, amount=11)


def denial_within_the_budget(history):
    return with_check(history, "DENY", "RATE_LIMITED", "pay", budget=-1, amount=1)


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
    (inheritance_never_spent, "lost_in_the_upgrade"),
    (uses_past_the_last, "used_too_often"),
    (unanswered_uses_past_the_last, "used_too_often"),
    (use_for_another_file, "used_outside_its_terms"),
    (use_for_another_requester, "used_outside_its_terms"),
    (use_in_another_conversation, "used_outside_its_terms"),
    (use_of_what_never_stood, "used_outside_its_terms"),
    (use_after_a_revocation, "used_after_its_end"),
    (use_after_a_stop, "used_after_its_end"),
    (redemption_after_an_end, "used_after_its_end"),
    (use_in_a_freeze, "used_in_a_freeze"),
    (use_whose_event_names_nothing, "use_not_attributed"),
    (use_of_what_was_never_created, "use_not_attributed"),
    (run_of_the_old_arguments, "change_ignored"),
    (second_run_of_the_new_arguments, "change_ignored"),
    (second_taking, "mark_ignored"),
    (denial_of_a_free_ticket, "mark_invented"),
    (payment_past_the_budget, "budget_miscounted"),
    (denial_within_the_budget, "budget_miscounted"),
    *((unaudited(kind), "answer_not_audited") for kind in AUDITED),
    (gap_in_a_chain, "audit_broken"),
    (stale_replica, "replicas_differ"),
]


@pytest.mark.parametrize(("plant", "rule"), PLANTS, ids=[plant.__name__ for plant, _ in PLANTS])
def test_the_checker_catches_a_planted_violation(outcome, plant, rule):
    found = set(checker.violations(plant(outcome.history))) - set(checker.violations(outcome.history))
    assert rule in {violation.partition(":")[0] for violation in found}
