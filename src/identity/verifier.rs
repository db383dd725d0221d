//! Verifies people's JWTs against the policy's issuers, and remembers those that it has verified.

use std::{
    collections::HashMap,
    io,
    num::NonZeroUsize,
    sync::{Arc, Weak},
};

use lru::LruCache;
use parking_lot::Mutex;
use sayso_core::{
    call::{Person, limits},
    jwt::{KeySet, Unverified},
    policy::{Cause, KeySource, Policy, Purpose, Token},
};
use serde::Deserialize;

use super::jwks::{RemoteKeys, warn_of_unusable};
use crate::system::clock;

const REMEMBERED: NonZeroUsize = NonZeroUsize::MIN.saturating_add(2047);
const MALFORMED: Cause = "the token is not a signed JWT";

pub struct Verifier {
    /// By URL.
    remote: Mutex<HashMap<String, Arc<RemoteKeys>>>,
    /// By the token's hash.
    verified: Mutex<LruCache<[u8; 32], Verified>>,
}

/// It holds only while the policy and the keys that judged it are the ones in force.
struct Verified {
    token: Token,
    policy: Weak<Policy>,
    keys: Weak<KeySet>,
}

/// With the keys to fetch again, if that could change the answer.
type Refusal = (Cause, Option<Arc<RemoteKeys>>);

impl Verifier {
    pub fn new() -> Self {
        Self { remote: Mutex::default(), verified: Mutex::new(LruCache::new(REMEMBERED)) }
    }

    /// Starts fetching from the policy's URLs, and stops fetching from any others.
    pub fn follow(&self, policy: &Policy) -> io::Result<()> {
        let mut wanted = HashMap::new();
        for issuer in &policy.issuers {
            match &issuer.keys {
                KeySource::File(keys) => warn_of_unusable(&issuer.name, keys),
                KeySource::Url(url) => {
                    let running = wanted.get(url).cloned().or_else(|| self.remote.lock().get(url).cloned());
                    let keys = running.map_or_else(|| RemoteKeys::start(&issuer.name, url).map(Arc::new), Ok)?;
                    wanted.insert(url.clone(), keys);
                }
            }
        }
        *self.remote.lock() = wanted;
        Ok(())
    }

    pub async fn verify(&self, policy: &Arc<Policy>, token: &str, purpose: Purpose) -> Result<Arc<Person>, Cause> {
        match self.with_known_keys(policy, token, purpose) {
            Err((_, Some(remote))) => {
                remote.look_again().await;
                self.with_known_keys(policy, token, purpose)
            }
            settled => settled,
        }
        .map_err(|(cause, _)| cause)
    }

    fn with_known_keys(&self, policy: &Arc<Policy>, token: &str, purpose: Purpose) -> Result<Arc<Person>, Refusal> {
        let hash = sayso_core::digest::sha256_bytes(token.as_bytes());
        let judge = |verified: &Verified| verified.token.person(purpose, clock::now()).map_err(|cause| (cause, None));
        if let Some(verified) = self.verified.lock().get(&hash)
            && verified.policy.as_ptr() == Arc::as_ptr(policy)
            && verified.keys.strong_count() > 0
        {
            return judge(verified);
        }
        let verified = self.check_signature(policy, token)?;
        let person = judge(&verified);
        self.verified.lock().put(hash, verified);
        person
    }

    fn check_signature(&self, policy: &Arc<Policy>, token: &str) -> Result<Verified, Refusal> {
        #[derive(Deserialize)]
        struct Origin {
            iss: Option<String>,
        }
        if token.len() > limits::TEXT.0 {
            return Err(("the token is over the limit of 16 KiB", None));
        }
        // Unverified, this only chooses the keys.
        let Origin { iss } = jsonwebtoken::dangerous::insecure_decode_claims(token).map_err(|_| (MALFORMED, None))?;
        let issuer = policy.issuers.iter().find(|issuer| Some(&issuer.name) == iss.as_ref());
        let issuer = issuer.ok_or(("the token's `iss` is not among the policy's identity.issuers", None))?;
        let (keys, remote) = match &issuer.keys {
            KeySource::File(keys) => (Some(keys.clone()), None),
            KeySource::Url(url) => {
                let remote = self.remote.lock().get(url).cloned();
                (remote.as_ref().and_then(|remote| remote.keys()), remote)
            }
        };
        let Some(keys) = keys else { return Err(("the issuer's keys could not be fetched; see the log", remote)) };
        let claims = keys.verify(token).map_err(|failure| match failure {
            Unverified::Malformed => (MALFORMED, None),
            Unverified::UnknownKey => ("the token's `kid` is not among the issuer's keys", remote),
            Unverified::UnusableKey => {
                ("the token's `kid` names a key that Sayso cannot use; its log says why", remote)
            }
            Unverified::WrongAlgorithm => ("the token's `alg` is not that of the issuer's key", None),
            // An issuer may rotate its one key and keep the name, or give none.
            Unverified::BadSignature => ("the token's signature is wrong", remote),
        })?;
        let token = issuer.token(&claims).map_err(|cause| (cause, None))?;
        Ok(Verified { token, policy: Arc::downgrade(policy), keys: Arc::downgrade(&keys) })
    }
}
