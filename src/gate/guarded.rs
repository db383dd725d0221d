//! The transaction of a guarded call: it raises an approval, finds one waiting, spends one, or uses those that stand,
//! within the limits.
//!
//! `use_approval` is the one place where an approval is spent. It reads the approval and saves it as used in the same
//! transaction, and the authority commits that only if nobody has changed its conversation since.

use std::sync::{Arc, OnceLock};

use prost::Message;
use sayso_core::{
    approval::{Approval, Code, Key, Standing, Status},
    call::{MASK, Mode},
    policy::{Denial, Freeze, Full, Guard, Handling, Target},
    reason::Reason,
    time::{Span, Time},
};

use super::{
    FullApproval, events, grants,
    marks::{self, MarkUse},
    raise_budget::RaiseBudget,
    rejections,
    roles::RoleLookup,
    standing, wording,
};
use crate::{
    audit::Event,
    identity::{Circumstances, SigningKey},
    proto::{EventKind, Verdict},
    store::{Decided, Payload, Record, StoreError, Txn},
};

/// A call that has passed every step that needs no store.
pub struct Guarded {
    pub guard: Box<Guard>,
    pub key: Key,
    /// A digest of its preview's `before` alone.
    pub preview_before: Option<String>,
    pub payload: Payload,
    pub holds_secret: bool,
    /// In any part of the request, even its justification.
    pub came_with_secret: bool,
    pub circumstances: Circumstances,
    pub marks: MarkUse,
    pub approval_id: Option<String>,
    pub mode: Mode,
    pub signing_key: Arc<SigningKey>,
    pub roles: RoleLookup,
    pub raise_budget: Arc<RaiseBudget>,
    /// What the budget said. It is asked once, however often the transaction runs.
    pub room: OnceLock<Result<(), Span>>,
    /// The check's event, without its verdict. Its message is the reason that people are shown.
    pub event: Event,
}

impl Guarded {
    /// The key of this call, had a person made it by changing another. They cannot have seen its own preview, which only
    /// its tool can compute, so their approval holds while the state that they saw stays the same.
    pub fn key_if_changed(&self) -> Key {
        let mut key = self.key.clone();
        if let Some((hashes, before)) = key.hashes.as_mut().zip(self.preview_before.as_ref()) {
            hashes.preview.clone_from(before);
        }
        key
    }

    /// Raises an approval for it, which is not saved yet. `previous` is what [`latest`] found.
    pub fn new_approval(&self, txn: &Txn, key: Key, previous: Option<&Approval>) -> Result<Approval, StoreError> {
        let mut attempt = 0;
        let mut code = Code::random(attempt);
        while txn.is_code_taken(&key, &code)? {
            attempt += 1;
            code = Code::random(attempt);
        }
        let own = txn.earlier_archived(&self.key)?;
        let changed = if self.preview_before.is_some() { txn.earlier_archived(&self.key_if_changed())? } else { None };
        let previous = previous.into_iter().chain(&own).chain(&changed).max_by_key(|one| last_heard_of(one));
        let mut approval = Approval::raise(key, &self.guard.requester, code, previous, self.guard.terms, txn.now);
        approval.holds_secret = self.holds_secret;
        approval.traceparent.clone_from(&self.event.traceparent);
        if let Some(rejection) = txn.last_rejected(&approval.key)?.as_ref().and_then(Approval::rejection) {
            approval.follow(rejection);
        }
        // A phrase may quote the secret, and would go to the journal.
        approval.offer = self.guard.offers.first().filter(|_| !self.holds_secret).cloned();
        Ok(approval)
    }

    pub fn requested(&self, approval: &Approval) -> Event {
        Event {
            kind: EventKind::ApprovalRequested,
            approval_id: approval.id.clone(),
            rule: self.guard.rule.clone(),
            reason_declared: self.payload.reason_declared,
            mark_notes: self.payload.mark_notes.clone(),
            ..self.event.clone()
        }
    }
}

