//! Copilot CLI's input and output.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};

use super::{
    Agent, Call, Decision, Phase,
    call::parse,
    mcp_servers::{Loaded, Servers},
    patch,
    results::Outcome,
};

const BUILT_IN_SERVER: &str = "github-mcp-server";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Input<'a> {
    session_id: String,
    cwd: PathBuf,
    tool_name: String,
    #[serde(borrow)]
    tool_args: &'a RawValue,
    #[serde(default)]
    tool_result: Value,
    error: Option<String>,
}

pub fn read(text: &str, phase: Phase) -> Result<Call> {
    let input: Input = parse(text)?;
    let has_ended = !input.tool_result.is_null() || input.error.is_some();
    ensure!(phase == Phase::After || !has_ended, "this command is for preToolUse alone");
    // The arguments are an object, or a string that holds one, or the bare text of a patch.
    let arguments = match serde_json::from_str::<String>(input.tool_args.get()) {
        Ok(object) if object.trim_start().starts_with('{') => object,
        Ok(bare) => json!({"input": bare}).to_string(),
        Err(_) => input.tool_args.get().to_owned(),
    };
    let mut call = Call::new(input.tool_name, &arguments, input.session_id, input.cwd)?;
    translate(&mut call)?;
    call.outcome = has_ended.then(|| outcome(&call, &input.tool_result, input.error.as_deref()));
    Ok(call)
}

fn translate(call: &mut Call) -> Result<()> {
    const FILE: (&str, &str) = ("path", "file_path");
    match call.tool.as_str() {
        "bash" | "powershell" => {
            call.leave_out(&["shellId", "mode", "initial_wait"]);
            call.rename(if call.tool == "bash" { "Bash" } else { "PowerShell" }, &[])
        }
        "view" => call.rename("Read", &[FILE]),
        "create" => call.rename("Write", &[FILE, ("file_text", "content")]),
        "edit" => call.rename("Edit", &[FILE, ("old_str", "old_string"), ("new_str", "new_string")]),
        "apply_patch" => {
            patch::present_as_edit(call, "input");
            Ok(())
        }
        "grep" | "rg" => present_search(call, "Grep"),
        "glob" => present_search(call, "Glob"),
        "web_fetch" => call.rename("WebFetch", &[]),
        "web_search" | "fetch_copilot_cli_documentation" => call.rename("WebSearch", &[]),
        "skill" => call.rename("Skill", &[]),
        "task" | "write_agent" | "task_complete" => call.rename("Agent", &[]),
        "read_bash" | "read_powershell" | "read_agent" => call.rename("TaskOutput", &[]),
        "list_bash" | "list_powershell" | "list_agents" => call.rename("TaskList", &[]),
        "stop_bash" | "stop_powershell" => call.rename("TaskStop", &[]),
        "ask_user" => call.rename("AskUserQuestion", &[]),
        "exit_plan_mode" => call.rename("ExitPlanMode", &[]),
        "update_todo" | "report_intent" => call.rename("TodoWrite", &[]),
        "sql" if stays_in_its_database(call.text("query").unwrap_or_default()) => call.rename("TodoWrite", &[]),
        other if other.contains('-') => present_mcp(call),
        _ => Ok(()),
    }
}

/// Copilot CLI guesses what a path that leads nowhere was meant to be, as by splitting it at its spaces.
fn present_search(call: &mut Call, tool: &str) -> Result<()> {
    call.rename(tool, &[("paths", "path")])?;
    ensure!(
        call.paths().all(|path| call.cwd.join(path).exists()),
        "there is no such file or folder; give each absolute path as an item of `paths`"
    );
    Ok(())
}

/// `sql` keeps the session's to-do list in SQLite, where only these words reach another file.
fn stays_in_its_database(query: &str) -> bool {
    let query = query.to_ascii_lowercase();
    let mut words = query.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_');
    !words.any(|word| ["attach", "vacuum", "pragma", "load_extension", "readfile", "writefile"].contains(&word))
}

/// An MCP tool is named `SERVER-TOOL`. Either may hold a dash, so only the servers' names tell where to split.
fn present_mcp(call: &mut Call) -> Result<()> {
    let mut servers = Servers::default();
    servers.read_json(&Agent::Copilot.folder()?.join("mcp-config.json"), Loaded::Surely);
    for folder in call.cwd.ancestors() {
        servers.read_json(&folder.join(".mcp.json"), Loaded::Perhaps);
        servers.read_json(&folder.join(".github/mcp.json"), Loaded::Perhaps);
    }
    let split = |server| Some((server, call.tool.strip_prefix(server)?.strip_prefix('-')?));
    let mut splits: Vec<(&str, &str)> = servers.names().chain([BUILT_IN_SERVER]).filter_map(split).collect();
    splits.dedup();
    if let [(server, tool)] = splits[..] {
        let name = format!("mcp__{server}__{tool}");
        // A plugin or a flag may bring a server that is in no file, and whose name runs on to a later dash.
        if server != BUILT_IN_SERVER && !tool.contains('-') {
            call.server_commands = servers.commands_for(&name);
        }
        call.tool = name;
    }
    Ok(())
}

fn outcome(call: &Call, result: &Value, error: Option<&str>) -> Outcome {
    let text = result["textResultForLlm"].as_str().unwrap_or_default();
    // A command that fails still counts as a success, with its status in the last line.
    let last_line = text.lines().next_back().filter(|_| call.is_shell()).unwrap_or_default();
    let status = last_line.strip_suffix('>').and_then(|line| line.rsplit_once("exit code ")).map(|(_, code)| code);
    match (error, status) {
        (Some(error), _) => Outcome::failure(error),
        (None, Some(code)) if code != "0" => Outcome::failure(&format!("Exit code {code}")),
        _ if result["resultType"] != "success" => Outcome::failure(""),
        (None, None) if call.is_shell() => Outcome::in_background(),
        _ => Outcome::success(),
    }
}

pub fn output(decision: &Decision) -> Option<Value> {
    let (verdict, reason) = decision.verdict()?;
    Some(json!({"permissionDecision": verdict, "permissionDecisionReason": reason}))
}

pub fn progress(notice: &str) -> Value {
    json!({"type": "progress", "message": notice})
}
