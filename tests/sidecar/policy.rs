//! Loading and reloading the policy.

use std::fs;
use std::os::unix::fs::symlink;

use crate::support::*;

fn policy_check(sidecar: &Sidecar) -> (i32, String) {
    run(sayso().args(["policy", "check"]).arg(sidecar.path("policy.yaml")))
}

#[test]
fn only_the_version_is_required_and_json_will_do() {
    let mut sidecar = Sidecar::prepare(r#"{"version": 1}"#);
    assert_eq!(policy_check(&sidecar).0, 0);
    sidecar.launch();
    sidecar.check(&read().declaring(Level::Read)).allowed();
    sidecar.check(&scale(1).declaring(Level::Confirm)).denied(Reason::RoleTooLow);
}

#[test]
fn a_misspelt_key_is_reported_with_file_line_and_fix() {
    let mut sidecar = Sidecar::prepare("version: 1\napprovals:\n  max_pending: 5\n  valid_fro: 10s\n");
    let (code, output) = policy_check(&sidecar);
    assert_eq!(code, 1);
    for said in [output, sidecar.fails_to_launch()] {
        for part in ["policy.yaml:4", "valid_fro", "valid_for"] {
            assert_has(&said, part);
        }
    }
}

#[test]
fn a_mistaken_policy_never_starts() {
    for (policy, cause) in [
        ("", "empty"),
        ("autonomy: L2", "version"),
        ("version: 2", "version"),
        ("version: 1\nautonomy: L2\nautonomy: L4", "autonomy"),
        ("version: 1\nautonomy: L5", "L5"),
        ("version: 1\ntools: {wipe: {level: harmless}}", "harmless"),
        ("version: 1\napprovals: {pending_for: soon}", "pending_for"),
        ("version: 1\naudit: {max_size: 1KiB}", "max_size"),
        ("version: 1\nmanifests: [absent.json]", "absent.json"),
        ("version: 1\nrules: [{name: r, when: argz.a == 1, effect: deny}]", "argz"),
        ("version: 1\nrules: [{name: r, when: shout(tool), effect: deny}]", "shout"),
        ("version: 1\nrules: [{name: r, unless: 'args.a ==', effect: deny}]", "unless"),
    ] {
        let mut sidecar = Sidecar::prepare(policy);
        assert_eq!(policy_check(&sidecar).0, 1, "{policy}");
        assert_has(&sidecar.fails_to_launch(), cause);
    }
}

#[test]
fn a_bad_empty_or_missing_file_leaves_the_last_good_policy_in_force() {
    let sidecar = Sidecar::start();
    let version = sidecar.status().policy_version;
    let mut refusals = sidecar.client("admin").audit(following(&[EventKind::PolicyRefused])).unwrap();

    for (content, cause) in [(Some("version: 1\nrolez: {}"), "rolez"), (Some(""), "empty"), (None, "No such file")] {
        match content {
            Some(content) => sidecar.write("policy.yaml", content),
            None => fs::remove_file(sidecar.path("policy.yaml")).unwrap(),
        }
        assert_has(&refusals.event().message, cause);
        wait_until("the status", || sidecar.status().policy_error.contains(cause));
        wait_until("the log", || sidecar.log().contains(cause));
        wait_until("the metric", || sidecar.metric("sayso_policy_error") == Some(1.0));
        assert_eq!(sidecar.check(&call("get_secret")).allowed().policy_version, version);
        assert_eq!(sidecar.http_get("/readyz").0, 200);
    }

    sidecar.write("policy.yaml", POLICY);
    wait_until("the status to clear", || sidecar.status().policy_error.is_empty());
    wait_until("the metric to clear", || sidecar.metric("sayso_policy_error") == Some(0.0));
    assert_eq!(sidecar.events(&[EventKind::PolicyRefused]).len(), 3);
}

#[test]
fn a_config_map_update_is_picked_up() {
    let mut sidecar = Sidecar::prepare("");
    // As the kubelet does it: the file links through `..data`, which is swapped in one rename.
    let publish = |sidecar: &Sidecar, revision: &str, policy: &str| {
        fs::create_dir(sidecar.path(revision)).unwrap();
        sidecar.write(&format!("{revision}/policy.yaml"), policy);
        symlink(revision, sidecar.path("..next")).unwrap();
        fs::rename(sidecar.path("..next"), sidecar.path("..data")).unwrap();
    };
    publish(&sidecar, "..1", &format!("{POLICY}autonomy: L4"));
    fs::remove_file(sidecar.path("policy.yaml")).unwrap();
    symlink("..data/policy.yaml", sidecar.path("policy.yaml")).unwrap();
    sidecar.launch();
    let first = sidecar.check(&read()).policy_version;
    sidecar.check(&delete()).held();

    sidecar.reload_by(|| publish(&sidecar, "..2", &format!("{POLICY}autonomy: L3")));
    let second = sidecar.check(&delete()).denied(Reason::AutonomyTooLow).policy_version;
    let mut loads = sidecar.client("admin").audit(following(&[EventKind::PolicyLoaded])).unwrap();
    assert_eq!([loads.event().policy_version, loads.event().policy_version], [first, second]);
}

#[test]
fn a_manifest_is_reloaded_like_the_policy() {
    let mut sidecar = Sidecar::prepare(&format!("{POLICY}manifests: [tools.json]"));
    let manifest = |level| json!({"tools": [{"name": "reboot", "level": level}]}).to_string();
    sidecar.write("tools.json", manifest("read"));
    sidecar.launch();
    sidecar.check(&call("reboot")).allowed();

    sidecar.reload_by(|| sidecar.write("tools.json", manifest("confirm")));
    sidecar.check(&call("reboot")).held();

    sidecar.write("tools.json", r#"{"tools": ["#);
    wait_until("the error", || sidecar.status().policy_error.contains("tools.json"));
    sidecar.check(&call("reboot")).held();
}

#[test]
fn the_policy_in_force_is_applied_again_when_an_approval_is_spent() {
    let sidecar = Sidecar::start();
    let id = sidecar.raise_and_approve(&scale(1));
    for (policy, reason) in [
        (POLICY.replace("alice@example.com, ", ""), Reason::RoleTooLow),
        (format!("{POLICY}rules: [{{name: r, when: args.replicas == 1, effect: deny}}]"), Reason::RuleDenied),
        (POLICY.replace("{level: confirm, reason", "{level: destructive, reason"), Reason::ApprovalMismatch),
    ] {
        sidecar.reload(&policy);
        sidecar.check(&scale(1).resuming(&id)).denied(reason);
        sidecar.check(&scale(1).resuming(&id).by_nobody()).denied(reason);
    }
    sidecar.reload(POLICY);
    sidecar.check(&scale(1)).spends(&id);
}