/// What the answer to a guarded call has besides its verdict.
#[derive(Default)]
pub struct Attachments {
    pub approval: Option<Box<FullApproval>>,
    pub grant: String,
    pub retry_after: Option<Span>,
}

enum Outcome {
    Held,
    Allowed(Reason),
    /// Between them, these hold every phrase of its scope.
    Covered(Vec<Standing>),
    Denied(Denial),
    Limited(Full),
}

type Settled = Result<(Outcome, Option<FullApproval>), StoreError>;

pub fn decide(txn: &mut Txn, call: &Guarded) -> Result<Decided<Attachments>, StoreError> {
    if call.mode != Mode::Explain {
        call.roles.publish_for_a_call(txn)?;
    }
    let (outcome, approval) = outcome(txn, call)?;
    let mut event = Event { rule: call.guard.rule.clone(), ..call.event.clone() };
    if let Some(shown) = &approval {
        event.approval_id.clone_from(&shown.approval.id);
        // A retry may lack the justification that gave the secret away.
        let held = &shown.payload;
        if held.masked_args_json.contains(MASK) && held.args_json == call.payload.args_json {
            let (args_json, effects) = (held.masked_args_json.clone(), held.effects.clone());
            event = Event { args_json, args_hash: String::new(), effects, ..event };
        }
    }
    let mut attachments = Attachments { approval: approval.map(Box::new), ..Attachments::default() };
    let approval = attachments.approval.as_ref().map(|shown| &shown.approval);
    let mut records = Vec::new();
    let mut allow = |txn: &mut Txn, event: Event, reason, standing: Vec<Standing>| -> Result<Event, StoreError> {
        if call.mode != Mode::Run {
            return Ok(events::concluded(event, Verdict::WouldAllow, reason));
        }
        // `limited` has seen to it that there is room.
        let plan = call.marks.plan(txn, &call.key.agent)?.map_err(|denial| StoreError::Failed(denial.why))?;
        let (grant, record) = grants::issue(txn, call, approval, &standing, &plan)?;
        attachments.grant = grant;
        records.push(record);
        let counted = call.guard.limits.iter().map(|limit| limit.counted_call(&event.decision_id, txn.steady));
        records.extend(counted.map(Record::CountedCall));
        records
            .extend(standing.into_iter().map(|one| Record::Standing(one.used(txn.now + call.guard.terms.grant_for))));
        Ok(marks::carry_out(&plan, events::concluded(event, Verdict::Allow, reason), &mut records))
    };
    let event = match outcome {
        Outcome::Allowed(reason) => allow(txn, event, reason, Vec::new())?,
        Outcome::Covered(standing) => {
            allow(txn, standing::covered(event, &standing), Reason::StandingApproval, standing)?
        }
        Outcome::Held => events::concluded(event, Verdict::ApprovalRequired, Reason::AwaitingApproval),
        Outcome::Limited(Full { denial, wait }) => {
            attachments.retry_after = wait;
            events::denied(event, denial)
        }
        Outcome::Denied(denial) => {
            if let Some(approval) = approval {
                records.extend(rejections::told(txn, call.mode, approval, denial.reason)?);
            }
            events::denied(event, denial)
        }
    };
    Ok(Decided { event, records, rest: attachments })
}

fn outcome(txn: &mut Txn, call: &Guarded) -> Settled {
    // The freezes in memory, which the policy saw, may lag behind the authority's.
    let Key { agent, requester, tool, level, .. } = &call.key;
    if let Err(denial) = (Target { agent, requester: Some(requester), tool, level: *level })
        .passes(&Freeze::in_force(txn.freezes(), txn.steady))
    {
        return Ok((Outcome::Denied(denial), None));
    }
    let (outcome, approval) = match (&call.approval_id, &call.guard.handling) {
        (Some(id), _) => resume(txn, call, id)?,
        (None, Handling::Unattended) => run_unattended(txn, call)?,
        (None, _) => find_or_raise(txn, call)?,
    };
    Ok(match &call.guard.handling {
        Handling::Proposal(denial) => (Outcome::Denied(denial.clone()), approval),
        _ => (outcome, approval),
    })
}

