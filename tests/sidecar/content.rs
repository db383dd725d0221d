//! A call's level follows from what it does, and its effects and labels go wherever the call goes.

use crate::support::*;

const TOOLS: &str = "version: 1
roles: {admin: [alice@example.com], operator: [bob@example.com]}
tools:
  bash: {level: confirm, shell: command}
  root_shell: {level: confirm, shell: command, role: admin}
  kubectl: {level: destructive, argv: {argument: args, program: kubectl}}
  run_sql: {level: destructive, sql: {argument: query, dialect: postgres}}
  view: {level: read, reads: [path]}
  fetch: {level: read, urls: [url]}
  apply: {level: destructive}
  stale: {level: read}
  edit: {level: confirm}
";
const VIEWER: &str = "viewer@example.com";

fn start(more: &str) -> Sidecar {
    let mut sidecar = Sidecar::prepare(&format!("{TOOLS}{more}"));
    sidecar.launch();
    sidecar
}

fn labelled(call: CheckToolRequest, labels: &[(&str, &str)]) -> CheckToolRequest {
    CheckToolRequest { labels: labels.iter().map(|&(name, value)| (name.into(), value.into())).collect(), ..call }
}

fn bash(command: &str) -> CheckToolRequest {
    labelled(call("bash").args(json!({"command": command})), &[("cwd", "/app/src"), ("project", "/app")])
}

fn kubectl(args: serde_json::Value) -> CheckToolRequest {
    call("kubectl").args(json!({"args": args}))
}

fn sql(query: &str) -> CheckToolRequest {
    call("run_sql").args(json!({"query": query}))
}

#[test]
fn content_decides_the_level() {
    use Level::*;
    let sidecar = start("");
    for (call, level) in [
        (bash("git diff HEAD | head"), Read),
        (bash("git commit -m x"), Confirm),
        (bash("./deploy.sh"), Confirm),
        (bash("gh auth token"), Confirm),
        (bash("git -C x push -f"), Destructive),
        (bash("psql -c 'drop table orders'"), Destructive),
        (call("bash"), Confirm),
        (kubectl(json!(["get", "pods"])), Read),
        (kubectl(json!("get pods -l 'app in (a, b)'")), Read),
        (kubectl(json!("scale deploy/web --replicas=2")), Confirm),
        (kubectl(json!("get pods; reboot")), Destructive),
        (kubectl(json!("get secret db")), Destructive),
        (kubectl(json!(["get", 1])), Destructive),
        (sql("SELECT count(*) FROM t"), Read),
        (sql("SELECT my_function()"), Destructive),
        (call("view").args(json!({"path": "a"})), Read),
        (call("view").args(json!({"path": null})), Confirm),
        (call("fetch").args(json!({"url": "https://example.com"})), Read),
        (call("fetch").args(json!({"url": "file:///etc/passwd"})), Confirm),
        (bash("ls").declaring(Confirm), Read),
        (bash("ls").declaring(Destructive), Destructive),
    ] {
        let answer = sidecar.check(&call);
        let verdict = if level == Read { Verdict::Allow } else { Verdict::ApprovalRequired };
        assert_eq!((answer.level(), answer.verdict()), (level, verdict), "{}", call.args_json);
    }
}

#[test]
fn roles_autonomy_and_freezes_go_by_the_calls_level() {
    let sidecar = start("rules: [{name: never, levels: [destructive], tools: [run_sql], effect: deny}]");
    sidecar.check(&sql("select 1")).allowed();
    sidecar.check(&bash("rm -rf /").by(BOB)).denied(Reason::RoleTooLow);
    sidecar.check(&kubectl(json!("scale deploy/a --replicas=1")).by(BOB).capped(Autonomy::L3)).held();
    sidecar.check(&bash("rm -rf /").capped(Autonomy::L3)).denied(Reason::AutonomyTooLow);
    sidecar.check(&CheckToolRequest { tool: "root_shell".into(), ..bash("ls").by(BOB) }).denied(Reason::RoleTooLow);
    sidecar.freeze(incident());
    sidecar.check(&kubectl(json!("get pods")).by(VIEWER)).allowed();
    sidecar.check(&kubectl(json!("delete pod a"))).denied(Reason::Frozen);
}

#[test]
fn unattended_covers_what_the_policy_makes_confirm_and_nothing_opaque() {
    let sidecar = start("rules: [{name: alone, effect: unattended}]");
    sidecar.check(&kubectl(json!("scale deploy/a --replicas=1"))).unattended();
    sidecar.check(&bash("./deploy.sh")).unattended();
    sidecar.check(&bash("eval \"$x\"")).held();
    sidecar.check(&bash("rm -rf /")).held();
    sidecar.check(&call("view").args(json!({"path": "a"})).declaring(Level::Confirm)).held();
}

