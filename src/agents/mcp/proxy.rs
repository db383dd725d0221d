//! Relays messages between the client and the server. Whatever is not a tool call passes unchanged.

use std::{collections::HashMap, path::PathBuf, sync::Arc, time::Duration};

use anyhow::Result;
use parking_lot::Mutex;
use sayso_core::call::Labels;
use sayso_core::call::limits;
use serde_json::Value;
use tokio::{io::AsyncRead, sync::mpsc, task::JoinHandle, time::timeout};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::{
    catalog::Catalog,
    labels::ServerLabels,
    lines::{self, Line, Lines},
    message::{self, Envelope, ErrorResponse, INVALID_REQUEST, Message, Query},
    results::{Allowed, ServerTask},
    upstream::{Target, Upstream},
};
use crate::{client::Client, system::signals};

/// How long checks and reports that are in flight may take at shutdown.
const GRACE_PERIOD: Duration = Duration::from_secs(5);

pub struct Settings {
    pub subject: String,
    /// If this is set, its token is presented in place of the subject.
    pub requester_token_file: Option<PathBuf>,
    pub conversation: String,
    /// This is put before each tool's name in checks.
    pub prefix: String,
    pub wait: Duration,
    pub labels: Labels,
}

pub enum CallState {
    /// The call has not reached the server, and never will once this token is cancelled.
    Checking(CancellationToken),
    /// The server has the call. This is its id.
    Forwarded(Value, Option<Allowed>),
}

pub(super) struct Proxy {
    pub settings: Settings,
    pub sidecar: Client,
    pub server: Upstream,
    /// The server is a child process, so its paths are this machine's.
    pub is_local: bool,
    pub labels: ServerLabels,
    pub catalog: Catalog,
    /// The tool calls in flight, by their ids as JSON.
    pub calls: Mutex<HashMap<String, CallState>>,
    /// The client's other requests whose answers the proxy reads, by their ids as JSON.
    queries: Mutex<HashMap<String, Query>>,
    /// The calls that the server has made into tasks, by the tasks' ids.
    pub server_tasks: Mutex<HashMap<String, ServerTask>>,
    /// The reports on their way that a rule waits for.
    pub needed_reports: Mutex<Vec<JoinHandle<()>>>,
    to_client: mpsc::WeakSender<String>,
    pub tasks: TaskTracker,
    /// This is cancelled when the client leaves, so that no call keeps waiting for a person.
    pub ending: CancellationToken,
}

/// Runs until the client's input, or the server, ends.
pub async fn run(settings: Settings, sidecar: Client, target: Target) -> Result<()> {
    let shutdown = signals::shutdown()?;
    let labels = ServerLabels::new(&target, settings.labels.clone())?;
    let is_local = matches!(target, Target::Command(_));
    let (server, from_server, mut transport) = Upstream::start(target)?;
    let (to_client, for_client) = mpsc::channel(4);
    let proxy = Arc::new(Proxy {
        settings,
        sidecar,
        server,
        is_local,
        labels,
        catalog: Catalog::default(),
        calls: Mutex::default(),
        queries: Mutex::default(),
        server_tasks: Mutex::default(),
        needed_reports: Mutex::default(),
        to_client: to_client.downgrade(),
        tasks: TaskTracker::new(),
        ending: CancellationToken::new(),
    });
    let writer = tokio::spawn(lines::to_stdout(for_client));
    let mut relay = tokio::spawn(proxy.clone().relay(from_server));
    let input = Lines::new(lines::stdin()?, limits::REQUEST.0 as u64);
    let drain_tasks = async || {
        proxy.ending.cancel();
        proxy.tasks.close();
        timeout(GRACE_PERIOD, proxy.tasks.wait()).await.ok();
    };
    tokio::select! {
        () = async { proxy.serve(input).await; drain_tasks().await } => {}
        _ = &mut relay => {}
        () = to_client.closed() => {}
        () = shutdown => {}
    }
    proxy.ending.cancel();
    let failure = transport.stop().await;
    if !relay.is_finished() {
        timeout(GRACE_PERIOD, relay).await.ok();
    }
    proxy.abandon_calls().await;
    drain_tasks().await;
    drop(to_client);
    timeout(GRACE_PERIOD, writer).await.ok();
    failure.map_or(Ok(()), Err)
}

impl Proxy {
    pub async fn send_to_client(&self, line: String) {
        if let Some(client) = self.to_client.upgrade() {
            client.send(line).await.ok();
        }
    }

    async fn serve(self: &Arc<Self>, mut input: Lines<impl AsyncRead + Unpin>) {
        while let Some(line) = input.next().await {
            let unreadable = |start: &[u8], why: &str| ErrorResponse {
                id: message::id_of(start),
                code: INVALID_REQUEST,
                why: why.into(),
            };
            let outcome = match line {
                Line::TooLong(start) => Err(unreadable(&start, "the message is over the limit of 8 MiB")),
                Line::Whole(bytes) => match String::from_utf8(bytes) {
                    Ok(line) => self.handle_client_line(line).await,
                    Err(error) => Err(unreadable(error.as_bytes(), "the message is not UTF-8")),
                },
            };
            if let Err(refusal) = outcome {
                self.send_to_client(refusal.line()).await;
            }
        }
    }

    async fn handle_client_line(self: &Arc<Self>, line: String) -> Result<(), ErrorResponse> {
        match message::inspect(&line)? {
            Message::Call(call) => return self.start_call(call, line),
            Message::Cancellation(id) if self.cancel(&id) => return Ok(()),
            Message::Cancellation(id) => drop(self.queries.lock().remove(&id.to_string())),
            Message::Query(id, query) if !id.is_null() => drop(self.queries.lock().insert(id.to_string(), query)),
            Message::Query(..) | Message::Other => {}
        }
        self.server.send(line, Vec::new()).await;
        Ok(())
    }

    async fn relay(self: Arc<Self>, mut from_server: mpsc::Receiver<String>) {
        while let Some(line) = from_server.recv().await {
            let Some(message) = Envelope::of(&line)
                .filter(|message| message.jsonrpc.is_some())
                .filter(|message| message.method.is_some() || !message.id.is_null() || message.error.is_some())
            else {
                tracing::warn!(bytes = line.len(), "dropped a line from the server that is no JSON-RPC message");
                continue;
            };
            match message.method.as_deref() {
                None if self.server.take_own_response(&message) => continue,
                None => self.read_answer(&message),
                Some("notifications/tasks" | "notifications/tasks/status") => {
                    self.note_task_status(&message::value(message.params))
                }
                Some("notifications/tools/list_changed") => self.catalog.invalidate(),
                Some(_) => {}
            }
            self.finish_needed_reports().await;
            self.send_to_client(line).await;
        }
    }

    fn read_answer(self: &Arc<Self>, answer: &Envelope<'_>) {
        let query = self.queries.lock().remove(&answer.id.to_string());
        match query {
            Some(Query::Tools) => self.catalog.add_page(&message::value(answer.result)),
            Some(Query::TaskStatus) => {
                let result = message::value(answer.result);
                let listed = result["tasks"].as_array().into_iter().flatten();
                listed.chain([&result]).for_each(|task| self.note_task_status(task));
            }
            Some(Query::TaskResult(task_id)) => self.note_task_result(&task_id, answer),
            None => self.finish(answer),
        }
    }
}
