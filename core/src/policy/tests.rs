mod files;
mod issuers;
mod levels;
mod terms;

use std::fs;

use super::*;
use crate::{
    call::{Call, Declared, Json, Level, Person, Role},
    reason::Reason,
    testing::{at, subject},
};

const REMEMBER: &str = "{scope: '[tool]', for: 1h}";

pub(super) fn load_with(policy: &str, manifest: &str) -> Result<Policy, String> {
    load_files(&[("policy.yaml", policy), ("tools.json", manifest)])
}

fn load_files(files: &[(&str, &str)]) -> Result<Policy, String> {
    let dir = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, text)| fs::write(dir.path().join(name), text).unwrap());
    let loaded = Policy::load(&dir.path().join("policy.yaml"), &mut Sources::default());
    loaded.map_err(|error| error.to_string().replace(&format!("{}/", dir.path().display()), ""))
}

pub(super) fn load(rest: &str) -> Result<Policy, String> {
    load_with(&format!("version: 1\n{rest}"), "[]")
}

/// How a call to `t` by `a` is decided.
fn decide(policy: &Policy, args: &str, declared: &Declared) -> Decision {
    ask(args, declared, |question| policy.decide(question).decision)
}

fn ask<T>(args: &str, declared: &Declared, ask: impl FnOnce(&Question<'_>) -> T) -> T {
    let args = Json::parse_args(args).unwrap();
    let person = Person::named(subject("a"));
    let requester = Ok(Some(&person));
    let question = Question {
        resolved: None,
        conversation: "c",
        marks: &Default::default(),
        agent: "ops",
        tool: "t",
        args: &args,
        labels: &Default::default(),
        agent_path: &[],
        declared,
        autonomy_cap: None,
        requester,
        resumes: false,
        freezes: &[],
        now: at(0),
    };
    ask(&question)
}

/// `Ok(true)` where a deny rule with this condition denies the call, `Err` where it fails.
pub(super) fn holds(condition: &str, args: &str) -> Result<bool, String> {
    let policy =
        load(&format!("tools: {{t: {{level: read}}}}\nrules:\n- name: r\n  effect: deny\n  when: |\n    {condition}"));
    match decide(&policy.unwrap(), args, &Declared::default()) {
        Decision::Deny(denial) if denial.reason == Reason::RuleError => Err(denial.why),
        decision => Ok(matches!(decision, Decision::Deny(_))),
    }
}

#[test]
fn a_mistake_names_the_file_the_line_the_key_and_the_fix() {
    let rule = |rest| format!("rules:\n- name: r\n  effect: deny\n  {rest}");
    for (policy, expected) in [
        ("autonomoy: L2".into(), "policy.yaml:2: autonomoy: unknown key `autonomoy`; did you mean `autonomy`?"),
        ("autonomy: L5".into(), "policy.yaml:2: autonomy: unknown value `L5`; use one of: L2, L3, L4"),
        ("autonomy:\nroles: {}".into(), "policy.yaml:2: autonomy: the key has no value"),
        ("autonomy: L2\nautonomy: L4".into(), "policy.yaml:3: the key `autonomy` is repeated; keep one"),
        ("roles:\n  admin: alice".into(), "policy.yaml:3: roles.admin: expected a list"),
        (
            "tools:\n  t:\n    level: reed".into(),
            "policy.yaml:4: tools.t.level: unknown value `reed`; did you mean `read`?",
        ),
        ("tools:\n  t: {reason: x}".into(), "policy.yaml:3: tools.t: add the missing key `level`"),
        ("tools:\n  t: {level: read, role: none}".into(), "policy.yaml:3: tools.t: a tool's role is viewer"),
        ("approvals:\n  valid_for: 120".into(), "policy.yaml:3: approvals.valid_for: `120` is not a duration"),
        ("approvals:\n  valid_for: 5M".into(), "policy.yaml:3: approvals.valid_for: `5M` is not a duration"),
        ("approvals:\n  valid_for: 0s".into(), "policy.yaml:3: approvals.valid_for: the duration must be above zero"),
        ("audit:\n  max_size: 4".into(), "policy.yaml:3: audit.max_size: `4` is not a size"),
        ("manifests:\n- gone.json".into(), "policy.yaml:3: manifests[0]: cannot read gone.json"),
        ("manifests:\n- {file: x, prefx: y}".into(), "policy.yaml:3: manifests[0].prefx: unknown key `prefx`; did you"),
        (rule("tools: []"), "policy.yaml:5: rules[0].tools: the list is empty"),
        (rule("tools: ['[a']"), "policy.yaml:5: rules[0].tools: error parsing glob"),
        (rule("when: tool.matches('(')"), "policy.yaml:5: rules[0].when: the pattern of `matches` is no"),
        (
            rule(&format!("when: {}true{}", "(".repeat(5000), ")".repeat(5000))),
            "policy.yaml:5: rules[0].when: not valid CEL",
        ),
        (
            rule(&format!("when: 1{} > 0", "+1".repeat(40))),
            "policy.yaml:5: rules[0].when: the condition is over the limit",
        ),
        (rule("quorum: {others: 1}"), "policy.yaml:5: rules[0].quorum: only `effect: require_approval`"),
        (rule("limit: {calls: 1, per: 1s}"), "policy.yaml:5: rules[0].limit: only `effect: limit`"),
        ("rules: [{name: r, effect: limit}]".into(), "policy.yaml:2: rules[0].limit: add it"),
        (
            "rules: [{name: r, effect: limit, limit: {calls: 0, per: 1s}}]".into(),
            "policy.yaml:2: rules[0].limit: `calls` is from 1",
        ),
        (
            "rules: [{name: r, effect: require_approval, quorum: {requester: false}}]".into(),
            "policy.yaml:2: rules[0].quorum: nobody",
        ),
        (
            "rules: [{name: r, effect: require_approval, quorum: {others: 21}}]".into(),
            "policy.yaml:2: rules[0].quorum: `others` is at most",
        ),
        (rule("when:"), "policy.yaml:5: rules[0].when: the key has no value"),
        (rule("when: args.a = 1"), "policy.yaml:5: rules[0].when: not valid CEL, at column 8"),
        (rule("when: arg.a == 1"), "policy.yaml:5: rules[0].when: unknown variable `arg`; did you mean `args`?"),
        (rule("when: args.l.all(x, x) || x"), "policy.yaml:5: rules[0].when: unknown variable `x`"),
        (rule("unless: tool.startswith('a')"), "policy.yaml:5: rules[0].unless: unknown function `startswith`"),
        (rule("when: false && len(tool) > 1"), "policy.yaml:5: rules[0].when: unknown function `len`"),
        (rule("\n- {name: r, effect: deny}"), "policy.yaml:6: rules[1].name: another rule is named `r`"),
    ] {
        let error = load(&policy).err().unwrap_or_else(|| panic!("accepted {policy}"));
        assert!(error.starts_with(expected), "{policy}\n{error}");
    }
    for (policy, expected) in
        [("# soon\n", "is empty"), ("autonomy: L2", "`version: 1`"), ("version: 2", "version 1 only")]
    {
        assert!(load_with(policy, "").err().unwrap().contains(expected), "{policy}");
    }
}

#[test]
fn files_saved_on_windows_mean_the_same() {
    let policy = "\u{feff}version: 1\r\n\r\nautonomy: l3\r\nmanifests: [tools.json]\r\n";
    let policy = load_with(policy, "\u{feff}{\"tools\": [\r\n{\"name\": \"t\", \"level\": \"Confirm\"}]}\r\n").unwrap();
    assert_eq!((policy.autonomy, policy.catalog.listed_level("t")), (Autonomy::L3, Some(Level::Confirm)));
}

#[test]
fn mcp_hints_give_levels_in_every_wrapping() {
    let tools = r#"[
        {"name": "a", "annotations": {"readOnlyHint": true, "destructiveHint": true}},
        {"name": "b", "annotations": {"destructiveHint": false}, "inputSchema": {}, "icons": []},
        {"name": "c", "annotations": {"readOnlyHint": false}},
        {"name": "d"}]"#;
    for manifest in
        [tools.into(), format!(r#"{{"tools": {tools}}}"#), format!(r#"{{"id": 1, "result": {{"tools": {tools}}}}}"#)]
    {
        let policy = load_with("version: 1\nmanifests: [{file: tools.json, prefix: x/}]", &manifest).unwrap();
        let levels = ["x/a", "x/b", "x/c", "x/d"].map(|name| policy.catalog.listed_level(name).unwrap());
        assert_eq!(levels, [Level::Read, Level::Confirm, Level::Destructive, Level::Destructive]);
    }
}

#[test]
fn a_bad_manifest_is_named() {
    let twice = r#"[{"name": "t", "level": "read"}, {"name": "t", "level": "confirm"}]"#;
    for (manifest, expected) in [
        ("[\n{\"name\": \"t\", \"level\": \"reed\"}]", "tools.json:2: [0].level: unknown value `reed`"),
        (r#"[{"name": "t", "level": "read", "rol": "admin"}]"#, "unknown key `rol`; did you mean `role`?"),
        (r#"[{"name": "t", "Level": "read"}]"#, "unknown key `Level`; did you mean `level`?"),
        (r#"[{"name": "t", "level": "confirm", "level": "read"}]"#, "duplicate field `level`"),
        (r#"{"error": {}}"#, "tools.json: no tools here"),
        ("[]\n[]", "tools.json:2: not valid JSON"),
        (twice, "the tool `t` is listed twice"),
    ] {
        let error = load_with("version: 1\nmanifests: [tools.json]", manifest).err().unwrap();
        assert!(error.contains(expected), "{error}");
    }
    assert!(load_with("version: 1\nmanifests: [tools.json]\ntools: {t: {level: confirm}}", twice).is_ok());
}

#[test]
fn the_highest_role_wins_and_a_subject_cannot_pose_as_a_group() {
    let roles =
        load("roles: {default: none, admin: ['group:sre'], operator: [A@x.io], viewer: [a@x.io]}").unwrap().roles;
    let person = |name, groups: &[&str]| Person {
        groups: groups.iter().map(|g| subject(g)).collect(),
        ..Person::named(subject(name))
    };
    assert_eq!(roles.of(Some(&person("a@X.io", &[]))), Role::Operator);
    assert_eq!(roles.of(Some(&person("a@x.io", &["sre"]))), Role::Admin);
    assert_eq!(roles.of(Some(&person("group:sre", &[]))), Role::None);
    assert_eq!(roles.of(Some(&person("sre", &["a@x.io"]))), Role::None);
}

#[test]
fn conditions_see_the_canonical_call() {
    for condition in [
        "args.n == 5 && type(args.n) == int && args.n + 1 == 6 && args.f > 2 && args.big == 9007199254740993",
        "tool == 't' && level == 'read' && agent == 'ops' && requester == 'a' && role == 'viewer'",
        "now > timestamp('2027-01-01T00:00:00Z') && now.getHours('Europe/Paris') == 9",
        "args.l.exists(x, x.matches('^k')) && !has(args.gone) && args.?gone.orValue(1) == 1 && size(args.l) == 1",
    ] {
        let args = r#"{"n": 5.0, "f": 2.5, "big": 9007199254740993, "l": ["kube"]}"#;
        assert_eq!(holds(condition, args), Ok(true), "{condition}");
    }
    assert_eq!(holds("args.big == 9007199254740992", r#"{"big": 9007199254740993}"#), Ok(false));
}

#[test]
fn a_failing_condition_denies_and_quotes_no_value() {
    assert!(holds("args.gone == 1", "{}").unwrap_err().ends_with("the key `gone` is missing"));
    for condition in ["args.p", "args.p + 1 == 2", "int(args.p) == 1", "{'a': true}[args.p]", "tool.matches(args.p)"] {
        let why = holds(condition, r#"{"p": "(canary"}"#).unwrap_err();
        assert!(why.contains("`r`") && !why.contains("canary"), "{why}");
    }
}

#[test]
fn the_order_of_rules_decides_nothing() {
    let rules = ["{name: a, effect: deny, when: args.gone}", "{name: b, effect: deny}", "{name: c, effect: deny}"];
    for [x, y, z] in [[0, 1, 2], [2, 1, 0], [1, 2, 0]] {
        let policy = load(&format!("tools: {{t: {{level: read}}}}\nrules: [{}, {}, {}]", rules[x], rules[y], rules[z]));
        let Decision::Deny(denial) = decide(&policy.unwrap(), "{}", &Declared::default()) else { panic!() };
        assert_eq!((denial.reason, denial.rule.as_str()), (Reason::RuleDenied, "b"));
    }
}

#[test]
fn nested_loops_leave_the_runtime_sooner() {
    let slow_from = |when: &str| {
        let rules = load(&format!("rules: [{{name: r, effect: deny, when: '{when}'}}]")).unwrap().rules;
        (0..).find(|size| rules.may_be_slow("t", *size)).unwrap()
    };
    assert_eq!(slow_from("args.a == 1"), 16 * 1024 + 1);
    assert_eq!(slow_from("args.l.all(x, args.l.all(y, x > y))', tools: ['other'], message: '"), 16 * 1024 + 1);
    assert_eq!(slow_from("args.l.all(x, x > 1)"), 4098);
    assert_eq!(slow_from("args.l.all(x, args.l.all(y, x > y))"), 92);
}

#[test]
fn the_deepest_condition_fits_a_plain_thread() {
    assert_eq!(holds(&format!("{}1{} > 0{}", "(".repeat(80), "+1".repeat(30), ")".repeat(80)), "{}"), Ok(true));
    assert!(holds(&format!("1{} > 0", "+1".repeat(30)), "{}").unwrap());
    assert!(load(&format!("rules: [{{name: r, effect: deny, when: 1{} > 0}}]", "+1".repeat(8000))).is_err());
}

#[test]
fn each_part_of_a_loop_counts_towards_a_conditions_depth() {
    let deepest = |around: &str| {
        let condition = |terms| around.replace('@', &format!("[1{}]", "+1".repeat(terms)));
        (20..)
            .take_while(|terms| {
                load(&format!("rules: [{{name: r, effect: deny, when: '{}'}}]", condition(*terms))).is_ok()
            })
            .last()
    };
    let places = ["@", "@.all(x, true)", "[1].all(x, @)", "@.sortBy(x, x)", "[1].sortBy(x, @)"];
    assert_eq!(places.map(deepest), [30, 29, 28, 29, 25].map(Some));
}

#[test]
fn nested_loops_over_a_long_list_never_begin() {
    let list = |length: usize| format!(r#"{{"l": [{}0]}}"#, "0,".repeat(length - 1));
    let condition = "args.l.exists(x, args.l.exists(y, x == y))";
    assert_eq!(holds(condition, &list(2048)), Ok(true));
    assert!(holds(condition, &list(2049)).unwrap_err().contains("a list of 2049 is too long"));
    assert!(holds(&condition.replace("args.l", "args['l' + '']"), &list(2049)).is_err());
}

#[test]
fn a_condition_sees_every_argument_that_it_could_reach() {
    for condition in [
        "size(args) == 3",
        "args[args.key] == 1",
        "args.exists(name, name == 'a')",
        "[args][0].a == 1",
        "args['a'] == 1 && 'b' in args && has(args.key)",
    ] {
        assert_eq!(holds(condition, r#"{"a": 1, "b": 2, "key": "a"}"#), Ok(true), "{condition}");
    }
}

#[test]
fn only_the_lists_that_a_condition_can_see_count_against_its_loops() {
    let args = format!(r#"{{"a": [1], "other": {:?}}}"#, [0; 2100]);
    assert_eq!(holds("args.a.all(x, args.a.all(y, x == y))", &args), Ok(true));
    assert!(holds("args.other.all(x, args.other.all(y, x == y))", &args).is_err());
}

#[test]
fn matches_works_in_both_forms_with_any_pattern_however_often() {
    let args = r#"{"text": "web-1", "small": "^web-\\d$", "large": "^\\w{1,40}-1$", "bad": "(", "number": 1}"#;
    for _ in 0..2 {
        assert_eq!(holds("args.text.matches(args.small) && matches(args.text, args.large)", args), Ok(true));
        assert_eq!(holds("args.text.matches('^db')", args), Ok(false));
        assert!(
            holds("args.text.matches(args.bad)", args).is_err() && holds("args.number.matches('1')", args).is_err()
        );
    }
}

#[test]
fn a_tool_may_be_listed_twice_alike() {
    let policy = load_with("version: 1\nmanifests: [tools.json, tools.json]", r#"[{"name": "t"}]"#).unwrap();
    assert_eq!([Level::Read, Level::Destructive].map(|level| policy.catalog.count(level)), [0, 1]);
}

#[test]
fn a_closing_document_marker_is_no_second_document() {
    for ending in ["---", "---\n", "---  \r\n\r\n", "--- # end\n# more\n---\n...\n", "...\n---\n"] {
        let policy = format!("---\nversion: 1\nmanifests: [tools.json]\nautonomy: L3\n{ending}");
        let policy = load_with(&policy, &format!("[{{\"name\": \"t\"}}]\n{ending}")).unwrap();
        assert_eq!((policy.autonomy, policy.catalog.listed_level("t")), (Autonomy::L3, Some(Level::Destructive)));
    }
    for ending in ["---\nautonomy: L2\n", "---\n---\nautonomy: L2\n---\n", "--- {autonomy: L2}\n"] {
        assert!(load(ending).err().unwrap().contains("one YAML document"), "{ending}");
    }
    assert!(load_with("---\n", "").err().unwrap().contains("is empty"));
    let text = "a: |\n  ---\n  # kept\n";
    assert_eq!(yaml::without_empty_documents(&format!("{text}---\n")), text);
}

#[test]
fn an_unquoted_pattern_is_told_to_take_quotes() {
    for tools in ["[*]", "[*_pods]", "[get_*, *]", "*", "\n  - *", "\n  - *_pods", "[*.delete]", "[**]"] {
        let error = load(&format!("rules:\n- name: r\n  effect: deny\n  tools: {tools}\n")).err().unwrap();
        let line = 5 + tools.matches('\n').count();
        assert!(error.starts_with(&format!("policy.yaml:{line}: ")) && error.contains("quote the pattern"), "{error}");
    }
    assert!(load("roles: {admin: &all [a], viewer: *all}").is_ok());
}

#[test]
fn a_mistake_in_who_approves_or_what_stands_is_named() {
    let rule = |effect, rest: &str| format!("rules:\n- name: r\n  effect: {effect}\n  {rest}");
    let quorum = |keys: &str| rule("require_approval", &format!("quorum: {{{keys}}}"));
    let remember = |keys: &str| rule("remember", &format!("remember: {{{keys}}}"));
    let long = "x".repeat(1025);
    let many = (0..33).map(|n| format!("p{n}")).collect::<Vec<_>>().join(", ");
    let cases = [
        (rule("deny", "remember: {scope: '[tool]', for: 1h}"), "5: rules[0].remember: only `effect: remember`"),
        (rule("remember", "level: read"), "3: rules[0].level: only `effect: set_level`"),
        (rule("remember", "quorum: {others: 1}"), "5: rules[0].quorum: only `effect: require_approval`"),
        (rule("remember", ""), "3: rules[0].remember: add it, as in"),
        (remember("for: 1h"), "5: rules[0].remember: add the missing key `scope`"),
        (remember("scope: '[tool]'"), "5: rules[0].remember: add the missing key `for`"),
        (remember("scope: '[tool]', for: 0s"), "5: rules[0].remember.for: the duration must be above zero"),
        (remember("scope: '[tool]', for: 1h, calls: 0"), "5: rules[0].remember.calls: it is at least 1"),
        (remember("scope: '[tool]', for: 1h, call: 1"), "5: rules[0].remember.call: unknown key `call`; did you"),
        (remember("scope: '[arg.a]', for: 1h"), "5: rules[0].remember.scope: unknown variable `arg`"),
        (remember("scope: '[tool', for: 1h"), "5: rules[0].remember.scope: not valid CEL"),
        (remember("scope: '\"in \" + args.a', for: 1h"), "5: rules[0].remember.scope: a scope is a list"),
        (rule("deny", "pending_for: 1h"), "3: rules[0].pending_for: only the effects require_approval"),
        (rule("unattended", "valid_for: 1h"), "3: rules[0].valid_for: only the effects"),
        (rule("deny", "remind_every: 1h"), "3: rules[0].remind_every: only the effects"),
        (rule("propose", "remind_every: 999ms"), "3: rules[0].remind_every: it is at least 1s"),
        (rule("propose", "pending_for: 0s"), "5: rules[0].pending_for: the duration must be above zero"),
        (rule("propose", "valid_for:"), "5: rules[0].valid_for: the key has no value"),
        (quorum("others: 1, role: none"), "5: rules[0].quorum: a quorum's role is viewer"),
        (quorum("from: [a]"), "5: rules[0].quorum: `from` says who counts among `others`"),
        (quorum("requester: false, others: 1, instead: [a]"), "5: rules[0].quorum: `instead` gives the requester's"),
        (quorum("after: 1m"), "5: rules[0].quorum: `after` is the wait for those in `instead`"),
        (quorum("instead: [a], after: 10"), "5: rules[0].quorum.after: `10` is not a duration"),
        (quorum("others: 1, from: []"), "5: rules[0].quorum: `from` takes 1 to 32"),
        (quorum("others: 1, from: a"), "5: rules[0].quorum.from: expected a list"),
        (quorum(&format!("instead: [{many}]")), "5: rules[0].quorum: `instead` takes 1 to 32"),
        (quorum(&format!("instead: [{long}]")), "5: rules[0].quorum: `instead` has a name that is"),
        (quorum("instead: [' ']"), "5: rules[0].quorum: `instead` has an entry that names nobody"),
        (quorum("instead: ['group:']"), "5: rules[0].quorum: `instead` has an entry that names nobody"),
        ("groups:\n  g: a".into(), "3: groups.g: invalid type: string \"a\", expected a list of subjects"),
        ("groups:\n  g: {fiel: a}".into(), "3: groups.g.fiel: unknown key `fiel`; did you mean `file`?"),
        ("groups:\n  g: {file: gone.txt}".into(), "3: groups.g: cannot read gone.txt"),
        ("groups:\n  g: [' ']".into(), "3: groups.g: an entry names nobody"),
        ("groups:\n  g: ['group:h']".into(), "3: groups.g: a group holds subjects, not groups"),
        (format!("groups:\n  g: [{long}]"), "3: groups.g: a member's name is"),
        ("groups:\n  'group:g': [a]".into(), "3: groups.group:g: give the group a plain name"),
        ("groups:\n  ' ': [a]".into(), "3: groups. : give the group a plain name"),
    ];
    let wrong = cases.iter().filter_map(|(policy, expected)| {
        let error = load(policy).err().unwrap_or_else(|| "accepted".into());
        (!error.starts_with(&format!("policy.yaml:{expected}"))).then(|| format!("{expected}, but {error:.200}"))
    });
    assert_eq!(wrong.collect::<Vec<_>>(), [""; 0]);
}

/// A policy whose admins are the members of a group file.
fn load_group(members: &str) -> Result<Policy, String> {
    let policy = "version: 1\ngroups: {g: {file: g.txt}}\nroles: {admin: ['group:g']}";
    load_files(&[("policy.yaml", policy), ("g.txt", members)])
}

#[test]
fn a_group_file_means_the_same_however_it_was_saved() {
    for text in [
        "a@x.io\nb@x.io\n",
        "\u{feff}a@x.io\r\nb@x.io",
        "\n# this week\n\n  a@x.io\t\n \r\nb@x.io\n\n",
        "# this week\ra@x.io\rb@x.io\r",
        "A@X.IO\nB@x.io\nb@x.io\n",
    ] {
        let roles = load_group(text).unwrap().roles;
        assert_eq!(
            Vec::from_iter(roles.members_of(&subject("g")).unwrap()),
            [&subject("a@x.io"), &subject("b@x.io")],
            "{text:?}"
        );
        assert_eq!(roles.of(Some(&Person::named(subject("a@x.io")))), Role::Admin, "{text:?}");
    }
    assert_ne!(load_group("a@x.io").unwrap().version, load_group("b@x.io").unwrap().version);
    assert!(load_group(&"#".repeat(1 << 20)).is_ok());
}

#[test]
fn a_mistake_in_a_group_file_names_that_file_and_its_line() {
    for (text, expected) in [
        ("a\r\n\r\nb,c\r\n", "g.txt:3: write one subject a line"),
        ("a;b", "g.txt:1: write one subject a line"),
        ("a\nb # away", "g.txt:2: write one subject a line"),
        ("\"a\"", "g.txt:1: write one subject a line"),
        ("# all\ngroup:h", "g.txt:2: a group holds subjects, not groups"),
        (&"x".repeat(1025), "g.txt:1: a member's name is"),
        (&"a\n".repeat((1 << 19) + 1), "policy.yaml:2: groups.g: cannot read g.txt"),
    ] {
        let error = load_group(text).err().unwrap();
        assert!(error.starts_with(expected), "{expected}: {error}");
    }
}

#[test]
fn an_explanation_of_content_masks_the_calls_secrets() {
    let policy = load("tools: {t: {level: confirm, writes: [path]}}").unwrap();
    let explained = |key: &str| {
        let args = format!(r#"{{"path": "/hunter2-hunter2/a", "{key}": "hunter2-hunter2"}}"#);
        let answer = (Reason::RoleTooLow, "", "");
        let steps = ask(&args, &Declared::default(), |question| policy.explain(&Call::default(), question, answer));
        steps.into_iter().find(|step| step.name == "content").unwrap().detail
    };
    assert!(explained("note").contains("hunter2"));
    assert!(!explained("password").contains("hunter2"));
}
