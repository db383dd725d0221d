//! Slack: its Web API, as a place to show cards. `events` and `socket` bring in what people do.

mod blocks;
mod events;
mod socket;

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use chrono::DateTime;
use parking_lot::Mutex;
use reqwest::{StatusCode, header::DATE};
use sayso_core::time::{Span, Time};
use serde_json::{Value, json};

pub use self::{events::routes, socket::run as socket_mode};
use super::chat::{
    ChatCard, ChatError, Place, PostedCard, PrivateMessage, Reminder, SLACK_PREFIX, SenderEmail, Service, escape_markup,
};
use crate::{
    client::escape,
    system::{clock, secret_file::read_token, web},
};

const ANSWER_LIMIT: u64 = 16 << 20;
/// Slack's errors that may go away by themselves, or once someone has mended the app's token.
const TRANSIENT_ERRORS: [&str; 10] = [
    "internal_error",
    "fatal_error",
    "service_unavailable",
    "request_timeout",
    "ratelimited",
    "rate_limited",
    "invalid_auth",
    "token_expired",
    "token_revoked",
    "team_added_to_org",
];

pub struct Slack {
    http: reqwest::Client,
    api_url: String,
    /// The file is read for each request, so that the token can rotate.
    token_file: PathBuf,
    /// The answer to `auth.test`: this app's bot, and its workspace.
    own: Value,
    /// How far Slack's clock is ahead of this one, by the `Date` of its latest answer.
    clock_lead: Mutex<Span>,
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

/// A message's `ts` is its time, in seconds and microseconds.
fn time(ts: &Value) -> Option<Time> {
    let (seconds, micros) = ts.as_str()?.split_once('.')?;
    Time::from_timestamp(seconds.parse().ok()?, micros.parse::<u32>().ok()?.checked_mul(1000)?)
}

/// Slack reports most errors with status 200, and a code in the body.
fn error_code(answer: &Value) -> Option<&str> {
    (answer["ok"] != true).then(|| answer["error"].as_str().unwrap_or("an unknown error"))
}

fn into_result(method: &str, answer: Value) -> Result<Value, ChatError> {
    match error_code(&answer) {
        None => Ok(answer),
        Some(code) if TRANSIENT_ERRORS.contains(&code) => Err(ChatError::Transient(format!("{method}: {code}"))),
        Some(code) => Err(ChatError::Refused(format!("{method}: {code:.100}"))),
    }
}

impl Slack {
    pub async fn connect(api_url: String, token_file: PathBuf) -> Result<Self> {
        let slack =
            Self { http: web::client(&api_url)?, api_url, token_file, own: Value::Null, clock_lead: Mutex::default() };
        let own = slack.call("auth.test", json!({})).await.context("cannot sign in to Slack with --bot-token-file")?;
        ensure!(own["bot_id"].is_string(), "--bot-token-file must hold a bot's token, which starts with xoxb-");
        Ok(Self { own, ..slack })
    }

    fn bot_token(&self) -> Result<String> {
        read_token(&self.token_file).context("cannot read --bot-token-file")
    }

    async fn call(&self, method: &str, arguments: Value) -> Result<Value, ChatError> {
        self.call_with(&self.bot_token()?, method, arguments).await
    }

    /// Like `call`, but returns `None` where Slack answers with one of the error codes in `not_found`.
    async fn look_up(&self, method: &str, arguments: Value, not_found: &[&str]) -> Result<Option<Value>, ChatError> {
        let answer = self.send(&self.bot_token()?, method, arguments).await?;
        if error_code(&answer).is_some_and(|code| not_found.contains(&code)) {
            return Ok(None);
        }
        into_result(method, answer).map(Some)
    }

    async fn call_with(&self, token: &str, method: &str, arguments: Value) -> Result<Value, ChatError> {
        into_result(method, self.send(token, method, arguments).await?)
    }

    /// Sends the arguments as a form, which every method accepts. A nested value goes as JSON text.
    async fn send(&self, token: &str, method: &str, arguments: Value) -> Result<Value, ChatError> {
        let given = arguments.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
        let form: Vec<_> = given
            .map(|(name, value)| (name, value.as_str().map_or_else(|| value.to_string(), str::to_owned)))
            .collect();
        let url = format!("{}/{method}", self.api_url.trim_end_matches('/'));
        let response = self.http.post(url).bearer_auth(token).form(&form).timeout(web::TIMEOUT).send().await?;
        match response.status() {
            StatusCode::OK => {}
            StatusCode::TOO_MANY_REQUESTS => return Err(ChatError::rate_limited(&response)),
            status => return Err(ChatError::Transient(format!("{method}: {status}"))),
        }
        let date = response.headers().get(DATE).and_then(|date| DateTime::parse_from_rfc2822(date.to_str().ok()?).ok());
        if let Some(date) = date {
            *self.clock_lead.lock() = date.to_utc() - clock::now();
        }
        Ok(serde_json::from_str(&web::text(response, ANSWER_LIMIT).await?).context("Slack's answer is not JSON")?)
    }

