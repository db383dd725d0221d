//! One line of the journal. Whoever makes an event has already redacted it.

use std::sync::Arc;

use sayso_core::{
    approval::Standing,
    call::{Autonomy, CallContext, Labels, Level, Mode, Preview, Role, Subject},
    content::{ContentArguments, ResolvedPaths},
    policy::{Freeze, Quorum},
    reason::Reason,
    time::Time,
};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::proto::{self as pb, EventKind, Verdict};

fn unset<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Event {
    // `Head::seal` writes these five fields itself, so serde only reads them.
    #[serde(skip_serializing)]
    pub sequence: u64,
    #[serde(skip_serializing)]
    pub chain: String,
    #[serde(skip_serializing)]
    pub time: Time,
    #[serde(skip_serializing)]
    pub previous_hash: String,
    #[serde(skip_serializing)]
    pub hash: String,

    pub kind: EventKind,
    /// The journal's format. Only a segment's first line has it.
    #[serde(skip_serializing_if = "unset")]
    pub format: u32,
    #[serde(skip_serializing_if = "unset")]
    pub agent: String,
    #[serde(skip_serializing_if = "unset")]
    pub requester: String,
    #[serde(skip_serializing_if = "unset")]
    pub requester_verified: bool,
    #[serde(skip_serializing_if = "unset")]
    pub actor: String,
    /// The credential that the actor used, such as `approver.slack`.
    #[serde(skip_serializing_if = "unset")]
    pub credential: String,
    #[serde(skip_serializing_if = "unset")]
    pub conversation: String,
    #[serde(skip_serializing_if = "unset")]
    pub tool: String,
    #[serde(skip_serializing_if = "unset")]
    pub level: Option<Level>,
    #[serde(skip_serializing_if = "unset")]
    pub verdict: Verdict,
    #[serde(skip_serializing_if = "unset")]
    pub reason: Reason,
    #[serde(skip_serializing_if = "unset")]
    pub rule: String,
    #[serde(skip_serializing_if = "unset")]
    pub message: String,
    /// The message of this raised approval is the request's own reason, since the policy gives none.
    #[serde(skip_serializing_if = "unset")]
    pub reason_declared: bool,
    #[serde(skip_serializing_if = "unset")]
    pub decision_id: String,
    #[serde(skip_serializing_if = "unset")]
    pub approval_id: String,
    /// The approvals that stood for this call.
    #[serde(skip_serializing_if = "unset")]
    pub standing_ids: Vec<String>,
    #[serde(skip_serializing_if = "unset")]
    pub policy_version: String,
    #[serde(skip_serializing_if = "unset")]
    pub effects: Vec<String>,
    #[serde(skip_serializing_if = "unset")]
    pub labels: Labels,
    #[serde(skip_serializing_if = "unset")]
    pub args_json: String,
    #[serde(skip_serializing_if = "unset")]
    pub args_truncated: bool,
    #[serde(skip_serializing_if = "unset")]
    pub args_hash: String,
    #[serde(skip_serializing_if = "unset")]
    pub preview: Option<Preview>,
    #[serde(skip_serializing_if = "unset")]
    pub context: Option<CallContext>,
    #[serde(skip_serializing_if = "unset")]
    pub succeeded: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub freeze: Option<Box<Freeze>>,
    #[serde(skip_serializing_if = "unset")]
    pub standing: Option<Box<Standing>>,
    #[serde(skip_serializing_if = "unset")]
    pub quorum: Option<Box<Quorum>>,
    /// Whether a `remember` rule could cover the call, and the first that does.
    #[serde(skip_serializing_if = "unset")]
    pub may_stand: bool,
    #[serde(skip_serializing_if = "unset")]
    pub remember_rule: String,
    #[serde(skip_serializing_if = "unset")]
    pub marks_set: Vec<String>,
    #[serde(skip_serializing_if = "unset")]
    pub marks_cleared: Vec<String>,
    /// The one value that an admin cleared.
    #[serde(skip_serializing_if = "unset")]
    pub mark_value: Option<String>,
    #[serde(skip_serializing_if = "unset")]
    pub mark_notes: Vec<String>,
    #[serde(skip_serializing_if = "unset")]
    pub needs_result: bool,
    #[serde(skip_serializing_if = "unset")]
    pub traceparent: String,
    #[serde(skip_serializing_if = "unset")]
    pub inputs: Inputs,
    /// In a signed checkpoint, this is a JWT over the chain before it.
    #[serde(skip_serializing_if = "unset")]
    pub signature: String,
    /// The state that this event leaves behind, from which the store is rebuilt.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub records: Vec<Box<RawValue>>,
}

