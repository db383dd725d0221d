//! `sayso hook`. Most agents run the tool after any failure but exit status 2 with a reason, so every failure is that.

use std::{
    env,
    io::{self, Read},
    path::{self, Path, PathBuf},
    process, thread,
    time::Duration,
};

use anyhow::{Result, bail, ensure};
use sayso_core::call::limits;

use super::{
    Exit,
    connection::{Client, Connection, Credential},
    display::{escape, output},
};
use crate::{
    agents::{
        hook::{
            self, Agent, Decision, Phase, Settings, interrupt,
            launch::{self, Launch},
            results::Running,
        },
        setup::{self, HookCommand},
    },
    client::Address,
};

/// The hook gives up this long after `--wait` ends. The agent's own time-out is set one more margin later.
const MARGIN: Duration = Duration::from_secs(10);
/// The input after a tool holds its whole result.
const RESULT_LIMIT: limits::Limit = limits::Limit(64 << 20, "64 MiB");

#[derive(clap::Subcommand)]
pub enum Command {
    /// Check a tool call as Claude Code's hook
    ClaudeCode(Args),
    /// Check a tool call as Codex's hook
    Codex(Args),
    /// Check a tool call as Gemini CLI's hook
    Gemini(Args),
    /// Check a tool call as Copilot CLI's hook
    Copilot(Args),
    #[command(name = launch::SUBCOMMAND, hide = true)]
    StartSidecar(Launch),
}

#[derive(clap::Args)]
pub struct Args {
    /// Who the calls are made for
    #[arg(long, env = "SAYSO_SUBJECT", required_unless_present = "requester_token_file")]
    pub subject: Option<String>,
    /// A file with that person's JWT, which is read for each call and verified by the sidecar. It replaces --subject
    #[arg(long, env = "SAYSO_REQUESTER_TOKEN_FILE", value_name = "FILE")]
    pub requester_token_file: Option<PathBuf>,
    /// How long a held call waits for its answer
    #[arg(long, value_name = "DURATION", default_value = "0s", value_parser = wait)]
    pub wait: Duration,
    /// If no sidecar is running, start one with this policy
    #[arg(long, value_name = "POLICY")]
    pub start_sidecar: Option<PathBuf>,
    /// Report how a call ended, as the hook that runs after the tool
    #[arg(long)]
    pub after: bool,
    /// Print the settings that install this very command, and exit
    #[arg(long)]
    pub print_settings: bool,
    /// Withdraw this approval once the input closes
    #[arg(long, hide = true)]
    pub withdraw: Option<String>,
    #[command(flatten)]
    pub connection: Connection,
}

pub fn wait(text: &str) -> Result<Duration> {
    let wait = humantime::parse_duration(text)?;
    ensure!(wait <= Duration::from_secs(86_400), "it is at most a day");
    Ok(wait)
}

pub async fn run(command: Command) -> Result<Exit> {
    let (agent, mut args) = match command {
        Command::ClaudeCode(args) => (Agent::ClaudeCode, args),
        Command::Codex(args) => (Agent::Codex, args),
        Command::Gemini(args) => (Agent::Gemini, args),
        Command::Copilot(args) => (Agent::Copilot, args),
        Command::StartSidecar(launch) => return launch.start().await.map(|()| Exit::Ok),
    };
    if args.print_settings {
        output::print(&format!("{:#}", setup::settings(agent, &args.command(agent)?)))?;
    } else if let Some(approval_id) = &args.withdraw {
        io::copy(&mut io::stdin(), &mut io::sink())?;
        interrupt::withdraw(&args.connection.open(Credential::Agent).await?, approval_id).await?;
    } else if args.after {
        // The tool has run, and exit status 2 would hide its result from the model.
        if let Err(error) = report(agent, &args).await {
            output::note(&format!("Sayso did not record this call's result: {}", escape::text(&format!("{error:#}"))));
        }
    } else if let Err(error) = check(agent, &args).await {
        block_tool(agent, &format!("{error:#}"));
    }
    Ok(Exit::Ok)
}

