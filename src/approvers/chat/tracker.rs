//! The approvals that a frontend knows of, their cards, and which of those need work.

use std::{
    collections::{BTreeSet, HashMap},
    time::Instant,
};

use sayso_core::time::Time;

use super::{Place, PostedCard};
use crate::{
    approvers::card::Status,
    client::REMEMBER_APPROVALS_FOR,
    proto::{self, Approval},
    system::clock,
};

#[derive(Clone)]
pub struct TrackedApproval {
    pub id: String,
    pub code: String,
    pub conversation: String,
    /// When it was raised, by the sidecar's clock.
    pub raised: Time,
    /// When this process first heard of it.
    pub first_seen: Instant,
    /// The latest time at which it may still have been pending.
    pub pending_until: Time,
    pub status: Status,
    /// Where its card may go, in order of preference.
    pub places: Vec<Place>,
    pub card: CardState,
    pub post_attempt: Option<PostAttempt>,
    /// Its card shows all of the call.
    pub is_whole: bool,
    /// The ids of the reminders that are known to have been sent.
    pub reminded: Vec<String>,
    progress: Progress,
    /// Its key in the queue, while its card waits to be refreshed.
    queue_key: Option<QueueKey>,
}

/// What may change about an approval, beside its status, and calls for an edit of its card or for a reminder.
#[derive(Clone, PartialEq)]
struct Progress {
    votes: usize,
    waiting_for: Vec<String>,
    freeze: Option<proto::Freeze>,
    reminders: u32,
    may_step_in: bool,
    stands: bool,
}

impl Progress {
    fn of(approval: &Approval) -> Self {
        Self {
            votes: approval.votes.len(),
            waiting_for: approval.waiting_for.clone(),
            freeze: approval.freeze.clone(),
            reminders: approval.reminders,
            may_step_in: approval.may_step_in,
            stands: approval.stands,
        }
    }
}

#[derive(Clone)]
pub enum CardState {
    /// A card may exist, from before a restart or from a request whose answer was lost.
    Unknown,
    Absent,
    Posted(PostedCard),
}

/// Sorts urgent work first, and then by arrival.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct QueueKey {
    can_wait: bool,
    sequence: u64,
    id: String,
}

/// This process's latest attempt to post a card.
#[derive(Clone, Copy)]
pub struct PostAttempt {
    pub began: Instant,
    /// When the card was first known to be there.
    pub confirmed: Option<Instant>,
}

#[derive(Default)]
pub struct Tracker {
    entries: HashMap<String, TrackedApproval>,
    queue: BTreeSet<QueueKey>,
    last_sequence: u64,
}

impl Tracker {
    /// Records an approval, and queues its card if it is new or has changed. `is_listed` means that it came from a
    /// listing and not from the watch, so it may have a card already.
    pub fn track(&mut self, approval: &Approval, places: Vec<Place>, is_listed: bool) {
        let time = |timestamp: Option<_>| timestamp.and_then(proto::time).unwrap_or_default();
        let status = Status::of(approval);
        let progress = Progress::of(approval);
        let is_new = !self.entries.contains_key(&approval.id);
        let entry = self.entries.entry(approval.id.clone()).or_insert_with(|| TrackedApproval {
            id: approval.id.clone(),
            code: approval.code.clone(),
            conversation: approval.conversation.clone(),
            raised: time(approval.create_time),
            first_seen: Instant::now(),
            pending_until: time(approval.expire_time),
            status,
            places,
            card: if is_listed { CardState::Unknown } else { CardState::Absent },
            post_attempt: None,
            is_whole: false,
            reminded: Vec::new(),
            progress: progress.clone(),
            queue_key: None,
        });
        // An approved call waits again if one of its voters loses the role.
        entry.pending_until =
            if status == Status::Waiting { time(approval.expire_time) } else { entry.pending_until.min(clock::now()) };
        if is_new || entry.status != status || entry.progress != progress {
            entry.status = status;
            entry.progress = progress;
            self.enqueue(&approval.id, is_listed && !status.is_open());
        }
    }

