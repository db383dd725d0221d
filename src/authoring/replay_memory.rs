//! The marks and sums that a policy would have had, rebuilt from the audit. Only calls that really ran leave any.

use std::collections::{BTreeMap, HashMap, VecDeque};

use sayso_core::{
    policy::{
        AwaitedMark, CountedCall, Decision, Mark, MarkStore, MarkValue, MarkingCall, Marks, Owner, Plan, Policy,
        Ruling, Used,
    },
    time::{Span, Time},
};

use crate::{
    gate::decide_again,
    identity::Grant,
    proto::{self, AuditEvent, Reason, Verdict},
};

#[derive(Default)]
pub struct Memory {
    /// By slot and digest.
    marks: BTreeMap<String, BTreeMap<String, Mark>>,
    /// By decision, with the time of its check.
    awaited: HashMap<String, (Time, Vec<AwaitedMark>)>,
    windows: HashMap<String, (Used, VecDeque<CountedCall>)>,
    last_swept: Time,
}

impl Memory {
    /// What the policy decides about the event's call, after all the events that came before.
    pub fn check(&mut self, policy: &Policy, event: &AuditEvent) -> Result<Decision, &'static str> {
        let now = time_of(event);
        self.forget(now);
        let requester = Some(event.requester.as_str()).filter(|subject| !subject.is_empty());
        let slots = policy.rules.mark_slots(&event.tool, (&event.agent, &event.conversation, requester));
        let marks = Marks::new(slots.values().flat_map(|slot| self.marks.marks(slot)).flatten(), now);
        let Ruling { decision, mark_changes, .. } = decide_again(policy, event, &marks)?;
        let limits = if let Decision::Guard(guard) = &decision { &guard.limits[..] } else { &[] };
        for limit in limits {
            let (used, calls) = self.windows.entry(limit.window.clone()).or_default();
            if let Ok(Some(full)) = limit.full(*used, calls.iter().cloned().map(Ok::<_, ()>), now) {
                return Ok(Decision::Deny(full.denial));
            }
        }
        let call = MarkingCall { decision_id: event.decision_id.clone(), ..MarkingCall::default() };
        let plan = match Plan::of_call(&self.marks, (&event.agent, &call), &mark_changes, now) {
            Ok(Ok(plan)) => plan,
            Ok(Err(denial)) => return Ok(Decision::Deny(denial)),
        };
        if event.verdict() == Verdict::Allow {
            for counted in limits.iter().map(|limit| limit.counted_call(&event.decision_id, now)) {
                let (used, calls) = self.windows.entry(counted.window.clone()).or_default();
                *used = used.and(&counted);
                calls.push_back(counted);
            }
            self.save(&plan);
            if !plan.awaited.is_empty() {
                self.awaited.insert(call.decision_id, (now, plan.awaited));
            }
            // Nobody asked for this read's result, so the audit cannot have it.
            if event.reason() == Reason::ReadOnly && !event.needs_result {
                self.report(event, true);
            }
        }
        Ok(decision)
    }

    pub fn report(&mut self, event: &AuditEvent, succeeded: bool) {
        let Some((_, awaited)) = self.awaited.remove(&event.decision_id) else { return };
        let Ok(plan) = Plan::of_result(&self.marks, (&MarkingCall::default(), succeeded), &awaited, time_of(event));
        self.save(&plan);
    }

    /// Takes in an admin's clearing of a mark.
    pub fn clear(&mut self, event: &AuditEvent) {
        let owner = Owner { conversation: event.conversation.clone(), requester: event.requester.clone() };
        let values = event.mark_value.clone().map(|value| vec![MarkValue::new(value)]);
        let mut plan = Plan::default();
        for name in &event.marks_cleared {
            let Ok(()) = plan.clear(&self.marks, &owner.slot(&event.agent, name), values.as_deref(), time_of(event));
        }
        self.save(&plan);
    }

    fn save(&mut self, plan: &Plan) {
        for mark in plan.marks() {
            self.marks.entry(mark.slot.clone()).or_default().insert(mark.digest.clone(), mark.clone());
        }
    }

    /// Drops what has ended, once in an hour of the audit's time.
    fn forget(&mut self, now: Time) {
        if now < self.last_swept + Span::hours(1) {
            return;
        }
        self.last_swept = now;
        self.marks.retain(|_, values| {
            values.retain(|_, mark| now < mark.end_time());
            !values.is_empty()
        });
        self.awaited.retain(|_, (time, _)| now < *time + Grant::KEPT_FOR);
        self.windows.retain(|_, (used, calls)| {
            calls.retain(|call| now < call.expire_time);
            *used = calls.iter().fold(Used::default(), Used::and);
            !calls.is_empty()
        });
    }
}

pub fn time_of(event: &AuditEvent) -> Time {
    event.time.and_then(proto::time).unwrap_or_default()
}
