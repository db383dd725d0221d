//! The app's service account, and the access token that it gets with its key.

use std::{
    path::PathBuf,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use sayso_core::{jwt, text::read_text};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::Mutex;

use super::{ANSWER_LIMIT, error_text};
use crate::system::{clock, web};

const SCOPE: &str = "https://www.googleapis.com/auth/chat.bot";

pub struct ServiceAccount {
    /// The file is read for each new token, so that the key can rotate.
    key_file: PathBuf,
    /// The access token, and the time at which to renew it.
    token: Mutex<Option<(String, Instant)>>,
}

#[derive(Deserialize)]
struct Key {
    client_email: String,
    private_key: String,
    private_key_id: Option<String>,
    token_uri: String,
}

impl ServiceAccount {
    pub async fn sign_in(key_file: PathBuf) -> Result<Self> {
        let account = Self { key_file, token: Mutex::default() };
        account.token().await.context("cannot sign in to Google with --key-file")?;
        Ok(account)
    }

    pub(super) async fn token(&self) -> Result<String> {
        let mut known = self.token.lock().await;
        match known.as_ref().filter(|(_, renewal)| Instant::now() < *renewal) {
            Some((token, _)) => Ok(token.clone()),
            None => Ok(known.insert(self.fetch().await?).0.clone()),
        }
    }

    pub(super) async fn forget_token(&self) {
        *self.token.lock().await = None;
    }

    /// No error quotes the key's file, because it holds a secret.
    async fn fetch(&self) -> Result<(String, Instant)> {
        let key: Key = serde_json::from_str(&read_text(&self.key_file, 1 << 20)?)
            .ok()
            .context("it is not a service account's key in JSON")?;
        let now = clock::now().timestamp();
        let claims =
            json!({"iss": key.client_email, "scope": SCOPE, "aud": key.token_uri, "iat": now, "exp": now + 600});
        let header = Header { kid: key.private_key_id, ..Header::new(Algorithm::RS256) };
        let assertion =
            EncodingKey::from_rsa_pem(key.private_key.as_bytes()).and_then(|key| jwt::sign(&header, &claims, &key));
        let assertion = assertion.ok().context("its private_key is not an RSA key")?;
        let form = [("grant_type", "urn:ietf:params:oauth:grant-type:jwt-bearer"), ("assertion", &assertion)];
        let response =
            web::client(&key.token_uri)?.post(&key.token_uri).form(&form).timeout(web::TIMEOUT).send().await?;
        let answer: Value = serde_json::from_str(&web::text(response, ANSWER_LIMIT).await?).unwrap_or_default();
        let token = answer["access_token"].as_str().with_context(|| {
            let code = error_text(answer["error"].as_str().unwrap_or("no cause"), &assertion);
            let words =
                answer["error_description"].as_str().map(|words| format!(": {}", error_text(words, &assertion)));
            format!("Google gave no token ({code}){}", words.unwrap_or_default())
        })?;
        Ok((
            token.to_owned(),
            Instant::now() + Duration::from_secs(answer["expires_in"].as_u64().unwrap_or(0).min(3600) * 9 / 10),
        ))
    }
}
