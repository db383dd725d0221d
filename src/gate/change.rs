//! Changing a held call: the policy judges the changed one as if the agent had asked, and it takes the old one's place.

use std::sync::Arc;

use sayso_core::{
    approval::{Approval, ApprovalState, Status},
    call::{Call, Json, Person, Preview, limits},
    policy::Handling,
    reason::Reason,
};

use super::{
    Answer, Decision, Error, FullApproval, Gate, Recorded,
    answerer::{Answerer, Cast},
    guarded::{self, Guarded},
    judge::Judged,
    wording,
};
use crate::{
    audit::Event,
    identity::Caller,
    proto::EventKind,
    store::{Payload, StoreError, Txn},
};

const ANOTHER_AGENTS: &str =
    "only the policy of that call's own agent can judge a change; send it to that agent's sidecar";

pub struct Change {
    pub approval_id: String,
    /// A JSON merge patch to the arguments.
    pub patch_json: String,
    pub message: String,
}

struct Request {
    change: Change,
    /// The changed call, or why the policy refuses it.
    judged: Result<Box<Guarded>, (Reason, String)>,
    by: Answerer,
}

impl Gate {
    pub async fn change(
        self: &Arc<Self>,
        caller: &Caller,
        person: Person,
        mut change: Change,
    ) -> Result<Recorded, Error> {
        let held = match self.get(self.viewer(caller), change.approval_id.clone()).await {
            Err(Error::NotFound(_) | Error::Hidden(_)) => None,
            held => Some(held?).filter(|held| held.approval.is_open() && !held.payload.abridged),
        };
        if held.as_ref().is_some_and(|held| !self.judges(&held.approval)) {
            return Err(Error::Precondition(ANOTHER_AGENTS));
        }
        let mut judged = Err((Reason::ApprovalExpired, wording::refused(Reason::ApprovalNotFound, None)));
        if let Some(held) = held {
            let call = self.changed_call(&held, &change.patch_json).await?;
            if call.args_json == held.payload.args_json {
                let Change { approval_id, message, .. } = change;
                let decision = Decision { approval_id, approves: true, message, stand: None };
                return self.record(caller, person, Answer::Decisions(vec![decision])).await;
            }
            judged = self.judge_changed(&held.approval, call, &mut change.message).await?;
            if change.message.is_empty() {
                // A host that knows nothing of changes passes on only this message, as a rejection's.
                let may_quote = !held.approval.holds_secret && judged.as_ref().is_ok_and(|call| !call.holds_secret);
                let quoted = Some(&change.patch_json).filter(|patch| may_quote && patch.len() <= limits::NAME.0);
                change.message = quoted.map_or("Changed the arguments.".into(), |patch| format!("Set {patch}."));
            }
        }
        let request = Request { change, judged, by: self.answerer(caller, person) };
        Ok(self.store.transact(move |txn| request.apply(txn)).await?)
    }

    /// Whether a change to it could be taken here, if the policy allowed the changed call.
    pub fn is_changeable(&self, FullApproval { approval, payload, .. }: &FullApproval) -> bool {
        approval.is_open() && !payload.abridged && !approval.key.proposal && self.judges(approval)
    }

    fn judges(&self, approval: &Approval) -> bool {
        approval.key.agent == self.agent && self.roles.could_be_the_agents(&self.store.agent_roles())
    }

    async fn changed_call(self: &Arc<Self>, held: &FullApproval, patch_json: &str) -> Result<Call, Error> {
        let FullApproval { approval, payload, .. } = held;
        let texts = [payload.args_json.clone(), patch_json.to_owned()];
        let size = payload.args_json.len();
        let patched = self.run_sized(size, size > limits::TEXT.0, move |_, _| {
            Ok(Json::parse_args(&texts[0])?.patched(Json::parse_args(&texts[1])?).canonical())
        });
        let args_json = patched.await?;
        limits::CHANGED_ARGS.check("the size of the changed arguments", args_json.len())?;
        let inputs = payload.inputs.clone().unwrap_or_default();
        let mut declared = inputs.declared();
        if payload.reason_declared {
            declared.reason.clone_from(&payload.reason);
        }
        Ok(Call {
            tool: approval.key.tool.clone(),
            args_json,
            conversation: approval.key.conversation.clone(),
            declared,
            // So that even a read is given an approval, through which the agent hears of it.
            approval_id: Some(approval.id.clone()),
            context: payload.context.clone().map(Into::into),
            preview: payload.preview.clone().map(|preview| Preview { before: preview.before, after: String::new() }),
            resume_state: payload.resume_state.clone(),
            autonomy_cap: inputs.autonomy_cap().to_core(),
            labels: payload.labels.clone(),
            ..Call::default()
        })
    }

