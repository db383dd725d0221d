//! `sayso doctor`. Its checks of hooks, chat and a fleet are tested beside those.

use std::{fs, os::unix::fs::PermissionsExt};

use crate::support::*;

#[track_caller]
fn says(sidecar: &Sidecar, code: i32, finding: &str) {
    let (found, text) = sidecar.cli(&["doctor", "--policy", "policy.yaml"]);
    assert_has(&text.split_whitespace().collect::<Vec<_>>().join(" "), finding);
    assert_eq!(found, code, "{text}");
}

#[test]
fn it_names_each_fault_and_what_to_do() {
    let (mut sidecar, _) = Sidecar::with_issuer("", "");
    says(&sidecar, 0, "credentials ok: the agent, an approver and an admin are each let in database ok");
    says(&sidecar, 0, "provider ok");

    let token = sidecar.token_file("approver");
    fs::set_permissions(&token, fs::Permissions::from_mode(0o644)).unwrap();
    says(&sidecar, 0, "credentials ok");
    for folder in token.ancestors().skip(1).take_while(|folder| folder.starts_with(sidecar.path(""))) {
        fs::set_permissions(folder, fs::Permissions::from_mode(0o711)).unwrap();
    }
    says(&sidecar, 1, "credentials FAULT: any user may read");
    fs::remove_file(token).unwrap();
    says(&sidecar, 0, "credentials warning: approver.token does not work");

    sidecar.reload(&policy_trusting("jwks_url: 'http://JWKS/absent'").replace("JWKS", &sidecar.http));
    says(&sidecar, 1, "the server answered 404 Not Found Its `jwks_url` is");
    sidecar.write("policy.yaml", "version: 1\nrulez: []");
    wait_until("the refusal", || !sidecar.status().policy_error.is_empty());
    says(&sidecar, 1, "policy FAULT: policy.yaml:2");
    says(&sidecar, 1, "sidecar FAULT: it has refused its policy");
    sidecar.kill();
    says(&sidecar, 1, "Start it with `sayso serve`");
}
