//! A server at a URL, over Streamable HTTP.

use std::{
    collections::HashMap,
    io,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use anyhow::{Result, anyhow, bail, ensure};
use base64::{Engine, engine::general_purpose::STANDARD};
use futures_util::StreamExt;
use http::{
    HeaderMap, HeaderValue, Method, StatusCode,
    header::{ACCEPT, CONTENT_TYPE},
};
use parking_lot::Mutex;
use reqwest::{RequestBuilder, Response};
use sayso_core::call::LoneSurrogate;
use serde_json::Value;
use tokio::{
    sync::mpsc,
    task::{AbortHandle, JoinSet},
    time::{sleep, timeout},
};

use super::{
    message::{Envelope, ErrorResponse, INTERNAL_ERROR, VERSION_KEY, value},
    transport::{Channels, MAX_SERVER_MESSAGE_BYTES, Outbound},
};
use crate::system::web;

const SESSION: &str = "mcp-session-id";
const VERSION: &str = "mcp-protocol-version";
/// How long requests in flight may take once the client has left.
const GRACE_PERIOD: Duration = Duration::from_secs(2);

struct Remote {
    http: reqwest::Client,
    url: String,
    /// The headers from `--header-file`, and the session and version that `initialize` agreed.
    headers: Mutex<HeaderMap>,
    inbound: mpsc::Sender<String>,
}

/// Where a stream of events has got to.
#[derive(Default)]
struct Resumption {
    last_event: Option<String>,
    pause_millis: Option<u64>,
}

pub fn start(url: String, headers: HeaderMap, mut channels: Channels) -> Result<impl Future<Output = Result<()>>> {
    let remote = Arc::new(Remote {
        http: web::client(&url)?,
        url,
        headers: Mutex::new(headers),
        inbound: channels.inbound.clone(),
    });
    Ok(async move {
        let mut requests = JoinSet::new();
        let mut listener = JoinSet::new();
        let mut stateless_requests: HashMap<String, AbortHandle> = HashMap::new();
        while let Some(next) = channels.next().await {
            while requests.try_join_next().is_some() {}
            stateless_requests.retain(|_, request| !request.is_finished());
            let message: Value = serde_json::from_str(&LoneSurrogate::replace_all(&next.line)).unwrap_or_default();
            let id = message["id"].to_string();
            let is_stateless = message["params"]["_meta"][VERSION_KEY].is_string();
            match message["method"].as_str() {
                // With no sessions, closing a request's stream is what cancels it.
                Some("notifications/cancelled")
                    if let Some(request) = stateless_requests.remove(&message["params"]["requestId"].to_string()) =>
                {
                    request.abort()
                }
                Some(method) if method != "initialize" && message.get("id").is_some() => {
                    let request = requests.spawn(remote.clone().post(next, message));
                    stateless_requests.extend(is_stateless.then_some((id, request)));
                }
                // `initialize`, notifications and responses are awaited, because they must arrive before what follows.
                method => {
                    let opens = method == Some("notifications/initialized");
                    tokio::select! {
                        () = remote.clone().post(next, message) => {}
                        () = async { channels.closing.cancelled().await; sleep(GRACE_PERIOD).await } => break,
                    }
                    if opens {
                        listener.spawn(remote.clone().listen());
                    }
                }
            }
        }
        timeout(GRACE_PERIOD, requests.join_all()).await.ok();
        if remote.headers.lock().contains_key(SESSION) {
            remote.request(Method::DELETE).timeout(GRACE_PERIOD).send().await.ok();
        }
        Ok(())
    })
}

/// Text that a header could not carry as it is goes in base64.
fn header_text(text: &str) -> String {
    let is_plain =
        text.bytes().all(|byte| (b' '..=b'~').contains(&byte)) && text.trim() == text && !text.starts_with("=?base64?");
    if is_plain { text.to_owned() } else { format!("=?base64?{}?=", STANDARD.encode(text)) }
}

/// The arguments that the schema marks with `x-mcp-header`.
pub fn header_params(schema: &Value, value: &Value) -> Vec<(String, String)> {
    let properties = schema["properties"].as_object().into_iter().flatten();
    let one = |(key, schema): (&String, &Value)| match (schema["x-mcp-header"].as_str(), &value[key]) {
        (Some(name), Value::String(text)) => vec![(name.to_owned(), text.clone())],
        (Some(name), scalar @ (Value::Bool(_) | Value::Number(_))) => vec![(name.to_owned(), scalar.to_string())],
        (_, inner) => header_params(schema, inner),
    };
    properties.flat_map(one).collect()
}

impl Remote {
    fn request(&self, method: Method) -> RequestBuilder {
        self.http
            .request(method, &self.url)
            .headers(self.headers.lock().clone())
            .header(ACCEPT, "application/json, text/event-stream")
    }

    /// Sends one message. If a request fails, the client gets an error response from here.
    async fn post(self: Arc<Self>, outbound: Outbound, message: Value) {
        let id = message.get("id").filter(|_| message.get("method").is_some());
        let Err(error) = self.exchange(outbound, &message, id).await else { return };
        let why = format!("the request to the server failed: {error:#}");
        match id {
            Some(id) => {
                drop(self.inbound.send(ErrorResponse { id: id.clone(), code: INTERNAL_ERROR, why }.line()).await)
            }
            None => tracing::warn!("{why}"),
        }
    }

    async fn exchange(&self, outbound: Outbound, message: &Value, id: Option<&Value>) -> Result<()> {
        let method = message["method"].as_str().unwrap_or_default();
        let params = &message["params"];
        let mut request = self.request(Method::POST).header(CONTENT_TYPE, "application/json").body(outbound.line);
        if let Some(version) = params["_meta"][VERSION_KEY].as_str() {
            request = request
                .headers(HeaderMap::from_iter([(VERSION.parse()?, version.parse()?)]))
                .header("mcp-method", method);
            if let Some(name) = ["name", "uri", "taskId"].iter().find_map(|key| params[key].as_str()) {
                request = request.header("mcp-name", header_text(name));
            }
            for (name, text) in &outbound.header_params {
                request = request.header(format!("mcp-param-{name}"), header_text(text));
            }
        }
        let request = if id.is_some() { request } else { request.timeout(web::TIMEOUT) };
        let mut response = request.send().await.map_err(reqwest::Error::without_url)?;
        if let Some(session) = response.headers().get(SESSION).filter(|_| method == "initialize") {
            self.headers.lock().insert(SESSION, session.clone());
        }
        let Some(id) = id else {
            return Ok(response.error_for_status().map(drop).map_err(reqwest::Error::without_url)?);
        };

        let mut resumption = Resumption::default();
        let answer = loop {
            let status = response.status();
            match self.relay(response, Some(id), &mut resumption).await? {
                Some(answer) => break answer,
                None if resumption.last_event.is_some() && status.is_success() => {
                    response = self.resume(&resumption).await?
                }
                None if status == StatusCode::UNAUTHORIZED => bail!("it answered {status}; see --header-file"),
                None => bail!("it answered {status}, with no result"),
            }
        };
        let result = Envelope::of(&answer)
            .filter(|_| method == "initialize")
            .map(|answer| value(answer.result))
            .unwrap_or_default();
        if let Some(version) = result["protocolVersion"].as_str() {
            self.headers.lock().insert(VERSION, HeaderValue::from_str(version)?);
        }
        self.inbound.send(answer).await.map_err(|_| anyhow!("the client has left"))
    }

    /// Passes on a response's messages until the answer to `id`, which it returns.
    async fn relay(
        &self,
        response: Response,
        id: Option<&Value>,
        resumption: &mut Resumption,
    ) -> Result<Option<String>> {
        let is_answer = |line: &str| id.zip(Envelope::of(line)).is_some_and(|(id, message)| message.answers(id));
        if !response.headers().get(CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"text/event-stream")) {
            return Ok(Some(web::text(response, MAX_SERVER_MESSAGE_BYTES).await?).filter(|body| is_answer(body)));
        }
        let unfinished = AtomicU64::new(0);
        let chunks = response.bytes_stream().map(|chunk| match chunk {
            Ok(chunk) if unfinished.fetch_add(chunk.len() as u64, Ordering::Relaxed) <= MAX_SERVER_MESSAGE_BYTES => {
                Ok(chunk)
            }
            _ => Err(io::Error::other("the stream broke")),
        });
        let mut events = std::pin::pin!(sse_stream::SseByteStream::new(chunks));
        while let Some(Ok(event)) = events.next().await {
            unfinished.store(0, Ordering::Relaxed);
            *resumption = Resumption {
                last_event: event.id.or(resumption.last_event.take()),
                pause_millis: event.retry.or(resumption.pause_millis),
            };
            match event.data.filter(|data| !data.is_empty()) {
                Some(line) if is_answer(&line) => return Ok(Some(line)),
                Some(line) => drop(self.inbound.send(line).await),
                None => {}
            }
        }
        ensure!(
            unfinished.load(Ordering::Relaxed) <= MAX_SERVER_MESSAGE_BYTES,
            "its message is over the limit of 64 MiB"
        );
        Ok(None)
    }

    async fn resume(&self, resumption: &Resumption) -> Result<Response> {
        sleep(Duration::from_millis(resumption.pause_millis.unwrap_or(1000).clamp(100, 30_000))).await;
        let request = resumption
            .last_event
            .iter()
            .fold(self.request(Method::GET), |request, id| request.header("last-event-id", id));
        Ok(request.send().await.map_err(reqwest::Error::without_url)?)
    }

    /// Relays the messages that the server sends unasked, if it offers a stream of them.
    async fn listen(self: Arc<Self>) {
        let mut resumption = Resumption::default();
        let mut opened = self.request(Method::GET).send().await.ok();
        while opened.as_ref().is_none_or(|response| !response.status().is_client_error()) {
            if let Some(response) = opened {
                self.relay(response, None, &mut resumption).await.ok();
            }
            opened = self.resume(&resumption).await.ok();
        }
    }
}