/// What the policy saw of a check besides the event's own fields.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Inputs {
    #[serde(skip_serializing_if = "unset")]
    pub requester_groups: Vec<Subject>,
    #[serde(skip_serializing_if = "unset")]
    pub declared_level: Option<Level>,
    #[serde(skip_serializing_if = "unset")]
    pub declared_role: Option<Role>,
    #[serde(skip_serializing_if = "unset")]
    pub declared_advisory: bool,
    #[serde(skip_serializing_if = "unset")]
    pub declared_content: Option<Arc<ContentArguments>>,
    #[serde(skip_serializing_if = "unset")]
    pub autonomy_cap: Option<Autonomy>,
    #[serde(skip_serializing_if = "unset")]
    pub named_approval: bool,
    #[serde(skip_serializing_if = "unset")]
    pub mode: Mode,
    #[serde(skip_serializing_if = "unset")]
    pub resolved: Option<Arc<ResolvedPaths>>,
}

impl Event {
    pub fn new(kind: EventKind) -> Self {
        Self { kind, ..Self::default() }
    }

    /// Copies only the fields that the answer to a check repeats.
    pub fn summary(&self) -> Self {
        Self {
            tool: self.tool.clone(),
            level: self.level,
            verdict: self.verdict,
            reason: self.reason,
            rule: self.rule.clone(),
            message: self.message.clone(),
            decision_id: self.decision_id.clone(),
            policy_version: self.policy_version.clone(),
            effects: self.effects.clone(),
            standing_ids: self.standing_ids.clone(),
            needs_result: self.needs_result,
            ..Self::new(self.kind)
        }
    }

    /// Estimates its size in bytes from the two fields that can be large.
    pub fn bulk(&self) -> usize {
        self.args_json.len() + self.preview.as_ref().map_or(0, Preview::size)
    }

    /// Whether it is kept for `keep_for` even past `max_size`. Events that an agent can cause again and again without
    /// changing anything are not, or it could fill the disk with them.
    pub fn is_retained(&self) -> bool {
        !self.records.is_empty()
            || match self.kind {
                EventKind::Checked => self.verdict == Verdict::Allow && self.reason != Reason::ReadOnly,
                EventKind::AccessRefused => false,
                _ => true,
            }
    }
}

impl From<Inputs> for pb::CheckInputs {
    fn from(inputs: Inputs) -> Self {
        Self {
            requester_groups: inputs.requester_groups.iter().map(ToString::to_string).collect(),
            declared_level: inputs.declared_level.map_or(pb::Level::Unspecified, Into::into).into(),
            declared_role: inputs.declared_role.map_or(pb::Role::Unspecified, Into::into).into(),
            declared_advisory: inputs.declared_advisory,
            declared_content: inputs.declared_content.as_deref().cloned().map(Into::into),
            autonomy_cap: inputs.autonomy_cap.map_or(pb::Autonomy::Unspecified, Into::into).into(),
            resolved: inputs.resolved.as_deref().cloned().map(Into::into),
            named_approval: inputs.named_approval,
            mode: i32::from(match inputs.mode {
                Mode::Run => pb::Mode::Unspecified,
                Mode::Prepare => pb::Mode::Prepare,
                Mode::Explain => pb::Mode::Explain,
            }),
        }
    }
}
