//! The `sayso` command. Each subcommand has a file that parses, calls and prints.

mod answer;
mod approvals;
mod approve;
mod audit_csv;
mod audit_report;
mod audit_show;
mod audit_tail;
mod audit_verify;
mod chat;
mod check;
mod connection;
mod console;
mod decision;
mod demo;
mod display;
mod doctor;
mod filter_arg;
mod freeze;
mod grants;
mod history;
mod hook;
mod init;
mod keys;
mod label_arg;
mod logging;
mod lookup;
mod mcp;
mod memory;
mod policy_check;
mod policy_lint;
mod policy_replay;
mod policy_test;
mod reject;
mod serve;
mod setup;
mod standing;
mod status;
mod store_arg;
mod watch;

use std::{ffi::OsString, process::ExitCode};

use clap::{CommandFactory, Parser, Subcommand};
use sayso_core::policy::schema;
use tokio::runtime::Builder;

use self::display::{BAD, escape, output, paint};
use crate::{
    agents::mcp::{EXEC_SERVER_SUBCOMMAND, exec_server},
    approvers::change::BadSetting,
    system::tls,
};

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
    /// Write a first policy and its tests, in this folder
    Init(init::Args),
    /// Run the sidecar
    Serve(Box<serve::Args>),
    /// Ask whether a tool call may run
    Check(Box<check::Args>),
    /// List, show or watch held calls
    #[command(subcommand)]
    Approvals(approvals::Command),
    /// Wait for held calls, and answer each with one key
    Answer(answer::Args),
    /// Show held calls, then approve them
    Approve(approve::Args),
    /// Reject held calls
    Reject(reject::Args),
    /// List or revoke the approvals that cover later calls too
    #[command(subcommand)]
    Standing(standing::Command),
    /// Print a one-time link to the console
    Console(console::Args),
    /// Ask people in Slack
    Slack(Box<chat::Slack>),
    /// Ask people in Google Chat
    GoogleChat(Box<chat::GoogleChat>),
    /// Guard an MCP server, as a proxy in front of it
    Mcp(Box<mcp::Args>),
    /// Put Sayso in front of a coding agent: its policy, its hooks and a test call
    Setup(Box<setup::Args>),
    /// Guard a coding agent, as its hook
    #[command(subcommand)]
    Hook(hook::Command),
    #[command(name = EXEC_SERVER_SUBCOMMAND, hide = true)]
    ExecServer { command: Vec<OsString> },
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
    /// List or clear the marks that calls have left for later rules
    #[command(subcommand)]
    Marks(memory::Command),
    /// List how much of each limit has been used
    Budgets(memory::List),
    /// Read, sum up or verify the audit log
    #[command(subcommand)]
    Audit(Audit),
    /// Check, show, lint, test or replay a policy, or print its schema
    #[command(subcommand)]
    Policy(Policy),
    /// Show or rotate the key that signs grants and checkpoints
    #[command(subcommand)]
    Keys(keys::Command),
    /// Show whether the sidecar's policy and store are in order, and list its fleet
    Status(status::Args),
    /// Check a set-up from end to end, and say what to do about each fault
    Doctor(Box<doctor::Args>),
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
}

#[derive(Subcommand)]
enum Audit {
    /// Print recent events, one a line
    Tail(Box<audit_tail::Args>),
    /// Check a journal's hash chain and signatures, offline
    Verify(audit_verify::Args),
    /// Print one call's timeline as Markdown
    Show(audit_show::Args),
    /// Sum up people's answers by tool, and suggest `unattended` and `remember` rules
    Report(history::AuditRange),
}

