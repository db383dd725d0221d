//! The tools that the policy lists, and what a call to one needs.

use std::{collections::HashMap, fmt, path::Path, sync::Arc};

use crate::{
    call::{Autonomy, Declared, Level, Role, limits},
    content::ContentArguments,
};

#[derive(Clone)]
pub struct Tool {
    pub level: Level,
    /// Completes "This action ...".
    pub reason: String,
    pub role: Role,
    pub autonomy: Autonomy,
    /// The arguments that say what a call does.
    pub content: Option<Arc<ContentArguments>>,
    pub origin: Origin,
    /// What the entry itself asks for, which holds at every level.
    own_role: Option<Role>,
    own_autonomy: Option<Autonomy>,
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
            && self.content == other.content
    }

    fn at(level: Level, content: Option<Arc<ContentArguments>>) -> Self {
        Self {
            level,
            reason: String::new(),
            role: level.role(),
            autonomy: level.autonomy(),
            content,
            origin: Origin::default(),
            own_role: None,
            own_autonomy: None,
        }
    }

    /// Gives it the level of one call, and the role and autonomy that go with that.
    pub(super) fn move_to(&mut self, level: Level) {
        if level < self.level {
            self.level = level;
            self.role = self.own_role.unwrap_or(level.role());
            self.autonomy = self.own_autonomy.unwrap_or(level.autonomy());
        }
        self.raise_to(level);
    }

    pub(super) fn raise_to(&mut self, level: Level) {
        if level > self.level {
            self.level = level;
            self.role = self.role.max(level.role());
            self.autonomy = self.autonomy.max(level.autonomy());
        }
    }

    pub(super) fn new(
        name: &str,
        level: Level,
        reason: String,
        role: Option<Role>,
        autonomy: Option<Autonomy>,
        content: ContentArguments,
    ) -> Result<Self, String> {
        if name.is_empty() || name.trim() != name {
            return Err(format!("the tool name {name:?} is empty or has spaces around it; remove them"));
        }
        let program = content.argv.iter().flat_map(|argv| &argv.program);
        if let Some(name) = content.names().chain(program).find(|name| name.is_empty() || name.trim() != *name) {
            return Err(format!("the name {name:?} is empty or has spaces around it"));
        }
        if role == Some(Role::None) {
            return Err("a tool's role is viewer, operator or admin".into());
        }
        limits::TEXT.check("reason", reason.len()).map_err(|error| error.to_string())?;
        Ok(Self {
            reason,
            role: role.unwrap_or(level.role()),
            autonomy: autonomy.unwrap_or(level.autonomy()),
            own_role: role,
            own_autonomy: autonomy,
            ..Self::at(level, content.if_any())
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

    pub fn listed_level(&self, name: &str) -> Option<Level> {
        self.tools.get(name).map(|tool| tool.level)
    }

    /// The listed tool, or else the one that the request declares.
    pub(super) fn entry(&self, name: &str, declared: &Declared) -> Option<Tool> {
        let unlisted = || Some(Tool::at(declared.level.filter(|_| self.trusts_declared)?, declared.content.clone()));
        self.tools.get(name).cloned().or_else(unlisted)
    }
}
