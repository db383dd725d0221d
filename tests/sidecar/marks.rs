//! Rules with a memory: marks, budgets, and what people and models are told of them.

use serde_json::Value;

use crate::support::*;

const RULES: &str = r#"  fetch: {level: read}
  get_order: {level: read}
  run_tests: {level: read}
  claim: {level: read}
  send: {level: confirm}
  cancel_order: {level: confirm}
  edit: {level: confirm}
  deploy: {level: confirm}
  refund: {level: confirm}
rules:
- {name: alone, tools: [send, cancel_order, edit, deploy, refund], effect: unattended}
- {name: outside, tools: [fetch], effect: mark, mark: {name: untrusted, for: 8h}}
- {name: careful, tools: [send], when: 'marked("untrusted")', effect: require_approval}
- {name: looked, tools: [get_order], effect: mark, mark: {name: seen, value: args.id, for: 30m}}
- {name: look-first, tools: [cancel_order], unless: 'marked("seen", args.id)', effect: deny}
- {name: once, tools: [cancel_order], effect: unmark, mark: {name: seen, value: args.id}}
- {name: passed, tools: [run_tests], effect: mark, mark: {name: tested, for: 1h, after: success, by: agent}}
- {name: stale, tools: [edit], effect: unmark, mark: {name: tested}}
- {name: test-first, tools: [deploy], unless: 'marked("tested")', effect: deny}
- {name: claims, tools: [claim], effect: mark, mark: {name: claimed, value: args.id, for: 1h, by: requester}}
- {name: claim-once, tools: [claim], when: 'marked("claimed", args.id)', effect: deny}
- {name: refunds, tools: [refund], effect: limit, limit: {sum: args.amount, max: 0.3, per: 1d, by: conversation}}
"#;

fn start() -> Sidecar {
    Sidecar::start_with(RULES)
}

fn on(tool: &str, id: impl Into<Value>) -> CheckToolRequest {
    call(tool).args(json!({"id": id.into()}))
}

fn refund(amount: f64) -> CheckToolRequest {
    call("refund").args(json!({"amount": amount}))
}

impl Sidecar {
    /// Each as `name=value`, over pages of two.
    fn marks(&self) -> Vec<String> {
        let mut request = ListMarksRequest { page_size: 2, ..Default::default() };
        let mut marks = Vec::new();
        loop {
            let page: ListMarksResponse = self.client("admin").call("AdminService/ListMarks", request.clone()).unwrap();
            marks.extend(page.marks.iter().map(|mark| format!("{}={}", mark.name, mark.value)));
            request.page_token = page.next_page_token;
            if request.page_token.is_empty() {
                marks.sort();
                return marks;
            }
        }
    }

    fn report(&self, allowed: &CheckToolResponse, succeeded: bool) {
        self.client("agent").report(&allowed.decision_id, succeeded, "").unwrap();
    }
}