#[derive(Subcommand)]
enum Policy {
    /// Load a policy and its manifests, and report the first mistake
    Check(policy_check::Args),
    /// Print it as one file, with all that it includes
    Show(policy_check::Args),
    /// Find what its author is unlikely to have meant
    Lint(policy_lint::Args),
    /// Run its test cases, offline
    Test(policy_test::Args),
    /// Judge the audited checks again under a new policy, and print what would change
    Replay(policy_replay::Args),
    /// Print its JSON Schema, for editors
    Schema,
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

/// A refusal by the command itself. It has the same exit status as a denial by the sidecar.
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
    tls::install();
    let result = match command {
        Command::Demo => block_on(demo::run(json)),
        Command::Serve(args) => serve::run(*args, json),
        Command::Check(args) => block_on(check::run(*args, json)),
        Command::Approvals(command) => block_on(approvals::run(command, json)),
        Command::Answer(args) => block_on(answer::run(args, json)),
        Command::Approve(args) => block_on(approve::run(args, json)),
        Command::Reject(args) => block_on(reject::run(args, json)),
        Command::Standing(command) => block_on(standing::run(command, json)),
        Command::Audit(Audit::Tail(args)) => block_on(audit_tail::run(*args, json)),
        Command::Audit(Audit::Verify(args)) => audit_verify::run(args, json),
        Command::Policy(Policy::Check(args)) => policy_check::run(args, json),
        Command::Policy(Policy::Show(args)) => policy_check::show(args),
        Command::Doctor(args) => block_on(doctor::run(*args, json)),
        Command::Redeem(args) => block_on(grants::redeem(args, json)),
        Command::Report(args) => block_on(grants::report(args, json)),
        Command::Freeze(args) => block_on(freeze::freeze(args, json)),
        Command::Thaw(args) => block_on(freeze::thaw(args, json)),
        Command::Freezes(connection) => block_on(freeze::list(connection, json)),
        Command::Marks(command) => block_on(memory::marks(command, json)),
        Command::Budgets(args) => block_on(memory::budgets(args, json)),
        Command::Console(args) => block_on(console::run(args, json)),
        Command::Slack(args) => block_on(chat::slack(*args, json)),
        Command::GoogleChat(args) => block_on(chat::google_chat(*args, json)),
        Command::Mcp(args) => block_on_single_thread(mcp::run(*args, json)),
        Command::Setup(args) => block_on_single_thread(setup::run(*args, json)),
        Command::Hook(command) => block_on_single_thread(hook::run(command)),
        Command::ExecServer { command } => Err(exec_server(&command)),
        Command::Init(args) => init::run(args, json),
        Command::Audit(Audit::Show(args)) => block_on(audit_show::run(args, json)),
        Command::Audit(Audit::Report(range)) => block_on_single_thread(audit_report::run(range, json)),
        Command::Policy(Policy::Lint(args)) => policy_lint::run(args, json),
        Command::Policy(Policy::Test(args)) => block_on_single_thread(policy_test::run(args, json)),
        Command::Policy(Policy::Replay(args)) => block_on_single_thread(policy_replay::run(args, json)),
        Command::Policy(Policy::Schema) => output::print(&format!("{:#}", schema())).map(|()| Exit::Ok),
        Command::Completions { shell } => completions(shell),
        Command::Keys(command) => keys::run(command),
        Command::Status(args) => block_on(status::run(args, json)),
    };
    ExitCode::from(result.unwrap_or_else(|error| report(&error)) as u8)
}

fn completions(shell: clap_complete::Shell) -> anyhow::Result<Exit> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "sayso", &mut script);
    output::print(str::from_utf8(&script)?).map(|()| Exit::Ok)
}

/// The worker keeps the connection alive while this thread waits for a person or a full pipe.
fn block_on(command: impl Future<Output = anyhow::Result<Exit>>) -> anyhow::Result<Exit> {
    run_on(Builder::new_multi_thread().worker_threads(1), command)
}

/// Runs a command with no worker thread, for those that cannot afford to hand each message to another thread.
fn block_on_single_thread(command: impl Future<Output = anyhow::Result<Exit>>) -> anyhow::Result<Exit> {
    run_on(&mut Builder::new_current_thread(), command)
}

fn run_on(builder: &mut Builder, command: impl Future<Output = anyhow::Result<Exit>>) -> anyhow::Result<Exit> {
    let runtime = builder.enable_all().build()?;
    let result = runtime.block_on(command);
    // Dropping the runtime would wait for a blocked read of the terminal.
    runtime.shutdown_background();
    result
}

fn report(error: &anyhow::Error) -> Exit {
    let (label, details, exit) = match error.downcast_ref::<Refusal>() {
        Some(refusal) => ("refused:", refusal.details.as_slice(), Exit::Refused),
        None if error.is::<BadSetting>() => ("refused:", [].as_slice(), Exit::Refused),
        None => ("error:", [].as_slice(), Exit::Error),
    };
    output::note(&format!("{} {}", paint(BAD, label), escape::text(&format!("{error:#}"))));
    for line in details {
        output::note(&format!("  {}", escape::text(line)));
    }
    exit
}
