"""Any sidecar shows the fleet."""

import json

from support.pod import REMEMBER, policy
from support.process import eventually


def fleet(pod):
    return {one.sidecar: one for one in pod.call("GetStatus", "admin", fleet=True).sidecars}


def warnings(pod):
    findings = json.loads(pod.command("doctor").stdout)["findings"]
    return [finding["detail"] for finding in findings if finding["check"] == "fleet"]


def test_drift_and_dead_pods_are_seen_and_one_that_stops_on_purpose_is_not_missed(pods, database):
    first, second, third = pods(3)
    names = [pod.status().sidecar for pod in (first, second, third)]
    eventually("all three", lambda: fleet(first).keys() == set(names))
    assert warnings(first) == []

    second.set_policy(policy(REMEMBER))
    eventually("the new version", lambda: fleet(first)[names[1]].policy_version == second.status().policy_version)
    assert warnings(first) == ["the sidecars of default run 2 different policies"]
    (second.folder / "policy.yaml").write_text("version: 2")
    eventually("the refusal", lambda: fleet(first)[names[1]].policy_refused)

    second.drain()
    third.kill()
    database.sql("update sayso.sidecars set contact_time = now() - interval '31 seconds' where sidecar = %s", names[2])
    assert {name: one.silent for name, one in fleet(first).items()} == {names[0]: False, names[2]: True}
    [warning] = warnings(first)
    assert warning.startswith(f"silent: the sidecar {names[2]} ")

    database.sql("update sayso.sidecars set contact_time = now() - interval '25 hours' where sidecar = %s", names[2])
    first.set_policy(policy(REMEMBER))
    eventually("it to be forgotten", lambda: fleet(first).keys() == {names[0]})


def test_a_fleet_counts_each_question_and_answer_once(pods):
    first, second = pods(2)
    second.vote(first.ask())
    first.grant(args={"n": 1})
    assert [pod.metric("questions_total") for pod in (first, second)] == [2, 0]
    assert [pod.metric('answer_duration_seconds_count{state="approved"}') for pod in (first, second)] == [1, 1]
