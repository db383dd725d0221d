//! OpenID Connect's code flow with PKCE. The page keeps the verifier, the state and the nonce, so any sidecar can
//! finish a sign-in that another began. The ID token then serves as the person's own JWT.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use axum::{Json, extract::State};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use sayso_core::{address::is_safe, call::MASK, policy::SignIn};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::Mutex;
use tonic::Status;

use super::{Console, bridge::ApiError};
use crate::system::web;

const ANSWER_LIMIT: u64 = 1 << 20;
const CACHED_FOR: Duration = Duration::from_secs(300);
const FORM: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'*');

/// The provider's discovery document is cached, so that many visitors do not cause many requests to the provider.
pub type ProviderCache = Mutex<Option<(Instant, Provider)>>;

#[derive(Clone, Deserialize)]
pub struct Provider {
    issuer: String,
    authorization_endpoint: String,
    token_endpoint: String,
    #[serde(default)]
    token_endpoint_auth_methods_supported: Vec<String>,
}

impl Provider {
    pub async fn discover(issuer: &str) -> Result<Self> {
        let url = format!("{}/.well-known/openid-configuration", issuer.trim_end_matches('/'));
        let text = web::get(&url, ANSWER_LIMIT).await?;
        let provider: Self = serde_json::from_str(&text).context("its OpenID configuration is unreadable")?;
        ensure!(provider.issuer == issuer, "its OpenID configuration names another issuer");
        ensure!(is_safe(&provider.authorization_endpoint), "its authorization endpoint is not https");
        Ok(provider)
    }

    fn wants_the_secret_in_the_form(&self) -> bool {
        let offers = |method: &str| self.token_endpoint_auth_methods_supported.iter().any(|one| one == method);
        offers("client_secret_post") && !offers("client_secret_basic")
    }
}

async fn discover(console: &Console, issuer: &str) -> Result<Provider> {
    let mut known = console.provider_cache.lock().await;
    if let Some((_, provider)) =
        known.as_ref().filter(|(time, known)| time.elapsed() < CACHED_FOR && known.issuer == issuer)
    {
        return Ok(provider.clone());
    }
    let provider = Provider::discover(issuer).await?;
    Ok(known.insert((Instant::now(), provider)).1.clone())
}

/// Whoever asks has not signed in, so the cause goes to the log alone.
fn unusable(error: anyhow::Error) -> Status {
    tracing::warn!(cause = format!("{error:#}"), "cannot use the identity provider");
    Status::failed_precondition("the identity provider cannot be used just now, and the sidecar's log says why")
}

/// Tells the page where to send someone to sign in. It answers null if the policy names no provider.
pub async fn provider(State(console): State<Console>) -> Result<Json<Value>, ApiError> {
    let Some(SignIn { issuer, client_id, scope, .. }) = console.policy.load().console.sign_in.clone() else {
        return Ok(Json(Value::Null));
    };
    let endpoint = discover(&console, &issuer).await.map_err(unusable)?.authorization_endpoint;
    Ok(Json(json!({"issuer": issuer, "authorization_endpoint": endpoint, "client_id": client_id, "scope": scope})))
}

/// What the page sends once the provider has redirected back to it.
#[derive(Deserialize)]
pub struct Returned {
    code: String,
    code_verifier: String,
    redirect_uri: String,
    nonce: String,
}

pub async fn exchange(State(console): State<Console>, Json(returned): Json<Returned>) -> Result<Json<Value>, ApiError> {
    let sign_in = console.policy.load().console.sign_in.clone();
    let sign_in = sign_in.ok_or_else(|| Status::failed_precondition("the policy has no console.sign_in"))?;
    let answer = redeem(&console, &sign_in, &returned).await.map_err(unusable)?;
    let Some(token) = answer["id_token"].as_str() else {
        let cause = answer["error"].as_str().unwrap_or("no ID token");
        let mut words = answer["error_description"].as_str().map(|words| format!(": {words}")).unwrap_or_default();
        // Whoever asks has not signed in, and a provider may quote what it was sent.
        if let Some(secret) = &sign_in.client_secret {
            words = words.replace(secret, MASK);
        }
        let refusal = format!("the identity provider refused the sign-in ({cause:.64}){words:.400}");
        return Err(Status::unauthenticated(refusal).into());
    };
    // The signature need not be checked here, because the API checks it on each request that carries the token.
    match jsonwebtoken::dangerous::insecure_decode_claims::<Value>(token) {
        Ok(claims) if claims["nonce"] == returned.nonce => Ok(Json(json!({"session": token}))),
        _ => Err(Status::unauthenticated("the ID token is for another sign-in").into()),
    }
}

async fn redeem(console: &Console, sign_in: &SignIn, returned: &Returned) -> Result<Value> {
    let provider = discover(console, &sign_in.issuer).await?;
    let mut request = web::client(&provider.token_endpoint)?.post(&provider.token_endpoint).timeout(web::TIMEOUT);
    let mut form = vec![
        ("grant_type", "authorization_code"),
        ("code", &returned.code),
        ("code_verifier", &returned.code_verifier),
        ("redirect_uri", &returned.redirect_uri),
    ];
    // Okta refuses a client that names itself both ways.
    let id = sign_in.client_id.as_str();
    match &sign_in.client_secret {
        None => form.push(("client_id", id)),
        Some(secret) if provider.wants_the_secret_in_the_form() => {
            form.extend([("client_id", id), ("client_secret", secret)])
        }
        Some(secret) => {
            request = request.basic_auth(utf8_percent_encode(id, FORM), Some(utf8_percent_encode(secret, FORM)))
        }
    }
    let response = request.form(&form).send().await.map_err(reqwest::Error::without_url)?;
    serde_json::from_str(&web::text(response, ANSWER_LIMIT).await?).ok().context("its answer is not JSON")
}
