//! The tools that the policy lists, and what a call to one needs.

use std::{collections::HashMap, fmt, path::Path, sync::Arc};

use crate::call::{Autonomy, Declared, Level, Role, limits};

#[derive(Clone)]
pub struct Tool {
    pub level: Level,
    /// Completes "This action ...".
    pub reason: String,
    pub role: Role,
    pub autonomy: Autonomy,
    pub origin: Origin,
}

/// Where a tool is listed. It decides nothing.
#[derive(Clone, Default)]
pub struct Origin(pub Option<Arc<Listing>>);

pub struct Listing {
    pub file: Arc<Path>,
    /// Lines count from 1, and zero means that the line is not known.
    pub line: u64,
    pub lint_exempt: Option<String>,
    /// The names of its arguments, where a schema lists them all.
    pub arguments: Option<Vec<String>>,
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.as_ref().map_or(Ok(()), |listing| write!(f, "{}:{}", listing.file.display(), listing.line))
    }
}

impl Tool {
    pub(super) fn is_like(&self, other: &Self) -> bool {
        (self.level, &self.reason, self.role, self.autonomy) == (other.level, &other.reason, other.role, other.autonomy)
    }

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
        Ok(Self {
            level,
            reason,
            role: role.unwrap_or(level.role()),
            autonomy: autonomy.unwrap_or(level.autonomy()),
            origin: Origin::default(),
        })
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

    pub fn by_name(&self) -> Vec<(&String, &Tool)> {
        let mut tools: Vec<_> = self.tools.iter().collect();
        tools.sort_unstable_by_key(|(name, _)| *name);
        tools
    }

    pub(super) fn listed_level(&self, name: &str) -> Option<Level> {
        self.tools.get(name).map(|tool| tool.level)
    }

    /// The listed tool as tightened by what the request declares, or else the declared one.
    pub(super) fn resolve(&self, name: &str, declared: &Declared) -> Option<Tool> {
        let mut tool = match self.tools.get(name) {
            Some(listed) if declared.is_advisory_for(Some(listed.level)) => return Some(listed.clone()),
            Some(listed) => listed.clone(),
            None if self.trusts_declared => {
                let level = declared.level?;
                Tool {
                    level,
                    reason: String::new(),
                    role: level.role(),
                    autonomy: level.autonomy(),
                    origin: Origin::default(),
                }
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
