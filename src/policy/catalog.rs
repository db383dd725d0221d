//! The tools that the policy lists, and what a call to one needs.

use std::collections::HashMap;

use crate::call::{Autonomy, Declared, Level, Role, limits};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tool {
    pub level: Level,
    /// Completes "This action ...".
    pub reason: String,
    pub role: Role,
    pub autonomy: Autonomy,
}

impl Tool {
    pub(super) fn new(
        name: &str,
        level: Level,
        reason: String,
        role: Option<Role>,
        autonomy: Option<Autonomy>,
    ) -> Result<Self, String> {
        if name.is_empty() || name.trim() != name {
            return Err(format!("the tool name {name:?} is empty or has spaces around it; remove them"));
        }
        if role == Some(Role::None) {
            return Err("a tool's role is viewer, operator or admin".into());
        }
        limits::TEXT.check("reason", reason.len()).map_err(|error| error.to_string())?;
        Ok(Self { level, reason, role: role.unwrap_or(level.role()), autonomy: autonomy.unwrap_or(level.autonomy()) })
    }
}

pub struct Catalog {
    pub(super) tools: HashMap<String, Tool>,
    pub(super) trusts_declared: bool,
}

impl Catalog {
    pub fn count(&self, level: Level) -> usize {
        self.tools.values().filter(|tool| tool.level == level).count()
    }

    pub(super) fn listed_level(&self, name: &str) -> Option<Level> {
        self.tools.get(name).map(|tool| tool.level)
    }

    /// The listed tool as tightened by what the request declares, or else the declared one.
    pub(super) fn resolve(&self, name: &str, declared: &Declared) -> Option<Tool> {
        let mut tool = match self.tools.get(name) {
            Some(listed) if declared.advisory => return Some(listed.clone()),
            Some(listed) => listed.clone(),
            None if self.trusts_declared => {
                let level = declared.level?;
                Tool { level, reason: String::new(), role: level.role(), autonomy: level.autonomy() }
            }
            None => return None,
        };
        if let Some(level) = declared.level.filter(|level| *level > tool.level) {
            tool.level = level;
            tool.role = tool.role.max(level.role());
            tool.autonomy = tool.autonomy.max(level.autonomy());
        }
        tool.role = tool.role.max(declared.role.unwrap_or(Role::None));
        Some(tool)
    }
}
