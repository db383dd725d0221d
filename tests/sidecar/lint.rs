//! `sayso policy lint`. Each finding comes with the nearest policy that has none.

use crate::support::*;

const MANIFEST: &str = r#"{"tools": [
  {"name": "pods_get", "annotations": {"readOnlyHint": true}, "inputSchema": {"properties": {"name": {}}}},
  {"name": "pods_delete", "inputSchema": {"properties": {"name": {}, "namespace": {}}}},
  {"name": "pods_exec", "inputSchema": {"properties": {}, "additionalProperties": true}}
]}"#;

fn checks(policy: &str) -> Vec<String> {
    let (code, text) =
        Folder::with(&[("policy.yaml", policy), ("tools.json", MANIFEST)]).run("policy lint --format json");
    let findings = json_of((code, text))["findings"].as_array().unwrap().clone();
    assert_eq!(code, i32::from(!findings.is_empty()));
    findings.iter().map(|finding| finding["check"].as_str().unwrap().to_owned()).collect()
}

#[track_caller]
fn finds(check: &str, policy: &str, (mistake, fix): (&str, &str)) {
    assert_eq!(checks(policy), [check], "{policy}");
    assert_eq!(checks(&policy.replace(mistake, fix)), [""; 0], "{fix}");
}

fn with_rule(rule: &str) -> String {
    format!("{POLICY}manifests: [tools.json]\nrules:\n- {{name: r, {rule}}}\n")
}

#[test]
fn the_first_known_verb_of_a_read_tools_name_decides() {
    let is_flagged = |name: &str| !checks(&format!("version: 1\ntools: {{'{name}': {{level: read}}}}")).is_empty();
    for name in ["kafka_delete_topic", "k8s.deletePod", "github/create-issue", "DROP_TABLE", "HTTPPost"] {
        assert!(is_flagged(name), "{name}");
    }
    for name in ["get_loki_label_values", "github/getDeployStatus", "frobnicate_topic", "settings", "deleted_items"] {
        assert!(!is_flagged(name), "{name}");
    }
}

#[test]
fn an_exemption_needs_a_reason_and_a_use() {
    let tool = |entry| format!("version: 1\ntools: {{delete_note: {{{entry}}}}}");
    finds("read-tool-writes", &tool("level: read"), ("read", "read, lint_exempt: only its own notes"));
    finds("exemption-without-reason", &tool("level: read, lint_exempt: ' '"), ("' '", "only its own notes"));
    finds("stale-exemption", &tool("level: confirm, lint_exempt: its own"), ("confirm", "read"));
}

#[test]
fn a_rule_must_reach_a_tool() {
    finds("no-such-tool", &with_rule("tools: [list_pods, '*_deploymnet'], effect: deny"), ("mnet", "ment"));
    finds(
        "no-such-tool",
        &with_rule("tools: [list_pods], levels: [destructive], effect: deny"),
        ("[destructive]", "[read]"),
    );
}

#[test]
fn an_unattended_rule_must_be_able_to_apply() {
    let alone = with_rule("tools: [scale_deployment], effect: unattended");
    finds(
        "unattended-never-applies",
        &with_rule("tools: [delete_volume], effect: unattended"),
        ("[delete_volume]", "[create_silence]"),
    );
    finds("unattended-never-applies", &with_rule("when: 'false', effect: unattended"), ("false", "true"));
    finds("unattended-never-applies", &format!("{alone}autonomy: L2\n"), ("\nautonomy: L2", ""));
    finds(
        "unattended-never-applies",
        &format!("{alone}- {{name: all, effect: require_approval}}\n"),
        ("name: all", "name: all, when: has(args.x)"),
    );
}

#[test]
fn a_quorum_must_be_one_that_the_listed_people_can_meet() {
    let quorum = |tool, quorum| with_rule(&format!("tools: [{tool}], effect: require_approval, quorum: {{{quorum}}}"));
    // There are two admins. One of them asks for a destructive tool, but an operator may ask for a confirm one.
    finds("quorum-cannot-be-met", &quorum("delete_volume", "others: 2"), ("others: 2", "others: 1"));
    finds("quorum-cannot-be-met", &quorum("scale_deployment", "others: 3, role: admin"), ("others: 3", "others: 2"));
    finds(
        "quorum-cannot-be-met",
        &quorum("delete_volume", "others: 9, role: admin"),
        ("9, role: admin", "9, role: operator"),
    );
}

#[test]
fn a_service_can_ask_but_is_no_voter() {
    let policy = "version: 1
roles: {admin: [a, b, 'service:alerts']}
tools: {t: {level: destructive}}
rules: [{name: r, effect: require_approval, quorum: {requester: false, others: 3}}]";
    finds("quorum-cannot-be-met", policy, ("others: 3", "others: 2"));
    assert_eq!(
        checks(&policy.replace("others: 3", "others: 2").replace(", 'service:alerts'", "")),
        ["quorum-cannot-be-met"]
    );
}

#[test]
fn an_argument_must_be_in_some_schema_of_the_rules_tools() {
    for condition in ["args.namspace == 1", "has(args.namspace)", "args[\"namspace\"] == 1", "\"namspace\" in args"] {
        let policy = with_rule(&format!("tools: [pods_get, pods_delete], when: '{condition}', effect: deny"));
        finds("no-such-argument", &policy, ("namspace", "namespace"));
        assert_eq!(checks(&policy.replace("pods_get", "pods_exec")), [""; 0]);
    }
}

#[test]
fn a_finding_names_its_file_and_line_in_every_format() {
    let manifest = "[\r\n{\"name\": \"a\"},\r\n\r\n{\"name\": \"drop_100%\\n::x\", \"level\": \"read\"}]";
    let folder = Folder::with(&[
        ("policy.yaml", "version: 1\nmanifests: ['a,b.json']"),
        ("a,b.json", manifest),
        ("bad.yaml", "version: 1\nrols: {}"),
    ]);
    assert_has(&folder.run("policy lint").1, "a,b.json:4: read-tool-writes: `drop_100%\\n::x`");
    assert_has(
        &folder.run("policy lint --format github").1,
        "::error file=a%2Cb.json,line=4,title=read-tool-writes::`drop_100%25\\n::x`",
    );
    assert_has(
        &folder.run("policy lint bad.yaml --format github").1,
        "::error file=bad.yaml,line=2,title=invalid::rols: unknown key",
    );
}
