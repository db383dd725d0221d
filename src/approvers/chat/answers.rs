//! Turns people's clicks, replies and commands into calls of RecordApproval. Their requests are already verified.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use sayso_core::{approval::Meaning, call::limits};
use tokio::time::{Instant, sleep};
use tonic::Code;

use super::{ChatError, ChatFrontend, Click, Place, PrivateMessage, SendTime, Service, tracker::TrackedApproval};
use crate::{
    approvers::card::Status,
    client::Failure,
    proto::{self, Outcome, Reason, RecordApprovalRequest, Reply, Shown, record_approval_request::Answer},
};

/// How long an answer is retried while the chat service or the sidecar is unavailable.
const RETRY_FOR: Duration = Duration::from_secs(20);
const NOT_RECORDED: &str =
    "Your answer may not have been recorded, because of a passing fault. If the card does not change, answer again.";
const REFUSED: &str =
    "Your answer was not recorded, because of a fault. Whoever runs this app will find the cause in its log.";

/// Something that a person did in the chat.
pub struct Incoming<U> {
    pub user: U,
    pub place: Place,
    pub action: Action,
}

pub enum Action {
    Click(Click),
    /// A message, which is usually meant for someone else, and when it was sent.
    Reply(String, SendTime),
    /// `/approve` or `/deny` and what followed it, which is always meant for this app.
    Command(String, SendTime),
}

pub(super) fn notice(text: &str) -> Option<PrivateMessage> {
    Some(PrivateMessage::saying(text))
}

/// Retries `step` after a transient error or a rate limit. That is safe, because a repeated vote counts once.
async fn with_retries<T, F: Future<Output = Result<T, ChatError>>>(
    mut step: impl FnMut() -> F,
) -> Result<T, ChatError> {
    let deadline = Instant::now() + RETRY_FOR;
    loop {
        let outcome = step().await;
        let wait = match &outcome {
            Err(ChatError::RateLimited(wait)) => *wait,
            Err(ChatError::Transient(_)) => Duration::from_secs(1),
            _ => return outcome,
        };
        if Instant::now() + wait > deadline {
            return outcome;
        }
        sleep(wait).await;
    }
}

impl From<Failure> for ChatError {
    fn from(failure: Failure) -> Self {
        if failure.is_transient() { Self::Transient(failure.to_string()) } else { Self::Refused(failure.to_string()) }
    }
}

impl<S: Service> ChatFrontend<S> {
    /// Handles the action in the background, because the chat service expects its request to be answered at once.
    pub fn handle(self: &Arc<Self>, incoming: Incoming<S::User>) {
        let frontend = self.clone();
        tokio::spawn(async move {
            let outcome = with_retries(|| frontend.process(&incoming)).await.unwrap_or_else(|error| {
                tracing::error!(%error, "an answer was not recorded");
                notice(if matches!(error, ChatError::Refused(_)) { REFUSED } else { NOT_RECORDED })
            });
            let Some(message) = outcome else { return };
            if let Err(error) =
                with_retries(|| frontend.service.send_private(&incoming.place, &incoming.user, &message)).await
            {
                tracing::error!(%error, "cannot tell someone what became of their answer");
            }
        });
    }

    async fn process(&self, incoming: &Incoming<S::User>) -> Result<Option<PrivateMessage>, ChatError> {
        let (text, sent, is_command) = match &incoming.action {
            Action::Click(click) => {
                return match self.service.identify(&incoming.user).await? {
                    Ok(subject) => self.click(subject, &incoming.place, click).await,
                    Err(why) => Ok(notice(why)),
                };
            }
            Action::Reply(text, sent) => (text, *sent, false),
            Action::Command(text, sent) => (text, *sent, true),
        };
        let (code, rejects) = match Meaning::of(text) {
            Meaning::Approve(code) => (code, false),
            Meaning::Reject(code) => (code, true),
            Meaning::Other => {
                return Ok(notice(
                    "Write /approve alone or with a card's code, or /deny with an optional code and reason.",
                )
                .filter(|_| is_command));
            }
        };
        let mut nearby = self.cards_at(&incoming.place).await;
        let send_time = sent.by_sidecar_clock(&nearby);
        // A message in a channel cannot answer a card that belongs to one of the channel's threads.
        if !is_command && incoming.place.thread.is_none() {
            nearby.retain(|entry| S::place(&entry.conversation).as_ref() == Some(&incoming.place));
        }
        let is_named = |entry: &&TrackedApproval| code.as_ref().is_some_and(|code| code.as_str() == entry.code);
        let was_open = |entry: &&TrackedApproval| {
            entry.raised < send_time
                && (send_time <= entry.pending_until || (rejects && entry.status == Status::Approved))
        };
        let candidates: Vec<_> = if nearby.iter().any(|entry| is_named(&entry)) {
            nearby.iter().filter(is_named).collect()
        } else {
            nearby.iter().filter(was_open).collect()
        };
        let conversations: BTreeSet<_> = candidates.iter().map(|entry| &entry.conversation).collect();
        let conversation = match Vec::from_iter(conversations)[..] {
            [] => return Ok(notice("Nothing here is waiting for an answer.").filter(|_| is_command)),
            [only] => only.clone(),
            _ => {
                return Ok(notice(
                    "Several calls are waiting here. Add the code from the one that you mean, or use its buttons.",
                ));
            }
        };
        let subject = match self.service.identify(&incoming.user).await? {
            Ok(subject) => subject,
            Err(why) => return Ok(notice(why)),
        };
        let shown = candidates.iter().filter(|entry| entry.is_whole && sent.follows_card(entry));
        let shown = shown.map(|entry| entry.id.clone()).take(limits::LIST.0);
        let text = text[..text.floor_char_boundary(limits::TEXT.0)].to_owned();
        let reply = Reply {
            conversation,
            text,
            send_time: Some(proto::timestamp(send_time)),
            shown: Some(Shown { approval_ids: shown.collect() }),
        };
        self.record(subject, Answer::Reply(reply), is_command).await
    }

    /// Returns the approvals whose cards are in this place. Just after a start, it first waits for them to be located.
    pub(super) async fn cards_at(&self, place: &Place) -> Vec<TrackedApproval> {
        let deadline = Instant::now() + RETRY_FOR / 2;
        while self.tracker.lock().has_unlocated_card_in(&place.channel) && Instant::now() < deadline {
            sleep(Duration::from_millis(50)).await;
        }
        self.tracker.lock().at(place)
    }

    /// A recorded answer shows on its card. One that may be given far from the card `needs_notice` too.
    pub(super) async fn record(
        &self,
        subject: String,
        answer: Answer,
        needs_notice: bool,
    ) -> Result<Option<PrivateMessage>, ChatError> {
        let request = RecordApprovalRequest { subject, answer: Some(answer), groups: Vec::new() };
        let response = match self.sidecar.call(self.sidecar.approvals().record_approval(request)).await {
            // This failure is about what the person entered. The others are for the log alone.
            Err(failure) if failure.code == Code::InvalidArgument => {
                return Ok(notice(&format!("Nothing was recorded: {failure}.")));
            }
            response => response?,
        };
        Ok(match response.outcome() {
            Outcome::Refused if needs_notice || response.reason() != Reason::NothingPending => {
                notice(&response.message)
            }
            Outcome::Recorded if needs_notice => notice(&response.message),
            _ => notice("Nothing here is waiting for your answer.").filter(|_| needs_notice),
        })
    }
}
