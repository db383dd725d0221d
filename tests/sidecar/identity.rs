//! JWTs as requesters.

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};

use crate::support::*;

const SECRET: &str = "0123456789abcdef0123456789abcdef";

#[test]
fn each_bad_token_is_refused_with_its_cause_and_a_good_one_is_not() {
    let (sidecar, key) = Sidecar::with_issuer("", "");
    let good = key.for_agent(json!({}));
    let [head, body, signature] = good.split('.').collect::<Vec<_>>()[..] else { panic!() };
    let other_body = URL_SAFE_NO_PAD.encode(claims("agent", json!({"sub": CAROL})).to_string());
    for (token, cause) in [
        (String::new(), "not a signed JWT"),
        ("not.a.jwt".into(), "not a signed JWT"),
        (sidecar.token("admin"), "not a signed JWT"),
        (format!("{}.{body}.", URL_SAFE_NO_PAD.encode(r#"{"alg":"none"}"#)), "not a signed JWT"),
        (format!("{head}.{other_body}.{signature}"), "signature"),
        (Key::new("one").for_agent(json!({})), "signature"),
        (Key::new("two").for_agent(json!({})), "`kid`"),
        // The public key is no secret, so it must not serve as one.
        (hmac(&key.public, &claims("agent", json!({}))), "`alg`"),
        (key.for_agent(json!({"iss": "https://other.example.com"})), "`iss`"),
        (key.for_agent(json!({"iss": null})), "`iss`"),
        (key.for_agent(json!({"exp": unix_time() - 1})), "expired"),
        (key.for_agent(json!({"exp": null})), "`exp`"),
        (key.for_agent(json!({"exp": "never"})), "`exp`"),
        (key.for_agent(json!({"nbf": unix_time() + 300})), "not valid yet"),
        (key.for_agent(json!({"nbf": "soon"})), "`nbf`"),
        (key.for_agent(json!({"aud": null})), "no `aud` claim"),
        (key.for_agent(json!({"_claim_names": {"groups": "src1"}})), "left this person's groups out"),
        (key.for_agent(json!({"hasgroups": true})), "left this person's groups out"),
        (key.for_person(json!({})), "audience"),
        (key.for_agent(json!({"sub": " "})), "subject_claim"),
    ] {
        assert_has(&sidecar.check(&read().by_token(&token)).denied(Reason::InvalidToken).message, cause);
    }
    sidecar.check(&read().by_token(&good)).allowed();
    sidecar.check(&read().by_token(&key.for_agent(json!({"aud": ["x", "agent"], "nbf": unix_time()})))).allowed();
    let event = sidecar.events(&[EventKind::Checked]).pop().unwrap();
    assert_eq!((event.requester.as_str(), event.requester_verified), (ALICE, true));
}

#[test]
fn a_key_that_cannot_be_used_is_named_with_its_cause() {
    let (sidecar, key) = Sidecar::with_issuer("", "");
    let weak = json!({"kty": "RSA", "kid": "weak", "n": "AQAB", "e": "AQAB"});
    let keys =
        [key.jwk(), weak, json!({"kty": "AKP", "kid": "new"}), json!({"kty": "RSA", "kid": "other", "use": "enc"})];
    sidecar.write("jwks.json", json!({"keys": keys}).to_string());
    wait_until("the new keys", || sidecar.log().matches("policy loaded").count() == 2);
    let log = sidecar.log();
    [r#"\"weak\" has under 2,048 bits"#, r#"\"new\" is not a public key"#]
        .iter()
        .for_each(|part| assert_has(&log, part));
    assert_lacks(&log, r#"\"other\""#);
    let token = key.sign_as("weak", &claims("agent", json!({})));
    assert_has(&sidecar.check(&read().by_token(&token)).denied(Reason::InvalidToken).message, "cannot use");
}

#[test]
fn require_verified_passes_only_tokens_and_named_services() {
    let (sidecar, key) = Sidecar::with_issuer("", "");
    let unverified = [read(), read().by_nobody(), read().by("service:unknown")];
    unverified.iter().for_each(|call| drop(sidecar.check(call).allowed()));
    let raised_on_the_agents_word = sidecar.raise_and_approve(&scale(1));

    let policy = policy_trusting("jwks_file: jwks.json").replace("operator: [", "operator: ['service:triage', ");
    sidecar.reload(&format!("{policy}  require_verified: true"));
    unverified.iter().for_each(|call| drop(sidecar.check(call).denied(Reason::UnknownRequester)));
    sidecar.check(&scale(1).by_nobody().resuming(&raised_on_the_agents_word)).denied(Reason::UnknownRequester);
    sidecar.check(&read().by("service:triage")).allowed();
    assert!(sidecar.check(&scale(2).by_token(&key.for_agent(json!({})))).held().requester_verified);
}

#[test]
fn groups_give_roles_and_stay_with_the_approval() {
    for (setting, changes) in [
        ("", json!({"sub": VICTOR, "groups": ["dev", "sre"]})),
        ("groups_claim: realm.roles", json!({"sub": VICTOR, "realm": {"roles": ["sre"]}})),
        ("groups_claim: 'https://example.com/team'", json!({"sub": VICTOR, "https://example.com/team": "sre"})),
    ] {
        let (sidecar, key) = Sidecar::with_issuer(setting, "");
        sidecar.check(&scale(1).by_token(&key.for_agent(json!({"sub": VICTOR})))).denied(Reason::RoleTooLow);
        let id = sidecar.raise(&scale(1).by_token(&key.for_agent(changes)));
        sidecar.record(approve(VICTOR, &id)).recorded();
        sidecar.check(&scale(1).by_nobody().resuming(&id)).spends(&id);
    }
}

#[test]
fn an_email_subject_must_not_be_unverified() {
    let (sidecar, key) = Sidecar::with_issuer("subject_claim: email", "");
    let check = |verified| {
        let token = key.for_agent(json!({"sub": "1", "email": "Alice@Example.com", "email_verified": verified}));
        sidecar.check(&call("get_secret").by_token(&token))
    };
    check(json!(false)).denied(Reason::InvalidToken);
    check(json!("false")).denied(Reason::InvalidToken);
    check(json!(true)).allowed();
    check(json!(null)).allowed();
}

#[test]
fn a_second_issuer_has_its_own_keys_and_prefixes() {
    let partner = "  - {issuer: partner, hmac_secret_file: secret, requester_audience: agent";
    let mut sidecar = Sidecar::prepare(&format!("{}{partner}}}", policy_trusting("jwks_file: jwks.json")));
    let key = Key::new("one");
    sidecar.write("jwks.json", jwks(&[&key]));
    sidecar.write("secret", format!("\u{feff}{SECRET}\r\n"));
    sidecar.launch();
    let as_alice =
        scale(1).by_token(&hmac(SECRET.as_bytes(), &claims("agent", json!({"iss": "partner", "groups": ["sre"]}))));
    sidecar.check(&as_alice).held();
    sidecar.check(&read().by_token(&hmac(SECRET.as_bytes(), &claims("agent", json!({}))))).denied(Reason::InvalidToken);
    sidecar.check(&read().by_token(&key.for_agent(json!({"iss": "partner"})))).denied(Reason::InvalidToken);

    let prefixes = "subject_prefix: 'p:'";
    sidecar.reload(&format!("{}{partner}, {prefixes}}}", policy_trusting("jwks_file: jwks.json")));
    assert_has(&sidecar.check(&as_alice).denied(Reason::RoleTooLow).message, "p:alice@example.com");
    sidecar.reload(&format!("{}{partner}, {prefixes}, groups_prefix: ''}}", policy_trusting("jwks_file: jwks.json")));
    sidecar.check(&as_alice).held();
}

#[test]
fn a_remembered_token_still_expires() {
    let (sidecar, key) = Sidecar::with_issuer("", "");
    let exp = unix_time() + 3;
    let call = read().by_token(&key.for_agent(json!({"exp": exp})));
    sidecar.check(&call).allowed();
    wait_until("the token's end", || unix_time() >= exp);
    sidecar.check(&call).denied(Reason::InvalidToken);
}

#[test]
fn an_unsafe_issuer_stops_the_start() {
    let short_key = json!({"keys": [{"kty": "RSA", "n": "A".repeat(171), "e": "AQAB"}]}).to_string();
    let shared_key =
        json!({"keys": [{"kty": "oct", "k": SECRET}, {"kty": "OKP", "crv": "Ed25519", "x": "AA"}]}).to_string();
    let trusting = policy_trusting;
    for (policy, file, cause) in [
        (trusting("hmac_secret_file: key"), &SECRET[1..], "at least 32 bytes"),
        (trusting("hmac_secret_file: key").replace(": approvals", ": agent"), SECRET, "must differ"),
        (trusting("hmac_secret_file: key, jwks_file: key"), SECRET, "exactly one of"),
        (trusting("jwks_file: key"), SECRET, "not a JWKS"),
        (trusting("jwks_file: key"), &short_key, "no public signing key"),
        (trusting("jwks_file: key"), &shared_key, "no public signing key"),
        (trusting("hmac_secret_file: key") + "  - {issuer: 'https://idp.example.com'}", SECRET, "listed twice"),
        (trusting(&format!("hmac_secret_file: {SECRET}")), "", "cannot read hmac_secret_file"),
    ] {
        let mut sidecar = Sidecar::prepare(&policy);
        sidecar.write("key", file);
        let said = sidecar.fails_to_launch();
        assert_has(&said, cause);
        assert_has(&said, "identity.issuers[");
        assert_lacks(&said, &SECRET[1..]);
    }
    // `policy check` fetches nothing.
    for (url, code) in
        [("http://idp.example.com/keys", 1), ("https://a:b@idp.example.com", 1), ("https://idp.example.com/keys", 0)]
    {
        let sidecar = Sidecar::prepare(&trusting(&format!("jwks_url: '{url}'")));
        assert_eq!(sidecar.cli(&["policy", "check", "policy.yaml"]).0, code, "{url}");
    }
}
