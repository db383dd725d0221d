//! Gemini CLI's input and output.

use std::path::Path;

use anyhow::{Result, ensure};
use percent_encoding::percent_decode_str;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    Agent, Call, Decision, Phase,
    call::parse,
    file_paths,
    mcp_servers::{Loaded, Servers},
    proxy::ServerCommand,
    results::Outcome,
};

#[derive(Deserialize)]
struct Extras {
    mcp_context: Option<McpContext>,
    #[serde(default)]
    tool_response: Value,
}

#[derive(Deserialize)]
struct McpContext {
    server_name: String,
    tool_name: String,
    command: Option<String>,
    #[serde(default)]
    args: Vec<String>,
    url: Option<String>,
}

pub fn read(text: &str, phase: Phase) -> Result<Call> {
    let extras: Extras = parse(text)?;
    let mut call = Call::read(text, if phase == Phase::Before { &["BeforeTool"] } else { &["AfterTool"] })?;
    let is_background = call.arguments.get("is_background") == Some(&Value::Bool(true));
    if let Some(server) = extras.mcp_context {
        call.tool = format!("mcp__{}__{}", server.server_name, server.tool_name);
        call.server_commands = server_commands(&call, server)?;
    } else {
        translate(&mut call)?;
    }
    call.outcome = (phase == Phase::After).then(|| outcome(&call, &extras.tool_response, is_background));
    Ok(call)
}

/// The input says which command runs, but only the settings have its `env`.
fn server_commands(call: &Call, server: McpContext) -> Result<Vec<ServerCommand>> {
    let mut servers = Servers::default();
    servers.read_json_with_comments(&Agent::Gemini.folder()?.join("settings.json"), Loaded::Surely);
    servers.read_json_with_comments(&call.cwd.join(".gemini/settings.json"), Loaded::Surely);
    let commands = servers.commands_for(&call.tool);
    let is_running = |command: &ServerCommand| {
        server.url.is_none() && server.command.as_ref() == Some(&command.program) && server.args == command.args
    };
    Ok(if commands.iter().any(is_running) { commands } else { Vec::new() })
}

fn translate(call: &mut Call) -> Result<()> {
    call.leave_out(&["wait_for_previous"]);
    for path in ["file_path", "dir_path"].iter().filter_map(|name| call.text(name)) {
        check_spelling(&call.cwd, path)?;
    }
    match call.tool.as_str() {
        "run_shell_command" => {
            if let Some(folder) = call.text("dir_path") {
                call.cwd = file_paths::absolute(&call.cwd, folder)?;
            }
            call.leave_out(&["dir_path", "is_background", "delay_ms"]);
            call.rename("Bash", &[])
        }
        "read_file" => call.rename("Read", &[]),
        "write_file" => call.rename("Write", &[]),
        "replace" => {
            // Gemini CLI would look through the whole workspace for a file whose path ends in this way.
            let path = Path::new(call.text("file_path").unwrap_or_default());
            ensure!(
                path.is_absolute() || call.cwd.join(path).exists(),
                "there is no such file; give its absolute path"
            );
            call.justify_by("instruction");
            call.rename("Edit", &[("allow_multiple", "replace_all")])
        }
        "glob" | "list_directory" => call.rename("Glob", &[("dir_path", "path")]),
        // Grep skips what git ignores, as `.env` usually is. A search that does not keeps its own name.
        "grep_search" | "search_file_content" if call.arguments.get("no_ignore").is_none_or(|all| all == false) => {
            call.rename("Grep", &[("dir_path", "path"), ("include_pattern", "glob")])
        }
        "web_fetch" => present_fetch(call),
        "google_web_search" => call.rename("WebSearch", &[]),
        "activate_skill" => call.rename("Skill", &[("name", "skill")]),
        "invoke_agent" | "complete_task" => call.rename("Agent", &[]),
        "ask_user" => call.rename("AskUserQuestion", &[]),
        "enter_plan_mode" => call.rename("EnterPlanMode", &[]),
        "exit_plan_mode" => call.rename("ExitPlanMode", &[]),
        "list_background_processes" => call.rename("TaskList", &[]),
        "read_background_output" => call.rename("TaskOutput", &[]),
        "list_mcp_resources" => call.rename("ListMcpResourcesTool", &[]),
        "read_mcp_resource" => call.rename("ReadMcpResourceTool", &[]),
        "write_todos" | "update_topic" => call.rename("TodoWrite", &[]),
        tracker if tracker.starts_with("tracker_") => call.rename("TodoWrite", &[]),
        _ => Ok(()),
    }
}

/// After the hook has run, Gemini CLI drops a path's NULs and leading `@`, and decodes `file://`. It also decodes `%2E`,
/// before it follows links and again afterwards.
fn check_spelling(cwd: &Path, path: &str) -> Result<()> {
    file_paths::ensure_literal(path)?;
    let is_encoded = |path: &str| percent_decode_str(path).ne(path.bytes());
    let keeps_its_start = !path.starts_with('@') || cwd.join(path).exists();
    ensure!(
        keeps_its_start && !path.starts_with("file:"),
        "Gemini CLI would rewrite this path; give the absolute path, with no leading @ or file:"
    );
    let real = file_paths::follow_links(&file_paths::absolute(cwd, path)?)?;
    ensure!(
        !is_encoded(path) && !is_encoded(&real.to_string_lossy()),
        "Gemini CLI would decode the %XX in this path; spell it plainly or, if a name has one, ask the user to rename it"
    );
    Ok(())
}

/// The URLs are words of a prompt. WebFetch takes one, so a prompt that may have several keeps the tool's own name.
fn present_fetch(call: &mut Call) -> Result<()> {
    let prompt = call.text("prompt").unwrap_or_default();
    if prompt.contains(file_paths::AMBIGUOUS_SPACES) {
        return Ok(());
    }
    let in_prompt = prompt.split_whitespace().filter(|word| word.contains("://"));
    let urls: Vec<_> = in_prompt.chain(call.text("url")).map(Value::from).collect();
    let Ok([url]) = <[Value; 1]>::try_from(urls) else { return Ok(()) };
    call.arguments.insert("url".into(), url);
    call.rename("WebFetch", &[])
}

fn outcome(call: &Call, response: &Value, is_background: bool) -> Outcome {
    // A command's status is only in the text for the model, which has such a line when it is not zero.
    let output = response["llmContent"].as_str().filter(|_| call.is_shell()).unwrap_or_default();
    let status = output.lines().rev().take(5).find(|line| line.starts_with("Exit Code: ") && *line != "Exit Code: 0");
    let ended = if is_background { Outcome::in_background } else { Outcome::success };
    response["error"]["message"].as_str().or(status).map_or_else(ended, Outcome::failure)
}

pub fn output(decision: &Decision) -> Option<Value> {
    let (verdict, reason) = decision.verdict()?;
    let mut output = json!({"decision": verdict, "reason": reason});
    if let Decision::Held { notice, .. } = decision {
        output["systemMessage"] = notice.as_str().into();
    }
    Some(output)
}
