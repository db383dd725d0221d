//! Puts a reply in order with the calls around it, though the chat's clock may differ from the sidecar's.
//!
//! A reply is compared with a card by the chat's own times for both. The sidecar is then told the reply's time by its
//! own clock, reckoned from a card: that was posted just after its call was raised, so it has a time on both clocks.

use std::time::{Duration, Instant};

use sayso_core::time::{Span, Time};

use super::board::Entry;
use crate::system::clock;

/// How long a request or its answer usually takes to travel, at most.
const TRANSIT: Duration = Duration::from_millis(500);

/// When a person sent a reply or a command.
#[derive(Clone, Copy)]
pub enum Sent {
    /// By the chat's clock.
    At(Time),
    /// The chat gave no time, so this is when it arrived here.
    Arrived(Instant),
}

/// This process's latest attempt to post a card.
#[derive(Clone, Copy)]
pub struct Posting {
    pub began: Instant,
    /// When the card was first known to be there.
    pub confirmed: Option<Instant>,
}

impl Sent {
    /// Whether this call's card was already there.
    pub fn follows_card(self, entry: &Entry) -> bool {
        entry.posted().is_some_and(|card| match (self, entry.posting) {
            (Self::At(sent), _) => card.time < sent,
            // People can see a card while the answer to its post is still on the way here.
            (Self::Arrived(arrived), Some(Posting { began, confirmed })) => {
                began < arrived && confirmed.is_some_and(|confirmed| confirmed < arrived + TRANSIT)
            }
            // The card is from before this process started.
            (Self::Arrived(_), None) => true,
        })
    }

    /// The same moment by the sidecar's clock. It is later than the raising of each call whose card it follows.
    pub fn by_sidecar_clock(self, near: &[Entry]) -> Time {
        let now = clock::now();
        let estimate = match self {
            // With no card to go by, nothing can be approved, and a "no" stops whatever is open.
            Self::At(sent) => reckon(sent, near).map_or(now, |reckoned| reckoned.min(now)),
            Self::Arrived(arrived) => now - span(arrived.elapsed()),
        };
        let asked = near.iter().filter(|entry| self.follows_card(entry));
        asked.map(|entry| entry.raised + Span::microseconds(1)).fold(estimate, Time::max)
    }
}

/// Counts from the card that is nearest in time. The result is early by the part of that card's delay that was not
/// measured here. Early is the safe side: a call that had just been answered still makes the reply ambiguous.
fn reckon(sent: Time, near: &[Entry]) -> Option<Time> {
    let cards = near.iter().filter_map(|entry| Some((entry, sent - entry.posted()?.time)));
    let (entry, since_card) = cards.min_by_key(|(_, since_card)| since_card.abs())?;
    let delay = entry.posting.map_or(Duration::ZERO, |posting| posting.began - entry.noted);
    let reckoned = entry.raised.checked_add_signed(span(delay) + since_card)?;
    // Where transit explains the whole difference, the clocks agree, and the chat's time is the more exact.
    let clocks_agree = (Span::zero()..span(TRANSIT)).contains(&(sent - reckoned));
    Some(if clocks_agree { sent } else { reckoned })
}

fn span(duration: Duration) -> Span {
    Span::from_std(duration).unwrap_or_default()
}
