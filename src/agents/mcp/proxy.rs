//! The two directions. Whatever is not a tool call passes as it is.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use anyhow::Result;
use parking_lot::Mutex;
use sayso_core::call::limits;
use tokio::{
    signal::unix::{SignalKind, signal},
    sync::mpsc,
    time::timeout,
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::{
    Settings, Target,
    calls::Stage,
    catalog::Catalog,
    lines::{self, Line, Lines},
    message::{self, Envelope, INVALID_REQUEST, Message, Refusal},
    upstream::Upstream,
};
use crate::client::Client;

/// For checks and reports in flight at the end.
const GRACE: Duration = Duration::from_secs(5);

pub(super) struct Proxy {
    pub settings: Settings,
    pub sidecar: Client,
    pub server: Upstream,
    pub catalog: Catalog,
    /// The tool calls in flight, by their ids as JSON.
    pub calls: Mutex<HashMap<String, Stage>>,
    /// The ids of the client's own listings, whose answers teach the catalog too.
    listings: Mutex<HashSet<String>>,
    to_client: mpsc::WeakSender<String>,
    pub tasks: TaskTracker,
    /// The client has left, so no call waits for an answer any longer.
    pub ending: CancellationToken,
}

/// Runs until the client's input, or the server, ends.
pub async fn run(settings: Settings, sidecar: Client, target: Target) -> Result<()> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let (server, from_server, mut running) = Upstream::start(target)?;
    let (to_client, for_client) = mpsc::channel(4);
    let proxy = Arc::new(Proxy {
        settings,
        sidecar,
        server,
        catalog: Catalog::default(),
        calls: Mutex::default(),
        listings: Mutex::default(),
        to_client: to_client.downgrade(),
        tasks: TaskTracker::new(),
        ending: CancellationToken::new(),
    });
    let writer = tokio::spawn(lines::to_stdout(for_client));
    let mut relay = tokio::spawn(proxy.clone().relay(from_server));
    let input = Lines::new(lines::stdin()?, limits::REQUEST.0 as u64);
    let settle = async || {
        proxy.ending.cancel();
        proxy.tasks.close();
        timeout(GRACE, proxy.tasks.wait()).await.ok();
    };
    tokio::select! {
        () = async { proxy.serve(input).await; settle().await } => {}
        _ = &mut relay => {}
        () = to_client.closed() => {}
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
    }
    proxy.ending.cancel();
    let failure = running.stop().await;
    if !relay.is_finished() {
        timeout(GRACE, relay).await.ok();
    }
    proxy.abandon_calls().await;
    settle().await;
    drop(to_client);
    timeout(GRACE, writer).await.ok();
    failure.map_or(Ok(()), Err)
}

impl Proxy {
    pub async fn tell(&self, line: String) {
        if let Some(client) = self.to_client.upgrade() {
            client.send(line).await.ok();
        }
    }

    async fn serve(self: &Arc<Self>, mut input: Lines<impl tokio::io::AsyncRead + Unpin>) {
        while let Some(line) = input.next().await {
            let unreadable =
                |start: &[u8], why: &str| Refusal { id: message::id_of(start), code: INVALID_REQUEST, why: why.into() };
            let outcome = match line {
                Line::TooLong(start) => Err(unreadable(&start, "the message is over the limit of 8 MiB")),
                Line::Whole(bytes) => match String::from_utf8(bytes) {
                    Ok(line) => self.pass(line).await,
                    Err(error) => Err(unreadable(error.as_bytes(), "the message is not UTF-8")),
                },
            };
            if let Err(refusal) = outcome {
                self.tell(refusal.line()).await;
            }
        }
    }

    async fn pass(self: &Arc<Self>, line: String) -> Result<(), Refusal> {
        match message::inspect(&line)? {
            Message::Call(call) => return self.admit(call, line),
            Message::Cancellation(id) if self.cancel(&id) => return Ok(()),
            Message::Listing(id) => drop(self.listings.lock().insert(id.to_string())),
            Message::Cancellation(_) | Message::Other => {}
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
                None if self.server.takes(&message) => continue,
                None if self.listings.lock().remove(&message.id.to_string()) => {
                    self.catalog.learn(&message::value(message.result))
                }
                None => self.finish(&message),
                Some("notifications/tools/list_changed") => self.catalog.has_changed(),
                Some(_) => {}
            }
            self.tell(line).await;
        }
    }
}
