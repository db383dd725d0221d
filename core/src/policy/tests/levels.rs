use super::*;
use crate::content::ContentArguments;

/// An admin's call to `t`, whose argument `it` holds this text.
fn rule_on(entry: &str, rules: &str, text: &str, declared: &Declared) -> Ruling {
    let policy = load(&format!("roles: {{default: admin}}\ntools: {{{entry}}}\nrules: [{rules}]")).unwrap();
    ask(&serde_json::json!({"it": text}).to_string(), declared, |question| {
        let ruling = policy.decide(question);
        assert!(ruling.level.is_none() || policy.content(question) == ruling.content);
        ruling
    })
}

fn declaring(level: Option<Level>, content: ContentArguments) -> Declared {
    Declared { level, content: content.if_any(), ..Declared::default() }
}

#[test]
fn the_highest_set_level_rule_wins_and_makes_no_read_of_what_is_opaque_or_secret() {
    let fails = |level| format!("{level}, when: args.gone");
    for (levels, command, expected) in [
        (&["read"][..], "shipit", Some(Level::Read)),
        (&["read"], "$command", Some(Level::Destructive)),
        (&["read"], "echo $API_KEY", Some(Level::Confirm)),
        (&["read", "confirm"], "shipit", Some(Level::Confirm)),
        (&["confirm", "read"], "shipit", Some(Level::Confirm)),
        (&["confirm", &fails("read")], "ls", Some(Level::Confirm)),
        (&["confirm", &fails("confirm")], "ls", Some(Level::Confirm)),
        (&["confirm", &fails("destructive")], "ls", None),
    ] {
        let rules =
            levels.iter().zip('a'..).map(|(it, name)| format!("{{name: {name}, effect: set_level, level: {it}}}"));
        let ruling = rule_on(
            "t: {level: destructive, shell: it}",
            &Vec::from_iter(rules).join(", "),
            command,
            &Declared::default(),
        );
        assert_eq!(ruling.level, expected, "{command} under {levels:?}");
    }
}

#[test]
fn what_a_listed_tool_declares_can_only_raise_its_level() {
    let shell = |level| declaring(level, ContentArguments { shell: Some("it".into()), ..Default::default() });
    let other = declaring(None, ContentArguments { shell: Some("other".into()), ..Default::default() });
    let lower = "{name: r, effect: set_level, level: read}";
    for (entry, rules, command, declared, expected) in [
        ("t: {level: read}", "", "ls", shell(None), Level::Read),
        ("t: {level: read}", "", "rm -r /", shell(None), Level::Destructive),
        ("t: {level: confirm}", "", "ls", shell(None), Level::Confirm),
        ("t: {level: confirm}", lower, "shipit", shell(None), Level::Read),
        ("t: {level: confirm}", lower, "$command", shell(None), Level::Confirm),
        ("t: {level: confirm, shell: it}", "", "ls", other, Level::Read),
        ("t: {level: confirm, shell: it}", "", "ls", shell(Some(Level::Confirm)), Level::Read),
        ("t: {level: confirm, shell: it}", "", "ls", shell(Some(Level::Destructive)), Level::Destructive),
        ("", "", "ls", shell(Some(Level::Confirm)), Level::Read),
    ] {
        assert_eq!(rule_on(entry, rules, command, &declared).level, Some(expected), "{command} for {entry} {rules}");
    }
}

#[test]
fn an_entrys_own_role_and_autonomy_hold_at_a_lower_level_too() {
    let entry = "{level: destructive, shell: it, role: operator, autonomy: L3, reason: runs it}";
    let policy = load(&format!("tools: {{t: {entry}}}")).unwrap();
    for command in ["ls", "rm -r /"] {
        let args = serde_json::json!({"it": command}).to_string();
        let tool =
            ask(&args, &Declared::default(), |question| policy.rate(question, || Role::Admin).ok().unwrap().tool);
        assert_eq!((tool.role, tool.autonomy, tool.reason.as_str()), (Role::Operator, Autonomy::L3, "runs it"));
    }
}

