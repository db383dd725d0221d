//! Google Chat: its REST API, as a place to show cards. `events` brings in what people do.

mod account;
mod cards;
mod events;

use anyhow::{Context, Result};
use reqwest::{Method, StatusCode};
use sayso_core::{
    call::{Redactor, Secrets},
    digest::sha256,
    time::Time,
};
use serde_json::{Value, json};

pub use self::{
    account::ServiceAccount,
    events::{TokenVerifier, routes},
};
use super::chat::{
    ChatCard, ChatError, GOOGLE_CHAT_PREFIX, Place, PostedCard, PrivateMessage, Reminder, SenderEmail, Service,
};
use crate::{client::escape, system::web};

const ANSWER_LIMIT: u64 = 1 << 20;

pub struct GoogleChat {
    pub http: reqwest::Client,
    pub api_url: String,
    pub account: ServiceAccount,
    /// The domains whose people may answer, in lower case.
    pub domains: Vec<String>,
    /// For an add-on, its own address, which its buttons must name.
    pub add_on_url: Option<String>,
}

/// The name that this app gives an approval's card, or a reminder. Chat refuses a second message of the same name.
fn message_id(approval_id: &str) -> String {
    format!("client-sayso-{}", &sha256(approval_id)[..32])
}

fn message_name(place: &Place, approval_id: &str) -> String {
    format!("{}/messages/{}", place.channel, message_id(approval_id))
}

fn is_name(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
}

pub fn is_space(text: &str) -> bool {
    text.strip_prefix("spaces/").is_some_and(is_name)
}

fn parse_posted(place: &Place, approval_id: &str, message: &Value) -> Option<PostedCard> {
    Some(PostedCard {
        channel: place.channel.clone(),
        message: message_name(place, approval_id),
        thread: message["thread"]["name"].as_str()?.into(),
        is_reply: message["threadReply"] == true,
        time: message["createTime"].as_str()?.parse().ok()?,
        digest: message["cardsV2"][0]["cardId"].as_str().unwrap_or_default().into(),
    })
}

/// Makes Google's words about an error fit for a log. They may quote the credential that was sent.
fn error_text(words: &str, credential: &str) -> String {
    let words = words.replace(credential, "[REDACTED]");
    escape::truncate(&escape::text(&Redactor::default().text(&words, &Secrets::default())), 500)
}

impl GoogleChat {
    /// Calls the REST API. It returns `Null` if a new message's name is already taken.
    async fn call(
        &self,
        method: Method,
        path: &str,
        query: &[(&str, &str)],
        body: Option<Value>,
    ) -> Result<Value, ChatError> {
        let url = format!("{}/v1/{path}", self.api_url.trim_end_matches('/'));
        let creates = method == Method::POST;
        let token = self.account.token().await?;
        let request = self.http.request(method, url).query(query).bearer_auth(&token).timeout(web::TIMEOUT);
        let response = if let Some(body) = body { request.json(&body) } else { request }.send().await?;
        let status = response.status();
        if status == StatusCode::TOO_MANY_REQUESTS {
            return Err(ChatError::rate_limited(&response));
        }
        if status == StatusCode::UNAUTHORIZED {
            self.account.forget_token().await;
        }
        let answer: Result<Value, _> = serde_json::from_str(&web::text(response, ANSWER_LIMIT).await?);
        let why = match answer.as_ref().ok().and_then(|answer| answer["error"]["message"].as_str()) {
            Some(words) => format!("Chat answered {status}: {}", error_text(words, &token)),
            None => format!("Chat answered {status}"),
        };
        match status {
            StatusCode::OK => Ok(answer.context("Chat's answer is not JSON")?),
            StatusCode::CONFLICT if creates => Ok(Value::Null),
            StatusCode::UNAUTHORIZED | StatusCode::CONFLICT | StatusCode::REQUEST_TIMEOUT => {
                Err(ChatError::Transient(why))
            }
            _ if status.is_client_error() => Err(ChatError::Refused(why)),
            _ => Err(ChatError::Transient(why)),
        }
    }

