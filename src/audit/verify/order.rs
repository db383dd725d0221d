//! Verifies the order of a fleet's commits.
//!
//! Each sidecar has a chain of its own, and no later event of that chain would miss its last commits. So the database
//! keeps a running hash of all commits, and each commit signs the running hash that its sidecar had seen.

use std::collections::{HashSet, VecDeque};

use sayso_core::{
    digest::sha256,
    time::{Span, Time},
};

use crate::audit::{Bundle, Head};

/// A sidecar commits only if it has followed the database within this time.
pub const MOST_FOLLOWER_LAG: Span = Span::minutes(1);
/// More commits than a fleet makes in that time.
const MOST_REMEMBERED: usize = 1 << 20;

#[derive(Default)]
pub struct OrderVerifier {
    running: Option<String>,
    /// The start of each of the latest running hashes.
    known: HashSet<u64>,
    oldest_first: VecDeque<u64>,
    /// Until this time a commit may have followed only ones that have expired.
    may_follow_expired_until: Option<Time>,
}

impl OrderVerifier {
    /// `follows` is the running hash that the bundle signs, as a commit's does.
    pub fn add(&mut self, bundle: &Bundle, follows: Option<&str>) -> Result<(), &'static str> {
        let [hash, _] = bundle.end.text();
        let Some(follows) = follows else {
            // The running hash goes on from the end of format 1's one chain of commits.
            if bundle.order_hash.is_some() && self.running.is_none() {
                self.advance(hash.to_owned());
            }
            return Ok(());
        };
        let stored = bundle.order_hash.as_deref().ok_or("it is a commit, but has no place among the commits")?;
        let [start, _] = Head::EMPTY.text();
        if self.running.is_none() && stored == sha256([start, hash].concat()) {
            self.advance(start.to_owned());
        }
        match &self.running {
            Some(running) if stored == sha256([running, hash].concat()) => {}
            Some(_) => return Err("it does not follow from the commit before it: commits were removed or moved"),
            None => self.may_follow_expired_until = Some(bundle.time + MOST_FOLLOWER_LAG * 2),
        }
        if !self.known.contains(&start_of(follows)) && self.may_follow_expired_until.is_none_or(|end| bundle.time > end)
        {
            return Err("its sidecar had seen other commits than those before it: commits were removed or moved");
        }
        self.advance(stored.to_owned());
        Ok(())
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
