//! A naive account of what may follow what, which knows nothing of replicas or scopes.

use std::collections::{HashMap, HashSet};

use sayso_core::reason::Reason;

use super::fleet::{LIMIT, MAX_PENDING, STANDING_CALLS, approval_in};
use crate::{
    audit::Event,
    proto::{ApprovalState as State, EventKind, Verdict},
};

/// Who asks for what: the agent, the conversation and the arguments' hash.
type Call<'a> = [&'a str; 3];

#[derive(Default)]
struct Model<'a> {
    approvals: HashMap<&'a str, (Call<'a>, State)>,
    /// How many calls each standing approval may still cover.
    standing: HashMap<&'a str, u32>,
    unattended: HashMap<&'a str, u32>,
    /// The agents that have set the mark.
    marked: HashSet<&'a str>,
    redeemed: HashSet<&'a str>,
    freezes: usize,
}

pub fn check(events: &[Event]) -> Result<(), &'static str> {
    let mut model = Model::default();
    events.iter().try_for_each(|event| model.add(event))
}

fn must(holds: bool, otherwise: &'static str) -> Result<(), &'static str> {
    if holds { Ok(()) } else { Err(otherwise) }
}

impl<'a> Model<'a> {
    fn add(&mut self, event: &'a Event) -> Result<(), &'static str> {
        let id = event.approval_id.as_str();
        let is_write = event.verdict == Verdict::Allow && event.reason != Reason::ReadOnly;
        must(!is_write || self.freezes == 0, "a freeze did not stop a call")?;
        match (event.kind, event.reason) {
            (EventKind::ApprovalRequested, _) => return self.raise(event),
            (EventKind::ApprovalGiven, _) => return self.change(id, &[State::Pending], State::Approved),
            (EventKind::ApprovalUsed, _) => return self.change(id, &[State::Approved], State::Used),
            (EventKind::ApprovalRejected | EventKind::ApprovalCancelled, _) => {
                return self.change(id, &[State::Pending, State::Approved], State::Cancelled);
            }
            (EventKind::StandingApprovalCreated, _) => {
                must(self.standing.insert(id, STANDING_CALLS).is_none(), "an approval stood twice")?;
            }
            (EventKind::StandingApprovalEnded, _) => drop(self.standing.insert(id, 0)),
            (EventKind::Checked, Reason::StandingApproval) => {
                let left = self.standing.entry(id).or_default();
                *left = left.checked_sub(1).ok_or("an approval covered a call that it no longer stood for")?;
            }
            (EventKind::Checked, Reason::Unattended) => {
                let count = self.unattended.entry(&event.agent).or_default();
                *count += 1;
                must(*count <= LIMIT, "a limit was passed")?;
            }
            (EventKind::Checked, Reason::ReadOnly) => must(self.marked.insert(&event.agent), "a mark was missed")?,
            (EventKind::GrantRedeemed, _) => {
                must(self.redeemed.insert(&event.decision_id), "an approval's grant was redeemed twice")?;
            }
            (EventKind::FreezeCreated, _) => self.freezes += 1,
            (EventKind::FreezeDeleted, _) => {
                self.freezes = self.freezes.checked_sub(1).ok_or("a freeze was thawed twice")?
            }
            _ => {}
        }
        Ok(())
    }

    fn raise(&mut self, event: &'a Event) -> Result<(), &'static str> {
        let call = [&event.agent, &event.conversation, &event.args_hash].map(String::as_str);
        let has = |state| self.approvals.values().any(|known| *known == (call, state));
        must(!has(State::Pending) && !has(State::Approved), "an approval was raised for a call that had one")?;
        let repeats = approval_in(event).is_some_and(|approval| approval.repeats_id.is_some());
        must(repeats == has(State::Used), "a repeat was not shown as one")?;
        let pending =
            self.approvals.values().filter(|([agent, ..], state)| *agent == call[0] && *state == State::Pending);
        must(pending.count() < MAX_PENDING, "max_pending was passed")?;
        self.approvals.insert(&event.approval_id, (call, State::Pending));
        Ok(())
    }

    fn change(&mut self, id: &str, from: &[State], to: State) -> Result<(), &'static str> {
        let (_, state) = self.approvals.get_mut(id).ok_or("an approval was never raised")?;
        must(from.contains(&std::mem::replace(state, to)), "an approval was answered or spent in the wrong state")
    }
}
