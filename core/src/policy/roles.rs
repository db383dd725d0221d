//! Who holds which role.

use std::collections::{BTreeSet, HashMap};

use serde::{Deserialize, Serialize};

use super::{
    PolicyError,
    error::Mistake,
    file,
    groups::Groups,
    include::{Part, last},
};
use crate::call::{Person, Role, Subject};

/// Stored as JSON in a fleet's database.
#[derive(PartialEq, Eq, Serialize, Deserialize)]
pub struct Roles {
    default: Role,
    subjects: HashMap<Subject, Role>,
    groups: HashMap<Subject, Role>,
    /// The groups that the policy defines.
    #[serde(default, skip_serializing_if = "Groups::is_empty")]
    members: Groups,
}

/// A person, as a policy sees them now.
#[derive(Clone, PartialEq, Eq)]
pub struct Voter {
    pub subject: Subject,
    pub role: Role,
    /// Their own, and those that the policy puts them in.
    pub groups: Vec<Subject>,
}

impl Roles {
    /// Gives nobody any role.
    pub fn nobody() -> Self {
        Self { default: Role::None, subjects: HashMap::new(), groups: HashMap::new(), members: Groups::new() }
    }

    pub(super) fn new(parts: &[Part], members: Groups) -> Result<Self, PolicyError> {
        let default = last(parts, |file| file.roles.default).unwrap_or(Role::Viewer);
        let mut roles = Self { default, members, ..Self::nobody() };
        for part in parts {
            let file::Roles { viewer, operator, admin, .. } = &part.file.roles;
            let lists = [(Role::Viewer, viewer), (Role::Operator, operator), (Role::Admin, admin)];
            for (role, entry) in lists.into_iter().flat_map(|(role, list)| list.iter().map(move |entry| (role, entry)))
            {
                let (holders, name) = match entry.value.trim().strip_prefix("group:") {
                    Some(group) => (&mut roles.groups, group),
                    None => (&mut roles.subjects, entry.value.as_str()),
                };
                let blank =
                    || Mistake::at(entry.referenced, format!("roles.{role}"), "an entry names nobody; remove it");
                let held = holders.entry(Subject::new(name).ok_or_else(|| part.mistake(blank()))?).or_insert(role);
                *held = role.max(*held);
            }
        }
        Ok(roles)
    }

    pub(super) fn names(&self, subject: &Subject) -> bool {
        let gives_a_role =
            |(group, members): (_, &BTreeSet<_>)| self.groups.contains_key(group) && members.contains(subject);
        self.subjects.contains_key(subject) || self.members.iter().any(gives_a_role)
    }

    /// How many people hold at least this role. `None` where anyone, or a group, does.
    pub(super) fn people_with(&self, least: Role) -> Option<usize> {
        let is_open = self.default >= least || self.groups.values().any(|role| *role >= least);
        (!is_open)
            .then(|| self.subjects.iter().filter(|(subject, role)| **role >= least && !subject.is_service()).count())
    }

    /// `None` for a group that the policy does not define.
    pub fn members_of(&self, group: &Subject) -> Option<&BTreeSet<Subject>> {
        self.members.get(group)
    }

    /// The groups that hold at least this role.
    pub(super) fn groups_with(&self, least: Role) -> impl Iterator<Item = &Subject> {
        self.groups.iter().filter(move |(_, role)| **role >= least).map(|(group, _)| group)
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

    pub fn gives_a_role_to(&self, group: &Subject) -> bool {
        self.groups.contains_key(group)
    }

    /// A person's own groups, and those that the policy puts them in.
    pub fn groups_of<'a>(&'a self, person: &'a Person) -> impl Iterator<Item = &'a Subject> {
        let is_added =
            |(group, members): &(_, &BTreeSet<_>)| members.contains(&person.subject) && !person.groups.contains(*group);
        person.groups.iter().chain(self.members.iter().filter(is_added).map(|(group, _)| group))
    }

    pub fn voter(&self, person: &Person) -> Voter {
        let groups = self.groups_of(person).cloned().collect();
        Voter { subject: person.subject.clone(), role: self.of(Some(person)), groups }
    }

    /// What someone is now, who voted with these groups of their own. A vote in format 1 has no record of its groups,
    /// so it could have had any.
    pub fn past_voter(&self, subject: &Subject, groups: Option<&[Subject]>) -> Voter {
        let groups = groups.map_or_else(|| self.groups.keys().cloned().collect(), <[_]>::to_vec);
        self.voter(&Person { groups, ..Person::named(subject.clone()) })
    }

    /// Those to whom it gives at least this role, by name or through a group of its own.
    pub fn holders(&self, least: Role) -> impl Iterator<Item = &Subject> {
        let suffices = move |(name, role): (_, &Role)| (*role >= least).then_some(name);
        let groups = self.groups.iter().filter_map(suffices);
        self.subjects.iter().filter_map(suffices).chain(groups.filter_map(|group| self.members_of(group)).flatten())
    }

    /// Why `person` has their role.
    pub(super) fn whence(&self, person: Option<&Person>) -> String {
        let role = self.of(person);
        let group =
            person.and_then(|person| self.groups_of(person).find(|group| self.groups.get(group) == Some(&role)));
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
        let by_group = self.groups_of(person).filter_map(|group| self.groups.get(group));
        by_group.chain(self.subjects.get(&person.subject)).copied().fold(self.default, Role::max)
    }
}
