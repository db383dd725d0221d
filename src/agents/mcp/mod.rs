//! A proxy between an MCP client and its server, which checks every tool call on its way.

mod calls;
mod catalog;
mod child;
mod labels;
mod lines;
mod message;
mod proxy;
mod remote;
mod results;
mod transport;
mod upstream;

use anyhow::{Result, bail};
use serde_json::{Value, json};

use self::{
    catalog::Catalog,
    message::{Envelope, VERSION_KEY},
    upstream::Upstream,
};
pub use self::{
    child::{EXEC_SERVER_SUBCOMMAND, exec_server},
    proxy::{Settings, run},
    upstream::Target,
};

/// The first revision of MCP that has no `initialize`.
const STATELESS_REVISION: &str = "2026-07-28";

/// Lists the server's tools, and returns them as a manifest.
pub async fn manifest(target: Target, prefix: &str) -> Result<Value> {
    let (server, mut from_server, mut transport) = Upstream::start(target)?;
    let list = async {
        let me = json!({"name": "sayso", "version": env!("CARGO_PKG_VERSION")});
        let meta = match server
            .request("initialize", json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": me}))
            .await
        {
            Ok(_) => {
                server
                    .send(json!({"jsonrpc": "2.0", "method": "notifications/initialized"}).to_string(), Vec::new())
                    .await;
                None
            }
            Err(_) => Some(
                json!({VERSION_KEY: STATELESS_REVISION, "io.modelcontextprotocol/clientCapabilities": {}, "io.modelcontextprotocol/clientInfo": me}),
            ),
        };
        let catalog = Catalog::default();
        catalog.fetch(&server, meta).await.map(|_| catalog.manifest(prefix))
    };
    let read_responses = async {
        while let Some(line) = from_server.recv().await {
            if let Some(message) = Envelope::of(&line) {
                server.take_own_response(&message);
            }
        }
    };
    let listed = tokio::select! {
        listed = list => listed,
        () = read_responses => {
            transport.stop().await;
            bail!("the server ended before it listed its tools")
        }
    };
    transport.stop().await;
    listed
}
