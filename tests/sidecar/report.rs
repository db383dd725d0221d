//! What `sayso audit report` makes of standing approvals, changed calls and named quorums.

use serde_json::Value;

use crate::support::*;

fn report(sidecar: &Sidecar) -> Value {
    json_of(sidecar.cli(&["audit", "report", "--json"]))
}

/// Makes each call. Its requester gives the answer beside it if they are asked, and lets stand whatever is offered.
/// Returns how many questions were asked.
fn questions(policy: &str, calls: &[(CheckToolRequest, Choice)]) -> (u64, Sidecar) {
    let mut sidecar = Sidecar::prepare(policy);
    sidecar.launch();
    let mut asked = 0;
    for (call, choice) in calls {
        let answer = sidecar.check(call);
        if answer.verdict() == Verdict::Allow {
            continue;
        }
        asked += 1;
        let Approval { id, requester, offer, .. } = answer.held();
        let vote = match choice {
            Choice::Approve if offer.is_some() => stand(&requester, &id, HOUR, 0),
            _ => decide(&requester, &[(&id, *choice)], ""),
        };
        sidecar.record(vote).recorded();
        // The agent runs the call, or hears of its rejection.
        assert_eq!(sidecar.check(call).verdict() == Verdict::Allow, *choice == Choice::Approve);
    }
    (asked, sidecar)
}

/// Asserts that a sidecar with the suggested rule asks as much less as the report says. `policy` ends with its rules.
#[track_caller]
fn assert_saves(policy: &str, calls: &[(CheckToolRequest, Choice)], scope: &str, expected: u64) {
    let (before, sidecar) = questions(policy, calls);
    let found = &report(&sidecar)["remember"][0];
    let rule = found["rule"].as_str().unwrap();
    assert_has(rule, scope);
    let text = sidecar.cli(&["audit", "report"]).1;
    assert_has(&text, &format!("saved {expected} of {} questions", found["out_of"]));
    assert_has(&text, rule);

    let (after, sidecar) = questions(&format!("{policy}{rule}\n"), calls);
    assert_eq!([found["saved"].as_u64().unwrap(), before - after], [expected; 2]);
    assert_eq!(sidecar.cli(&["policy", "lint"]).0, 0);
    let report = report(&sidecar);
    assert_eq!((&report["tools"][0]["covered"], &report["remember"]), (&json!(expected), &json!([])));
}

#[test]
fn a_rule_on_an_argument_saves_what_the_report_says() {
    let policy = format!(
        "{POLICY}approvals: {{rejected_for: 0s}}\nrules:\n- {{name: big, when: args.replicas == 99, effect: require_approval}}\n"
    );
    let scale = |namespace: &str, n: usize| {
        call("scale_deployment").args(json!({"namespace": namespace, "name": format!("app-{}", n % 30), "replicas": n}))
    };
    let with_secret =
        |n| scale("web", 0).args(json!({"namespace": "web", "replicas": n, "password": "hunter2-hunter2"}));
    // None of these three comes to stand.
    let mut calls =
        vec![(scale("web", 1), Choice::Reject), (scale("web", 99), Choice::Approve), (with_secret(2), Choice::Approve)];
    // The first of these stands for the next 50, and the one after those for the last two.
    calls.extend((100..154).map(|n| (scale("web", n), Choice::Approve)));
    let covered = [with_secret(3), scale("db", 4), scale("web", 5).by(BOB)];
    let asked = [
        scale("web", 1),
        scale("web", 99),
        scale("web", 6).declaring(Level::Destructive),
        scale("web", 7).within("another"),
        scale("web", 8).by(BOB),
        scale("db", 9),
    ];
    calls.extend(asked.into_iter().chain(covered).map(|call| (call, Choice::Approve)));
    assert_saves(&policy, &calls, "args.namespace", 55);
}

