//! What the audit is told.

use crate::{
    approval::{Approval, Vote},
    audit::Event,
    call::limits::AUDITED,
    identity::{Caller, Grant},
    proto::{EventKind, Preview, Reason},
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
