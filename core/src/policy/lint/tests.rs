use serde_json::json;

use crate::policy::tests::{load, load_with};

/// An empty `expected` stands for no finding.
fn assert_finds(check: &str, condition: &str, expected: &str) {
    for key in ["when", "unless"] {
        let rule = format!("rules:\n- name: r\n  effect: deny\n  {key}: |\n    {condition}");
        let findings = load(&format!("tools: {{t: {{level: read}}}}\n{rule}")).unwrap().lint();
        let found: Vec<_> = findings.iter().map(|finding| (finding.check, &finding.message)).collect();
        assert_eq!(found.len(), usize::from(!expected.is_empty()), "{condition}: {found:?}");
        assert!(found.iter().all(|(name, why)| *name == check && why.contains(expected)), "{condition}: {found:?}");
    }
}

#[test]
fn a_division_that_keeps_or_drops_a_fraction_unexpectedly_is_reported() {
    for (condition, expected) in [
        ("args.mode / 2 % 2 == 1", "write `int(x) / n`"),
        ("1 != args.n / 100 + 1", "write `int(x) / n`"),
        ("args.s / 3600 in [0, 1, 2]", "write `int(x) / n`"),
        ("[150].exists(x, x / 100 == 1)", "write `int(x) / n`"),
        ("args.a[args.i / 2] > 0", "write `int(x) / n`"),
        ("size(args.a) / size(args.b) > 0.5", "a division of integers"),
        ("0.5 == int(args.n) / 2", "a division of integers"),
        ("args.used / args.quota > 0.5 || args.n / 2 > 1 || args.n / 2 in [0.5, 1.5]", ""),
        ("int(args.n) / 100 == 1 || args.a[size(args.a) / 2] > 0", ""),
        ("double(size(args.a)) / size(args.b) > 0.5 || double(args.n) / 2 == 1 || args.n / 2.0 == 1", ""),
    ] {
        assert_finds("ambiguous-division", condition, expected);
    }
}

#[test]
fn pattern_syntax_that_other_engines_read_differently_is_reported() {
    for (pattern, expected) in [
        (r"\<rm\>", "a plain `<` or `>`"),
        (r"\b{start}rm", "plain text in braces"),
        ("[[a-z][0-9]]", "the next `]` ends the class"),
        ("[a-z&&[^aeiou]]", "not as an intersection"),
        ("a{2, 3}", "a space inside a count"),
        (r"\\<a>\b{2}[[:alpha:]\[;&&|]{2,3} { } \{1, 2} \Q\< [[ {1, 2}\E", ""),
    ] {
        assert_finds("ambiguous-pattern", &format!("args.c.matches(r'{pattern}')"), expected);
    }
}

/// The findings for a policy whose manifest has one confirm tool, with one argument.
fn checks(tool: &str, argument: &str, policy: &str) -> Vec<&'static str> {
    let manifest = json!([{"name": tool, "level": "confirm", "inputSchema": {"properties": {argument: {}}}}]);
    let policy = load_with(&format!("version: 1\nmanifests: [{{file: tools.json}}]\n{policy}"), &manifest.to_string());
    policy.unwrap().lint().iter().map(|finding| finding.check).collect()
}

#[test]
fn an_argument_that_holds_a_program_must_be_read() {
    for (tool, argument) in [("exec", "command"), ("t", "shellCmd"), ("run_query", "query"), ("search_db", "query")] {
        assert_eq!(checks(tool, argument, ""), ["unread-argument"], "{tool} {argument}");
    }
    for (tool, argument) in [("search_code", "query"), ("nodes_log", "query"), ("t", "script_id"), ("t", "transcript")]
    {
        assert_eq!(checks(tool, argument, ""), [""; 0], "{tool} {argument}");
    }
    for (entry, expected) in [
        ("shell: command", &[][..]),
        ("argv: {argument: command}", &[]),
        ("lint_exempt: it is one of a few words", &[]),
        ("lint_exempt: ''", &["exemption-without-reason"]),
        ("shell: command, lint_exempt: it is read", &["stale-exemption"]),
        ("shell: comand", &["unread-argument", "no-such-argument"]),
        ("reads: [path], lint_exempt: it is one of a few words", &["no-such-argument"]),
    ] {
        assert_eq!(checks("t", "command", &format!("tools: {{t: {{level: confirm, {entry}}}}}")), expected, "{entry}");
    }
}

#[test]
fn findings_follow_the_levels_that_calls_can_have() {
    const SOME_CONFIRM: &str = "{name: s, tools: [run], when: args.a, effect: set_level, level: confirm}";
    const ALL_READ: &str = "{name: s, tools: [run], effect: set_level, level: read}";
    const ANY_TOOL: &str = "{name: s, when: args.a, effect: set_level, level: confirm}";
    const DENY_CONFIRM: &str = "{name: r, tools: [run], levels: [confirm], effect: deny}";
    const ALONE: &str = "{name: r, tools: [run], effect: unattended}";
    const TWO: &str = "{name: r, tools: [run], effect: require_approval, quorum: {others: 1}}";
    const TWO_TO_CONFIRM: &str = "{name: r, levels: [confirm], effect: require_approval, quorum: {others: 1}}";
    for (entry, rules, expected) in [
        ("level: destructive", &[DENY_CONFIRM][..], &["no-such-tool"][..]),
        ("level: destructive, shell: a", &[DENY_CONFIRM], &[]),
        ("level: destructive", &[DENY_CONFIRM, SOME_CONFIRM], &[]),
        ("level: destructive", &[ALONE], &["unattended-never-applies"]),
        ("level: destructive, shell: a", &[ALONE], &[]),
        ("level: destructive", &[ALONE, SOME_CONFIRM], &[]),
        ("level: confirm", &[ALONE, ALL_READ], &["read-tool-writes", "unattended-never-applies"]),
        ("level: confirm", &[TWO], &[]),
        ("level: confirm, shell: a", &[TWO], &["quorum-cannot-be-met"]),
        ("level: destructive, shell: a", &[TWO_TO_CONFIRM], &[]),
        ("level: read, shell: a", &[], &[]),
        ("level: read, reads: [a]", &[], &["read-tool-writes"]),
        ("level: read", &[SOME_CONFIRM], &[]),
        ("level: read", &[ANY_TOOL], &["read-tool-writes"]),
        ("level: read, shell: a, lint_exempt: it only looks", &[], &["stale-exemption"]),
        ("level: confirm, lint_exempt: it only looks", &[ALL_READ], &[]),
    ] {
        let roles = "roles: {operator: [o], admin: [a]}";
        let policy = format!("{roles}\ntools: {{run: {{{entry}}}}}\nrules: [{}]", rules.join(", "));
        assert_eq!(checks("run", "a", &policy), expected, "{policy}");
    }
}

#[test]
fn a_level_that_nobody_may_ask_for_needs_no_quorum() {
    let rules = "rules: [{name: r, effect: require_approval, quorum: {others: 1}}]";
    let policy = format!("roles: {{operator: [o, p]}}\ntools: {{t: {{level: confirm, shell: a}}}}\n{rules}");
    assert_eq!(checks("t", "a", &policy), [""; 0]);
}

#[test]
fn an_unlisted_tool_whose_level_a_rule_sets_can_run_alone() {
    let rules =
        "rules: [{name: s, tools: [t], effect: set_level, level: confirm}, {name: r, tools: [t], effect: unattended}]";
    assert!(load(rules).unwrap().lint().is_empty());
}
