//! What the audit is told.

use sayso_core::{
    approval::{Approval, Vote},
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

pub fn vote_withdrawn(approval: &Approval, vote: &Vote) -> Event {
    Event {
        actor: vote.subject.to_string(),
        reason: Reason::RoleTooLow,
        message: format!("The approval of {} no longer counts, since they have lost the role.", vote.subject),
        ..about(approval, EventKind::DecisionRefused)
    }
}

/// An event about an allowed call. Its arguments are in the event of its check.
pub fn about_grant(grant: &Grant, kind: EventKind) -> Event {
    Event {
        agent: grant.agent.clone(),
        requester: grant.requester.to_string(),
        conversation: grant.conversation.clone(),
        tool: grant.tool.clone(),
        level: Some(grant.level),
        decision_id: grant.decision_id.clone(),
        approval_id: grant.approval_id.clone().unwrap_or_default(),
        ..Event::new(kind)
    }
}

/// The event, as this caller's doing.
pub fn by(caller: &Caller, event: Event) -> Event {
    Event { actor: caller.actor().to_owned(), credential: caller.credential.clone(), ..event }
}

/// Completes a check's event with a verdict other than a denial.
pub fn concluded(event: Event, verdict: Verdict, reason: Reason) -> Event {
    let mut event = Event { verdict, reason, message: String::new(), ..event };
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
    event.args_truncated = event.args_json.len() > AUDITED;
    cut(&mut event.args_json);
    if let Some(Preview { before, after }) = &mut event.preview {
        [before, after].into_iter().for_each(cut);
    }
}
