//! An identity provider's part: keys, and the tokens that they sign.

use std::time::SystemTime;

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use ring::signature::{Ed25519KeyPair, KeyPair};
use serde_json::Value;

use super::*;

pub const ISSUER: &str = "https://idp.example.com";

pub struct Key {
    pub kid: String,
    pub public: Vec<u8>,
    private: EncodingKey,
}

impl Key {
    pub fn new(kid: &str) -> Self {
        let der = Ed25519KeyPair::generate_pkcs8(&ring::rand::SystemRandom::new()).unwrap();
        Self::from_der(kid, der.as_ref())
    }

    pub fn from_der(kid: &str, der: &[u8]) -> Self {
        let public = Ed25519KeyPair::from_pkcs8(der).unwrap().public_key().as_ref().to_vec();
        Self { kid: kid.into(), public, private: EncodingKey::from_ed_der(der) }
    }

    pub fn jwk(&self) -> Value {
        json!({"kty": "OKP", "crv": "Ed25519", "kid": self.kid, "x": URL_SAFE_NO_PAD.encode(&self.public)})
    }

    pub fn sign(&self, claims: &Value) -> String {
        self.sign_as(&self.kid, claims)
    }

    pub fn sign_as(&self, kid: &str, claims: &Value) -> String {
        let header = Header { kid: Some(kid.into()), ..Header::new(Algorithm::EdDSA) };
        sayso_core::jwt::sign(&header, claims, &self.private).unwrap()
    }

    /// The token that an agent holds for Alice, with these changes to its claims.
    pub fn for_agent(&self, changes: Value) -> String {
        self.sign(&claims("agent", changes))
    }

    /// The token with which Alice acts herself, with these changes to its claims.
    pub fn for_person(&self, changes: Value) -> String {
        self.sign(&claims("approvals", changes))
    }
}

pub fn unix_time() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs()
}

/// A null among the changes removes that claim.
pub fn claims(audience: &str, changes: Value) -> Value {
    let mut claims = json!({"iss": ISSUER, "aud": audience, "sub": ALICE, "exp": unix_time() + 600});
    let all = claims.as_object_mut().unwrap();
    all.extend(changes.as_object().unwrap().clone());
    all.retain(|_, value| !value.is_null());
    claims
}

pub fn claims_of(token: &str) -> Value {
    jsonwebtoken::dangerous::insecure_decode_claims(token).unwrap()
}

pub fn hmac(secret: &[u8], claims: &Value) -> String {
    sayso_core::jwt::sign(&Header::default(), claims, &EncodingKey::from_secret(secret).unwrap()).unwrap()
}

pub fn jwks(keys: &[&Key]) -> String {
    json!({"keys": keys.iter().map(|key| key.jwk()).collect::<Vec<_>>()}).to_string()
}

/// [`POLICY`] with one issuer, which has these keys of the policy's besides its name and audiences.
pub fn policy_trusting(settings: &str) -> String {
    let audiences = "requester_audience: agent, approver_audience: approvals";
    format!("{POLICY}identity:\n  issuers:\n  - {{issuer: '{ISSUER}', {audiences}, {settings}}}\n")
}

impl Sidecar {
    /// Starts one that trusts the returned key. `settings` go to its issuer, and `more` ends the policy.
    pub fn with_issuer(settings: &str, more: &str) -> (Self, Key) {
        let key = Key::new("one");
        let mut sidecar = Self::prepare(&(policy_trusting(&format!("jwks_file: jwks.json, {settings}")) + more));
        sidecar.write("jwks.json", jwks(&[&key]));
        sidecar.launch();
        (sidecar, key)
    }

    pub fn bearer(&self, token: &str) -> Client {
        self.anonymous().with_token(token)
    }
}
