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

fn remembering(keys: &str) -> String {
    with_rule(&format!("{keys}, effect: remember, remember: {{scope: '[args.name]', for: 1h}}"))
}

#[test]
fn a_remember_rule_must_be_able_to_apply() {
    const NEVER: &str = "remember-never-applies";
    let scaling = remembering("tools: [scale_deployment]");
    finds(NEVER, &remembering("tools: [delete_volume, list_pods]"), ("[delete_volume,", "[create_silence,"));
    finds(NEVER, &remembering("levels: [destructive]"), ("[destructive]", "[confirm]"));
    finds(NEVER, &remembering("when: 'false'"), ("false", "true"));
    finds(NEVER, &format!("{scaling}autonomy: L2\n"), ("\nautonomy: L2", ""));
    let narrowed = ("name: all", "name: all, when: has(args.x)");
    for effect in ["require_approval", "propose", "deny", "unattended"] {
        finds(NEVER, &format!("{scaling}- {{name: all, effect: {effect}}}\n"), narrowed);
    }
    finds(NEVER, &format!("{}- {{name: all, effect: propose}}\n", remembering("levels: [confirm]")), narrowed);
    let by_effects = scaling.replace("'[args.name]'", "call.effects");
    finds(NEVER, &by_effects, ("reason: changes the replica count", "writes: [path]"));
}

#[test]
fn a_scope_must_tell_calls_apart_by_arguments_that_exist() {
    let constant = remembering("tools: [scale_deployment]").replace("args.name", "\"scale\"");
    finds("constant-scope", &constant, ("\"scale\"", "\"any call of \" + tool"));
    finds("constant-scope", &constant, ("name: r,", "name: r, when: args.replicas < 5,"));
    let misspelt = remembering("tools: [pods_delete]").replace("args.name", "args.nmae");
    let misspelt = misspelt.replace("\ntools:\n", "\ntools:\n  pods_delete: {level: confirm}\n");
    finds("no-such-argument", &misspelt, ("nmae", "name"));
}

/// Bob is an operator, Carol an admin and Victor a viewer.
fn naming(members: &str, quorum: &str) -> String {
    let rule = with_rule(&format!("tools: [scale_deployment], effect: require_approval, quorum: {{{quorum}}}"));
    format!("{rule}groups: {{dba: [{members}]}}\n").replace(", \"group:sre\"", "")
}

#[test]
fn those_whom_a_quorum_names_must_exist_and_hold_the_role() {
    const UNMET: &str = "quorum-cannot-be-met";
    let from = "others: 1, from: ['group:dba']";
    finds(UNMET, &naming(VICTOR, from), (VICTOR, BOB));
    finds(UNMET, &naming(VICTOR, from), ("operator: [", "operator: ['group:dba', "));
    finds(UNMET, &naming(VICTOR, from), ("operator: [", "operator: ['group:from-a-frontend', "));
    finds(UNMET, &naming(BOB, &format!("{from}, role: admin")), (", role: admin}}", "}}"));
    let twice = naming(BOB, &format!("others: 2, from: ['group:dba', {BOB}]"));
    finds(UNMET, &twice, (&format!("dba: [{BOB}"), &format!("dba: [{CAROL}")));
    let service = naming("'service:x'", from).replace("operator: [", "operator: ['group:dba', ");
    finds(UNMET, &service, ("service:x", "x"));
    finds("no-stand-in", &naming(VICTOR, "instead: ['group:dba']"), (VICTOR, CAROL));
    finds("empty-group", &naming("", from), ("dba: []", &format!("dba: [{BOB}]")));

    let unknown = naming(BOB, "instead: ['group:dba', 'group:oncall']");
    finds("no-such-group", &unknown, ("groups: {", &format!("groups: {{oncall: [{CAROL}], ")));
    finds("no-such-group", &unknown, ("operator: [", "operator: ['group:oncall', "));
    let issuer = "identity: {issuers: [{issuer: 'https://id.example.com', jwks_url: 'https://id.example.com/keys', \
                  requester_audience: a}]}\ngroups:";
    finds("no-such-group", &unknown, ("groups:", issuer));
}

#[test]
fn a_group_must_be_used() {
    let unused = naming(BOB, "others: 0");
    finds("unused-group", &unused, ("others: 0", "instead: ['group:dba']"));
    finds("unused-group", &unused, ("operator: [", "operator: ['group:dba', "));
    finds("unused-group", &unused, ("name: r,", "name: r, when: args.team in groups,"));
    finds("unused-group", &unused.replace("name: r,", "name: r, unless: '\"sre\" in groups',"), ("sre", "dba"));
    let folder =
        Folder::with(&[("policy.yaml", "version: 1\ngroups:\n  a: [x]\n  b: [x]\nroles: {admin: ['group:a']}")]);
    assert_has(
        &folder.run("policy lint").1,
        "policy.yaml:4: unused-group: no role, quorum or condition uses the group `b`",
    );
}

#[test]
fn a_stand_in_and_a_reminder_must_come_before_the_call_expires() {
    let waiting = |keys| with_rule(&format!("effect: require_approval, {keys}"));
    let stand_in = waiting(format!("quorum: {{instead: [{CAROL}], after: 1h}}, pending_for: 60m"));
    finds("too-late", &stand_in, ("60m", "61m"));
    finds("too-late", &stand_in, (", pending_for: 60m", ""));
    finds("too-late", &waiting("remind_every: 1h, pending_for: 60m".into()), ("60m", "61m"));
    finds("too-late", &waiting("remind_every: 5m".into()), ("5m", "4m"));
    finds(
        "too-late",
        &waiting("remind_every: 5m".into()),
        ("rules:", "rules:\n- {name: s, effect: propose, pending_for: 1h}"),
    );
}
