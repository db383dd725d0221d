//! Mistakes in who must approve: in quorums, and in groups.

use std::collections::BTreeSet;

use super::{Finding, Problem, Tools};
use crate::{
    call::{Person, Role, Subject},
    policy::{People, Policy, catalog::Tool, condition::Condition, effect::Effect, quorum::RuleQuorum, rules::Rule},
};

impl Policy {
    /// A policy with no people and no tools is skipped: it is an executor's, which only checks the approvers that a
    /// grant names.
    pub(super) fn lint_quorum(&self, quorum: &RuleQuorum, covered: &Tools<'_>) -> Vec<Problem> {
        if self.roles.names_nobody() && self.catalog.tools.is_empty() {
            return Vec::new();
        }
        let groups: BTreeSet<_> = groups_in(quorum).collect();
        let problems: Vec<_> = groups.into_iter().filter_map(|group| self.lint_group(group)).collect();
        if !problems.is_empty() {
            return problems;
        }
        // A call at a level that nobody may ask for is denied before it needs a quorum.
        let is_asked_for = |(name, tool): &&(&String, &Tool)| {
            self.catalog.listed_level(name) == Some(tool.level)
                || self.roles.people_with(tool.role) != Some(0)
                || self.roles.has_service_with(tool.role)
        };
        let mut needs: BTreeSet<_> = covered.iter().filter(is_asked_for).map(|(_, tool)| tool.role).collect();
        needs.extend(needs.is_empty().then_some(Role::Viewer));
        let unmet = needs.iter().find_map(|to_ask| {
            self.why_too_few_are_named(quorum, *to_ask).or_else(|| self.why_too_few_hold_the_role(quorum, *to_ask))
        });
        let lacking = quorum.instead.as_ref().and_then(|instead| {
            let role = needs.iter().find(|role| self.count(instead, **role) == Some(0))?;
            Some(("no-stand-in", format!("names nobody in `instead` who has the {role} role, which its tools need")))
        });
        unmet.map(|why| ("quorum-cannot-be-met", why)).into_iter().chain(lacking).collect()
    }

    fn lint_group(&self, group: &Subject) -> Option<Problem> {
        match self.roles.members_of(group) {
            Some(members) if members.is_empty() => {
                Some(("empty-group", format!("names `group:{group}`, which is empty")))
            }
            None if !self.may_come_from_outside(group) => {
                let fix = "define it under `groups`, or add the issuer whose tokens have it";
                Some(("no-such-group", format!("names `group:{group}`, which the policy does not know; {fix}")))
            }
            _ => None,
        }
    }

    /// Whether a token or a frontend may put people in this group. A group that has a role and no definition shows that
    /// the author counts on a frontend.
    fn may_come_from_outside(&self, group: &Subject) -> bool {
        !self.issuers.is_empty() || (self.roles.gives_a_role_to(group) && self.roles.members_of(group).is_none())
    }

    /// How many of these people could hold the role. `None` where the policy does not list them all.
    fn count(&self, people: &People, role: Role) -> Option<usize> {
        let mut named: BTreeSet<_> = people.subjects.iter().collect();
        for group in &people.groups {
            named.extend(self.roles.members_of(group).filter(|_| !self.may_come_from_outside(group))?);
        }
        let anyone_may = self.roles.groups_with(role).any(|group| self.may_come_from_outside(group));
        let may_hold = |subject: &Subject| anyone_may || self.roles.of(Some(&Person::named(subject.clone()))) >= role;
        Some(named.into_iter().filter(|subject| !subject.is_service() && may_hold(subject)).count())
    }

    fn why_too_few_are_named(&self, quorum: &RuleQuorum, to_ask: Role) -> Option<String> {
        let role = quorum.role.unwrap_or(to_ask);
        let named = self.count(quorum.from.as_ref()?, role)?;
        (named < quorum.others as usize)
            .then(|| format!("needs {} with the {role} role, and `from` names {named}", quorum.others))
    }

    fn why_too_few_hold_the_role(&self, quorum: &RuleQuorum, to_ask: Role) -> Option<String> {
        let role = quorum.role.unwrap_or(to_ask);
        let voters = self.roles.people_with(role)?;
        // At best the requester is none of those voters, and so takes no place among them.
        let has_outsider = self.roles.people_with(to_ask).is_none_or(|askers| askers > voters)
            || (!quorum.requester && self.roles.has_service_with(to_ask));
        let others = voters.saturating_sub(usize::from(!has_outsider));
        (others < quorum.others as usize).then(|| {
            format!("needs {} with the {role} role besides the requester, and `roles` leaves {others}", quorum.others)
        })
    }

    pub(super) fn unused_groups(&self) -> Vec<Finding> {
        let is_used = |group: Subject| {
            self.roles.gives_a_role_to(&group) || self.rules.all().iter().any(|rule| uses(rule, &group))
        };
        let unused = self.group_places.iter().filter(|(name, ..)| !Subject::new(name).is_some_and(is_used));
        unused
            .map(|(name, path, line)| Finding {
                check: "unused-group",
                file: path.display().to_string(),
                line: *line,
                tool: None,
                rule: None,
                message: format!(
                    "no role, quorum or condition uses the group `{name}`; name it as `group:{name}`, or remove it"
                ),
            })
            .collect()
    }
}

fn groups_in(quorum: &RuleQuorum) -> impl Iterator<Item = &Subject> {
    quorum.from.iter().chain(&quorum.instead).flat_map(|people| &people.groups)
}

fn uses(rule: &Rule, group: &Subject) -> bool {
    // With another variable, as in `args.team in groups`, a condition may look for any group.
    let may_look_for_it = |condition: &Condition| {
        let variables = condition.variables();
        variables.contains(&"groups") && (variables.len() > 1 || condition.source().contains(group.as_str()))
    };
    matches!(&rule.effect, Effect::RequireApproval(quorum) if groups_in(quorum).any(|named| named == group))
        || rule.expressions().any(may_look_for_it)
}
