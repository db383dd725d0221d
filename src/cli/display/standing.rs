//! What would stand, what is about to, and what does.

use std::time::Duration;

use chrono::{DateTime, Utc};

use super::{BAD, Fields, GOOD, STRONG, approval::LABEL_WIDTH, duration, escape, paint, time_until};
use crate::{
    approvers::card::{Card, LOOKALIKE_WARNING, Offer, Scope},
    proto::{self, Approval, StandingApproval},
};

/// How long an approval stands, and for how many later calls.
#[derive(Clone, Copy)]
pub struct Bounds {
    pub duration: Duration,
    pub calls: u32,
}

impl Bounds {
    pub fn of(offer: &Offer) -> Self {
        Self { duration: Duration::from_secs(offer.max_seconds), calls: offer.max_calls }
    }

    pub fn words(self) -> String {
        format!("{} or {}", duration(self.duration), more_calls(self.calls))
    }
}

/// What a person may let stand of a held call, if anything, and the command that does it.
pub fn offer(approval: &Approval) -> Option<String> {
    let card = Card::of(approval);
    let offer = card.offer.as_ref()?;
    let most = Bounds::of(offer);
    let mut fields = held(&card, offer);
    let command = format!("sayso approve {} --for {}", card.outline.code, duration(most.duration));
    fields.prose("at most", &first_of(most)).exact("command", &paint(STRONG, command));
    Some(format!("With --for, later calls within this scope would also run, with nobody asked:\n{}", fields.render()))
}

/// What a person is about to let stand.
pub fn chosen(approval: &Approval, bounds: Bounds) -> Option<String> {
    let card = Card::of(approval);
    let mut fields = held(&card, card.offer.as_ref()?);
    fields.prose("for", &first_of(bounds));
    Some(format!(
        "{}\n{}",
        paint(STRONG, "Later calls within this scope will also run, with nobody asked:"),
        fields.render()
    ))
}

/// One that is in force.
pub fn card(one: &StandingApproval, now: DateTime<Utc>) -> String {
    let [id, code, requester, conversation, agent, approver] =
        [&one.approval_id, &one.code, &one.requester, &one.conversation, &one.agent, &one.approver]
            .map(|value| escape::word(value));
    let mut fields = reach(&Scope::new(&one.rule, &one.tools, &one.scope), &requester, &conversation, &agent);
    let duration = time_until(one.expire_time.and_then(proto::time).unwrap_or_default(), now);
    let left = Bounds { duration, calls: one.calls.saturating_sub(one.uses) };
    fields
        .exact("approver", &approver)
        .prose("left", &format!("{} ({} of {} used)", left.words(), one.uses, one.calls));
    if one.scope.iter().any(|phrase| escape::has_lookalike(phrase)) {
        fields.prose("warning", &paint(BAD, LOOKALIKE_WARNING));
    }
    format!("{}  {}  {id}\n{}", paint(STRONG, code), paint(GOOD, "stands"), fields.render())
}

fn held(card: &Card, offer: &Offer) -> Fields {
    reach(&offer.scope, &card.outline.requester, &card.outline.conversation, &card.agent)
}

/// Says which calls are covered. The arguments are already escaped.
fn reach(scope: &Scope, requester: &str, conversation: &str, agent: &str) -> Fields {
    let tools = if scope.tools.is_empty() { "every tool".into() } else { scope.tools.join(", ") };
    let mut fields = Fields::new(LABEL_WIDTH);
    fields
        .items("scope", &scope.phrases)
        .exact("rule", &scope.rule)
        .exact("tools", &tools)
        .exact("requester", requester)
        .exact("conversation", conversation)
        .exact("agent", agent);
    fields
}

fn first_of(bounds: Bounds) -> String {
    format!("{}, whichever comes first", bounds.words())
}

fn more_calls(count: u32) -> String {
    format!("{count} more call{}", if count == 1 { "" } else { "s" })
}