#[test]
fn a_program_decides_the_level_and_a_path_can_only_raise_it() {
    for (entry, text, expected) in [
        ("destructive, argv: {argument: it}", "ls", Level::Read),
        ("destructive, sql: {argument: it, dialect: sqlite}", "select 1", Level::Read),
        ("destructive, reads: [it]", "/a", Level::Destructive),
        ("read, reads: [it]", "/a", Level::Read),
        ("read, reads: [it]", "/a\0", Level::Confirm),
        ("read, reads: [it]", "/proc/1/environ", Level::Confirm),
    ] {
        let ruling = rule_on(&format!("t: {{level: {entry}}}"), "", text, &Declared::default());
        assert_eq!(ruling.level, Some(expected), "{text} for {entry}");
    }
}

#[test]
fn what_a_declared_argument_shows_is_heeded() {
    let declared = declaring(None, ContentArguments { shell: Some("it".into()), ..Default::default() });
    for (command, expected) in
        [("shipit", (false, false)), ("$command", (true, false)), ("echo $API_KEY", (false, true))]
    {
        let content = rule_on("t: {level: confirm}", "", command, &declared).content;
        assert_eq!((content.opaque, content.credential), expected, "{command}");
    }
}

#[test]
fn the_paths_of_a_call_are_those_of_its_entry_and_those_that_it_declares() {
    let policy = load("tools: {t: {level: read, reads: [a]}}").unwrap();
    let declared = declaring(None, ContentArguments { writes: vec!["b".into()], ..Default::default() });
    let paths = ask(r#"{"a": "/a", "b": "/b"}"#, &declared, |question| policy.paths(question));
    assert_eq!(Vec::from_iter(paths.into_iter().map(|used| used.path)), ["/a", "/b"]);
}

#[test]
fn only_a_plain_confirm_call_that_no_rule_holds_may_stand_or_run_alone() {
    for (command, effect, may_stand, may_run_unattended) in [
        ("shipit", "deny, when: 'false'", true, true),
        ("rm -r /", "deny, when: 'false'", false, false),
        ("$command", "deny, when: 'false'", false, false),
        ("echo $API_KEY", "deny, when: 'false'", false, true),
        ("shipit", "unattended", false, true),
        ("shipit", "require_approval", false, false),
        ("shipit", "propose", false, false),
    ] {
        let rules = format!("{{name: r, effect: {effect}}}, {{name: s, effect: remember, remember: {REMEMBER}}}");
        let ruling = rule_on("t: {level: confirm, shell: it}", &rules, command, &Declared::default());
        let Decision::Guard(guard) = ruling.decision else { panic!("{command} is not guarded") };
        let found = (guard.may_stand, guard.offers.len(), guard.may_run_unattended);
        assert_eq!(found, (may_stand, may_stand.into(), may_run_unattended), "{command} under {effect}");
    }
}

#[test]
fn a_declared_level_is_advice_where_a_proxy_says_so() {
    let policy = load("tools: {get: {level: read}, put: {level: confirm}}").unwrap();
    for (advisory, overrides_read, expected) in
        [(false, false, [false; 3]), (true, false, [true; 3]), (true, true, [false, true, true])]
    {
        let declared = Declared { advisory, overrides_read, ..Declared::default() };
        assert_eq!(["get", "put", "new"].map(|tool| policy.is_advisory(tool, &declared)), expected);
    }
}

#[test]
fn renaming_a_tool_loses_its_entry_and_the_rules_that_held_it_back() {
    let rules =
        "[{name: a, tools: [t], effect: deny}, {name: b, effect: deny}, {name: c, tools: [t], effect: unattended}]";
    let policy = load(&format!("tools: {{t: {{level: read}}, listed: {{level: read}}}}\nrules: {rules}")).unwrap();
    assert_eq!(policy.lost_by_renaming("t", "new"), ["the rule `a`", "its entry under `tools`"]);
    assert_eq!(policy.lost_by_renaming("t", "listed"), ["the rule `a`"]);
    assert_eq!(policy.lost_by_renaming("unlisted", "new"), [""; 0]);
}
