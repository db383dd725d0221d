//! Takes the waiting calls one after another, and sends each answer.

use std::{collections::HashMap, slice, sync::Arc, time::Duration};

use anyhow::Result;
use sayso_core::call::limits;
use tokio::{
    sync::watch,
    time::{Instant, timeout},
};

use super::{
    inbox::Inbox,
    keys::Key,
    person::Person,
    questions::{self, Reply, next_change},
    terminal::Terminal,
};
use crate::{
    approvers::card::Outline,
    cli::{
        connection::Client,
        decision,
        display::{FAINT, WAITING, escape, paint},
        report,
    },
    proto::{Approval, record_approval_request::Answer},
};

/// For this long after a shown call has gone, the person may still be about to answer it.
const LATE_KEY_TIME: Duration = Duration::from_secs(15);
/// How long the sidecar gets to tell of an answer that it has taken, or to say why a call has gone.
const NEWS_TIME: Duration = Duration::from_secs(2);

pub struct Session<'a> {
    client: &'a Client,
    person: &'a Person,
    terminal: Terminal,
    inbox: watch::Receiver<Inbox>,
    stand_for: Option<Duration>,
    json: bool,
    /// How many reminders each skipped call had, so that the next one brings it back.
    skipped: HashMap<String, u32>,
    /// When a call last went while it was shown, unless the person has pressed Enter since.
    gone_time: Option<Instant>,
}

impl<'a> Session<'a> {
    pub fn new(
        client: &'a Client,
        person: &'a Person,
        terminal: Terminal,
        inbox: watch::Receiver<Inbox>,
        stand_for: Option<Duration>,
        json: bool,
    ) -> Self {
        Self { client, person, terminal, inbox, stand_for, json, skipped: HashMap::new(), gone_time: None }
    }

    /// Returns when the person quits.
    pub async fn run(mut self) -> Result<()> {
        while let Some(held) = self.next_call().await {
            let asking = questions::ask(&mut self.terminal, &held, self.stand_for, self.inbox.clone());
            let reply = tokio::select! {
                biased;
                _ = first_gone(&mut self.inbox, slice::from_ref(&*held)) => None,
                reply = asking => Some(reply?),
            };
            match reply {
                None => self.say_why_gone(&held).await,
                Some(Reply::Send(answer)) => drop(self.send(answer, &held).await),
                Some(Reply::Stand(answer)) => {
                    if self.send(answer, &held).await {
                        self.offer_covered_calls(&held).await;
                    }
                }
                Some(Reply::Skip) => drop(self.skipped.insert(held.id.clone(), held.reminders)),
                Some(Reply::Quit) => break,
            }
        }
        Ok(())
    }

    /// Waits for a call that is to be shown. Returns `None` if the person quits.
    async fn next_call(&mut self) -> Option<Arc<Approval>> {
        let mut needs_enter = false;
        loop {
            let status = {
                let inbox = self.inbox.borrow_and_update();
                let is_skipped = |held: &Approval| self.skipped.get(&held.id) == Some(&held.reminders);
                let next = inbox.calls().find(|held| !is_skipped(held));
                needs_enter = next.is_some()
                    && (needs_enter || self.gone_time.is_some_and(|time| time.elapsed() < LATE_KEY_TIME));
                match next {
                    Some(_) if needs_enter => "A call is waiting. Press Enter to see it.".into(),
                    Some(held) => {
                        self.terminal.erase_prompt();
                        return Some(held.clone());
                    }
                    None => paint(FAINT, idle_status(&inbox)),
                }
            };
            self.terminal.prompt(&status);
            tokio::select! {
                () = next_change(&mut self.inbox) => {}
                key = self.terminal.key() => match key {
                    Key::Typed('q' | 'Q') => return None,
                    Key::Enter if needs_enter => {
                        needs_enter = false;
                        self.gone_time = None;
                    }
                    Key::Enter => self.skipped.clear(),
                    _ => {}
                },
            }
        }
    }

    /// Returns whether the sidecar took it. If not, the call is still in the inbox, and is shown again.
    async fn send(&mut self, answer: Answer, held: &Approval) -> bool {
        if let Err(error) = decision::record(self.client, Some(self.person.subject.clone()), answer, self.json).await {
            report(&error);
            return false;
        }
        timeout(NEWS_TIME, first_gone(&mut self.inbox, slice::from_ref(held))).await.ok();
        true
    }