    async fn replace(&self, name: &str, card: &ChatCard) -> Result<Value, ChatError> {
        let message = cards::of(card, self.add_on_url.as_deref());
        self.call(Method::PATCH, name, &[("updateMask", "cardsV2")], Some(message)).await
    }

    async fn create(&self, place: &Place, id: Option<&str>, mut message: Value) -> Result<Value, ChatError> {
        let mut query = Vec::from_iter(id.map(|id| ("messageId", id)));
        if let Some(thread) = &place.thread {
            message["thread"] = json!({"name": thread});
            query.push(("messageReplyOption", "REPLY_MESSAGE_FALLBACK_TO_NEW_THREAD"));
        }
        self.call(Method::POST, &format!("{}/messages", place.channel), &query, Some(message)).await
    }
}

impl Service for GoogleChat {
    const PREFIX: &str = GOOGLE_CHAT_PREFIX;
    /// The user object of a verified event.
    type User = Value;

    fn place(conversation: &str) -> Option<Place> {
        let name = conversation.strip_prefix(Self::PREFIX)?;
        let (space, thread) =
            name.split_once("/threads/").map_or((name, None), |(space, thread)| (space, Some(thread)));
        (is_space(space) && thread.is_none_or(is_name))
            .then(|| Place { channel: space.into(), thread: thread.map(|_| name.into()) })
    }

    async fn find(&self, place: &Place, id: &str, _: Time) -> Result<Option<PostedCard>, ChatError> {
        let message = self.call(Method::GET, &message_name(place, id), &[], None).await?;
        Ok(parse_posted(place, id, &message))
    }

    async fn post(&self, place: &Place, card: &ChatCard) -> Result<PostedCard, ChatError> {
        let body = cards::of(card, self.add_on_url.as_deref());
        let message = match self.create(place, Some(&message_id(&card.id)), body).await? {
            Value::Null => self.replace(&message_name(place, &card.id), card).await?,
            created => created,
        };
        Ok(PostedCard {
            digest: card.digest(),
            ..parse_posted(place, &card.id, &message).context("Chat did not say where the card is")?
        })
    }

    async fn update(&self, posted: &PostedCard, card: &ChatCard) -> Result<(), ChatError> {
        self.replace(&posted.message, card).await.map(drop)
    }

    async fn identify(&self, user: &Value) -> Result<SenderEmail, ChatError> {
        let is_ours = |email: &&str| {
            email.rsplit_once('@').is_some_and(|(_, domain)| self.domains.contains(&domain.to_ascii_lowercase()))
        };
        Ok(match user["email"].as_str().filter(is_ours) {
            _ if user["type"] != "HUMAN" || user["isAnonymous"] == true => Err("Only people can answer."),
            Some(email) => Ok(email.to_owned()),
            None => Err("Guests, and people from other organisations, cannot answer."),
        })
    }

    async fn mention(&self, place: &Place, email: &str) -> Result<Option<String>, ChatError> {
        let membership = self.call(Method::GET, &format!("{}/members/{email}", place.channel), &[], None).await?;
        let name =
            membership["member"]["name"].as_str().filter(|name| name.strip_prefix("users/").is_some_and(is_name));
        Ok(name.map(|name| format!("<{name}>")))
    }

    async fn remind(&self, place: &Place, reminder: &Reminder, mentions: &[String]) -> Result<(), ChatError> {
        let message = json!({"text": reminder.text_with(mentions)});
        self.create(place, Some(&message_id(&reminder.id)), message).await.map(drop)
    }

    async fn send_private(&self, place: &Place, user: &Value, message: &PrivateMessage) -> Result<(), ChatError> {
        // With no viewer, the whole space would see it.
        let viewer = user["name"].as_str().filter(|name| name.starts_with("users/"));
        let mut message = cards::private(message, self.add_on_url.as_deref());
        message["privateMessageViewer"] =
            json!({"name": viewer.ok_or_else(|| ChatError::Refused("the event names no user".into()))?});
        self.create(place, None, message).await.map(drop)
    }
}