    /// Queues a card to be refreshed. One that is queued already keeps its position, unless it has become urgent.
    pub fn enqueue(&mut self, id: &str, can_wait: bool) {
        let Some(entry) = self
            .entries
            .get_mut(id)
            .filter(|entry| entry.queue_key.as_ref().is_none_or(|key| key.can_wait && !can_wait))
        else {
            return;
        };
        self.last_sequence += 1;
        let queue_key = QueueKey { can_wait, sequence: self.last_sequence, id: id.to_owned() };
        if let Some(old) = entry.queue_key.replace(queue_key.clone()) {
            self.queue.remove(&old);
        }
        self.queue.insert(queue_key);
    }

    /// Returns the next approval whose card may be out of date, and whether that work can wait.
    pub fn take(&mut self, only_urgent: bool) -> Option<(TrackedApproval, bool)> {
        self.queue.first().filter(|key| !(only_urgent && key.can_wait))?;
        let QueueKey { can_wait, id, .. } = self.queue.pop_first()?;
        let entry = self.entries.get_mut(&id)?;
        entry.queue_key = None;
        Some((entry.clone(), can_wait))
    }

    /// Until the service answers, there may or may not be a card.
    pub fn begin_post(&mut self, id: &str) {
        if let Some(entry) = self.entries.get_mut(id) {
            entry.card = CardState::Unknown;
            entry.post_attempt = Some(PostAttempt { began: Instant::now(), confirmed: None });
        }
    }

    pub fn set_card(&mut self, id: &str, card: CardState, is_whole: bool) {
        let Some(entry) = self.entries.get_mut(id) else { return };
        if let (CardState::Posted(_), Some(post_attempt)) = (&card, &mut entry.post_attempt) {
            post_attempt.confirmed.get_or_insert_with(Instant::now);
        }
        entry.card = card;
        entry.is_whole = is_whole;
    }

    pub fn set_reminded(&mut self, id: &str, reminder_id: String) {
        if let Some(entry) = self.entries.get_mut(id) {
            entry.reminded.push(reminder_id);
        }
    }

    /// Whether the message that was posted in this channel at this time is the card of an approval other than `id`.
    pub fn is_card_of_another(&self, channel: &str, time: Time, id: &str) -> bool {
        let is_it =
            |entry: &TrackedApproval| entry.posted().is_some_and(|card| card.channel == channel && card.time == time);
        self.entries.values().any(is_it) && !self.entries.get(id).is_some_and(is_it)
    }

    pub fn forget_old(&mut self) {
        let horizon = clock::now() - REMEMBER_APPROVALS_FOR;
        self.entries
            .retain(|_, entry| entry.queue_key.is_some() || entry.status.is_open() || entry.pending_until > horizon);
    }

    /// Returns the approvals that someone who writes in this place could mean. With no thread, they are those of the
    /// whole channel.
    pub fn at(&self, place: &Place) -> Vec<TrackedApproval> {
        self.entries.values().filter(|entry| entry.is_at(place)).cloned().collect()
    }

    /// Whether an open approval may have a card in this channel that has not been found yet.
    pub fn has_unlocated_card_in(&self, channel: &str) -> bool {
        self.entries.values().any(|entry| {
            entry.status.is_open()
                && matches!(entry.card, CardState::Unknown)
                && entry.places.iter().any(|place| place.channel == channel)
        })
    }
}

impl TrackedApproval {
    fn is_at(&self, place: &Place) -> bool {
        let is_here = |channel: &str, thread: Option<&String>| {
            channel == place.channel && (place.thread.is_none() || place.thread.as_ref() == thread)
        };
        match &self.card {
            CardState::Posted(card) => is_here(&card.channel, Some(&card.thread)),
            _ => self.places.first().is_some_and(|own| is_here(&own.channel, own.thread.as_ref())),
        }
    }

    pub fn posted(&self) -> Option<&PostedCard> {
        match &self.card {
            CardState::Posted(card) => Some(card),
            CardState::Unknown | CardState::Absent => None,
        }
    }
}
