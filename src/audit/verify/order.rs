//! Verifies the order of a fleet's commits.
//!
//! Each sidecar has a chain of its own, and no later event of that chain would miss its last commits. So the database
//! keeps a running hash of all commits, and each commit signs the running hash that its sidecar had seen.

use std::collections::{HashSet, VecDeque};

use sayso_core::{
    digest::sha256,
    time::{Span, Time},
};

use crate::audit::{Bundle, Event, Head};

/// A sidecar commits only if it has followed the database within this time.
pub const MOST_FOLLOWER_LAG: Span = Span::seconds(10);
/// More commits than a fleet makes in that time.
const MOST_REMEMBERED: usize = 1 << 20;

#[derive(Default)]
pub struct OrderVerifier {
    running: Option<String>,
    /// The start of each of the latest running hashes.
    known: HashSet<u64>,
    oldest_first: VecDeque<u64>,
    /// Whether the running hash began before the oldest commit that is left, and so was taken on trust.
    has_lost_its_start: bool,
    /// The earliest and the latest time of the commits that followed one which has expired.
    followed_expired: Option<(Time, Time)>,
}

impl OrderVerifier {
    /// `follows` is the running hash that the bundle signs, as a commit's does. Without keys it is not known.
    pub fn add(&mut self, bundle: &Bundle, follows: Option<&str>) -> Result<(), &'static str> {
        let Some(stored) = bundle.order_hash.as_deref() else {
            return follows.map_or(Ok(()), |_| Err("it is a commit, but has no place among the commits"));
        };
        let [hash, _] = bundle.end.text();
        let [start, _] = Head::EMPTY.text();
        if self.running.is_none() && stored == sha256([start, hash].concat()) {
            self.advance(start.to_owned());
        }
        match &self.running {
            Some(running) if stored == sha256([running, hash].concat()) => {}
            Some(_) => return Err("it does not follow from the commit before it: commits were removed or moved"),
            // The running hash goes on from the end of format 1's one chain of commits.
            None => self.has_lost_its_start = stored != hash,
        }
        if follows.is_some_and(|seen| !self.known.contains(&start_of(seen))) && !self.may_follow_expired(bundle) {
            return Err("its sidecar had seen other commits than those before it: commits were removed or moved");
        }
        self.advance(stored.to_owned());
        Ok(())
    }

    /// Only the oldest commits can. This goes by the time in their events, since the bundle's own is not signed.
    fn may_follow_expired(&mut self, bundle: &Bundle) -> bool {
        let event = bundle.each_line().next().and_then(|line| serde_json::from_slice::<Event>(line).ok());
        let Some(Event { time, .. }) = event.filter(|_| self.has_lost_its_start) else { return false };
        let (earliest, latest) = self.followed_expired.get_or_insert((time, time));
        (*earliest, *latest) = (time.min(*earliest), time.max(*latest));
        *latest - *earliest <= MOST_FOLLOWER_LAG * 2
    }

    fn advance(&mut self, running: String) {
        self.known.insert(start_of(&running));
        self.oldest_first.push_back(start_of(&running));
        if self.oldest_first.len() > MOST_REMEMBERED
            && let Some(oldest) = self.oldest_first.pop_front()
        {
            self.known.remove(&oldest);
        }
        self.running = Some(running);
    }
}

fn start_of(hash: &str) -> u64 {
    hash.get(..16).and_then(|digits| u64::from_str_radix(digits, 16).ok()).unwrap_or(u64::MAX)
}
