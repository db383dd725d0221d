//! The server, whether it is a child process or at a URL, and the proxy's own requests to it.

use std::{collections::HashMap, ffi::OsString, time::Duration};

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
};

/// A tool's result may be an image or a file.
pub const MOST_FROM_SERVER: u64 = 64 << 20;
/// A server that `npx` starts may have to be downloaded first.
const PATIENCE: Duration = Duration::from_secs(60);
const OWN_ID: &str = "sayso";

pub enum Target {
    Command(Vec<OsString>),
    Url(String, HeaderMap),
}

pub struct Outbound {
    pub line: String,
    /// The arguments that the tool's schema wants in `Mcp-Param-*` headers too, each with its header's name.
    pub mirrored: Vec<(String, String)>,
}

/// A transport's ends.
pub struct Ends {
    pub outbound: mpsc::Receiver<Outbound>,
    pub inbound: mpsc::Sender<String>,
    /// Nothing more will be sent. The transport sends what it has, and ends the server.
    pub closing: CancellationToken,
}

impl Ends {
    pub async fn next(&mut self) -> Option<Outbound> {
        tokio::select! { biased; next = self.outbound.recv() => next, () = self.closing.cancelled() => None }
    }
}

pub struct Upstream {
    outbound: mpsc::Sender<Outbound>,
    asked: Mutex<HashMap<String, oneshot::Sender<Result<Value, Value>>>>,
}

pub struct Running {
    closing: CancellationToken,
    transport: JoinHandle<Result<()>>,
}

impl Running {
    /// An error says how the server ended, if it did so badly and of its own accord.
    pub async fn stop(&mut self) -> Option<anyhow::Error> {
        self.closing.cancel();
        (&mut self.transport).await.ok()?.err()
    }
}

impl Upstream {
    /// With the server's messages, which end when it does.
    pub fn start(target: Target) -> Result<(Self, mpsc::Receiver<String>, Running)> {
        let (sender, outbound) = mpsc::channel(4);
        let (inbound, receiver) = mpsc::channel(4);
        let closing = CancellationToken::new();
        let ends = Ends { outbound, inbound, closing: closing.clone() };
        let transport = match target {
            Target::Command(words) => tokio::spawn(child::start(&words, ends)?),
            Target::Url(url, headers) => tokio::spawn(remote::start(url, headers, ends)?),
        };
        Ok((Self { outbound: sender, asked: Mutex::default() }, receiver, Running { closing, transport }))
    }

    pub async fn send(&self, line: String, mirrored: Vec<(String, String)>) {
        self.outbound.send(Outbound { line, mirrored }).await.ok();
    }

    pub async fn ask(&self, method: &str, params: Value) -> Result<Value> {
        let id = new_id(OWN_ID);
        let (sender, answer) = oneshot::channel();
        self.asked.lock().insert(id.clone(), sender);
        self.send(json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}).to_string(), Vec::new())
            .await;
        match tokio::time::timeout(PATIENCE, answer)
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

    /// Whether this is the answer to one of the proxy's own requests, and so none of the client's business.
    pub fn takes(&self, message: &Envelope<'_>) -> bool {
        let asked =
            message.id.as_str().filter(|_| message.method.is_none()).and_then(|id| self.asked.lock().remove(id));
        let answer = || message.result.map(|_| value(message.result)).ok_or_else(|| value(message.error));
        asked.map(|asked| asked.send(answer())).is_some()
    }
}
