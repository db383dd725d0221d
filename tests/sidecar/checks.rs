//! Who may call what: roles, levels, autonomy, declared metadata, manifests and rules.

use crate::support::*;

#[test]
fn each_level_needs_its_role() {
    let sidecar = Sidecar::start();
    let answer = sidecar.check(&read().by(VICTOR)).allowed();
    assert_eq!((answer.level(), &answer.policy_version), (Level::Read, &sidecar.status().policy_version));
    assert!(answer.approval.is_none() && answer.grant.is_empty());

    sidecar.check(&scale(1).by(VICTOR)).denied(Reason::RoleTooLow);
    sidecar.check(&delete().by(BOB)).denied(Reason::RoleTooLow);
    sidecar.check(&call("get_secret").by(BOB)).denied(Reason::RoleTooLow);
    sidecar.check(&call("get_secret")).allowed();
    let held = [sidecar.raise(&scale(1).by(BOB)), sidecar.raise(&delete())];
    assert_eq!(sidecar.open_ids(), held, "nobody is asked about a refused call");
}

#[test]
fn autonomy_binds_even_an_admin() {
    let sidecar = Sidecar::start_with("autonomy: L3");
    sidecar.check(&scale(1)).held();
    sidecar.check(&delete()).denied(Reason::AutonomyTooLow);
    sidecar.check(&delete().capped(Autonomy::L4)).denied(Reason::AutonomyTooLow);
    sidecar.check(&scale(1).capped(Autonomy::L2)).denied(Reason::AutonomyTooLow);

    sidecar.reload(&format!("{POLICY}autonomy: L2"));
    sidecar.check(&read()).allowed();
    sidecar.check(&scale(1)).denied(Reason::AutonomyTooLow);
    sidecar.check(&call("create_silence")).held();
}

#[test]
fn the_first_step_that_applies_decides() {
    let sidecar = Sidecar::start_with("autonomy: L3\nrules: [{name: never, when: 'true', effect: deny}]");
    sidecar.check(&call("unheard_of").by_nobody()).denied(Reason::UnknownTool);
    sidecar.check(&delete().by_nobody()).denied(Reason::UnknownRequester);
    sidecar.check(&delete().by(BOB)).denied(Reason::RoleTooLow);
    sidecar.check(&delete()).denied(Reason::AutonomyTooLow);
    sidecar.check(&scale(1)).denied(Reason::RuleDenied);
    sidecar.check(&read()).denied(Reason::RuleDenied);
}

#[test]
fn a_call_for_nobody_only_reads_whatever_the_default_role() {
    let sidecar = Sidecar::start();
    sidecar.reload(&POLICY.replace("roles:", "roles:\n  default: operator"));
    sidecar.check(&scale(1).by(VICTOR)).held();
    sidecar.check(&read().by_nobody()).allowed();
    sidecar.check(&scale(1).by_nobody()).denied(Reason::UnknownRequester);

    sidecar.reload(&POLICY.replace("roles:", "roles:\n  default: none"));
    sidecar.check(&read().by(BOB)).allowed();
    assert_eq!(sidecar.check(&read().by(VICTOR)).verdict(), Verdict::Deny);
    assert_eq!(sidecar.check(&read().by_nobody()).verdict(), Verdict::Deny);
}

#[test]
fn only_email_addresses_ignore_case_and_no_subject_is_a_group() {
    let mut sidecar = Sidecar::prepare(&POLICY.replace("admin: [", "admin: [U01AB, kim@example.com, "));
    sidecar.launch();
    assert_eq!(sidecar.raise(&delete().by("  ALICE@example.COM ")), sidecar.raise(&delete()));
    sidecar.check(&delete().by("U01AB")).held();
    sidecar.check(&delete().by("u01ab")).denied(Reason::RoleTooLow);
    // The Kelvin sign, which Unicode lower-cases to "k".
    sidecar.check(&delete().by("\u{212a}im@example.com")).denied(Reason::RoleTooLow);
    sidecar.check(&scale(1).by("group:sre")).denied(Reason::RoleTooLow);
}

