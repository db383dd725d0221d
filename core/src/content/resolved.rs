//! The paths that a call names, and where its host has found them to lead.

use serde::{Deserialize, Serialize};

/// What is done to a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PathAccess {
    Read,
    /// A read of the files below it too, or of some of them.
    Search,
    /// A search that skips no hidden or ignored file.
    SearchAll,
    Write,
    Delete,
}

impl PathAccess {
    pub fn only_reads(self) -> bool {
        self == Self::Read || self.searches()
    }

    pub fn searches(self) -> bool {
        matches!(self, Self::Search | Self::SearchAll)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct PathUse {
    /// It is absolute.
    pub path: String,
    pub access: PathAccess,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_pattern: bool,
}

/// Stored as JSON in the journal.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ResolvedPaths {
    pub paths: Vec<PathUse>,
    /// There were more.
    pub incomplete: bool,
}
