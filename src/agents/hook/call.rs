//! A coding agent's call, in Claude Code's vocabulary.

use std::{
    env,
    path::{Component, Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use sayso_core::call::{Json, Labels};
use serde::Deserialize;
use serde_json::{Map, Value, value::RawValue};

use super::{file_paths, proxy::ServerCommand, results::Outcome};
use crate::{agents::folders, client::escape::truncate};

const SHELLS: [&str; 3] = ["Bash", "Monitor", "PowerShell"];
/// These say how long the agent waits for a command, and not what it does. The model changes them when it retries.
const SHELL_TIMING: [&str; 4] = ["timeout", "timeout_ms", "run_in_background", "persistent"];
/// The arguments in which the built-in tools name a file or a folder, or a list of them.
const PATH_ARGUMENTS: [&str; 3] = ["file_path", "notebook_path", "path"];

#[derive(Clone, Default)]
pub struct Call {
    pub tool: String,
    pub arguments: Map<String, Value>,
    /// The arguments as the agent wrote them, where reading them as numbers could round one.
    exact_arguments: String,
    /// The paths that led through links, as they were written. A rule may know a file by such a name, as with `.env`.
    pub links: Vec<PathBuf>,
    /// A sub-agent has the same session as the agent that started it.
    pub session: String,
    /// Where the session works. The model cannot choose this one, so the project is looked for here.
    pub session_folder: PathBuf,
    /// Where the call's relative paths start.
    pub cwd: PathBuf,
    /// The project, if the agent names it.
    pub project: Option<PathBuf>,
    /// Empty where the agent gives its calls no id.
    pub id: String,
    /// The shell call that this one is part of, which gets no result of its own.
    pub outer_id: Option<String>,
    pub sub_agent_id: Option<String>,
    pub sub_agent_type: Option<String>,
    pub justification: String,
    /// Every command that may be running its MCP server. It is empty where that is not known.
    pub(super) server_commands: Vec<ServerCommand>,
    /// The hook made this `Edit` from a patch. In any other call, a `patch` argument means nothing to the tool.
    pub(super) is_patch: bool,
    /// How it ended, once it has.
    pub outcome: Option<Outcome>,
}

/// The input that Claude Code, Codex and Gemini CLI have in common.
#[derive(Deserialize)]
struct Input<'a> {
    hook_event_name: Option<String>,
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

/// serde's own error is dropped, because it could quote a secret value.
pub fn parse<'a, T: Deserialize<'a>>(text: &'a str) -> Result<T> {
    serde_json::from_str(text).ok().context("the input is not a hook's JSON, with a session, a tool and its arguments")
}

impl Call {
    pub(super) fn new(tool: String, arguments: &str, session: String, cwd: PathBuf) -> Result<Self> {
        // This refuses a repeated key, which two readers could take in two ways.
        Json::parse_args(arguments)?;
        // An agent runs its hooks in its working folder.
        let cwd = if cwd.as_os_str().is_empty() { env::current_dir()? } else { cwd };
        ensure!(cwd.is_absolute(), "the input's `cwd` is not an absolute path");
        Ok(Self {
            tool,
            arguments: parse(arguments)?,
            exact_arguments: arguments.to_owned(),
            session,
            session_folder: cwd.clone(),
            cwd,
            ..Self::default()
        })
    }

    /// Reads the common input, which must be for one of `events`.
    pub(super) fn read(text: &str, events: &[&str]) -> Result<Self> {
        let input: Input = parse(text)?;
        ensure!(
            input.hook_event_name.is_none_or(|event| events.contains(&event.as_str())),
            "this command is for {} alone",
            events.join(" and ")
        );
        Ok(Self {
            id: input.tool_use_id,
            sub_agent_id: input.agent_id,
            sub_agent_type: input.agent_type,
            ..Self::new(input.tool_name, input.tool_input.get(), input.session_id, input.cwd)?
        })
    }

    pub fn is_mcp(&self) -> bool {
        self.tool.starts_with("mcp__")
    }

    pub(super) fn is_shell(&self) -> bool {
        SHELLS.contains(&self.tool.as_str())
    }

    pub(super) fn text(&self, argument: &str) -> Option<&str> {
        self.arguments.get(argument)?.as_str()
    }

    /// Gives the tool and its arguments Claude Code's names. `arguments` has each old name, and then the new one.
    pub(super) fn rename(&mut self, tool: &str, arguments: &[(&str, &str)]) -> Result<()> {
        for (old, new) in arguments {
            // The tool would ignore this argument, and the policy would go by it.
            ensure!(!self.arguments.contains_key(*new), "`{}` takes `{old}`, and not `{new}`", self.tool);
            if let Some(value) = self.arguments.remove(*old).filter(|value| !value.is_null()) {
                self.arguments.insert((*new).to_owned(), value);
            }
        }
        self.tool = tool.to_owned();
        Ok(())
    }

    pub(super) fn leave_out(&mut self, arguments: &[&str]) {
        self.arguments.retain(|name, _| !arguments.contains(&name.as_str()));
    }

    /// The model rewords its reasons on each retry, so they are kept out of the arguments that an approval binds.
    pub(super) fn justify_by(&mut self, argument: &str) {
        if let Some(Value::String(text)) = self.arguments.remove(argument) {
            self.justification = truncate(&text, 2000);
        }
    }

    /// Puts a built-in tool's arguments in the one form that the policy sees. An MCP tool's are its own.
    pub(super) fn normalize(&mut self) -> Result<()> {
        if self.is_mcp() {
            return Ok(());
        }
        if self.is_shell() {
            self.justify_by("description");
            self.leave_out(&SHELL_TIMING);
        }
        let lacks_path = self.arguments.get("path").is_none_or(|path| path.is_null() || *path == Value::Array(vec![]));
        if ["Grep", "Glob"].contains(&self.tool.as_str()) && lacks_path {
            self.arguments.insert("path".into(), ".".into());
        }
        let goes_up = |path: &str| Path::new(path).components().any(|part| part == Component::ParentDir);
        ensure!(
            !self.is_patch || !self.paths().any(goes_up) || self.cwd.canonicalize().is_ok_and(|real| real == self.cwd),
            "`..` from this working folder could mean either of two folders; give the absolute path"
        );
        let cwd = self.cwd.canonicalize().unwrap_or_else(|_| self.cwd.clone());
        for (_, value) in self.arguments.iter_mut().filter(|(name, _)| PATH_ARGUMENTS.contains(&name.as_str())) {
            let paths = match value {
                Value::Array(paths) => paths.as_mut_slice(),
                one => std::slice::from_mut(one),
            };
            for path in paths {
                if let Value::String(path) = path {
                    let written = file_paths::absolute(&cwd, path)?;
                    let real = file_paths::follow_links(&written)?;
                    *path = real.to_string_lossy().into_owned();
                    self.links.extend(file_paths::other_name(&cwd, &written, &real));
                }
            }
        }
        Ok(())
    }

    /// The paths in its arguments.
    pub(super) fn paths(&self) -> impl Iterator<Item = &str> {
        let values = PATH_ARGUMENTS.iter().filter_map(|name| self.arguments.get(*name));
        values
            .flat_map(|value| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice))
            .flat_map(Value::as_str)
    }

    pub(super) fn args_json(&self) -> Result<String> {
        Ok(if self.is_mcp() { self.exact_arguments.clone() } else { serde_json::to_string(&self.arguments)? })
    }

    pub(super) fn labels(&self) -> Labels {
        let mut labels = folders::labels(&self.session_folder, self.project.clone());
        if self.cwd != self.session_folder {
            let cwd = self.cwd.canonicalize().unwrap_or_else(|_| self.cwd.clone());
            labels.insert("cwd".into(), cwd.to_string_lossy().into_owned());
        }
        labels
    }
}
