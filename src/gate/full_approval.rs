//! An approval with its payload: loading it, and fitting several into one message.

use prost::Message;
use sayso_core::{
    approval::{Approval, ApprovalState},
    call::limits,
    policy::Scope,
};

use crate::{
    proto as pb,
    store::{Payload, StoreError, View},
};

/// An approval with its arguments.
pub struct FullApproval {
    pub approval: Approval,
    pub payload: Payload,
    /// Where a person has changed the call, its new arguments, for as long as they are kept whole.
    pub changed_args_json: String,
}

impl FullApproval {
    /// How many bytes of names an approval gives of those who may answer it.
    pub const MAY_ANSWER_BYTES: usize = 4096;

    pub(super) fn new(approval: Approval, payload: Payload) -> Self {
        Self { approval, payload, changed_args_json: String::new() }
    }

    pub(super) fn load(view: &View, approval: Approval) -> Result<Self, StoreError> {
        let payload = view.payload(&approval)?;
        // Only its own agent is told the new arguments: the newest, and none that have run or been refused.
        let mut newest = None;
        let mut next = approval.changed_to_id.clone().filter(|_| view.is_own(&approval));
        while let Some(id) = next {
            newest = view.approval(&id)?;
            next = newest.as_ref().and_then(|changed| changed.changed_to_id.clone());
        }
        let newest = newest.filter(|changed| changed.is_open() || changed.state == ApprovalState::Expired);
        let changed = newest.map(|changed| view.payload(&changed)).transpose()?.filter(|changed| !changed.abridged);
        Ok(Self { approval, payload, changed_args_json: changed.unwrap_or_default().args_json })
    }

    fn abridged(approval: Approval) -> Self {
        Self::new(approval, Payload { abridged: true, ..Payload::default() })
    }

    /// A closed approval, or another agent's, is abridged while its payload is out of reach.
    pub(super) fn load_or_abridge(view: &View, approval: Approval) -> Result<Self, StoreError> {
        match Self::load(view, approval.clone()) {
            Err(_) if !(view.is_own(&approval) && approval.is_open()) => {}
            loaded => return loaded,
        }
        Ok(match view.payload(&approval) {
            Ok(payload) => Self::new(approval, payload),
            Err(_) => Self::abridged(approval),
        })
    }

    /// As many as fit one message. Those that would not fit whole are abridged.
    pub(super) fn load_all(view: &View, approvals: Vec<Approval>) -> Result<Vec<Self>, StoreError> {
        let mut all = Vec::new();
        let mut size = 0;
        let mut has_room = true;
        view.prefetch(&approvals)?;
        for approval in approvals {
            let mut shown = Self::abridged(approval);
            if has_room {
                let whole = Self::load(view, shown.approval.clone())?;
                has_room = all.is_empty() || size + whole.wire_size() <= limits::APPROVAL.0;
                shown = if has_room { whole } else { shown };
            }
            size += shown.wire_size();
            if size > limits::RESPONSE && !all.is_empty() {
                break;
            }
            all.push(shown);
        }
        Ok(all)
    }

    pub(super) fn wire_size(&self) -> usize {
        let Approval { key, votes, earlier_rejection, offer, .. } = &self.approval;
        let votes =
            votes.iter().chain(earlier_rejection).map(|vote| vote.subject.as_str().len() + vote.message.len() + 32);
        let offer = offer.iter().map(|offer| scope_size(&offer.scope));
        let asks_others = key.quorum.parts().next().is_some() || key.quorum.instead.is_some();
        // A quorum's names are given again in what it waits for, and the requester's both there and in who may answer.
        let people = 2 * (pb::Quorum::from(&key.quorum).encoded_len() + key.requester.as_str().len());
        let people = people + if asks_others { 2 * Self::MAY_ANSWER_BYTES } else { 0 };
        // A freeze's note, and why its reader cannot approve it.
        let notes = if self.approval.is_open() { 2 * (limits::NAME.0 + 64) } else { 0 };
        let changed = 2 * self.changed_args_json.len();
        self.payload.wire_size(key) + votes.chain(offer).sum::<usize>() + people + notes + changed
    }
}

/// No less than its size on the wire.
pub(super) fn scope_size(scope: &Scope) -> usize {
    let texts = scope.phrases.iter().map(|phrase| &phrase.text).chain(&scope.tools).chain([&scope.rule]);
    texts.map(|text| text.len() + 4).sum::<usize>() + 32
}