async fn check(agent: Agent, args: &Args) -> Result<()> {
    std::panic::set_hook(Box::new(move |_| block_tool(agent, "the hook failed")));
    let deadline = args.wait + MARGIN;
    // A timer would not fire while this thread is stuck on a pipe or a file.
    thread::spawn(move || {
        thread::sleep(deadline);
        block_tool(agent, "the hook ran out of time")
    });

    let call = agent.read(&read_input(limits::REQUEST)?, Phase::Before)?;
    let settings = Settings {
        agent,
        address: args.connection.options(Credential::Agent)?.address,
        subject: args.subject.clone().unwrap_or_default(),
        requester_token_file: args.requester_token_file.clone(),
        wait: args.wait,
        running: args.running(),
    };
    let show = |notice: &str| drop(agent.progress(notice).iter().try_for_each(output::print_json));
    let revive = async || if args.start_sidecar.is_some() { args.connect().await.map(drop) } else { Ok(()) };
    let decision = hook::decide(&args.connect().await?, &settings, &call, show, revive).await?;
    agent.output(&decision).iter().try_for_each(output::print_json)
}

async fn report(agent: Agent, args: &Args) -> Result<()> {
    for report in args.running().finish(agent.read(&read_input(RESULT_LIMIT)?, Phase::After)?)? {
        let sidecar = args.connect().await?;
        sidecar.call(sidecar.gate().report_result(report)).await?;
    }
    Ok(())
}

fn read_input(limit: limits::Limit) -> Result<Vec<u8>> {
    let mut input = Vec::new();
    io::stdin().take(limit.0 as u64 + 1).read_to_end(&mut input)?;
    limit.check("the hook's input", input.len())?;
    Ok(input)
}

fn block_tool(agent: Agent, why: &str) -> ! {
    let reason = format!("Sayso could not check this call, so the tool may not run: {}", escape::text(why));
    // Copilot CLI passes on a reason only from a hook that succeeds.
    if agent == Agent::Copilot
        && agent.output(&Decision::Deny(reason.clone())).is_some_and(|denial| output::print_json(&denial).is_ok())
    {
        process::exit(Exit::Ok as i32);
    }
    output::note(&format!("error: {reason}"));
    process::exit(Exit::Error as i32)
}

impl Args {
    pub async fn connect(&self) -> Result<Client> {
        let first_try = self.connection.open(Credential::Agent).await;
        let Some(policy) = self.start_sidecar.clone().filter(|_| first_try.is_err()) else { return first_try };
        let Address::Socket(socket) = self.connection.options(Credential::Agent)?.address else {
            bail!("no sidecar answers, and --start-sidecar cannot start one at a TCP address")
        };
        Launch { policy, state_dir: self.connection.state_dir.resolve()?.0, socket }.run().await?;
        self.connection.open(Credential::Agent).await
    }

    fn running(&self) -> Running {
        Running(self.connection.state_dir.resolve().ok().map(|state| state.0.join("running")))
    }

    /// The command that repeats these flags from any folder, with no variable set.
    pub fn command(&mut self, agent: Agent) -> Result<HookCommand> {
        let word = |path: &Path| path::absolute(path).map(|path| escape::shell(&path.to_string_lossy()));
        let mut line = format!("{} hook {}", word(&env::current_exe()?)?, agent.name());
        match &self.requester_token_file {
            Some(file) => line += &format!(" --requester-token-file {}", word(file)?),
            None => {
                let subject = self.subject.as_deref().unwrap_or_default();
                let separator = if subject.starts_with('-') { '=' } else { ' ' };
                line += &format!(" --subject{separator}{}", escape::shell(subject));
            }
        }
        line += &format!(" --wait {}s", self.wait.as_secs());
        if let Some(policy) = &self.start_sidecar {
            line += &format!(" --start-sidecar {}", word(policy)?);
            self.connection.state_dir.state_dir = Some(self.connection.state_dir.resolve()?.0);
        }
        line += &self.connection.own_flags()?;
        Ok(HookCommand { line, timeout: self.wait + 2 * MARGIN })
    }
}
