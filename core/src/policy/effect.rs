//! What a rule does to a call that it matches.

use super::{
    file,
    limit::LimitRule,
    marks::{Action, Marking},
    quorum::RuleQuorum,
    remember::Remember,
};
use crate::call::Level;

pub enum Effect {
    Deny,
    Propose,
    RequireApproval(RuleQuorum),
    Unattended,
    Limit(Box<LimitRule>),
    SetLevel(Level),
    Remember(Box<Remember>),
    /// Both `mark` and `unmark`.
    Mark(Box<Marking>),
}

/// The key at fault, and the problem.
pub(super) type Fault = (&'static str, String);

impl Effect {
    pub fn word(&self) -> file::Effect {
        match self {
            Self::Deny => file::Effect::Deny,
            Self::Propose => file::Effect::Propose,
            Self::RequireApproval(_) => file::Effect::RequireApproval,
            Self::Unattended => file::Effect::Unattended,
            Self::Limit(_) => file::Effect::Limit,
            Self::SetLevel(_) => file::Effect::SetLevel,
            Self::Remember(_) => file::Effect::Remember,
            Self::Mark(marking) if marking.action == Action::Clear => file::Effect::Unmark,
            Self::Mark(_) => file::Effect::Mark,
        }
    }

    pub(super) fn new(rule: &file::Rule) -> Result<Self, Fault> {
        let own_keys = [
            ("level", rule.level.is_some(), file::Effect::SetLevel, "a level; did you mean `levels`?"),
            ("quorum", rule.quorum.is_some(), file::Effect::RequireApproval, "a quorum"),
            ("limit", rule.limit.is_some(), file::Effect::Limit, "a limit"),
            ("remember", rule.remember.is_some(), file::Effect::Remember, "this key"),
            ("mark", rule.mark.is_some() && rule.effect != file::Effect::Unmark, file::Effect::Mark, "this key"),
        ];
        if let Some((key, _, owner, what)) =
            own_keys.iter().find(|(_, given, owner, _)| *given && *owner != rule.effect)
        {
            return Err((key, format!("only `effect: {owner}` takes {what}")));
        }
        let add = |key, example| (key, format!("add it, as in `{key}: {example}`"));
        Ok(match rule.effect {
            file::Effect::Deny => Self::Deny,
            file::Effect::Propose => Self::Propose,
            file::Effect::Unattended => Self::Unattended,
            file::Effect::SetLevel => Self::SetLevel(rule.level.ok_or_else(|| add("level", "read"))?),
            file::Effect::RequireApproval => {
                let written = rule.quorum.as_ref().map(|quorum| quorum.value.clone()).unwrap_or_default();
                Self::RequireApproval(RuleQuorum::new(written).map_err(|problem| ("quorum", problem))?)
            }
            file::Effect::Limit => {
                let written = rule.limit.as_ref().ok_or_else(|| add("limit", "{calls: 5, per: 10m}"))?;
                Self::Limit(Box::new(LimitRule::new(&written.value)?))
            }
            file::Effect::Mark | file::Effect::Unmark => {
                let example = if rule.effect == file::Effect::Mark { "{name: seen, for: 1h}" } else { "{name: seen}" };
                let written = rule.mark.as_ref().ok_or_else(|| add("mark", example))?;
                Self::Mark(Box::new(Marking::new(rule.effect, &written.value)?))
            }
            file::Effect::Remember => {
                let written =
                    rule.remember.as_ref().ok_or_else(|| add("remember", "{scope: call.effects, for: 1h}"))?;
                Self::Remember(Box::new(Remember::new(rule, &written.value)?))
            }
        })
    }
}
