//! One rule of the policy file, key by key.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_saphyr::Spanned;

use super::PositiveDuration;
use crate::{
    call::{Level, Role, fixed_words},
    policy::yaml::written,
    time::Span,
};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    /// Unique. Answers and the audit name it.
    pub name: String,
    /// Globs. Absent means all.
    #[serde(default, deserialize_with = "written")]
    #[schemars(with = "Option<Vec<String>>")]
    pub tools: Option<Spanned<Vec<String>>>,
    /// Absent means all.
    #[serde(default, deserialize_with = "written")]
    #[schemars(with = "Option<Vec<Level>>")]
    pub levels: Option<Spanned<Vec<Level>>>,
    /// CEL over args, call, labels, tool, level, agent, agent_path, requester, groups, role and now. It must hold.
    #[serde(default, deserialize_with = "written")]
    #[schemars(with = "Option<String>")]
    pub when: Option<Spanned<String>>,
    /// Likewise, and it must not hold.
    #[serde(default, deserialize_with = "written")]
    #[schemars(with = "Option<String>")]
    pub unless: Option<Spanned<String>>,
    /// What it does to a call that it matches.
    pub effect: Effect,
    /// What the model is told.
    #[serde(default)]
    pub message: String,
    /// For require_approval: who must approve.
    #[serde(default, deserialize_with = "written")]
    #[schemars(with = "Option<Quorum>")]
    pub quorum: Option<Spanned<Quorum>>,
    /// For limit: how many allowed calls, or how much in all.
    #[serde(default, deserialize_with = "written")]
    #[schemars(with = "Option<Limit>")]
    pub limit: Option<Spanned<Limit>>,
    /// For set_level: the call's level.
    #[serde(default, deserialize_with = "written")]
    pub level: Option<Level>,
    /// For remember: what a person may let stand.
    #[serde(default, deserialize_with = "written")]
    #[schemars(with = "Option<Remember>")]
    pub remember: Option<Spanned<Remember>>,
    /// For mark and unmark: what an allowed call leaves behind, or clears. Conditions ask with marked(NAME).
    #[serde(default, deserialize_with = "written")]
    #[schemars(with = "Option<Mark>")]
    pub mark: Option<Spanned<Mark>>,
    /// For require_approval, propose and remember: replaces approvals.pending_for. The shortest that matches applies.
    #[serde(default, deserialize_with = "written")]
    pub pending_for: Option<PositiveDuration>,
    /// Likewise, it replaces approvals.valid_for.
    #[serde(default, deserialize_with = "written")]
    pub valid_for: Option<PositiveDuration>,
    /// Likewise, how often people are reminded of a call that is still pending.
    #[serde(default, deserialize_with = "written")]
    pub remind_every: Option<PositiveDuration>,
}

fixed_words! {
    Effect {
        Deny = "deny",
        Propose = "propose",
        RequireApproval = "require_approval",
        Unattended = "unattended",
        Limit = "limit",
        SetLevel = "set_level",
        Remember = "remember",
        Mark = "mark",
        Unmark = "unmark",
    }
}

#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Quorum {
    /// Whether the requester must. The default is true.
    #[serde(deserialize_with = "written")]
    pub requester: Option<bool>,
    /// How many other people must.
    pub others: u32,
    /// The lowest role that they may hold. The default is the tool's.
    #[serde(deserialize_with = "written")]
    pub role: Option<Role>,
    /// Subjects, and `group:NAME`. Only they count as others, and they still need the role.
    #[serde(deserialize_with = "written")]
    pub from: Option<Vec<String>>,
    /// Subjects, and `group:NAME`, who may give the requester's vote. They need the tool's role.
    #[serde(deserialize_with = "written")]
    pub instead: Option<Vec<String>>,
    /// How long those in `instead` leave the requester to answer. The default is 0s.
    #[serde(deserialize_with = "super::duration")]
    #[schemars(with = "PositiveDuration")]
    pub after: Span,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Remember {
    /// CEL for a list of phrases, which people read. A later call runs if every phrase of its own list stands.
    pub scope: String,
    /// The longest that a person may let it stand.
    #[serde(rename = "for")]
    pub duration: PositiveDuration,
    /// The most later calls that it may cover. The default is 1000.
    #[serde(default, deserialize_with = "written")]
    pub calls: Option<u32>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Mark {
    /// Letters, digits, `-`, `_` and `.`.
    pub name: String,
    /// CEL for a text or a number, or a list of them. Without it, unmark clears every value.
    #[serde(default, deserialize_with = "written")]
    pub value: Option<String>,
    /// For mark: how long it lasts.
    #[serde(default, rename = "for", deserialize_with = "written")]
    pub duration: Option<PositiveDuration>,
    /// For mark: it is set only once the call is reported to have succeeded.
    #[serde(default, deserialize_with = "written")]
    pub after: Option<After>,
    /// Whose calls share it. The default is conversation.
    #[serde(default, deserialize_with = "written")]
    pub by: Option<By>,
}

fixed_words! {
    After { Success = "success" }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Limit {
    /// At most this many. With `sum`, the default is 10000.
    #[serde(default, deserialize_with = "written")]
    pub calls: Option<u32>,
    /// CEL for a call's amount, such as args.amount.
    #[serde(default, deserialize_with = "written")]
    pub sum: Option<String>,
    /// The most that the amounts may come to.
    #[serde(default, deserialize_with = "written")]
    pub max: Option<f64>,
    /// In a sliding window of this length.
    pub per: PositiveDuration,
    /// Whose calls count together. The default is agent.
    #[serde(default, deserialize_with = "written")]
    pub by: Option<By>,
}

fixed_words! {
    By { Agent = "agent", Requester = "requester", Conversation = "conversation" }
}
