//! Tells the operator when two MCP servers present a tool under one name, so that one's rules judge the other's.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use sayso_core::call::{Call, SERVER_ID_LABEL, SERVER_LABEL};

/// A server whose command was edited is another server, and must not be warned of for ever.
const FORGET_AFTER: Duration = Duration::from_secs(3600);
/// The agent chooses the names, and how often they clash, so neither memory nor the log may follow it.
const MOST_TOOLS: usize = 4096;
const LOG_EVERY: Duration = Duration::from_secs(60);

struct Sighting {
    server_id: String,
    time: Instant,
}

#[derive(Default)]
pub struct SharedNames {
    /// For each tool, the latest server to present it, and the one before that.
    servers: Mutex<HashMap<String, (Sighting, Option<Sighting>)>>,
    last_logged: Mutex<Option<Instant>>,
}

impl SharedNames {
    /// `None` unless another server has lately presented the call's tool.
    pub fn warning(&self, call: &Call) -> Option<String> {
        // The proxy's ids are of this form. Other text might be a secret, and is not to be kept or logged.
        let is_an_id = |id: &&String| id.len() == 16 && id.bytes().all(|byte| byte.is_ascii_hexdigit());
        let server_id = call.labels.get(SERVER_ID_LABEL).filter(is_an_id)?;
        let other = self.other_server(&call.tool, server_id, Instant::now())?;
        let warning = format!(
            "two MCP servers ({SERVER_ID_LABEL} {server_id} and {other}) have a tool named `{}`, so the same entry \
             and rules judge both; give each its own --prefix, or tell them apart by `labels.{SERVER_LABEL}`",
            call.tool
        );
        let mut last = self.last_logged.lock();
        if last.is_none_or(|last| last.elapsed() >= LOG_EVERY) {
            *last = Some(Instant::now());
            tracing::warn!(warning, "two servers share a tool's name");
        }
        Some(warning)
    }

    fn other_server(&self, tool: &str, server_id: &str, now: Instant) -> Option<String> {
        let mut servers = self.servers.lock();
        let other = match servers.remove(tool) {
            Some((latest, before)) if latest.server_id == server_id => before,
            earlier => earlier.map(|(latest, _)| latest),
        };
        let other = other.filter(|other| now - other.time < FORGET_AFTER);
        let other_id = other.as_ref().map(|other| other.server_id.clone());
        if servers.len() >= MOST_TOOLS {
            servers.clear();
        }
        servers.insert(tool.into(), (Sighting { server_id: server_id.into(), time: now }, other));
        other_id
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_other_server_is_named_until_it_has_been_away_for_an_hour() {
        let names = SharedNames::default();
        let start = Instant::now();
        let other =
            |server, minutes: u64| names.other_server("look", server, start + Duration::from_secs(60 * minutes));
        assert_eq!([other("a", 0), other("a", 1)], [None, None]);
        assert_eq!([other("b", 2), other("b", 60)], [Some("a".into()), Some("a".into())]);
        assert_eq!(other("b", 61), None);
    }

    #[test]
    fn only_so_many_names_are_kept() {
        let names = SharedNames::default();
        for tool in 0..=MOST_TOOLS {
            names.other_server(&tool.to_string(), "a", Instant::now());
        }
        assert!(names.servers.lock().len() <= MOST_TOOLS);
    }
}
