//! Signing a JWT, and checking its signature. The key fixes the algorithm, never the token's header.

mod ring_provider;

use jsonwebtoken::{
    Algorithm, AlgorithmFamily, DecodingKey, EncodingKey, Header, Validation,
    jwk::{AlgorithmParameters, EllipticCurve, Jwk},
};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

pub use self::ring_provider::install;

pub const JWKS_LIMIT: u64 = 1 << 20;
const UNKNOWN_KIND: &str = "is not a public key of RSA, P-256, P-384 or Ed25519";
const UNFIT: &str = "names an `alg` that is not for signing with such a key";
const SHORTEST_SECRET: usize = 32;
/// This is the length of a 2,048-bit RSA modulus in base64.
const SHORTEST_MODULUS: usize = 342;
/// This is the length of a 32-byte Ed25519 key in base64.
const ED25519_LENGTH: usize = 43;

/// Signs with the header's algorithm, which must be EdDSA, RS256 or HS256.
pub fn sign(header: &Header, claims: &impl Serialize, key: &EncodingKey) -> jsonwebtoken::errors::Result<String> {
    install();
    jsonwebtoken::encode(header, claims, key)
}

pub struct KeySet {
    keys: Vec<Key>,
    /// The ids of the signing keys that were passed over, each with the cause.
    unusable: Vec<(String, &'static str)>,
}

struct Key {
    id: Option<String>,
    algorithm: Algorithm,
    key: DecodingKey,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Unverified {
    Malformed,
    UnknownKey,
    UnusableKey,
    WrongAlgorithm,
    BadSignature,
}

impl KeySet {
    /// A set may also hold keys for encryption, or that cannot be used here. Those are passed over.
    pub fn from_any_jwks(text: &str) -> Result<Self, &'static str> {
        #[derive(Deserialize)]
        struct Set {
            keys: Vec<serde_json::Value>,
        }
        let set: Set = serde_json::from_str(text).map_err(|_| r#"this is not a JWKS: expected {"keys": [...]}"#)?;
        let mut found = Self::from_iter([]);
        for key in set.keys.into_iter().filter(|key| key.get("use").is_none_or(|purpose| purpose == "sig")) {
            let id = format!("{:.100}", key["kid"].as_str().unwrap_or_default());
            match serde_json::from_value(key).map_err(|_| UNKNOWN_KIND).and_then(Key::new) {
                Ok(key) => found.keys.push(key),
                Err(why) => found.unusable.push((id, why)),
            }
        }
        Ok(found)
    }

    /// The first of the signing keys that were passed over, in words.
    pub fn unusable(&self) -> Vec<String> {
        self.unusable.iter().take(10).map(|(id, why)| format!("the key {id:?} {why}")).collect()
    }

    /// Reads a key file. A file with no usable key is refused, since it is more likely a mistake than a withdrawal of
    /// keys.
    pub fn from_jwks(text: &str) -> Result<Self, &'static str> {
        let keys = Self::from_any_jwks(text)?;
        if keys.keys.is_empty() {
            return Err("the JWKS has no public signing key of RSA (2,048 bits or more), P-256, P-384 or Ed25519");
        }
        Ok(keys)
    }

    pub fn from_secret(secret: &str) -> Result<Self, &'static str> {
        let key = DecodingKey::from_secret(secret.as_bytes()).ok().filter(|_| secret.len() >= SHORTEST_SECRET);
        let key = key.ok_or("an HMAC secret needs at least 32 bytes; make one with `openssl rand -hex 32`")?;
        Ok(Self { keys: vec![Key { id: None, algorithm: Algorithm::HS256, key }], unusable: Vec::new() })
    }

    pub fn join(mut self, other: Self) -> Self {
        self.keys.extend(other.keys);
        self
    }

    /// The claims of a token that one of these keys signed. Judging them is the caller's job.
    pub fn verify<T: DeserializeOwned>(&self, token: &str) -> Result<T, Unverified> {
        let header = jsonwebtoken::decode_header(token).map_err(|_| Unverified::Malformed)?;
        if header.crit.is_some() {
            return Err(Unverified::Malformed);
        }
        install();
        let is_passed_over = self.unusable.iter().any(|(id, _)| Some(id) == header.kid.as_ref());
        let mut failure = if is_passed_over { Unverified::UnusableKey } else { Unverified::UnknownKey };
        for key in self.keys.iter().filter(|key| key.id.is_none() || header.kid.is_none() || key.id == header.kid) {
            let mut only_signature = Validation::new(key.algorithm);
            only_signature.validate_exp = false;
            only_signature.validate_aud = false;
            only_signature.required_spec_claims.clear();
            match jsonwebtoken::decode(token, &key.key, &only_signature) {
                Ok(verified) => return Ok(verified.claims),
                Err(_) if header.alg == key.algorithm => failure = Unverified::BadSignature,
                Err(_) if failure == Unverified::UnknownKey => failure = Unverified::WrongAlgorithm,
                Err(_) => {}
            }
        }
        Err(failure)
    }
}

impl FromIterator<Jwk> for KeySet {
    fn from_iter<I: IntoIterator<Item = Jwk>>(keys: I) -> Self {
        Self { keys: keys.into_iter().flat_map(Key::new).collect(), unusable: Vec::new() }
    }
}

