//! What Slack sends: messages, clicks and commands, and their signatures over HTTP.

use std::{path::PathBuf, sync::Arc};

use axum::{
    Json, Router,
    body::Bytes,
    response::{IntoResponse, Response},
    routing::post,
};
use http::{HeaderMap, StatusCode};
use ring::hmac;
use sayso_core::{
    approval::Meaning,
    time::{Span, Time},
};
use serde_json::{Value, json};

use super::{Slack, blocks::THREAD_PREFIX, text, time};
use crate::{
    approvers::chat::{Action, Button, ChatFrontend, Click, Entries, Incoming, Place, SendTime},
    system::{clock, secret_file::read_token},
};

const MOST_SKEW: Span = Span::seconds(300);

pub fn routes(frontend: Arc<ChatFrontend<Slack>>, secret_file: PathBuf) -> Router {
    Router::new().route(
        "/slack/events",
        post(async move |headers: HeaderMap, body: Bytes| -> Response {
            let signed = read_token(&secret_file)
                .map_err(|_| "cannot read --signing-secret-file")
                .and_then(|secret| verify(&secret, &headers, &body));
            let sent = match signed {
                Ok(sent) => sent,
                Err(why) => {
                    tracing::warn!(why, "refused a request");
                    return (StatusCode::UNAUTHORIZED, why).into_response();
                }
            };
            let Some(payload) = payload(&body) else {
                return (StatusCode::BAD_REQUEST, "the body is not one of Slack's").into_response();
            };
            if payload["type"] == "url_verification" {
                return Json(json!({"challenge": payload["challenge"]})).into_response();
            }
            incoming(&frontend.service, &payload, SendTime::At(sent))
                .into_iter()
                .for_each(|incoming| frontend.handle(incoming));
            StatusCode::OK.into_response()
        }),
    )
}

/// When Slack signed it.
fn verify(secret: &str, headers: &HeaderMap, body: &[u8]) -> Result<Time, &'static str> {
    let header = |name| headers.get(name).and_then(|value| value.to_str().ok()).ok_or("the request is not signed");
    let timestamp = header("x-slack-request-timestamp")?;
    let signature = header("x-slack-signature")?;
    let signature = signature.strip_prefix("v0=").and_then(|digits| hex::decode(digits).ok()).unwrap_or_default();
    let signed = [b"v0:", timestamp.as_bytes(), b":", body].concat();
    hmac::verify(&hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes()), &signed, &signature)
        .map_err(|_| "the signature is wrong")?;
    let sent = timestamp.parse().ok().and_then(|seconds| Time::from_timestamp(seconds, 0));
    sent.filter(|sent| (clock::now() - *sent).abs() <= MOST_SKEW).ok_or("the timestamp is more than five minutes off")
}

/// An event is JSON, a command is a form, and a click is JSON in a form.
fn payload(body: &[u8]) -> Option<Value> {
    if body.starts_with(b"{") {
        return serde_json::from_slice(body).ok();
    }
    let form: Value = serde_urlencoded::from_bytes(body).ok()?;
    form["payload"].as_str().map_or(Some(form.clone()), |json| serde_json::from_str(json).ok())
}

/// `None` for whatever is not this app's business. A command has no time of its own, and takes `sent`.
pub fn incoming(slack: &Slack, payload: &Value, sent: SendTime) -> Option<Incoming<String>> {
    let at = |user: &Value, channel: &Value, thread: &Value, action| {
        Some(Incoming {
            user: user.as_str()?.into(),
            place: Place { channel: channel.as_str()?.into(), thread: thread.as_str().map(Into::into) },
            action,
        })
    };
    match payload["type"].as_str() {
        Some("event_callback") => {
            let event = &payload["event"];
            let message = typed(&without_mention(&text(&event["text"]), &text(&slack.own["user_id"])));
            if !is_reply(event, &message) {
                return None;
            }
            let action = Action::Reply(message, SendTime::At(time(&event["ts"])?));
            at(&event["user"], &event["channel"], &event["thread_ts"], action)
        }
        Some("block_actions") => {
            let clicked = &payload["actions"][0];
            let click = Click {
                button: Button::named(clicked["action_id"].as_str()?)?,
                value: text(&clicked["value"]),
                entries: entries(&payload["state"]["values"]),
                message_time: time(&payload["container"]["message_ts"]),
            };
            at(&payload["user"]["id"], &payload["channel"]["id"], &json!(clicked_thread(payload)), Action::Click(click))
        }
        _ => {
            let command = payload["command"].as_str().filter(|command| ["/approve", "/deny"].contains(command))?;
            at(
                &payload["user_id"],
                &payload["channel_id"],
                &Value::Null,
                Action::Command(format!("{command} {}", typed(&text(&payload["text"]))), sent),
            )
        }
    }
}

/// A card that starts a thread is read in its channel, so that is where a click on it is answered.
fn clicked_thread(payload: &Value) -> Option<&str> {
    let container = &payload["container"];
    let of_form = payload["actions"][0]["block_id"].as_str().and_then(|id| id.strip_prefix(THREAD_PREFIX));
    let thread = of_form.or(container["thread_ts"].as_str()).or(payload["message"]["thread_ts"].as_str());
    thread.filter(|thread| container["message_ts"] != *thread)
}

/// Each input is in a block of its own name.
fn entries(blocks: &Value) -> Entries {
    let entry = |(name, block): (&String, &Value)| {
        let input = &block[name];
        let ticked = input["selected_options"].as_array().into_iter().flatten();
        let values = ticked.chain([&input["selected_option"], input]).filter_map(|one| one["value"].as_str());
        (name.clone(), values.map(str::to_owned).collect())
    };
    blocks.as_object().into_iter().flatten().map(entry).collect()
}

/// An edit could turn an old remark into an approval, and an app can write in a person's name.
fn is_reply(event: &Value, message: &str) -> bool {
    let counts = match event["subtype"].as_str() {
        None | Some("thread_broadcast") => true,
        // Approving takes the whole message, and a file is a part of it that is not read here.
        Some("file_share") => matches!(Meaning::of(message), Meaning::Reject(_)),
        Some(_) => false,
    };
    counts && event["type"] == "message" && event["bot_id"].is_null() && event["app_id"].is_null()
}

/// Drops a mention of this user that comes before the first word, where formatting may already have begun.
/// An emoji's name looks like a word, so a mention after one is dropped too, but only from a rejection.
fn without_mention(message: &str, user: &str) -> String {
    let Some((before, after)) = message.split_once(&format!("<@{user}>")) else { return message.to_owned() };
    let rest = format!("{before}{after}");
    let is_dropped = !before.contains(char::is_alphanumeric) || matches!(Meaning::of(&rest), Meaning::Reject(_));
    if is_dropped { rest } else { message.to_owned() }
}

/// What the person typed, without Slack's escapes.
fn typed(message: &str) -> String {
    message.trim().replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
}
