//! The approvals that a frontend knows of, their cards, and which of those need work.

use std::{
    collections::{BTreeSet, HashMap},
    time::Instant,
};

use sayso_core::time::{Span, Time};

use super::{Place, Posted, timing::Posting};
use crate::{
    approvers::card::Status,
    proto::{self, Approval},
    system::clock,
};

/// The sidecar forgets a closed approval after a day.
const KEPT_FOR: Span = Span::hours(25);

#[derive(Clone)]
pub struct Entry {
    pub id: String,
    pub code: String,
    pub conversation: String,
    /// By the sidecar's clock.
    pub raised: Time,
    /// When this process first heard of it.
    pub noted: Instant,
    /// The latest time at which it may still have been pending.
    pub pending_until: Time,
    pub status: Status,
    pub places: Vec<Place>,
    pub card: Whereabouts,
    pub posting: Option<Posting>,
    /// Its card shows all of the call.
    pub is_whole: bool,
    votes: usize,
    /// Its key in the queue, while it is there.
    turn: Option<Turn>,
}

#[derive(Clone)]
pub enum Whereabouts {
    /// There may be one, from before a restart or from a request whose answer was lost.
    Unknown,
    Absent,
    At(Posted),
}

/// Whether it can wait, its number in line, and its id.
type Turn = (bool, u64, String);

#[derive(Default)]
pub struct Board {
    entries: HashMap<String, Entry>,
    queue: BTreeSet<Turn>,
    turns: u64,
}

impl Board {
    /// Takes note of an approval. One that `is_listed` was found by looking, rather than seen to change.
    pub fn note(&mut self, approval: &Approval, places: Vec<Place>, is_listed: bool) {
        let time = |timestamp: Option<_>| timestamp.and_then(proto::time).unwrap_or_default();
        let status = Status::of(approval);
        let is_new = !self.entries.contains_key(&approval.id);
        let entry = self.entries.entry(approval.id.clone()).or_insert_with(|| Entry {
            id: approval.id.clone(),
            code: approval.code.clone(),
            conversation: approval.conversation.clone(),
            raised: time(approval.create_time),
            noted: Instant::now(),
            pending_until: time(approval.expire_time),
            status,
            places,
            card: if is_listed { Whereabouts::Unknown } else { Whereabouts::Absent },
            posting: None,
            is_whole: false,
            votes: 0,
            turn: None,
        });
        // An approved call waits again if one of its voters loses the role.
        entry.pending_until =
            if status == Status::Waiting { time(approval.expire_time) } else { entry.pending_until.min(clock::now()) };
        if is_new || (entry.status, entry.votes) != (status, approval.votes.len()) {
            entry.status = status;
            entry.votes = approval.votes.len();
            self.enqueue(&approval.id, is_listed && !status.is_open());
        }
    }

    pub fn enqueue(&mut self, id: &str, can_wait: bool) {
        let Some(entry) =
            self.entries.get_mut(id).filter(|entry| entry.turn.as_ref().is_none_or(|turn| turn.0 && !can_wait))
        else {
            return;
        };
        self.turns += 1;
        let turn = (can_wait, self.turns, id.to_owned());
        if let Some(old) = entry.turn.replace(turn.clone()) {
            self.queue.remove(&old);
        }
        self.queue.insert(turn);
    }

    /// The next one whose card may be out of date, and whether it can wait.
    pub fn take(&mut self, only_urgent: bool) -> Option<(Entry, bool)> {
        self.queue.first().filter(|(can_wait, ..)| !(only_urgent && *can_wait))?;
        let (can_wait, _, id) = self.queue.pop_first()?;
        let entry = self.entries.get_mut(&id)?;
        entry.turn = None;
        Some((entry.clone(), can_wait))
    }

    /// Until the service answers, there may or may not be a card.
    pub fn begin_posting(&mut self, id: &str) {
        if let Some(entry) = self.entries.get_mut(id) {
            entry.card = Whereabouts::Unknown;
            entry.posting = Some(Posting { began: Instant::now(), confirmed: None });
        }
    }

    pub fn settle(&mut self, id: &str, card: Whereabouts, is_whole: bool) {
        let Some(entry) = self.entries.get_mut(id) else { return };
        if let (Whereabouts::At(_), Some(posting)) = (&card, &mut entry.posting) {
            posting.confirmed.get_or_insert_with(Instant::now);
        }
        entry.card = card;
        entry.is_whole = is_whole;
    }

    pub fn forget_old(&mut self) {
        let horizon = clock::now() - KEPT_FOR;
        self.entries.retain(|_, entry| entry.turn.is_some() || entry.status.is_open() || entry.pending_until > horizon);
    }

    /// Those that someone who writes in this place could mean. With no thread, that is the whole channel.
    pub fn at(&self, place: &Place) -> Vec<Entry> {
        self.entries.values().filter(|entry| entry.is_at(place)).cloned().collect()
    }

    /// Whether an open approval may have a card in this channel that has not been found yet.
    pub fn is_looking_in(&self, channel: &str) -> bool {
        self.entries.values().any(|entry| {
            entry.status.is_open()
                && matches!(entry.card, Whereabouts::Unknown)
                && entry.places.iter().any(|place| place.channel == channel)
        })
    }
}

impl Entry {
    fn is_at(&self, place: &Place) -> bool {
        let is_here = |channel: &str, thread: Option<&String>| {
            channel == place.channel && (place.thread.is_none() || place.thread.as_ref() == thread)
        };
        match &self.card {
            Whereabouts::At(card) => is_here(&card.channel, Some(&card.thread)),
            _ => self.places.first().is_some_and(|own| is_here(&own.channel, own.thread.as_ref())),
        }
    }

    pub fn posted(&self) -> Option<&Posted> {
        match &self.card {
            Whereabouts::At(card) => Some(card),
            Whereabouts::Unknown | Whereabouts::Absent => None,
        }
    }
}
