//! The audit stream: what it records, what it hides, and how it is read.

use std::fs;

use crate::support::*;

fn journal(sidecar: &Sidecar) -> String {
    sidecar.segments().iter().map(|path| fs::read_to_string(path).unwrap()).collect()
}

fn decision_ids(events: &[AuditEvent]) -> Vec<&str> {
    let checks = events.iter().filter(|event| event.kind() == EventKind::Checked);
    checks.map(|event| event.decision_id.as_str()).collect()
}

#[test]
fn every_answered_check_is_one_event() {
    let sidecar = Sidecar::start_with("rules: [{name: small, when: has(args.big), effect: deny}]");
    sidecar.raise_and_approve(&scale(2));
    let calls = [
        read().args(r#"{"a":1}"#).via(&["root", "k8s"]),
        read().args(r#"{"big":1}"#),
        call("unheard_of").args("{}"),
        scale(1).in_mode(Mode::Explain),
        scale(1),
        scale(1),
        scale(2),
    ];
    let answers = calls.each_ref().map(|call| sidecar.check(call));

    let events = sidecar.events(&[EventKind::Checked]).split_off(1);
    assert_eq!(events.len(), calls.len());
    for ((event, call), answer) in events.iter().zip(calls).zip(answers) {
        assert_eq!([&event.agent, &event.requester, &event.conversation], ["default", ALICE, THREAD]);
        assert_eq!((&event.tool, event.level, &event.rule), (&call.tool, answer.level, &answer.rule));
        assert_eq!((event.verdict, event.reason), (answer.verdict, answer.reason));
        assert_eq!((&event.decision_id, &event.policy_version), (&answer.decision_id, &answer.policy_version));
        assert_eq!(event.approval_id, answer.approval.unwrap_or_default().id);
        assert_eq!((&event.args_json, event.args_hash.len()), (&call.args_json, 64));
        assert_eq!(event.context.clone().unwrap_or_default(), call.context.unwrap_or_default());
    }
    assert_unbroken(&sidecar.events(&[]));
}

#[test]
fn an_approvals_events_say_who_did_what() {
    let sidecar = Sidecar::start();
    let call = delete().previewing("10Gi", "gone");
    let id = sidecar.raise(&call);
    sidecar.record(approve(CAROL, &id)).refused(Reason::NotRequester);
    sidecar.record(approve(ALICE, &id)).recorded();
    sidecar.record(reject(BOB, &id, "still mounted")).recorded();

    let events = sidecar.audit(StreamAuditRequest { approval_id: id, ..Default::default() });
    let events: Vec<_> = events.iter().filter(|event| event.kind() != EventKind::Checked).collect();
    let story: Vec<_> = events.iter().map(|event| (event.kind(), event.actor.as_str())).collect();
    let expected = [
        (EventKind::ApprovalRequested, ""),
        (EventKind::DecisionRefused, CAROL),
        (EventKind::ApprovalGiven, ALICE),
        (EventKind::ApprovalRejected, BOB),
    ];
    assert_eq!(story, expected);
    assert_eq!((&events[0].args_json, &events[0].preview), (&call.args_json, &call.preview));
    assert_eq!(events[1].reason(), Reason::NotRequester);
    assert_has(&events[3].message, "still mounted");
}

#[test]
fn filters_narrow_the_stream() {
    let sidecar = Sidecar::start();
    let calls = [read(), read().by(BOB), scale(1).within("thread-2"), scale(1).by(BOB)];
    let answers = calls.map(|call| sidecar.check(&call).decision_id);
    let third = sidecar.events(&[EventKind::Checked]).remove(2);

    let matches = |expected: &[usize], narrow: &dyn Fn(&mut StreamAuditRequest)| {
        let mut request = StreamAuditRequest::default();
        narrow(&mut request);
        assert_eq!(decision_ids(&sidecar.audit(request)), expected.iter().map(|&n| &answers[n]).collect::<Vec<_>>());
    };
    matches(&[0, 1, 2, 3], &|request| request.agent = "default".into());
    matches(&[], &|request| request.agent = "other".into());
    matches(&[0, 1], &|request| request.tool = "list_pods".into());
    matches(&[1, 3], &|request| request.requester = "BOB@example.com".into());
    matches(&[1], &|request| (request.requester, request.tool) = (BOB.into(), "list_pods".into()));
    matches(&[2], &|request| request.conversation = "thread-2".into());
    matches(&[2], &|request| request.approval_id = third.approval_id.clone());
    matches(&[2, 3], &|request| request.since = third.time);
    matches(&[], &|request| request.push_kinds(EventKind::ApprovalRequested));
    matches(&[0, 1], &|request| request.until = third.time);
    matches(&[2, 3], &|request| request.push_verdicts(Verdict::ApprovalRequired));
    matches(&[0, 1], &|request| request.push_reasons(Reason::ReadOnly));
    matches(&[2], &|request| request.approval_ids = vec!["ap_unknown".into(), third.approval_id.clone()]);

    for (cause, request) in [
        ("must end after", StreamAuditRequest { since: third.time, until: third.time, ..Default::default() }),
        ("not both", StreamAuditRequest { until: third.time, ..following(&[]) }),
        ("not both", StreamAuditRequest { approval_id: "a".into(), approval_ids: strings(&["b"]), ..after("") }),
        ("1 KiB", StreamAuditRequest { search: "k".repeat(KIB + 1), ..Default::default() }),
        ("reasons", StreamAuditRequest { reasons: vec![999], ..Default::default() }),
    ] {
        assert_has(&fails(Code::InvalidArgument, sidecar.client("admin").audit(request).map(drop)), cause);
    }
}

#[test]
fn a_search_finds_arguments_as_people_type_them_and_no_secret() {
    let sidecar = Sidecar::start();
    let arguments = [
        json!({"host": "Prod-DB", "password": "hunter2-hunter2"}),
        json!({"path": r"C:\Temp", "script": "echo \"ÉTÉ\"\nexit"}),
        json!({"padding": "x".repeat(64 * KIB), "tail": "prod-db"}),
    ];
    let answers = arguments.map(|args| sidecar.check(&read().args(args)).decision_id);
    for (search, expected) in [
        ("prod-db", Some(0)),
        (r#""host":"prod"#, Some(0)),
        (r"c:\temp", Some(1)),
        (r"C:\\Temp", Some(1)),
        ("echo \"été\"\nexit", Some(1)),
        ("prod.db", None),
        ("hunter2", None),
        (&"k".repeat(KIB), None),
    ] {
        let found = sidecar.audit(StreamAuditRequest { search: search.into(), ..Default::default() });
        assert_eq!(decision_ids(&found), Vec::from_iter(expected.map(|index| &answers[index])), "{search}");
    }
}

#[test]
fn every_cursor_resumes_at_the_next_event_even_after_a_restart() {
    let mut sidecar = Sidecar::start();
    sidecar.raise_and_approve(&delete());
    let seen: Vec<_> = sidecar.client("admin").audit(after("")).unwrap().map(Result::unwrap).collect();
    sidecar.crash_and_restart();
    sidecar.check(&read()).allowed();

    let all = sidecar.events(&[]);
    assert_unbroken(&all);
    for (index, item) in seen.iter().enumerate() {
        assert_eq!(item.event.as_ref(), Some(&all[index]));
        assert!(sidecar.audit(after(&item.cursor)).starts_with(&all[index + 1..]));
    }
}

#[test]
fn a_follower_that_falls_behind_loses_nothing_and_holds_nobody_up() {
    let sidecar = Sidecar::start_with("audit: {max_size: 16MiB}");
    let mut answered = vec![sidecar.check(&read()).decision_id];
    // A connection of its own, whose flow-control window the unread events fill.
    let admin = sidecar.on_socket().with_token(&sidecar.token("admin"));
    let mut follower = admin.audit(following(&[EventKind::Checked])).unwrap();

    let bulky = read().args(json!({"text": "x".repeat(60 * KIB)}));
    answered.extend((0..80).map(|_| sidecar.check(&bulky).decision_id));
    wait_until("a second segment", || sidecar.segments().len() > 1);
    answered.push(sidecar.check(&read()).decision_id);
    for id in answered {
        assert_eq!(follower.event().decision_id, id);
    }
    let live = sidecar.check(&read()).decision_id;
    assert_eq!(follower.event().decision_id, live);
}

#[test]
fn long_arguments_are_cut_for_reads_and_denials_but_whole_for_approvals() {
    let sidecar = Sidecar::start();
    let args = |bytes: usize| format!(r#"{{"ab":"{}x"}}"#, "é".repeat((bytes - 10) / 2));
    sidecar.check(&read().args(args(64 * KIB))).allowed();
    sidecar.check(&read().args(args(64 * KIB + 2))).allowed();
    sidecar.check(&delete().by(BOB).args(args(100 * KIB))).denied(Reason::RoleTooLow);
    let approval = sidecar.check(&delete().args(args(100 * KIB))).held();

    let checks = sidecar.events(&[EventKind::Checked]);
    assert!(!checks[0].args_truncated && checks[0].args_json == args(64 * KIB));
    for event in &checks[1..3] {
        assert!(event.args_truncated && (63 * KIB..=64 * KIB).contains(&event.args_json.len()));
    }
    assert_eq!(checks[2].args_hash, approval.args_hash, "the hash is of the whole");
    let requested = sidecar.events(&[EventKind::ApprovalRequested]).remove(0);
    assert!(!requested.args_truncated && requested.args_json == args(100 * KIB));
}

#[test]
fn secrets_reach_the_approver_and_the_agent_but_no_record() {
    let mut sidecar = Sidecar::start_with(
        "audit: {redact: [dsn]}
rules: [{name: numeric, tools: [create_silence], when: int(args.password) > 0 || args.password + 1 > 0, effect: deny}]",
    );
    let args = json!({
        "name": "in-the-clear",
        "password": "canary-top",
        "nested": [{"Token": "canary-case", "deeper": {"dsn": "canary-configured"}}],
        "secret": {"parts": ["canary-inside"]},
    });
    let context = CallContext { justification: "log in with canary-top".into(), ..Default::default() };
    let leaky = |tool| {
        let call = call(tool).args(&args).previewing("dsn: canary-configured", "key: canary-inside");
        call.with_context(context.clone()).saving("canary-resume")
    };

    sidecar.check(&leaky("list_pods")).allowed();
    sidecar.check(&leaky("delete_volume").by(BOB)).denied(Reason::RoleTooLow);
    sidecar.check(&leaky("create_silence")).denied(Reason::RuleError);
    sidecar.check(&read().args(json!({"password": "canary-cut".repeat(10 * KIB)}))).allowed();
    sidecar.check(&read().args(r#"{"pass\u0077ord": "canary-escaped"}"#)).allowed();
    let malformed = sidecar.client("agent").check(&read().args(r#"{"password": "canary-malformed" oops}"#));
    assert_lacks(&fails(Code::InvalidArgument, malformed), "canary");

    let id = sidecar.raise_and_approve(&leaky("delete_volume"));
    let approval = sidecar.approval(&id);
    assert_eq!(approval.args_json, args.to_string());
    assert_has(&approval.masked_args_json, r#""name":"in-the-clear""#);
    assert_has(&approval.masked_args_json, r#""password":"[REDACTED]""#);
    assert_lacks(&approval.masked_args_json, "canary");
    sidecar.check(&leaky("delete_volume")).spends(&id);
    let rejected = sidecar.raise(&leaky("scale_deployment"));
    sidecar.record(reject(ALICE, &rejected, "canary-top is the old one")).recorded();

    let events = sidecar.events(&[]);
    assert!(events.iter().all(|event| event.args_hash.is_empty()), "a hash would let a short secret be guessed");
    let metrics = sidecar.http_get("/metrics").1;
    sidecar.drain();
    assert_has(&journal(&sidecar), "in-the-clear");
    for record in [format!("{events:#?}"), journal(&sidecar), sidecar.log(), metrics] {
        assert_lacks(&record, "canary");
        assert_lacks(&record, &approval.args_hash);
    }
}

#[test]
fn a_closed_approval_gives_up_its_secrets() {
    let sidecar = Sidecar::start();
    assert_eq!(sidecar.check(&scale(1)).held().masked_args_json, "");
    let call = delete().args(json!({"password": "canary-closed"})).previewing("canary-closed", "");
    let id = sidecar.raise_and_approve(&call);
    sidecar.check(&call).spends(&id);
    let closed = sidecar.client("agent").get(&id).unwrap();
    assert!(closed.abridged);
    assert_lacks(&format!("{closed:?}"), "canary");
}

#[test]
fn an_agents_text_cannot_forge_a_line() {
    let sidecar = Sidecar::start();
    let forged = "a\"}\n{\"message\":\"forged\"}\r\n\u{1b}[2J\0";
    sidecar.raise(&call(forged).within(forged).declaring(Level::Confirm));
    assert_eq!(sidecar.events(&[EventKind::Checked])[0].tool, forged);
    for line in journal(&sidecar).lines().chain(sidecar.log().lines()) {
        assert_ne!(serde_json::from_str::<serde_json::Value>(line).unwrap()["message"], "forged");
    }
    sidecar.assert_audit_verifies();
}
