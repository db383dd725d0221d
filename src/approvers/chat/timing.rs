//! Puts a reply in order with the calls around it, though the chat's clock may differ from the sidecar's.
//!
//! Whether a reply came after a card is decided by the chat's own times for both. The sidecar needs the reply's time by
//! its own clock, which is estimated from a card: a card is posted just after its approval is raised, so that moment is
//! known on both clocks.

use std::time::{Duration, Instant};

use sayso_core::time::{Span, Time};

use super::tracker::{PostAttempt, TrackedApproval};
use crate::system::clock;

/// How long a request or its answer usually takes to travel, at most.
const MAX_TRANSIT_TIME: Duration = Duration::from_millis(500);

/// When a person sent a reply or a command.
#[derive(Clone, Copy)]
pub enum SendTime {
    /// By the chat's clock.
    At(Time),
    /// The chat gave no time, so this is when it arrived here.
    Arrived(Instant),
}

impl SendTime {
    /// Whether this approval's card was already posted when the person wrote.
    pub fn follows_card(self, entry: &TrackedApproval) -> bool {
        entry.posted().is_some_and(|card| match (self, entry.post_attempt) {
            (Self::At(sent), _) => card.time < sent,
            // People can see a card while the answer to its post is still on the way here.
            (Self::Arrived(arrived), Some(PostAttempt { began, confirmed })) => {
                began < arrived && confirmed.is_some_and(|confirmed| confirmed < arrived + MAX_TRANSIT_TIME)
            }
            // The card is from before this process started.
            (Self::Arrived(_), None) => true,
        })
    }

    /// Converts this time to the sidecar's clock. The result is later than the raising of every approval whose card was
    /// already posted.
    pub fn by_sidecar_clock(self, nearby: &[TrackedApproval]) -> Time {
        let now = clock::now();
        let estimate = match self {
            // With no card to go by, nothing can be approved, and a "no" stops whatever is open.
            Self::At(sent) => estimate_from_cards(sent, nearby).map_or(now, |estimate| estimate.min(now)),
            Self::Arrived(arrived) => now - span(arrived.elapsed()),
        };
        let asked = nearby.iter().filter(|entry| self.follows_card(entry));
        asked.map(|entry| entry.raised + Span::microseconds(1)).fold(estimate, Time::max)
    }
}

/// Estimates the sidecar's time for `sent` from the card that is nearest in time. The estimate is early by whatever
/// part of that card's delay was not measured here. That is the safe direction, because an approval that had just been
/// answered then still makes the reply ambiguous.
fn estimate_from_cards(sent: Time, nearby: &[TrackedApproval]) -> Option<Time> {
    let cards = nearby.iter().filter_map(|entry| Some((entry, sent - entry.posted()?.time)));
    let (entry, since_card) = cards.min_by_key(|(_, since_card)| since_card.abs())?;
    let delay = entry.post_attempt.map_or(Duration::ZERO, |post_attempt| post_attempt.began - entry.first_seen);
    let estimate = entry.raised.checked_add_signed(span(delay) + since_card)?;
    // Where transit explains the whole difference, the clocks agree, and the chat's time is the more exact.
    let clocks_agree = (Span::zero()..span(MAX_TRANSIT_TIME)).contains(&(sent - estimate));
    Some(if clocks_agree { sent } else { estimate })
}

fn span(duration: Duration) -> Span {
    Span::from_std(duration).unwrap_or_default()
}
