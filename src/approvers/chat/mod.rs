//! What Slack and Google Chat share: one card for each approval, kept up to date, and people's answers to it.
//!
//! Nothing is stored here. After a restart, the sidecar says which approvals there are, and the service which have cards.

mod answers;
mod board;
mod courier;
mod sheet;
mod timing;

use std::{net::SocketAddr, sync::Arc, time::Duration};

use anyhow::{Context, Result};
use axum::{Router, routing::get};
use parking_lot::Mutex;
use sayso_core::time::Time;
use tokio::sync::Notify;

use self::board::Board;
pub use self::{
    answers::{Heard, Said},
    sheet::{Button, Sheet, indented},
    timing::Sent,
};
use crate::{client::Client, proto::ApprovalFilter};

/// A conversation that starts with one of these is in that service.
const PREFIXES: [&str; 2] = [super::slack::PREFIX, super::google_chat::PREFIX];

#[derive(Clone, PartialEq, Eq)]
pub struct Place {
    pub channel: String,
    pub thread: Option<String>,
}

/// A card as the service has it.
#[derive(Clone)]
pub struct Posted {
    pub channel: String,
    pub message: String,
    /// The thread that it is in, or that it starts.
    pub thread: String,
    /// By the service's clock.
    pub time: Time,
    /// Of the sheet that it shows.
    pub digest: String,
}

#[derive(Debug, thiserror::Error)]
pub enum Trouble {
    /// The request may or may not have had its effect.
    #[error("{0}")]
    Passing(String),
    #[error("the service asks for a pause of {0:?}")]
    Limited(Duration),
    /// The same request would be refused again.
    #[error("{0}")]
    Refused(String),
}

impl Trouble {
    pub fn limited(response: &reqwest::Response) -> Self {
        let seconds = response.headers().get("retry-after").and_then(|value| value.to_str().ok()?.parse().ok());
        Self::Limited(Duration::from_secs(seconds.unwrap_or(2).clamp(1, 600)))
    }
}

impl From<reqwest::Error> for Trouble {
    fn from(error: reqwest::Error) -> Self {
        anyhow::Error::from(error.without_url()).into()
    }
}

impl From<anyhow::Error> for Trouble {
    fn from(error: anyhow::Error) -> Self {
        Self::Passing(format!("{error:#}"))
    }
}

/// Whoever wrote or clicked: their verified email address, or why they have no vote.
pub type Sender = Result<String, &'static str>;

pub trait Service: Send + Sync + 'static {
    const PREFIX: &str;
    /// How the service names a sender.
    type User: Send + Sync;

    /// The place that a conversation's name stands for, if it is one of this service's.
    fn place(conversation: &str) -> Option<Place>;
    /// This app's card for an approval that was raised at that time.
    fn find(
        &self,
        place: &Place,
        id: &str,
        raised: Time,
    ) -> impl Future<Output = Result<Option<Posted>, Trouble>> + Send;
    fn post(&self, place: &Place, sheet: &Sheet) -> impl Future<Output = Result<Posted, Trouble>> + Send;
    fn update(&self, card: &Posted, sheet: &Sheet) -> impl Future<Output = Result<(), Trouble>> + Send;
    fn identify(&self, user: &Self::User) -> impl Future<Output = Result<Sender, Trouble>> + Send;
    /// Says something that this one person sees.
    fn whisper(
        &self,
        place: &Place,
        user: &Self::User,
        text: &str,
        link: Option<&str>,
    ) -> impl Future<Output = Result<(), Trouble>> + Send;
}

pub struct Desk<S> {
    pub service: S,
    sidecar: Client,
    filter: ApprovalFilter,
    /// For approvals whose conversation is in no chat, or in one that refuses the card.
    fallback: Option<Place>,
    board: Mutex<Board>,
    changed: Notify,
}

impl<S: Service> Desk<S> {
    /// Returns once it knows the sidecar's approvals. It then keeps their cards up to date.
    pub async fn open(
        service: S,
        sidecar: Client,
        filter: ApprovalFilter,
        channel: Option<String>,
    ) -> Result<Arc<Self>> {
        let fallback = channel.map(|channel| Place { channel, thread: None });
        let desk =
            Arc::new(Self { service, sidecar, filter, fallback, board: Mutex::default(), changed: Notify::new() });
        let changes = loop {
            match desk.subscribe().await {
                Err(failure) if failure.is_interruption() => {
                    tracing::warn!(error = %failure, "waiting for the sidecar")
                }
                subscribed => break subscribed?,
            }
            tokio::time::sleep(Duration::from_secs(1)).await;
        };
        tokio::spawn(desk.clone().follow(changes));
        tokio::spawn(desk.clone().deliver());
        Ok(desk)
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

/// In both services, these three would begin a mention, a link or a tag.
pub fn literal(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
