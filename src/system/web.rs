//! Requests to other services: identity providers, chat, and remote MCP servers.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use reqwest::{Client, Response, StatusCode, redirect};
use sayso_core::address::safe_url;

/// For a request that is not a stream.
pub const TIMEOUT: Duration = Duration::from_secs(10);
pub const USER_AGENT: &str = concat!("sayso/", env!("CARGO_PKG_VERSION"));
const MOST_REDIRECTS: usize = 5;

/// A client for the server at `url`. It follows no redirect, which could take a secret elsewhere.
pub fn client(url: &str) -> Result<Client> {
    client_with(url, redirect::Policy::none())
}

/// Like [`client`], but it follows the redirects that repeat a request unchanged, while they stay on its origin.
pub fn client_within_origin(url: &str) -> Result<Client> {
    let within_origin = redirect::Policy::custom(|attempt| {
        let repeats = matches!(attempt.status(), StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT);
        let stays = attempt.previous().first().is_some_and(|first| first.origin() == attempt.url().origin());
        if repeats && stays && attempt.previous().len() <= MOST_REDIRECTS { attempt.follow() } else { attempt.stop() }
    });
    client_with(url, within_origin)
}

fn client_with(url: &str, redirects: redirect::Policy) -> Result<Client> {
    safe_url(url).map_err(anyhow::Error::msg)?;
    let client = Client::builder().user_agent(USER_AGENT).connect_timeout(TIMEOUT).redirect(redirects).referer(false);
    // Plain HTTP is for loopback alone, and needs neither a proxy nor the system's certificates.
    Ok(if url.starts_with("https:") { client } else { client.no_proxy().tls_certs_only([]) }.build()?)
}

/// An answer's body, of at most `limit` bytes.
pub async fn text(mut response: Response, limit: u64) -> Result<String> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(reqwest::Error::without_url)? {
        body.extend(chunk);
        ensure!(body.len() as u64 <= limit, "the answer is over the limit of {}", bytesize::ByteSize(limit));
    }
    String::from_utf8(body).ok().context("the answer is not UTF-8")
}

pub async fn get(url: &str, limit: u64) -> Result<String> {
    let response = client(url)?.get(url).timeout(TIMEOUT).send().await.map_err(reqwest::Error::without_url)?;
    ensure!(response.status().is_success(), "the server answered {}", response.status());
    text(response, limit).await
}