    fn message(channel: &str, card: &ChatCard) -> Value {
        json!({
            "channel": channel,
            "text": escape_markup(&format!("{}: {}", card.title, card.status)),
            "blocks": blocks::of(card),
            "metadata": {"event_type": "sayso_approval", "event_payload": {"id": card.id, "digest": card.digest()}},
            "parse": "none",
        })
    }
}

fn parse_posted(channel: &str, message: &Value, digest: String) -> Option<PostedCard> {
    Some(PostedCard {
        channel: channel.into(),
        message: text(&message["ts"]),
        thread: text(message.get("thread_ts").unwrap_or(&message["ts"])),
        is_reply: message.get("thread_ts").is_some_and(|thread| *thread != message["ts"]),
        time: time(&message["ts"])?,
        digest,
    })
}

impl Service for Slack {
    const PREFIX: &str = SLACK_PREFIX;
    type User = String;

    fn place(conversation: &str) -> Option<Place> {
        let rest = conversation.strip_prefix(Self::PREFIX)?;
        let (channel, thread) = rest.split_once(':').map_or((rest, None), |(channel, thread)| (channel, Some(thread)));
        let is_id =
            !channel.is_empty() && channel.bytes().all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit());
        (is_id && thread.is_none_or(|thread| time(&thread.into()).is_some()))
            .then(|| Place { channel: channel.into(), thread: thread.map(Into::into) })
    }

    async fn find(&self, place: &Place, id: &str, raised: Time) -> Result<Option<PostedCard>, ChatError> {
        let mut method = if place.thread.is_some() { "conversations.replies" } else { "conversations.history" };
        let oldest = (raised + *self.clock_lead.lock() - Span::minutes(5)).timestamp().to_string();
        let mut query = json!({"channel": place.channel, "ts": place.thread, "oldest": oldest, "include_all_metadata": true, "limit": 200});
        loop {
            let not_found: &[_] = if method == "conversations.replies" { &["thread_not_found"] } else { &[] };
            let Some(page) = self.look_up(method, query.clone(), not_found).await? else {
                // Slack puts a card in the channel if its thread does not exist, so the search goes on there.
                method = "conversations.history";
                query["ts"] = Value::Null;
                continue;
            };
            // Any app can write metadata, so the card must also be this bot's.
            let is_card = |message: &&Value| {
                message["bot_id"] == self.own["bot_id"] && message["metadata"]["event_payload"]["id"] == id
            };
            if let Some(card) = page["messages"].as_array().into_iter().flatten().find(is_card) {
                return Ok(parse_posted(&place.channel, card, text(&card["metadata"]["event_payload"]["digest"])));
            }
            query["cursor"] = text(&page["response_metadata"]["next_cursor"]).into();
            if query["cursor"] == "" {
                return Ok(None);
            }
        }
    }

    async fn post(&self, place: &Place, card: &ChatCard) -> Result<PostedCard, ChatError> {
        let mut message = Self::message(&place.channel, card);
        message["thread_ts"] = json!(place.thread);
        for option in ["mrkdwn", "unfurl_links", "unfurl_media"] {
            message[option] = false.into();
        }
        let answer = self.call("chat.postMessage", message).await?;
        let posted = parse_posted(&text(&answer["channel"]), &answer["message"], card.digest());
        Ok(posted.context("Slack did not say where the card is")?)
    }

    async fn update(&self, posted: &PostedCard, card: &ChatCard) -> Result<(), ChatError> {
        let mut message = Self::message(&posted.channel, card);
        message["ts"] = json!(posted.message);
        self.call("chat.update", message).await.map(drop)
    }

    async fn identify(&self, user: &String) -> Result<SenderEmail, ChatError> {
        let not_found = ["user_not_found", "user_not_visible"];
        let answer = self.look_up("users.info", json!({"user": user}), &not_found).await?.unwrap_or_default();
        let user = &answer["user"];
        let is = |flags: &[&str]| flags.iter().any(|flag| user[flag] == true);
        let same = |theirs: &Value, ours: &str| theirs.is_string() && *theirs == self.own[ours];
        let is_ours =
            same(&user["team_id"], "team_id") || same(&user["enterprise_user"]["enterprise_id"], "enterprise_id");
        Ok(match user["profile"]["email"].as_str() {
            _ if is(&["is_bot", "deleted"]) => Err("Only people can answer."),
            _ if !is_ours || is(&["is_stranger", "is_restricted", "is_ultra_restricted"]) => {
                Err("Guests, and people from other organisations, cannot answer.")
            }
            Some(email) if user["is_email_confirmed"] == true && email.contains('@') => Ok(email.to_owned()),
            _ => Err("Slack gives this app no confirmed email address for you, so you cannot answer."),
        })
    }

    async fn mention(&self, _: &Place, email: &str) -> Result<Option<String>, ChatError> {
        let answer = self.call("users.lookupByEmail", json!({"email": email})).await?;
        Ok(answer["user"]["id"].as_str().map(|id| format!("<@{}>", escape_markup(id))))
    }

    async fn remind(&self, place: &Place, reminder: &Reminder, mentions: &[String]) -> Result<(), ChatError> {
        let message = json!({
            "channel": place.channel,
            "thread_ts": place.thread,
            "text": reminder.text_with(mentions),
            "metadata": {"event_type": "sayso_reminder", "event_payload": {"id": reminder.id}},
        });
        self.call("chat.postMessage", message).await.map(drop)
    }

    async fn send_private(&self, place: &Place, user: &String, message: &PrivateMessage) -> Result<(), ChatError> {
        let message = json!({
            "channel": place.channel,
            "thread_ts": place.thread,
            "user": user,
            "text": escape_markup(&escape::truncate(&message.text, 300)),
            "blocks": blocks::private(message, place.thread.as_deref()),
            "parse": "none",
        });
        self.call("chat.postEphemeral", message).await.map(drop)
    }
}
