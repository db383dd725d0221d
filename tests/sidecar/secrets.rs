//! Plants secrets in every place that takes one, then searches all that the sidecar says or keeps for long.

use std::fs;

use crate::support::*;

#[test]
fn no_secret_reaches_an_answer_the_log_the_journal_or_the_metrics() {
    const HMAC: &str = "canary-hmac-0123456789abcdef0123456789";
    const PERSONAL: &str = "canary-personal-0123456789abcdef012345";
    let mut sidecar = Sidecar::prepare(&policy_trusting("hmac_secret_file: secret"));
    sidecar.write("secret", HMAC);
    sidecar.flag("--log-level", "trace").launch();
    replace_file(&sidecar.token_file("person.alice@example.com"), PERSONAL);
    replace_file(&sidecar.token_file("person.bob@example.com"), "canary-too-short");
    wait_until("the token", || sidecar.bearer(PERSONAL).status().is_ok());

    let mut said = String::new();
    let mut secrets = strings(&["canary"]);
    let mut tokens = vec![PERSONAL.to_owned(), "canary.canary.canary".into(), "canary".into()];
    for changes in
        [json!({}), json!({"iss": "canary"}), json!({"aud": "canary"}), json!({"exp": "canary"}), json!({"exp": 1})]
    {
        tokens.extend([HMAC, PERSONAL].map(|secret| hmac(secret.as_bytes(), &claims("agent", changes.clone()))));
    }
    for token in &tokens {
        said += &format!("{:?}{:?}", sidecar.check(&read().by_token(token)), sidecar.bearer(token).get("ap_1"));
        said += &format!("{:?}", sidecar.redeem(token, &scale(1)));
        sidecar.write("token", token);
        said += &sidecar.cli(&["check", "list_pods", "--requester-token-file", "token"]).1;
        said += &sidecar.cli(&["approvals", "list", "--token-file", "token"]).1;
        secrets.extend(token.split('.').skip(1).map(str::to_owned));
    }

    let call = scale(1).args(json!({"password": "canary-argument"}));
    let allowed = sidecar.allow(&call);
    said +=
        &format!("{:?}{:?}", sidecar.redeem(&allowed.grant, &call).allowed(), sidecar.redeem(&allowed.grant, &call));
    sidecar.client("executor").report(&allowed.decision_id, true, "set password=canary-argument").unwrap();
    secrets.extend(
        [allowed.grant.rsplit('.').next().unwrap(), claims_of(&allowed.grant)["args_hash"].as_str().unwrap()]
            .map(str::to_owned),
    );

    let signing_key = fs::read_to_string(sidecar.state_dir().join("signing.key")).unwrap();
    secrets.extend(signing_key.lines().nth(1).map(str::to_owned));
    secrets.extend(["agent", "approver", "executor", "admin"].map(|kind| sidecar.token(kind)));
    sidecar.write("secret", "canary-weak");
    wait_until("the refusal", || sidecar.status().policy_error.contains("32 bytes"));

    said += &format!("{:?}{:?}", sidecar.status(), sidecar.events(&[]));
    said += &(sidecar.http_get("/metrics").1 + &sidecar.http_get("/.well-known/jwks.json").1);
    sidecar.drain();
    said += &(sidecar.log() + &fs::read_to_string(&sidecar.segments()[0]).unwrap());
    // The search does look at all of these.
    for sign in
        ["[REDACTED]", "the token has expired", "a token is disabled", "sayso_checks_total", r#""kid""#, r#""records""#]
    {
        assert_has(&said, sign);
    }
    secrets.iter().for_each(|secret| assert_lacks(&said, secret));
}

#[test]
fn a_replica_that_is_brought_forward_drops_a_closed_approvals_secrets() {
    let mut sidecar = Sidecar::start();
    let call = scale(1).args(json!({"password": "canary"})).saving("state");
    let id = sidecar.raise_and_approve(&call);
    sidecar.drain();
    let store = sidecar.state_dir().join("store");
    let old = sidecar.path("old");
    assert_eq!(run(std::process::Command::new("cp").arg("-r").args([&store, &old])).0, 0);
    sidecar.launch();
    sidecar.check(&call).spends(&id);
    sidecar.kill();
    fs::remove_dir_all(&store).unwrap();
    fs::rename(old, store).unwrap();
    sidecar.launch();
    let used = sidecar.client("agent").get(&id).unwrap();
    assert_eq!((used.args_json.as_str(), used.resume_state.len()), (r#"{"password":"[REDACTED]"}"#, 0));
}

fn justified(call: CheckToolRequest, justification: &str) -> CheckToolRequest {
    call.with_context(CallContext { justification: justification.into(), ..Default::default() })
}

#[test]
fn a_secret_in_any_one_part_of_a_call_reaches_no_event() {
    let sidecar = Sidecar::start();
    let plain = || scale(1).args(json!({"command": "login canary-1 && make"}));
    let reason = ToolMetadata { reason: "sends token=canary-1".into(), ..Default::default() };
    let pem = ["BEGIN", "END"].map(|word| format!("-----{word} PRIVATE KEY-----")).join("\ncanary-1\n");
    let calls = [
        scale(1).args(json!({"command": "PGPASSWORD=canary-1 psql && make"})).previewing("", "canary-1"),
        plain().previewing("DATABASE_URL=postgres://shop:canary-1@db/shop\n", ""),
        plain().previewing(&pem, ""),
        justified(plain(), "its password: canary-1 is new"),
        plain().with_metadata(reason),
    ];
    for (number, call) in calls.into_iter().enumerate() {
        let call = call.within(&number.to_string());
        let held = sidecar.check(&call).held();
        assert!(held.holds_secret && !held.abridged);
        assert_eq!(held.args_json, call.args_json, "the approver sees all of the call");
        assert_has(&held.masked_args_json, " && make");
        assert_lacks(&format!("{:?}", (&held.masked_args_json, &held.reason, &held.context)), "canary");

        sidecar.record(approve(ALICE, &held.id)).recorded();
        let allowed = sidecar.check(&call).spends(&held.id);
        sidecar.redeem(&allowed.grant, &call).allowed();
        sidecar.client("executor").report(&allowed.decision_id, false, "canary-1 was refused").unwrap();
        assert_lacks(&format!("{:?}", sidecar.approval(&held.id)), "canary");
        let events = format!("{:?}", sidecar.events(&[]));
        assert_lacks(&events, "canary");
        assert_lacks(&events, &held.args_hash);
    }
}

#[test]
fn a_vote_loses_a_secret_that_only_the_preview_showed() {
    let sidecar = Sidecar::start();
    let id = sidecar.raise(&scale(1).previewing("API_KEY=canary-1", ""));
    let rejected = sidecar.record(reject(ALICE, &id, "canary-1 is still in use")).recorded();
    assert_eq!(rejected.approvals[0].votes[0].message, "[REDACTED] is still in use");
}

#[test]
fn a_vote_and_a_retry_lose_a_secret_that_only_the_justification_showed() {
    let sidecar = Sidecar::start();
    let login = scale(1).args(json!({"token": 12345, "url": "https://example.com/canary-1/x"}));
    let id = sidecar.raise(&justified(login.clone(), "its password: canary-1 is new"));
    sidecar.check(&login).held();
    let rejected = sidecar.record(reject(ALICE, &id, "no login with canary-1")).recorded();
    assert_eq!(rejected.approvals[0].votes[0].message, "no login with [REDACTED]");
    assert_lacks(&format!("{:?}", sidecar.events(&[])), "canary");
}

#[test]
fn an_agent_cannot_mask_what_the_approver_needs_to_see() {
    let sidecar = Sidecar::start();
    let reason = sidecar.check(&delete()).held().reason;
    let call = delete().args(json!({"command": "rm -rf /srv"}));
    let held = sidecar.check(&justified(call, &format!("password=/srv token='{reason}'"))).held();
    assert!(held.holds_secret, "a chat, which shows the masked call, must not offer Approve");
    assert_eq!((held.args_json.as_str(), held.reason), (r#"{"command":"rm -rf /srv"}"#, reason));
}

#[test]
fn harmless_names_and_the_rest_of_a_note_stay_readable() {
    let sidecar = Sidecar::start();
    let call = scale(1).args(json!({"page_token": "abc123", "idempotency_token": "def456"}));
    assert!(!sidecar.check(&call).held().holds_secret);
    assert_eq!(sidecar.events(&[EventKind::Checked])[0].args_json, call.args_json);

    sidecar.freeze(Freeze { note: "leaked token: do not thaw. The token: abc123 is revoked".into(), ..incident() });
    let note = sidecar.client("admin").freezes().unwrap().remove(0).note;
    assert_eq!(note, "leaked token: do not thaw. The token: [REDACTED] is revoked");
}
