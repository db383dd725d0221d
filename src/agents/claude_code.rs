//! Claude Code's PreToolUse hook: from its input to a check, and from the answer to its output.

use std::{
    env,
    path::{Component, Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};
use sayso_core::{
    call::{Json, LoneSurrogate, limits},
    text::read_text,
};
use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};

use super::folders;
use crate::{
    client::{Client, escape::truncate},
    proto::{
        CallContext, CheckToolRequest, Level, Mode, Preview, Reason, ToolMetadata, Verdict,
        check_tool_request::Requester,
    },
};

const SHELL_TOOL: &str = "Bash";
/// The arguments in which the built-in tools name a file or a folder.
const PATH_ARGUMENTS: [&str; 3] = ["file_path", "notebook_path", "path"];
const PREVIEW_SIDE_LIMIT: usize = limits::PREVIEW.0 / 4;

#[derive(Deserialize)]
struct Input<'a> {
    hook_event_name: Option<String>,
    /// A sub-agent has the same session id as the agent that started it.
    session_id: String,
    #[serde(default)]
    cwd: PathBuf,
    tool_name: String,
    #[serde(borrow)]
    tool_input: &'a RawValue,
    #[serde(default)]
    tool_use_id: String,
    agent_id: Option<String>,
    agent_type: Option<String>,
}

/// Returns the hook's output. `None` leaves the user's own permission settings in force. Only a person's approval
/// overrides them.
pub async fn decide(sidecar: &Client, input: &[u8], subject: String, wait: Duration) -> Result<Option<Value>> {
    let written = str::from_utf8(input).context("the input is not UTF-8")?;
    // Node writes U+FFFD for a lone surrogate, so that is what a built-in tool would put in a file or a command.
    let text = LoneSurrogate::replace_all(written);
    // serde's own error is dropped, because it could quote a secret value.
    let input: Input = serde_json::from_str(&text)
        .ok()
        .context("the input is not a hook's JSON, with session_id, tool_name and tool_input")?;
    ensure!(
        input.hook_event_name.as_ref().is_none_or(|event| event == "PreToolUse"),
        "this hook is for PreToolUse alone"
    );
    if let Some(lone) = LoneSurrogate::find(written).filter(|_| input.tool_name.starts_with("mcp__")) {
        bail!("an MCP server could read this call in more than one way, because it holds {lone}");
    }
    let mut request = input.request(subject)?;
    let arguments: Value = serde_json::from_str(&request.args_json)?;
    // A preview enters the audit, so a file is not read for one until the policy has let it be written.
    let may_read = async || sidecar.check(CheckToolRequest { mode: Mode::Explain.into(), ..request.clone() }).await;
    if input.tool_name != "Write" || may_read().await?.verdict() != Verdict::Deny {
        request.preview = input.preview(&arguments);
    }
    let mut answer = sidecar.check(request.clone()).await?;
    if let Some(approval) = answer.held().filter(|_| !wait.is_zero()) {
        // The preview is made again after the wait, so that the approval does not hold if the file has changed.
        sidecar.wait_for_answer_within(wait, &approval.id).await?;
        answer = sidecar
            .check(CheckToolRequest { approval_id: approval.id.clone(), preview: input.preview(&arguments), ..request })
            .await?;
    }
    let decision = match (answer.verdict(), answer.reason()) {
        (Verdict::Allow, Reason::Approved) => "allow",
        (Verdict::Allow, _) => return Ok(None),
        _ => "deny",
    };
    Ok(Some(
        json!({"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": decision, "permissionDecisionReason": answer.message}}),
    ))
}

