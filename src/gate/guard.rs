//! Prepares a guarded call for its transaction: the key that binds an approval to it, and the payload that people see.

use std::sync::OnceLock;

use sayso_core::{
    approval::{Hashes, Key},
    call::{Call, limits},
    digest::{sha256, sha256_of_parts},
    policy::{Guard, Handling, Policy},
};
use serde_json::json;

use super::{Error, Gate, guarded::Guarded, marks::MarkUse};
use crate::{
    audit::{Event, Inputs},
    identity::Circumstances,
    store::Payload,
};

impl Gate {
    pub(super) fn guard(
        &self,
        policy: &Policy,
        call: Call,
        (guard, marks): (Box<Guard>, MarkUse),
        (args_json, masked): (String, Option<String>),
        came_with_secret: bool,
        mut event: Event,
    ) -> Result<Box<Guarded>, Error> {
        let holds_secret = masked.is_some() || event.preview != call.preview || event.labels != call.labels;
        let circumstances = Circumstances {
            labels: event.labels.clone(),
            groups: policy.roles.groups_of(&guard.requester).cloned().collect(),
            agent_path: call.context.map(|context| context.agent_path).unwrap_or_default(),
            content: call.declared.content.clone(),
            marks: marks.lookups.clone(),
        };
        let labels = call.labels.iter().flat_map(|(name, value)| [name, value]);
        let labels = if call.labels.is_empty() { String::new() } else { sha256_of_parts(labels) };
        let preview = call.preview.as_ref().map_or(["", ""], |preview| [&preview.before, &preview.after]);
        // Like the preview, the resolved paths are the state in which the call was approved.
        let resolved = call.resolved.as_ref().map(|resolved| json!(resolved).to_string());
        let preview_before = call.preview.as_ref().map(|preview| sha256_of_parts(["before", &preview.before, "alone"]));
        let preview_before = preview_before.or_else(|| resolved.as_ref().map(|_| sha256_of_parts(preview)));
        let preview = preview.into_iter().chain(resolved.as_deref());
        let key = Key {
            agent: self.agent.clone(),
            requester: guard.requester.subject.clone(),
            conversation: call.conversation,
            tool: call.tool,
            level: guard.level,
            hashes: Some(Hashes { args: sha256(&args_json), preview: sha256_of_parts(preview), labels }),
            quorum: guard.quorum.clone(),
            proposal: matches!(guard.handling, Handling::Proposal(_)),
        };
        // The approver sees the call itself whole. What the agent says about it is kept only as the event has it.
        let payload = Payload {
            args_json,
            masked_args_json: masked.unwrap_or_default(),
            reason_declared: guard.reason.is_empty() && !call.declared.reason.is_empty(),
            reason: if guard.reason.is_empty() { event.message.clone() } else { guard.reason.clone() },
            preview: call.preview.map(Into::into),
            context: event.context.clone().map(Into::into),
            resume_state: call.resume_state,
            abridged: false,
            effects: event.effects.clone(),
            labels: event.labels.clone(),
            inputs: (event.inputs != Inputs::default())
                .then(|| Inputs { resolved: None, ..event.inputs.clone() }.into()),
            mark_notes: std::mem::take(&mut event.mark_notes),
            secret_keys: if holds_secret { policy.redactor.keys().to_vec() } else { Vec::new() },
        };
        limits::APPROVAL.check("this call's approval, which holds its arguments twice,", payload.wire_size(&key))?;

        limits::APPROVAL.check("this call, once redacted,", event.bulk())?;
        Ok(Box::new(Guarded {
            guard,
            key,
            preview_before,
            payload,
            holds_secret,
            came_with_secret,
            circumstances,
            marks,
            approval_id: call.approval_id,
            mode: call.mode,
            signing_key: self.signing_key.load_full(),
            roles: self.roles.clone(),
            raise_budget: self.raise_budget.clone(),
            room: OnceLock::new(),
            event,
        }))
    }
}
