//! What Google sends: messages, clicks and commands, to a classic app or an add-on, and the token that proves it.

use std::{io, sync::Arc};

use axum::{Json, Router, body::Bytes, routing::post};
use http::{HeaderMap, StatusCode, header::AUTHORIZATION};
use sayso_core::jwt::Unverified;
use serde_json::{Value, json};

use super::{GoogleChat, is_space};
use crate::{
    approvers::chat::{Action, Button, ChatFrontend, Click, Entries, Incoming, Place, SendTime},
    identity::RemoteKeys,
    system::clock,
};

const CHAT: &str = "chat@system.gserviceaccount.com";
const CHAT_KEYS: &str = "https://www.googleapis.com/service_accounts/v1/jwk/chat@system.gserviceaccount.com";
const GOOGLE: [&str; 2] = ["https://accounts.google.com", "accounts.google.com"];
const GOOGLE_KEYS: &str = "https://www.googleapis.com/oauth2/v3/certs";

/// Verifies that a request's bearer token comes from Google Chat and is meant for this app.
pub struct TokenVerifier {
    audience: String,
    /// The account that an ID token must name. `None` for a token that Chat signs itself.
    email: Option<String>,
    keys: RemoteKeys,
}

impl TokenVerifier {
    /// The audience is the app's `url` where one is given, and otherwise its project's number.
    pub fn new(project: u64, url: Option<String>, is_add_on: bool, keys_url: Option<&str>) -> io::Result<Self> {
        let email = url.as_ref().map(|_| {
            if is_add_on {
                format!("service-{project}@gcp-sa-gsuiteaddons.iam.gserviceaccount.com")
            } else {
                CHAT.into()
            }
        });
        let keys =
            RemoteKeys::start("Google", keys_url.unwrap_or(if url.is_some() { GOOGLE_KEYS } else { CHAT_KEYS }))?;
        Ok(Self { audience: url.unwrap_or_else(|| project.to_string()), email, keys })
    }

    async fn verify(&self, headers: &HeaderMap) -> Result<(), &'static str> {
        let token = headers
            .get(AUTHORIZATION)
            .and_then(|value| value.to_str().ok()?.strip_prefix("Bearer "))
            .ok_or("the request has no bearer token")?;
        let verify = || self.keys.keys().map_or(Err(Unverified::UnknownKey), |keys| keys.verify::<Value>(token));
        let mut verified = verify();
        if verified == Err(Unverified::UnknownKey) {
            self.keys.look_again().await;
            verified = verify();
        }
        let claims = verified.map_err(|_| "the token is not signed by Google")?;
        let is_chats = match &self.email {
            None => claims["iss"] == CHAT,
            Some(email) => {
                GOOGLE.iter().any(|issuer| claims["iss"] == *issuer)
                    && claims["email"] == *email
                    && claims["email_verified"] == true
            }
        };
        let faults = [
            (claims["exp"].as_i64().is_none_or(|end| end <= clock::now().timestamp()), "the token has expired"),
            (claims["aud"] != self.audience, "the token is for another audience; see --project-number and --url"),
            (!is_chats, "the token is another account's; see --project-number and --add-on"),
        ];
        faults.into_iter().find(|(applies, _)| *applies).map_or(Ok(()), |(_, why)| Err(why))
    }
}

/// `commands` are the ids of `/approve` and `/deny`.
pub fn routes(frontend: Arc<ChatFrontend<GoogleChat>>, verifier: TokenVerifier, commands: [u64; 2]) -> Router {
    let verifier = Arc::new(verifier);
    Router::new().route(
        "/google-chat/events",
        post(async move |headers: HeaderMap, body: Bytes| {
            verifier.verify(&headers).await.map_err(|why| {
                tracing::warn!(why, "refused a request");
                (StatusCode::UNAUTHORIZED, why)
            })?;
            let event = serde_json::from_slice(&body).map_err(|_| (StatusCode::BAD_REQUEST, "the body is not JSON"))?;
            incoming(&event, commands).into_iter().for_each(|incoming| frontend.handle(incoming));
            Ok::<_, (StatusCode, &str)>(Json(json!({})))
        }),
    )
}

/// A classic app is sent `"1"`, and an add-on `1` or `1.0`.
fn command_id(id: &Value) -> Option<f64> {
    id.as_f64().or_else(|| id.as_str()?.parse().ok())
}

fn entries(inputs: &Value) -> Entries {
    let entry = |(name, input): (&String, &Value)| {
        let values = input["stringInputs"]["value"].as_array().into_iter().flatten();
        (name.clone(), values.filter_map(Value::as_str).map(str::to_owned).collect())
    };
    inputs.as_object().into_iter().flatten().map(entry).collect()
}

/// Returns `None` for an event that this app does not act on.
fn incoming(event: &Value, commands: [u64; 2]) -> Option<Incoming<Value>> {
    let add_on = ["buttonClickedPayload", "appCommandPayload", "messagePayload"]
        .into_iter()
        .find_map(|name| event["chat"].get(name));
    let (user, payload, common, is_click) = match add_on {
        Some(payload) => (
            &event["chat"]["user"],
            payload,
            &event["commonEventObject"],
            event["chat"].get("buttonClickedPayload").is_some(),
        ),
        None if matches!(event["type"].as_str()?, "MESSAGE" | "APP_COMMAND" | "CARD_CLICKED") => {
            (&event["user"], event, &event["common"], event["type"] == "CARD_CLICKED")
        }
        None => return None,
    };
    let message = &payload["message"];
    let channel = payload["space"]["name"].as_str().filter(|name| is_space(name))?.to_owned();
    // Chat gives a top-level message a new thread of its own. That thread is ignored, since the writer meant the space.
    let thread = message["thread"]["name"].as_str().filter(|_| message["threadReply"] == true).map(Into::into);
    let action = if is_click {
        Action::Click(Click {
            button: Button::named(common["parameters"]["sayso_button"].as_str()?)?,
            value: common["parameters"]["sayso_approval"].as_str()?.into(),
            entries: entries(&common["formInputs"]),
            message_time: message["createTime"].as_str().and_then(|time| time.parse().ok()),
        })
    } else {
        let sent = SendTime::At(message["createTime"].as_str()?.parse().ok()?);
        let text = message["argumentText"].as_str().unwrap_or_default().trim();
        let slash_command = &message["slashCommand"];
        let metadata = &payload["appCommandMetadata"];
        let is_command = !slash_command.is_null()
            || !metadata.is_null()
            || event["type"] == "APP_COMMAND"
            || event["chat"].get("appCommandPayload").is_some();
        // The text leaves the command out, so it must never pass for a reply: `/deny confirmed` would approve.
        if is_command {
            let id = command_id(&slash_command["commandId"]).or_else(|| command_id(&metadata["appCommandId"]))?;
            let name = ["/approve", "/deny"][commands.iter().position(|own| *own as f64 == id)?];
            Action::Command(format!("{name} {text}"), sent)
        } else {
            Action::Reply(text.into(), sent)
        }
    };
    Some(Incoming { user: user.clone(), place: Place { channel, thread }, action })
}
