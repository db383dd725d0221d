//! OpenID Connect's code flow with PKCE. The page keeps the verifier, the state and the nonce, so any
//! replica can finish what another began. The ID token then serves as the person's own JWT.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use axum::{Json, extract::State};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use sayso_core::policy::SignIn;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::Mutex;
use tonic::Status;

use super::{Console, bridge::Problem};
use crate::system::web;

const ANSWER_LIMIT: u64 = 1 << 20;
const REMEMBERED_FOR: Duration = Duration::from_secs(300);
const FORM: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'*');

/// The provider's own description, so that a flood of visitors is no flood for the provider.
pub type Discovered = Mutex<Option<(Instant, Provider)>>;

#[derive(Clone, Deserialize)]
pub struct Provider {
    issuer: String,
    authorization_endpoint: String,
    token_endpoint: String,
}

async fn discover(console: &Console, issuer: &str) -> Result<Provider> {
    let mut known = console.discovered.lock().await;
    if let Some((_, provider)) =
        known.as_ref().filter(|(time, known)| time.elapsed() < REMEMBERED_FOR && known.issuer == issuer)
    {
        return Ok(provider.clone());
    }
    let text =
        web::get(&format!("{}/.well-known/openid-configuration", issuer.trim_end_matches('/')), ANSWER_LIMIT).await?;
    let provider: Provider = serde_json::from_str(&text).context("its OpenID configuration is unreadable")?;
    ensure!(provider.issuer == issuer, "its OpenID configuration names another issuer");
    ensure!(sayso_core::address::is_safe(&provider.authorization_endpoint), "its authorization endpoint is not https");
    Ok(known.insert((Instant::now(), provider)).1.clone())
}

fn unavailable(error: anyhow::Error) -> Status {
    Status::unavailable(format!("cannot use the identity provider: {error:#}"))
}

/// Where to send someone who wants to sign in. Null where the policy names no provider.
pub async fn provider(State(console): State<Console>) -> Result<Json<Value>, Problem> {
    let Some(SignIn { issuer, client_id, scope, .. }) = console.policy.load().console.sign_in.clone() else {
        return Ok(Json(Value::Null));
    };
    let endpoint = discover(&console, &issuer).await.map_err(unavailable)?.authorization_endpoint;
    Ok(Json(json!({"issuer": issuer, "authorization_endpoint": endpoint, "client_id": client_id, "scope": scope})))
}

#[derive(Deserialize)]
pub struct Returned {
    code: String,
    code_verifier: String,
    redirect_uri: String,
    nonce: String,
}

pub async fn exchange(State(console): State<Console>, Json(returned): Json<Returned>) -> Result<Json<Value>, Problem> {
    let sign_in = console.policy.load().console.sign_in.clone();
    let sign_in = sign_in.ok_or_else(|| Status::failed_precondition("the policy has no console.sign_in"))?;
    let answer = redeem(&console, &sign_in, &returned).await.map_err(unavailable)?;
    let Some(token) = answer["id_token"].as_str() else {
        let cause = answer["error"].as_str().unwrap_or("no ID token");
        return Err(Status::unauthenticated(format!("the identity provider refused the sign-in ({cause:.64})")).into());
    };
    // Its signature is checked with each request that it comes with.
    match jsonwebtoken::dangerous::insecure_decode_claims::<Value>(token) {
        Ok(claims) if claims["nonce"] == returned.nonce => Ok(Json(json!({"session": token}))),
        _ => Err(Status::unauthenticated("the ID token is for another sign-in").into()),
    }
}

async fn redeem(console: &Console, sign_in: &SignIn, returned: &Returned) -> Result<Value> {
    let endpoint = discover(console, &sign_in.issuer).await?.token_endpoint;
    let mut request = web::client(&endpoint)?.post(endpoint).timeout(web::TIMEOUT).form(&[
        ("grant_type", "authorization_code"),
        ("client_id", &sign_in.client_id),
        ("code", &returned.code),
        ("code_verifier", &returned.code_verifier),
        ("redirect_uri", &returned.redirect_uri),
    ]);
    if let Some(secret) = &sign_in.client_secret {
        request =
            request.basic_auth(utf8_percent_encode(&sign_in.client_id, FORM), Some(utf8_percent_encode(secret, FORM)));
    }
    let response = request.send().await.map_err(reqwest::Error::without_url)?;
    serde_json::from_str(&web::text(response, ANSWER_LIMIT).await?).ok().context("its answer is not JSON")
}
