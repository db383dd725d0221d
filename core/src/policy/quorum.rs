//! Who must approve a call.

use std::{collections::BTreeSet, fmt};

use serde::{Deserialize, Serialize};

use super::{People, Voter, effect::Effect, file, rules::Rule};
use crate::{
    call::{Role, Subject},
    reason::Reason,
    time::Span,
};

/// An approval stores a limited number of votes, so a quorum must stay below that number and leave room for extra
/// votes.
const MOST_OTHERS: u32 = 20;

/// Stored as JSON, in the journal too.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Quorum {
    pub requester: bool,
    /// How many distinct people besides the requester, whoever they are.
    pub others: u32,
    /// The lowest role that those others may hold.
    pub role: Role,
    /// What the rules that name people ask for besides. One person may count for several, and among `others` too.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub named: Vec<Part>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub instead: Option<StandIns>,
}

/// So many people besides the requester.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Part {
    pub others: u32,
    pub role: Role,
    /// `None` where anyone with the role counts.
    pub from: Option<People>,
}

/// Who may give the requester's vote. Whoever gives it is not one of the others too.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct StandIns {
    /// One for each rule. A stand-in is in all of them.
    pub lists: BTreeSet<People>,
    pub role: Role,
    pub after: Span,
}

/// Someone who approves.
#[derive(Clone)]
pub struct Backer {
    pub voter: Voter,
    /// The time for stand-ins had come when they voted.
    pub may_step_in: bool,
}

/// The votes that a quorum still lacks.
pub struct Missing {
    pub requester: bool,
    pub parts: Vec<Part>,
}

/// One rule's `quorum`.
pub struct RuleQuorum {
    pub requester: bool,
    pub others: u32,
    /// `None` for the tool's.
    pub role: Option<Role>,
    pub from: Option<People>,
    pub instead: Option<People>,
    pub after: Span,
}

impl RuleQuorum {
    pub(super) fn new(written: file::Quorum) -> Result<Self, String> {
        let file::Quorum { requester, others, role, from, instead, after } = written;
        let requester = requester.unwrap_or(true);
        let mistakes = [
            (!requester && others == 0, "nobody would approve; set `others` to 1 or more"),
            (role == Some(Role::None), "a quorum's role is viewer, operator or admin"),
            (others > MOST_OTHERS, &format!("`others` is at most {MOST_OTHERS}")),
            (from.is_some() && others == 0, "`from` says who counts among `others`; set that to 1 or more"),
            (instead.is_some() && !requester, "`instead` gives the requester's vote, which `requester: false` drops"),
            (instead.is_none() && !after.is_zero(), "`after` is the wait for those in `instead`; add them"),
        ];
        if let Some((_, problem)) = mistakes.iter().find(|(is_made, _)| *is_made) {
            return Err((*problem).to_owned());
        }
        let people = |key, names: Option<Vec<String>>| {
            names.map(|names| People::new(&names).map_err(|problem| format!("`{key}` {problem}"))).transpose()
        };
        Ok(Self { requester, others, role, from: people("from", from)?, instead: people("instead", instead)?, after })
    }
}

impl Quorum {
    /// One that names nobody.
    pub const fn new(requester: bool, others: u32, role: Role) -> Self {
        Self { requester, others, role, named: Vec::new(), instead: None }
    }

    /// One that meets the quorum of each rule. Rules that name nobody are merged into the strictest of each field.
    /// With no rules at all, the requester alone approves.
    pub(super) fn of(rules: &[&Rule], tool_role: Role, requester: &Subject) -> Self {
        let written: Vec<_> = rules
            .iter()
            .filter_map(|rule| if let Effect::RequireApproval(quorum) = &rule.effect { Some(quorum) } else { None })
            .collect();
        let role_of = |quorum: &RuleQuorum| quorum.role.unwrap_or(tool_role);
        // A machine cannot vote, so its place goes to one more other person.
        let place = |needs_the_requester: bool| u32::from(needs_the_requester && requester.is_service());
        let (named, unnamed): (Vec<&RuleQuorum>, Vec<_>) = written.iter().partition(|quorum| quorum.from.is_some());
        let part = |quorum: &RuleQuorum| Part {
            others: quorum.others + place(quorum.requester),
            role: role_of(quorum),
            from: quorum.from.clone(),
        };
        let named = Vec::from_iter(named.into_iter().map(part).collect::<BTreeSet<_>>());
        let others = unnamed.iter().map(|quorum| quorum.others).max().unwrap_or(0)
            + place(written.is_empty() || unnamed.iter().any(|quorum| quorum.requester));
        // A role that nobody needs must not tell two quorums apart.
        let role = named.iter().map(|part| part.role).min().filter(|_| others == 0);
        let role = role.or(unnamed.iter().map(|quorum| role_of(quorum)).max()).unwrap_or(tool_role);
        let need_the_requester = || written.iter().filter(|quorum| quorum.requester && !requester.is_service());
        let lists = need_the_requester().map(|quorum| quorum.instead.clone()).collect::<Option<_>>();
        let after = need_the_requester().map(|quorum| quorum.after).max();
        Self {
            requester: after.is_some() || (written.is_empty() && !requester.is_service()),
            others,
            role,
            named,
            instead: lists.zip(after).map(|(lists, after)| StandIns { lists, role: tool_role, after }),
        }
    }