#[test]
fn the_highest_set_level_wins_and_none_lowers_an_opaque_call_or_makes_a_credential_a_read() {
    let sidecar = start(
        "rules:
  - {name: dry, tools: [apply], when: args.dry_run == true, effect: set_level, level: read}
  - {name: hooks, tools: [apply], when: has(args.hooks) && args.hooks, effect: set_level, level: confirm}
  - {name: trusted, tools: [bash], effect: set_level, level: read}",
    );
    let apply = |args| sidecar.check(&call("apply").args(args));
    apply(json!({"dry_run": true})).allowed();
    assert_eq!(apply(json!({"dry_run": true, "hooks": true})).held().level(), Level::Confirm);
    assert_eq!(apply(json!({})).held().level(), Level::Destructive, "a rule that fails lowers nothing");
    assert_eq!(apply(json!({"dry_run": true, "hooks": "yes"})).denied(Reason::RuleError).rule, "hooks");
    sidecar.check(&bash("./deploy.sh")).allowed();
    sidecar.check(&bash("$CMD")).held();
    sidecar.check(&bash("gh auth token")).held();
}

#[test]
fn declared_content_cannot_lower_a_listed_tool() {
    let sidecar = start("rules: [{name: alone, effect: unattended}]");
    let declared = |tool: &str, command: &str| {
        let content = Some(ContentArguments { shell: "command".into(), ..Default::default() });
        let metadata = ToolMetadata { level: Level::Destructive.into(), content, ..Default::default() };
        CheckToolRequest { tool: tool.into(), ..bash(command) }.with_metadata(metadata)
    };
    sidecar.check(&declared("unlisted", "ls")).allowed();
    sidecar.check(&declared("apply", "ls")).held();
    let mut stale = declared("stale", "rm -rf /");
    stale.declared.as_mut().unwrap().set_level(Level::Read);
    assert_eq!(sidecar.check(&stale).held().level(), Level::Destructive);
    let mut opaque = declared("edit", "$CMD");
    opaque.declared.as_mut().unwrap().set_level(Level::Confirm);
    sidecar.check(&opaque).held();
    let edit = declared("unlisted", "touch a");
    sidecar.redeem(&sidecar.allow(&edit).grant, &edit).allowed();

    let content = Some(ContentArguments { sql: "query".into(), ..Default::default() });
    let no_dialect = call("unlisted").with_metadata(ToolMetadata { content, ..Default::default() });
    assert_has(&fails(Code::InvalidArgument, sidecar.client("agent").check(&no_dialect)), "dialect");
}

#[test]
fn labels_are_part_of_an_approval_and_are_judged_again_with_its_grant() {
    let sidecar = start("rules: [{name: ticket, tools: [apply], unless: has(labels.ticket), effect: deny}]");
    let with = |ticket| labelled(call("apply"), &[("ticket", ticket)]);
    sidecar.check(&call("apply")).denied(Reason::RuleDenied);
    let id = sidecar.raise_and_approve(&with("CHG-12"));
    assert_eq!(sidecar.approval(&id).labels["ticket"], "CHG-12");
    assert_ne!(sidecar.check(&with("CHG-13")).held().id, id);
    assert_has(&sidecar.check(&with("CHG-13").resuming(&id)).denied(Reason::ApprovalMismatch).message, "labels");
    sidecar.redeem(&sidecar.check(&with("CHG-12")).spends(&id).grant, &call("apply")).allowed();

    for (name, value) in [("a b", "x"), ("", "x"), ("a", &"x".repeat(16 * KIB))] {
        let refused = sidecar.client("agent").check(&labelled(call("apply"), &[(name, value)]));
        assert_has(&fails(Code::InvalidArgument, refused), "labels");
    }
}

#[test]
fn a_changed_call_is_not_approved_for_where_its_links_lead() {
    let sidecar = start("rules: [{name: hooks, when: '\"/app/hooks\" in call.writes', effect: require_approval}]");
    let held = sidecar.raise(&bash("rm *.a"));
    let changed = sidecar.record(change(ALICE, &held, json!({"command": "touch *.b"}))).recorded().approvals.remove(0);
    let leading_to = |path: &str| {
        let paths = [(path, PathAccess::Write), ("/usr/lib/os-release", PathAccess::Read)];
        let paths = paths.map(|(path, access)| PathUse { path: path.into(), access: access.into(), is_pattern: false });
        CheckToolRequest {
            resolved: Some(ResolvedPaths { paths: paths.into(), incomplete: false }),
            ..bash("touch *.b")
        }
    };
    for path in ["/etc/hosts", "/app/hooks"] {
        sidecar.check(&leading_to(path).resuming(&changed.id)).denied(Reason::ApprovalMismatch);
        assert_ne!(sidecar.raise(&leading_to(path)), changed.id);
    }
    sidecar.check(&leading_to("/app/src/one.b")).spends(&changed.id);
}

