//! What a chat service must be able to do, and how its requests can fail.

use std::time::Duration;

use sayso_core::time::Time;

use super::{ChatCard, PrivateMessage, Reminder};

/// A channel or a space, and perhaps one thread in it.
#[derive(Clone, PartialEq, Eq)]
pub struct Place {
    pub channel: String,
    pub thread: Option<String>,
}

/// A card as the service has it.
#[derive(Clone)]
pub struct PostedCard {
    pub channel: String,
    pub message: String,
    /// The thread that it is in, or that it starts.
    pub thread: String,
    /// It does not start its thread.
    pub is_reply: bool,
    /// When it was posted, by the service's clock.
    pub time: Time,
    /// The [`ChatCard::digest`] of what it shows.
    pub digest: String,
}

#[derive(Debug, thiserror::Error)]
pub enum ChatError {
    /// The request may or may not have had its effect.
    #[error("{0}")]
    Transient(String),
    #[error("the service asks for a pause of {0:?}")]
    RateLimited(Duration),
    /// The same request would be refused again.
    #[error("{0}")]
    Refused(String),
}

impl ChatError {
    pub fn rate_limited(response: &reqwest::Response) -> Self {
        let seconds = response.headers().get("retry-after").and_then(|value| value.to_str().ok()?.parse().ok());
        Self::RateLimited(Duration::from_secs(seconds.unwrap_or(2).clamp(1, 600)))
    }
}

impl From<reqwest::Error> for ChatError {
    fn from(error: reqwest::Error) -> Self {
        anyhow::Error::from(error.without_url()).into()
    }
}

impl From<anyhow::Error> for ChatError {
    fn from(error: anyhow::Error) -> Self {
        Self::Transient(format!("{error:#}"))
    }
}

/// The verified email address of whoever wrote or clicked, or else the reason why they have no vote.
pub type SenderEmail = Result<String, &'static str>;

pub trait Service: Send + Sync + 'static {
    const PREFIX: &str;
    /// How the service names a sender.
    type User: Send + Sync;

    /// The place that a conversation's name stands for, if it is one of this service's.
    fn place(conversation: &str) -> Option<Place>;
    /// Looks for this app's card or reminder with this id. `raised` limits how far back to search.
    fn find(
        &self,
        place: &Place,
        id: &str,
        raised: Time,
    ) -> impl Future<Output = Result<Option<PostedCard>, ChatError>> + Send;
    fn post(&self, place: &Place, card: &ChatCard) -> impl Future<Output = Result<PostedCard, ChatError>> + Send;
    fn update(&self, posted: &PostedCard, card: &ChatCard) -> impl Future<Output = Result<(), ChatError>> + Send;
    fn identify(&self, user: &Self::User) -> impl Future<Output = Result<SenderEmail, ChatError>> + Send;
    /// Returns the markup that notifies the person with this address, if the service knows them.
    fn mention(&self, place: &Place, email: &str) -> impl Future<Output = Result<Option<String>, ChatError>> + Send;
    fn remind(
        &self,
        place: &Place,
        reminder: &Reminder,
        mentions: &[String],
    ) -> impl Future<Output = Result<(), ChatError>> + Send;
    /// Sends a message that only this person sees.
    fn send_private(
        &self,
        place: &Place,
        user: &Self::User,
        message: &PrivateMessage,
    ) -> impl Future<Output = Result<(), ChatError>> + Send;
}
