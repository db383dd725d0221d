//! The kill switch.

use std::borrow::Cow;

use globset::{Glob, GlobMatcher};
use serde::{Deserialize, Serialize};

use super::Denial;
use crate::{
    call::{Level, Subject},
    reason::Reason,
    time::Time,
};

/// Stored as JSON, in the journal too. An absent field matches everything.
#[derive(Clone, Serialize, Deserialize)]
pub struct Freeze {
    pub id: String,
    pub agent: Option<String>,
    pub requester: Option<Subject>,
    pub tool: Option<Pattern>,
    pub from_level: Level,
    pub note: String,
    /// The person who made it. `None` for an admin's token.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub author: Option<Subject>,
    /// A thaw sets this to its own time.
    pub expire_time: Option<Time>,
    /// A thaw also sets this flag, so that a sidecar whose clock is behind does not think the freeze still in force.
    pub thawed: bool,
}

/// A glob, compiled once.
#[derive(Clone, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Pattern(GlobMatcher);

impl TryFrom<String> for Pattern {
    type Error = globset::Error;

    fn try_from(glob: String) -> Result<Self, Self::Error> {
        // A set reports a glob that is too deeply nested, where a lone matcher would panic.
        let glob = Glob::new(&glob)?;
        globset::GlobSet::new([&glob])?;
        Ok(Self(glob.compile_matcher()))
    }
}

impl From<Pattern> for String {
    fn from(pattern: Pattern) -> Self {
        pattern.0.glob().to_string()
    }
}

/// What a freeze looks at in a call.
pub struct Target<'a> {
    pub agent: &'a str,
    pub requester: Option<&'a Subject>,
    pub tool: &'a str,
    pub level: Level,
}

impl Freeze {
    pub fn is_in_force(&self, now: Time) -> bool {
        !self.thawed && self.expire_time.is_none_or(|end| now < end)
    }

    /// The freezes that are in force. That is nearly always all of them, and then nothing is copied.
    pub fn in_force(all: &[Self], now: Time) -> Cow<'_, [Self]> {
        match all.iter().all(|freeze| freeze.is_in_force(now)) {
            true => Cow::Borrowed(all),
            false => all.iter().filter(|freeze| freeze.is_in_force(now)).cloned().collect(),
        }
    }

    pub fn stops(&self, call: &Target<'_>) -> bool {
        call.level >= self.from_level
            && self.agent.as_ref().is_none_or(|agent| agent == call.agent)
            && self.requester.as_ref().is_none_or(|requester| Some(requester) == call.requester)
            && self.matches_tool(call.tool)
    }

    pub fn matches_tool(&self, name: &str) -> bool {
        self.tool.as_ref().is_none_or(|tool| tool.0.is_match(name))
    }
}

impl Target<'_> {
    pub fn passes(&self, in_force: &[Freeze]) -> Result<(), Denial> {
        match in_force.iter().find(|freeze| freeze.stops(self)) {
            Some(freeze) => {
                Err(Denial::new(Reason::Frozen, format!("an admin has frozen it, saying: {}", freeze.note)))
            }
            None => Ok(()),
        }
    }
}