#[test]
fn declared_metadata_tightens_a_listed_tool_and_never_loosens_it() {
    let sidecar = Sidecar::start();
    let needing = |role: Role| ToolMetadata { level: Level::Read.into(), required_role: role.into(), ..<_>::default() };

    assert_eq!(sidecar.check(&delete().declaring(Level::Read)).held().level(), Level::Destructive);
    sidecar.check(&call("get_secret").by(BOB).with_metadata(needing(Role::Viewer))).denied(Reason::RoleTooLow);
    sidecar.check(&call("get_secret").by(BOB).declaring(Level::Confirm)).denied(Reason::RoleTooLow);

    assert_eq!(sidecar.check(&read().declaring(Level::Confirm)).held().level(), Level::Confirm);
    sidecar.check(&read().by(BOB).with_metadata(needing(Role::Admin))).denied(Reason::RoleTooLow);
    sidecar.check(&scale(1).by(BOB).declaring(Level::Destructive)).denied(Reason::RoleTooLow);
    let silence = call("create_silence").capped(Autonomy::L2);
    sidecar.check(&silence.declaring(Level::Destructive)).denied(Reason::AutonomyTooLow);

    let hint = ToolMetadata { level: Level::Destructive.into(), advisory: true, ..needing(Role::Admin) };
    sidecar.check(&read().by(VICTOR).with_metadata(hint)).allowed();
}

#[test]
fn declaring_a_higher_level_does_not_escape_a_rule_on_the_listed_level() {
    let sidecar = Sidecar::start_with(
        "rules:
  - {name: by-list, levels: [confirm], when: args.replicas == 1, effect: deny}
  - {name: by-condition, tools: [scale_*], when: level == 'confirm' && args.replicas == 2, effect: deny}",
    );
    for (replicas, rule) in [(1, "by-list"), (2, "by-condition")] {
        assert_eq!(sidecar.check(&scale(replicas)).denied(Reason::RuleDenied).rule, rule);
        assert_eq!(sidecar.check(&scale(replicas).declaring(Level::Destructive)).denied(Reason::RuleDenied).rule, rule);
    }
    sidecar.check(&scale(3).declaring(Level::Destructive)).held();
    sidecar.check(&read().args(json!({"replicas": 1})).declaring(Level::Confirm)).denied(Reason::RuleDenied);
}

#[test]
fn an_unlisted_tool_needs_a_declared_level() {
    let sidecar = Sidecar::start();
    sidecar.check(&call("List_Pods")).denied(Reason::UnknownTool);
    sidecar.check(&call("drain_node").declaring(Level::Unspecified)).denied(Reason::UnknownTool);
    sidecar.check(&call("top_nodes").by(VICTOR).declaring(Level::Read)).allowed();
    let metadata = ToolMetadata { level: Level::Confirm.into(), reason: "evicts pods".into(), ..<_>::default() };
    assert_eq!(sidecar.check(&call("drain_node").with_metadata(metadata)).held().reason, "evicts pods");

    sidecar.reload(&format!("{POLICY}unlisted_tools: deny"));
    sidecar.check(&call("top_nodes").declaring(Level::Read)).denied(Reason::UnknownTool);
}

#[test]
fn manifests_list_tools_in_every_documented_shape() {
    let manifests = "manifests: [own.json, {file: rpc.json, prefix: a/}, {file: result.json, prefix: b/}, \
                     {file: array.json, prefix: c/}]";
    let mut sidecar = Sidecar::prepare(&format!("{POLICY}{manifests}"));
    let own = json!({"tools": [
        {"name": "reboot", "level": "confirm", "reason": "drops connections", "role": "admin"},
        {"name": "delete_volume", "level": "read"},
    ]});
    let mcp = json!([
        {"name": "look", "inputSchema": {}, "annotations": {"readOnlyHint": true}},
        {"name": "add", "inputSchema": {}, "annotations": {"destructiveHint": false}},
        {"name": "plain", "inputSchema": {}},
    ]);
    sidecar.write("own.json", own.to_string());
    sidecar.write("rpc.json", json!({"jsonrpc": "2.0", "id": 1, "result": {"tools": mcp}}).to_string());
    sidecar.write("result.json", json!({"tools": mcp}).to_string());
    sidecar.write("array.json", mcp.to_string());
    sidecar.launch();

    for prefix in ["a/", "b/", "c/"] {
        let levels = ["look", "add", "plain"].map(|name| sidecar.check(&call(&format!("{prefix}{name}"))).level());
        assert_eq!(levels, [Level::Read, Level::Confirm, Level::Destructive], "{prefix}");
    }
    sidecar.check(&call("look")).denied(Reason::UnknownTool);
    sidecar.check(&call("reboot").by(BOB)).denied(Reason::RoleTooLow);
    assert_eq!(sidecar.check(&call("reboot")).held().reason, "drops connections");
    assert_eq!(sidecar.check(&delete()).level(), Level::Destructive, "the policy's own entry wins");
}

