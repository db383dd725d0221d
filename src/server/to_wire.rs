//! The crate's own types become responses, and its errors become statuses, here.

use sayso_core::{
    approval::ApprovalState,
    call::{Autonomy, Level, Mode, Role, limits},
    policy::{Freeze, Policy, Quorum},
    reason::Reason,
};
use tonic::Status;

use crate::{
    audit::{Event, Inputs, StreamError},
    gate::{Checked, Error, FullApproval, Recorded, Redeemed},
    proto as pb,
    proto::timestamp,
};

impl From<Error> for Status {
    fn from(error: Error) -> Self {
        let message = error.to_string();
        match error {
            Error::Args(_) | Error::OverLimit(_) | Error::BadPageToken => Self::invalid_argument(message),
            Error::Forbidden(_) => Self::permission_denied(message),
            Error::NotFound(_) => Self::not_found(message),
            Error::Precondition(_) => Self::failed_precondition(message),
            Error::Unavailable(_) | Error::Busy => Self::unavailable(message),
            Error::BadLink => Self::unauthenticated(message),
            Error::Behind => Self::aborted(message),
        }
    }
}

impl From<StreamError> for Status {
    fn from(error: StreamError) -> Self {
        let message = error.to_string();
        match error {
            StreamError::BadCursor => Self::invalid_argument(message),
            StreamError::Gone => Self::out_of_range(message),
            StreamError::Damaged(_) => Self::data_loss(message),
            StreamError::Unavailable(_) => Self::unavailable(message),
        }
    }
}

fn level(level: Option<Level>) -> i32 {
    level.map_or(pb::Level::Unspecified, Into::into).into()
}

fn role(role: Role) -> i32 {
    pb::Role::from(role).into()
}

fn autonomy(autonomy: Option<Autonomy>) -> i32 {
    autonomy.map_or(pb::Autonomy::Unspecified, Into::into).into()
}

fn reason(reason: Reason) -> i32 {
    pb::Reason::from(reason).into()
}

impl From<Quorum> for pb::Quorum {
    fn from(quorum: Quorum) -> Self {
        Self { requester: quorum.requester, others: quorum.others, role: role(quorum.role) }
    }
}

/// To fit in one response, the policy's text is cut at half of the limit, and the list of tools gets the rest.
pub fn policy(policy: &Policy) -> pb::GetPolicyResponse {
    let text = &policy.text[..policy.text.floor_char_boundary(limits::RESPONSE / 2)];
    let listed = policy.catalog.by_name();
    let mut size = text.len();
    let tools = listed.iter().map(|(name, tool)| pb::ListedTool {
        name: (*name).clone(),
        level: level(Some(tool.level)),
        role: role(tool.role),
        autonomy: autonomy(Some(tool.autonomy)),
        reason: tool.reason.clone(),
    });
    let tools: Vec<_> = tools
        .take_while(|tool| {
            size += prost::Message::encoded_len(tool) + 8;
            size <= limits::RESPONSE
        })
        .collect();
    pb::GetPolicyResponse {
        policy_version: policy.version.clone(),
        abridged: text.len() < policy.text.len() || tools.len() < listed.len(),
        text: text.to_owned(),
        tools,
    }
}

/// `resume_state` goes to the agent alone.
pub fn approval(FullApproval { approval, payload }: FullApproval, for_agent: bool) -> pb::Approval {
    let can_resume = approval.state == ApprovalState::Approved && !approval.key.proposal && !payload.abridged;
    let whole_hash = approval.key.hashes.as_ref().filter(|_| !payload.abridged).map(|hashes| hashes.args.as_str());
    let args_hash = whole_hash.unwrap_or(approval.public_args_hash()).to_owned();
    let key = approval.key.clone();
    let votes = approval.votes.into_iter().map(|vote| pb::Vote {
        subject: vote.subject.to_string(),
        choice: pb::Choice::from(vote.choice).into(),
        message: vote.message,
        time: Some(timestamp(vote.time)),
    });
    pb::Approval {
        resume_prompt: if can_resume { payload.resume_prompt(&key.tool) } else { String::new() },
        id: approval.id,
        code: approval.code.as_str().to_owned(),
        state: pb::ApprovalState::from(approval.state).into(),
        agent: key.agent,
        requester: key.requester.to_string(),
        conversation: key.conversation,
        tool: key.tool,
        level: level(Some(key.level)),
        reason: payload.reason,
        args_json: payload.args_json,
        args_hash,
        preview: payload.preview,
        context: payload.context,
        quorum: Some(key.quorum.into()),
        votes: votes.collect(),
        propose_only: key.proposal,
        create_time: Some(timestamp(approval.create_time)),
        expire_time: Some(timestamp(approval.expire_time)),
        resume_state: if for_agent { payload.resume_state } else { Vec::new() },
        requester_verified: approval.requester_verified,
        repeats_id: approval.repeats_id.unwrap_or_default(),
        masked_args_json: payload.masked_args_json,
        resumed: approval.resumed,
        result: approval.result.map(Into::into),
        holds_secret: approval.holds_secret,
        abridged: payload.abridged,
        reason_declared: payload.reason_declared,
        effects: payload.effects,
        labels: payload.labels,
    }
}

