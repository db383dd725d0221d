//! Clicks, typed replies and commands, from a request that has been verified to RecordApproval.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use sayso_core::{approval::Meaning, call::limits};
use tokio::time::{Instant, sleep};

use super::{Button, Desk, Place, Sent, Service, Sheet, Trouble, board::Entry};
use crate::{
    approvers::card::Status,
    client::{Failure, escape},
    proto::{
        self, Choice, CreateConsoleLinkRequest, Decision, Decisions, Outcome, Reason, RecordApprovalRequest, Reply,
        Shown, record_approval_request::Answer,
    },
};

/// How long an answer waits for a service or a sidecar that is away.
const PATIENCE: Duration = Duration::from_secs(20);
const NOT_RECORDED: &str =
    "Your answer may not have been recorded, because of a passing fault. If the card does not change, answer again.";

pub struct Heard<U> {
    pub user: U,
    pub place: Place,
    pub said: Said,
}

pub enum Said {
    Click(Button, String),
    /// A message, which is usually meant for someone else, and when it was sent.
    Reply(String, Sent),
    /// `/approve` or `/deny` and what followed it, which is always meant for this app.
    Command(String, Sent),
}

/// What to tell the person, if anything, and a link for them alone.
type Told = Option<(String, Option<String>)>;

fn tell(text: &str) -> Told {
    Some((escape::text(text).into_owned(), None))
}

/// Voting twice counts once, so every step here is safe to repeat.
async fn patiently<T, F: Future<Output = Result<T, Trouble>>>(mut step: impl FnMut() -> F) -> Result<T, Trouble> {
    let deadline = Instant::now() + PATIENCE;
    loop {
        let outcome = step().await;
        let wait = match &outcome {
            Err(Trouble::Limited(wait)) => *wait,
            Err(Trouble::Passing(_)) => Duration::from_secs(1),
            _ => return outcome,
        };
        if Instant::now() + wait > deadline {
            return outcome;
        }
        sleep(wait).await;
    }
}

impl From<Failure> for Trouble {
    fn from(failure: Failure) -> Self {
        if failure.is_interruption() { Self::Passing(failure.to_string()) } else { Self::Refused(failure.to_string()) }
    }
}

impl<S: Service> Desk<S> {
    /// The service wants its answer at once, so the work goes on after it.
    pub fn hear(self: &Arc<Self>, heard: Heard<S::User>) {
        let desk = self.clone();
        tokio::spawn(async move {
            let told = patiently(|| desk.consider(&heard)).await.unwrap_or_else(|trouble| {
                tracing::error!(error = %trouble, "an answer was not recorded");
                tell(NOT_RECORDED)
            });
            let Some((text, link)) = told else { return };
            if let Err(trouble) =
                patiently(|| desk.service.whisper(&heard.place, &heard.user, &text, link.as_deref())).await
            {
                tracing::error!(error = %trouble, "cannot tell someone what became of their answer");
            }
        });
    }

    async fn consider(&self, heard: &Heard<S::User>) -> Result<Told, Trouble> {
        let (text, sent, is_command) = match &heard.said {
            Said::Click(button, id) => {
                return match self.service.identify(&heard.user).await? {
                    Ok(subject) => self.click(subject, *button, id).await,
                    Err(why) => Ok(tell(why)),
                };
            }
            Said::Reply(text, sent) => (text, *sent, false),
            Said::Command(text, sent) => (text, *sent, true),
        };
        let (code, rejects) = match Meaning::of(text) {
            Meaning::Approve(code) => (code, false),
            Meaning::Reject(code) => (code, true),
            Meaning::Other => {
                return Ok(tell(
                    "Write /approve alone or with a card's code, or /deny with an optional code and reason.",
                )
                .filter(|_| is_command));
            }
        };
        let mut near = self.cards_at(&heard.place).await;
        let send_time = sent.by_sidecar_clock(&near);
        // A remark in a channel is about no card in its threads.
        if !is_command && heard.place.thread.is_none() {
            near.retain(|entry| S::place(&entry.conversation).as_ref() == Some(&heard.place));
        }
        let is_named = |entry: &&Entry| code.as_ref().is_some_and(|code| code.as_str() == entry.code);
        let was_open = |entry: &&Entry| {
            entry.raised < send_time
                && (send_time <= entry.pending_until || (rejects && entry.status == Status::Approved))
        };
        let meant: Vec<_> = if near.iter().any(|entry| is_named(&entry)) {
            near.iter().filter(is_named).collect()
        } else {
            near.iter().filter(was_open).collect()
        };
        let conversations: BTreeSet<_> = meant.iter().map(|entry| &entry.conversation).collect();
        let conversation = match Vec::from_iter(conversations)[..] {
            [] => return Ok(tell("Nothing here is waiting for an answer.").filter(|_| is_command)),
            [only] => only.clone(),
            _ => {
                return Ok(tell(
                    "Several calls are waiting here. Add the code from the one that you mean, or use its buttons.",
                ));
            }
        };
        let subject = match self.service.identify(&heard.user).await? {
            Ok(subject) => subject,
            Err(why) => return Ok(tell(why)),
        };
        let shown = meant.iter().filter(|entry| entry.is_whole && sent.follows_card(entry));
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

    /// Just after a start, the cards here may not all have been found.
    async fn cards_at(&self, place: &Place) -> Vec<Entry> {
        let deadline = Instant::now() + PATIENCE / 2;
        while self.board.lock().is_looking_in(&place.channel) && Instant::now() < deadline {
            sleep(Duration::from_millis(50)).await;
        }
        self.board.lock().at(place)
    }

    /// A button says only which approval it is about. What it may do is looked up again.
    async fn click(&self, subject: String, button: Button, id: &str) -> Result<Told, Trouble> {
        let approval = self.sidecar.approval(id).await?;
        let Some(approval) =
            approval.filter(|approval| self.filter.agent.is_empty() || approval.agent == self.filter.agent)
        else {
            return Ok(tell("There is no such approval any more. Nothing was recorded."));
        };
        self.board.lock().enqueue(id, false);
        self.changed.notify_one();
        let choice = match button {
            Button::Deny => Choice::Reject,
            Button::Approve if !Status::of(&approval).is_open() || Sheet::of(&approval).is_whole => Choice::Approve,
            Button::Approve | Button::Console => {
                let request = CreateConsoleLinkRequest { subject, groups: Vec::new(), approval_id: approval.id };
                let link = self.sidecar.call(self.sidecar.console().create_console_link(request)).await?;
                return Ok(Some((
                    "This call can be approved only in the console. The link is yours alone, and works once.".into(),
                    Some(link.url),
                )));
            }
        };
        let items = vec![Decision { approval_id: approval.id, choice: choice.into(), message: String::new() }];
        self.record(subject, Answer::Decisions(Decisions { items }), false).await
    }

    /// A recorded answer shows on its card. A command, which may be typed far from that, is also told so.
    async fn record(&self, subject: String, answer: Answer, is_command: bool) -> Result<Told, Trouble> {
        let request = RecordApprovalRequest { subject, answer: Some(answer), groups: Vec::new() };
        let response = self.sidecar.call(self.sidecar.approvals().record_approval(request)).await?;
        Ok(match response.outcome() {
            Outcome::Refused if is_command || response.reason() != Reason::NothingPending => tell(&response.message),
            Outcome::Recorded if is_command => tell(&response.message),
            _ => tell("Nothing here is waiting for your answer.").filter(|_| is_command),
        })
    }
}