#[test]
fn a_deny_rule_reaches_only_its_tools_and_levels() {
    let sidecar = Sidecar::start_with(
        "rules:
  - {name: web-only, levels: [destructive], unless: args.namespace == 'web', effect: deny, message: only web}
  - {name: small, tools: ['*_deployment'], when: args.replicas > 10, effect: deny}",
    );
    let elsewhere = json!({"namespace": "billing", "replicas": 11});
    let answer = sidecar.check(&delete().args(&elsewhere)).denied(Reason::RuleDenied);
    assert_eq!(answer.rule, "web-only");
    assert_has(&answer.message, "only web");
    assert_eq!(sidecar.check(&scale(11)).denied(Reason::RuleDenied).rule, "small");

    sidecar.check(&read().args(&elsewhere)).allowed();
    sidecar.check(&call("create_silence").args(&elsewhere)).held();
    sidecar.check(&scale(10)).held();
    sidecar.check(&delete()).held();
}

#[test]
fn a_condition_sees_every_documented_variable() {
    let rule = "rules:
  - name: exact
    effect: deny
    when: >
      args.n % 2 == 1 && tool == 'list_pods' && level == 'read' && agent == 'ops' &&
      requester == 'bob@example.com' && role == 'operator' && now > timestamp('2020-01-01T00:00:00Z')";
    let mut sidecar = Sidecar::prepare(&format!("{POLICY}{rule}"));
    sidecar.flag("--agent", "ops").launch();
    for odd in [r#"{"n": 5}"#, r#"{"n": 5.0}"#, r#"{"n": 0.5e1}"#, r#"{"\u006e": 9007199254740993}"#] {
        sidecar.check(&read().by("Bob@example.com").args(odd)).denied(Reason::RuleDenied);
    }
    sidecar.check(&read().by(BOB).args(r#"{"n": 4}"#)).allowed();
    sidecar.check(&read().args(r#"{"n": 5}"#)).allowed();
}

#[test]
fn a_condition_that_fails_or_is_no_boolean_denies() {
    let sidecar = Sidecar::start_with("rules: [{name: flagged, when: args.flag, effect: deny}]");
    sidecar.check(&read().args(json!({"flag": false}))).allowed();
    for args in [json!({}), json!({"flag": 0}), json!({"flag": "false"}), json!({"flag": null})] {
        assert_eq!(sidecar.check(&read().args(args)).denied(Reason::RuleError).rule, "flagged");
    }
}

#[test]
fn rules_hold_over_large_arguments_too() {
    let sidecar = Sidecar::start_with("rules: [{name: marked, when: 'args.text.endsWith(\"!\")', effect: deny}]");
    let text = "x".repeat(MIB);
    sidecar.check(&read().args(json!({"text": text}))).allowed();
    sidecar.check(&read().args(json!({"text": text + "!"}))).denied(Reason::RuleDenied);
}

#[test]
fn a_reason_that_the_agent_supplies_is_marked_and_audited() {
    let sidecar = Sidecar::start();
    let declared = ToolMetadata { reason: "is only a dry run".into(), ..Default::default() };
    let [own, listed] =
        [call("create_silence"), scale(1)].map(|call| sidecar.check(&call.with_metadata(declared.clone())).held());
    assert_eq!((listed.reason.as_str(), listed.reason_declared), ("changes the replica count", false));
    assert_has(&sidecar.cli(&["approvals", "show", &own.id]).1, r#"as the agent declares it: "is only a dry run""#);
    assert_eq!(sidecar.events(&[EventKind::ApprovalRequested])[0].message, declared.reason);
}
