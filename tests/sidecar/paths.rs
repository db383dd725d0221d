//! The paths that a call names, and what its host says that they lead to.

use crate::support::*;

const TOOLS: &str = "  Bash: {level: confirm, shell: command}
rules:
  - {name: keys, when: 'call.reads.exists(path, path.contains(\"/.ssh/\"))', effect: require_approval}
  - {name: home, when: 'has(labels.home) && labels.home in call.searches', effect: deny}
";

fn bash(command: &str) -> CheckToolRequest {
    let labels = [("cwd", "/home/you/app"), ("project", "/home/you/app"), ("home", "/home/you")];
    let labels = labels.map(|(name, path)| (name.into(), path.into())).into();
    CheckToolRequest { labels, ..call("Bash").args(json!({"command": command})) }
}

fn leading_to(command: &str, path: &str, access: PathAccess) -> CheckToolRequest {
    let paths = vec![PathUse { path: path.into(), access: access.into(), is_pattern: false }];
    CheckToolRequest { resolved: Some(ResolvedPaths { paths, incomplete: false }), ..bash(command) }
}

#[test]
fn a_host_is_told_each_path_as_it_was_written() {
    let sidecar = Sidecar::start_with(TOOLS);
    for (command, expected) in [
        ("cat link/../a > b", "Write /home/you/app/b, Read /home/you/app/link/../a"),
        ("rm .{a,b}*", "Delete glob /home/you/app/.a*, Delete glob /home/you/app/.b*"),
        ("cat \"$HOME/k\" \"$x\" $PWD/p", "Read /home/you//k, Read glob /home/you/app/./p"),
        ("for f in ~/k* 1; do cat $f; done", "Read glob /home/you//k*"),
        ("grep -r a", "SearchAll /home/you/app/."),
        ("grep -r a --include='*.py' src", "Search /home/you/app/src"),
        ("grep -r a --include='*.py' --include=.env src", "SearchAll /home/you/app/src"),
        ("rg a src; rg -uu a lib", "SearchAll /home/you/app/lib, Search /home/you/app/src"),
    ] {
        let request = ListPathsRequest { check: Some(bash(command)) };
        let listed: ListPathsResponse = sidecar.client("agent").call("GateService/ListPaths", request).unwrap();
        let show =
            |one: &PathUse| format!("{:?}{} {}", one.access(), if one.is_pattern { " glob" } else { "" }, one.path);
        assert_eq!(listed.paths.iter().map(show).collect::<Vec<_>>().join(", "), expected, "{command}");
    }
    assert_eq!(sidecar.events(&[EventKind::Checked]), []);
}

#[test]
fn rules_and_the_level_go_by_where_they_lead() {
    let sidecar = Sidecar::start_with(TOOLS);
    sidecar.check(&bash("cat k")).allowed();
    let held = sidecar.check(&leading_to("cat k", "/home/you/.ssh/id", PathAccess::Read)).held();
    assert_eq!(held.effects, ["read /home/you/.ssh/id"]);
    sidecar.check(&leading_to("rg a up", "/home/you", PathAccess::Search)).denied(Reason::RuleDenied);
    assert_eq!(sidecar.check(&leading_to("rm -r up/x", "/home/you/x", PathAccess::Delete)).level(), Level::Destructive);
    let incomplete = Some(ResolvedPaths { paths: Vec::new(), incomplete: true });
    sidecar.check(&CheckToolRequest { resolved: incomplete, ..bash("cat *") }).held();
    assert_eq!(
        json_of(sidecar.cli(&["policy", "replay", sidecar.path("policy.yaml").to_str().unwrap(), "--json"]))["changes"],
        json!([])
    );

    for (path, access) in
        [("k", PathAccess::Read), ("/k", PathAccess::Unspecified), (&"/k".repeat(64 * KIB), PathAccess::Read)]
    {
        fails(Code::InvalidArgument, sidecar.client("agent").check(&leading_to("cat k", path, access)));
    }
}

#[test]
fn an_approval_holds_only_while_they_lead_to_the_same_place() {
    let sidecar = Sidecar::start_with(TOOLS);
    let [public, private] =
        ["id.pub", "id"].map(|name| leading_to("cat k", &format!("/home/you/.ssh/{name}"), PathAccess::Read));
    let id = sidecar.raise_and_approve(&public);
    sidecar.check(&private.resuming(&id)).denied(Reason::ApprovalMismatch);
    sidecar.check(&public).spends(&id);

    // Nobody can resolve a changed call's paths before the agent asks about it.
    let changed =
        sidecar.record(change(ALICE, &sidecar.raise(&bash("touch a")), json!({"command": "touch b*"}))).recorded();
    sidecar.check(&leading_to("touch b*", "/home/you/app/b1", PathAccess::Write)).spends(&changed.approvals[0].id);
}
