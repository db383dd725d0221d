//! Reminders, and word to stand-ins. Each is a new message under the card, because an edit notifies nobody.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use super::{ChatError, ChatFrontend, Place, PostedCard, Service, tracker::TrackedApproval};
use crate::{approvers::card::Status, client::escape, proto::Approval};

const MAX_MENTIONS: usize = 20;
/// Each mention takes a request, and a rate limit would hold up new cards, so the answers are kept this long.
const KEEP_MENTIONS_FOR: Duration = Duration::from_secs(600);

/// What the service said of each channel and address, and when.
pub type KnownMentions = HashMap<(String, String), (Option<String>, Instant)>;

pub struct Reminder {
    /// It is stored with the message, by which a later process knows that this one was sent.
    pub id: String,
    /// It has none of the agent's text, since it goes where markup counts.
    text: String,
}

impl Reminder {
    pub fn text_with(&self, mentions: &[String]) -> String {
        [mentions, std::slice::from_ref(&self.text)].concat().join(" ")
    }
}

/// Returns the latest of each kind. Those that fell due while nothing could be sent are not made up for.
fn due(approval: &Approval) -> Vec<Reminder> {
    // Under a freeze, an answer would not let the call run.
    if Status::of(approval) != Status::Waiting || approval.freeze.is_some() {
        return Vec::new();
    }
    let Approval { id, reminders, .. } = approval;
    let code = escape::word(&approval.code);
    let lacks_requester = approval.waiting_for.first().is_some_and(|people| people.starts_with(&approval.requester));
    let step_in = (approval.may_step_in && lacks_requester).then(|| Reminder {
        id: format!("{id}/step-in"),
        text: format!("Stand-ins may now answer {code} for its requester."),
    });
    let again = (*reminders > 0).then(|| Reminder {
        id: format!("{id}/reminder-{reminders}"),
        text: format!("Reminder {reminders}: {code} is still waiting for an answer."),
    });
    step_in.into_iter().chain(again).collect()
}

/// The agent may name the requester, and the name goes into a request's path.
fn is_plain_address(subject: &str) -> bool {
    subject.contains('@') && subject.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"@._+-'".contains(&byte))
}

impl<S: Service> ChatFrontend<S> {
    pub(super) async fn remind(
        &self,
        entry: &TrackedApproval,
        approval: &Approval,
        card: &PostedCard,
    ) -> Result<(), ChatError> {
        let place = Place { channel: card.channel.clone(), thread: Some(card.thread.clone()) };
        for reminder in due(approval).into_iter().filter(|reminder| !entry.reminded.contains(&reminder.id)) {
            // It may be there from before a restart, or from a request whose answer was lost.
            if unless_refused(self.service.find(&place, &reminder.id, entry.raised).await)?.is_none() {
                let mut mentions = Vec::new();
                for email in approval.may_answer.iter().filter(|subject| is_plain_address(subject)).take(MAX_MENTIONS) {
                    mentions.extend(self.mention(&place, email).await?);
                }
                self.service.remind(&place, &reminder, &mentions).await?;
            }
            self.tracker.lock().set_reminded(&entry.id, reminder.id);
        }
        Ok(())
    }

    async fn mention(&self, place: &Place, email: &str) -> Result<Option<String>, ChatError> {
        let key = (place.channel.clone(), email.to_owned());
        self.mentions.lock().retain(|_, (_, time)| time.elapsed() < KEEP_MENTIONS_FOR);
        if let Some((mention, _)) = self.mentions.lock().get(&key) {
            return Ok(mention.clone());
        }
        let mention = unless_refused(self.service.mention(place, email).await)?;
        self.mentions.lock().insert(key, (mention.clone(), Instant::now()));
        Ok(mention)
    }
}

/// A service refuses a search for what it does not have.
fn unless_refused<T>(found: Result<Option<T>, ChatError>) -> Result<Option<T>, ChatError> {
    match found {
        Err(ChatError::Refused(_)) => Ok(None),
        found => found,
    }
}
