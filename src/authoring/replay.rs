//! Judges audited checks again under another policy. It compares what a policy decides before anyone is asked.

use std::{collections::BTreeMap, fmt};

use sayso_core::{
    policy::{Decision, Handling, Policy, Quorum},
    time::{Span, Time},
};
use serde::{Serialize, Serializer};

use super::replay_memory::{Memory, time_of};
use crate::{
    client::escape,
    gate::is_whole,
    proto::{AuditEvent, EventKind, Reason},
};

/// A fleet's audit has a sidecar's reads only once they are shipped, and so after commits that they came before.
const LATENESS: Span = Span::seconds(30);
const MOST_WAITING_BYTES: usize = 32 << 20;

/// What a policy alone decides about a call.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Judgement {
    Allow,
    Needs(Quorum),
    /// It needs an approval, unless one stands for it.
    MayStand(Quorum),
    Propose(Quorum),
    Deny,
}

impl fmt::Display for Judgement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Allow => f.write_str("allow"),
            Self::Needs(quorum) => write!(f, "needs {quorum}"),
            Self::MayStand(quorum) => write!(f, "needs {quorum}, or a standing approval"),
            Self::Propose(quorum) => write!(f, "propose to {quorum}"),
            Self::Deny => f.write_str("deny"),
        }
    }
}

impl Serialize for Judgement {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// How a judgement changed. Changes are listed in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum ChangeKind {
    Allowed,
    Approvable,
    MayStand,
    OtherPeople,
    NoLongerStands,
    Held,
    Proposed,
    Denied,
}

impl ChangeKind {
    fn of(before: &Judgement, after: &Judgement) -> Self {
        match (before, after) {
            (_, Judgement::Allow) => Self::Allowed,
            (_, Judgement::Propose(_)) => Self::Proposed,
            (_, Judgement::Deny) => Self::Denied,
            (Judgement::Deny | Judgement::Propose(_), _) => Self::Approvable,
            (Judgement::Allow, _) => Self::Held,
            (Judgement::Needs(_), Judgement::MayStand(_)) => Self::MayStand,
            (Judgement::MayStand(old), Judgement::Needs(new)) if old == new => Self::NoLongerStands,
            (Judgement::Needs(_) | Judgement::MayStand(_), _) => Self::OtherPeople,
        }
    }
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Change {
    pub kind: ChangeKind,
    pub tool: String,
    /// The rule that decides now, or else the one that did.
    pub rule: String,
    pub before: Judgement,
    pub after: Judgement,
}

pub struct ChangedCalls {
    pub count: u64,
    /// The requester of the first such call, which serves as the example.
    pub requester: String,
    pub args_json: String,
}

#[derive(Default)]
pub struct Replay {
    pub checks: u64,
    pub changes: BTreeMap<Change, ChangedCalls>,
    /// The number of checks that could not be judged, by tool and cause.
    pub unjudged: BTreeMap<(String, &'static str), u64>,
    /// Earlier events only leave their marks and sums.
    since: Option<Time>,
    memory: Memory,
    /// Events that an earlier one may yet follow, by their time and their number, and their size in all.
    waiting: BTreeMap<(Time, u64), AuditEvent>,
    waiting_bytes: usize,
    added: u64,
}

impl Replay {
    pub const KINDS: [EventKind; 3] = [EventKind::Checked, EventKind::ResultReported, EventKind::MarkCleared];

    pub fn since(since: Option<Time>) -> Self {
        Self { since, ..Self::default() }
    }

    pub fn add(&mut self, policy: &Policy, event: AuditEvent) {
        let time = time_of(&event);
        self.added += 1;
        self.waiting_bytes += size(&event);
        self.waiting.insert((time, self.added), event);
        let lateness = if policy.rules.longest_memory().is_zero() { Span::zero() } else { LATENESS };
        self.judge_until(policy, time - lateness);
    }

    /// Call this after the last event.
    pub fn finish(&mut self, policy: &Policy) {
        self.judge_until(policy, Time::MAX_UTC);
    }

    fn judge_until(&mut self, policy: &Policy, end: Time) {
        while let Some(oldest) = self.waiting.first_entry()
            && (oldest.key().0 <= end || self.waiting_bytes > MOST_WAITING_BYTES)
        {
            let event = oldest.remove();
            self.waiting_bytes -= size(&event);
            self.judge(policy, event);
        }
    }

    fn judge(&mut self, policy: &Policy, event: AuditEvent) {
        match event.kind() {
            // An admin's question about a call is not one that the agent made.
            EventKind::Checked if event.actor.is_empty() => self.compare(policy, event),
            EventKind::ResultReported => self.memory.report(&event, event.succeeded()),
            EventKind::MarkCleared => self.memory.clear(&event),
            _ => {}
        }
    }

    fn compare(&mut self, policy: &Policy, event: AuditEvent) {
        let after = self.memory.check(policy, &event).map(new_judgement);
        if Some(time_of(&event)) < self.since {
            return;
        }
        self.checks += 1;
        match recorded_judgement(&event).and_then(|before| is_whole(&event).and(after).map(|after| (before, after))) {
            Err(cause) => *self.unjudged.entry((event.tool, cause)).or_default() += 1,
            Ok((before, (after, _))) if before == after => {}
            Ok((before, (after, rule))) => {
                let change = Change {
                    kind: ChangeKind::of(&before, &after),
                    after,
                    tool: event.tool,
                    rule: [rule, event.remember_rule, event.rule]
                        .into_iter()
                        .find(|rule| !rule.is_empty())
                        .unwrap_or_default(),
                    before,
                };
                let first = || ChangedCalls {
                    count: 0,
                    requester: event.requester,
                    args_json: escape::truncate(&event.args_json, 200),
                };
                self.changes.entry(change).or_insert_with(first).count += 1;
            }
        }
    }
}

fn size(event: &AuditEvent) -> usize {
    size_of::<AuditEvent>() + prost::Message::encoded_len(event)
}

fn recorded_judgement(event: &AuditEvent) -> Result<Judgement, &'static str> {
    match (&event.quorum, event.reason()) {
        (_, Reason::Frozen | Reason::InvalidToken | Reason::StoreUnavailable) | (None, Reason::ApprovalNotFound) => {
            Err("it was stopped by something other than the policy")
        }
        // With no rule it is `approvals.max_raised`, which only held calls meet.
        (_, Reason::RateLimited) if !event.rule.is_empty() => Ok(Judgement::Deny),
        (Some(quorum), Reason::ProposeOnly) => Ok(Judgement::Propose(quorum.to_core())),
        (Some(quorum), _) if !event.remember_rule.is_empty() => Ok(Judgement::MayStand(quorum.to_core())),
        (Some(quorum), _) => Ok(Judgement::Needs(quorum.to_core())),
        (None, Reason::ReadOnly | Reason::Unattended) => Ok(Judgement::Allow),
        (None, _) => Ok(Judgement::Deny),
    }
}

fn new_judgement(decision: Decision) -> (Judgement, String) {
    match decision {
        Decision::Deny(denial) => (Judgement::Deny, denial.rule),
        Decision::Read => (Judgement::Allow, String::new()),
        Decision::Guard(guard) => match guard.handling {
            Handling::Approval if let Some(offer) = guard.offers.first() => {
                (Judgement::MayStand(guard.quorum.clone()), offer.scope.rule.clone())
            }
            Handling::Approval => (Judgement::Needs(guard.quorum), guard.rule),
            Handling::Proposal(_) => (Judgement::Propose(guard.quorum), guard.rule),
            Handling::Unattended => (Judgement::Allow, guard.rule),
        },
    }
}
