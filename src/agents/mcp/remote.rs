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

use anyhow::{Context, Result, anyhow, ensure};
use base64::{Engine, engine::general_purpose::STANDARD};
use futures_util::StreamExt;
use http::{
    HeaderMap, HeaderValue, Method, StatusCode,
    header::{ACCEPT, CONTENT_TYPE},
};
use parking_lot::Mutex;
use reqwest::{RequestBuilder, Response};
use sayso_core::{call::LoneSurrogate, digest::new_id};
use serde_json::{Value, json};
use tokio::{
    sync::{Notify, mpsc},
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
    /// The client's `initialize` parameters. They are locked while a session is renewed, so that it happens once.
    introduction: tokio::sync::Mutex<Value>,
    renewed: Notify,
}

/// Where a stream of events has got to.
#[derive(Default)]
struct Resumption {
    last_event: Option<String>,
    pause_millis: Option<u64>,
}

impl Resumption {
    async fn pause(&self) {
        sleep(Duration::from_millis(self.pause_millis.unwrap_or(1000).clamp(100, 30_000))).await;
    }
}

pub fn start(url: String, headers: HeaderMap, mut channels: Channels) -> Result<impl Future<Output = Result<()>>> {
    let remote = Arc::new(Remote {
        http: web::client_within_origin(&url)?,
        url,
        headers: Mutex::new(headers),
        inbound: channels.inbound.clone(),
        introduction: Default::default(),
        renewed: Notify::new(),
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
                        listener.abort_all();
                        listener.spawn(remote.clone().listen());
                    }
                }
            }
        }
        timeout(GRACE_PERIOD, requests.join_all()).await.ok();
        if remote.headers.lock().contains_key(SESSION) {
            remote.request(Method::DELETE, remote.headers()).timeout(GRACE_PERIOD).send().await.ok();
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

/// The error in a body that turns a message down, if it is JSON-RPC. Its id may be missing, since a server can refuse
/// a message before it reads it, and so it is given `id`.
fn rejection(body: &str, id: Option<&Value>) -> Option<String> {
    let error = Envelope::of(body).filter(|message| message.jsonrpc.is_some()).map(|message| value(message.error))?;
    error["code"].is_number().then(|| json!({"jsonrpc": "2.0", "id": id, "error": error}).to_string())
}

fn failure(status: StatusCode) -> anyhow::Error {
    match status {
        StatusCode::UNAUTHORIZED => anyhow!("it answered {status}; see --header-file"),
        _ if status.is_redirection() => {
            anyhow!("it answered {status}, and only a few 307s or 308s within the URL's origin are followed")
        }
        _ => anyhow!("it answered {status}, with no result"),
    }
}

fn is_stream(response: &Response) -> bool {
    response.headers().get(CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"text/event-stream"))
}

fn answers(line: &str, id: &Value) -> bool {
    Envelope::of(line).is_some_and(|message| message.answers(id))
}

async fn send(request: RequestBuilder) -> Result<Response> {
    Ok(request.send().await.map_err(reqwest::Error::without_url)?)
}

impl Remote {
    fn headers(&self) -> HeaderMap {
        self.headers.lock().clone()
    }

    fn request(&self, method: Method, headers: HeaderMap) -> RequestBuilder {
        self.http.request(method, &self.url).headers(headers).header(ACCEPT, "application/json, text/event-stream")
    }

    fn post_request(&self, headers: HeaderMap, line: String) -> RequestBuilder {
        self.request(Method::POST, headers).header(CONTENT_TYPE, "application/json").body(line)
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
        let line = match id {
            None => {
                let response = send(self.compose(self.headers(), &outbound, message)?.timeout(web::TIMEOUT)).await?;
                let status = response.status();
                if status.is_success() {
                    return Ok(());
                }
                let body = web::text(response, MAX_SERVER_MESSAGE_BYTES).await?;
                rejection(&body, None).ok_or_else(|| failure(status))?
            }
            Some(id) if message["method"] == "initialize" => {
                *self.introduction.lock().await = message["params"].clone();
                let (answer, headers) = self.initialize(outbound.line, id).await?;
                *self.headers.lock() = headers;
                answer
            }
            Some(id) => self.ask(&outbound, message, id).await?,
        };
        self.inbound.send(line).await.map_err(|_| anyhow!("the client has left"))
    }

    /// Adds the headers that a stateless revision wants.
    fn compose(&self, headers: HeaderMap, outbound: &Outbound, message: &Value) -> Result<RequestBuilder> {
        let params = &message["params"];
        let mut request = self.post_request(headers, outbound.line.clone());
        if let Some(version) = params["_meta"][VERSION_KEY].as_str() {
            request = request
                .headers(HeaderMap::from_iter([(VERSION.parse()?, version.parse()?)]))
                .header("mcp-method", message["method"].as_str().unwrap_or_default());
            if let Some(name) = ["name", "uri", "taskId"].iter().find_map(|key| params[key].as_str()) {
                request = request.header("mcp-name", header_text(name));
            }
            for (name, text) in &outbound.header_params {
                request = request.header(format!("mcp-param-{name}"), header_text(text));
            }
        }
        Ok(request)
    }

