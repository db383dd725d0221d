//! The metrics that say how the gate is used.

use crate::support::*;

#[test]
fn only_so_many_listed_tools_have_series_of_their_own() {
    let tools: String = (0..200).map(|number| format!("  t{number}: {{level: read}}\n")).collect();
    let sidecar = Sidecar::start_with(&format!("  'a\"b\\': {{level: read}}\n{tools}"));
    sidecar.check(&call("a\"b\\")).allowed();
    sidecar.check(&call("from-the-agent").declaring(Level::Read)).allowed();
    (0..200).for_each(|number| drop(sidecar.check(&call(&format!("t{number}")))));
    let count = |tool: &str| sidecar.metric(&format!(r#"sayso_tool_checks_total{{tool="{tool}",verdict="allow"}}"#));
    assert_eq!([r#"a\"b\\"#, "t198", "t199", "(other)"].map(count), [Some(1.0), Some(1.0), None, Some(2.0)]);
}

#[test]
fn questions_answers_and_expiries_are_each_counted_once() {
    let sidecar = Sidecar::start_with(
        "rules:
- {name: a, when: has(args.unanswered), effect: require_approval, pending_for: 1s}
- {name: b, when: has(args.unused), effect: require_approval, valid_for: 1s}",
    );
    assert_eq!(sidecar.metric(r#"sayso_expiries_total{state="pending"}"#), Some(0.0));
    let allowed = sidecar.allow(&scale(1));
    sidecar.client("agent").report(&allowed.decision_id, true, "").unwrap();
    sidecar.raise(&scale(2));
    sidecar.record(reject(ALICE, &sidecar.raise(&scale(2)), "")).recorded();
    let expiring = [
        sidecar.raise(&delete().args(json!({"unanswered": 1}))),
        sidecar.raise_and_approve(&delete().args(json!({"unused": 1}))),
    ];
    wait_until("both to expire", || expiring.iter().all(|id| sidecar.state(id) == ApprovalState::Expired));
    let count = |name: &str, state: &str| sidecar.metric(&format!(r#"sayso_{name}{{state="{state}"}}"#));
    assert_eq!(sidecar.metric("sayso_questions_total"), Some(4.0));
    let answers = ["approved", "rejected", "expired"].map(|state| count("answer_duration_seconds_count", state));
    assert_eq!(answers, [Some(2.0), Some(1.0), Some(1.0)]);
    assert!(count("answer_duration_seconds_sum", "expired") >= Some(0.99));
    assert_eq!(["pending", "approved"].map(|state| count("expiries_total", state)), [Some(1.0); 2]);
}
