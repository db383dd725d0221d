//! What the audit is told.

use crate::{
    approval::Approval,
    audit::Event,
    call::limits::AUDITED,
    proto::{EventKind, Preview},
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

/// Cuts the event of a read or a denied call down to size.
pub fn shorten(event: &mut Event) {
    let cut = |text: &mut String| text.truncate(text.floor_char_boundary(AUDITED));
    event.args_truncated = event.args_json.len() > AUDITED;
    cut(&mut event.args_json);
    if let Some(Preview { before, after }) = &mut event.preview {
        [before, after].into_iter().for_each(cut);
    }
}
