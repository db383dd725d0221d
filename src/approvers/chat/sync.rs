//! Watches the sidecar's approvals and keeps their cards up to date, with one request to the chat at a time.

use std::{sync::Arc, time::Duration};

use tokio::time::{Instant, sleep, timeout_at};
use tonic::Streaming;

use super::{
    ChatCard, ChatError, ChatFrontend, PostedCard, Service,
    tracker::{CardState, TrackedApproval},
};
use crate::{
    approvers::card::Status,
    client::Failure,
    proto::{Approval, ApprovalState, WatchApprovalsRequest, WatchApprovalsResponse, words},
};

const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(15);

impl<S: Service> ChatFrontend<S> {
    /// Starts the watch before it lists the approvals, so that no change is missed between the two.
    pub(super) async fn subscribe(&self) -> Result<Streaming<WatchApprovalsResponse>, Failure> {
        let request = WatchApprovalsRequest { filter: Some(self.filter.clone()) };
        let changes = self.sidecar.call(self.sidecar.approvals().watch_approvals(request)).await?;
        let states: Vec<_> = words::values::<ApprovalState>().collect();
        self.sidecar.for_each_approval(self.filter.clone(), &states, |approval| self.track(&approval, true)).await?;
        Ok(changes)
    }

    fn track(&self, approval: &Approval, is_listed: bool) {
        let places = self.places(&approval.conversation);
        if !places.is_empty() {
            self.tracker.lock().track(approval, places, is_listed);
            self.changed.notify_one();
        }
    }

    pub(super) async fn track_changes(self: Arc<Self>, mut changes: Streaming<WatchApprovalsResponse>) {
        loop {
            while let Ok(Some(change)) = changes.message().await {
                self.track(&change.approval.unwrap_or_default(), false);
            }
            changes = loop {
                sleep(FIRST_PAUSE).await;
                match self.subscribe().await {
                    Ok(changes) => break changes,
                    Err(failure) => tracing::warn!(error = %failure, "waiting for the sidecar"),
                }
            };
        }
    }

    pub(super) async fn sync_cards(self: Arc<Self>) {
        let mut pause = FIRST_PAUSE;
        // Searching for a day's closed cards may hit a rate limit. Only that work backs off, so new cards still go out.
        let mut backoff_until = Instant::now();
        loop {
            let is_backing_off = Instant::now() < backoff_until;
            let Some((entry, can_wait)) = self.tracker.lock().take(is_backing_off) else {
                self.tracker.lock().forget_old();
                if is_backing_off {
                    timeout_at(backoff_until, self.changed.notified()).await.ok();
                } else {
                    self.changed.notified().await;
                }
                continue;
            };
            let Err(error) = self.refresh(&entry).await else {
                pause = FIRST_PAUSE;
                continue;
            };
            tracing::warn!(approval = entry.id, %error, "a card is not up to date");
            let wait = match error {
                ChatError::Refused(_) => continue,
                ChatError::RateLimited(wait) => wait,
                ChatError::Transient(_) => {
                    let wait = pause;
                    pause = LONGEST_PAUSE.min(2 * pause);
                    wait
                }
            };
            self.tracker.lock().enqueue(&entry.id, can_wait);
            if can_wait {
                backoff_until = Instant::now() + wait;
            } else {
                sleep(wait).await;
            }
        }
    }

    async fn refresh(&self, entry: &TrackedApproval) -> Result<(), ChatError> {
        let mut posted = match &entry.card {
            CardState::Unknown => self.find(entry).await?,
            CardState::Absent => None,
            CardState::Posted(posted) => Some(posted.clone()),
        };
        let Some(approval) = self.sidecar.approval(&entry.id).await.map_err(anyhow::Error::from)? else {
            return Ok(());
        };
        let card = ChatCard::of(&approval);
        let is_open = Status::of(&approval).is_open();
        let set_card = |posted: &Option<PostedCard>| {
            self.tracker.lock().set_card(
                &entry.id,
                posted.clone().map_or(CardState::Absent, CardState::Posted),
                card.is_whole,
            )
        };
        set_card(&posted);
        match &mut posted {
            Some(posted) if posted.digest != card.digest() => {
                self.service.update(posted, &card).await?;
                posted.digest = card.digest();
            }
            None if is_open => {
                self.tracker.lock().begin_post(&entry.id);
                match self.post(entry, &card).await {
                    Ok(new) => posted = Some(new),
                    Err(lost @ ChatError::Transient(_)) => return Err(lost),
                    Err(refused) => {
                        set_card(&None);
                        return Err(refused);
                    }
                }
            }
            _ => {}
        }
        set_card(&posted);
        match &posted {
            Some(posted) => self.remind(entry, &approval, posted).await,
            None => Ok(()),
        }
    }

    async fn find(&self, entry: &TrackedApproval) -> Result<Option<PostedCard>, ChatError> {
        for place in &entry.places {
            match self.service.find(place, &entry.id, entry.raised).await {
                Ok(None) | Err(ChatError::Refused(_)) => {}
                found => return found,
            }
        }
        Ok(None)
    }

    async fn post(&self, entry: &TrackedApproval, card: &ChatCard) -> Result<PostedCard, ChatError> {
        let mut refusals = Vec::new();
        for place in &entry.places {
            match self.service.post(place, card).await {
                Err(ChatError::Refused(why)) => refusals.push(why),
                posted => return posted,
            }
        }
        Err(ChatError::Refused(refusals.join("; ")))
    }
}
