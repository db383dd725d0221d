"""The first release's policies get the same answers, but for the corrections that docs/operations.md lists."""

import random
from collections import Counter

import pytest

from support.pod import policy
from support.process import ROOT, environment, run
from support.rpc import grpc, pb
from support.sidecar import ALICE, BOB, CAROL, SAYSO

RELEASE = ROOT / "target/first-release"
EXAMPLES = ["examples/claude-code", "examples/cookbook", "examples/executor", "examples/first-tool", "src/cli/demo"]
CALLS = 500
PEOPLE = [ALICE, ALICE, BOB, CAROL, "you@example.com", "you@example.com", "service:alerts", "guest@example.com"]
# For each argument that a rule reads, values on both sides of that rule.
VALUES = {
    "namespace": ["web", "web", "web", "payments", "payments", "checkout", "kube-system", "Web"],
    "replicas": [0, 1, 3, 5.0, 20, 20.5, 21],
    "to_replicas": [0, 1, 3, 10.0, 10.5, 11],
    "force": [False, False, False, True],
    "to": [[], ["a@example.com"], ["a@example.com", "b@example.org"], ["a@example.com", 1]],
    "table": ["customers", "orders"],
    "path": ["scratch/a.txt", "scratch/old_1.txt", "scratch/../a.txt", "scratch/é.txt", "/etc", "/home/you", "/srv"],
    "file_path": ["/srv/app/main.py", "/srv/é.py", "/ETC/sayso/policy.yaml", "/srv/.claude/settings.json"],
    "command": ["pwd", "ls -la src", "git log -20", "git push", "ls; rm x", "ls\nrm x", "sayso approve", "saysos"],
}
# A boolean in the place of text is one of the corrections.
ODD_VALUES = [None, "", "7", -1, 2**53 + 1, 1e40, [], {"a": 1}, "\u202e"]
TOOLS = {
    "examples/claude-code": ["Read", "Grep", "Edit", "Write", "Bash", "Bash", "WebFetch", "TodoWrite"],
    "examples/cookbook": [
        *["get_logs", "run_query", "send_email", "delete_volume"],
        *["scale_deployment", "restart_deployment", "rollback_deployment"],
    ],
    "examples/executor": ["scale_deployment", "restart_deployment", "rollback_deployment"],
    "examples/first-tool": ["delete_file"],
    "src/cli/demo": ["get_deployment", "patch_deployment"],
}


@pytest.mark.parametrize("command", ["check", "lint", "test"])
@pytest.mark.parametrize("example", EXAMPLES)
def test_an_example_passes(example, command, tmp_path):
    done = run([SAYSO, "policy", command, RELEASE / example / "policy.yaml"], environment(tmp_path), check=False)
    assert done.returncode == 0, done.stdout + done.stderr


def random_call(rng, tools):
    args = {name: rng.choice(ODD_VALUES if rng.random() < 0.05 else values) for name, values in VALUES.items()}
    call = {
        "tool": rng.choice(tools) if rng.random() < 0.9 else "unlisted",
        "args": {name: value for name, value in args.items() if rng.random() < 0.9},
        "subject": rng.choice(PEOPLE),
    }
    if rng.random() < 0.2:
        call["declared"] = {"level": rng.choice([pb.LEVEL_READ, pb.LEVEL_CONFIRM, pb.LEVEL_DESTRUCTIVE])}
    if rng.random() < 0.1:
        call["autonomy_cap"] = rng.choice([pb.AUTONOMY_L2, pb.AUTONOMY_L3])
    if rng.random() < 0.1:
        call["mode"] = rng.choice([pb.MODE_PREPARE, pb.MODE_EXPLAIN])
    return call


def story(pod, call, votes):
    """What a program can act on: the answer and, if the call is held, each vote's outcome and the next answer."""

    def check():
        answer = pod.check(**call)
        quorum = answer.approval.quorum
        needs = quorum.requester, quorum.others, quorum.role
        return answer.approval, (answer.verdict, answer.reason, answer.level, answer.rule, bool(answer.grant), needs)

    try:
        approval, first = check()
    except grpc.RpcError as error:
        return [(error.code().name,)]
    if approval.state != pb.APPROVAL_STATE_PENDING:
        return [first]
    recorded = [pod.vote(approval.id, person, choice) for person, choice in votes]
    approval, second = check()
    if approval.state == pb.APPROVAL_STATE_PENDING:
        pod.cancel(approval.id)
    return [first, [(one.outcome, one.reason) for one in recorded], second]


@pytest.mark.parametrize("example", EXAMPLES)
def test_seeded_calls_get_the_same_answers(both, example):
    old, new = both((RELEASE / example / "policy.yaml").read_text())
    rng, verdicts, differences = random.Random(example), Counter(), []
    for number in range(CALLS):
        # In a conversation of its own, no answer depends on how long ago a rejection was.
        call = random_call(rng, TOOLS[example]) | {"conversation": f"call {number}"}
        voters = rng.sample([call["subject"], call["subject"], ALICE, CAROL, rng.choice(PEOPLE)], 3)
        votes = [(person, pb.CHOICE_REJECT if rng.random() < 0.1 else pb.CHOICE_APPROVE) for person in voters]
        before, after = story(old, call, votes), story(new, call, votes)
        verdicts.update([before[0][0], before[-1][0]])
        if before != after:
            differences.append((call, votes, before, after))
    assert differences == []
    assert min(verdicts[one] for one in [pb.VERDICT_ALLOW, pb.VERDICT_DENY, pb.VERDICT_APPROVAL_REQUIRED]) >= 10


HOLDS, DOES_NOT, FAILS = pb.REASON_RULE_DENIED, pb.REASON_READ_ONLY, pb.REASON_RULE_ERROR


@pytest.mark.parametrize(
    ("condition", "value", "before", "now"),
    [
        ("args.x / 3600 <= 5", 20000, HOLDS, DOES_NOT),
        ("args.x / 3600 <= 5", 18000, HOLDS, HOLDS),
        ("int(args.x) / 3600 <= 5", 20000, HOLDS, HOLDS),
        ("args.x * 2 > 2", 1.5, FAILS, HOLDS),
        ("args.x % 2 == 0", 1.5, FAILS, DOES_NOT),
        ('args.x in ["web"]', True, DOES_NOT, FAILS),
        ("args.x == true", 1, DOES_NOT, FAILS),
        ("args.x != 22", "22", HOLDS, FAILS),
        (r'args.x.matches("^\\w+$")', "café", HOLDS, DOES_NOT),
        (r'args.x.matches("^\\w+$")', "cafe", HOLDS, HOLDS),
        (r'args.x.matches("^\\d$")', "\u0663", HOLDS, DOES_NOT),
        (r'args.x.matches("^\\s$")', "\u2003", HOLDS, DOES_NOT),
        (r'args.x.matches("\\bsayso\\b")', "ésayso", DOES_NOT, HOLDS),
        (r'args.x.matches("\\<rm\\>")', "rm", HOLDS, DOES_NOT),
    ],
)
def test_a_correction(both, condition, value, before, now):
    pods = both(policy({"name": "corrected", "when": condition, "effect": "deny"}))
    assert [pod.read({"x": value}).reason for pod in pods] == [before, now]
