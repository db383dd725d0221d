//! Who holds which role.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::{error::Mistake, file};
use crate::call::{Person, Role, Subject};

/// Stored as JSON in a fleet's database.
#[derive(PartialEq, Eq, Serialize, Deserialize)]
pub struct Roles {
    default: Role,
    subjects: HashMap<Subject, Role>,
    groups: HashMap<Subject, Role>,
}

impl Roles {
    pub(super) fn new(file: &file::Roles) -> Result<Self, Mistake> {
        let default = file.default.unwrap_or(Role::Viewer);
        let mut roles = Self { default, subjects: HashMap::new(), groups: HashMap::new() };
        // Lowest first, so that the highest match wins.
        for (role, entries) in
            [(Role::Viewer, &file.viewer), (Role::Operator, &file.operator), (Role::Admin, &file.admin)]
        {
            for entry in entries {
                let (holders, name) = match entry.value.trim().strip_prefix("group:") {
                    Some(group) => (&mut roles.groups, group),
                    None => (&mut roles.subjects, entry.value.as_str()),
                };
                let blank =
                    || Mistake::at(entry.referenced, format!("roles.{role}"), "an entry names nobody; remove it");
                holders.insert(Subject::new(name).ok_or_else(blank)?, role);
            }
        }
        Ok(roles)
    }

    pub(super) fn names(&self, subject: &Subject) -> bool {
        self.subjects.contains_key(subject)
    }

    /// How many people hold at least this role. `None` where anyone, or a group, does.
    pub(super) fn people_with(&self, least: Role) -> Option<usize> {
        let is_open = self.default >= least || self.groups.values().any(|role| *role >= least);
        (!is_open)
            .then(|| self.subjects.iter().filter(|(subject, role)| **role >= least && !subject.is_service()).count())
    }

    pub(super) fn has_service_with(&self, least: Role) -> bool {
        self.subjects.iter().any(|(subject, role)| *role >= least && subject.is_service())
    }

    pub(super) fn names_nobody(&self) -> bool {
        self.subjects.is_empty() && self.groups.is_empty()
    }

    /// Whether the policy says nothing of who holds which role.
    pub fn is_unstated(&self) -> bool {
        self.names_nobody() && self.default == Role::Viewer
    }

    /// Whether it names anyone, or lets everyone do more than read.
    pub fn empowers_anyone(&self) -> bool {
        !self.names_nobody() || self.default > Role::Viewer
    }

    /// Those of a person's groups that give a role.
    pub fn known_groups(&self, person: &Person) -> Vec<Subject> {
        person.groups.iter().filter(|group| self.groups.contains_key(group)).cloned().collect()
    }

    /// The role that someone holds now, who voted with these groups. A vote in format 1 has no record of its groups,
    /// so it could have had any.
    pub fn of_voter(&self, subject: &Subject, groups: Option<&[Subject]>) -> Role {
        let groups = groups.map_or_else(|| self.groups.keys().cloned().collect(), <[_]>::to_vec);
        self.of(Some(&Person { groups, ..Person::named(subject.clone()) }))
    }

    /// Why `person` has their role.
    pub(super) fn whence(&self, person: Option<&Person>) -> String {
        let role = self.of(person);
        let group = person.and_then(|person| person.groups.iter().find(|group| self.groups.get(group) == Some(&role)));
        match group {
            _ if person.is_some_and(|person| self.subjects.get(&person.subject) == Some(&role)) => {
                format!("by name in roles.{role}")
            }
            Some(group) => format!("by group:{group} in roles.{role}"),
            None => "by roles.default".into(),
        }
    }

    /// The highest role that `person` holds. Nobody at all has the default role.
    pub fn of(&self, person: Option<&Person>) -> Role {
        let Some(person) = person else { return self.default };
        let by_group = person.groups.iter().filter_map(|group| self.groups.get(group));
        by_group.chain(self.subjects.get(&person.subject)).copied().fold(self.default, Role::max)
    }
}
