//! A check's dealings with marks.
//!
//! Rules run outside any transaction, on the replica's marks. The transaction then asks each of their questions again,
//! and if an answer has changed, the call is judged anew. So calls that race get the answers of one order or the other.

use std::collections::BTreeMap;

use sayso_core::{
    call::{Call, Level, Subject},
    policy::{Denial, Lookup, MarkChange, MarkStore, MarkingCall, Marks, Plan, Policy},
};

use super::{Gate, events, guarded::Attachments, requester::Identified};
use crate::{
    audit::Event,
    identity::{AwaitedMarks, Grant},
    proto::Verdict,
    store::{Decided, Record, StoreError, Txn, View},
};

/// The marks that a call's rules could ask about, as the replica has them.
#[derive(Default)]
pub struct Loaded {
    pub marks: Marks,
    /// Where each is kept, by its name.
    pub slots: BTreeMap<String, String>,
}

/// What one call's rules asked about marks, and what they do to them if it is allowed. It is redacted.
#[derive(Default)]
pub struct MarkUse {
    pub lookups: Vec<Lookup>,
    pub slots: BTreeMap<String, String>,
    pub changes: Vec<MarkChange>,
    pub call: MarkingCall,
    /// What to judge again if a lookup no longer holds.
    pub request: Option<(Box<Call>, Identified)>,
}

/// A read or a denial whose rules looked at marks, or change them.
pub struct Marked {
    /// With the verdict that the policy gave.
    pub event: Event,
    pub marks: MarkUse,
    pub came_with_secret: bool,
}

impl Gate {
    pub(super) fn mark_slots(&self, policy: &Policy, call: &Call, requester: &Identified) -> BTreeMap<String, String> {
        let subject = requester.as_ref().ok().and_then(Option::as_deref).map(|person| person.subject.as_str());
        policy.rules.mark_slots(&call.tool, (&self.agent, &call.conversation, subject))
    }

    /// If the replica cannot be read, none are set, and the check's transaction then fails or finds that out.
    pub(super) async fn load_marks(&self, call: &Call, requester: &Identified) -> Loaded {
        let slots = self.mark_slots(&self.policy.load(), call, requester);
        if slots.is_empty() {
            return Loaded::default();
        }
        let wanted = slots.clone();
        let read = move |view: &View| wanted.values().map(|slot| view.marks(slot)).collect::<Result<Vec<_>, _>>();
        let found = self.store.read(read).await.unwrap_or_default();
        Loaded { marks: Marks::new(found.into_iter().flatten(), self.store.clock().read().steady), slots }
    }
}

impl MarkUse {
    pub fn is_empty(&self) -> bool {
        self.lookups.is_empty() && self.changes.is_empty()
    }

    pub fn still_holds(&self, txn: &Txn) -> Result<bool, StoreError> {
        for lookup in &self.lookups {
            // A call for nobody has no requester's marks.
            let Some(slot) = self.slots.get(&lookup.name) else { continue };
            if txn.is_marked(slot, lookup, txn.steady)? != lookup.is_set {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// What allowing the call would do, or why there is no room for that.
    pub fn plan(&self, txn: &Txn, agent: &str) -> Result<Result<Plan, Denial>, StoreError> {
        Plan::of_call(&**txn, (agent, &self.call), &self.changes, txn.steady)
    }

    /// For the call's grant.
    pub fn awaited(&self, plan: &Plan) -> Option<AwaitedMarks> {
        (!plan.awaited.is_empty()).then(|| AwaitedMarks { call: self.call.clone(), marks: plan.awaited.clone() })
    }
}

/// Adds the plan's marks to the `records`, and says in the event what it did.
pub fn carry_out(plan: &Plan, event: Event, records: &mut Vec<Record>) -> Event {
    records.extend(plan.marks().cloned().map(Record::Mark));
    Event {
        marks_set: plan.set.iter().cloned().collect(),
        marks_cleared: plan.cleared.iter().cloned().collect(),
        needs_result: !plan.awaited.is_empty(),
        ..event
    }
}

impl Marked {
    pub fn decide(&self, txn: &Txn) -> Result<Decided<Attachments>, StoreError> {
        let mut records = Vec::new();
        let event = self.event.clone();
        let event = match self.marks.plan(txn, &event.agent)? {
            Err(denial) => events::denied(event, denial),
            Ok(_) if event.verdict != Verdict::Allow => event,
            Ok(plan) => {
                records.extend(self.marks.awaited(&plan).map(|awaited| Record::Grant(self.grant(txn, awaited))));
                carry_out(&plan, event, &mut records)
            }
        };
        Ok(Decided { event, records, rest: Attachments::default() })
    }

    /// A record against which the read's result is reported. No token has its digest, so it cannot be redeemed.
    fn grant(&self, txn: &Txn, awaited: AwaitedMarks) -> Grant {
        let Event { decision_id, agent, requester, conversation, tool, .. } = self.event.clone();
        Grant {
            decision_id,
            digest: String::new(),
            agent,
            requester: Subject::new(&requester),
            conversation,
            tool,
            level: Level::Read,
            approval_id: None,
            expire_time: txn.now,
            set_back: Default::default(),
            redeemed: false,
            reported: false,
            came_with_secret: self.came_with_secret,
            backing: None,
            standing_ids: Vec::new(),
            awaited: Some(awaited),
        }
    }
}
