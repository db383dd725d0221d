//! What the server has said of its tools. A later listing can raise a tool's level, but never lower it.

use std::{
    collections::BTreeMap,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use anyhow::{Result, bail};
use parking_lot::Mutex;
use sayso_core::call::Level;
use serde_json::{Value, json};

use super::{
    message::{ToolCall, fold_case},
    upstream::Upstream,
};

const MAX_PAGES: usize = 1000;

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
    /// When the last listing goes stale, if the server said. It is locked during a listing, so that calls that come
    /// at once share one.
    expire_time: tokio::sync::Mutex<Option<Instant>>,
}

impl Catalog {
    /// Takes in one page of a listing, whoever asked for it.
    pub fn add_page(&self, page: &Value) {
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

    pub fn invalidate(&self) {
        self.is_current.store(false, Ordering::Relaxed);
    }

    /// Returns when the list goes stale, by the shortest `ttlMs` of its pages.
    pub async fn fetch(&self, server: &Upstream, meta: Option<Value>) -> Result<Option<Instant>> {
        let start_time = Instant::now();
        let mut expire_time = None;
        let mut params = meta.map_or(json!({}), |meta| json!({"_meta": meta}));
        for _ in 0..MAX_PAGES {
            let page = server.request("tools/list", params.clone()).await?;
            self.add_page(&page);
            let ttl = page["ttlMs"].as_f64().map(|millis| Duration::from_millis(millis as u64));
            expire_time = expire_time.into_iter().chain(ttl.and_then(|ttl| start_time.checked_add(ttl))).min();
            if page["nextCursor"].as_str().is_none_or(str::is_empty) {
                return Ok(expire_time);
            }
            params["cursor"] = page["nextCursor"].clone();
        }
        bail!("the list of tools is over the limit of {MAX_PAGES} pages")
    }

    /// Returns `None` for a tool that the server does not list. The policy alone then decides its level.
    pub async fn tool(&self, server: &Upstream, call: &ToolCall) -> Option<Arc<Tool>> {
        let call_time = Instant::now();
        let mut expire_time = self.expire_time.lock().await;
        let is_stale = expire_time.is_some_and(|time| time < call_time);
        let known = || self.tools.lock().get(&call.name).cloned();
        if !self.is_current.swap(true, Ordering::Relaxed) || is_stale || known().is_none() {
            // The listing carries the client's revision and capabilities, but not its progress token.
            let meta = call.meta.as_object().filter(|_| call.is_stateless());
            let meta = meta.map(|meta| {
                meta.clone().into_iter().filter(|(key, _)| key.starts_with("io.modelcontextprotocol/")).collect()
            });
            match self.fetch(server, meta).await {
                Ok(time) => *expire_time = time,
                Err(error) => {
                    tracing::warn!(%error, "cannot list the server's tools");
                    self.invalidate();
                    // An old hint is not trusted, unless to forget it would turn the tool back into a read.
                    return known().filter(|tool| tool.overrides_read);
                }
            }
        }
        known()
    }

    pub fn manifest(&self, prefix: &str) -> Value {
        let entry = |(name, tool): (&String, &Arc<Tool>)| json!({"name": format!("{prefix}{name}"), "level": tool.level, "description": tool.description, "inputSchema": tool.schema});
        json!({"tools": self.tools.lock().iter().map(entry).collect::<Vec<_>>()})
    }
}

/// Finds a key that differs from one of the schema's only in case. A rule would miss it, but some servers accept it.
pub fn find_miscased_key<'a>(schema: &Value, value: &'a Value) -> Option<&'a str> {
    if let Some(items) = value.as_array() {
        return items.iter().find_map(|item| find_miscased_key(&schema["items"], item));
    }
    let properties = schema["properties"].as_object()?;
    value.as_object()?.iter().find_map(|(key, value)| match properties.get(key) {
        Some(schema) => find_miscased_key(schema, value),
        None => {
            let folded = fold_case(key);
            properties.keys().any(|own| fold_case(own) == folded).then_some(key.as_str())
        }
    })
}
