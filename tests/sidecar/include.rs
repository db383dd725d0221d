//! One policy in several files.

use std::fs;

use crate::support::*;

const ORG: &str = "version: 1
include: [people.yaml]
autonomy: L3
unlisted_tools: deny
approvals: {pending_for: 1h, valid_for: 10m}
manifests: [tools.json]
tools:
  Bash: {level: confirm, shell: command}
  drop: {level: confirm}
rules:
  - {name: no-force, when: has(args.force), effect: deny}
";
const PEOPLE: &str = "version: 1
roles: {default: none, admin: ['group:sre', carol]}
groups: {sre: {file: sre.txt}}
";
const AGENT: &str = "version: 1
include: [../org/org.yaml, ../org/people.yaml]
autonomy: L4
approvals: {pending_for: 2h}
roles: {viewer: [carol, é], admin: [007, 110169484474386276334]}
groups: {sre: [bob]} # é
tools:
  Bash: {level: confirm, reason: runs a command, reads: []}
  drop: {level: destructive}
rules:
  - {name: alone, tools: [Bash], effect: unattended}
  - {name: few, tools: [drop], effect: limit, limit: {calls: 5, sum: '1', max: 2.50, per: 1h}}
";
const CASES: &str = "version: 1
cases:
  - name: roles and groups add up, and the including file's tools and values win
    args: {command: ls}
    table:
      alice: {look: allow, Bash: read_only, drop: held, other: unknown_tool}
      bob: {drop: held}
      carol: {drop: held}
      '007': {drop: held}
      '110169484474386276334': {drop: held}
      dana: {look: role_too_low}
  - {name: an included rule, check: {tool: look, args: {force: 1}, subject: bob}, expect: deny, rule: no-force}
  - {name: times, check: {tool: drop, subject: bob}, expect: held, approval: {pending_for: 2h, valid_for: 10m}}
";

fn folder(changed: &[(&str, &str)]) -> Folder {
    let folder = Folder::with(&[]);
    let files = [
        ("org/org.yaml", ORG),
        ("org/people.yaml", PEOPLE),
        ("org/sre.txt", "alice\n"),
        ("org/tools.json", r#"{"tools": [{"name": "look", "level": "read"}]}"#),
        ("ops/policy.yaml", AGENT),
        ("ops/policy.test.yaml", CASES),
    ];
    for (name, text) in files.iter().chain(changed) {
        let path = folder.0.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    folder
}

#[test]
fn included_files_add_up_and_what_show_prints_means_the_same() {
    let (code, merged) = folder(&[]).run("policy show ops/policy.yaml");
    assert_eq!(code, 0, "{merged}");
    assert_lacks(&merged, "include");
    for policy in [AGENT, &merged] {
        let (code, text) = folder(&[("ops/policy.yaml", policy)]).run("policy test ops/policy.yaml");
        assert_eq!(code, 0, "{text}\n{policy}");
    }
}

#[test]
fn a_mistake_names_its_own_file_and_line() {
    let org = |from, to| ("org/org.yaml", ORG.replace(from, to));
    let people = |from, to| ("org/people.yaml", PEOPLE.replace(from, to));
    for ((file, text), said) in [
        (org("has(args.force)", "has("), "org/org.yaml:11: rules[0].when"),
        (
            org("no-force", "alone"),
            "ops/policy.yaml:11: rules[0].name: another rule is named `alone`, at ops/../org/org.yaml:11",
        ),
        (org("people.yaml", "absent.yaml"), "org/org.yaml:2: include[0]: cannot read ops/../org/absent.yaml"),
        (org("tools.json", "absent.json"), "org/org.yaml:6: manifests[0]"),
        (people("carol", "''"), "org/people.yaml:2: roles.admin"),
        (people("groups:", "grups:"), "org/people.yaml:3"),
        (people("sre.txt", "absent.txt"), "org/people.yaml:3: groups.sre"),
        (
            people("groups:", "include: [../ops/policy.yaml]\ngroups:"),
            "org/people.yaml:3: include[0]: ops/../org/../ops/policy.yaml leads back",
        ),
    ] {
        let (code, output) = folder(&[(file, &text)]).run("policy check ops/policy.yaml");
        assert_eq!(code, 1, "{output}");
        assert_has(&output, said);
    }
    let (file, text) = people("{sre:", "{idle: [x], sre:");
    let (other, rule) = org("when:", "tools: [lok], when:");
    let findings = folder(&[(file, &text), (other, &rule)]).run("policy lint ops/policy.yaml").1;
    ["people.yaml:3: unused-group", "org.yaml:11: no-such-tool"].iter().for_each(|part| assert_has(&findings, part));
}

#[test]
fn an_included_file_reloads_with_the_policy_and_counts_in_its_version() {
    let mut sidecar = Sidecar::prepare(&format!("{POLICY}include: [org.yaml]"));
    sidecar.write("org.yaml", "version: 1");
    sidecar.launch();
    let before = sidecar.check(&read()).allowed().policy_version;
    sidecar.reload_by(|| sidecar.write("org.yaml", "version: 1\nrules: [{name: never, effect: deny}]"));
    assert_ne!(sidecar.check(&read()).denied(Reason::RuleDenied).policy_version, before);
    let shown: GetPolicyResponse = sidecar.client("admin").call("AdminService/GetPolicy", GetPolicyRequest {}).unwrap();
    assert_has(&shown.text, "# Included: org.yaml\nversion: 1\nrules: [{name: never");
}
