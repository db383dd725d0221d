//! Claude Code's input and output.

use std::{env, path::Path};

use anyhow::Result;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    Call, Decision, Phase,
    call::parse,
    file_paths::AMBIGUOUS_SPACES,
    folder_in,
    mcp_servers::{Loaded, Servers},
    results::Outcome,
};

#[derive(Deserialize)]
struct Extras {
    mcp_server: Option<McpServer>,
    /// Only PostToolUseFailure has this.
    error: Option<String>,
    #[serde(default)]
    tool_response: Value,
}

#[derive(Deserialize)]
struct McpServer {
    source: Option<String>,
}

pub fn read(text: &str, phase: Phase) -> Result<Call> {
    let extras: Extras = parse(text)?;
    if phase == Phase::After {
        let mut call = Call::read(text, &["PostToolUse", "PostToolUseFailure"])?;
        let is_running = call.arguments.get("run_in_background") == Some(&Value::Bool(true))
            || call.tool == "Monitor"
            || extras.tool_response["backgroundTaskId"].is_string();
        let ended = if is_running { Outcome::in_background } else { Outcome::success };
        call.outcome = Some(extras.error.as_deref().map_or_else(ended, Outcome::failure));
        return Ok(call);
    }
    let mut call = Call::read(text, &["PreToolUse"])?;
    call.project = folder_in("CLAUDE_PROJECT_DIR");
    if call.is_mcp() {
        // A plugin or a flag may bring a server whose name is also in the files.
        let source = extras.mcp_server.and_then(|server| server.source);
        let is_from_files = source.is_none_or(|source| ["user", "project", "local"].contains(&source.as_str()));
        if is_from_files {
            call.server_commands = servers(call.project.as_ref().unwrap_or(&call.cwd)).commands_for(&call.tool);
        }
    }
    // Claude Code trims a path before it opens it.
    let is_plain_space = |letter: char| letter.is_whitespace() && !AMBIGUOUS_SPACES.contains(&letter);
    for name in ["file_path", "notebook_path", "path"] {
        if let Some(Value::String(path)) = call.arguments.get_mut(name) {
            *path = path.trim_matches(is_plain_space).to_owned();
        }
    }
    Ok(call)
}

fn servers(project: &Path) -> Servers {
    let mut servers = Servers::default();
    if let Some(folder) = folder_in("CLAUDE_CONFIG_DIR").or_else(env::home_dir) {
        let own = servers.read_json(&folder.join(".claude.json"), Loaded::Surely);
        for folder in project.ancestors() {
            servers.add(&own["projects"][folder.to_string_lossy().as_ref()]["mcpServers"], Loaded::Surely);
        }
    }
    for folder in project.ancestors() {
        servers.read_json(&folder.join(".mcp.json"), Loaded::Surely);
    }
    servers
}

pub fn output(decision: &Decision) -> Option<Value> {
    let (verdict, reason) = decision.verdict()?;
    let answer =
        json!({"hookEventName": "PreToolUse", "permissionDecision": verdict, "permissionDecisionReason": reason});
    let mut output = json!({"hookSpecificOutput": answer});
    if let Decision::Held { notice, .. } = decision {
        output["systemMessage"] = notice.as_str().into();
    }
    Some(output)
}
