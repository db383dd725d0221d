//! The coding agents' hooks. Each agent has a file that reads its input as a [`Call`] in Claude Code's vocabulary, and
//! writes a [`Decision`] in its own form. The rest is shared.

mod call;
mod check;
mod claude_code;
mod codex;
mod copilot;
mod file_paths;
mod gemini;
pub mod interrupt;
pub mod launch;
mod mcp_servers;
mod patch;
mod preview;
mod proxy;
pub mod results;

use std::{env, path::PathBuf};

use anyhow::{Context, Result, bail};
use sayso_core::call::LoneSurrogate;
use serde_json::Value;

pub use self::{
    call::Call,
    check::{Decision, Settings, decide},
    file_paths::follow_links,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Agent {
    ClaudeCode,
    Codex,
    Gemini,
    Copilot,
}

/// When the agent runs the hook: before the tool, or after it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    Before,
    After,
}

impl Agent {
    /// Its name on the command line and in the audit.
    pub fn name(self) -> &'static str {
        match self {
            Self::ClaudeCode => "claude-code",
            Self::Codex => "codex",
            Self::Gemini => "gemini",
            Self::Copilot => "copilot",
        }
    }

    pub fn title(self) -> &'static str {
        match self {
            Self::ClaudeCode => "Claude Code",
            Self::Codex => "Codex",
            Self::Gemini => "Gemini CLI",
            Self::Copilot => "Copilot CLI",
        }
    }

    /// The folder of the user's own settings.
    pub fn folder(self) -> Result<PathBuf> {
        let (moved, usual) = match self {
            Self::ClaudeCode => (folder_in("CLAUDE_CONFIG_DIR"), ".claude"),
            // Codex resolves this variable's links, and its trust in a hook is tied to the resulting path.
            Self::Codex => (folder_in("CODEX_HOME").map(|path| path.canonicalize().unwrap_or(path)), ".codex"),
            Self::Gemini => (folder_in("GEMINI_CLI_HOME").map(|home| home.join(".gemini")), ".gemini"),
            Self::Copilot => (folder_in("COPILOT_HOME"), ".copilot"),
        };
        moved.or_else(|| Some(env::home_dir()?.join(usual))).context("this user has no home folder")
    }

    pub fn read(self, input: &[u8], phase: Phase) -> Result<Call> {
        let written = str::from_utf8(input).context("the input is not UTF-8")?;
        // Node writes U+FFFD for a lone surrogate, so that is what a built-in tool would put in a file or a command.
        let text = LoneSurrogate::replace_all(written);
        let call = match self {
            Self::ClaudeCode => claude_code::read(&text, phase),
            Self::Codex => codex::read(&text, phase),
            Self::Gemini => gemini::read(&text, phase),
            Self::Copilot => copilot::read(&text, phase),
        }?;
        if self != Self::ClaudeCode && !call.is_mcp() {
            file_paths::ensure_literal(&call.cwd.to_string_lossy())
                .context("ask the user to rename the working folder")?;
            call.paths().try_for_each(file_paths::ensure_literal)?;
        }
        if let Some(lone) = LoneSurrogate::find(written).filter(|_| phase == Phase::Before && call.is_mcp()) {
            bail!("an MCP server could read this call in more than one way, because it holds {lone}");
        }
        Ok(call)
    }

    /// What to print while a call waits. The other agents show a fixed text from their settings.
    pub fn progress(self, notice: &str) -> Option<Value> {
        (self == Self::Copilot).then(|| copilot::progress(notice))
    }

    /// What to print. Nothing leaves the agent's own permission settings in force.
    pub fn output(self, decision: &Decision) -> Option<Value> {
        match self {
            Self::ClaudeCode => claude_code::output(decision),
            Self::Codex => codex::output(decision),
            Self::Gemini => gemini::output(decision),
            Self::Copilot => copilot::output(decision),
        }
    }
}

fn folder_in(variable: &str) -> Option<PathBuf> {
    std::path::absolute(env::var_os(variable)?).ok()
}