#[test]
fn a_rule_on_effects_saves_what_the_report_says() {
    let policy = POLICY.replace("\ntools:\n", "\ntools:\n  Bash: {level: confirm, shell: command}\n") + "rules:\n";
    let policy = format!("{policy}- {{name: no-force, when: has(args.force), effect: deny}}\n");
    let asked = ["cargo test", "git commit -m a", "cargo build && cargo test", "$TOOL a", "$TOOL a", "env", "env"];
    let covered = ["cargo test", "git commit -m b", "cargo build", "git commit -m c && cargo test", "cargo build"];
    let bash = |command| (call("Bash").args(json!({"command": command})), Choice::Approve);
    let calls: Vec<_> = asked.into_iter().chain(covered).map(bash).collect();
    assert_saves(&policy, &calls, "call.effects", 5);
}

#[test]
fn changed_calls_and_named_quorums_are_counted_by_how_they_ended() {
    let sidecar = Sidecar::start_with(&format!(
        "groups: {{dba: [{CAROL}]}}
rules:
- {{name: dba, tools: [delete_volume], effect: require_approval, quorum: {{others: 1, from: ['group:dba']}}}}
- {{name: anyone, tools: [delete_volume], effect: require_approval, quorum: {{others: 1, role: operator}}}}
- {{name: stand-in, tools: [create_silence], effect: require_approval, quorum: {{instead: ['group:dba']}}}}"
    ));
    let counts = |tool: &str| {
        let report = report(&sidecar);
        let row = report["tools"].as_array().unwrap().iter().find(|row| row["tool"] == tool).unwrap();
        ["held", "approved", "rejected", "changed"].map(|key| row[key].as_u64().unwrap())
    };
    let deletion = sidecar.raise_and_approve(&delete());
    sidecar.record(approve(BOB, &deletion)).recorded();
    assert_eq!(counts("delete_volume"), [1, 0, 0, 0]);
    sidecar.record(approve(CAROL, &deletion)).recorded();
    assert_eq!(counts("delete_volume"), [1, 1, 0, 0]);

    sidecar.record(approve(CAROL, &sidecar.raise(&call("create_silence")))).recorded();
    assert_eq!(counts("create_silence"), [1, 1, 0, 0]);

    sidecar.record(change(ALICE, &sidecar.raise(&scale(9)), json!({"replicas": 3}))).recorded();
    sidecar.check(&scale(3)).is(Verdict::Allow, Reason::Approved);
    assert_eq!(counts("scale_deployment"), [1, 0, 0, 1]);
}

#[test]
fn a_rule_is_offered_only_if_it_would_work_under_the_policy_in_force() {
    let sidecar = Sidecar::start();
    let asked: Vec<_> = (0..52).map(|n| sidecar.raise(&scale(n))).collect();
    // A sooner vote would count as too fast to have been read.
    std::thread::sleep(std::time::Duration::from_millis(2050));
    let items: Vec<_> = asked.iter().map(|id| (id.as_str(), Choice::Approve)).collect();
    sidecar.record(decide(ALICE, &items, "")).recorded();
    for n in 0..6 {
        sidecar.raise_and_approve(&call("create_silence").args(json!({"zone": "web", "n": n})));
    }
    let offered = |rules: &str| {
        sidecar.reload(&format!("{POLICY}rules:\n{rules}\n"));
        let report = report(&sidecar);
        assert_eq!(report["not_replayed"], 0);
        ["earned", "remember"].map(|kind| report[kind][0]["rule"].as_str().unwrap_or_default().to_owned())
    };
    for effect in ["require_approval", "propose", "deny"] {
        assert_eq!(offered(&format!("- {{name: all, levels: [confirm], effect: {effect}}}")), ["", ""], "{effect}");
    }

    // A rule of the usual name is there already, and covers none of these calls.
    let narrow = "- {name: scale_deployment-runs-alone, when: has(args.small), effect: unattended}";
    let [unattended, remember] = offered(narrow);
    assert_has(&remember, "create_silence");
    assert_eq!(offered(&format!("{narrow}\n{unattended}\n{remember}")), ["", ""]);
    sidecar.check(&scale(99)).unattended();
    assert_eq!(json_of(sidecar.cli(&["audit", "report", "--json", "--until", "1h"]))["tools"], json!([]));
}