impl Input<'_> {
    fn request(&self, subject: String) -> Result<CheckToolRequest> {
        let Json::Object(members) = Json::parse_args(self.tool_input.get())? else {
            bail!("tool_input is not an object")
        };
        let mut members = members.into_vec();
        // The model rewords a shell command's description on each retry, so it is left out of the arguments that an
        // approval binds. In other tools `description` is a real argument.
        let description =
            members.extract_if(.., |(key, _)| self.tool_name == SHELL_TOOL && key == "description").next();
        if ["Grep", "Glob"].contains(&self.tool_name.as_str()) && members.iter().all(|(key, _)| key != "path") {
            members.push(("path".into(), Json::String(".".into())));
        }
        for (key, value) in &mut members {
            if let Json::String(path) = value
                && PATH_ARGUMENTS.contains(&key.as_ref())
                && !self.tool_name.starts_with("mcp__")
            {
                *path = self.resolve(path)?.to_string_lossy().into_owned().into();
            }
        }
        let justification =
            if let Some((_, Json::String(text))) = description { truncate(&text, 2000) } else { String::new() };
        let sub_agent = self.agent_id.as_ref().map(|id| self.agent_type.as_ref().unwrap_or(id).clone());
        let project = env::var_os("CLAUDE_PROJECT_DIR").filter(|folder| !folder.is_empty()).map(PathBuf::from);
        Ok(CheckToolRequest {
            tool: self.tool_name.clone(),
            args_json: Json::Object(members.into()).canonical(),
            requester: Some(Requester::Subject(subject)),
            conversation: self.session_id.clone(),
            labels: folders::labels(&self.cwd, project),
            // A tool that the policy has not heard of is held, rather than let through.
            declared: Some(ToolMetadata { level: Level::Destructive.into(), advisory: true, ..Default::default() }),
            context: Some(CallContext {
                agent_path: ["claude-code".to_owned()].into_iter().chain(sub_agent).collect(),
                session_id: self.agent_id.clone().unwrap_or_default(),
                call_id: self.tool_use_id.clone(),
                justification,
            }),
            ..Default::default()
        })
    }

    /// Resolves a path to the file that is really meant, so that no link, `~` or `..` takes a call past a rule.
    fn resolve(&self, path: &str) -> Result<PathBuf> {
        let home =
            Path::new(path.trim()).strip_prefix("~").ok().zip(env::home_dir()).map(|(rest, home)| home.join(rest));
        let mut plain = PathBuf::new();
        for part in home.unwrap_or_else(|| self.cwd.join(path.trim())).components() {
            if part == Component::ParentDir {
                ensure!(!plain.is_symlink(), "`..` after a link could mean either of two folders; spell the path out");
                plain.pop();
            } else {
                plain.push(part);
            }
        }
        ensure!(plain.ancestors().all(|part| !part.is_symlink() || part.exists()), "the path has a link to nothing");
        let real = plain.ancestors().find_map(|existing| {
            Some(
                existing
                    .canonicalize()
                    .ok()?
                    .components()
                    .chain(plain.strip_prefix(existing).ok()?.components())
                    .collect(),
            )
        });
        Ok(real.unwrap_or(plain))
    }

    fn preview(&self, arguments: &Value) -> Option<Preview> {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let edits = |key| {
            arguments["edits"]
                .as_array()
                .into_iter()
                .flatten()
                .map(|edit| text(&edit[key]))
                .collect::<Vec<_>>()
                .join("\n...\n")
        };
        let (before, after) = match self.tool_name.as_str() {
            "Edit" => (text(&arguments["old_string"]), text(&arguments["new_string"])),
            "MultiEdit" => (edits("old_string"), edits("new_string")),
            "NotebookEdit" => (String::new(), text(&arguments["new_source"])),
            "Write" => (current_content(Path::new(arguments["file_path"].as_str()?)), text(&arguments["content"])),
            // The same command in another folder is another call.
            SHELL_TOOL => (String::new(), format!("# in {}\n{}", self.cwd.display(), text(&arguments["command"]))),
            _ => return None,
        };
        let fit = |side: String| {
            if side.len() > PREVIEW_SIDE_LIMIT { format!("({} bytes, too many to preview)", side.len()) } else { side }
        };
        Some(Preview { before: fit(before), after: fit(after) })
    }
}

/// Opening a pipe or a device could hang, so only a plain file is read.
fn current_content(path: &Path) -> String {
    let Ok(metadata) = path.metadata() else { return String::new() };
    let content = metadata.is_file().then(|| read_text(path, PREVIEW_SIDE_LIMIT as u64).ok()).flatten();
    content.unwrap_or_else(|| format!("({} bytes that cannot be previewed)", metadata.len()))
}
