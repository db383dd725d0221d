//! The variables of a condition.

use cel::{
    common::{
        types::{CelString, CelTimestamp},
        value::CowVal,
    },
    context::VariableResolver,
};

use super::view;
use crate::{
    call::{Json, Level, Role},
    policy::Question,
    time::Time,
};

pub const VARIABLES: [&str; 7] = ["args", "tool", "level", "agent", "requester", "role", "now"];

/// The variables whose type is the same for every call, so that `Facts::SAMPLE` shows it.
pub const OF_FIXED_TYPE: [&str; 6] = ["tool", "level", "agent", "requester", "role", "now"];

/// What a condition sees.
pub struct Facts<'a> {
    pub(super) args: &'a Json<'a>,
    tool: &'a str,
    pub level: Level,
    agent: &'a str,
    requester: &'a str,
    role: Role,
    now: Time,
}

impl<'a> Facts<'a> {
    /// Stands for any call while a condition is checked at load.
    pub(super) const SAMPLE: Self = Self {
        args: &Json::Null,
        tool: "",
        level: Level::Read,
        agent: "",
        requester: "",
        role: Role::None,
        now: Time::UNIX_EPOCH,
    };

    pub fn new(question: &Question<'a>, _content: &'a crate::content::Content, level: Level, role: Role) -> Self {
        Self {
            args: question.args,
            tool: question.tool,
            level,
            agent: question.agent,
            requester: question.requester.ok().flatten().map_or("", |person| person.subject.as_str()),
            role,
            now: question.now,
        }
    }
}

impl VariableResolver for Facts<'_> {
    fn resolve<'b>(&'b self, variable: &str) -> Option<CowVal<'b, 'b>> {
        let text = |text: &'b str| CowVal::owned(CelString::from(text));
        Some(match variable {
            "args" => CowVal::Owned(view::of(self.args)),
            "tool" => text(self.tool),
            "level" => text(self.level.as_str()),
            "agent" => text(self.agent),
            "requester" => text(self.requester),
            "role" => text(self.role.as_str()),
            "now" => CowVal::owned(CelTimestamp::from(self.now.fixed_offset())),
            _ => return None,
        })
    }
}
