use super::*;
use crate::time::Span;

#[test]
fn the_limits_have_their_defaults_unless_they_are_written() {
    let Policy { approvals, retention, .. } = load("").unwrap();
    assert_eq!((approvals.rejected_for, approvals.max_raised), (Span::seconds(60), 64 << 20));
    assert_eq!(retention.max_size, 4 << 30);
    assert_eq!(load("approvals: {rejected_for: 5s}").unwrap().approvals.rejected_for, Span::seconds(5));
}

#[test]
fn a_name_or_a_count_is_refused_just_past_what_is_allowed() {
    let names = |count| format!("{:?}", Vec::from_iter((0..count).map(|n| format!("p{n}"))));
    let mark = "rules: [{name: r, effect: mark, mark: {name: '@', for: 1h}}]";
    for (policy, allowed, refused) in [
        ("tools: {'@': {level: read}}", "t", " t"),
        ("tools: {t: {level: read, shell: '@'}}", "a", "a "),
        ("rules: [{name: r, effect: require_approval, quorum: {others: @}}]", "20", "21"),
        ("rules: [{name: r, effect: require_approval, quorum: {instead: @}}]", &names(32), &names(33)),
        (mark, "a", ""),
        (mark, &"a".repeat(64), &"a".repeat(65)),
    ] {
        assert_eq!([allowed, refused].map(|it| load(&policy.replace('@', it)).is_ok()), [true, false], "{policy}");
    }
}

#[test]
fn a_file_is_included_once_and_not_in_a_cycle() {
    let load = |last: &str| {
        load_files(&[
            ("policy.yaml", "version: 1\ninclude: [a.yaml, b.yaml]\nautonomy: L3"),
            ("a.yaml", "version: 1\ninclude: [b.yaml]"),
            ("b.yaml", &format!("version: 1\nautonomy: L2\nrules: [{{name: r, effect: deny}}]\n{last}")),
        ])
    };
    let policy = load("").unwrap();
    assert_eq!((policy.autonomy, policy.rules.all().len()), (Autonomy::L3, 1));
    assert!(policy.text.starts_with("version: 1\ninclude: [a.yaml, b") && policy.text.contains("# Included: b.yaml"));
    assert!(load("include: [./a.yaml]").err().unwrap().contains("leads back to this file"));
}

#[test]
fn a_change_to_any_file_that_was_read_is_seen() {
    let dir = tempfile::tempdir().unwrap();
    let [policy, tools] = ["policy.yaml", "tools.json"].map(|name| dir.path().join(name));
    fs::write(&policy, "version: 1\nmanifests: [tools.json]").unwrap();
    fs::write(&tools, r#"[{"name": "t"}]"#).unwrap();
    let mut sources = Sources::default();
    Policy::load(&policy, &mut sources).unwrap();
    assert_eq!(Vec::from_iter(sources.paths()), [&policy, &tools]);
    assert!(sources.again() == sources && !sources.contradicts(&sources.again()));
    assert_eq!(read_manifest(&tools).unwrap()[0].name, "t");
    fs::write(&tools, "[]").unwrap();
    assert!(sources.contradicts(&sources.again()));
}

#[test]
fn a_policys_own_program_counts_and_its_examples_must_hold() {
    let load = |example| load(&format!("programs: {{shipit: {{is: read, examples: {{read: [{example}]}}}}}}"));
    assert_eq!(load("shipit").unwrap().programs.judge_example("shipit").kind, crate::content::Kind::Read);
    assert!(load("shipit --now").err().unwrap().contains("is listed as read, and is unknown"));
}

#[test]
fn a_servers_own_key_is_refused_only_where_it_is_one_letter_from_ours() {
    let loads = |key| load_with("version: 1\nmanifests: [tools.json]", &format!(r#"[{{"name": "t", "{key}": 1}}]"#));
    assert_eq!(["levels", "label"].map(|key| loads(key).is_ok()), [false, true]);
}

#[test]
fn the_merged_file_means_the_same() {
    let dir = tempfile::tempdir().unwrap();
    let own = "version: 1
include: [team/base.yaml]
roles: {admin: [007, 7]}
console: {}
programs: {shipit: {flags: -v}}
tools: {sh: {level: destructive, reads: []}, cat: {level: read, reads: [to]}}
rules: [{name: l, effect: limit, limit: {sum: args.n, max: 1.50, per: 1h}}]";
    let base = "version: 1
manifests: [a.json, {file: b.json}]
roles: {admin: [a], viewer: [b]}
console: {url: 'https://sayso.example'}
programs: {shipit: {is: read, operands: text}}
tools: {sh: {level: confirm, role: viewer, shell: command}, cat: {level: read, writes: [from]}}";
    fs::create_dir(dir.path().join("team")).unwrap();
    fs::write(dir.path().join("team/base.yaml"), base).unwrap();
    fs::write(dir.path().join("policy.yaml"), own).unwrap();
    let merged = merged(&dir.path().join("policy.yaml")).unwrap();
    let expected = serde_json::json!({
        "version": 1,
        "manifests": ["team/a.json", {"file": "team/b.json"}],
        "roles": {"admin": ["a", "007", 7], "viewer": ["b"]},
        "console": {},
        "programs": {"shipit": {"flags": "-v"}},
        "tools": {
            "sh": {"level": "destructive", "reads": [], "shell": "command"},
            "cat": {"level": "read", "reads": ["to"]},
        },
        "rules": [{"name": "l", "effect": "limit", "limit": {"sum": "args.n", "max": 1.5, "per": "1h"}}],
    });
    assert_eq!(serde_saphyr::from_str::<serde_json::Value>(&merged).unwrap(), expected);
}
