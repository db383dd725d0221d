//! What the audit is told.

use sayso_core::{
    approval::{Approval, Notice, Standing, Vote},
    call::{Preview, limits::AUDITED},
    policy::Denial,
    reason::Reason,
};

use super::wording;
use crate::{
    audit::Event,
    identity::{Caller, Grant},
    proto::{EventKind, Verdict},
};

/// An event about an approval. Its arguments are in the event that raised it.
pub fn about(approval: &Approval, kind: EventKind) -> Event {
    let key = &approval.key;
    Event {
        agent: key.agent.clone(),
        requester: key.requester.to_string(),
        requester_verified: approval.requester_verified,
        conversation: key.conversation.clone(),
        tool: key.tool.clone(),
        level: Some(key.level),
        args_hash: approval.public_args_hash().to_owned(),
        approval_id: approval.id.clone(),
        ..Event::new(kind)
    }
}

/// One event for each vote that a recount took back, or one that says that the rest no longer meet the quorum.
pub fn recounted(approval: &Approval, lost: &[Vote]) -> Vec<Event> {
    let event = Event { reason: Reason::RoleTooLow, ..about(approval, EventKind::DecisionRefused) };
    if lost.is_empty() {
        return vec![Event { message: "Its votes no longer meet its quorum.".into(), ..event }];
    }
    let withdrawn = |vote: &Vote| Event {
        actor: vote.subject.to_string(),
        message: format!(
            "The approval of {} no longer counts, since they have lost the role or the group.",
            vote.subject
        ),
        ..event.clone()
    };
    lost.iter().map(withdrawn).collect()
}

pub fn reminded(approval: &Approval, notice: &Notice) -> Event {
    let message = match notice {
        Notice::Reminder => "It is still waiting for an answer.",
        Notice::StepIn => "Others may now answer in the requester's place.",
    };
    Event { message: message.into(), ..about(approval, EventKind::ApprovalReminded) }
}

pub fn about_standing(standing: &Standing, kind: EventKind) -> Event {
    Event {
        agent: standing.agent.clone(),
        requester: standing.requester.to_string(),
        conversation: standing.conversation.clone(),
        approval_id: standing.id.clone(),
        rule: standing.scope.rule.clone(),
        standing: Some(Box::new(standing.clone())),
        ..Event::new(kind)
    }
}

/// An event about an allowed call. Its arguments are in the event of its check.
pub fn about_grant(grant: &Grant, kind: EventKind) -> Event {
    Event {
        agent: grant.agent.clone(),
        requester: grant.requester.as_ref().map(ToString::to_string).unwrap_or_default(),
        conversation: grant.conversation.clone(),
        tool: grant.tool.clone(),
        level: Some(grant.level),
        decision_id: grant.decision_id.clone(),
        approval_id: grant.approval_id.as_ref().or(grant.standing_ids.first()).cloned().unwrap_or_default(),
        standing_ids: grant.standing_ids.clone(),
        ..Event::new(kind)
    }
}

/// The event, as this caller's doing.
pub fn by(caller: &Caller, event: Event) -> Event {
    Event { actor: caller.actor().to_owned(), credential: caller.credential.clone(), ..event }
}

/// Completes a check's event with a verdict other than a denial.
pub fn concluded(mut event: Event, verdict: Verdict, reason: Reason) -> Event {
    event.verdict = verdict;
    event.reason = reason;
    event.message.clear();
    if verdict != Verdict::Allow || reason == Reason::ReadOnly {
        shorten(&mut event);
    }
    event
}

/// Completes the event of a check or a redemption with a denial.
pub fn denied(event: Event, Denial { reason, rule, why }: Denial) -> Event {
    let message = wording::denied(&event.tool, &why);
    let mut event = Event { verdict: Verdict::Deny, reason, rule, message, ..event };
    shorten(&mut event);
    event
}

/// Cuts the event of a check that allows no write down to size.
pub fn shorten(event: &mut Event) {
    let cut = |text: &mut String| {
        if text.len() > AUDITED {
            *text = text[..text.floor_char_boundary(AUDITED)].to_owned();
        }
    };
    event.args_truncated |= event.args_json.len() > AUDITED;
    cut(&mut event.args_json);
    if let Some(Preview { before, after }) = &mut event.preview {
        [before, after].into_iter().for_each(cut);
    }
}
