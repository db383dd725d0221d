//! Socket Mode: Slack's events over a connection that this side opens, so that it needs no public address.

use std::{
    path::Path,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail, ensure};
use futures_util::{SinkExt, StreamExt};
use http::{HeaderValue, header::USER_AGENT};
use sayso_core::address::is_safe;
use serde_json::{Value, json};
use tokio::time::timeout;
use tokio_tungstenite::tungstenite::{Message, client::IntoClientRequest};

use super::{Slack, events};
use crate::{
    approvers::chat::{Action, ChatError, ChatFrontend, SendTime},
    system::{secret_file::read_token, web},
};

/// After this much silence it sends a ping, and after as much again it gives the connection up.
const IDLE_TIMEOUT: Duration = Duration::from_secs(15);

pub async fn run(frontend: Arc<ChatFrontend<Slack>>, token_file: &Path) -> Result<()> {
    let mut has_connected = false;
    loop {
        let token = read_token(token_file).context("cannot read --app-token-file")?;
        let pause = match frontend.service.call_with(&token, "apps.connections.open", json!({})).await {
            Ok(opened) => {
                has_connected = true;
                let Err(error) = read_events(&frontend, opened["url"].as_str().unwrap_or_default()).await else {
                    continue;
                };
                tracing::warn!(%error, "lost the connection to Slack");
                Duration::from_secs(1)
            }
            Err(ChatError::RateLimited(wait)) => wait,
            Err(error) if !has_connected => bail!("cannot open Socket Mode with --app-token-file: {error}"),
            Err(error) => {
                tracing::warn!(%error, "cannot connect to Slack");
                Duration::from_secs(3)
            }
        };
        tokio::time::sleep(pause).await;
    }
}

/// Returns when Slack asks for a new connection. The address holds a ticket, so no error quotes it.
async fn read_events(frontend: &Arc<ChatFrontend<Slack>>, url: &str) -> Result<()> {
    ensure!(is_safe(url), "Slack gave an address without TLS");
    let mut request = url.into_client_request().ok().context("Slack gave an address that is not valid")?;
    request.headers_mut().insert(USER_AGENT, HeaderValue::from_static(web::USER_AGENT));
    let connected = timeout(web::TIMEOUT, tokio_tungstenite::connect_async(request)).await?;
    let (mut socket, _) = connected.ok().context("the connection was refused")?;
    let mut has_pinged = false;
    loop {
        let Ok(message) = timeout(IDLE_TIMEOUT, socket.next()).await else {
            ensure!(!std::mem::replace(&mut has_pinged, true), "Slack has gone silent");
            socket.send(Message::Ping(Default::default())).await?;
            continue;
        };
        has_pinged = false;
        let Message::Text(text) = message.context("Slack closed it")?? else { continue };
        let envelope: Value = serde_json::from_str(&text).unwrap_or_default();
        match envelope["type"].as_str() {
            Some("hello") => tracing::info!("ready"),
            Some("disconnect") => return Ok(()),
            _ => {}
        }
        let Some(id) = envelope.get("envelope_id") else { continue };
        // A command carries no time, so a redelivered one is dropped: it could answer a call that was raised after it.
        let is_redelivery = envelope["retry_attempt"].as_u64().is_some_and(|attempt| attempt > 0);
        let incoming = events::incoming(&frontend.service, &envelope["payload"], SendTime::Arrived(Instant::now()))
            .filter(|incoming| !(is_redelivery && matches!(incoming.action, Action::Command(..))));
        incoming.into_iter().for_each(|incoming| frontend.handle(incoming));
        socket.send(Message::text(json!({"envelope_id": id}).to_string())).await?;
    }
}
