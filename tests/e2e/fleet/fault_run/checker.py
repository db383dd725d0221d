"""Judges a history. It talks to no sidecar, and knows nothing of the faults."""

import json
from bisect import bisect_right
from collections import Counter, defaultdict
from operator import attrgetter

from fleet.fault_run.marks import BUDGET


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
        elif event.kind in ("APPROVAL_REJECTED", "APPROVAL_CHANGED"):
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
    closings = answers(history, "reject", "RECORDED") + answers(history, "change", "RECORDED")
    rejected = {answer.approval_id for answer in closings}
    spent = {answer.approval_id for answer in spendings(history)}
    votes = defaultdict(dict)
    for answer in sorted(answers(history, "approve", "RECORDED"), key=lambda answer: answer.ended):
        votes[answer.approval_id].setdefault(answer.person, answer.ended)

    yield from (f"{approval_id} was both rejected and spent" for approval_id in rejected & spent)
    for answer in answers(history, "check", "APPROVAL_REQUIRED"):
        earlier = {person for person, ended in votes.get(answer.approval_id, {}).items() if ended < answer.began}
        if earlier and history.quorums[answer.call[0]] <= earlier:
            yield f"{answer} asked again for what had been approved"
    raised = {answer.approval_id for answer in answers(history, "check", "APPROVAL_REQUIRED")}
    for replica in history.replicas:
        for approval_id in raised | rejected | spent | set(votes):
            ending = replica.get(approval_id)
            state = "REJECTED" if approval_id in rejected else "USED" if approval_id in spent else None
            if not ending or state not in (None, ending.state) or set(votes.get(approval_id, ())) - ending.approvers:
                yield f"{approval_id} ended as {ending}"


def lost_in_the_upgrade(history):
    spent = {answer.approval_id for answer in spendings(history)}
    redeemed = {answer.decision_id for answer in answers(history, "redeem", "ALLOW")}
    yield from (f"{lost} could not be spent" for lost in history.inherited - spent - redeemed)


def uses(history):
    """Only standing approvals can allow an `edit`, since no agent asks about the same one twice."""
    return [answer for answer in answers(history, "check", "ALLOW") if answer.call[0] == "edit"]


def used_too_often(history):
    """A use whose answer was lost still counts, so the audit's are added to those that were answered."""
    decisions = defaultdict(set)
    for use in uses(history) + [event for event in events(history, "CHECKED") if event.verdict == "ALLOW"]:
        for approval_id in use.standing_ids:
            decisions[approval_id].add(use.decision_id)
    for approval_id, terms in history.terms.items():
        if len(decisions[approval_id]) > terms.calls:
            yield f"{approval_id} was used {len(decisions[approval_id])} times under {terms}"


def used_outside_its_terms(history):
    for use in uses(history):
        named = [history.terms.get(approval_id) for approval_id in use.standing_ids]
        own = [
            terms
            for terms in named
            if terms and (terms.requester, terms.conversation) == (use.person, use.conversation)
        ]
        args = json.loads(use.call[1])
        if own != named or not {args["from"], args["to"]} <= {file for terms in own for file in terms.files}:
            yield f"{use} ran under {named}"


def used_after_its_end(history):
    """A stop reaches all that were known to stand when it began. An end voids their grants too."""
    ends = defaultdict(list)
    for revocation in answers(history, "revoke", "OK"):
        ends[revocation.approval_id].append(revocation)
    stops = defaultdict(list)
    for stop in answers(history, "stop", "RECORDED") + answers(history, "stop", "REFUSED"):
        stops[stop.person, stop.conversation].append(stop)
    for stood in answers(history, "stand", "RECORDED"):
        later = [stop for stop in stops[stood.person, stood.conversation] if stood.ended < stop.began]
        if later:
            ends[stood.approval_id].append(min(later, key=attrgetter("ended")))

    behind = {use.decision_id: use.standing_ids for use in uses(history)}
    for answer in uses(history) + answers(history, "redeem", "ALLOW"):
        for approval_id in behind.get(answer.decision_id, ()):
            if end := next((end for end in ends[approval_id] if end.ended < answer.began), None):
                yield f"{answer} came after {end}"


