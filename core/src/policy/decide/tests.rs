use serde_json::{Value, json};

use super::*;
use crate::{
    policy::{Used, tests::load},
    testing::{at, subject},
    time::Span,
};

const BASE: &str = "roles: {operator: [op, 'group:sre', 'service:bot'], admin: [boss]}
tools: {get: {level: read}, scale: {level: confirm}, drop: {level: destructive}, mute: {level: confirm, autonomy: L2}}
";

/// `call` is a tool, a requester or `-`, and then any of the words that this looks for.
fn with_question<T>(
    more_policy: &str,
    call: &str,
    freezes: &[Freeze],
    ask: impl FnOnce(&Policy, &Question<'_>) -> T,
) -> T {
    let words: Vec<_> = call.split(' ').collect();
    let has = |word: &str| words[2..].contains(&word);
    let person = Person {
        subject: subject(words[1]),
        groups: Vec::from_iter(has("sre").then(|| subject("sre"))),
        verified: has("verified"),
    };
    let level = [Level::Read, Level::Confirm, Level::Destructive].into_iter().find(|level| has(level.as_str()));
    let declared =
        Declared { level, role: has("admin").then_some(Role::Admin), advisory: has("advisory"), ..Declared::default() };
    let question = Question {
        resolved: None,
        conversation: "c",
        marks: &Default::default(),
        agent: "ops",
        tool: words[0],
        args: &Json::parse_args("{}").unwrap(),
        labels: &Default::default(),
        agent_path: &[],
        declared: &declared,
        autonomy_cap: has("L2").then_some(Autonomy::L2),
        requester: Ok(Some(&person).filter(|_| words[1] != "-")),
        resumes: has("resumes"),
        freezes: &Freeze::in_force(freezes, at(0)),
        now: at(0),
    };
    ask(&load(&format!("{BASE}{more_policy}")).unwrap(), &question)
}

fn refusal(denial: &Denial) -> String {
    format!("{:?} {}", denial.reason, denial.rule).trim().into()
}

fn summary(policy: &Policy, question: &Question<'_>) -> String {
    let guard = match policy.decide(question).decision {
        Decision::Deny(denial) => return refusal(&denial),
        Decision::Read => return "read".into(),
        Decision::Guard(guard) => guard,
    };
    let Quorum { requester, others, role, .. } = guard.quorum;
    let handling = match guard.handling {
        Handling::Approval => format!("ask {}+{others} {role}", u8::from(requester)),
        Handling::Proposal(_) => "propose".into(),
        Handling::Unattended => "alone".into(),
    };
    format!("{handling} {}{}", guard.rule, " limited".repeat(guard.limits.len())).trim().into()
}

#[test]
fn the_first_step_that_applies_decides() {
    let alone = "rules: [{name: u, effect: unattended}]";
    let all = |effects: &[&str]| {
        format!(
            "rules: [{}]",
            effects
                .iter()
                .zip('a'..)
                .map(|(effect, name)| format!("{{name: {name}, effect: {effect}}}"))
                .collect::<Vec<_>>()
                .join(", ")
        )
    };
    let limit = "limit, limit: {calls: 1, per: 1m}";
    let failing = "deny, when: args.x";
    let verified = "identity: {require_verified: true}";
    for (policy, call, expected) in [
        ("", "get -", "read"),
        ("", "scale -", "UnknownRequester"),
        ("", "get op resumes", "ask 1+0 viewer"),
        ("", "new op", "UnknownTool"),
        ("", "new op read", "read"),
        ("unlisted_tools: deny", "new op read", "UnknownTool"),
        ("", "scale guest", "RoleTooLow"),
        ("", "scale guest sre", "ask 1+0 operator"),
        ("", "scale op read", "ask 1+0 operator"),
        ("", "scale op destructive", "RoleTooLow"),
        ("", "scale op destructive advisory", "ask 1+0 operator"),
        ("", "get op admin", "RoleTooLow"),
        ("", "scale op L2", "AutonomyTooLow"),
        ("", "mute op L2 confirm", "ask 1+0 operator"),
        ("", "mute boss L2 destructive", "AutonomyTooLow"),
        ("autonomy: L3", "drop boss", "AutonomyTooLow"),
        ("", "scale service:bot", "ask 0+1 operator"),
        (verified, "get op", "UnknownRequester"),
        (verified, "get -", "UnknownRequester"),
        (verified, "get op verified", "read"),
        (verified, "get service:bot", "read"),
        (verified, "get service:other", "UnknownRequester"),
        (alone, "scale op", "alone u"),
        (alone, "drop boss", "ask 1+0 admin"),
        (alone, "new op confirm", "ask 1+0 operator"),
        (alone, "get op confirm", "ask 1+0 operator"),
        (alone, "scale op resumes", "ask 1+0 operator"),
        (&all(&["unattended, when: args.x"]), "scale op", "ask 1+0 operator"),
        (&all(&["unattended", limit]), "scale op", "alone a limited"),
        (&all(&[limit]), "get op", "read"),
        (&all(&["unattended", "require_approval"]), "scale op", "ask 1+0 operator b"),
        (&all(&["require_approval", "propose", limit]), "get op", "propose b"),
        (&all(&["propose"]), "get op", "propose a"),
        (&all(&["propose", "deny"]), "scale op", "RuleDenied b"),
        (&all(&[failing, "deny"]), "get op", "RuleDenied b"),
        (&all(&[failing, failing]), "get op", "RuleError a"),
        (&all(&["require_approval, when: args.x"]), "get op", "RuleError a"),
        (&all(&["deny, levels: [read]"]), "get boss destructive", "RuleDenied a"),
        (&all(&["deny, levels: [read]"]), "scale op", "ask 1+0 operator"),
        (
            &all(&[
                "require_approval, quorum: {requester: false, others: 2}",
                "require_approval, quorum: {role: admin}",
            ]),
            "get op",
            "ask 1+2 admin a",
        ),
        (&all(&["require_approval, quorum: {others: 2}"]), "scale service:bot", "ask 0+3 operator a"),
    ] {
        assert_eq!(with_question(policy, call, &[], summary), expected, "{call} under {policy}");
    }
}

#[test]
fn a_freeze_stops_what_all_its_fields_match_while_it_lasts() {
    let stops = |fields: Value, call| {
        let mut freeze = json!({"id": "f", "from_level": "confirm", "note": "n", "thawed": false});
        freeze.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        let stored = serde_json::to_value(serde_json::from_value::<Freeze>(freeze).unwrap()).unwrap();
        with_question("", call, &[serde_json::from_value(stored).unwrap()], summary) == "Frozen"
    };
    assert_eq!(["get op", "scale op", "drop op"].map(|call| stops(json!({}), call)), [false, true, true]);
    for (key, matching, other) in [
        ("agent", json!("ops"), json!("dev")),
        ("requester", json!("op"), json!("boss")),
        ("tool", json!("sc*"), json!("dr*")),
        ("expire_time", json!(at(1)), json!(at(0))),
        ("thawed", json!(false), json!(true)),
    ] {
        assert_eq!([matching, other].map(|value| stops(json!({key: value}), "scale op")), [true, false], "{key}");
    }
}

#[test]
fn a_grant_is_reviewed_under_the_policy_now_in_force() {
    let two = "rules: [{name: two, effect: require_approval, quorum: {others: 1}}]";
    for (policy, call, role, approvers, expected) in [
        ("", "scale op confirm", Role::Operator, &[][..], "ok"),
        ("", "scale op confirm", Role::Viewer, &[], "RoleTooLow"),
        ("", "new op confirm", Role::Viewer, &[], "ok"),
        ("", "drop boss confirm", Role::Admin, &[], "GrantMismatch"),
        ("autonomy: L2", "scale op confirm", Role::Admin, &[], "AutonomyTooLow"),
        ("rules: [{name: p, effect: propose}]", "scale op confirm", Role::Admin, &[], "ProposeOnly p"),
        (two, "scale op confirm", Role::Admin, &["op", "boss"], "ok"),
        (two, "scale op confirm", Role::Admin, &["op"], "GrantMismatch two"),
        (two, "scale op confirm", Role::Admin, &["boss", "other"], "GrantMismatch two"),
    ] {
        let approvers: Vec<_> = approvers.iter().map(|name| crate::policy::Backer::named(&subject(name))).collect();
        let outcome = with_question(policy, call, &[], |policy, question| policy.review(question, role));
        let outcome = outcome.and_then(|needed| {
            needed
                .filter(|(quorum, _)| !quorum.is_met(&subject("op"), &approvers))
                .map_or(Ok(()), |(_, denial)| Err(denial))
        });
        assert_eq!(outcome.map_or_else(|denial| refusal(&denial), |()| "ok".into()), expected, "{call} under {policy}");
    }
}

#[test]
fn a_limit_counts_by_its_window_and_frees_up_as_that_slides() {
    let limit = |by: &str, call| {
        with_question(
            &format!("rules: [{{name: l, effect: limit, limit: {{calls: 2, per: 10s, by: {by}}}}}]"),
            call,
            &[],
            |policy, question| {
                let Decision::Guard(mut guard) = policy.decide(question).decision else { panic!() };
                guard.limits.remove(0)
            },
        )
    };
    assert_eq!(
        ["agent", "requester"].map(|by| limit(by, "scale op").window == limit(by, "scale boss").window),
        [true, false]
    );
    let limit = limit("agent", "scale op");
    let wait = |then| {
        let counted = [then, 4].map(|time| Ok::<_, ()>(limit.counted_call("d", at(time))));
        limit.full(Used { calls: 2, ..Used::default() }, counted.into_iter(), at(5)).unwrap()?.wait
    };
    assert_eq!([-5, 1, 3].map(wait), [None, Some(Span::seconds(6)), Some(Span::seconds(8))]);
    assert_eq!(limit.counted_call("d", at(5)).expire_time, at(15));
}
