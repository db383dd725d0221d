//! CheckTool, from the request to the answer.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use sayso_core::{
    call::{Call, Json, Level, Mode, Requester},
    digest::new_id,
    policy::Step,
    reason::Reason,
};

use super::{
    Error, Gate, events,
    guarded::{self, Attachments},
    judge::Judged,
    renaming,
    requester::Identified,
    wording,
};
use crate::{
    audit::Event,
    store::{Decided, Receipt, StoreError, Txn},
};

/// The answer to a check. Its verdict and reason are those of the receipt's event.
pub struct Checked {
    pub receipt: Receipt,
    pub attachments: Attachments,
    /// For the operator.
    pub warning: String,
}

impl Checked {
    /// For the model and the person.
    pub fn message(&self) -> String {
        let event = self.receipt.event();
        let answer = wording::answer(event, self.attachments.approval.is_some());
        // The new arguments may hold a secret, so the event's own message lacks them.
        match self.attachments.approval.as_ref().filter(|_| event.reason == Reason::ApprovalChanged) {
            Some(shown) if !shown.changed_args_json.is_empty() => {
                format!("{answer} {}", wording::call_changed(&event.tool, &shown.changed_args_json))
            }
            _ => answer,
        }
    }
}

impl Gate {
    /// The call is boxed, here and below, and so is whatever a plain read does not wait for. That keeps this future
    /// small, which matters since each layer of the server copies it.
    pub async fn check(self: &Arc<Self>, call: Box<Call>, requester: Option<Requester>) -> Result<Checked, Error> {
        let (requester, waited) = self.identify(&call, requester).await;
        let mut warning = renaming::warning(&self.policy.load(), &call);
        if let Some(shared) = self.shared_names.warning(&call) {
            warning = if warning.is_empty() { shared } else { format!("{warning}. Also, {shared}") };
        }
        let (receipt, attachments) = self.decide(call, requester, waited).await?;
        Ok(Checked { receipt, attachments, warning })
    }

    /// Checks in `Mode::Explain`, and says what each step made of the call.
    pub async fn explain(
        self: &Arc<Self>,
        call: Box<Call>,
        requester: Option<Requester>,
    ) -> Result<(Checked, Vec<Step>), Error> {
        let (requester, waited) = self.identify(&call, requester).await;
        let explained = Box::new(Call { mode: Mode::Explain, ..*call.clone() });
        let (receipt, attachments) = self.decide(explained, requester.clone(), waited).await?;
        let answer = Checked { receipt, attachments, warning: String::new() };
        let reason = answer.receipt.event().reason;
        let rule = answer.receipt.event().rule.clone();
        let message = answer.message();
        let marks = self.load_marks(&call, &requester).await.marks;
        let steps = self.run_sized(call.args_json.len(), true, move |gate, policy| {
            let args = Json::parse_args(&call.args_json)?;
            Ok(gate.ask(&call, &args, (&requester, &marks), |question| {
                policy.explain(&call, question, (reason, &rule, &message))
            }))
        });
        Ok((answer, steps.await?))
    }

    /// `waited` is the time that this check has already spent waiting for the store.
    async fn decide(
        self: &Arc<Self>,
        call: Box<Call>,
        requester: Identified,
        mut waited: Duration,
    ) -> Result<(Receipt, Attachments), Error> {
        let second_try = (!self.store.freezes().is_empty()).then(|| (call.clone(), requester.clone()));
        let mut judged = self.judge(call, requester).await?;
        // The freeze that stopped a write may just have been thawed on another sidecar, so the replica catches up, and
        // the call is judged again.
        if let Some((call, requester)) = second_try
            && judged.event().reason == Reason::Frozen
            && judged.event().level > Some(Level::Read)
            && self.store.fault().is_none()
        {
            let began = Instant::now();
            Box::pin(self.store.transact_after(waited, |_| Ok(()))).await.ok();
            waited += began.elapsed();
            judged = self.judge(call, requester).await?;
        }
        match judged {
            Judged::Decided(event) => Ok((self.store.record(event).await?, Attachments::default())),
            judged => Box::pin(self.decide_by_the_store(judged, waited)).await,
        }
    }

    /// Judges the call again for as long as the marks that it looked at change under it, and the store's patience lasts.
    async fn decide_by_the_store(
        self: &Arc<Self>,
        mut judged: Judged,
        waited: Duration,
    ) -> Result<(Receipt, Attachments), Error> {
        let began = Instant::now();
        let event = loop {
            let call = match judged {
                Judged::Decided(event) => break event,
                call => Arc::new(call),
            };
            let shared = call.clone();
            match self.store.try_commit(waited + began.elapsed(), move |txn| shared.decide(txn)).await {
                Ok(Some(committed)) => return Ok(committed),
                Ok(None) if let Some((request, requester)) = call.request() => {
                    judged = self.judge(request, requester).await?;
                }
                _ => {
                    // The commit may have landed all the same, with an event under the first id.
                    let event = Event { decision_id: new_id("dc"), ..call.event().clone() };
                    break Box::new(events::denied(event, wording::store_unavailable()));
                }
            }
        };
        Ok((self.store.record(event).await?, Attachments::default()))
    }
}

impl Judged {
    /// `None` where the policy must be asked again.
    fn decide(&self, txn: &mut Txn) -> Result<Option<Decided<Attachments>>, StoreError> {
        match self {
            Self::Marked(call) if call.marks.still_holds(txn)? => call.decide(txn).map(Some),
            Self::Guarded(call) if call.marks.still_holds(txn)? => guarded::decide(txn, call).map(Some),
            _ => Ok(None),
        }
    }

    fn request(&self) -> Option<(Box<Call>, Identified)> {
        match self {
            Self::Decided(_) => None,
            Self::Marked(call) => call.marks.request.clone(),
            Self::Guarded(call) => call.marks.request.clone(),
        }
    }
}
