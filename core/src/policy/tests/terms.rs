//! Who must approve a held call, for how long it waits, and what of it may stand.

use super::*;

fn guard(rules: &str, args: &str) -> Box<Guard> {
    let policy = load(&format!("roles: {{default: admin}}\ntools: {{t: {{level: confirm}}}}\nrules: [{rules}]"));
    let Decision::Guard(guard) = decide(&policy.unwrap(), args, &Declared::default()) else { panic!("{rules}") };
    guard
}

/// One `require_approval` rule with each of these sets of keys.
fn holding(keys: &[&str]) -> String {
    let rules =
        keys.iter().zip('a'..).map(|(keys, name)| format!("{{name: {name}, effect: require_approval, {keys}}}"));
    Vec::from_iter(rules).join(", ")
}

#[test]
fn a_quorum_meets_that_of_each_rule() {
    let named = "quorum: {others: 2, from: [b, 'group:g'], role: viewer}";
    for (keys, requester, expected, lowest) in [
        (&[named][..], "a", "the requester and 2 of b or group:g with at least the viewer role", Role::Viewer),
        (&[named], "service:bot", "3 of b or group:g with at least the viewer role", Role::Viewer),
        (
            &["quorum: {requester: false, others: 1, role: admin}", &named.replace("2,", "1, requester: false,")],
            "a",
            "1 other person with at least the admin role and 1 of b or group:g with at least the viewer role",
            Role::Viewer,
        ),
        (
            &["quorum: {instead: [b], after: 1m}", "quorum: {instead: [c], others: 1, role: admin}"],
            "a",
            "the requester or b who is also c (after 1m), and 1 other person with at least the admin role",
            Role::Operator,
        ),
        (&["quorum: {instead: [b]}", "quorum: {}"], "a", "the requester", Role::Operator),
    ] {
        let rules = load(&format!("rules: [{}]", holding(keys))).unwrap().rules;
        let quorum = Quorum::of(&Vec::from_iter(rules.all()), Role::Operator, &subject(requester));
        assert_eq!((quorum.to_string().as_str(), quorum.lowest_role()), (expected, lowest));
    }
}

#[test]
fn a_backers_role_can_be_taken_on_trust() {
    let viewer =
        Backer { voter: Voter { subject: subject("b"), role: Role::Viewer, groups: vec![] }, may_step_in: false };
    let is_met = |backer| Quorum::new(false, 1, Role::Admin).is_met(&subject("a"), &[backer]);
    assert_eq!([viewer.whatever_their_role(), viewer].map(is_met), [true, false]);
}

#[test]
fn the_shortest_times_apply_and_the_usual_wait_outlasts_that_for_stand_ins() {
    for (keys, expected) in [
        (&["quorum: {}"][..], (300, 120, None)),
        (&["pending_for: 2h, valid_for: 5s", "pending_for: 1h, remind_every: 1s"], (3600, 5, Some(1))),
        (&["quorum: {instead: [b], after: 299s}"], (300, 120, None)),
        (&["quorum: {instead: [b], after: 300s}"], (600, 120, None)),
    ] {
        let Approvals { pending_for, valid_for, remind_every, .. } = guard(&holding(keys), "{}").terms;
        let every = remind_every.map(|every| every.num_seconds());
        assert_eq!((pending_for.num_seconds(), valid_for.num_seconds(), every), expected, "{keys:?}");
    }
}

