//! Follows the sidecar's approvals, and brings their cards into line, one request at a time.

use std::{sync::Arc, time::Duration};

use tokio::time::{Instant, sleep, timeout_at};
use tonic::Streaming;

use super::{
    Desk, Posted, Service, Sheet, Trouble,
    board::{Entry, Whereabouts},
};
use crate::{
    approvers::card::Status,
    client::Failure,
    proto::{Approval, ApprovalState, WatchApprovalsRequest, WatchApprovalsResponse, words},
};

const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(15);

impl<S: Service> Desk<S> {
    /// Subscribes first, then looks, so that no change falls between.
    pub(super) async fn subscribe(&self) -> Result<Streaming<WatchApprovalsResponse>, Failure> {
        let request = WatchApprovalsRequest { filter: Some(self.filter.clone()) };
        let changes = self.sidecar.call(self.sidecar.approvals().watch_approvals(request)).await?;
        let states: Vec<_> = words::values::<ApprovalState>().collect();
        self.sidecar.for_each(self.filter.clone(), &states, |approval| self.note(&approval, true)).await?;
        Ok(changes)
    }

    fn note(&self, approval: &Approval, is_listed: bool) {
        let places = self.places(&approval.conversation);
        if !places.is_empty() {
            self.board.lock().note(approval, places, is_listed);
            self.changed.notify_one();
        }
    }

    pub(super) async fn follow(self: Arc<Self>, mut changes: Streaming<WatchApprovalsResponse>) {
        loop {
            while let Ok(Some(change)) = changes.message().await {
                self.note(&change.approval.unwrap_or_default(), false);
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

    pub(super) async fn deliver(self: Arc<Self>) {
        let mut pause = FIRST_PAUSE;
        // Looking for a day's old cards may well meet a rate limit, which must not hold up a new one.
        let mut rest_until = Instant::now();
        loop {
            let is_resting = Instant::now() < rest_until;
            let Some((entry, can_wait)) = self.board.lock().take(is_resting) else {
                self.board.lock().forget_old();
                if is_resting {
                    timeout_at(rest_until, self.changed.notified()).await.ok();
                } else {
                    self.changed.notified().await;
                }
                continue;
            };
            let Err(trouble) = self.refresh(&entry).await else {
                pause = FIRST_PAUSE;
                continue;
            };
            tracing::warn!(approval = entry.id, error = %trouble, "a card is not up to date");
            let wait = match trouble {
                Trouble::Refused(_) => continue,
                Trouble::Limited(wait) => wait,
                Trouble::Passing(_) => {
                    let wait = pause;
                    pause = LONGEST_PAUSE.min(2 * pause);
                    wait
                }
            };
            self.board.lock().enqueue(&entry.id, can_wait);
            if can_wait {
                rest_until = Instant::now() + wait;
            } else {
                sleep(wait).await;
            }
        }
    }

    async fn refresh(&self, entry: &Entry) -> Result<(), Trouble> {
        let mut card = match &entry.card {
            Whereabouts::Unknown => self.find(entry).await?,
            Whereabouts::Absent => None,
            Whereabouts::At(card) => Some(card.clone()),
        };
        let Some(approval) = self.sidecar.approval(&entry.id).await.map_err(anyhow::Error::from)? else {
            return Ok(());
        };
        let sheet = Sheet::of(&approval);
        let is_open = Status::of(&approval).is_open();
        let settle = |card: &Option<Posted>| {
            self.board.lock().settle(
                &entry.id,
                card.clone().map_or(Whereabouts::Absent, Whereabouts::At),
                sheet.is_whole,
            )
        };
        settle(&card);
        match &mut card {
            Some(card) if card.digest != sheet.digest() => {
                self.service.update(card, &sheet).await?;
                card.digest = sheet.digest();
            }
            None if is_open => {
                self.board.lock().begin_posting(&entry.id);
                match self.post(entry, &sheet).await {
                    Ok(posted) => card = Some(posted),
                    Err(lost @ Trouble::Passing(_)) => return Err(lost),
                    Err(refused) => {
                        settle(&None);
                        return Err(refused);
                    }
                }
            }
            _ => {}
        }
        settle(&card);
        Ok(())
    }

    async fn find(&self, entry: &Entry) -> Result<Option<Posted>, Trouble> {
        for place in &entry.places {
            match self.service.find(place, &entry.id, entry.raised).await {
                Ok(None) | Err(Trouble::Refused(_)) => {}
                found => return found,
            }
        }
        Ok(None)
    }

    async fn post(&self, entry: &Entry, sheet: &Sheet) -> Result<Posted, Trouble> {
        let mut refusals = Vec::new();
        for place in &entry.places {
            match self.service.post(place, sheet).await {
                Err(Trouble::Refused(why)) => refusals.push(why),
                posted => return posted,
            }
        }
        Err(Trouble::Refused(refusals.join("; ")))
    }
}
