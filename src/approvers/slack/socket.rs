//! Socket Mode: Slack's events over a connection that this side opens, so that it needs no public address.

use std::{
    path::Path,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail, ensure};
use futures_util::{SinkExt, StreamExt};
use serde_json::{Value, json};
use tokio::time::timeout;
use tokio_tungstenite::tungstenite::Message;

use super::{Slack, events};
use crate::{
    approvers::chat::{Desk, Said, Sent, Trouble},
    system::{secret_file::read_token, web},
};

/// After this much silence it sends a ping, and after as much again it gives the connection up.
const QUIET: Duration = Duration::from_secs(15);

pub async fn run(desk: Arc<Desk<Slack>>, token_file: &Path) -> Result<()> {
    let mut has_connected = false;
    loop {
        let token = read_token(token_file).context("cannot read --app-token-file")?;
        let pause = match desk.service.call_with(&token, "apps.connections.open", json!({})).await {
            Ok(opened) => {
                has_connected = true;
                let Err(error) = converse(&desk, opened["url"].as_str().unwrap_or_default()).await else { continue };
                tracing::warn!(error = %error, "lost the connection to Slack");
                Duration::from_secs(1)
            }
            Err(Trouble::Limited(wait)) => wait,
            Err(trouble) if !has_connected => bail!("cannot open Socket Mode with --app-token-file: {trouble}"),
            Err(trouble) => {
                tracing::warn!(error = %trouble, "cannot connect to Slack");
                Duration::from_secs(3)
            }
        };
        tokio::time::sleep(pause).await;
    }
}

/// Returns when Slack asks for a new connection. The address holds a ticket, so no error quotes it.
async fn converse(desk: &Arc<Desk<Slack>>, url: &str) -> Result<()> {
    ensure!(sayso_core::address::is_safe(url), "Slack gave an address without TLS");
    let connected = timeout(web::TIMEOUT, tokio_tungstenite::connect_async(url)).await?;
    let (mut socket, _) = connected.ok().context("the connection was refused")?;
    let mut has_pinged = false;
    loop {
        let Ok(message) = timeout(QUIET, socket.next()).await else {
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
        // A command has no time of its own. Delivered again, it could mean a call that came after it.
        let is_again = envelope["retry_attempt"].as_u64().is_some_and(|attempt| attempt > 0);
        let heard = events::heard(&desk.service, &envelope["payload"], Sent::Arrived(Instant::now()))
            .filter(|heard| !(is_again && matches!(heard.said, Said::Command(..))));
        heard.into_iter().for_each(|heard| desk.hear(heard));
        socket.send(Message::text(json!({"envelope_id": id}).to_string())).await?;
    }
}
