//! Sends a call through the installed command, as the agent would.

use std::{env, path::Path, process::Stdio, time::Duration};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tokio::{io::AsyncWriteExt, process::Command, time::timeout};

use super::HookCommand;
use crate::agents::hook::{Agent, Phase};

/// This is longer than the hook takes for any call that is not held.
const PATIENCE: Duration = Duration::from_secs(12);
pub const SESSION: &str = "sayso-setup";

/// Asks about reading `file`. Returns why that was refused, if it was.
pub async fn read(agent: Agent, command: &HookCommand, file: &Path) -> Result<Option<String>> {
    let cwd = env::current_dir()?;
    let input = |event, tool, argument: &str| json!({"hook_event_name": event, "session_id": SESSION, "cwd": cwd, "tool_name": tool, "tool_input": {argument: file}});
    let input = match agent {
        Agent::ClaudeCode => input("PreToolUse", "Read", "file_path"),
        Agent::Codex => input("PreToolUse", "view_image", "path"),
        Agent::Gemini => input("BeforeTool", "read_file", "file_path"),
        Agent::Copilot => json!({"sessionId": SESSION, "cwd": cwd, "toolName": "view", "toolArgs": {"path": file}}),
    };
    let mut shell = Command::new("/bin/sh");
    shell.arg("-c").arg(command.shell(agent, Phase::Before)).kill_on_drop(true);
    let mut hook = shell.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    hook.stdin.take().context("the hook has no input")?.write_all(input.to_string().as_bytes()).await.ok();
    // A hook whose shell is killed withdraws its call.
    let Ok(output) = timeout(PATIENCE, hook.wait_with_output()).await else {
        return Ok(Some("it was held for a person's answer".into()));
    };
    let output = output?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr).lines().next().unwrap_or_default());
    if output.stdout.is_empty() {
        return Ok(None);
    }
    let output: Value = serde_json::from_slice(&output.stdout).context("the hook did not print JSON")?;
    let answer = output.get("hookSpecificOutput").unwrap_or(&output);
    let field = |names: [&str; 2]| names.iter().find_map(|name| answer[name].as_str()).unwrap_or_default();
    let is_allowed = field(["permissionDecision", "decision"]) == "allow";
    Ok((!is_allowed).then(|| field(["permissionDecisionReason", "reason"]).to_owned()))
}
