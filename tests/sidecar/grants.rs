//! Grants: issued with an ALLOW, redeemed once, closed by a result.

use std::fs;

use jsonwebtoken::{Algorithm, DecodingKey, Validation, jwk::JwkSet};
use serde_json::Value;

use crate::support::*;

fn verify_offline(sidecar: &Sidecar, grant: &str) -> Value {
    let keys: JwkSet = serde_json::from_str(&sidecar.http_get("/.well-known/jwks.json").1).unwrap();
    let key = keys.find(&jsonwebtoken::decode_header(grant).unwrap().kid.unwrap()).unwrap();
    sayso_core::jwt::install();
    jsonwebtoken::decode(grant, &DecodingKey::from_jwk(key).unwrap(), &Validation::new(Algorithm::EdDSA))
        .unwrap()
        .claims
}

#[test]
fn a_grant_names_its_call_and_the_audit_tells_the_whole_story() {
    let sidecar = Sidecar::start();
    assert_eq!(sidecar.check(&read()).allowed().grant, "");
    let allowed = sidecar.allow(&delete());
    let approval = allowed.approval.unwrap();
    let mut claims = verify_offline(&sidecar, &allowed.grant);
    assert!(claims["exp"].take().as_u64().unwrap() <= unix_time() + 61);
    let expected = json!({
        "jti": allowed.decision_id, "exp": null, "sub": ALICE, "agent": "default", "tool": "delete_volume",
        "level": "destructive", "role": "admin", "args_hash": approval.args_hash, "approvers": [ALICE],
    });
    assert_eq!(claims, expected);

    let respelt = delete().args(r#"{ "name": "cache", "namespace": "w\u0065b" }"#);
    let redeemed = sidecar.redeem(&allowed.grant, &respelt).allowed();
    assert_eq!(
        (&redeemed.decision_id, redeemed.requester.as_str(), redeemed.approvers),
        (&allowed.decision_id, ALICE, strings(&[ALICE]))
    );
    sidecar.client("executor").report(&allowed.decision_id, false, "the volume is in use").unwrap();

    let story = sidecar.audit(StreamAuditRequest { approval_id: approval.id, ..Default::default() });
    use EventKind::*;
    let told: Vec<_> = story
        .iter()
        .filter(|event| event.kind() != Checked)
        .map(|event| (event.kind(), event.actor.as_str()))
        .collect();
    assert_eq!(
        told,
        [
            (ApprovalRequested, ""),
            (ApprovalGiven, ALICE),
            (ApprovalUsed, ""),
            (GrantRedeemed, "executor"),
            (ResultReported, "executor")
        ]
    );
    let end = story.last().unwrap();
    assert_eq!((end.succeeded, end.message.as_str()), (Some(false), "the volume is in use"));
}

#[test]
fn a_grant_is_spent_once_whatever_happens_to_the_replica() {
    let mut sidecar = Sidecar::start();
    let [raced, kept] = [1, 2].map(|replicas| sidecar.allow(&scale(replicas)).grant);
    let verdicts = at_once(16, |_| sidecar.redeem(&raced, &scale(1)).verdict());
    assert_eq!(verdicts.iter().filter(|verdict| **verdict == Verdict::Allow).count(), 1);
    sidecar.lose_replica();
    sidecar.redeem(&raced, &scale(1)).denied(Reason::GrantUsed);
    sidecar.redeem(&kept, &scale(2)).allowed();
}

#[test]
fn a_forged_or_altered_grant_spends_nothing_even_with_the_signing_key() {
    let sidecar = Sidecar::start();
    let grant = sidecar.allow(&scale(1)).grant;
    let kid = jsonwebtoken::decode_header(&grant).unwrap().kid.unwrap();
    let mut altered = claims_of(&grant);
    altered["args_hash"] = sidecar.check(&scale(99)).held().args_hash.into();
    let stolen = pem::parse(fs::read(sidecar.state_dir().join("signing.key")).unwrap()).unwrap();
    let checkpoint = sidecar.events(&[EventKind::Checkpoint]).into_iter().find(|event| !event.signature.is_empty());
    for forged in [
        String::new(),
        Key::new(&kid).sign(&altered),
        Key::new("unknown").sign(&altered),
        hmac(kid.as_bytes(), &altered),
        Key::from_der(&kid, stolen.contents()).sign(&altered),
        checkpoint.unwrap().signature,
    ] {
        sidecar.redeem(&forged, &scale(99)).denied(Reason::GrantInvalid);
    }
    assert_has(&sidecar.redeem(&grant, &scale(99)).denied(Reason::GrantMismatch).message, "arguments");
    let other_tool = call("create_silence").args(scale(1).args_json);
    assert_has(&sidecar.redeem(&grant, &other_tool).denied(Reason::GrantMismatch).message, "tool");
    fails(Code::InvalidArgument, sidecar.client("executor").redeem(&grant, &scale(1).args("[]")));
    fails(Code::PermissionDenied, sidecar.client("agent").redeem(&grant, &scale(1)));
    assert_eq!(sidecar.events(&[EventKind::GrantRefused]).len(), 8);
    sidecar.redeem(&grant, &scale(1)).allowed();
}

#[test]
fn a_grant_expires_and_is_for_one_agent() {
    let mut sidecar = Sidecar::start();
    let lasting = sidecar.allow(&scale(1));
    sidecar.reload(&format!("{POLICY}approvals: {{grant_for: 1s}}"));
    let brief = sidecar.allow(&scale(2)).grant;
    wait_until("the grant's end", || claims_of(&brief)["exp"].as_u64() <= Some(unix_time()));
    sidecar.redeem(&brief, &scale(2)).denied(Reason::GrantExpired);

    sidecar.flag("--agent", "billing").crash_and_restart();
    assert_eq!(sidecar.redeem(&lasting.grant, &scale(1)).denied(Reason::GrantMismatch).requester, "");
    fails(Code::FailedPrecondition, sidecar.client("agent").report(&lasting.decision_id, true, ""));
    sidecar.flag("--agent", "default").crash_and_restart();
    sidecar.redeem(&lasting.grant, &scale(1)).allowed();
}

#[test]
fn a_tightened_policy_stops_a_good_grant_without_spending_it() {
    let sidecar = Sidecar::start();
    let grant = sidecar.allow(&scale(1)).grant;
    sidecar.record(approve(BOB, &sidecar.raise(&scale(2).by(BOB)))).recorded();
    let operators = sidecar.check(&scale(2).by(BOB)).grant;
    for (policy, reason) in [
        ("rules: [{name: r, effect: deny, when: role == 'admin' && args.replicas == 1}]", Reason::RuleDenied),
        ("rules: [{name: r, effect: deny, when: args.gone}]", Reason::RuleError),
        ("rules: [{name: r, effect: propose}]", Reason::ProposeOnly),
        ("rules: [{name: r, effect: require_approval, quorum: {others: 1}}]", Reason::GrantMismatch),
        ("tools: {scale_deployment: {level: destructive}}", Reason::GrantMismatch),
        ("autonomy: L2", Reason::AutonomyTooLow),
        ("unlisted_tools: deny", Reason::UnknownTool),
    ] {
        sidecar.reload(&format!("version: 1\n{policy}"));
        sidecar.redeem(&grant, &scale(1)).denied(reason);
    }
    sidecar.reload("version: 1\ntools: {scale_deployment: {level: confirm, role: admin}}\nrules: [{name: r, effect: require_approval}]");
    sidecar.redeem(&operators, &scale(2)).denied(Reason::RoleTooLow);
    sidecar.redeem(&grant, &scale(1)).allowed();
    sidecar.reload("version: 1");
    sidecar.redeem(&operators, &scale(2)).allowed();
}

#[test]
fn a_call_takes_one_result_and_once_redeemed_only_an_executors() {
    let sidecar = Sidecar::start();
    let agent = sidecar.client("agent");
    let executor = sidecar.client("executor");
    for ungranted in [read(), scale(1), scale(1).by(VICTOR)] {
        fails(Code::FailedPrecondition, agent.report(&sidecar.check(&ungranted).decision_id, true, ""));
    }
    let [own, handed_over] = [2, 3].map(|replicas| sidecar.allow(&scale(replicas)));
    agent.report(&own.decision_id, true, "").unwrap();
    fails(Code::FailedPrecondition, executor.report(&own.decision_id, false, ""));
    sidecar.redeem(&own.grant, &scale(2)).denied(Reason::GrantUsed);

    sidecar.redeem(&handed_over.grant, &scale(3)).allowed();
    fails(Code::FailedPrecondition, agent.report(&handed_over.decision_id, true, ""));
    executor.report(&handed_over.decision_id, false, "").unwrap();
    assert_eq!(sidecar.events(&[EventKind::ResultReported]).len(), 2);
}

#[test]
fn old_grants_outlive_a_rotation_and_a_bad_key_file_changes_nothing() {
    let mut sidecar = Sidecar::start();
    let kid = |grant: &str| jsonwebtoken::decode_header(grant).unwrap().kid.unwrap();
    let old = sidecar.allow(&scale(1)).grant;
    let (code, new_key) = sidecar.cli(&["keys", "rotate"]);
    assert_eq!(code, 0);
    wait_until("the new key", || sidecar.log().contains("the signing key changed"));
    let good = fs::read(sidecar.state_dir().join("signing.key")).unwrap();
    sidecar.write("state/signing.key", "canary");
    wait_until("the refusal", || sidecar.log().contains("not an Ed25519 private key"));
    assert_eq!(sidecar.cli(&["keys", "rotate"]).0, 2);
    let new = sidecar.allow(&scale(2)).grant;
    assert_has(&new_key, &kid(&new));
    assert_lacks(&new_key, &kid(&old));

    sidecar.write("state/signing.key", good);
    sidecar.lose_replica();
    for (grant, replicas) in [(old, 1), (new, 2)] {
        assert_eq!(verify_offline(&sidecar, &grant)["sub"], ALICE);
        sidecar.redeem(&grant, &scale(replicas)).allowed();
    }
}

#[test]
fn an_executor_can_be_a_shell_script() {
    let sidecar = Sidecar::start();
    let allowed = sidecar.allow(&scale(1));
    sidecar.write("grant", format!("{}\r\n", allowed.grant));
    let redeem = || sidecar.cli(&["redeem", "scale_deployment", &scale(1).args_json, "--grant-file", "grant"]);
    let (code, output) = redeem();
    assert_eq!(code, 0, "{output}");
    assert_has(&output, &allowed.decision_id);
    assert_eq!(redeem().0, 1);
    assert_eq!(sidecar.cli(&["report", &allowed.decision_id]).0, 2);
    assert_eq!(sidecar.cli(&["report", &allowed.decision_id, "--failed"]).0, 0);
    assert_has(&sidecar.cli(&["audit", "tail", "--kind", "result_reported"]).1, "succeeded=false");
}