#[test]
fn outside_text_holds_later_mail_and_the_card_names_the_call() {
    let mut sidecar = start();
    sidecar.check(&call("send")).unattended();
    sidecar
        .check(&call("fetch").args(json!({"url": "https://example.com/\u{1b}[2J"})).via(&["root", "reader"]))
        .allowed();
    sidecar.crash_and_restart();
    sidecar.lose_replica();
    sidecar.check(&call("send").within("another")).unattended();
    let held = sidecar.check(&call("send")).held();
    let [note] = &held.mark_notes[..] else { panic!("{held:?}") };
    assert_has(note, r#"set the mark `untrusted`: fetch {"url":"https://example.com/"#);
    let card = sidecar.cli(&["approvals", "show", &held.id]).1;
    assert_has(&card, "set the mark `untrusted`");
    assert_lacks(&card, "\u{1b}");

    sidecar.record(approve(ALICE, &held.id)).recorded();
    let allowed = sidecar.check(&call("send")).spends(&held.id);
    sidecar.redeem(&allowed.grant, &call("send")).allowed();
    assert_eq!(sidecar.approval(&held.id).mark_notes, held.mark_notes);
}

#[test]
fn a_denial_says_what_to_do_first_and_only_an_allowed_call_counts() {
    let sidecar = start();
    let denied = sidecar.check(&on("cancel_order", 7)).denied(Reason::RuleDenied);
    assert_has(&denied.message, "First call `get_order` for 7.");
    for mode in [Mode::Explain, Mode::Prepare] {
        sidecar.check(&on("get_order", 7).in_mode(mode)).is(Verdict::WouldAllow, Reason::ReadOnly);
    }
    let freeze = sidecar.freeze(Freeze { from_level: Level::Read.into(), ..incident() });
    sidecar.check(&on("get_order", 7)).denied(Reason::Frozen);
    sidecar.thaw(&freeze);
    assert_eq!(sidecar.marks(), [""; 0]);

    sidecar.check(&on("get_order", "7")).allowed();
    sidecar.check(&on("get_order", 9)).allowed();
    sidecar.check(&on("cancel_order", 8)).denied(Reason::RuleDenied);
    sidecar.check(&on("cancel_order", 7).within("another")).denied(Reason::RuleDenied);
    sidecar.check(&on("cancel_order", 7).in_mode(Mode::Prepare)).is(Verdict::WouldAllow, Reason::Unattended);
    let allowed = sidecar.check(&on("cancel_order", 7)).unattended();
    assert_eq!(sidecar.marks(), ["seen=9"]);
    // The call has cleared the mark that let it run, and its grant is good all the same.
    sidecar.redeem(&allowed.grant, &on("cancel_order", 7)).allowed();
}

#[test]
fn only_a_reported_success_with_no_edit_since_its_start_sets_the_mark() {
    let mut sidecar = start();
    let test = |sidecar: &Sidecar| sidecar.check(&call("run_tests").by_nobody()).allowed();
    let denied = sidecar.check(&call("deploy")).denied(Reason::RuleDenied);
    assert_has(&denied.message, "First call `run_tests`, which must succeed.");
    assert!(!sidecar.check(&read()).needs_result);

    let (failing, overtaken) = (test(&sidecar), test(&sidecar));
    assert!(failing.needs_result && failing.grant.is_empty());
    sidecar.report(&failing, false);
    sidecar.check(&call("deploy")).denied(Reason::RuleDenied);
    sidecar.check(&call("edit").within("another")).unattended();
    let passing = test(&sidecar);
    sidecar.report(&overtaken, true);
    sidecar.check(&call("deploy")).denied(Reason::RuleDenied);

    sidecar.crash_and_restart();
    sidecar.report(&passing, true);
    sidecar.check(&call("deploy")).unattended();
    sidecar.check(&call("edit")).unattended();
    fails(Code::FailedPrecondition, sidecar.client("agent").report(&passing.decision_id, true, ""));
    sidecar.check(&call("deploy")).denied(Reason::RuleDenied);
}

#[test]
fn a_write_sets_its_mark_when_it_is_spent_or_succeeds_and_not_while_it_is_held() {
    let sidecar = Sidecar::start_with(
        "rules:
- {name: a, tools: [scale_deployment], effect: mark, mark: {name: tried, for: 1h}}
- {name: b, tools: [scale_deployment], effect: mark, mark: {name: done, for: 1h, after: success}}",
    );
    let id = sidecar.raise_and_approve(&scale(1));
    assert_eq!(sidecar.marks(), [""; 0]);
    let allowed = sidecar.check(&scale(1)).spends(&id);
    assert_eq!((sidecar.marks(), allowed.needs_result), (strings(&["tried="]), true));
    sidecar.report(&allowed, true);
    assert_eq!(sidecar.marks(), ["done=", "tried="]);
}

#[test]
fn racing_calls_get_the_answers_of_one_order() {
    let sidecar = start();
    let allowed = |call: &(dyn Fn(usize) -> CheckToolRequest + Sync)| {
        let answers = at_once(12, |index| sidecar.check(&call(index)));
        assert!(answers.iter().all(|answer| answer.reason() != Reason::StoreUnavailable));
        answers.iter().filter(|answer| answer.verdict() == Verdict::Allow).count()
    };
    for id in 0..5 {
        assert_eq!(allowed(&|index| on("claim", id).within(&index.to_string())), 1);
        sidecar.check(&on("get_order", id)).allowed();
        assert_eq!(allowed(&|_| on("cancel_order", id)), 1);
        assert_eq!(allowed(&|_| refund(0.1).within(&id.to_string())), 3);
    }
    sidecar.check(&on("claim", 0).by(BOB)).allowed();
    sidecar.check(&on("claim", 0).by_nobody()).denied(Reason::UnknownRequester);
}

#[test]
fn a_full_mark_denies_one_more_value_and_forgets_none() {
    let sidecar = start();
    sidecar.check(&on("get_order", Vec::from_iter(0..1001))).denied(Reason::RuleError);
    sidecar.check(&on("get_order", Vec::from_iter(0..1000))).allowed();
    assert_has(&sidecar.check(&on("get_order", 1000)).denied(Reason::RateLimited).message, "over 1000 values");
    sidecar.check(&on("get_order", 5)).allowed();
    sidecar.check(&on("cancel_order", 0)).unattended();
    sidecar.check(&on("get_order", 1000)).allowed();

    sidecar
        .reload(&format!("{POLICY}{}", RULES.replace("looked, tools: [get_order]", "looked, tools: [refund, send]")));
    sidecar.check(&on("send", 1001)).denied(Reason::RateLimited);
}

#[test]
fn a_sum_is_exact_outlasts_the_replica_and_is_listed() {
    let mut sidecar = start();
    assert_eq!(sidecar.check(&refund(0.31)).denied(Reason::RateLimited).retry_after, None);
    sidecar.check(&refund(-0.1)).denied(Reason::RuleError);
    sidecar.check(&refund(0.1)).unattended();
    sidecar.lose_replica();
    sidecar.check(&refund(0.2)).unattended();
    assert!(sidecar.check(&refund(1e-9)).denied(Reason::RateLimited).retry_after.unwrap().seconds > 86_000);
    sidecar.check(&refund(0.25).within("another")).unattended();

    let words = |text: String| text.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
    let lines: Vec<String> = words(sidecar.cli(&["budgets"]).1);
    assert_eq!(
        lines[1..],
        ["refunds conversation another 1 0.25 of 0.3 1day", "refunds conversation thread-1 2 0.3 of 0.3 1day"]
    );
    assert_lacks(&sidecar.cli(&["budgets", "--conversation", THREAD]).1, "another");
    let list = |page_token| {
        let request = ListBudgetsRequest { page_size: 1, page_token, ..Default::default() };
        sidecar.client("admin").call::<_, ListBudgetsResponse>("AdminService/ListBudgets", request).unwrap()
    };
    let first = list(String::new());
    let second = list(first.next_page_token);
    assert!(second.budgets.len() == 1 && second.budgets != first.budgets && second.next_page_token.is_empty());
}

#[test]
fn an_admin_clears_a_mark_and_that_is_audited() {
    let sidecar = start();
    sidecar.check(&on("get_order", [1, 2, 3])).allowed();
    sidecar.check(&call("fetch")).allowed();
    assert_has(&sidecar.cli(&["marks", "list", "untrusted"]).1, "conversation thread-1");
    let (code, text) = sidecar.cli(&["marks", "clear", "untrusted"]);
    assert_eq!(code, 1, "{text}");
    assert_eq!(sidecar.cli(&["marks", "clear", "seen", "--conversation", THREAD, "--value", "2"]).0, 0);
    assert_eq!(sidecar.marks(), ["seen=1", "seen=3", "untrusted="]);
    assert_eq!(sidecar.cli(&["marks", "clear", "untrusted", "--conversation", THREAD]).0, 0);
    sidecar.check(&call("send")).unattended();

    let events = sidecar.events(&[EventKind::MarkCleared]);
    let told = |event: &AuditEvent| format!("{:?} {:?} {}", event.marks_cleared, event.mark_value, event.credential);
    assert_eq!(Vec::from_iter(events.iter().map(told)), [r#"["seen"] Some("2") admin"#, r#"["untrusted"] None admin"#]);
}

#[test]
fn a_mark_ends_in_time() {
    let sidecar = Sidecar::start_with(&RULES.replace("for: 8h", "for: 1s"));
    sidecar.check(&call("fetch")).allowed();
    wait_until("the mark to end", || sidecar.marks().is_empty());
    sidecar.check(&call("send")).unattended();
}

#[test]
fn no_secret_is_kept_with_a_mark_or_quoted_in_a_note() {
    let sidecar = Sidecar::start_with(&RULES.replace("args.id", "args.password.upperAscii()"));
    let with = |tool, password| call(tool).args(json!({"password": password}));
    sidecar.check(&with("get_order", "pw7x")).allowed();
    sidecar.check(&with("fetch", "pw7x")).allowed();
    let denied = sidecar.check(&with("cancel_order", "pw8x")).denied(Reason::RuleDenied);
    let held = sidecar.check(&call("send")).held();
    let listed = sidecar.cli(&["--json", "marks", "list"]).1;
    let journal: String = sidecar.segments().iter().map(|path| std::fs::read_to_string(path).unwrap()).collect();
    let all = format!("{denied:?} {held:?} {listed} {:?} {journal}", sidecar.events(&[]));
    ["pw7x", "pw8x"].iter().for_each(|secret| assert_lacks(&all.to_lowercase(), secret));
    sidecar.check(&with("cancel_order", "pw7x")).unattended();
}

#[test]
fn nor_is_one_from_a_label_or_from_a_call_that_was_changed() {
    let rules =
        "- {name: keyed, tools: [fetch], effect: mark, mark: {name: key, value: labels.token.upperAscii(), for: 1h}}
- {name: known, tools: [scale_deployment], when: 'args.name == \"a\" && !marked(\"seen\", args.value)', effect: deny}
- {name: unseen, tools: [scale_deployment], unless: 'args.name != \"b\" || marked(\"seen\", args.value)', effect: deny}";
    let sidecar = Sidecar::start_with(&format!("{RULES}{rules}"));
    sidecar.check(&CheckToolRequest { labels: [("token".into(), "pw7x".into())].into(), ..call("fetch") }).allowed();
    let held = sidecar.raise(&scale(1).args(json!({"name": "DB_PASSWORD", "value": "pw8x"})));
    for name in ["a", "b"] {
        sidecar.record(change(ALICE, &held, json!({"name": name}))).refused(Reason::RuleDenied);
    }
    let all = format!("{} {:?}", sidecar.cli(&["--json", "marks", "list"]).1, sidecar.events(&[]));
    ["pw7x", "pw8x"].iter().for_each(|secret| assert_lacks(&all.to_lowercase(), secret));
}

#[test]
fn explain_sees_the_marks_and_replay_rebuilds_them() {
    let tools = RULES.split("- {name: outside").next().unwrap();
    let sidecar = Sidecar::start_with(tools);
    let calls = [call("send"), call("fetch"), call("send"), on("get_order", 1), on("cancel_order", 1)];
    let later = [on("cancel_order", 1), call("run_tests"), call("deploy"), call("edit"), call("deploy")];
    for call in calls.iter().chain(&later).chain(&[refund(0.2), refund(0.2), refund(0.1)]) {
        assert_eq!(sidecar.check(call).verdict(), Verdict::Allow);
    }
    sidecar.write("new.yaml", format!("{POLICY}{RULES}"));
    let text = sidecar.cli(&["policy", "replay", "new.yaml"]).1;
    assert_eq!(
        Vec::from_iter(text.lines().map(str::trim).filter(|line| line.starts_with(char::is_numeric))),
        [
            "1  send, rule careful: allow -> needs the requester",
            "1  cancel_order, rule look-first: allow -> deny",
            "1  deploy, rule test-first: allow -> deny",
            "1  refund, rule refunds: allow -> deny",
        ]
    );

    let sidecar = start();
    sidecar.check(&call("fetch").args(json!({"api_key": "hunter2hunter2"}))).allowed();
    let failed = sidecar.check(&call("run_tests")).allowed();
    sidecar.report(&failed, false);
    let since = chrono::Utc::now().to_rfc3339();
    let explained = sidecar.cli(&["check", "send", "--subject", ALICE, "--conversation", THREAD, "--explain"]).1;
    assert_has(&explained, "set the mark `untrusted`");
    for call in [call("send"), call("deploy"), refund(0.2), refund(0.2)] {
        sidecar.check(&call);
    }
    sidecar.cli(&["marks", "clear", "untrusted", "--conversation", THREAD]);
    sidecar.check(&call("send")).unattended();
    let text = sidecar.cli(&["policy", "replay", "policy.yaml", "--since", &since]).1;
    assert_has(&text, "Of 5 checks, 0 would change");
}

#[test]
fn lint_finds_a_mark_that_nothing_reads() {
    let lint = |rules: &str| Folder::with(&[("policy.yaml", &format!("{POLICY}{rules}"))]).run("policy lint").1;
    assert_lacks(&lint(RULES), "unread-mark");
    assert_has(&lint(&RULES.replace(r#"when: 'marked("untrusted")', "#, "")), "`untrusted`, which no rule reads");
}

#[test]
fn a_mark_that_lets_a_held_call_through_neither_runs_it_twice_nor_overrides_a_rejection() {
    let sidecar = Sidecar::start_with(
        &RULES
            .replace("args.id)', effect: deny}\n- {name: once", "args.id)', effect: require_approval}\n- {name: once"),
    );
    let ids = [0, 1, 2].map(|id| sidecar.raise(&on("cancel_order", id)));
    sidecar.record(approve(ALICE, &ids[1])).recorded();
    sidecar.record(reject(ALICE, &ids[2], "not that one")).recorded();
    sidecar.check(&on("get_order", [0, 1, 2])).allowed();
    sidecar.check(&on("cancel_order", 0)).unattended();
    assert_eq!(sidecar.state(&ids[0]), ApprovalState::Cancelled);
    sidecar.check(&on("cancel_order", 1)).spends(&ids[1]);
    assert_has(&sidecar.check(&on("cancel_order", 2)).denied(Reason::ApprovalRejected).message, "not that one");
}
