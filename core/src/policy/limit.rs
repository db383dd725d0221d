//! A `limit` rule: so many allowed calls in a sliding window.

use serde::{Deserialize, Serialize};

use super::{
    Denial,
    file::{self, By},
    rules::Rule,
};
use crate::{
    call::Subject,
    digest::sha256_of_parts,
    reason::Reason,
    time::{Span, Time, in_words},
};

/// A limit's `calls` is bounded because the store keeps a record for each call in a window.
pub(super) const MOST_CALLS: u32 = 10_000;

/// A limit as it applies to one call.
pub struct Limit {
    /// Calls with the same window id count against the same limit.
    pub window: String,
    pub per: Span,
    pub calls: u64,
    pub denial: Denial,
}

/// One allowed call, in one window. Stored as JSON, in the journal too.
#[derive(Clone, Serialize, Deserialize)]
pub struct CountedCall {
    pub window: String,
    pub decision_id: String,
    pub time: Time,
    pub expire_time: Time,
}

impl Limit {
    pub(super) fn new(rule: &Rule, written: file::Limit, agent: &str, requester: &Subject) -> Self {
        let who = if written.by == Some(By::Requester) { requester.as_str() } else { "" };
        let calls = written.calls;
        let per = written.per.0;
        let length = in_words(per);
        Self {
            window: sha256_of_parts([&rule.name, agent, who])[..32].to_owned(),
            per,
            calls: calls.into(),
            denial: rule.denial(Reason::RateLimited, &format!("allows {calls} such calls in {length}")),
        }
    }

    /// How long until there is room for a call, if the call that would have to leave the window was made `then`.
    pub fn wait(&self, then: Time, now: Time) -> Option<Span> {
        Some(then + self.per - now).filter(|wait| *wait > Span::zero())
    }

    pub fn counted_call(&self, decision_id: &str, now: Time) -> CountedCall {
        let window = self.window.clone();
        let decision_id = decision_id.to_owned();
        CountedCall { window, decision_id, time: now, expire_time: now + self.per }
    }
}