impl Key {
    fn new(jwk: Jwk) -> Result<Self, &'static str> {
        let usual = match &jwk.algorithm {
            AlgorithmParameters::RSA(rsa) if rsa.n.len() >= SHORTEST_MODULUS => Algorithm::RS256,
            AlgorithmParameters::EllipticCurve(ec) if ec.curve == EllipticCurve::P256 => Algorithm::ES256,
            AlgorithmParameters::EllipticCurve(ec) if ec.curve == EllipticCurve::P384 => Algorithm::ES384,
            AlgorithmParameters::OctetKeyPair(pair) if pair.x.len() == ED25519_LENGTH => Algorithm::EdDSA,
            AlgorithmParameters::RSA(_) => return Err("has under 2,048 bits"),
            _ => return Err(UNKNOWN_KIND),
        };
        let algorithm = jwk.common.key_algorithm.map_or(Some(usual), |named| named.to_string().parse().ok());
        let algorithm = algorithm.ok_or(UNFIT)?;
        let fits = algorithm == usual || [algorithm, usual].map(Algorithm::family) == [AlgorithmFamily::Rsa; 2];
        let key = if fits { DecodingKey::from_jwk(&jwk).map_err(|_| "is malformed")? } else { return Err(UNFIT) };
        Ok(Self { id: jwk.common.key_id, algorithm, key })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    /// PyJWT made these, with keys that were then thrown away. One modulus has a zero byte for its sign.
    const VECTORS: &str = include_str!("jwt/vectors.jsonl");

    #[test]
    fn each_algorithm_verifies_another_librarys_token_and_no_altered_one() {
        assert_eq!(VECTORS.lines().count(), 10);
        for line in VECTORS.lines() {
            let vector: Value = serde_json::from_str(line).unwrap();
            let keys = KeySet::from_jwks(&json!({"keys": [vector["key"]]}).to_string()).unwrap();
            let token = vector["token"].as_str().unwrap();
            assert_eq!(keys.verify(token), Ok(json!({"sub": "a"})), "{line}");
            let for_b = token.replace(".eyJzdWIiOiJhIn0.", ".eyJzdWIiOiJiIn0.");
            assert_eq!(keys.verify::<Value>(&for_b), Err(Unverified::BadSignature), "{line}");
        }
    }

    fn vector(algorithm: &str) -> Value {
        VECTORS
            .lines()
            .map(|line| serde_json::from_str::<Value>(line).unwrap())
            .find(|it| it["key"]["alg"] == algorithm)
            .unwrap()
    }

    #[test]
    fn a_key_that_is_weak_or_is_for_something_else_is_passed_over() {
        for (algorithm, member, value, is_used) in [
            ("EdDSA", "use", "sig", true),
            ("EdDSA", "use", "enc", false),
            ("EdDSA", "x", &"A".repeat(76), false),
            ("EdDSA", "alg", "HS256", false),
            ("ES256", "alg", "ES384", false),
            ("ES384", "crv", "P-521", false),
            ("RS256", "alg", "HS256", false),
            ("RS256", "n", &"A".repeat(340), false),
        ] {
            let mut key = vector(algorithm)["key"].take();
            key[member] = value.into();
            assert_eq!(KeySet::from_jwks(&json!({"keys": [key]}).to_string()).is_ok(), is_used, "{key}");
        }
        assert_eq!([31, 32].map(|length| KeySet::from_secret(&"s".repeat(length)).is_ok()), [false, true]);
    }

    #[test]
    fn a_token_is_checked_by_the_key_that_it_names_and_with_that_keys_algorithm() {
        let secret = "s".repeat(32);
        let with_id = |id: Option<&str>| {
            let mut keys = KeySet::from_secret(&secret).unwrap();
            keys.keys[0].id = id.map(Into::into);
            keys
        };
        let mut curve = vector("EdDSA")["key"].take();
        curve["kid"] = "a".into();
        let others = || KeySet::from_any_jwks(&json!({"keys": [curve, {"kid": "odd"}]}).to_string()).unwrap();
        let another_secret = KeySet::from_secret(&"t".repeat(32)).unwrap();
        for (keys, id, expected) in [
            (with_id(Some("a")), Some("a"), Ok(())),
            (with_id(Some("a")), None, Ok(())),
            (with_id(None), Some("a"), Ok(())),
            (with_id(Some("a")), Some("b"), Err(Unverified::UnknownKey)),
            (others(), Some("a"), Err(Unverified::WrongAlgorithm)),
            (others(), Some("odd"), Err(Unverified::UnusableKey)),
            (another_secret.join(others()), Some("a"), Err(Unverified::BadSignature)),
        ] {
            let header = Header { kid: id.map(Into::into), ..Header::new(Algorithm::HS256) };
            let token = sign(&header, &json!({}), &EncodingKey::from_secret(secret.as_bytes()).unwrap()).unwrap();
            assert_eq!(keys.verify::<Value>(&token).map(drop), expected, "{id:?}");
        }
    }

    #[test]
    fn what_is_signed_with_ed25519_verifies() {
        use ring::signature::{Ed25519KeyPair, KeyPair};
        let private = Ed25519KeyPair::generate_pkcs8(&ring::rand::SystemRandom::new()).unwrap();
        let public = Ed25519KeyPair::from_pkcs8(private.as_ref()).unwrap().public_key().as_ref().to_vec();
        let key = Key { id: None, algorithm: Algorithm::EdDSA, key: DecodingKey::from_ed_der(&public) };
        let token = sign(&Header::new(key.algorithm), &json!({}), &EncodingKey::from_ed_der(private.as_ref())).unwrap();
        assert_eq!(KeySet { keys: vec![key], unusable: Vec::new() }.verify(&token), Ok(json!({})));
    }
}
