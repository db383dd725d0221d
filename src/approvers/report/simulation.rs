//! What one `remember` rule would have done, had people let every approval stand for as long as it offers.

use std::collections::{BTreeSet, HashMap};

use sayso_core::{
    approval::Approval,
    time::{Span, Time},
};

/// The bounds of a suggested rule.
pub const DURATION: Span = Span::hours(1);
pub const CALLS: u32 = 50;

/// A held call, as the rule would have seen it.
pub struct Question {
    pub approval_id: String,
    /// A digest of all that makes two calls the same call.
    pub call: String,
    /// A digest of each phrase, with the requester and the conversation.
    pub phrases: Vec<String>,
    pub holds_secret: bool,
}

struct Standing {
    phrases: Vec<String>,
    expire_time: Time,
    uses: u32,
}

#[derive(Default)]
pub struct Simulation {
    /// The questions that would not have been asked, and those of them that people rejected or changed.
    pub saved: u64,
    pub unwanted: u64,
    /// The open questions by their approvals' ids. `None` for one that would not have been asked.
    open: HashMap<String, Option<Question>>,
    standing: HashMap<String, Standing>,
    /// The ids of those that hold each phrase. Ids sort by age.
    by_phrase: HashMap<String, BTreeSet<String>>,
    /// Until when each rejected call is asked about, whatever stands.
    rejected: HashMap<String, Time>,
    next_sweep: Time,
}

impl Simulation {
    pub fn raise(&mut self, question: Question, now: Time) {
        self.sweep(now);
        let was_rejected = self.rejected.get(&question.call).is_some_and(|until| now < *until);
        let covering = self.covering(&question.phrases, now).filter(|_| !was_rejected);
        for id in covering.iter().flatten() {
            self.standing.entry(id.clone()).and_modify(|standing| standing.uses += 1);
        }
        self.saved += u64::from(covering.is_some());
        self.open.insert(question.approval_id.clone(), covering.is_none().then_some(question));
    }

    pub fn approve(&mut self, id: &str, now: Time) {
        let Some(Some(Question { phrases, holds_secret: false, .. })) = self.open.get(id) else { return };
        for phrase in phrases {
            self.by_phrase.entry(phrase.clone()).or_default().insert(id.to_owned());
        }
        self.standing
            .insert(id.to_owned(), Standing { phrases: phrases.clone(), expire_time: now + DURATION, uses: 0 });
    }

    /// A person rejected the call, or changed it.
    pub fn reject(&mut self, id: &str, now: Time) {
        match self.open.remove(id) {
            Some(Some(question)) => {
                self.standing.remove(id);
                self.rejected.insert(question.call, now + Approval::KEPT_FOR);
            }
            Some(None) => self.unwanted += 1,
            None => {}
        }
    }

    /// The approval was spent, if the call `ran`, or else it expired or was cancelled.
    pub fn close(&mut self, id: &str, ran: bool) {
        if let Some(question) = self.open.remove(id).flatten().filter(|_| ran) {
            self.rejected.remove(&question.call);
        }
    }

    /// The ids of those that hold every phrase between them, chosen as the gate chooses them.
    fn covering(&self, phrases: &[String], now: Time) -> Option<Vec<String>> {
        let in_force = |id: &String| self.standing.get(id).filter(|one| one.uses < CALLS && now < one.expire_time);
        let mut found = Vec::new();
        for phrase in phrases {
            if !found.iter().filter_map(in_force).any(|one| one.phrases.contains(phrase)) {
                found.push(self.by_phrase.get(phrase)?.iter().find(|id| in_force(id).is_some())?.clone());
            }
        }
        Some(found)
    }

    /// Forgets what has run out, so that memory does not grow with the length of the history.
    fn sweep(&mut self, now: Time) {
        if now < self.next_sweep {
            return;
        }
        self.next_sweep = now + DURATION;
        self.standing.retain(|_, standing| now < standing.expire_time);
        self.rejected.retain(|_, until| now < *until);
        self.by_phrase.retain(|_, ids| {
            ids.retain(|id| self.standing.contains_key(id));
            !ids.is_empty()
        });
    }
}
