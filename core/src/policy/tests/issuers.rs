use serde_json::{Value, json};

use super::*;

const AUDIENCES: &str = "requester_audience: agent, approver_audience: people";

fn load_issuers(entries: &[&str]) -> Result<Vec<Issuer>, String> {
    let entries = Vec::from_iter(entries.iter().map(|keys| format!("{{issuer: 'https://id.example', {keys}}}")));
    let policy = format!("version: 1\nidentity: {{issuers: [{}]}}", entries.join(", "));
    load_files(&[("policy.yaml", &policy), ("secret", &"s".repeat(32))]).map(|policy| policy.issuers)
}

/// Who a token is at `at(0)`, with their groups. `changes` replace the claims of a requester's valid token.
fn person(keys: &str, changes: Value, purpose: Purpose) -> Result<String, Cause> {
    let issuers = load_issuers(&[&format!("hmac_secret_file: secret, {AUDIENCES}, {keys}")]).unwrap();
    let mut claims = json!({"sub": "a", "email": "a@x.io", "aud": "agent", "exp": at(1).timestamp()});
    claims.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    let person = issuers[0].token(&claims)?.person(purpose, at(0))?;
    Ok(Vec::from_iter([&person.subject].into_iter().chain(&person.groups).map(ToString::to_string)).join(" "))
}

#[test]
fn a_requesters_token_is_judged_by_each_of_its_claims() {
    let email = "subject_claim: email";
    for (keys, changes, expected) in [
        ("", json!({}), Ok("a")),
        ("", json!({"exp": at(0).timestamp()}), Err("has expired")),
        ("", json!({"exp": null}), Err("`exp`")),
        ("", json!({"nbf": at(30).timestamp()}), Ok("a")),
        ("", json!({"nbf": at(31).timestamp()}), Err("not valid yet")),
        ("", json!({"nbf": "now"}), Err("`nbf`")),
        ("", json!({"sub": "a".repeat(1025)}), Err("subject_claim")),
        ("", json!({"aud": []}), Err("no `aud`")),
        ("", json!({"aud": "people"}), Err("requester_audience")),
        ("", json!({"aud": ["other", "agent"]}), Ok("a")),
        ("", json!({"email_verified": false}), Ok("a")),
        (email, json!({"email_verified": true}), Ok("a@x.io")),
        (email, json!({"email_verified": false}), Err("not verified")),
        (email, json!({"email_verified": "False"}), Err("not verified")),
        ("subject_prefix: 'id/'", json!({"groups": ["g", "h"]}), Ok("id/a id/g id/h")),
        ("groups_claim: realm.roles", json!({"realm": {"roles": "g"}}), Ok("a g")),
        ("", json!({"_claim_names": {"groups": "elsewhere"}}), Err("too many")),
        ("", json!({"hasgroups": true}), Err("too many")),
        ("", json!({"hasgroups": true, "groups": ["g"]}), Ok("a g")),
        ("groups_claim: roles", json!({"hasgroups": true}), Ok("a")),
    ] {
        match (person(keys, changes.clone(), Purpose::Requester), expected) {
            (Err(cause), Err(part)) => assert!(cause.contains(part), "{changes}: {cause}"),
            (found, expected) => assert_eq!(found.as_deref(), expected.as_deref(), "{changes}"),
        }
    }
}

#[test]
fn no_token_that_an_agent_may_hold_acts_as_a_person() {
    for (changes, acts) in [
        (json!({"aud": "people"}), true),
        (json!({"aud": "other"}), false),
        (json!({"aud": ["people", "agent"]}), false),
        (json!({"aud": "people", "act": {"sub": "bot"}}), false),
    ] {
        assert_eq!(person("", changes.clone(), Purpose::Person).is_ok(), acts, "{changes}");
    }
}

#[test]
fn an_issuer_that_could_not_be_trusted_is_refused() {
    let good = format!("jwks_url: 'https://id.example/keys', {AUDIENCES}");
    assert_eq!(load_issuers(&[&good]).map(|issuers| issuers.len()), Ok(1));
    for (entries, problem) in [
        (&[&*good, &good][..], "listed twice"),
        (&[&good.replace("people", "agent")], "must differ"),
        (&[&good.replace("https", "http")], "must be https"),
        (&[&format!("{good}, hmac_secret_file: secret")], "exactly one"),
        (&[&format!("jwks_file: secret, {AUDIENCES}")], "not a JWKS"),
        (&["hmac_secret_file: secret"], "add requester_audience"),
    ] {
        assert!(load_issuers(entries).err().is_some_and(|error| error.contains(problem)), "{problem}");
    }
}

#[test]
fn the_consoles_address_is_a_safe_origin() {
    let origin = |url| load(&format!("console: {{url: '{url}'}}")).ok().and_then(|policy| policy.console.url);
    assert_eq!(origin("https://Sayso.example:443/").as_deref(), Some("https://sayso.example"));
    assert_eq!(["http://sayso.example", "https://sayso.example/a"].map(origin), [None, None]);
}

#[test]
fn people_sign_in_with_a_listed_issuer() {
    let sign_in = |name| {
        let issuer = format!("{{issuer: 'https://id.example', jwks_url: 'https://id.example/keys', {AUDIENCES}}}");
        let console = format!("{{sign_in: {{issuer: '{name}', scopes: [groups, openid]}}}}");
        let sign_in = load(&format!("identity: {{issuers: [{issuer}]}}\nconsole: {console}")).ok()?.console.sign_in?;
        Some([sign_in.client_id, sign_in.scope])
    };
    assert_eq!(sign_in("https://id.example").unwrap(), ["people", "openid groups"]);
    assert_eq!(sign_in("https://other.example"), None);
}
