//! Codex's input and output.

use std::env;

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::Value;

use super::{
    Agent, Call, Decision, Phase,
    call::parse,
    claude_code, file_paths,
    mcp_servers::{Loaded, Servers},
    patch,
    results::Outcome,
};

#[derive(Deserialize)]
struct Extras {
    parent_tool_use_id: Option<String>,
    #[serde(default)]
    tool_target_is_remote: bool,
    #[serde(default)]
    tool_response: Value,
}

pub fn read(text: &str, phase: Phase) -> Result<Call> {
    let extras: Extras = parse(text)?;
    if phase == Phase::After {
        let mut call = Call::read(text, &["PostToolUse"])?;
        call.outcome = Some(outcome(&call.tool, &extras.tool_response));
        call.outer_id = extras.parent_tool_use_id;
        return Ok(call);
    }
    let mut call = Call::read(text, &["PreToolUse"])?;
    // The input's `cwd` is the folder that the model chose for this call. Codex starts the hook in the session's.
    call.session_folder = env::current_dir().context("cannot find the session's folder")?;
    match call.tool.as_str() {
        // Another machine's paths cannot be resolved here, so such a patch keeps its own name.
        "apply_patch" if !extras.tool_target_is_remote => patch::present_as_edit(&mut call, "command"),
        "Bash" => {
            if let Some(Value::String(folder)) = call.arguments.remove("workdir") {
                file_paths::ensure_literal(&folder)?;
                call.cwd = file_paths::absolute(&call.cwd, &folder)?;
            }
        }
        "write_stdin" => {
            call.leave_out(&["yield_time_ms", "max_output_tokens"]);
            // Nobody knows which program reads the text, so it is not judged as a shell's. With no text, it polls.
            if call.arguments.get("chars").is_none_or(|chars| chars == "") {
                call.rename("TaskOutput", &[])?;
            }
        }
        "view_image" => call.rename("Read", &[("path", "file_path")])?,
        _ if call.is_mcp() => call.server_commands = servers(&call)?.commands_for(&call.tool),
        other => {
            if let Some(tool) = counterpart(other) {
                call.rename(tool, &[])?;
            }
        }
    }
    Ok(call)
}

/// Codex joins a tool's namespace to its name with nothing between them.
fn counterpart(tool: &str) -> Option<&'static str> {
    let bare = ["collaboration", "goals", "clock"].iter().find_map(|namespace| tool.strip_prefix(namespace));
    Some(match bare.unwrap_or(tool) {
        "update_plan" | "create_goal" | "update_goal" => "TodoWrite",
        "spawn_agent" | "followup_task" | "send_message" | "send_input" | "resume_agent" => "Agent",
        "wait" | "wait_agent" | "sleep" => "TaskOutput",
        "list_agents" | "list_agent_models" | "get_goal" | "curr_time" => "TaskList",
        "interrupt_agent" | "close_agent" => "TaskStop",
        "request_user_input" | "request_user_input_async" | "send_message_to_user_async" => "AskUserQuestion",
        "list_mcp_resources" | "list_mcp_resource_templates" => "ListMcpResourcesTool",
        "read_mcp_resource" => "ReadMcpResourceTool",
        "tool_search" => "ToolSearch",
        "web_search" => "WebSearch",
        _ => return None,
    })
}

fn servers(call: &Call) -> Result<Servers> {
    let mut servers = Servers::default();
    servers.read_toml(&Agent::Codex.folder()?.join("config.toml"), Loaded::Surely);
    for folder in call.session_folder.ancestors() {
        servers.read_toml(&folder.join(".codex/config.toml"), Loaded::Perhaps);
    }
    Ok(servers)
}

fn outcome(tool: &str, response: &Value) -> Outcome {
    let text = response.as_str().unwrap_or_default();
    match tool {
        "Bash" => Outcome::unknown("It ran. Codex does not give its exit status."),
        "apply_patch" if text.starts_with("Exit code: ") && !text.starts_with("Exit code: 0") => Outcome::failure(text),
        _ if response["isError"] == true => Outcome::failure("the server reported an error"),
        _ => Outcome::success(),
    }
}

/// Codex takes `allow` from this event for a failure of the hook.
pub fn output(decision: &Decision) -> Option<Value> {
    if matches!(decision, Decision::Allow(_)) { None } else { claude_code::output(decision) }
}
