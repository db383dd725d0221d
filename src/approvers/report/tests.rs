use sayso_core::digest::new_id;

use super::*;
use crate::{proto::ListedTool, testing::at};

/// Adds the event, as from a sidecar whose policy is still the one that judged it.
fn add(builder: &mut ReportBuilder, event: AuditEvent) {
    let replayed = Some(ReplayedCall { may_run_unattended: true, may_stand: event.may_stand });
    builder.add(StreamAuditResponse { event: Some(event), replayed, ..Default::default() });
}

/// One approval of `tool`, raised at 0, with its later events and their seconds.
fn add_approval(builder: &mut ReportBuilder, tool: &str, others: u32, events: &[(EventKind, &str, i64)]) {
    let base = AuditEvent {
        approval_id: new_id("ap"),
        tool: tool.into(),
        requester: "alice".into(),
        level: Level::Confirm.into(),
        quorum: Some(proto::Quorum { requester: true, others, ..Default::default() }),
        succeeded: Some(false),
        ..Default::default()
    };
    for (kind, actor, second) in [(EventKind::ApprovalRequested, "", 0)].iter().chain(events) {
        add(
            builder,
            AuditEvent {
                kind: (*kind).into(),
                actor: (*actor).into(),
                time: Some(proto::timestamp(at(*second))),
                ..base.clone()
            },
        );
    }
}

fn finish(builder: ReportBuilder) -> Report {
    let listed = |name: &str, level: Level| ListedTool { name: name.into(), level: level.into(), ..Default::default() };
    builder.finish(&GetPolicyResponse {
        tools: vec![listed("scale*", Level::Confirm), listed("delete", Level::Destructive)],
        ..Default::default()
    })
}

#[test]
fn each_approval_is_counted_once_by_how_it_ended() {
    use EventKind::*;
    let mut builder = ReportBuilder::default();
    add_approval(
        &mut builder,
        "t",
        0,
        &[(ApprovalGiven, "alice", 10), (ApprovalUsed, "", 11), (ResultReported, "", 12)],
    );
    add_approval(&mut builder, "t", 0, &[(ApprovalGiven, "alice", 1), (ApprovalExpired, "", 200)]);
    add_approval(&mut builder, "t", 0, &[(ApprovalGiven, "alice", 20), (ApprovalRejected, "bob", 21)]);
    add_approval(&mut builder, "t", 1, &[(ApprovalGiven, "alice", 5), (ApprovalExpired, "", 300)]);
    add_approval(&mut builder, "t", 1, &[(ApprovalGiven, "alice", 5), (ApprovalGiven, "bob", 100)]);
    add_approval(&mut builder, "t", 0, &[(ApprovalCancelled, "", 3)]);
    add_approval(&mut builder, "t", 0, &[]);
    assert_eq!(builder.open.len(), 2);
    let report = finish(builder);
    let row = &report.tools[0];
    assert_eq!([row.held, row.approved, row.rejected, row.expired, row.failed, row.too_fast], [7, 3, 1, 1, 1, 1]);
    assert_eq!([row.median_seconds, row.p90_seconds].map(|seconds| (seconds.unwrap() / 10.0).round()), [1.0, 10.0]);
    assert_eq!(
        report.too_fast.iter().map(|vote| (vote.voter.as_str(), vote.seconds)).collect::<Vec<_>>(),
        [("alice", 1.0)]
    );
}

#[test]
fn only_enough_unhurried_approvals_of_a_listed_confirm_tool_earn_it() {
    let earned = |tool, count, second, last: &[_]| {
        let mut builder = ReportBuilder::default();
        (0..count).for_each(|_| add_approval(&mut builder, tool, 0, &[(EventKind::ApprovalGiven, "alice", second)]));
        add_approval(&mut builder, tool, 0, last);
        finish(builder).earned.pop().map(|earned| earned.rule)
    };
    assert_eq!(
        earned("scale*", 52, 9, &[]).unwrap(),
        r#"- {name: "scale*-runs-alone", tools: ["scale[*]"], effect: unattended}"#
    );
    assert_eq!(earned("scale*", 51, 9, &[]), None);
    assert_eq!(earned("scale*", 52, 1, &[]), None);
    assert_eq!(earned("scale*", 52, 9, &[(EventKind::ApprovalRejected, "bob", 9)]), None);
    assert_eq!(
        earned("scale*", 52, 9, &[(EventKind::ApprovalGiven, "alice", 9), (EventKind::ResultReported, "", 9)]),
        None
    );
    assert_eq!(earned("delete", 52, 9, &[]), None);
    assert_eq!(earned("unlisted", 52, 9, &[]), None);
}