/// Of the limits and marks that are full, the one with the longest wait.
fn limited(txn: &Txn, call: &Guarded) -> Result<Option<Outcome>, StoreError> {
    let mut full =
        Vec::from_iter(call.marks.plan(txn, &call.key.agent)?.err().map(|denial| Full { denial, wait: None }));
    for limit in &call.guard.limits {
        let (used, counted) = txn.window(&limit.window)?;
        full.extend(limit.full(used, counted, txn.steady)?);
    }
    Ok(full.into_iter().max_by_key(|full| full.wait.unwrap_or(Span::MAX)).map(Outcome::Limited))
}

/// With an `approval_id`: that approval alone.
fn resume(txn: &mut Txn, call: &Guarded, id: &str) -> Settled {
    let Some(approval) = txn.approval(id)?.filter(|approval| approval.key.agent == call.key.agent) else {
        return Ok((Outcome::Denied(wording::approval_not_found()), None));
    };
    let differences = match approval.changed_from_id {
        Some(_) => approval.key.differences(&call.key_if_changed()),
        None => approval.key.differences(&call.key),
    };
    if !differences.is_empty() {
        return Ok((Outcome::Denied(wording::mismatch(&differences)), Some(FullApproval::load(txn, approval)?)));
    }
    if call.mode == Mode::Prepare && approval.is_open() && !call.payload.resume_state.is_empty() {
        if let Some(limited) = charge(txn, call, call.payload.resume_state.len()) {
            return Ok((limited, Some(FullApproval::load(txn, approval)?)));
        }
        let payload = Payload { resume_state: call.payload.resume_state.clone(), ..txn.payload(&approval)? };
        txn.save_payload(&approval, &payload)?;
    }
    use_approval(txn, call, approval)
}

/// Without one: the latest approval with the call's key, or those that stand, or a new one.
fn find_or_raise(txn: &mut Txn, call: &Guarded) -> Settled {
    let latest = latest(txn, call)?;
    // A person's answer to this very call goes before what stands.
    let is_spendable = latest.as_ref().is_some_and(|latest| latest.status(txn.now) == Status::Spendable);
    if !is_spendable
        && let Some(standing) = standing::covering(txn, call)?
        && txn.last_rejected(&call.key)?.is_none()
    {
        return run_unasked(txn, call, Outcome::Covered(standing), latest);
    }
    match latest {
        Some(latest) if rejections::still_decides(txn, &latest, call.guard.terms)? => use_approval(txn, call, latest),
        _ if let Some(limited) = limited(txn, call)? => Ok((limited, None)),
        _ if !txn.has_room_to_raise(&call.key, call.guard.terms.max_pending)? => {
            Ok((Outcome::Denied(wording::too_many_pending(call.guard.terms.max_pending)), None))
        }
        _ if call.mode == Mode::Explain => Ok((Outcome::Held, None)),
        previous => raise(txn, call, previous.as_ref()),
    }
}

/// The call may have needed an approval a moment ago, before a mark or the policy changed. A person's answer still holds.
fn run_unattended(txn: &mut Txn, call: &Guarded) -> Settled {
    let latest = latest(txn, call)?;
    match (latest, txn.last_rejected(&call.key)?) {
        (Some(latest), _) if latest.status(txn.now) == Status::Spendable => use_approval(txn, call, latest),
        (_, Some(rejected))
            if !rejected.key.proposal && rejections::still_decides(txn, &rejected, call.guard.terms)? =>
        {
            use_approval(txn, call, rejected)
        }
        (waiting, _) => run_unasked(txn, call, Outcome::Allowed(Reason::Unattended), waiting),
    }
}

