//! The `sayso` command. Each subcommand has a file that parses, calls and prints.

mod approvals;
mod approve;
mod audit_tail;
mod audit_verify;
mod chat;
mod check;
mod connection;
mod console;
mod decision;
mod demo;
mod display;
mod freeze;
mod grants;
mod keys;
mod logging;
mod lookup;
mod policy_check;
mod reject;
mod serve;
mod status;
mod store_arg;
mod watch;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use self::display::{BAD, escape, output, paint};

/// Allows, denies or holds an AI agent's tool calls for a person's approval.
#[derive(Parser)]
#[command(version, max_term_width = 110, after_help = "New here? `sayso demo` needs no set-up.")]
struct Cli {
    /// Print JSON, one object a line
    #[arg(long, global = true, display_order = 100)]
    json: bool,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Watch a call being held, approved and run, against a temporary sidecar
    Demo,
    /// Run the sidecar
    Serve(Box<serve::Args>),
    /// Ask whether a tool call may run
    Check(Box<check::Args>),
    /// List, show or watch held calls
    #[command(subcommand)]
    Approvals(approvals::Command),
    /// Show held calls, then approve them
    Approve(approve::Args),
    /// Reject held calls
    Reject(reject::Args),
    /// Print a one-time link to the console
    Console(console::Args),
    /// Ask people in Slack
    Slack(Box<chat::Slack>),
    /// Ask people in Google Chat
    GoogleChat(Box<chat::GoogleChat>),
    /// Spend a grant, as an executor does just before it runs the call
    Redeem(grants::Redeem),
    /// Record how an allowed call ended
    Report(grants::Report),
    /// Stop matching calls, whatever has been approved
    Freeze(freeze::Freeze),
    /// End a freeze
    Thaw(freeze::Thaw),
    /// List the freezes in force
    Freezes(connection::Connection),
    /// Read or verify the audit log
    #[command(subcommand)]
    Audit(Audit),
    /// Work on a policy, offline
    #[command(subcommand)]
    Policy(Policy),
    /// Show or rotate the key that signs grants and checkpoints
    #[command(subcommand)]
    Keys(keys::Command),
    /// Show whether the sidecar's policy and store are in order
    Status(status::Args),
}

#[derive(Subcommand)]
enum Audit {
    /// Print recent events, one a line
    Tail(Box<audit_tail::Args>),
    /// Check a journal's hash chain and signatures, offline
    Verify(audit_verify::Args),
}

#[derive(Subcommand)]
enum Policy {
    /// Load a policy and its manifests, and report the first mistake
    Check(policy_check::Args),
}

/// The process's exit status. Scripts run a tool on `Ok` alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Ok = 0,
    Refused = 1,
    Error = 2,
    Held = 3,
    WouldAllow = 4,
}

/// A "no" from the command itself, which exits as one from the sidecar does.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
struct Refusal {
    message: String,
    /// Lines to list under the message.
    details: Vec<String>,
}

impl Refusal {
    fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), details: Vec::new() }
    }
}

pub fn run() -> ExitCode {
    let Cli { json, command } = Cli::parse();
    crate::crypto::install();
    let result = match command {
        Command::Demo => block_on(demo::run(json)),
        Command::Serve(args) => serve::run(*args, json),
        Command::Check(args) => block_on(check::run(*args, json)),
        Command::Approvals(command) => block_on(approvals::run(command, json)),
        Command::Approve(args) => block_on(approve::run(args, json)),
        Command::Reject(args) => block_on(reject::run(args, json)),
        Command::Audit(Audit::Tail(args)) => block_on(audit_tail::run(*args, json)),
        Command::Audit(Audit::Verify(args)) => audit_verify::run(args, json),
        Command::Policy(Policy::Check(args)) => policy_check::run(args, json),
        Command::Redeem(args) => block_on(grants::redeem(args, json)),
        Command::Report(args) => block_on(grants::report(args, json)),
        Command::Freeze(args) => block_on(freeze::freeze(args, json)),
        Command::Thaw(args) => block_on(freeze::thaw(args, json)),
        Command::Freezes(connection) => block_on(freeze::list(connection, json)),
        Command::Console(args) => block_on(console::run(args, json)),
        Command::Slack(args) => block_on(chat::slack(*args, json)),
        Command::GoogleChat(args) => block_on(chat::google_chat(*args, json)),
        Command::Keys(command) => keys::run(command),
        Command::Status(args) => block_on(status::run(args, json)),
    };
    ExitCode::from(result.unwrap_or_else(|error| report(&error)) as u8)
}

fn block_on(command: impl Future<Output = anyhow::Result<Exit>>) -> anyhow::Result<Exit> {
    // The worker keeps the connection alive while this thread waits for a person or a full pipe.
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
    let result = runtime.block_on(command);
    // Dropping it would wait for an interrupted read of the terminal.
    runtime.shutdown_background();
    result
}

fn report(error: &anyhow::Error) -> Exit {
    let (label, details, exit) = match error.downcast_ref::<Refusal>() {
        Some(refusal) => ("refused:", refusal.details.as_slice(), Exit::Refused),
        None => ("error:", [].as_slice(), Exit::Error),
    };
    output::note(&format!("{} {}", paint(BAD, label), escape::text(&format!("{error:#}"))));
    for line in details {
        output::note(&format!("  {}", escape::text(line)));
    }
    exit
}
