//! Installs a coding agent's hooks in its settings, and takes them out again.

mod codex_trust;
mod entries;
mod file;
mod hooks_file;
pub mod subject;
pub mod test_call;

use anyhow::{Context, Result};

pub use self::{
    entries::{HookCommand, settings},
    file::Change,
};
use super::hook::Agent;

const BYTE_ORDER_MARK: &str = "\u{feff}";

/// The changes that install `command`, or with `None` remove Sayso's hooks. Nothing is written yet.
pub fn plan(agent: Agent, command: Option<&HookCommand>) -> Result<Vec<Change>> {
    let folder = agent.folder()?;
    let mut hooks = read_hooks(agent)?;
    let left_alone = |change: &Change| format!("{} was left as it is", change.path.display());
    let handlers = hooks_file::edit(agent, command, &mut hooks).with_context(|| left_alone(&hooks))?;
    let mut changes = Vec::new();
    if agent == Agent::Codex {
        let mut config = Change::read(folder.join("config.toml"))?;
        codex_trust::edit(&hooks.path, &handlers, &mut config).with_context(|| left_alone(&config))?;
        changes.push(config);
    }
    changes.insert(0, hooks);
    changes.retain(Change::is_needed);
    Ok(changes)
}

/// The command of Sayso's that the agent's settings run before a tool, if there is one.
pub fn installed(agent: Agent) -> Result<Option<HookCommand>> {
    let mut hooks = read_hooks(agent)?;
    if !hooks.before.as_ref().is_some_and(|text| text.contains(&format!(" hook {}", agent.name()))) {
        return Ok(None);
    }
    let handlers = hooks_file::edit(agent, None, &mut hooks).with_context(|| hooks.path.display().to_string())?.before;
    Ok(handlers.iter().find(|handler| handler.is_own).map(|handler| HookCommand::of(agent, &handler.value)))
}

fn read_hooks(agent: Agent) -> Result<Change> {
    Change::read(agent.folder()?.join(match agent {
        Agent::ClaudeCode | Agent::Gemini => "settings.json",
        Agent::Codex => "hooks.json",
        Agent::Copilot => "hooks/sayso.json",
    }))
}

/// What still passes by the hooks, which no setting of the user's can close.
pub fn ways_round(agent: Agent) -> &'static [&'static str] {
    match agent {
        Agent::ClaudeCode => &[
            "`claude --bare` runs no hooks, and `disableAllHooks` in a project's settings turns them off.",
            "The commands that a skill runs while it loads reach no hook.",
        ],
        Agent::Codex => &[
            "What Codex types into a running program (`write_stdin`) reaches no hook, so approve no bare shell.",
            "`codex --disable hooks`, or `hooks = false` in a trusted project's settings, turns hooks off.",
            "Codex skips a hook that has been edited, and says nothing. Run this command again after an edit.",
            "Web searches run at the model's host, and reach no hook.",
        ],
        Agent::Gemini => &[
            "Gemini CLI runs no hooks in a folder that you have not trusted.",
            "`hooksConfig` in a project's settings can turn hooks off.",
        ],
        Agent::Copilot => &[
            "`disableAllHooks` in your settings, or in a trusted project's, turns hooks off.",
            "`copilot --config-dir` reads its hooks from another folder.",
        ],
    }
}

/// Where the agent asks its own question as well, and what to do about that.
pub fn own_questions(agent: Agent) -> Option<&'static str> {
    match agent {
        Agent::Gemini => Some("No hook can answer Gemini CLI's own questions. To be asked once, run `gemini --yolo`."),
        Agent::Codex => Some("Codex still asks for itself before it leaves its sandbox or calls an MCP tool."),
        Agent::ClaudeCode | Agent::Copilot => None,
    }
}

/// `None` for a user with no home folder.
pub fn default_policy() -> Option<std::path::PathBuf> {
    Some(std::env::home_dir()?.join(".config/sayso/policy.yaml"))
}
