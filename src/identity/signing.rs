//! The Ed25519 key that signs grants and checkpoints.

use std::{
    fs::File,
    io::{self, Write},
    os::unix::fs::{MetadataExt, fchown},
    path::Path,
};

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use ring::{
    rand::SystemRandom,
    signature::{Ed25519KeyPair, KeyPair},
};
use sayso_core::{digest::sha256, jwt::KeySet, text::read_text};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub struct SigningKey {
    pub public: PublicKey,
    private: EncodingKey,
}

/// Stored as JSON, in the journal too.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct PublicKey {
    pub kid: String,
    /// In base64url, as in a JWK.
    x: String,
}

impl SigningKey {
    /// Writes a new key for its owner alone, in one step, over any that is there.
    pub fn generate(path: &Path) -> io::Result<()> {
        let key = Ed25519KeyPair::generate_pkcs8(&SystemRandom::new());
        let key = key.map_err(|_| io::Error::other("the system has no random numbers"))?;
        let folder = path.with_file_name(".");
        let mut draft = tempfile::NamedTempFile::new_in(&folder)?;
        draft.write_all(pem::encode(&pem::Pem::new("PRIVATE KEY", key.as_ref())).as_bytes())?;
        // Rotated by root, the key must stay readable to the sidecar's own user.
        if let Ok(old) = path.metadata() {
            fchown(draft.as_file(), Some(old.uid()), None)?;
        }
        draft.as_file().sync_all()?;
        draft.persist(path)?;
        File::open(folder)?.sync_all()
    }

    pub fn read(path: &Path) -> io::Result<Self> {
        let parse = |text: String| {
            let der = pem::parse(text).ok()?.into_contents();
            let public = *Ed25519KeyPair::from_pkcs8_maybe_unchecked(&der).ok()?.public_key();
            let public = PublicKey { kid: sha256(public)[..16].to_owned(), x: URL_SAFE_NO_PAD.encode(public) };
            Some(Self { public, private: EncodingKey::from_ed_der(&der) }).filter(|key| key.sign(&json!({})).is_ok())
        };
        parse(read_text(path, 4096)?).ok_or_else(|| {
            io::Error::other("it is not an Ed25519 private key in PEM; make one with `sayso keys rotate`")
        })
    }

    /// The claims as a JWT.
    pub fn sign(&self, claims: &impl Serialize) -> io::Result<String> {
        let header = Header { kid: Some(self.public.kid.clone()), ..Header::new(Algorithm::EdDSA) };
        sayso_core::jwt::sign(&header, claims, &self.private).map_err(|_| io::Error::other("the signing key failed"))
    }
}

impl PublicKey {
    pub fn jwks(keys: &[Self]) -> Value {
        json!({"keys": keys.iter().map(Self::jwk).collect::<Vec<_>>()})
    }

    pub fn key_set(&self) -> KeySet {
        serde_json::from_value(self.jwk()).into_iter().collect()
    }

    fn jwk(&self) -> Value {
        json!({"kty": "OKP", "crv": "Ed25519", "alg": "EdDSA", "use": "sig", "kid": self.kid, "x": self.x})
    }
}