/// Allows a call that needs no approval of its own, within the limits. If one is waiting, it is withdrawn, since
/// approving it now would run the call a second time.
fn run_unasked(txn: &mut Txn, call: &Guarded, allowed: Outcome, waiting: Option<Approval>) -> Settled {
    if let Some(limited) = limited(txn, call)? {
        return Ok((limited, None));
    }
    if let Some(mut waiting) = waiting.filter(|_| call.mode == Mode::Run)
        && waiting.cancel(txn.now)
    {
        let message = "The call ran without it.".into();
        txn.save(&waiting, Event { message, ..events::about(&waiting, EventKind::ApprovalCancelled) })?;
    }
    Ok((allowed, None))
}

/// Of this call's own approval and one that a person made by changing another call, the one last raised or rejected.
/// An archived one decides nothing, so none is looked for unless the other is a rejection that it may have overtaken.
pub fn latest(txn: &Txn, call: &Guarded) -> Result<Option<Approval>, StoreError> {
    let own = txn.latest(&call.key)?;
    let changed = if call.preview_before.is_some() { txn.latest(&call.key_if_changed())? } else { None };
    let Some(latest) = own.into_iter().chain(changed).max_by_key(last_heard_of) else { return Ok(None) };
    let is_in_doubt = call.preview_before.is_some() && latest.rejection().is_some();
    for key in [call.key.clone(), call.key_if_changed()].iter().filter(|key| is_in_doubt && **key != latest.key) {
        if txn.latest_archived(key)?.is_some_and(|archived| archived.create_time > last_heard_of(&latest)) {
            return Ok(None);
        }
    }
    Ok(Some(latest))
}

fn last_heard_of(approval: &Approval) -> Time {
    approval.rejection().map_or(approval.create_time, |vote| vote.time)
}

/// Counts what a call is about to store against `approvals.max_raised`. `None` if there is room.
fn charge(txn: &Txn, call: &Guarded, bytes: usize) -> Option<Outcome> {
    let room = call.room.get_or_init(|| call.raise_budget.take(bytes, call.guard.terms.max_raised, txn.now));
    room.err().map(|wait| Outcome::Limited(Full { denial: wording::too_much_raised(), wait: Some(wait) }))
}

fn raise(txn: &mut Txn, call: &Guarded, previous: Option<&Approval>) -> Settled {
    if let Some(limited) = charge(txn, call, call.payload.encoded_len()) {
        return Ok((limited, None));
    }
    let approval = call.new_approval(txn, call.key.clone(), previous)?;
    txn.save_payload(&approval, &call.payload)?;
    txn.save(&approval, call.requested(&approval))?;
    Ok((Outcome::Held, Some(FullApproval::new(approval, call.payload.clone()))))
}

fn use_approval(txn: &mut Txn, call: &Guarded, approval: Approval) -> Settled {
    let mut shown = FullApproval::load(txn, approval)?;
    let approval = &mut shown.approval;
    let revision = approval.revision;
    let lost = approval.recount(&call.roles.policy.load().roles, call.guard.terms.pending_for, txn.now);
    if call.mode != Mode::Explain && approval.revision != revision {
        events::recounted(approval, &lost).into_iter().try_for_each(|event| txn.save(approval, event))?;
    }
    let outcome = match approval.status(txn.now) {
        Status::Waiting => Outcome::Held,
        Status::Closed(reason) => Outcome::Denied(wording::closed(reason, approval.rejection())),
        Status::Spendable if let Some(limited) = limited(txn, call)? => limited,
        Status::Spendable if call.mode != Mode::Run => Outcome::Allowed(Reason::Approved),
        Status::Spendable if approval.spend(txn.now) => {
            let decision_id = call.event.decision_id.clone();
            txn.save(approval, Event { decision_id, ..events::about(approval, EventKind::ApprovalUsed) })?;
            Outcome::Allowed(Reason::Approved)
        }
        // `spend` also refuses a proposal, and an approval whose hashes were lost.
        Status::Spendable => Outcome::Denied(wording::closed(Reason::ApprovalExpired, None)),
    };
    Ok((outcome, Some(shown)))
}
