"""The Grafana dashboard's queries, run by promtool, and its metrics, on a real sidecar."""

import copy
import json
import re

import pytest

from support.deploy import DEPLOY, Pod, tool
from support.process import environment, run
from support.sidecar import ALICE

DASHBOARD = json.loads((DEPLOY / "dashboard.json").read_text())
QUERIES = {panel["title"]: panel["targets"] for panel in DASHBOARD["panels"]}

OPS, SHOP = ['agent="ops", pod="a"', 'agent="ops", pod="b"'], ['agent="shop", pod="c"']
# What each pod adds in a minute.
COUNTERS = [
    (OPS, "checks_total", 'verdict="allow", reason="read_only"', 90),
    (OPS, "checks_total", 'verdict="deny", reason="rule_denied"', 30),
    (OPS, "checks_total", 'verdict="approval_required", reason="awaiting_approval"', 15),
    (SHOP, "checks_total", 'verdict="allow", reason="approved"', 60),
    (SHOP, "checks_total", 'verdict="would_allow", reason="approved"', 6),
    (OPS, "questions_total", "", 6),
    (SHOP, "questions_total", "", 18),
    (OPS, "tool_checks_total", 'tool="list", verdict="allow"', 90),
    (OPS, "tool_checks_total", 'tool="scale", verdict="approval_required"', 15),
    (OPS, "tool_checks_total", 'tool="(other)", verdict="deny"', 30),
    (OPS, "tool_checks_total", 'tool="idle", verdict="deny"', 0),
    (SHOP, "tool_checks_total", 'tool="refund", verdict="allow"', 60),
    (OPS, "expiries_total", 'state="pending"', 2),
    (SHOP, "expiries_total", 'state="approved"', 1),
    *[
        (pods, "answer_duration_seconds_bucket", f'state="{state}", le="{bound}"', count)
        for pods, state, counts in [
            (OPS, "approved", [2, 8, 8]),
            (SHOP, "rejected", [1, 4, 4]),
            (OPS, "expired", [0, 0, 2]),
        ]
        for bound, count in zip(["10", "100", "+Inf"], counts, strict=True)
    ],
    (OPS, "answer_duration_seconds_count", 'state="approved"', 8),
    (SHOP, "answer_duration_seconds_count", 'state="rejected"', 4),
    (OPS, "answer_duration_seconds_count", 'state="expired"', 2),
    *[
        (pods, "check_duration_seconds_bucket", f'le="{bound}"', count)
        for pods, counts in [(OPS, [100, 100, 100]), (SHOP, [0, 200, 200])]
        for bound, count in zip(["0.1", "1.1", "+Inf"], counts, strict=True)
    ],
]
GAUGES = {
    'up{job="sayso", %s}': [1, 0, 1],
    'up{job="other", %s}': [1, 1, 1],
    "sayso_open_approvals{%s}": [7, 7, 7],
    "sayso_freezes{%s}": [2, 2, 2],
    "sayso_replica_age_seconds{%s}": [1, 3, 9],
    "sayso_shipping_backlog_events{%s}": [10, 20, 40],
}
# For each of a panel's queries: a value, or one for each value of the legend's label. The range is two hours.
ALL = {
    "Sidecars up": [2],
    "Calls": [36000],
    "Questions per 100 calls": [10],
    "Median time to an answer": [40],
    "Open approvals": [7],
    "Freezes": [2],
    "Checks by verdict": [{"allow": 4, "deny": 1, "approval_required": 0.5, "would_allow": 0.1}],
    "Denials by reason": [{"rule_denied": 1}],
    "Tools most allowed": [{"list": 21600, "refund": 7200}],
    "Tools most held": [{"scale": 3600}],
    "Tools most denied": [{"(other)": 7200}],
    "Questions per 100 calls, by agent": [{"ops": 5, "shop": 30}],
    "Time to an answer": [40, 94],
    "How questions end": [{"approved": 960, "rejected": 240, "expired": 240}],
    "Expiries": [{"pending": 240, "approved": 60}],
    "Time to check": [0.1, 1.08],
    "Replica age": [9],
    "Audit backlog": [70],
}
SHOP_ALONE = ALL | {
    "Sidecars up": [1],
    "Calls": [7200],
    "Questions per 100 calls": [30],
    "Checks by verdict": [{"allow": 1, "would_allow": 0.1}],
    "Denials by reason": [{}],
    "Tools most allowed": [{"refund": 7200}],
    "Tools most held": [{}],
    "Tools most denied": [{}],
    "Questions per 100 calls, by agent": [{"shop": 30}],
    "Time to check": [0.6, 1.09],
    "Audit backlog": [40],
}