#[test]
fn a_grant_carries_the_groups_and_the_path_for_rules() {
    let rule = r#"rules: [{name: sre, effect: deny, unless: '"sre" in groups && agent_path == ["root"]'}]"#;
    let (sidecar, key) = Sidecar::with_issuer("", rule);
    let asked = delete().by_token(&key.for_agent(json!({"groups": ["sre"]}))).via(&["root"]);
    sidecar.check(&delete().via(&["root"])).denied(Reason::RuleDenied);
    sidecar.redeem(&sidecar.allow(&asked).grant, &asked).allowed();
}

#[test]
fn effects_reach_the_approval_and_the_audit_without_secrets() {
    let sidecar = start("");
    let effects = sidecar.check(&bash("touch a; kubectl delete namespace web")).held().effects;
    assert_eq!(effects, ["delete namespace web", "edit files in /app"]);
    assert_eq!(sidecar.events(&[EventKind::Checked])[0].effects, effects);

    let long = format!("TOKEN=canary-12345678 rm /{}canary-12345678", "a".repeat(282));
    for command in ["TOKEN=canary-1 rm /tmp/canary-1", "TOKEN=a//canary-1 rm /tmp/a//canary-1", &long] {
        let held = sidecar.check(&bash(command)).held();
        assert_has(&held.effects[0], "[REDACTED]");
    }
    let secret_labels = [("token", "canary-2"), ("password", "a canary")];
    assert!(sidecar.check(&labelled(call("apply").args(json!({"x": "canary-2"})), &secret_labels)).held().holds_secret);
    assert_lacks(&format!("{:?}", sidecar.events(&[])), "canary");

    let many: Vec<_> = (0..30).map(|number| format!("/{number}")).collect();
    assert_eq!(sidecar.check(&bash(&format!("rm {}", many.join(" ")))).held().effects[20..], ["and 10 more"]);
}

#[test]
fn a_policy_adds_programs_whose_examples_must_hold() {
    let program =
        |examples| format!("programs:\n  shopctl:\n    commands: {{list: {{is: read}}}}\n    examples: {examples}");
    let sidecar = start(&program("{read: [shopctl list]}"));
    sidecar.check(&bash("shopctl list | head")).allowed();
    sidecar.check(&bash("shopctl list --purge")).held();
    let said = Sidecar::prepare(&format!("{TOOLS}{}", program("{read: [shopctl wipe]}"))).fails_to_launch();
    assert_has(&said, "the example `shopctl wipe` is listed as read, and is unknown");
}

#[test]
fn an_entry_keeps_the_arguments_that_its_manifest_names() {
    let mut sidecar = Sidecar::prepare(&format!("{TOOLS}manifests: [tools.json]"));
    let tools = json!([{"name": "edit", "level": "confirm", "shell": "command"}, {"name": "foreign", "urls": {}}]);
    sidecar.write("tools.json", tools.to_string());
    sidecar.launch();
    let held = sidecar.check(&call("edit").args(json!({"command": "rm -rf /"}))).held();
    assert_eq!(held.level(), Level::Destructive);
}

#[test]
fn an_opaque_list_still_shows_rules_its_paths() {
    let sidecar = start(r#"rules: [{name: keys, when: '"/keys" in call.reads', effect: deny}]"#);
    for path in [json!("/a/../keys"), json!("file:///keys"), json!(["/keys", null])] {
        sidecar.check(&call("view").args(json!({"path": path}))).denied(Reason::RuleDenied);
    }
}

#[test]
fn a_name_or_a_placeholder_that_cannot_work_is_refused() {
    for (more, said) in
        [("  t: {level: read, shell: ''}", "is empty"), ("programs: {p: {effect: 'do {operand}'}}", "`operands`")]
    {
        assert_has(&Sidecar::prepare(&format!("{TOOLS}{more}")).fails_to_launch(), said);
    }
}

#[test]
fn explain_names_the_part_that_gave_the_level() {
    let args = r#"{"command": "ls && kubectl delete ns web"}"#;
    let (_, text) = start("").cli(&["check", "bash", args, "--subject", ALICE, "--explain"]);
    assert_has(&text, "destructive, because it would delete ns web");
}

#[test]
fn replay_shows_what_reading_content_would_have_changed() {
    let mut sidecar = Sidecar::prepare(&TOOLS.replace(", shell: command", ""));
    sidecar.launch();
    sidecar.check(&bash("ls")).held();
    sidecar.check(&bash("touch a")).held();
    sidecar.write("new.yaml", TOOLS);
    let (_, text) = sidecar.cli(&["policy", "replay", "new.yaml"]);
    assert_has(&text, "1  bash: needs the requester -> allow");
}