impl From<Checked> for pb::CheckToolResponse {
    fn from(answer: Checked) -> Self {
        let message = answer.message();
        let Checked { receipt, attachments, warning } = answer;
        let event = receipt.into_event();
        Self {
            verdict: event.verdict.into(),
            reason: reason(event.reason),
            message,
            decision_id: event.decision_id,
            level: level(event.level),
            rule: event.rule,
            approval: attachments.approval.map(|shown| approval(*shown, true)),
            grant: attachments.grant,
            policy_version: event.policy_version,
            retry_after: attachments.retry_after.and_then(|wait| wait.to_std().ok()?.try_into().ok()),
            warning,
            effects: event.effects,
        }
    }
}

impl From<Recorded> for pb::RecordApprovalResponse {
    fn from(answer: Recorded) -> Self {
        Self {
            outcome: answer.outcome.into(),
            reason: reason(answer.reason),
            message: answer.message,
            approvals: answer.approvals.into_iter().map(|shown| approval(shown, false)).collect(),
            forward_to_agent: answer.forward_to_agent,
        }
    }
}

impl From<Redeemed> for pb::RedeemGrantResponse {
    fn from(answer: Redeemed) -> Self {
        let event = answer.receipt.event();
        Self {
            verdict: event.verdict.into(),
            reason: reason(event.reason),
            message: answer.message(),
            decision_id: answer.names.decision_id,
            requester: answer.names.requester,
            approvers: answer.names.approvers.iter().map(ToString::to_string).collect(),
        }
    }
}

impl From<Freeze> for pb::Freeze {
    fn from(freeze: Freeze) -> Self {
        Self {
            id: freeze.id,
            agent: freeze.agent.unwrap_or_default(),
            requester: freeze.requester.map(|requester| requester.to_string()).unwrap_or_default(),
            tool: freeze.tool.map(Into::into).unwrap_or_default(),
            from_level: level(Some(freeze.from_level)),
            note: freeze.note,
            expire_time: freeze.expire_time.map(timestamp),
        }
    }
}

impl From<Event> for pb::AuditEvent {
    fn from(event: Event) -> Self {
        Self {
            chain: event.chain,
            sequence: event.sequence,
            time: Some(timestamp(event.time)),
            kind: event.kind.into(),
            agent: event.agent,
            requester: event.requester,
            actor: event.actor,
            conversation: event.conversation,
            tool: event.tool,
            level: level(event.level),
            args_json: event.args_json,
            args_hash: event.args_hash,
            verdict: event.verdict.into(),
            reason: reason(event.reason),
            rule: event.rule,
            message: event.message,
            decision_id: event.decision_id,
            approval_id: event.approval_id,
            policy_version: event.policy_version,
            context: event.context.map(Into::into),
            previous_hash: event.previous_hash,
            hash: event.hash,
            preview: event.preview.map(Into::into),
            requester_verified: event.requester_verified,
            args_truncated: event.args_truncated,
            succeeded: event.succeeded,
            freeze: event.freeze.map(|freeze| (*freeze).into()),
            signature: event.signature,
            credential: event.credential,
            quorum: event.quorum.map(Into::into),
            effects: event.effects,
            labels: event.labels,
            inputs: (event.inputs != Inputs::default()).then(|| event.inputs.into()),
        }
    }
}

impl From<Inputs> for pb::CheckInputs {
    fn from(inputs: Inputs) -> Self {
        Self {
            requester_groups: inputs.requester_groups.iter().map(ToString::to_string).collect(),
            declared_level: level(inputs.declared_level),
            declared_role: role(inputs.declared_role.unwrap_or(Role::None)),
            declared_advisory: inputs.declared_advisory,
            declared_content: inputs.declared_content.as_deref().cloned().map(Into::into),
            autonomy_cap: autonomy(inputs.autonomy_cap),
            named_approval: inputs.named_approval,
            mode: i32::from(match inputs.mode {
                Mode::Run => pb::Mode::Unspecified,
                Mode::Prepare => pb::Mode::Prepare,
                Mode::Explain => pb::Mode::Explain,
            }),
        }
    }
}
