//! Oversized and malformed requests, and the size of responses.

use std::time::{Duration, SystemTime};

use prost::Message;
use tonic::Status;

use crate::support::*;

fn text(bytes: usize) -> String {
    "x".repeat(bytes)
}

/// Canonical arguments of exactly this size.
fn args_of(bytes: usize) -> String {
    format!(r#"{{"a":"{}"}}"#, text(bytes - 8))
}

/// Every event that a request could have caused.
fn history(sidecar: &Sidecar) -> Vec<u64> {
    let events = sidecar.events(&[]).into_iter().filter(|event| event.kind() != EventKind::Checkpoint);
    events.map(|event| event.sequence).collect()
}

/// Asserts that a request is invalid, says why in a few words, and leaves no trace.
#[track_caller]
fn invalid<T>(sidecar: &Sidecar, causes: &[&str], send: impl FnOnce() -> Result<T, Status>) {
    let before = (history(sidecar), sidecar.open_ids());
    let message = fails(Code::InvalidArgument, send());
    causes.iter().for_each(|cause| assert_has(&message, cause));
    assert!(message.len() < KIB, "the error repeats the request: {message:.200}");
    assert_eq!((history(sidecar), sidecar.open_ids()), before);
}

/// Asserts that a request of size `limit` gets an answer, and that one more is invalid.
#[track_caller]
fn bounded<T>(sidecar: &Sidecar, field: &str, limit: usize, send: impl Fn(usize) -> Result<T, Status>) {
    if let Err(status) = send(limit) {
        panic!("{field} is refused at its limit: {status}");
    }
    let named = match limit {
        MIB.. => format!("{} MiB", limit / MIB),
        KIB.. => format!("{} KiB", limit / KIB),
        _ => limit.to_string(),
    };
    invalid(sidecar, &[field, &named], || send(limit + 1));
}

#[test]
fn each_field_of_a_check_is_accepted_at_its_limit_and_refused_past_it() {
    let sidecar = Sidecar::start();
    let agent = sidecar.client("agent");
    let field = |name, limit, build: &dyn Fn(usize) -> CheckToolRequest| {
        bounded(&sidecar, name, limit, |size| agent.check(&build(size)));
    };
    let context = |context: CallContext| delete().with_context(context);

    field("tool", KIB, &|n| call(&text(n)).declaring(Level::Confirm));
    field("subject", KIB, &|n| read().by(&text(n)));
    field("conversation", KIB, &|n| delete().within(&text(n)));
    field("conversation", KIB, &|n| delete().within(&("é".repeat(KIB / 2) + &text(n - KIB))));
    field("approval_id", KIB, &|n| delete().resuming(&text(n)));
    field("agent_path", KIB, &|n| delete().via(&[&text(n)]));
    field("agent_path", 64, &|n| delete().via(&vec!["a"; n]));
    field("session_id", KIB, &|n| context(CallContext { session_id: text(n), ..<_>::default() }));
    field("call_id", KIB, &|n| context(CallContext { call_id: text(n), ..<_>::default() }));
    field("justification", 16 * KIB, &|n| context(CallContext { justification: text(n), ..<_>::default() }));
    field("reason", 16 * KIB, &|n| delete().with_metadata(ToolMetadata { reason: text(n), ..<_>::default() }));
    field("args_json", 100, &|n| delete().args(format!(r#"{{"a":{}{}}}"#, "[".repeat(n - 1), "]".repeat(n - 1))));
    field("args_json", 4 * MIB, &|n| read().args(args_of(n)));
    field("resume_state", MIB, &|n| scale(1).saving(text(n)));
    field("preview", MIB, &|n| delete().previewing(&text(MIB / 2), &text(n - MIB / 2)));
}

#[test]
fn each_field_of_a_decision_is_accepted_at_its_limit_and_refused_past_it() {
    let sidecar = Sidecar::start();
    let approver = sidecar.client("approver");
    let id = sidecar.raise(&delete());
    let field = |name, limit, build: &dyn Fn(usize) -> RecordApprovalRequest| {
        bounded(&sidecar, name, limit, |size| approver.record(build(size)));
    };
    let numbers = |count: usize| (0..count).map(|n| n.to_string()).collect::<Vec<_>>();

    field("subject", KIB, &|n| approve(&text(n), &id));
    field("approval_id", KIB, &|n| approve(ALICE, &text(n)));
    field("groups", KIB, &|n| RecordApprovalRequest { groups: vec![text(n)], ..approve(BOB, &id) });
    field("groups", 1000, &|n| RecordApprovalRequest { groups: numbers(n), ..approve(BOB, &id) });
    field("decisions", 1000, &|n| {
        decide(ALICE, &numbers(n).iter().map(|id| (id.as_str(), Choice::Approve)).collect::<Vec<_>>(), "")
    });
    field("text", 16 * KIB, &|n| reply(ALICE, &text(n)));
    field("conversation", KIB, &|n| reply_with(ALICE, "approve", |reply| reply.conversation = text(n)));
    field("shown", 1000, &|n| reply_with(ALICE, "approve", |r| r.shown = Some(Shown { approval_ids: numbers(n) })));
    field("agent_path", 64, &|n| reject_all(ALICE, &vec!["a"; n], ""));
    field("message", 16 * KIB, &|n| reject_all(BOB, &[], &text(n)));
    field("message", 16 * KIB, &|n| reject(ALICE, &id, &text(n)));
}

#[test]
fn arguments_must_be_one_unambiguous_json_object() {
    let sidecar = Sidecar::start();
    let agent = sidecar.client("agent");
    let bottomless = format!(r#"{{"a":{}"#, "[".repeat(MIB));
    for args in [
        "[1]",
        "7",
        "null",
        r#""{}""#,
        "{",
        "{} {}",
        "{'a': 1}",
        r#"{"a": 1,}"#,
        r#"{"a": 01}"#,
        r#"{"a": NaN}"#,
        r#"{"a": 1e999}"#,
        r#"{"a": "\ud800"}"#,
        r#"{"a": 1, "\u0061": 1}"#,
        r#"{"a": [{"b": 1, "b": 2}]}"#,
        &bottomless,
    ] {
        for call in [read(), delete()] {
            invalid(&sidecar, &["args_json"], || agent.check(&call.args(args)));
        }
    }
}

#[test]
fn a_check_with_a_missing_field_or_an_unknown_enum_value_is_invalid() {
    let sidecar = Sidecar::start();
    let id = sidecar.raise_and_approve(&delete());
    for (field, call) in [
        ("tool", call("")),
        ("conversation", delete().within("")),
        ("mode", CheckToolRequest { mode: 3, ..delete() }),
        ("mode", CheckToolRequest { mode: -1, ..delete() }),
        ("autonomy_cap", CheckToolRequest { autonomy_cap: 1, ..delete() }),
        ("level", delete().with_metadata(ToolMetadata { level: 4, ..<_>::default() })),
        ("role", delete().with_metadata(ToolMetadata { required_role: 4, ..<_>::default() })),
    ] {
        invalid(&sidecar, &[field], || sidecar.client("agent").check(&call));
    }
    sidecar.check(&delete()).spends(&id);
}

#[test]
fn a_malformed_decision_is_invalid() {
    let sidecar = Sidecar::start();
    let id = sidecar.raise(&delete());
    let sent = |time: Option<prost_types::Timestamp>| reply_with(ALICE, "approve", |reply| reply.send_time = time);
    let ahead = |seconds| Some((SystemTime::now() + Duration::from_secs(seconds)).into());
    let items = vec![Decision { approval_id: id.clone(), choice: 3, message: String::new(), ..Default::default() }];
    let unknown_choice = Some(record_approval_request::Answer::Decisions(Decisions { items }));
    for (field, request) in [
        ("subject", approve("", &id)),
        ("subject", approve("  ", &id)),
        ("answer", RecordApprovalRequest { answer: None, ..approve(ALICE, &id) }),
        ("decisions", decide(ALICE, &[], "")),
        ("once", decide(ALICE, &[(&id, Choice::Approve), (&id, Choice::Approve)], "")),
        ("choice", decide(ALICE, &[(&id, Choice::Unspecified)], "")),
        ("choice", RecordApprovalRequest { answer: unknown_choice, ..approve(ALICE, &id) }),
        ("conversation", reply_with(ALICE, "approve", |reply| reply.conversation.clear())),
        ("send_time", sent(None)),
        ("send_time", sent(ahead(300))),
        ("send_time", sent(Some(prost_types::Timestamp { seconds: i64::MIN, nanos: 0 }))),
        ("send_time", sent(Some(prost_types::Timestamp { seconds: -300_000_000_000, nanos: 0 }))),
        ("send_time", sent(Some(prost_types::Timestamp { seconds: 1, nanos: -1 }))),
    ] {
        invalid(&sidecar, &[field], || sidecar.client("approver").record(request));
    }
    sidecar.record(sent(ahead(55))).recorded();
}

#[test]
fn a_malformed_query_is_invalid() {
    let sidecar = Sidecar::start();
    let admin = sidecar.client("admin");
    let list = ListApprovalsRequest::default;
    invalid(&sidecar, &["states"], || admin.list(ListApprovalsRequest { states: vec![99], ..list() }));
    invalid(&sidecar, &["page_token"], || admin.list(ListApprovalsRequest { page_token: "?".into(), ..list() }));
    invalid(&sidecar, &["1 KiB"], || admin.list(ListApprovalsRequest { filter: Some(only(&text(MIB))), ..list() }));
    invalid(&sidecar, &["1 KiB"], || admin.watch(only(&text(MIB))));
    invalid(&sidecar, &["1 KiB"], || admin.get(&text(MIB)));
    invalid(&sidecar, &["1 KiB"], || sidecar.client("agent").cancel(&text(MIB)));

    let audit = |request| admin.audit(request)?.collect::<Result<Vec<_>, _>>();
    let since = Some(prost_types::Timestamp { seconds: i64::MAX, nanos: 0 });
    invalid(&sidecar, &["kinds"], || audit(StreamAuditRequest { kinds: vec![99], ..<_>::default() }));
    invalid(&sidecar, &["since"], || audit(StreamAuditRequest { since, ..<_>::default() }));
    invalid(&sidecar, &["1 KiB"], || audit(StreamAuditRequest { tool: text(MIB), ..<_>::default() }));
    invalid(&sidecar, &["cursor"], || audit(after("?")));
}

#[test]
fn bytes_that_are_no_request_are_invalid() {
    /// A `CheckToolRequest` whose tool need not be UTF-8, and whose context need not be a message.
    #[derive(Message)]
    struct Loose {
        #[prost(bytes, tag = 1)]
        tool: Vec<u8>,
        #[prost(bytes, tag = 9)]
        context: Vec<u8>,
    }
    let sidecar = Sidecar::start();
    let agent = sidecar.client("agent");
    let rpc = "GateService/CheckTool";
    invalid(&sidecar, &["tool"], || agent.call::<_, ()>(rpc, Loose { tool: vec![0xff], context: vec![] }));
    invalid(&sidecar, &["context"], || agent.call::<_, ()>(rpc, Loose { tool: vec![b'a'], context: vec![0xff; 3] }));
    // A bare integer is encoded as field 1, where these requests have a string.
    invalid(&sidecar, &["tool"], || agent.call::<_, ()>(rpc, 7_u64));
    invalid(&sidecar, &["subject"], || {
        sidecar.client("approver").call::<_, ()>("ApprovalService/RecordApproval", 7_u64)
    });
    invalid(&sidecar, &["MiB"], || agent.check(&read().args(args_of(20 * MIB))));
    sidecar.check(&read()).allowed();
}

#[test]
fn a_call_whose_approval_would_not_fit_is_refused_before_anyone_is_asked() {
    let sidecar = Sidecar::start();
    let agent = sidecar.client("agent");
    // The arguments count twice, since the resume prompt quotes them.
    invalid(&sidecar, &["3 MiB"], || agent.check(&delete().args(args_of(3 * MIB / 2))));
    let bulky = delete().args(args_of(600 * KIB)).previewing("", &text(MIB));
    invalid(&sidecar, &["3 MiB"], || agent.check(&bulky.clone().saving(text(MIB))));

    let id = sidecar.raise(&bulky);
    invalid(&sidecar, &["3 MiB"], || agent.check(&bulky.resuming(&id).in_mode(Mode::Prepare).saving(text(MIB))));
}

/// The test client, like any other, fails on a response over 4 MiB.
#[test]
fn every_response_about_the_largest_approvals_fits_a_default_client() {
    let sidecar = Sidecar::start();
    let args = args_of(3 * MIB / 2 - 8 * KIB);
    let calls = ["a", "b", "c"].map(|name| call(name).declaring(Level::Confirm).args(&args));
    let raised = calls.each_ref().map(|call| sidecar.raise(call));

    let candidates = sidecar.record(reply(ALICE, "approve")).refused(Reason::AmbiguousReply).approvals;
    let all = raised.each_ref().map(|id| (id.as_str(), Choice::Approve));
    let approved = sidecar.record(decide(ALICE, &all, &text(16 * KIB))).recorded().approvals;
    for approvals in [candidates, approved] {
        assert_eq!(ids(&approvals), raised);
        assert!(approvals.iter().all(|approval| approval.abridged == (approval.args_json != args)));
    }

    let listed = sidecar.pages(ListApprovalsRequest::default()).concat();
    assert_eq!(ids(&listed), raised);
    assert!(listed.iter().all(|approval| !approval.abridged && approval.args_json == args));
    sidecar.client("agent").watch(only(&raised[0])).unwrap().shows(&raised[0], ApprovalState::Approved);
    sidecar.check(&calls[0]).spends(&raised[0]);
    assert_unbroken(&sidecar.events(&[]));
}

#[test]
fn a_blanket_rejection_of_many_wordy_approvals_still_fits() {
    let sidecar = Sidecar::start();
    let context = CallContext { agent_path: vec![text(KIB); 64], justification: text(16 * KIB), ..<_>::default() };
    at_once(10, |thread| {
        (0..6).for_each(|n| drop(sidecar.raise(&scale(thread * 10 + n).with_context(context.clone()))));
    });
    assert_eq!(sidecar.record(reject_all(ALICE, &[], &text(16 * KIB))).recorded().approvals.len(), 60);
    assert!(sidecar.open_ids().is_empty());
}

#[test]
fn a_read_that_grows_when_canonical_or_redacted_leaves_the_audit_readable() {
    let sidecar = Sidecar::start();
    let swelling = vec![r#"{"token":1e20}"#; 20_000].join(",");
    sidecar.check(&read().args(format!(r#"{{"a":[{swelling}]}}"#)).previewing("", &"\0".repeat(MIB))).allowed();
    sidecar.check(&read().args(args_of(4 * MIB))).allowed();
    assert_eq!(sidecar.events(&[EventKind::Checked]).len(), 2);
}
