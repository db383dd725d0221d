//! The log of a command that keeps running.

use std::io::IsTerminal;

use tracing::level_filters::LevelFilter;
use tracing_subscriber::{filter::Targets, layer::SubscriberExt, util::SubscriberInitExt};

#[derive(clap::Args)]
pub struct LogArg {
    /// The least to log: error, warn, info or debug
    #[arg(long, env = "SAYSO_LOG_LEVEL", value_name = "LEVEL", default_value = "info")]
    log_level: LevelFilter,
}

impl LogArg {
    /// Logs go to standard error: for people on a terminal, and otherwise as JSON lines.
    pub fn start(&self, json: bool) {
        // A full disk may hold the log too, and a failure to log must not become a panic.
        let lines =
            tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_target(false).log_internal_errors(false);
        // Libraries stay silent: their messages can quote a request.
        let registry = tracing_subscriber::registry().with(Targets::new().with_target("sayso", self.log_level));
        if json || !std::io::stderr().is_terminal() {
            registry.with(lines.json().flatten_event(true)).init();
        } else {
            registry.with(lines).init();
        }
        // A panic's message can quote a request too, so only its location is logged.
        std::panic::set_hook(Box::new(|panic| {
            tracing::error!(at = panic.location().map(tracing::field::display), "panicked");
        }));
    }
}
