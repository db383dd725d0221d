//! The people whom a quorum names.

use std::{collections::BTreeSet, fmt};

use serde::{Deserialize, Serialize};

use super::Voter;
use crate::call::{Subject, limits};

/// Every approval that the list applies to holds a copy of it.
const MOST_NAMES: usize = 32;

/// Subjects and groups. Who is in a group is looked up each time.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default)]
pub struct People {
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub subjects: BTreeSet<Subject>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub groups: BTreeSet<Subject>,
}

impl People {
    /// From subjects and `group:NAME`. An error completes a sentence that starts with the list's key.
    pub fn new(names: &[String]) -> Result<Self, String> {
        if names.is_empty() || names.len() > MOST_NAMES {
            return Err(format!("takes 1 to {MOST_NAMES} subjects and groups; a group can hold more"));
        }
        let mut people = Self::default();
        for name in names {
            limits::NAME.check("has a name that", name.len()).map_err(|error| error.to_string())?;
            let (list, name) = match name.trim().strip_prefix("group:") {
                Some(group) => (&mut people.groups, group),
                None => (&mut people.subjects, name.as_str()),
            };
            list.insert(Subject::new(name).ok_or("has an entry that names nobody; remove it")?);
        }
        Ok(people)
    }

    pub fn includes(&self, voter: &Voter) -> bool {
        self.subjects.contains(&voter.subject) || voter.groups.iter().any(|group| self.groups.contains(group))
    }

    /// As a policy writes them.
    pub fn names(&self) -> Vec<String> {
        let groups = self.groups.iter().map(|group| format!("group:{group}"));
        self.subjects.iter().map(ToString::to_string).chain(groups).collect()
    }
}

impl fmt::Display for People {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.names().join(" or "))
    }
}