    /// A standing approval does not release calls that were already held, though each has an agent waiting on it.
    async fn offer_covered_calls(&mut self, standing: &Approval) {
        loop {
            let calls: Vec<Approval> = {
                let inbox = self.inbox.borrow();
                let covered = inbox.calls().filter(|held| covers(standing, held));
                covered.take(limits::LIST.0).map(|held| Approval::clone(held)).collect()
            };
            let Some(first) = calls.first() else { return };
            tokio::select! {
                biased;
                gone = first_gone(&mut self.inbox, &calls) => self.say_why_gone(gone).await,
                answer = questions::approve_too(&mut self.terminal, &calls) => {
                    if let Some(answer) = answer {
                        self.send(answer, first).await;
                    }
                    return;
                }
            }
        }
    }

    async fn say_why_gone(&mut self, held: &Approval) {
        self.terminal.end_line();
        let why = if self.inbox.borrow().is_offline {
            "The sidecar has gone; the call will be shown again if it still waits".into()
        } else {
            match timeout(NEWS_TIME, self.client.approval(&held.id)).await {
                Ok(Ok(Some(now))) => Outline::of(&now).headline,
                _ => "It no longer waits for you".into(),
            }
        };
        self.terminal.say(&paint(WAITING, format!("{}: {why}.", escape::word(&held.code))));
        self.gone_time = Some(Instant::now());
    }
}

/// Returns the first of the calls to leave the inbox.
async fn first_gone<'a>(inbox: &mut watch::Receiver<Inbox>, calls: &'a [Approval]) -> &'a Approval {
    loop {
        if let Some(gone) = calls.iter().find(|held| !inbox.borrow().holds(held)) {
            return gone;
        }
        next_change(inbox).await;
    }
}

/// Any call that the inbox still holds has been skipped.
fn idle_status(inbox: &Inbox) -> String {
    match (inbox.calls().count(), inbox.count_for_others()) {
        _ if inbox.is_offline => "The sidecar is not answering. Waiting for it to come back; q quits.".into(),
        (0, 0) => "Waiting for calls; q quits.".into(),
        (0, others) => format!("Waiting for calls ({others} held for other people); q quits."),
        (skipped, _) => format!("Waiting for calls; Enter shows the {skipped} that you skipped, q quits."),
    }
}

/// Whether `held` would have run unasked, had it come after `standing` was made to stand.
fn covers(standing: &Approval, held: &Approval) -> bool {
    let (Some(stands), Some(offer)) = (&standing.offer, &held.offer) else { return false };
    held.id != standing.id
        && held.agent == standing.agent
        && held.requester == standing.requester
        && held.conversation == standing.conversation
        && offer.rule == stands.rule
        && offer.scope.iter().all(|phrase| stands.scope.contains(phrase))
        && held.earlier_rejection.is_none()
        && !held.abridged
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::proto::{StandingOffer, Vote};

    fn offer(rule: &str, scope: &[&str]) -> Option<StandingOffer> {
        let scope = scope.iter().map(|phrase| phrase.to_string()).collect();
        Some(StandingOffer { rule: rule.into(), scope, ..StandingOffer::default() })
    }

    #[test]
    fn a_call_is_covered_only_if_it_would_have_run_unasked() {
        let standing = Approval { id: "first".into(), offer: offer("work", &["edit", "test"]), ..Approval::default() };
        let held = || Approval { id: "second".into(), offer: offer("work", &["test"]), ..Approval::default() };
        assert!(covers(&standing, &held()));
        for other in [
            standing.clone(),
            Approval { offer: None, ..held() },
            Approval { offer: offer("work", &["test", "push"]), ..held() },
            Approval { offer: offer("other", &["test"]), ..held() },
            Approval { agent: "other".into(), ..held() },
            Approval { requester: "other".into(), ..held() },
            Approval { conversation: "other".into(), ..held() },
            Approval { earlier_rejection: Some(Vote::default()), ..held() },
            Approval { abridged: true, ..held() },
        ] {
            assert!(!covers(&standing, &other), "{other:?}");
        }
    }
}