def series():
    for pods, name, labels, step in COUNTERS:
        for pod in pods:
            yield {"series": f"sayso_{name}{{{pod}, {labels}}}", "values": f"1000+{step}x180"}
    for selector, values in GAUGES.items():
        for pod, value in zip(OPS + SHOP, values, strict=True):
            yield {"series": selector % pod, "values": f"{value}x180"}


def case(query, agent, expected):
    expr = query["expr"].replace("$agent", agent).replace("$__range", "2h").replace("$__rate_interval", "4m")
    if isinstance(expected, dict):
        label = query["legendFormat"].strip("{}")
        samples = [{"labels": f'{{{label}="{name}"}}', "value": value} for name, value in expected.items()]
    else:
        samples = [{"labels": "{}", "value": expected}]
    # promtool compares floats exactly.
    return {"expr": f"round({expr}, 0.001)", "eval_time": "3h", "exp_samples": samples}


@pytest.mark.parametrize(("agent", "expected"), [(".*", ALL), ("shop", SHOP_ALONE)], ids=["all", "one"])
def test_every_query_gives_the_known_answer(tmp_path, agent, expected):
    assert [panel["title"] for panel in DASHBOARD["panels"]] == list(expected)
    cases = [
        case(query, agent, values)
        for title, queries in QUERIES.items()
        for query, values in zip(queries, expected[title], strict=True)
    ]
    test = {"interval": "1m", "input_series": list(series()), "promql_expr_test": cases}
    (tmp_path / "test.json").write_text(json.dumps({"tests": [test]}))
    run([tool("promtool"), "test", "rules", tmp_path / "test.json"], environment(tmp_path))


def test_every_metric_and_label_in_the_dashboard_is_on_a_real_sidecar(machine, manifests):
    objects = copy.deepcopy(manifests["agent"])
    [policy] = [item["data"] for item in objects if item["metadata"]["name"] == "sayso-policy"]
    policy["policy.yaml"] += (
        "rules: [{name: brief, when: has(args.brief), effect: require_approval, pending_for: 1s}]\n"
    )
    with Pod(machine, objects).running() as pod:

        def check(tool, **arguments):
            return pod.main.call("check", tool, json.dumps(arguments), "--subject", ALICE)

        def metrics():
            return machine.get(pod.sidecar.ports[7421], "/metrics", tls=True)

        check("list_pods")
        check("unlisted")
        check("scale_deployment", brief=True)
        for answer in [["approve", "--yes"], ["reject"]]:
            held = check("scale_deployment", then=answer[0])["approval"]["id"]
            machine.call(pod.sidecar.ports[7420], "approver", *answer, "--subject", ALICE, held)
        assert "sayso_questions_total" in metrics()
        pod.process.until("an expiry", lambda: re.search(r"^sayso_expiries_total\S* [1-9]", metrics(), re.MULTILINE))
        page = metrics()

    for expr in [query["expr"] for queries in QUERIES.values() for query in queries]:
        for name, selector in re.findall(r"\b(sayso_\w+)(\{.*?\})?", expr):
            lines = "\n".join(re.findall(rf"^{name}[{{ ].*", page, re.MULTILINE))
            assert lines, name
            # Prometheus adds `agent`.
            for label in set(re.findall(r"by \((\w+)\)", expr)) - {"agent"}:
                assert f'{label}="' in lines, expr
            for label, values in re.findall(r'(\w+)=~?"([\w|]+)"', selector):
                for value in values.split("|"):
                    assert f'{label}="{value}"' in lines, expr