    /// All that it needs besides the requester.
    pub fn parts(&self) -> impl Iterator<Item = Part> {
        let unnamed = (self.others > 0).then_some(Part { others: self.others, role: self.role, from: None });
        unnamed.into_iter().chain(self.named.iter().cloned())
    }

    /// The lowest role with which anyone but the requester could count.
    pub fn lowest_role(&self) -> Role {
        let roles = self.parts().map(|part| part.role).chain(self.instead.as_ref().map(|instead| instead.role));
        roles.min().unwrap_or(self.role)
    }

    /// Each list of people that it names.
    pub fn lists(&self) -> impl Iterator<Item = &People> {
        let stand_ins = self.instead.iter().flat_map(|instead| &instead.lists);
        self.named.iter().filter_map(|part| part.from.as_ref()).chain(stand_ins)
    }

    /// Whether this person's vote would count.
    pub fn admits(&self, requester: &Subject, backer: &Backer) -> Result<(), Reason> {
        let voter = &backer.voter;
        if voter.subject == *requester {
            return if self.requester && !requester.is_service() { Ok(()) } else { Err(Reason::SelfApproval) };
        }
        if self.parts().any(|part| part.admits(voter)) || self.admits_instead(backer) {
            Ok(())
        } else if self.parts().any(|part| part.names(voter)) || (backer.may_step_in && self.names_instead(voter)) {
            Err(Reason::RoleTooLow)
        } else {
            Err(if self.named.is_empty() { Reason::NotRequester } else { Reason::NotNamed })
        }
    }

    /// Whether they are among those who may step in, once the time has come and if they hold the role.
    pub fn names_instead(&self, voter: &Voter) -> bool {
        self.instead.as_ref().is_some_and(|instead| instead.lists.iter().all(|list| list.includes(voter)))
    }

    fn admits_instead(&self, Backer { voter, may_step_in }: &Backer) -> bool {
        let has_the_role = self.instead.as_ref().is_some_and(|instead| voter.role >= instead.role);
        *may_step_in && has_the_role && self.names_instead(voter) && !voter.subject.is_service()
    }

    /// The fewest votes that it lacks, once these distinct people have given theirs.
    pub fn missing(&self, requester: &Subject, backers: &[Backer]) -> Missing {
        let lacks_the_requester = self.requester && backers.iter().all(|backer| backer.voter.subject != *requester);
        let with = |stand_in: Option<&Subject>| {
            let others = || {
                let voters = backers.iter().map(|backer| &backer.voter);
                voters.filter(|voter| voter.subject != *requester && Some(&voter.subject) != stand_in)
            };
            let short = |part: Part| {
                let given = others().filter(|voter| part.admits(voter)).count() as u32;
                (given < part.others).then(|| Part { others: part.others - given, ..part })
            };
            Missing {
                requester: lacks_the_requester && stand_in.is_none(),
                parts: self.parts().filter_map(short).collect(),
            }
        };
        let stand_ins = backers.iter().filter(|backer| lacks_the_requester && self.admits_instead(backer));
        let ways = stand_ins.map(|backer| with(Some(&backer.voter.subject)));
        ways.fold(with(None), |best, way| if way.count() < best.count() { way } else { best })
    }

    pub fn is_met(&self, requester: &Subject, backers: &[Backer]) -> bool {
        self.missing(requester, backers).count() == 0
    }

    /// The requester, by this name, and whoever may stand in for them.
    pub fn requester_or_stand_ins(&self, requester: &str) -> String {
        let Some(instead) = &self.instead else { return requester.to_owned() };
        let lists: Vec<_> = instead.lists.iter().map(ToString::to_string).collect();
        format!("{requester} or {}", lists.join(" who is also "))
    }
}

impl Backer {
    /// Someone of whom only the name is known, and whose role is taken on trust.
    pub fn named(subject: &Subject) -> Self {
        Self { voter: Voter { subject: subject.clone(), role: Role::Admin, groups: Vec::new() }, may_step_in: false }
    }

    #[must_use]
    pub fn whatever_their_role(&self) -> Self {
        Self { voter: Voter { role: Role::Admin, ..self.voter.clone() }, ..*self }
    }
}

impl Part {
    fn names(&self, voter: &Voter) -> bool {
        self.from.as_ref().is_none_or(|from| from.includes(voter))
    }

    fn admits(&self, voter: &Voter) -> bool {
        self.names(voter) && voter.role >= self.role && !voter.subject.is_service()
    }
}

impl Missing {
    pub fn count(&self) -> u32 {
        u32::from(self.requester) + self.parts.iter().map(|part| part.others).sum::<u32>()
    }
}

impl fmt::Display for Part {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { others, role, from } = self;
        match from {
            Some(from) => write!(f, "{others} of {from} with at least the {role} role"),
            None if *others == 1 => write!(f, "1 other person with at least the {role} role"),
            None => write!(f, "{others} other people with at least the {role} role"),
        }
    }
}

impl fmt::Display for Quorum {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut requester = self.requester_or_stand_ins("the requester");
        if let Some(after) = self.instead.as_ref().map(|instead| instead.after).filter(|after| !after.is_zero()) {
            requester += &format!(" (after {})", crate::time::in_words(after));
        }
        let needed = self.requester.then_some(requester).into_iter().chain(self.parts().map(|part| part.to_string()));
        f.write_str(&needed.collect::<Vec<_>>().join(if self.instead.is_some() { ", and " } else { " and " }))
    }
}
