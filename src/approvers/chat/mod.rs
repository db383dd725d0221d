//! What Slack and Google Chat share: one card for each approval, kept up to date, and people's answers to it.
//!
//! Nothing is stored here. After a restart, the sidecar says which approvals exist, and the chat service says which of
//! them have cards.

mod answers;
mod button;
mod card;
mod clicks;
mod forms;
mod private;
mod reminders;
mod service;
mod sync;
mod timing;
mod tracker;

use std::{net::SocketAddr, sync::Arc, time::Duration};

use anyhow::{Context, Result};
use axum::{Router, routing::get};
use parking_lot::Mutex;

use tokio::sync::Notify;

pub use self::{
    answers::{Action, Incoming},
    button::{Button, ButtonStyle},
    card::{ChatCard, keep_indentation},
    clicks::Click,
    private::{Entries, Input, InputKind, InputOption, PrivateMessage},
    reminders::Reminder,
    service::{ChatError, Place, PostedCard, SenderEmail, Service},
    timing::SendTime,
};
use self::{reminders::KnownMentions, tracker::Tracker};
use crate::{client::Client, proto::ApprovalFilter};

// A conversation whose name starts with one of these prefixes takes place in that service.
pub const SLACK_PREFIX: &str = "slack:";
pub const GOOGLE_CHAT_PREFIX: &str = "google-chat:";
const PREFIXES: [&str; 2] = [SLACK_PREFIX, GOOGLE_CHAT_PREFIX];

/// Connects one chat service to the sidecar. `sync` keeps the cards up to date, and `answers` records the votes.
pub struct ChatFrontend<S> {
    pub service: S,
    sidecar: Client,
    filter: ApprovalFilter,
    /// Where a card goes if its conversation is in no chat, or if its own channel refuses it.
    fallback: Option<Place>,
    tracker: Mutex<Tracker>,
    mentions: Mutex<KnownMentions>,
    /// Wakes the task that updates cards when the tracker has new work.
    changed: Notify,
}

impl<S: Service> ChatFrontend<S> {
    /// Returns once it knows the sidecar's approvals. It then keeps their cards up to date.
    pub async fn open(
        service: S,
        sidecar: Client,
        filter: ApprovalFilter,
        channel: Option<String>,
    ) -> Result<Arc<Self>> {
        let fallback = channel.map(|channel| Place { channel, thread: None });
        let frontend = Arc::new(Self {
            service,
            sidecar,
            filter,
            fallback,
            tracker: Mutex::default(),
            mentions: Mutex::default(),
            changed: Notify::new(),
        });
        let changes = loop {
            match frontend.subscribe().await {
                Err(failure) if failure.is_transient() => {
                    tracing::warn!(error = %failure, "waiting for the sidecar")
                }
                subscribed => break subscribed?,
            }
            tokio::time::sleep(Duration::from_secs(1)).await;
        };
        tokio::spawn(frontend.clone().track_changes(changes));
        tokio::spawn(frontend.clone().sync_cards());
        Ok(frontend)
    }

    /// Where a conversation's cards may go, in order of preference.
    fn places(&self, conversation: &str) -> Vec<Place> {
        let own = S::place(conversation);
        let is_elsewhere =
            own.is_none() && PREFIXES.iter().any(|prefix| *prefix != S::PREFIX && conversation.starts_with(prefix));
        own.into_iter().chain(self.fallback.clone().filter(|_| !is_elsewhere)).collect()
    }
}

/// Serves the service's requests, and `/healthz`.
pub async fn listen(address: SocketAddr, routes: Router) -> Result<()> {
    let port = tokio::net::TcpListener::bind(address)
        .await
        .with_context(|| format!("cannot listen on {address}; pass another --listen"))?;
    tracing::info!(listen = %port.local_addr()?, "ready");
    Ok(axum::serve(port, routes.route("/healthz", get(async || "ok\n"))).await?)
}

/// Escapes the three characters that would begin a mention, a link or a tag in either service.
pub fn escape_markup(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

/// Replaces those characters, in a summary whose limit the escapes could take it past.
pub fn without_markup(text: &str) -> String {
    text.replace(['&', '<', '>'], "?")
}