    async fn judge_changed(
        self: &Arc<Self>,
        held: &Approval,
        call: Call,
        message: &mut String,
    ) -> Result<Result<Box<Guarded>, (Reason, String)>, Error> {
        let redactor = &self.policy.load_full().redactor;
        *message = redactor.text(message, &redactor.secrets(&call.args_json, None, &[]));
        let refused =
            |reason, why: &str| Err((reason, format!("The change was refused, and the held call is as it was. {why}")));
        Ok(match self.judge(Box::new(call), Ok(Some(Arc::new(held.requester())))).await? {
            // A note could quote the held call's secret, which the change may have disguised.
            Judged::Marked(call) if held.holds_secret && !call.event.rule.is_empty() => {
                refused(call.event.reason, &format!("The rule `{}` denies it.", call.event.rule))
            }
            Judged::Marked(call) => refused(call.event.reason, &call.event.message),
            Judged::Decided(event) => refused(event.reason, &event.message),
            Judged::Guarded(call) if held.key.proposal || matches!(call.guard.handling, Handling::Proposal(_)) => {
                refused(Reason::ProposeOnly, "A proposal does not run, whatever its arguments.")
            }
            Judged::Guarded(mut call) => {
                // The labels were judged redacted, and the agent will send them whole.
                if let Some((hashes, whole)) = call.key.hashes.as_mut().zip(held.key.hashes.as_ref()) {
                    hashes.labels.clone_from(&whole.labels);
                }
                Ok(call)
            }
        })
    }
}

impl Request {
    fn apply(&self, txn: &mut Txn) -> Result<Recorded, StoreError> {
        let by = &self.by;
        let refuse = |txn: &mut Txn, reason, approval: Option<Approval>| {
            let message = wording::refused(reason, approval.as_ref());
            by.refuse(txn, (reason, message), approval.into_iter().collect(), "")
        };
        let Some(held) = txn.approval(&self.change.approval_id)?.filter(|one| by.viewer.sees(one, txn.agent_roles()))
        else {
            return refuse(txn, Reason::ApprovalNotFound, None);
        };
        if let Err(reason) = held.may_approve(&by.voter(txn, &held)).and_then(|()| held.must_be_open(txn.now)) {
            return refuse(txn, reason, Some(held));
        }
        let call = match &self.judged {
            Ok(call) => call,
            Err(refusal) => return by.refuse(txn, refusal.clone(), vec![held], ""),
        };
        let vetoes = |one: &Approval| {
            let is_recent = one.rejection().is_some_and(|vote| txn.now < vote.time + call.guard.terms.rejected_for);
            is_recent && one.changed_to_id.is_none()
        };
        if let Some(rejected) = txn.last_rejected(&call.key)?.filter(vetoes) {
            return refuse(txn, Reason::ApprovalRejected, Some(rejected));
        }
        let message = by.redacted(txn, &held, &self.change.message)?;
        let mut closing = match by.reject(txn, held.clone(), message.clone(), None) {
            Ok(cast) => cast,
            Err(reason) => return refuse(txn, reason, Some(held)),
        };

        let changed = match guarded::latest(txn, call)? {
            Some(open) if !matches!(open.status(txn.now), Status::Closed(_)) => open,
            previous => self.raise(txn, call, &held, previous.as_ref())?,
        };
        // The changed call may have a quorum in which this person has no vote.
        let unvoted = || Cast { approval: changed.clone(), events: Vec::new(), standing: None };
        let mut cast = by.approve(txn, changed.clone(), message, None).unwrap_or_else(|_| unvoted());
        // The host hears of it through the call that it waits for, and must not run it on both words.
        cast.approval.resumed |=
            cast.approval.state == ApprovalState::Approved && changed.changed_from_id.as_ref() == Some(&held.id);
        // Likewise, a host that has yet to hear of an earlier change is told the newest arguments through that.
        let origin = held.changed_from_id.as_ref().map(|id| txn.approval(id)).transpose()?.flatten();
        closing.approval.resumed = origin.is_some_and(|origin| origin.awaits_host());
        closing.approval.changed_to_id = Some(changed.id);
        closing.events.iter_mut().for_each(|event| event.kind = EventKind::ApprovalChanged);

        let changed = by.save(txn, cast)?;
        let held = by.save(txn, closing)?;
        let message = wording::changed(&held, &changed, &by.roles_for(txn, &changed));
        Recorded::new(txn, message, vec![changed, held])
    }

    fn raise(
        &self,
        txn: &mut Txn,
        call: &Guarded,
        held: &Approval,
        previous: Option<&Approval>,
    ) -> Result<Approval, StoreError> {
        let mut changed = call.new_approval(txn, call.key_if_changed(), previous)?;
        changed.changed_from_id = Some(held.id.clone());
        // Stand-ins who have waited their time need not wait again, but none gains the wait of another quorum.
        if changed.key.quorum.instead == held.key.quorum.instead {
            changed.reminders.wait_from(held.create_time, &changed.key.quorum, txn.now);
        }
        let mut payload = Payload { preview: None, ..call.payload.clone() };
        let mut event = Event { decision_id: String::new(), preview: None, ..call.requested(&changed) };
        // What gave the held call's secret away may be gone, so nothing that could quote it is kept or shown masked.
        if held.holds_secret {
            changed.holds_secret = true;
            changed.offer = None;
            payload = Payload { masked_args_json: "{}".into(), effects: Vec::new(), mark_notes: Vec::new(), ..payload };
            event.mark_notes.clear();
            event = Event { args_json: "{}".into(), args_hash: String::new(), effects: Vec::new(), ..event };
        }
        txn.save_payload(&changed, &payload)?;
        txn.save(&changed, self.by.attributed(event.message.clone(), event))?;
        Ok(changed)
    }
}
