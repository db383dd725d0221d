//! The server, whether it is a child process or at a URL, and the proxy's own requests to it.

use std::{collections::HashMap, ffi::OsString, path::PathBuf, time::Duration};

use anyhow::{Context, Result, bail};
use http::HeaderMap;
use parking_lot::Mutex;
use sayso_core::{
    call::{Redactor, Secrets},
    digest::new_id,
};
use serde_json::{Value, json};
use tokio::{
    sync::{mpsc, oneshot},
    task::JoinHandle,
};
use tokio_util::sync::CancellationToken;

use super::{
    child,
    message::{Envelope, value},
    remote,
    transport::{Channels, Outbound},
};

/// A server that `npx` starts may have to be downloaded first.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(60);
const OWN_ID_PREFIX: &str = "sayso";

pub enum Target {
    Command(Vec<OsString>),
    Url { url: String, headers: HeaderMap, header_file: Option<PathBuf> },
}

pub struct Upstream {
    outbound: mpsc::Sender<Outbound>,
    pending: Mutex<HashMap<String, oneshot::Sender<Result<Value, Value>>>>,
}

pub struct TransportHandle {
    closing: CancellationToken,
    task: JoinHandle<Result<()>>,
}

impl TransportHandle {
    /// Stops the transport. It returns an error only if the server had already failed by itself.
    pub async fn stop(&mut self) -> Option<anyhow::Error> {
        self.closing.cancel();
        (&mut self.task).await.ok()?.err()
    }
}

impl Upstream {
    /// Starts the transport. The receiver yields the server's messages until the server ends.
    pub fn start(target: Target) -> Result<(Self, mpsc::Receiver<String>, TransportHandle)> {
        let (sender, outbound) = mpsc::channel(4);
        let (inbound, receiver) = mpsc::channel(4);
        let closing = CancellationToken::new();
        let channels = Channels { outbound, inbound, closing: closing.clone() };
        let task = match target {
            Target::Command(words) => tokio::spawn(child::start(&words, channels)?),
            Target::Url { url, headers, .. } => tokio::spawn(remote::start(url, headers, channels)?),
        };
        Ok((Self { outbound: sender, pending: Mutex::default() }, receiver, TransportHandle { closing, task }))
    }

    pub async fn send(&self, line: String, header_params: Vec<(String, String)>) {
        self.outbound.send(Outbound { line, header_params }).await.ok();
    }

    pub async fn request(&self, method: &str, params: Value) -> Result<Value> {
        let id = new_id(OWN_ID_PREFIX);
        let (sender, answer) = oneshot::channel();
        self.pending.lock().insert(id.clone(), sender);
        self.send(json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}).to_string(), Vec::new())
            .await;
        match tokio::time::timeout(REQUEST_TIMEOUT, answer)
            .await
            .ok()
            .and_then(Result::ok)
            .with_context(|| format!("the server did not answer {method}"))?
        {
            Ok(result) => Ok(result),
            Err(error) => {
                let why = Redactor::default().text(error["message"].as_str().unwrap_or_default(), &Secrets::default());
                bail!("the server refused {method}: {why:.200}")
            }
        }
    }

    /// If this answers one of the proxy's own requests, delivers it and returns true. The client must not see it then.
    pub fn take_own_response(&self, message: &Envelope<'_>) -> bool {
        let pending =
            message.id.as_str().filter(|_| message.method.is_none()).and_then(|id| self.pending.lock().remove(id));
        let answer = || message.result.map(|_| value(message.result)).ok_or_else(|| value(message.error));
        pending.map(|pending| pending.send(answer())).is_some()
    }
}
