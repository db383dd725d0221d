//! A tool call and the words that describe it.

mod json;
pub mod limits;
mod redact;
mod subject;
mod surrogate;
mod words;

use std::{collections::BTreeMap, sync::Arc};

use serde::{Deserialize, Serialize};

use crate::content::{ContentArguments, ResolvedPaths};

pub use json::{ArgsError, Json, Number};
pub use redact::{MASK, Redactor, Secrets};
pub use subject::{Person, Subject};
pub use surrogate::LoneSurrogate;
pub(crate) use words::fixed_words;
pub use words::{Autonomy, Level, Role};

/// What an agent asks about, within the limits. The arguments are still as it wrote them.
#[derive(Clone, Default)]
pub struct Call {
    pub tool: String,
    pub args_json: String,
    pub conversation: String,
    pub declared: Declared,
    pub approval_id: Option<String>,
    pub mode: Mode,
    pub context: Option<CallContext>,
    pub preview: Option<Preview>,
    pub resume_state: Vec<u8>,
    pub autonomy_cap: Option<Autonomy>,
    pub labels: Labels,
    pub resolved: Option<Arc<ResolvedPaths>>,
    /// The admin who asked for the call to be explained. It is empty for an agent's own check.
    pub actor: String,
    /// The check's place in a trace, as W3C Trace Context writes it. It may be empty.
    pub traceparent: String,
}

/// Text that the host attaches to a check. `cwd`, `project` and `home` say where paths start.
pub type Labels = BTreeMap<String, String>;

/// The label with the name of the MCP server that a call is for.
pub const SERVER_LABEL: &str = "mcp_server";
/// The label that tells one MCP server from another. A standing approval holds only while it stays the same.
pub const SERVER_ID_LABEL: &str = "mcp_server_id";

/// Where in the agent a call comes from, and why. It is shown and audited, and conditions see its `agent_path`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct CallContext {
    pub agent_path: Vec<String>,
    pub session_id: String,
    pub call_id: String,
    pub justification: String,
}

/// A call's real effect, as its tool computed it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Preview {
    pub before: String,
    pub after: String,
}

impl Preview {
    pub fn size(&self) -> usize {
        self.before.len() + self.after.len()
    }
}

/// Who the agent says that it acts for.
#[derive(Clone)]
pub enum Requester {
    Named(Person),
    /// That person's JWT, not verified yet.
    Token(String),
}

/// What the tool's decorator says.
#[derive(Clone, Default)]
pub struct Declared {
    pub level: Option<Level>,
    pub reason: String,
    pub role: Option<Role>,
    pub advisory: bool,
    /// Whether an advisory level still applies where the policy lists the tool as read.
    pub overrides_read: bool,
    /// The tool's name before a proxy renamed it, if one did.
    pub original_name: String,
    /// The arguments that say what a call does. Where the policy lists the tool, they can only raise its level.
    pub content: Option<Arc<ContentArguments>>,
}

impl Declared {
    /// Whether the declared level is ignored in favour of the policy's entry, whose level is `listed`.
    pub fn is_advisory_for(&self, listed: Option<Level>) -> bool {
        self.advisory && !(self.overrides_read && listed == Some(Level::Read))
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    #[default]
    Run,
    Prepare,
    Explain,
}
