//! What the server has said of its tools. A level only ever rises.

use std::{
    collections::BTreeMap,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use anyhow::{Result, bail};
use parking_lot::Mutex;
use sayso_core::call::Level;
use serde_json::{Value, json};

use super::{
    message::{ToolCall, fold},
    upstream::Upstream,
};

const MOST_PAGES: usize = 1000;

pub struct Tool {
    pub level: Level,
    /// The server has said that it is no read, rather than left it to MCP's default.
    pub overrides_read: bool,
    pub schema: Value,
    description: String,
}

#[derive(Default)]
pub struct Catalog {
    tools: Mutex<BTreeMap<String, Arc<Tool>>>,
    is_current: AtomicBool,
    /// So that many calls at once cause one listing.
    fetching: tokio::sync::Mutex<()>,
}

impl Catalog {
    /// Takes in one page of a listing, whoever asked for it.
    pub fn learn(&self, page: &Value) {
        let mut tools = self.tools.lock();
        for tool in page["tools"].as_array().into_iter().flatten() {
            let Some(name) = tool["name"].as_str() else { continue };
            let read_only = tool["annotations"]["readOnlyHint"].as_bool();
            let destructive = tool["annotations"]["destructiveHint"].as_bool();
            let hinted = Level::from_hints(read_only, destructive);
            let earlier = tools.get(name);
            let level = earlier.map_or(hinted, |earlier| hinted.max(earlier.level));
            let overrides_read = (hinted == Level::Destructive && read_only.or(destructive).is_some())
                || earlier.is_some_and(|earlier| earlier.overrides_read || hinted > earlier.level);
            let description = tool["description"].as_str().unwrap_or_default().into();
            tools.insert(
                name.into(),
                Arc::new(Tool { level, overrides_read, schema: tool["inputSchema"].clone(), description }),
            );
        }
    }

    pub fn has_changed(&self) {
        self.is_current.store(false, Ordering::Relaxed);
    }

    pub async fn fetch(&self, server: &Upstream, meta: Option<Value>) -> Result<()> {
        let mut params = meta.map_or(json!({}), |meta| json!({"_meta": meta}));
        for _ in 0..MOST_PAGES {
            let page = server.ask("tools/list", params.clone()).await?;
            self.learn(&page);
            if page["nextCursor"].as_str().is_none_or(str::is_empty) {
                return Ok(());
            }
            params["cursor"] = page["nextCursor"].clone();
        }
        bail!("the list of tools is over the limit of {MOST_PAGES} pages")
    }

    /// `None` for a tool that the server does not list, about which only the policy can speak.
    pub async fn tool(&self, server: &Upstream, call: &ToolCall) -> Option<Arc<Tool>> {
        let _turn = self.fetching.lock().await;
        let known = || self.tools.lock().get(&call.name).cloned();
        if !self.is_current.swap(true, Ordering::Relaxed) || known().is_none() {
            // The client's own revision and capabilities, but not its progress token.
            let meta = call.meta.as_object().filter(|_| call.is_modern());
            let meta = meta.map(|meta| {
                meta.clone().into_iter().filter(|(key, _)| key.starts_with("io.modelcontextprotocol/")).collect()
            });
            if let Err(error) = self.fetch(server, meta).await {
                tracing::warn!(%error, "cannot list the server's tools");
                self.has_changed();
                return None;
            }
        }
        known()
    }

    pub fn manifest(&self, prefix: &str) -> Value {
        let entry = |(name, tool): (&String, &Arc<Tool>)| json!({"name": format!("{prefix}{name}"), "level": tool.level, "description": tool.description, "inputSchema": tool.schema});
        json!({"tools": self.tools.lock().iter().map(entry).collect::<Vec<_>>()})
    }
}

/// A key that is one of the schema's but for its case. A rule would miss it, and some servers would not.
pub fn miscased<'a>(schema: &Value, value: &'a Value) -> Option<&'a str> {
    if let Some(items) = value.as_array() {
        return items.iter().find_map(|item| miscased(&schema["items"], item));
    }
    let properties = schema["properties"].as_object()?;
    value.as_object()?.iter().find_map(|(key, value)| match properties.get(key) {
        Some(schema) => miscased(schema, value),
        None => {
            let folded = fold(key);
            properties.keys().any(|own| fold(own) == folded).then_some(key.as_str())
        }
    })
}
