//! The entries that run Sayso's hook, as each agent's settings spell them.

use std::{env, path::Path, time::Duration};

use serde_json::{Value, json};

use crate::agents::hook::{Agent, Phase};

const STATUS: &str = "Checking with Sayso. If this call is held, `sayso answer` answers it";
const FAILED: &str = "The Sayso hook failed, so the tool may not run.";
/// Gemini CLI and Copilot CLI run the tool when a hook times out, so theirs is as good as never.
const NEVER: Duration = Duration::from_secs(20 * 86_400);
const REPORT_TIMEOUT: Duration = Duration::from_secs(20);

pub struct HookCommand {
    /// The shell's words for `sayso hook NAME` and its flags.
    pub line: String,
    /// By when the hook has surely given up.
    pub timeout: Duration,
}

impl HookCommand {
    /// The whole command. It also blocks the tool if the binary is missing or is killed.
    pub fn shell(&self, agent: Agent, phase: Phase) -> String {
        let line = &self.line;
        match (phase, agent) {
            (Phase::After, _) => format!("{line} --after || true"),
            // Copilot CLI blocks on any failure, but passes on a reason only from a hook that succeeds.
            (Phase::Before, Agent::Copilot) => {
                format!(
                    "{line} || echo '{}'",
                    json!({"permissionDecision": "deny", "permissionDecisionReason": FAILED})
                )
            }
            // The agent may use the user's own shell, and not every shell has braces.
            (Phase::Before, _) => format!("{line} || /bin/sh -c 'echo {FAILED} >&2; exit 2'"),
        }
    }

    /// The reverse of `handler`.
    pub(super) fn of(agent: Agent, handler: &Value) -> Self {
        let timeout = Duration::from_secs(handler["timeout"].as_u64().unwrap_or_default());
        let bare = Self { line: String::new(), timeout };
        let command = command_of(handler);
        let line =
            [Phase::Before, Phase::After].iter().find_map(|phase| command.strip_suffix(&bare.shell(agent, *phase)));
        Self { line: line.unwrap_or(command).to_owned(), timeout }
    }

    pub(super) fn handler(&self, agent: Agent, phase: Phase) -> Value {
        let command = self.shell(agent, phase);
        let timeout = match (phase, agent) {
            (Phase::After, _) => REPORT_TIMEOUT,
            (Phase::Before, Agent::Gemini | Agent::Copilot) => NEVER,
            (Phase::Before, Agent::ClaudeCode | Agent::Codex) => self.timeout,
        };
        let seconds = timeout.as_secs();
        match (agent, phase) {
            (Agent::Copilot, _) => json!({"type": "command", "bash": command, "timeoutSec": seconds}),
            // Gemini CLI shows a hook's name while it runs.
            (Agent::Gemini, _) => {
                let name = if phase == Phase::Before { STATUS } else { "Sayso" };
                json!({"type": "command", "command": command, "timeout": seconds * 1000, "name": name})
            }
            (_, Phase::Before) => json!({
                "type": "command", "command": command, "timeout": seconds, "onFailure": "block", "statusMessage": STATUS,
            }),
            (_, Phase::After) => json!({"type": "command", "command": command, "timeout": seconds}),
        }
    }

    /// One element of an event's list. All but Copilot CLI put handlers in groups, which say for which tools.
    pub(super) fn entry(&self, agent: Agent, phase: Phase) -> Value {
        let handler = self.handler(agent, phase);
        if agent == Agent::Copilot { handler } else { json!({"matcher": "*", "hooks": [handler]}) }
    }
}

pub(super) fn events(agent: Agent) -> &'static [(&'static str, Phase)] {
    use Phase::{After, Before};
    match agent {
        Agent::ClaudeCode => &[("PreToolUse", Before), ("PostToolUse", After), ("PostToolUseFailure", After)],
        Agent::Codex => &[("PreToolUse", Before), ("PostToolUse", After)],
        Agent::Gemini => &[("BeforeTool", Before), ("AfterTool", After)],
        Agent::Copilot => &[("preToolUse", Before), ("postToolUse", After), ("postToolUseFailure", After)],
    }
}

/// A settings file that holds Sayso's hooks and nothing else.
pub fn settings(agent: Agent, command: &HookCommand) -> Value {
    let hooks: Value =
        events(agent).iter().map(|(event, phase)| (*event, json!([command.entry(agent, *phase)]))).collect();
    if agent == Agent::Copilot { json!({"version": 1, "hooks": hooks}) } else { json!({"hooks": hooks}) }
}

/// Whether the handler runs `sayso hook NAME`, from any folder and with any flags.
pub(super) fn is_own(agent: Agent, handler: &Value) -> bool {
    position_of_hook(agent, command_of(handler)).is_some()
}

/// Whether one of Sayso's handlers also runs a command of the user's, which would be lost with it.
pub(super) fn is_shared(agent: Agent, handler: &Value) -> bool {
    let bare = HookCommand { line: String::new(), timeout: Duration::ZERO };
    let endings = [&bare.shell(agent, Phase::Before), " || true", " || exit 2"];
    let command = command_of(handler).trim();
    let line = endings.iter().find_map(|ending| command.strip_suffix(ending)).unwrap_or(command);
    position_of_hook(agent, line) != Some(0) || joins_commands(line)
}

fn command_of(handler: &Value) -> &str {
    handler["command"].as_str().or(handler["bash"].as_str()).unwrap_or_default()
}

fn position_of_hook(agent: Agent, command: &str) -> Option<usize> {
    let is_sayso = |program: &Path| program.ends_with("sayso") || env::current_exe().is_ok_and(|own| own == program);
    let words = shlex::split(command).unwrap_or_default();
    words.windows(3).position(|words| words[1] == "hook" && words[2] == agent.name() && is_sayso(Path::new(&words[0])))
}

/// Whether the line has an operator outside quotes, or a substitution.
fn joins_commands(line: &str) -> bool {
    let mut quote = None;
    let mut letters = line.chars();
    while let Some(letter) = letters.next() {
        match (quote, letter) {
            (None, ';' | '&' | '|' | '(' | '`' | '\n') => return true,
            (Some('"'), '`') => return true,
            (Some('"'), '$') if letters.as_str().starts_with('(') => return true,
            (None, '\'' | '"') => quote = Some(letter),
            (None | Some('"'), '\\') => drop(letters.next()),
            (Some(open), _) if open == letter => quote = None,
            _ => {}
        }
    }
    false
}
