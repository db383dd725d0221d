//! The crate's own types become responses, and its errors become statuses, here.

use sayso_core::{
    approval::{Approval, ApprovalState, Standing, Vote},
    call::{Autonomy, Level, Person, Role, limits},
    policy::{Freeze, Mark, MarkingCall, Offer, Owner, Phrase, Policy, Scope, Setting},
    reason::Reason,
};
use tonic::Status;

use crate::{
    audit::{Event, Inputs, StreamError},
    gate::{Budget, Checked, Error, FullApproval, Gate, Recorded, Redeemed, call_changed},
    identity::Kind,
    proto as pb,
    proto::timestamp,
};

impl From<Error> for Status {
    fn from(error: Error) -> Self {
        let message = error.to_string();
        match error {
            Error::Args(_) | Error::OverLimit(_) | Error::BadPageToken => Self::invalid_argument(message),
            Error::Forbidden(_) => Self::permission_denied(message),
            Error::NotFound(_) | Error::Hidden(_) => Self::not_found(message),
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

fn vote(vote: Vote) -> pb::Vote {
    pb::Vote {
        subject: vote.subject.to_string(),
        choice: pb::Choice::from(vote.choice).into(),
        message: vote.message,
        time: Some(timestamp(vote.time)),
    }
}

fn phrases(phrases: Vec<Phrase>) -> Vec<String> {
    phrases.into_iter().map(|phrase| phrase.text).collect()
}

fn offer(Offer { scope, duration, calls, .. }: Offer) -> pb::StandingOffer {
    let Scope { rule, tools, phrases: scope, .. } = scope;
    pb::StandingOffer { rule, tools, scope: phrases(scope), max_duration: pb::duration(duration), max_calls: calls }
}

impl From<Standing> for pb::StandingApproval {
    fn from(standing: Standing) -> Self {
        Self {
            approval_id: standing.id,
            code: standing.code.as_str().to_owned(),
            agent: standing.agent,
            requester: standing.requester.to_string(),
            conversation: standing.conversation,
            approver: standing.approver.to_string(),
            rule: standing.scope.rule,
            tools: standing.scope.tools,
            scope: phrases(standing.scope.phrases),
            calls: standing.calls,
            uses: standing.uses,
            create_time: Some(timestamp(standing.create_time)),
            expire_time: Some(timestamp(standing.expire_time)),
        }
    }
}

/// Whom a pending approval waits for, in words, and the people to tell.
fn people(gate: &Gate, approval: &Approval, for_agent: bool) -> (Vec<String>, Vec<String>) {
    let expired_unanswered =
        approval.state == ApprovalState::Expired && approval.answer_time >= Some(approval.expire_time);
    if approval.state != ApprovalState::Pending && !expired_unanswered {
        return Default::default();
    }
    let roles = gate.roles.roles(&approval.key.agent, &gate.store.agent_roles());
    let mut size = 0;
    let fits = |name: &String| {
        size += name.len() + 2;
        size <= FullApproval::MAY_ANSWER_BYTES
    };
    let may_answer = if for_agent || expired_unanswered {
        Vec::new()
    } else {
        approval.may_answer(&roles).map(ToString::to_string).take_while(fits).collect()
    };
    (approval.waiting_for(&roles), may_answer)
}

fn first_kib(mut text: String) -> String {
    text.truncate(text.floor_char_boundary(limits::NAME.0));
    text
}

fn permissions(gate: &Gate, person: &Person, approval: &Approval) -> pb::Permissions {
    let may = gate.permissions(person, approval);
    let approve = may.approve.is_ok();
    let why_not = first_kib(may.approve.err().unwrap_or_default());
    pb::Permissions { approve, why_not, stand: may.stand, reject: may.reject }
}

fn freeze_on(gate: &Gate, approval: &Approval) -> Option<pb::Freeze> {
    let Freeze { id, note, expire_time, .. } = gate.freeze_on(approval)?;
    Some(pb::Freeze { id, note: first_kib(note), expire_time: expire_time.map(timestamp), ..Default::default() })
}

/// `resume_state` and a changed call's arguments go to the agent alone.
pub fn approval(gate: &Gate, shown: FullApproval, reader: &Kind) -> pb::Approval {
    let for_agent = *reader == Kind::Agent;
    let changeable = !for_agent && gate.is_changeable(&shown);
    let FullApproval { approval, payload, changed_args_json } = shown;
    let changed_args_json = if for_agent { changed_args_json } else { String::new() };
    let (waiting_for, may_answer) = people(gate, &approval, for_agent);
    let can_resume = approval.state == ApprovalState::Approved && !approval.key.proposal && !payload.abridged;
    let whole_hash = approval.key.hashes.as_ref().filter(|_| !payload.abridged).map(|hashes| hashes.args.as_str());
    let args_hash = whole_hash.unwrap_or(approval.public_args_hash()).to_owned();
    let key = approval.key.clone();
    let resume_prompt = if can_resume {
        payload.resume_prompt(&key.tool)
    } else if changed_args_json.is_empty() {
        String::new()
    } else {
        format!("A person changed the call to the tool `{}`. {}", key.tool, call_changed(&key.tool, &changed_args_json))
    };
    let person = reader.person().filter(|_| approval.is_open());
    pb::Approval {
        freeze: if for_agent { None } else { freeze_on(gate, &approval) },
        permissions: person.map(|person| permissions(gate, person, &approval)),
        changeable,
        resume_prompt,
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
        quorum: Some((&key.quorum).into()),
        votes: approval.votes.into_iter().map(vote).collect(),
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
        mark_notes: payload.mark_notes,
        offer: approval.offer.map(offer),
        stands: approval.stands,
        waiting_for,
        may_answer,
        step_in_time: approval.reminders.step_in_time.map(timestamp),
        may_step_in: approval.reminders.may_step_in,
        reminders: approval.reminders.count,
        earlier_rejection: approval.earlier_rejection.map(vote),
        changed_to_id: approval.changed_to_id.unwrap_or_default(),
        changed_args_json,
        changed_from_id: approval.changed_from_id.unwrap_or_default(),
    }
}

pub fn checked(gate: &Gate, answer: Checked) -> pb::CheckToolResponse {
    let message = answer.message();
    let Checked { receipt, attachments, warning } = answer;
    let event = receipt.into_event();
    pb::CheckToolResponse {
        needs_result: event.needs_result,
        verdict: event.verdict.into(),
        reason: reason(event.reason),
        message,
        decision_id: event.decision_id,
        level: level(event.level),
        rule: event.rule,
        approval: attachments.approval.map(|shown| Box::new(approval(gate, *shown, &Kind::Agent))),
        grant: attachments.grant,
        policy_version: event.policy_version,
        retry_after: attachments.retry_after.and_then(pb::duration),
        warning,
        effects: event.effects,
        standing_approval_ids: event.standing_ids,
    }
}

pub fn recorded(gate: &Gate, answer: Recorded, reader: &Kind) -> pb::RecordApprovalResponse {
    pb::RecordApprovalResponse {
        outcome: answer.outcome.into(),
        reason: reason(answer.reason),
        message: answer.message,
        approvals: answer.approvals.into_iter().map(|shown| approval(gate, shown, reader)).collect(),
        forward_to_agent: answer.forward_to_agent,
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

/// `None` for one that only waits for a call's result.
pub fn mark(Mark { name, value, owner, setting, .. }: Mark) -> Option<pb::Mark> {
    let Setting { call: MarkingCall { decision_id, tool, args }, rule, time, expire_time } = setting?;
    Some(pb::Mark {
        name,
        value,
        conversation: owner.conversation,
        requester: owner.requester,
        rule,
        decision_id,
        tool,
        args_json: args,
        set_time: Some(timestamp(time)),
        expire_time: Some(timestamp(expire_time)),
    })
}

/// `None` where the policy no longer has its rule.
pub fn budget(policy: &Policy, Budget { rule, owner, used }: Budget) -> Option<pb::Budget> {
    let limit = policy.rules.limit(&rule)?;
    let Owner { conversation, requester } = owner;
    let (sum, max_sum) = limit.sum.as_ref().map(|(_, max)| (used.sum.to_string(), max.to_string())).unwrap_or_default();
    let (calls, per) = (used.calls as u32, pb::duration(limit.per));
    Some(pb::Budget { rule, conversation, requester, calls, max_calls: limit.calls, sum, max_sum, per })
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
            author: freeze.author.map(|author| author.to_string()).unwrap_or_default(),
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
            quorum: event.quorum.as_deref().map(Into::into),
            may_stand: event.may_stand,
            remember_rule: event.remember_rule,
            marks_set: event.marks_set,
            marks_cleared: event.marks_cleared,
            trace_id: event.traceparent.split('-').nth(1).unwrap_or_default().to_owned(),
            mark_value: event.mark_value,
            mark_notes: event.mark_notes,
            needs_result: event.needs_result,
            standing_approval_ids: event.standing_ids,
            standing_approval: event.standing.map(|standing| (*standing).into()),
            effects: event.effects,
            labels: event.labels,
            inputs: (event.inputs != Inputs::default()).then(|| event.inputs.into()),
        }
    }
}
