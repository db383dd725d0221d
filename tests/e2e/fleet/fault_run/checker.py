"""Judges a history. It talks to no sidecar, and knows nothing of the faults."""

from collections import Counter, defaultdict


def violations(history):
    """Each is `rule: detail`."""
    return [f"{rule.__name__}: {detail}" for rule in RULES for detail in rule(history)]


def answers(history, operation, result):
    return [answer for answer in history.answers if (answer.operation, answer.result) == (operation, result)]


def spendings(history):
    return [answer for answer in answers(history, "check", "ALLOW") if answer.call[0] in history.quorums]


def events(history, kind):
    return [event for event in history.events if event.kind == kind]


def repeated(keys, where):
    return [f"{key} {count} times in {where}" for key, count in Counter(keys).items() if count > 1]


def approval_spent_twice(history):
    yield from repeated((answer.approval_id for answer in spendings(history)), "the answers")
    yield from repeated((event.approval_id for event in events(history, "APPROVAL_USED")), "the audit")


def grant_spent_twice(history):
    yield from repeated((answer.decision_id for answer in answers(history, "redeem", "ALLOW")), "the answers")
    yield from repeated((event.decision_id for event in events(history, "GRANT_REDEEMED")), "the audit")


def allowed_without_approval(history):
    """A vote whose answer was lost still counts, so the votes are taken from the audit, in its order."""
    calls, voters, approved = {}, defaultdict(set), {}
    for event in history.events:
        if event.kind == "APPROVAL_REQUESTED":
            calls[event.approval_id] = event.call
        elif event.kind == "APPROVAL_GIVEN":
            voters[event.approval_id].add(event.actor)
        elif event.kind == "APPROVAL_REJECTED":
            calls.pop(event.approval_id, None)
        elif event.kind == "APPROVAL_USED":
            approved.setdefault(event.approval_id, (calls.get(event.approval_id), set(voters[event.approval_id])))
    for answer in spendings(history):
        call, people = approved.get(answer.approval_id, (None, set()))
        if call != answer.call or not history.quorums[answer.call[0]] <= people:
            yield f"{answer} had the approval of {sorted(people)} for {call}"
    issued = {answer.decision_id: answer.call for answer in answers(history, "check", "ALLOW")}
    for answer in answers(history, "redeem", "ALLOW"):
        if issued.get(answer.decision_id) != answer.call:
            yield f"{answer} had no grant for that call"


def decision_lost(history):
    rejected = {answer.approval_id for answer in answers(history, "reject", "RECORDED")}
    spent = {answer.approval_id for answer in spendings(history)}
    votes = defaultdict(dict)
    for answer in sorted(answers(history, "approve", "RECORDED"), key=lambda answer: answer.ended):
        votes[answer.approval_id].setdefault(answer.person, answer.ended)

    yield from (f"{approval_id} was both rejected and spent" for approval_id in rejected & spent)
    for answer in answers(history, "check", "APPROVAL_REQUIRED"):
        earlier = {person for person, ended in votes.get(answer.approval_id, {}).items() if ended < answer.began}
        if history.quorums[answer.call[0]] <= earlier:
            yield f"{answer} asked again for what had been approved"
    raised = {answer.approval_id for answer in answers(history, "check", "APPROVAL_REQUIRED")}
    for replica in history.replicas:
        for approval_id in raised | rejected | spent | set(votes):
            standing = replica.get(approval_id)
            state = "REJECTED" if approval_id in rejected else "USED" if approval_id in spent else None
            if (
                not standing
                or state not in (None, standing.state)
                or set(votes.get(approval_id, ())) - standing.approvers
            ):
                yield f"{approval_id} ended as {standing}"


def expected_event(answer):
    """What an answer must leave in the audit, and whether a repeat of it must leave another."""
    match answer.operation, answer.result:
        case "check", _:
            return ("CHECKED", answer.decision_id, answer.result, answer.reason), True
        case "redeem", _:
            kind = "GRANT_REDEEMED" if answer.result == "ALLOW" else "GRANT_REFUSED"
            return (kind, answer.decision_id, answer.result, answer.reason), True
        case "report", _:
            return ("RESULT_REPORTED", answer.decision_id), True
        case _, "REFUSED":
            return ("DECISION_REFUSED", answer.approval_id, answer.person), True
        case "approve", _:
            return ("APPROVAL_GIVEN", answer.approval_id, answer.person), False
        case _:
            return ("APPROVAL_REJECTED", answer.approval_id), False


def answer_not_audited(history):
    found = Counter()
    for event in history.events:
        found[event.kind, event.decision_id, event.verdict, event.reason] += 1
        found[event.kind, event.approval_id, event.actor] += 1
        found[event.kind, event.decision_id or event.approval_id] += 1
    for answer in history.answers:
        key, uses_it_up = expected_event(answer)
        if found[key] < 1:
            yield f"{answer} has no {key[0]}"
        found[key] -= uses_it_up


def audit_broken(history):
    ends = Counter()
    for event in history.events:
        if event.sequence != ends[event.chain] + 1:
            yield f"chain {event.chain} goes from {ends[event.chain]} to {event.sequence}"
        ends[event.chain] = event.sequence


def replicas_differ(history):
    first, *others = history.replicas
    for other in others:
        yield from (approval_id for approval_id in first | other if first.get(approval_id) != other.get(approval_id))


RULES = [
    approval_spent_twice,
    grant_spent_twice,
    allowed_without_approval,
    decision_lost,
    answer_not_audited,
    audit_broken,
    replicas_differ,
]
