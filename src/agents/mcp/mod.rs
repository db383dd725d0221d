//! A proxy between an MCP client and its server, which checks every tool call on its way.

mod calls;
mod catalog;
mod child;
mod lines;
mod message;
mod proxy;
mod remote;
mod upstream;

use std::time::Duration;

use anyhow::{Result, bail};
use serde_json::{Value, json};

use self::{catalog::Catalog, message::Envelope, upstream::Upstream};
pub use self::{
    child::{TETHER, tether},
    proxy::run,
    upstream::Target,
};

/// The first revision with no `initialize`, whose requests each name it under this key of `_meta`.
const MODERN: &str = "2026-07-28";
const VERSION_KEY: &str = "io.modelcontextprotocol/protocolVersion";

pub struct Settings {
    pub subject: String,
    pub conversation: String,
    /// Goes before each tool's name, for the sidecar.
    pub prefix: String,
    pub wait: Duration,
}

/// The server's tools as a manifest.
pub async fn manifest(target: Target, prefix: &str) -> Result<Value> {
    let (server, mut from_server, mut running) = Upstream::start(target)?;
    let list = async {
        let me = json!({"name": "sayso", "version": env!("CARGO_PKG_VERSION")});
        let meta = match server
            .ask("initialize", json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": me}))
            .await
        {
            Ok(_) => {
                server
                    .send(json!({"jsonrpc": "2.0", "method": "notifications/initialized"}).to_string(), Vec::new())
                    .await;
                None
            }
            Err(_) => Some(
                json!({VERSION_KEY: MODERN, "io.modelcontextprotocol/clientCapabilities": {}, "io.modelcontextprotocol/clientInfo": me}),
            ),
        };
        let catalog = Catalog::default();
        catalog.fetch(&server, meta).await.map(|()| catalog.manifest(prefix))
    };
    let listed = tokio::select! {
        listed = list => listed,
        () = async { while let Some(line) = from_server.recv().await { Envelope::of(&line).map(|message| server.takes(&message)); } } => {
            running.stop().await;
            bail!("the server ended before it listed its tools")
        }
    };
    running.stop().await;
    listed
}
