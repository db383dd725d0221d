//! What a click on a button of a card or a form comes to.
//!
//! A button names its approvals, whose calls never change. What it may do is worked out from them as they are now.

use sayso_core::time::Time;

use super::{
    Button, ChatCard, ChatError, ChatFrontend, Entries, Place, PrivateMessage, Service,
    answers::notice,
    forms::{change, several, standing},
};
use crate::{
    approvers::card::Status,
    proto::{Approval, Choice, CreateConsoleLinkRequest, Decision, Decisions, record_approval_request::Answer},
};

const NO_SUCH_APPROVAL: &str = "There is no such approval any more. Nothing was recorded.";

pub struct Click {
    pub button: Button,
    /// An approval's id. A form's button adds what the form showed, after a space.
    pub value: String,
    pub entries: Entries,
    /// When the message that has the button was posted, which tells it from the others in its channel.
    pub message_time: Option<Time>,
}

/// What a click leads to, unless it is refused with a sentence for the person.
pub enum Step {
    Ask(PrivateMessage),
    Record(Answer),
}

fn decide(approvals: &[Approval], choice: Choice) -> Answer {
    let decision = |approval: &Approval| Decision {
        approval_id: approval.id.clone(),
        choice: choice.into(),
        ..Decision::default()
    };
    Answer::Decisions(Decisions { items: approvals.iter().map(decision).collect() })
}

/// The sidecar explains why a closed approval cannot be approved, so only an open one is held back.
fn is_withheld(approval: &Approval) -> bool {
    Status::of(approval).is_open() && !ChatCard::of(approval).is_whole
}

impl<S: Service> ChatFrontend<S> {
    pub(super) async fn click(
        &self,
        subject: String,
        place: &Place,
        click: &Click,
    ) -> Result<Option<PrivateMessage>, ChatError> {
        let Click { button, entries, .. } = click;
        let (id, shown) = click.value.split_once(' ').unwrap_or((&click.value, ""));
        let Some(approval) = self.own_approval(id).await? else { return Ok(notice(NO_SUCH_APPROVAL)) };
        if click.message_time.is_some_and(|time| self.tracker.lock().is_card_of_another(&place.channel, time, id)) {
            return Ok(notice("That button is for another call than its card shows. Nothing was recorded."));
        }
        self.tracker.lock().enqueue(id, false);
        self.changed.notify_one();
        let step = match button {
            Button::Deny => Ok(Step::Record(decide(&[approval], Choice::Reject))),
            Button::Several => self.choose_several(&subject, place).await?,
            Button::ApproveChosen => self.answer_chosen(shown, entries, Choice::Approve).await?,
            Button::DenyChosen => self.answer_chosen(shown, entries, Choice::Reject).await?,
            Button::Console => return self.console_link(subject, approval).await.map(Some),
            _ if is_withheld(&approval) => return self.console_link(subject, approval).await.map(Some),
            Button::Approve => Ok(Step::Record(decide(&[approval], Choice::Approve))),
            Button::Stand => standing::form(&approval).map(Step::Ask),
            Button::ConfirmStand => standing::answer(&approval, shown, entries).map(Step::Record),
            Button::Change => change::form(&approval).map(Step::Ask),
            Button::ReviewChange => change::review(&approval, entries).map(Step::Ask),
            Button::ConfirmChange => change::answer(&approval, shown).map(Step::Record),
        };
        match step {
            Ok(Step::Ask(form)) => Ok(Some(form)),
            // A form stays as it is, so its answer needs a word of its own.
            Ok(Step::Record(answer)) => {
                self.record(subject, answer, !matches!(button, Button::Approve | Button::Deny)).await
            }
            Err(why) => Ok(notice(&why)),
        }
    }

    async fn own_approval(&self, id: &str) -> Result<Option<Approval>, ChatError> {
        let approval = self.sidecar.approval(id).await?;
        Ok(approval.filter(|approval| self.filter.agent.is_empty() || approval.agent == self.filter.agent))
    }

    async fn console_link(&self, subject: String, approval: Approval) -> Result<PrivateMessage, ChatError> {
        let request = CreateConsoleLinkRequest { subject, groups: Vec::new(), approval_id: approval.id };
        let link = self.sidecar.call(self.sidecar.console().create_console_link(request)).await?;
        let text = "This call can be approved only in the console. The link is yours alone, and works once.";
        Ok(PrivateMessage { link: Some(link.url), ..PrivateMessage::saying(text) })
    }

    /// Offers the waiting calls whose whole cards are beside the one that was clicked, oldest first.
    async fn choose_several(&self, subject: &str, place: &Place) -> Result<Result<Step, String>, ChatError> {
        let mut nearby = self.cards_at(place).await;
        nearby.retain(|entry| {
            let is_beside = place.thread.is_some() || entry.posted().is_some_and(|card| !card.is_reply);
            entry.status == Status::Waiting && entry.is_whole && entry.posted().is_some() && is_beside
        });
        nearby.sort_by_key(|entry| entry.raised);
        let mut offered = Vec::new();
        let mut rest = nearby.iter();
        while offered.len() < several::MAX_CALLS
            && let Some(entry) = rest.next()
        {
            offered.extend(self.own_approval(&entry.id).await?.filter(|one| several::is_offered(one, subject)));
        }
        Ok(several::form(&offered, rest.len() > 0).map(Step::Ask))
    }

    async fn answer_chosen(
        &self,
        shown: &str,
        entries: &Entries,
        choice: Choice,
    ) -> Result<Result<Step, String>, ChatError> {
        let ids = match several::chosen(shown, entries) {
            Ok(ids) => ids,
            Err(why) => return Ok(Err(why)),
        };
        let mut approvals = Vec::new();
        for id in ids {
            match self.own_approval(id).await? {
                None => return Ok(Err(NO_SUCH_APPROVAL.into())),
                Some(approval) if choice == Choice::Approve && is_withheld(&approval) => {
                    let code = approval.code;
                    return Ok(Err(format!("{code} can be approved only in the console. Nothing was recorded.")));
                }
                Some(approval) => approvals.push(approval),
            }
        }
        Ok(Ok(Step::Record(decide(&approvals, choice))))
    }
}
