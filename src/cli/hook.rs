//! `sayso hook claude-code`. Claude Code runs the tool after any failure but exit status 2, so every failure here is that.

use std::{
    env,
    io::{self, Read},
    process, thread,
    time::Duration,
};

use anyhow::{Result, ensure};
use sayso_core::call::limits;
use serde_json::json;

use super::{
    Exit,
    connection::{Connection, Credential},
    display::{escape, output},
};
use crate::agents::claude_code;

/// The hook gives up this long after `--wait` ends. Claude Code's own time-out is set one more margin later.
const MARGIN: Duration = Duration::from_secs(10);

#[derive(clap::Subcommand)]
pub enum Command {
    /// Check a tool call as Claude Code's PreToolUse hook
    ClaudeCode(Args),
}

#[derive(clap::Args)]
pub struct Args {
    /// Who the calls are made for
    #[arg(long, env = "SAYSO_SUBJECT")]
    subject: String,
    /// How long a held call waits for its answer
    #[arg(long, value_name = "DURATION", default_value = "0s", value_parser = wait)]
    wait: Duration,
    /// Print the settings that install this very command, and exit
    #[arg(long)]
    print_settings: bool,
    #[command(flatten)]
    connection: Connection,
}

fn wait(text: &str) -> Result<Duration> {
    let wait = humantime::parse_duration(text)?;
    ensure!(wait <= Duration::from_secs(86_400), "it is at most a day");
    Ok(wait)
}

fn block_tool(why: &str) -> ! {
    output::note(&format!("error: {why}, so the tool may not run"));
    process::exit(Exit::Error as i32)
}

pub async fn run(Command::ClaudeCode(args): Command) -> Result<Exit> {
    if args.print_settings {
        return settings(&args).map(|()| Exit::Ok);
    }
    std::panic::set_hook(Box::new(|_| block_tool("the hook failed")));
    let deadline = args.wait + MARGIN;
    thread::spawn(move || {
        thread::sleep(deadline);
        block_tool("the hook ran out of time")
    });

    let mut input = Vec::new();
    io::stdin().take(limits::REQUEST.0 as u64 + 1).read_to_end(&mut input)?;
    limits::REQUEST.check("the hook's input", input.len())?;
    let sidecar = args.connection.open(Credential::Agent).await?;
    let decision = claude_code::decide(&sidecar, &input, args.subject, args.wait).await?;
    decision.iter().try_for_each(output::print_json).map(|()| Exit::Ok)
}

fn settings(args: &Args) -> Result<()> {
    let binary = escape::shell(&env::current_exe()?.to_string_lossy());
    let subject = escape::shell(&args.subject);
    let wait = args.wait.as_secs();
    let flags = args.connection.own_flags()?;
    let command = format!("{binary} hook claude-code --subject {subject} --wait {wait}s{flags} || exit 2");
    let hook = json!({"type": "command", "command": command, "timeout": (args.wait + 2 * MARGIN).as_secs()});
    output::print(&serde_json::to_string_pretty(
        &json!({"hooks": {"PreToolUse": [{"matcher": "*", "hooks": [hook]}]}}),
    )?)
}
