//! What `policy test`, `check --explain` and `policy replay` say of standing approvals, named people and a rule's times.

use std::fs;

use crate::support::*;

const SCALING: &str = r#"{name: scaling, tools: ['*_deployment'], effect: remember, remember: {scope: '["in " + args.namespace]', for: 1h}}"#;
const DBA: &str = "{name: dba, tools: [delete_volume], effect: require_approval, pending_for: 12h, remind_every: 2h,
    quorum: {others: 1, from: [carol@example.com], instead: ['group:sre'], after: 10m}}";

fn rules(rules: &[&str]) -> String {
    format!("rules: [{}]\n", rules.join(", "))
}

fn test(case: &str) -> (i32, String) {
    let cases = format!("version: 1\ncases: [{{name: n, {case}}}]");
    let policy = format!("{POLICY}{}", rules(&[SCALING, DBA]));
    Folder::with(&[("policy.yaml", &policy), ("policy.test.yaml", &cases)]).run("policy test")
}

const SCALE: &str = "check: {tool: scale_deployment, args: {namespace: web}, subject: bob@example.com}, expect: held";
const DELETE: &str = "check: {tool: delete_volume, subject: alice@example.com}, expect: held";

#[test]
fn each_expectation_of_an_approval_can_fail() {
    for (check, wrong, actual) in [
        (SCALE, "offer: none", "offer: scaling"),
        (SCALE, "scope: [in db]", r#"scope: ["in web"]"#),
        (DELETE, "offer: scaling", "offer: none"),
        (DELETE, "quorum: {requester: false}", "requester: true"),
        (DELETE, "quorum: {others: 2}", "others: 1"),
        (DELETE, "quorum: {role: operator}", "role: admin"),
        (DELETE, "quorum: {from: []}", r#"from: ["carol@example.com"]"#),
        (DELETE, "quorum: {instead: [sre]}", r#"instead: ["group:sre"]"#),
        (DELETE, "quorum: {after: 1m}", "after: 10m"),
        (DELETE, "pending_for: 1h", "pending_for: 12h"),
        (DELETE, "valid_for: 1h", "valid_for: 2m"),
        (DELETE, "remind_every: 1h", "remind_every: 2h"),
        ("check: {tool: list_pods}, expect: allow", "offer: none", "none"),
    ] {
        let (code, text) = test(&format!("{check}, approval: {{{wrong}}}"));
        assert_eq!(code, 1, "{wrong}: {text}");
        assert_has(&text, &format!("actual    {actual}\n"));
    }
    let (code, text) =
        test(&format!("{DELETE}, approval: {{quorum: {{from: [Carol@Example.com]}}, pending_for: 720m}}"));
    assert_eq!(code, 0, "{text}");
    assert_has(&text, "no case reached: scaling");
}

#[test]
fn a_vote_or_an_approval_that_says_too_little_or_too_much_is_a_mistake() {
    let vote =
        |keys| format!("story: [{{{SCALE}}}, {{approve: {{subject: bob@example.com, {keys}}}, expect: approved}}]");
    for (case, cause) in [
        (format!("{SCALE}, approval: {{quorum: {{}}}}"), "its `approval` expects nothing"),
        (format!("{SCALE}, approval: {{ofer: a}}"), "did you mean `offer`?"),
        (
            "story: [{approve: {subject: a}, expect: approved}]".into(),
            "policy.test.yaml:2: there is no call to approve",
        ),
        (vote("calls: 2"), "add `for`"),
        (vote("for: 1m, set: {a: 1}"), "give `for` or `set`, not both"),
    ] {
        let (code, text) = test(&case);
        assert_eq!(code, 2, "{case}: {text}");
        assert_has(&text, cause);
    }
    assert_has(&test(&vote("for: 2h")).1, "refused (not_offered)");
}

fn explained(sidecar: &Sidecar, call: CheckToolRequest) -> String {
    let request = ExplainCheckRequest { check: Some(call), ..Default::default() };
    let answer: ExplainCheckResponse = sidecar.client("admin").call("AdminService/ExplainCheck", request).unwrap();
    let line = |step: &Step| format!("{}{}\n", step.detail, if step.decided { " <- decides" } else { "" });
    answer.steps.iter().map(line).collect()
}

#[test]
fn explain_says_what_is_offered_what_stands_and_who_is_needed() {
    let second = "{name: tools, levels: [confirm], effect: remember, remember: {scope: '[tool]', for: 1m}}";
    let sidecar = Sidecar::start_with(&rules(&[SCALING, DBA, second]));
    let offered = explained(&sidecar, scale(1));
    assert_has(&offered, r#"scaling (remember) matches, and offers to let "in web" stand for up to 1h and 1000 later"#);
    assert_has(&offered, r#"matches with "scale_deployment", but people are offered the rule `scaling`"#);
    assert_has(&offered, "it needs the approval of the requester <- decides");
    sidecar.record(stand(ALICE, &sidecar.raise(&scale(1)), HOUR, 0)).recorded();
    assert_has(&explained(&sidecar, scale(2)), r#"matches, and a person has let "in web" stand <- decides"#);
    assert_has(
        &explained(&sidecar, delete()),
        "the requester or group:sre (after 10m), and 1 of carol@example.com with at least the admin role; \
         people must answer within 12h; they are reminded every 2h <- decides",
    );
}

#[test]
fn explain_says_why_nothing_is_offered_and_shows_no_secret() {
    let policy = POLICY.replace("\ntools:\n", "\ntools:\n  Bash: {level: confirm, shell: command}\n");
    let all = rules(&[
        "{name: r, effect: remember, remember: {scope: 'args.scope.map(text, text.upperAscii())', for: 1h}}",
        "{name: d, when: has(args.d), effect: deny}",
        "{name: h, when: has(args.h), effect: require_approval}",
        "{name: u, when: has(args.u), effect: unattended}",
    ]);
    let mut sidecar = Sidecar::prepare(&format!("{policy}{all}"));
    sidecar.launch();
    let with = |args| call("scale_deployment").args(args);
    let secret = "hunter2-hunter2";
    for (call, why) in [
        (with(json!({})), "the key `scope` is missing"),
        (with(json!({"scope": []})), "its scope is empty"),
        (with(json!({"scope": ["a"], "d": 1})), "the call is denied"),
        (with(json!({"scope": ["a"], "h": 1})), "the rule `h` holds the call every time"),
        (with(json!({"scope": ["a"], "u": 1})), "the rule `u` runs the call with nobody asked"),
        (delete(), "the call is destructive, and only a confirm call can stand"),
        (call("Bash").args(json!({"command": "$TOOL"})), "the call is opaque"),
        (call("Bash").args(json!({"command": "env"})), "the call hands out a credential"),
        (with(json!({"scope": [secret], "password": secret})), "the call holds a secret"),
        (with(json!({"scope": [secret]})).previewing(&format!("password: {secret}"), ""), "the call holds a secret"),
    ] {
        let text = explained(&sidecar, call);
        assert_has(&text, &format!("r (remember) matches, but offers nothing, because {why}"));
        assert_lacks(&text.to_lowercase(), secret);
    }
}

#[test]
fn replay_shows_what_may_stand_and_who_must_approve() {
    let sidecar = Sidecar::start_with(&rules(&[SCALING, DBA]));
    sidecar.record(change(ALICE, &sidecar.raise(&scale(9)), json!({"replicas": 3}))).recorded();
    sidecar.check(&scale(9)).denied(Reason::ApprovalChanged);
    sidecar.check(&scale(3)).is(Verdict::Allow, Reason::Approved);
    sidecar.record(stand(ALICE, &sidecar.raise(&scale(1)), HOUR, 0)).recorded();
    sidecar.check(&scale(2)).is(Verdict::Allow, Reason::StandingApproval);
    sidecar.raise(&call("create_silence").args(json!({"namespace": "web"})));
    sidecar.raise(&delete());
    assert_has(&sidecar.cli(&["policy", "replay", "policy.yaml"]).1, "Of 7 checks, 0 would change and 0 could not");

    let new = rules(&[&SCALING.replace("*_deployment", "create_silence"), &DBA.replace(CAROL, "'group:dba'")]);
    sidecar.write("new.yaml", format!("{POLICY}{new}"));
    let text = sidecar.cli(&["policy", "replay", "new.yaml"]).1;
    for part in [
        "newly stand\n       1  create_silence, rule scaling: needs the requester -> needs the requester, or a standing",
        "no longer stand\n       5  scale_deployment, rule scaling: needs the requester, or a standing approval -> needs",
        "other people\n       1  delete_volume, rule dba: needs the requester or group:sre (after 10m), and 1 of carol",
        "-> needs the requester or group:sre (after 10m), and 1 of group:dba",
    ] {
        assert_has(&text, part);
    }
}

#[test]
fn a_changed_group_file_is_reloaded() {
    let mut sidecar =
        Sidecar::prepare(&format!("{}groups: {{sre: {{file: sre.txt}}}}\n", POLICY.replace("bob@example.com, ", "")));
    sidecar.write("sre.txt", BOB);
    sidecar.launch();
    sidecar.check(&scale(1).by(BOB)).held();
    sidecar.reload_by(|| sidecar.write("sre.txt", VICTOR));
    sidecar.check(&scale(1).by(BOB)).denied(Reason::RoleTooLow);
    sidecar.check(&scale(1).by(VICTOR)).held();

    fs::remove_file(sidecar.path("sre.txt")).unwrap();
    wait_until("the error", || sidecar.status().policy_error.contains("sre.txt"));
    sidecar.check(&scale(2).by(VICTOR)).held();
}