fn phrases(scope: &str, value: &str) -> Option<Vec<Phrase>> {
    let rule = format!("{{name: r, effect: remember, remember: {{scope: '{scope}', for: 1h}}}}");
    guard(&rule, &format!(r#"{{"v": {value}}}"#)).offers.pop().map(|offer| offer.scope.phrases)
}

#[test]
fn a_scope_is_offered_only_as_a_short_list_of_readable_phrases() {
    let numbered = |count| format!("{:?}", Vec::from_iter((0..count).map(|n| format!("p{n}"))));
    let long = |length| format!("{:?}", ["a".repeat(length)]);
    for (value, expected) in [
        (r#"["a", "b", "a"]"#, Some(2)),
        (&numbered(32), Some(32)),
        (&numbered(33), None),
        (&long(1023), Some(1)),
        (&long(1024), None),
        (r#"["a", " "]"#, None),
        (r#"["a\nb"]"#, None),
        ("[]", None),
        ("[1]", None),
        (r#"{"a": 1}"#, None),
    ] {
        assert_eq!(phrases("args.v", value).map(|phrases| phrases.len()), expected, "{value}");
    }
}

#[test]
fn an_argument_cannot_pass_for_another_by_spelling_the_words_between_them() {
    let phrase = r#"args.v[0] + " in " + args.v[1]"#;
    for scope in ["[@]", "[] + [@]", r#"has(args.v) ? [@] : ["a"]"#, r#"[has(args.v) ? @ : "a"]"#, "[1].map(x, @)"] {
        let scope = scope.replace('@', phrase);
        let [one, other] =
            [r#"["a in b", "c"]"#, r#"["a", "b in c"]"#].map(|it| phrases(&scope, it).unwrap().remove(0));
        assert_eq!([one.text, other.text], ["a in b in c"; 2], "{scope}");
        assert_ne!(one.digest, other.digest, "{scope}");
    }
    for (scope, text) in [
        ("[?args.?gone, ?args.?v]", "A"),
        ("[args.v.lowerAscii()]", "a"),
        (r#"args.v in ["A"] ? ["b"] : []"#, "b"),
        (r#"{true: ["b"]}[args.v in ["A"]]"#, "b"),
    ] {
        assert_eq!(phrases(scope, r#""A""#).unwrap()[0].text, text);
    }
}

#[test]
fn a_phrase_holds_for_one_mcp_server() {
    let rules = format!("[{{name: r, effect: remember, remember: {REMEMBER}}}]");
    let policy = load(&format!("roles: {{default: admin}}\ntools: {{t: {{level: confirm}}}}\nrules: {rules}")).unwrap();
    let digest = |server: &str| {
        let labels = [(crate::call::SERVER_ID_LABEL.into(), server.into())].into();
        let ruling =
            ask("{}", &Declared::default(), |question| policy.decide(&Question { labels: &labels, ..*question }));
        let Decision::Guard(guard) = ruling.decision else { panic!() };
        guard.offers[0].scope.phrases[0].digest.clone()
    };
    assert_eq!([digest("a") == digest("a"), digest("a") == digest("b")], [true, false]);
}

#[test]
fn what_stands_ends_when_its_rule_changes() {
    let rule = format!("{{name: r, effect: remember, remember: {REMEMBER}}}");
    let digest = guard(&rule, "{}").offers.remove(0).scope.rule_digest;
    let remembers = |rule: &str| load(&format!("rules: [{rule}]")).unwrap().rules.remembers("r", &digest);
    assert!(remembers(&rule) && remembers(&rule.replace("effect", "message: other, effect")));
    for changed in
        [rule.replace("1h", "2h"), rule.replace("tool", "agent"), rule.replace("effect", "tools: [t], effect")]
    {
        assert!(!remembers(&changed), "{changed}");
    }
}

#[test]
fn roles_are_stated_by_naming_someone_or_by_another_default() {
    for (roles, expected) in [
        ("", (true, false)),
        ("default: none", (false, false)),
        ("default: operator", (false, true)),
        ("viewer: [a]", (false, true)),
        ("viewer: ['group:g']", (false, true)),
    ] {
        let found = load(&format!("roles: {{{roles}}}")).unwrap().roles;
        assert_eq!((found.is_unstated(), found.empowers_anyone()), expected, "{roles}");
    }
}

#[test]
fn a_policys_own_group_counts_for_its_members_alone() {
    let roles = load("groups: {g: [a], h: [b]}\nroles: {admin: ['group:g']}").unwrap().roles;
    assert_eq!(["a", "b"].map(|name| roles.of(Some(&Person::named(subject(name))))), [Role::Admin, Role::Viewer]);
    assert_eq!(["a", "b"].map(|name| roles.names(&subject(name))), [true, false]);
}