    /// Sends a request, and returns its answer. If the server has ended the session, it is sent again in a new one.
    async fn ask(&self, outbound: &Outbound, message: &Value, id: &Value) -> Result<String> {
        let mut headers = self.headers();
        let mut response = send(self.compose(headers.clone(), outbound, message)?).await?;
        if let Some(ended) = headers.get(SESSION).filter(|_| response.status() == StatusCode::NOT_FOUND) {
            let body = web::text(response, MAX_SERVER_MESSAGE_BYTES).await?;
            self.renew(ended).await.context("its session ended, and a new one did not start")?;
            // A server that answers the request itself may have run it, and an approval is for one run.
            if answers(&body, id) {
                return Ok(body);
            }
            headers = self.headers();
            response = send(self.compose(headers.clone(), outbound, message)?).await?;
        }
        self.answer(response, id, &headers).await
    }

    /// Starts a session. It returns the server's answer, and the headers for the session's requests.
    async fn initialize(&self, line: String, id: &Value) -> Result<(String, HeaderMap)> {
        let mut headers = self.headers();
        headers.remove(SESSION);
        headers.remove(VERSION);
        let response = send(self.post_request(headers.clone(), line)).await?;
        if let Some(session) = response.headers().get(SESSION) {
            headers.insert(SESSION, session.clone());
        }
        let answer = self.answer(response, id, &headers).await?;
        let result = value(Envelope::of(&answer).and_then(|answer| answer.result));
        if let Some(version) = result["protocolVersion"].as_str() {
            headers.insert(VERSION, HeaderValue::from_str(version)?);
        }
        Ok((answer, headers))
    }

    /// Starts a new session on the client's behalf, since stdio has no way to tell it that the old one has ended.
    async fn renew(&self, ended: &HeaderValue) -> Result<()> {
        let introduction = self.introduction.lock().await;
        let old = self.headers();
        if old.get(SESSION) != Some(ended) {
            return Ok(());
        }
        let id = json!(new_id("sayso"));
        let request = json!({"jsonrpc": "2.0", "id": id, "method": "initialize", "params": *introduction});
        let (answer, headers) = timeout(web::TIMEOUT, self.initialize(request.to_string(), &id)).await??;
        ensure!(headers.get(VERSION) == old.get(VERSION), "it refused the revision of MCP that the client speaks");
        let initialized = json!({"jsonrpc": "2.0", "method": "notifications/initialized"}).to_string();
        let status = send(self.post_request(headers.clone(), initialized).timeout(web::TIMEOUT)).await?.status();
        ensure!(status.is_success(), failure(status));
        *self.headers.lock() = headers;
        self.renewed.notify_one();
        // The server may have been replaced by one with other tools, or other hints.
        if value(Envelope::of(&answer).and_then(|answer| answer.result))["capabilities"]["tools"].is_object() {
            let changed = json!({"jsonrpc": "2.0", "method": "notifications/tools/list_changed"});
            self.inbound.send(changed.to_string()).await.ok();
        }
        Ok(())
    }

    /// Reads a response up to the answer to `id`, resuming its stream if that breaks.
    async fn answer(&self, mut response: Response, id: &Value, headers: &HeaderMap) -> Result<String> {
        let mut resumption = Resumption::default();
        while is_stream(&response) {
            let status = response.status();
            if let Some(answer) = self.relay(response, Some(id), &mut resumption).await? {
                return Ok(answer);
            }
            ensure!(resumption.last_event.is_some() && status.is_success(), failure(status));
            resumption.pause().await;
            response = self.open_stream(headers.clone(), &resumption).await?;
        }
        let status = response.status();
        let body = web::text(response, MAX_SERVER_MESSAGE_BYTES).await?;
        if answers(&body, id) {
            return Ok(body);
        }
        rejection(&body, Some(id)).filter(|_| status != StatusCode::UNAUTHORIZED).ok_or_else(|| failure(status))
    }

    /// Passes on a stream's messages until the answer to `id`, which it returns.
    async fn relay(
        &self,
        response: Response,
        id: Option<&Value>,
        resumption: &mut Resumption,
    ) -> Result<Option<String>> {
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
                Some(line) if id.is_some_and(|id| answers(&line, id)) => return Ok(Some(line)),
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

    async fn open_stream(&self, headers: HeaderMap, resumption: &Resumption) -> Result<Response> {
        let request = self.request(Method::GET, headers);
        send(resumption.last_event.iter().fold(request, |request, id| request.header("last-event-id", id))).await
    }

    /// Relays the messages that the server sends unasked, in each session in turn.
    async fn listen(self: Arc<Self>) {
        loop {
            tokio::select! {
                () = self.renewed.notified() => {}
                () = self.listen_in_session() => self.renewed.notified().await,
            }
        }
    }

    /// Returns once the server offers no stream of them.
    async fn listen_in_session(&self) {
        let headers = self.headers();
        let mut resumption = Resumption::default();
        loop {
            match self.open_stream(headers.clone(), &resumption).await {
                Ok(response) if response.status().is_client_error() || response.status().is_redirection() => return,
                Ok(response) if is_stream(&response) => drop(self.relay(response, None, &mut resumption).await),
                _ => {}
            }
            resumption.pause().await;
        }
    }
}