def used_in_a_freeze(history):
    began = attrgetter("began")
    used = sorted(uses(history), key=began)
    for freeze in answers(history, "freeze", "OK"):
        for use in used[bisect_right(used, freeze.ended, key=began) : bisect_right(used, freeze.held_until, key=began)]:
            if use.person == freeze.person and use.ended < freeze.held_until:
                yield f"{use} came during {freeze}"


def use_not_attributed(history):
    named = {(event.decision_id, event.approval_id, event.standing_ids) for event in events(history, "CHECKED")}
    created = {event.approval_id for event in events(history, "STANDING_APPROVAL_CREATED")}
    for use in uses(history):
        ids = use.standing_ids
        if not ids or (use.decision_id, ids[0], ids) not in named or not created.issuperset(ids):
            yield f"{use} cannot be traced to its approvals"


def change_ignored(history):
    """Nobody approves either call again, so the old one must never run, and the new one at most once."""
    runs = defaultdict(set)
    for run in spendings(history) + [event for event in events(history, "CHECKED") if event.verdict == "ALLOW"]:
        runs[run.call].add(run.decision_id)
    for change in answers(history, "change", "RECORDED"):
        if runs[change.call]:
            yield f"{change.call} ran, though it was changed"
        if len(runs[change.changed_call]) > 1:
            yield f"{change.changed_call} ran {len(runs[change.changed_call])} times"


def allowed_calls(history, tool):
    """By decision. One whose answer was lost still counts, so the audit's are added to those that were answered."""
    runs = answers(history, "check", "ALLOW") + [one for one in events(history, "CHECKED") if one.verdict == "ALLOW"]
    return {run.decision_id: json.loads(run.call[1]) for run in runs if run.call[0] == tool}


def mark_ignored(history):
    yield from repeated((args["n"] for args in allowed_calls(history, "take").values()), "the tickets taken")


def mark_invented(history):
    taken = {args["n"] for args in allowed_calls(history, "take").values()}
    for answer in answers(history, "check", "DENY"):
        if answer.call[0] == "take" and answer.reason == "RULE_DENIED" and json.loads(answer.call[1])["n"] not in taken:
            yield f"{answer} was denied a ticket that nobody took"


def budget_miscounted(history):
    sums = Counter()
    for args in allowed_calls(history, "pay").values():
        sums[args["budget"]] += args["amount"]
    yield from (f"budget {budget} paid {paid}" for budget, paid in sums.items() if paid > BUDGET)
    for answer in answers(history, "check", "DENY"):
        args = json.loads(answer.call[1])
        if (answer.call[0], answer.reason) == ("pay", "RATE_LIMITED") and sums[args["budget"]] + args[
            "amount"
        ] <= BUDGET:
            yield f"{answer} was denied, though it fits"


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
        case "stop", "REFUSED":
            return ("DECISION_REFUSED", "", answer.person), True
        case _, "REFUSED":
            return ("DECISION_REFUSED", answer.approval_id, answer.person), True
        case "stand", _:
            return ("STANDING_APPROVAL_CREATED", answer.approval_id, answer.person), True
        case "revoke" | "stop", _:
            return ("STANDING_APPROVAL_ENDED", answer.approval_id), False
        case "change", _:
            return ("APPROVAL_CHANGED", answer.approval_id, answer.person), True
        case "freeze", _:
            return ("FREEZE_CREATED", ""), True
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
    lost_in_the_upgrade,
    used_too_often,
    used_outside_its_terms,
    used_after_its_end,
    used_in_a_freeze,
    use_not_attributed,
    change_ignored,
    mark_ignored,
    mark_invented,
    budget_miscounted,
    answer_not_audited,
    audit_broken,
    replicas_differ,
]
