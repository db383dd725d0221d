//! Over seeded random policies and calls, `explain`, `policy test` and `policy replay` say what a live check does.

use std::collections::BTreeMap;

use proptest::{
    prelude::*,
    sample::{select, subsequence},
};
use serde_json::Value;

use crate::support::*;

const TOOLS: [&str; 6] = ["list_pods", "get_secret", "scale_deployment", "create_silence", "delete_volume", "unlisted"];
const RULES: [&str; 14] = [
    "when: args.n > 3, effect: deny",
    "tools: [get_secret], when: args.missing, effect: deny",
    "levels: [destructive], when: role == 'admin' && args.n == 0, effect: deny",
    "tools: ['*_pods'], when: args.n == 1, effect: require_approval",
    "levels: [confirm], when: args.n == 2, effect: require_approval, quorum: {others: 1}",
    "when: args.n >= 2, tools: [delete_volume], effect: require_approval, quorum: {requester: false, others: 2}",
    "tools: [create_silence], unless: args.n < 2, effect: propose",
    "when: requester != 'bob@example.com', effect: unattended",
    "tools: [scale_deployment], when: args.n == 0, effect: unattended",
    "effect: limit, limit: {calls: 1000, per: 1m}",
    "tools: [scale_deployment, unlisted], effect: remember, remember: {scope: '[string(args.n)]', for: 1h}",
    "when: args.n != 1, effect: remember, remember: {scope: 'args.n == 0 ? [] : [tool]', for: 1h}",
    "when: args.n == 3, effect: require_approval, quorum: {others: 1, from: ['group:sre', carol@example.com]}",
    "levels: [confirm], when: args.n > 2, effect: require_approval, quorum: {instead: ['group:sre'], after: 1m}",
];

fn policies() -> impl Strategy<Value = String> {
    let parts = (subsequence(&RULES, 0..=11), select(&["L3", "L4", "L4"]), select(&["declared", "deny"]));
    parts.prop_map(|(rules, autonomy, unlisted)| {
        let rules = rules.iter().enumerate().map(|(index, rule)| format!("{{name: r{index}, {rule}}}"));
        format!(
            "{POLICY}autonomy: {autonomy}\nunlisted_tools: {unlisted}\nrules: [{}]\n",
            rules.collect::<Vec<_>>().join(", ")
        )
    })
}

/// Each as a request, and as a test case's `check`.
fn calls() -> impl Strategy<Value = (CheckToolRequest, Value)> {
    let levels = [
        None,
        None,
        Some((Level::Read, "read")),
        Some((Level::Confirm, "confirm")),
        Some((Level::Destructive, "destructive")),
    ];
    let parts = (
        select(&TOOLS),
        select(&[ALICE, ALICE, BOB, VICTOR, ""]),
        0..5,
        select(levels.to_vec()),
        prop::bool::weighted(0.1),
    );
    parts.prop_map(|(tool, who, n, level, is_capped)| {
        let mut request = call(tool).by(who).args(json!({"n": n}));
        let mut case = json!({"tool": tool, "subject": who, "args": {"n": n}});
        if let Some((level, word)) = level {
            request = request.declaring(level);
            case["level"] = word.into();
        }
        if is_capped {
            request = request.capped(Autonomy::L2);
            case["autonomy_cap"] = "L2".into();
        }
        (request, case)
    })
}

/// What replay calls it.
fn judgement(answer: &CheckToolResponse) -> (&'static str, Option<Quorum>) {
    match (answer.verdict(), answer.reason()) {
        (Verdict::Allow, _) => ("allow", None),
        (Verdict::ApprovalRequired, _)
            if let Some(Approval { offer: Some(_), quorum, .. }) = answer.approval.as_deref() =>
        {
            ("stands", quorum.clone())
        }
        (Verdict::ApprovalRequired, _) => ("needs", answer.approval.as_ref().unwrap().quorum.clone()),
        (_, Reason::ProposeOnly) => ("propose", answer.approval.as_ref().unwrap().quorum.clone()),
        _ => ("deny", None),
    }
}

fn first_word(text: &str) -> &str {
    if text.ends_with("or a standing approval") { "stands" } else { text.split(' ').next().unwrap() }
}

proptest! {
    #![proptest_config(ProptestConfig { max_shrink_iters: 0, ..seeded(6) })]

    #[test]
    fn they_agree_with_a_live_check(old in policies(), new in policies(), calls in prop::collection::vec(calls(), 80)) {
        let [before, after] = [&old, &new].map(|policy| { let mut sidecar = Sidecar::prepare(policy); sidecar.launch(); sidecar });
        let mut cases = Vec::new();
        let mut changes = BTreeMap::new();
        for (request, check) in &calls {
            let asked = ExplainCheckRequest { check: Some(request.clone()), ..Default::default() };
            let explained: ExplainCheckResponse = after.client("admin").call("AdminService/ExplainCheck", asked).unwrap();
            let was = before.check(request);
            let live = after.check(request);
            let told = explained.check.unwrap();
            prop_assert_eq!((told.reason, &told.rule, told.level), (live.reason, &live.rule, live.level));
            let deciding: Vec<_> = explained.steps.iter().filter(|step| step.decided).map(|step| step.name.as_str()).collect();
            let step = match live.reason() {
Reason::UnknownTool => "tool", Reason::RoleTooLow => "role", Reason::AutonomyTooLow => "autonomy",
// A read gets as far as needing someone to ask.
Reason::UnknownRequester if live.level() != Level::Read => "requester",
Reason::ReadOnly | Reason::AwaitingApproval | Reason::UnknownRequester => "approval", _ => "rule",
};
prop_assert_eq!(deciding, [step]);

cases.push(json!({"name": "case", "check": check, "expect": live.reason().as_str_name().strip_prefix("REASON_"), "rule": live.rule}));
            if judgement(&was) != judgement(&live) {
                *changes.entry([&request.tool, judgement(&was).0, judgement(&live).0].join(" ")).or_insert(0) += 1;
            }
        }
        after.write("policy.test.yaml", json!({"version": 1, "cases": cases}).to_string());
        assert_has(&after.cli(&["policy", "test"]).1, "80 of 80 cases pass");

        before.write("new.yaml", &new);
        let replay = json_of(before.cli(&["policy", "replay", "new.yaml", "--json"]));
        let mut replayed = BTreeMap::new();
        for change in replay["changes"].as_array().unwrap() {
            let key = ["tool", "before", "after"].map(|key| first_word(change[key].as_str().unwrap())).join(" ");
            *replayed.entry(key).or_insert(0) += change["count"].as_u64().unwrap();
        }
        prop_assert_eq!(replayed, changes);
        prop_assert_eq!(&replay["unjudged"], &json!([]));
    }
}