#[test]
fn the_report_asks_for_no_reads() {
    let reasons: Vec<_> = request(String::new(), None, None).reasons().collect();
    assert!(reasons.contains(&Reason::StandingApproval) && !reasons.contains(&Reason::ReadOnly));
}

#[test]
fn the_bound_is_wilsons() {
    assert_eq!(
        [(0, 0), (0, 10), (90, 100), (100, 100)].map(|(k, n)| (wilson(k, n) * 1000.0).round().abs()),
        [0.0, 0.0, 840.0, 974.0]
    );
}

/// A call of `t` that could stand, raised at `second`, with the event that ends it ten seconds later.
fn add_question(builder: &mut ReportBuilder, second: i64, end: EventKind, edit: impl FnOnce(&mut AuditEvent)) {
    let mut base = AuditEvent {
        approval_id: new_id("ap"),
        tool: "t".into(),
        requester: "alice".into(),
        args_json: format!(r#"{{"at":{second},"zone":"web"}}"#),
        args_hash: "hash".into(),
        may_stand: true,
        reason: Reason::Approved.into(),
        ..Default::default()
    };
    edit(&mut base);
    let vote = (end == EventKind::ApprovalUsed).then_some((EventKind::ApprovalGiven, 10));
    for (kind, after) in [(EventKind::ApprovalRequested, 0)].into_iter().chain(vote).chain([(end, 10)]) {
        add(
            builder,
            AuditEvent { kind: kind.into(), time: Some(proto::timestamp(at(second + after))), ..base.clone() },
        );
    }
}

/// The questions saved, of approved calls that are `gap` seconds apart.
fn saved(count: i64, gap: i64, edit: impl Fn(&mut AuditEvent)) -> Option<u64> {
    let mut builder = ReportBuilder::default();
    (0..count).for_each(|n| add_question(&mut builder, n * gap, EventKind::ApprovalUsed, &edit));
    finish(builder).remember.pop().map(|candidate| candidate.saved)
}

#[test]
fn a_simulated_approval_stands_for_an_hour_and_fifty_calls() {
    assert_eq!(saved(5, 20, |_| ()), None);
    assert_eq!(saved(6, 20, |_| ()), Some(5));
    assert_eq!(saved(52, 20, |_| ()), Some(50));
    assert_eq!(saved(12, 3609, |_| ()), Some(6));
    assert_eq!(saved(12, 3610, |_| ()), None);
}

#[test]
fn no_rule_is_suggested_that_would_not_load_or_apply() {
    let with_args = |args: &str| saved(9, 20, |event| event.args_json = args.into());
    assert_eq!(with_args(r#"{"a":"b"}"#), Some(8));
    let long = format!(r#"{{"a":"{}"}}"#, "x".repeat(1024));
    for args in [r#"{"a']":"b"}"#, r#"{"in":"b"}"#, r#"{"1":"b"}"#, r#"{"a":1}"#, r#"{"a":"b\nc"}"#, &long] {
        assert_eq!(with_args(args), None, "{args}");
    }
    assert_eq!(saved(9, 20, |event| event.may_stand = false), None);
    assert_eq!(saved(9, 20, |event| event.args_hash.clear()), None);
    assert_eq!(saved(9, 20, |event| event.effects = vec!["run make".into(), "and 3 more".into()]), None);
}

#[test]
fn calls_that_people_did_not_want_count_against_a_rule() {
    let found = |approved: i64, end| {
        let mut builder = ReportBuilder::default();
        (0..approved).for_each(|n| add_question(&mut builder, n * 20, EventKind::ApprovalUsed, |_| ()));
        add_question(&mut builder, approved * 20, end, |_| ());
        finish(builder).remember.pop().map(|candidate| (candidate.saved, candidate.unwanted))
    };
    assert_eq!(found(19, EventKind::ApprovalExpired), Some((19, 0)));
    assert_eq!(found(19, EventKind::ApprovalRejected), None);
    assert_eq!(found(19, EventKind::ApprovalChanged), None);
    assert_eq!(found(20, EventKind::ApprovalRejected), Some((20, 1)));
}
